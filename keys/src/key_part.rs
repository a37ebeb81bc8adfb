//! The value of one field, on its way into a key.

use super::escape::Field;

/// One of the parts that a key joins with TABs.
#[derive(Clone, Copy, Debug)]
pub(super) enum KeyPart<'a> {
    Text(Field<'a>),
    /// A whole, valid JSON value.
    Json(&'a [u8]),
    /// No value.
    Null,
    /// NaN within a whole row of Parquet. It counts as no value, but its key differs from the key of null.
    NotANumber,
}

impl<'a> KeyPart<'a> {
    /// Text in which every byte stands for itself.
    pub fn plain(text: &'a [u8]) -> Self {
        Self::Text(Field::Plain(text))
    }

    pub fn is_value(self) -> bool {
        !matches!(self, Self::Null | Self::NotANumber)
    }
}
