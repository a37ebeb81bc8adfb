//! Internal to dupmill: the Bloom filter, the hash ring and the random pool. They know nothing of jobs.
//!
//! Programs should use the `dupmill` crate, which exports the stable types.

mod bloom;
mod pool;
mod ring;

pub use bloom::{BloomDraft, BloomError, BloomFilter, BloomSpec, UnseenKeys};
pub use pool::RandomPool;
pub use ring::{HashRing, RingError};
