//! One hash table of keys that all threads share, for the jobs that gain by knowing at once whether a key is new.
//!
//! The table never spills. It says when it is full, and the job then goes on without it.

mod pending;
mod rows;
mod slots;
mod table;

pub use pending::PendingCounts;
pub use table::{Found, KeyTable, TableThread, long_key_bytes};
