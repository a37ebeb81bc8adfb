//! The types that the `dupmill` crate re-exports, tested as their users see them.

mod keys;
mod pool;
mod ring;
