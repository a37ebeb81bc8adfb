//! Internal to dupmill: plans, exchanges and the store of entries.
//!
//! Nothing here is a stable interface. Programs should use the `dupmill` crate.

mod count;
mod sort;
mod store;
mod table;
mod workspace;

pub use count::CountingStore;
pub use sort::SortingStore;
pub use store::{Exit, Policy, Store};
pub use workspace::Workspace;
