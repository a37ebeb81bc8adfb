//! From the names of inputs to blocks of whole records, and their keys.
//!
//! A [`Finder`] lists the inputs, and a [`Dataset`] cuts them into splits. A [`Reader`] hands their text
//! to threads in [`Block`]s, as does an [`OrderedReader`] where the order matters. A [`KeyReader`]
//! says what each record counts as.

mod block;
mod dataset;
mod decode;
mod file;
mod find;
mod folder;
mod head_starts;
mod json_check;
mod kept_texts;
mod key_reader;
mod ordered;
mod portions;
mod reader;
mod rows;
mod rules;
mod spool;
mod stats;
mod stream;
mod summary;
mod table_cuts;
mod warnings;

pub use block::Block;
pub use dataset::{Dataset, Place};
pub use decode::Form;
pub use file::Input;
pub use find::{Finder, InputSet, LISTED_BYTES, Purpose, Role, Wanted};
pub use folder::is_bookkeeping;
pub use key_reader::{CountsAs, KeyReader};
pub use ordered::OrderedReader;
pub use reader::Reader;
pub use rules::Rules;
pub use stats::ScanStats;
pub use stream::ReadMode;
pub use summary::SplitSummary;
