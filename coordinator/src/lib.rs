//! Internal to dupmill: planning a job, and running it in one process, on a fleet or in stages.
//!
//! Nothing here is a stable interface. Programs should use the `dupmill` crate.
//!
//! `parse` makes a job of the options, and `planner` chooses its strategy. The modes, `local`, `fleet` and `staged`,
//! only start the tasks of the plan and carry entries between them. A `stream` has no stages, and `seen` is what it
//! shares with a local job.

mod delivery;
mod direct;
mod file_tail;
mod fleet;
mod local;
mod mark_table;
mod matching;
mod mode;
mod one_pass;
pub mod options;
mod output_format;
mod parse;
mod planner;
mod report;
mod request;
mod run;
mod seen;
mod staged;
mod stored_key_rules;
mod stream;

pub use delivery::{Delivery, DeliveryCheck};
pub use dupmill_operators::strategy::Strategy;
pub use fleet::{Channel, PARENT_FLAG, ask_workers};
pub use mode::Mode;
pub use report::{ListReport, Report, WorkerReport};
pub use run::{run, run_in};
pub use seen::{Forgotten, forget};
pub use staged::{
    FailedTask, RunningTask, Stage, StageCost, StageStatus, Status, run_task, status,
};
