//! From the names of inputs to blocks of whole records, and their keys.
//!
//! A [`Finder`] lists the inputs, and a [`Dataset`] cuts them into splits. A [`Reader`] hands their text
//! to threads in [`Block`]s, as does an [`OrderedReader`] where the order matters. A [`KeyReader`]
//! says what each record counts as. Parquet is read apart, in row groups.

mod added_columns;
mod bars;
mod block;
mod dataset;
mod decode;
mod file;
mod find;
mod folder;
mod formats;
mod head_starts;
mod json_check;
mod kept_texts;
mod key_reader;
mod listed_partitions;
mod logged_tables;
mod ordered;
#[cfg(feature = "parquet")]
mod parquet;
mod partitions;
mod portions;
mod priorities;
mod reader;
mod rows;
mod rules;
mod set;
mod spool;
mod stats;
mod stream;
mod summary;
mod table_cuts;
mod warnings;
mod wildcards;

pub use bars::add_bars;
pub use block::Block;
pub use dataset::{Dataset, Place};
pub use decode::Form;
pub use file::{Input, Mirrored};
pub use find::{Finder, Purpose, Wanted};
pub use folder::is_bookkeeping;
pub use formats::Formats;
pub(crate) use formats::is_parquet;
pub use key_reader::{CountsAs, KeyReader};
pub use ordered::OrderedReader;
#[cfg(feature = "parquet")]
pub use parquet::{
    DueGroup, EncodedGroup, OutputSchema, Room, RowGroup, RowGroupQueue, RowNotes, RowUse,
    ScannedRow, is_panic_expected,
};
pub use priorities::{FirstValues, Priorities};
pub use reader::Reader;
pub use rules::{JobOptions, Rules};
pub use set::{InputSet, LISTED_BYTES, Role};
pub use stats::ScanStats;
pub use stream::ReadMode;
pub use summary::{LineEnd, SplitSummary};
