//! Internal to dupmill: what coordinators and workers both speak.
//!
//! Nothing here is a stable interface. Programs should use the `dupmill` crate.

pub mod batch;
pub mod books;
pub mod budget;
pub mod cleanup;
pub mod entry;
pub mod error;
pub mod hash;
pub mod hidden;
pub mod huge;
pub mod merge;
pub mod order;
pub mod pages;
pub mod prefetch;
pub mod resources;
pub mod run;
pub mod selection;
pub mod size;
pub mod spill;
pub mod threads;
pub mod turnstile;
pub mod wire;

mod bloom;
mod pool;
mod ring;

pub use bloom::{BloomDraft, BloomError, BloomFilter, BloomSpec, UnseenKeys};
pub use pool::RandomPool;
pub use ring::{HashRing, RingError};
