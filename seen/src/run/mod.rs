//! A run of a set: keys in the order of their hashes, under a tree of three levels.
//!
//! The *root* points at *pages*, a page at *segments*, and a segment's *index* at its blocks of entries. Only the root
//! stays in memory. The index has a filter for each block, so that looking up an absent key seldom reads a block.

mod node;
mod probe;
mod read;
mod write;

pub(crate) use node::prefix_of;
pub use probe::PROBE_BYTES;
pub(crate) use probe::Probe;
pub use read::KeyRun;
pub(crate) use read::RunSummary;
pub use write::{RunDraft, RunPart, WRITER_BYTES};
