//! Internal to dupmill: decoding, the formats of records, and outputs. It knows nothing of counting.
//!
//! Nothing here is a stable interface. Programs should use the `dupmill` crate.
#![allow(missing_docs, reason = "a field's name says enough within the workspace")]

pub mod context;
pub mod encodings;
pub mod input;
pub mod live;
pub mod options;
pub mod output;
