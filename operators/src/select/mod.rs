//! The operator of an exact job: it reads counted keys, and selects what is to be printed.

mod reducer;
mod selector;

pub use reducer::{Reducer, SeenKeys, Select};
