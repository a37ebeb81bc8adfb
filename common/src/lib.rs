//! Internal to dupmill: entries, memory, threads and temp files, on which all other crates build.
//!
//! Nothing here is a stable interface. Programs should use the `dupmill` crate.

pub mod entries;
pub mod error;
pub mod files;
pub mod index_list;
pub mod memory;
pub mod observer;
pub mod size;
pub mod stored;
pub mod threads;
