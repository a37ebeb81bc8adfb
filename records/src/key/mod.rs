//! Keys: the part of a record that is compared.
//!
//! [`KeyOptions`] are checked once into a [`KeySpec`], from which each thread makes an
//! [`Extractor`]. Nothing here does I/O. The rest of the program relies on three rules:
//!
//! 1. Two records get equal key bytes exactly when their keys are equal.
//! 2. A key never starts with the record terminator.
//! 3. A key is stored as `count` prints it, so it sorts as printed. The one exception is a TAB
//!    inside one of several `-t` fields, which is stored with the terminator after it, to tell it
//!    from the TAB that joins fields.

mod bare;
mod columns;
mod csv;
mod error;
mod escape;
mod extractor;
mod fields;
mod fold;
mod header;
mod json;
mod layout;
mod pattern;
mod spec;
#[cfg(test)]
mod tests;
mod writer;

pub use error::KeyError;
pub use extractor::Extractor;
pub use fold::{Fold, is_blank};
pub use layout::CsvLayout;
pub use pattern::Pattern;
pub use spec::{KeyOptions, KeySpec};

/// What a record has for a key.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Key<'a> {
    /// The bytes to compare.
    Found(&'a [u8]),
    /// The record is malformed, lacks one of the key's fields, or has only empty ones.
    Missing,
    /// A blank line in CSV, in JSON Lines or in a list of bare keys.
    NoRecord,
    /// The key is longer than the extractor's limit.
    TooLong,
}
