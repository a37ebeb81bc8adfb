//! The types that the `dupmill` crate re-exports, tested as their users see them.

mod bloom_faults;
mod bloom_file;
mod bloom_format;
mod bloom_set;
mod bloom_size;
mod keys;
mod pool;
mod ring;
