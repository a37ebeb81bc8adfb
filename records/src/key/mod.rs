//! Keys: the part of a record that is compared.
//!
//! [`KeyOptions`] are checked once into a [`KeySpec`], from which each thread makes an
//! [`Extractor`]. Nothing here does I/O. The rest of the program relies on three rules:
//!
//! 1. Two records get equal key bytes exactly when their keys are equal.
//! 2. A key never starts with the record terminator.
//! 3. A key is stored as `count` prints it, so it sorts as printed. The exception is the
//!    terminator, which is never printed. It follows a TAB inside one of several `-t` fields, to tell
//!    it from the TAB that joins fields; and it ends a key of Parquet whose type is not the usual one.

mod bare;
mod csv;
mod error;
mod escape;
mod extractor;
mod fields;
mod fold;
mod format;
mod greedy;
mod json;
mod keep;
mod marks;
mod options;
mod pattern;
mod quick;
mod spans;
mod spec;
#[cfg(test)]
mod tests;
mod unescape;
mod writer;

pub use csv::{ColumnOrder, CsvLayout, Quoting};
pub use error::{KeyError, Remedy, excerpt};
pub use escape::{Spelling, push_json_string};
pub use extractor::{Cell, Extractor, FieldReader};
pub(crate) use fold::fold_case;
pub use fold::{Fold, is_blank};
pub use keep::{EPOCH, Keep, MAX_SIMILAR_PRIORITY_BYTES, Ranking, Reading, ValueKind, iso_instant};
pub use options::KeyOptions;
pub use pattern::Pattern;
pub use quick::{KeyWindow, QuickKeys};
pub use spans::{Records, Span};
pub use spec::KeySpec;

/// The byte-order mark of UTF-8.
pub const BOM: &[u8] = b"\xef\xbb\xbf";

/// What a record has for a key.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Key<'a> {
    /// The bytes to compare.
    Found(&'a [u8]),
    /// It has none.
    Missing(Lack),
    /// A comment, a repeated header, or a blank line in CSV, in JSON Lines or in a list of bare keys.
    NoRecord,
    /// The key is longer than the extractor's limit.
    TooLong,
}

/// Why a record has no key.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Lack {
    /// It breaks the rules of its format.
    Malformed,
    /// One of the key's fields is not there.
    Absent,
    /// All of them are empty.
    Empty,
}
