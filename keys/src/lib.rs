//! Internal to dupmill. Keys: the part of a record that is compared.
//!
//! [`KeyOptions`] are checked once into a [`KeySpec`], from which each thread makes an
//! [`Extractor`]. Nothing here does I/O. The rest of the program relies on three rules:
//!
//! 1. Two records get equal key bytes exactly when their keys are equal.
//! 2. A key never starts with the record terminator.
//! 3. A key is stored as `count` prints it, so it sorts as printed. The exception is the
//!    terminator, which is never printed. It follows a TAB inside one of several `-t` fields, to tell
//!    it from the TAB that joins fields. It ends a key of Parquet whose type is not the usual one, and
//!    the key of a record that is compared by its bytes.
//!
//! Nothing here is a stable interface. Programs should use the `dupmill` crate.
#![allow(missing_docs, reason = "a field's name says enough within the workspace")]

mod bare;
mod csv;
mod decimal;
mod error;
mod escape;
mod extractor;
mod fields;
mod fold;
mod format;
mod greedy;
mod json;
mod keep;
mod key_buffer;
mod key_part;
mod list_readings;
mod lists;
mod marks;
mod named_format;
mod options;
mod pairing;
mod partition;
mod parts;
pub mod passages;
mod pattern;
mod quick;
mod records;
mod scope;
mod share;
pub mod similarity;
mod span;
mod spec;
#[cfg(test)]
mod tests;
mod text_field;
mod text_finder;
mod unescape;
mod vectors;
mod version;
mod word_buffer;
mod writer;

pub use csv::{ColumnOrder, CsvLayout, Quoting, leaves_cell_open, push_csv_cell};
pub use error::{KeyError, Remedy, excerpt};
pub use escape::{Spelling, push_json_string, push_json_text};
pub use extractor::{Cell, Extractor, FieldReader};
pub use fold::{Fold, is_blank};
pub use json::{Picked, Selector, joins_elements, pick, push_json_without};
pub use json::{
    SHORT_VALUE_BYTES, SORTING_PER_BYTE, has_member, push_with_partitions, spans_lines,
};
pub use json::{SortRoom, is_valid as is_valid_json, json_members};
pub use keep::{EPOCH, Keep, KeepRule, RankedValue, Ranking, Reading, ValueKind, iso_instant};
pub use lists::ListOptions;
pub use named_format::{NamedFormat, format_ending, has_compression_ending};
pub use options::KeyOptions;
pub use pairing::pair_by_name;
pub use partition::{Partition, plain_integer};
pub use parts::KeyField;
pub use pattern::Pattern;
pub use quick::{KeyWindow, QuickKeys};
pub use records::Records;
pub use scope::ScopeWriter;
pub use share::Share;
pub use similarity::{SHORT_KEYS_WARNING, long_priority_problem};
pub use span::Span;
pub use spec::{KeySpec, format_hint};
pub use text_field::TextField;
pub use text_finder::TextFinder;
pub use version::KeyVersion;
pub use word_buffer::{RunLength, WordBuffer, spaced_words};

/// The byte-order mark of UTF-8.
pub const BOM: &[u8] = b"\xef\xbb\xbf";

/// What a record has for a key.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Key<'a> {
    /// The bytes to compare.
    Found(&'a [u8]),
    /// The record has no key.
    Missing(Lack),
    /// The record has no key, but has this scope, which ends in a TAB.
    OnlyScope(Lack, &'a [u8]),
    /// A comment, a repeated header, or a blank line in CSV, in JSON Lines or in a list of bare keys.
    NoRecord,
    /// The key is longer than the extractor's limit.
    TooLong,
    /// There is no memory to sort the members of the key's objects. The number is how many bytes that needs.
    NoRoom(usize),
}

impl<'a> Key<'a> {
    /// What `--missing empty` puts in the place of a missing key.
    pub fn or_empty(self) -> &'a [u8] {
        if let Self::OnlyScope(_, scope) = self { scope } else { &[] }
    }
}

/// Why a record has no key.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Lack {
    /// The record breaks the rules of its format.
    Malformed,
    /// A line has too few fields, or none of the key's fields has a value.
    Absent,
    /// The key's fields that have a value are empty.
    Empty,
}
