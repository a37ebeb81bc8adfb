//! Internal to dupmill: decoding, the formats of records, and outputs. It knows nothing of counting.
//!
//! [`format::Format`] is the interface of a format, and [`any_format`] chooses among the formats.
//!
//! Nothing here is a stable interface. Programs should use the `dupmill` crate.
#![allow(missing_docs, reason = "a field's name says enough within the workspace")]
#![cfg_attr(
    not(feature = "parquet"),
    allow(dead_code, reason = "only columnar files need some things")
)]

pub mod any_format;
pub mod caller_reader;
pub mod context;
mod encodings;
pub mod format;
pub mod input;
pub mod live;
pub mod options;
pub mod output;
#[cfg(feature = "parquet")]
mod parquet;
pub mod print;
mod text;

pub use text::OnePassText;
