//! What the user asked for. A job's output depends on this and on its inputs, and on nothing else.

mod job;
mod stored;

pub use job::{
    Action, AddedColumns, Arrangement, DroppedOutputs, JobSpec, Kind, Matching, OutputOrder, Pick,
};
