//! Internal to dupmill: the parts from which every job is built, whatever it does and wherever it runs.
//!
//! Nothing here is a stable interface. Programs should use the `dupmill` crate.
//!
//! A [`Plan`] is stages and edges. [`run_task`] runs the [`Operator`] of one stage on some partitions, and an
//! [`Exchange`] carries entries to the task and away from it. Entries wait in a [`Store`], which spills.

mod exchange;
mod plan;
mod store;
mod table;
mod task;
mod workspace;

pub use exchange::{Exchange, Inbox, Output, PartitionSummary, ThreadOutputs};
pub use plan::{Edge, Plan, Route, Stage, Target};
pub use store::{Exit, Store};
pub use task::{Operator, run_task};
pub use workspace::Workspace;
