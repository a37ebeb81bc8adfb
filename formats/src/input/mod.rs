//! From the names of inputs to blocks of whole records, and their keys.
//!
//! A [`Finder`] lists the inputs, and a [`Dataset`] cuts them into splits. A [`Reader`] hands their text
//! to threads in [`Block`]s, as does an [`OrderedReader`] where the order matters. A [`KeyReader`]
//! says what each record counts as.

pub(crate) mod added_columns;
mod bars;
mod block;
mod bytes;
pub(crate) mod dataset;
pub(crate) mod decode;
pub(crate) mod file;
mod file_kind;
mod find;
mod folder;
mod formats;
mod head_starts;
mod json_check;
mod kept_texts;
pub(crate) mod key_reader;
mod logged_tables;
mod ordered;
pub(crate) mod panics;
pub(crate) mod partitions;
mod pass;
mod portions;
pub(crate) mod priorities;
mod reader;
mod rows;
mod rules;
pub(crate) mod set;
mod spool;
mod stats;
mod stored_text;
mod stream;
mod summaries;
mod summary;
mod table_cuts;
mod warnings;
mod wildcards;

pub use bars::add_bars;
pub use block::Block;
pub use dataset::{Dataset, Place};
pub use decode::Form;
pub use file::{Input, Mirrored};
pub use file_kind::FileKind;
pub use find::{Finder, Purpose, Wanted};
pub use folder::is_bookkeeping;
pub use formats::Formats;
pub(crate) use key_reader::KeyReader;
pub use ordered::OrderedReader;
pub use panics::is_panic_expected;
pub use pass::{ReadMode, ReadPass};
pub use priorities::{FirstValues, Priorities};
pub use reader::Reader;
pub use rules::{JobOptions, Rules};
pub use set::{InputSet, LISTED_BYTES, Role};
pub use stats::{CountsAs, ScanStats};
pub use stored_text::StoredText;
pub use summary::{LineEnd, SplitSummary};
