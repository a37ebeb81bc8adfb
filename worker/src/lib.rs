//! Internal to dupmill: the TCP server that runs the tasks of a fleet, and the protocol that it speaks.
//!
//! Nothing here is a stable interface. Programs should use the `dupmill` crate.
//!
//! A worker sees only entries: never an input's name or format, and never S3.

mod server;
mod session;
mod watchdog;
pub mod wire;

pub use server::Server;
pub use session::Session;
