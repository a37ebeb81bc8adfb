//! Internal to dupmill: files and S3, decoding, formats, keys and publication. It knows nothing of counting.
//!
//! Nothing here is a stable interface. Programs should use the `dupmill` crate.
#![allow(missing_docs, reason = "a field's name says enough within the workspace")]

pub mod context;
pub mod encodings;
pub mod input;
pub mod key;
pub mod live;
pub mod observer;
pub mod options;
pub mod output;
pub mod similarity;
pub mod storage;
mod stored;
mod vectors;
