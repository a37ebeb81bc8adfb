//! The types that the `dupmill` crate re-exports, tested as their users see them.

mod pool;
