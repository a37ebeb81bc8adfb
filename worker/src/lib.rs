//! Internal to dupmill: counting partitions, sorting ranges, and the TCP server.
//!
//! Nothing here is a stable interface. Programs should use the `dupmill` crate.
//!
//! This crate sees entries and runs only: never an input's name or format, and never S3.

mod count;
mod server;
mod sort;
mod store;
mod table;
mod workspace;

pub use count::{CountingStore, Reducer};
pub use server::Server;
pub use sort::SortingStore;
pub use store::{Exit, Policy, Store};
pub use workspace::Workspace;
