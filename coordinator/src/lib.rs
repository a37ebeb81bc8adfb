//! Internal to dupmill: planning a job, and running it in one process, on a fleet or in stages.
//!
//! Nothing here is a stable interface. Programs should use the `dupmill` crate.
//!
//! A `job` says what is wanted, and a `strategy` how to get it. The operations are in `scan`, `similar`,
//! `order` and `print`, and in the worker's crate. The modes, `local`, `fleet` and `staged`, only plan them
//! and carry entries between them. A `stream` has a way of its own, and `seen` is what it shares with a local job.

mod delivery;
mod direct;
mod fleet;
mod local;
mod mode;
pub mod options;
mod output_format;
mod parse;
mod report;
mod request;
mod run;
mod seen;
mod staged;
mod stored_key_rules;
mod stream;

pub use delivery::{Delivery, DeliveryCheck};
pub use dupmill_operators::strategy::Strategy;
pub use fleet::PARENT_FLAG;
pub use report::{Report, WorkerReport};
pub use run::{run, run_printing};
pub use staged::{Stage, StageCost, StageStatus, Status, run_task, status};
