//! Entries by partition: in pages while the budget has room, and in the temp folder after that.

mod exits;
mod partitions;
mod shrinking;

pub use partitions::{Exit, Store};
