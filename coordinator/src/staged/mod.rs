//! Staged jobs: a plan in a job directory, and tasks that any engine can run, retry and resume.

mod allocation;
mod attempt;
mod commands;
mod cost;
mod directory;
mod engine;
mod map;
mod part;
mod plan;
mod publish;
mod ranges;
mod records;
mod reduce;
mod repair;
mod resume;
mod runner;
mod sealed;
mod shuffle;
mod stage;
mod status;
mod submit;
mod task;
mod upgrade;
mod write;

pub(crate) use commands::run;
pub use commands::{run_task, status};
pub use cost::StageCost;
pub use stage::Stage;
pub use status::{FailedTask, RunningTask, StageStatus, Status};
