//! Internal to dupmill: planning a job, and running it in one process, on a fleet or in stages.
//!
//! Nothing here is a stable interface. Programs should use the `dupmill` crate.
//!
//! A `question` says what is wanted, and a `plan` how to get it. The operations are in `scan`, `similar`,
//! `order` and `print`, and in the worker's crate. The modes, `local`, `fleet` and `staged`, only schedule them
//! and carry entries between them. A `stream` has a way of its own, and `seen` is what it shares with a local job.

mod conflicts;
mod context;
mod delivery;
mod direct;
mod fleet;
mod local;
pub mod options;
mod order;
mod output_format;
mod plan;
mod print;
mod question;
mod report;
mod request;
mod run;
mod scan;
mod seen;
mod similar;
mod staged;
mod stored_key_rules;
mod stream;

pub use delivery::{Delivery, DeliveryCheck};
pub use fleet::PARENT_FLAG;
pub use plan::Plan;
pub use report::{Report, WorkerReport};
pub use run::{run, run_printing};
pub use staged::{Stage, StageCost, StageStatus, Status, run_task, status};
