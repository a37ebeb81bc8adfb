//! Hands a staged job's tasks to a cluster's scheduler, and waits for them.
//!
//! An engine only ever runs `dupmill job task`. What is done is decided by the job directory alone;
//! a scheduler is asked only whether it is still busy, and why a task failed.

mod error;
mod slurm;
mod slurm_pending;
mod slurm_queue;
mod spark;
mod submission;

pub use slurm::run_on_slurm;
pub use spark::run_on_spark;
pub use submission::Submission;
