//! Internal to dupmill: counting, spilling and the TCP server.
//!
//! Nothing here is a stable interface. Programs should use the `dupmill` crate.
//!
//! This crate sees entries and runs only: never an input's name or format, and never S3.

mod picks;
mod reduce;
mod server;
mod session;
mod store;
mod table;
mod workspace;

pub use reduce::Reducer;
pub use server::Server;
pub use store::{Store, Walk};
pub use workspace::Workspace;
