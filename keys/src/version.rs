//! The versions of the rules by which records get their keys.

use serde::{Deserialize, Serialize};

/// A seen store, Bloom filter or job directory holds keys, so it keeps the rules that made them.
///
/// | Rule | Version 1 | Version 2 |
/// |---|---|---|
/// | a file's name gives its format | only if the options need a format | always |
/// | JSON is compared | as it is written | by value |
/// | JSON numbers under `--by-value` | by their text | by value |
/// | a JSON or Parquet field without a value | leaves the record without a key | is a value of its own |
/// | NaN, and `NULL` or `\N` in CSV | are ordinary values | are no value |
/// | spaces around a CSV cell, under a header such as `id, name` | are part of the cell | are not |
/// | folders such as `day=1` | are not columns of CSV or JSON | are columns |
/// | Parquet files whose keys differ in type | never match | are refused |
/// | a whole row of Parquet | has the file's own columns, in its order | has the table's columns and partitions, without pandas' index |
/// | an INT96 time; float16's -0 | has no zone; is not 0 | is in UTC; is 0 |
/// | the key of `--regex` | group 1 | every group |
/// | `--similar` compares | all words of a key together, without symbols | field by field, with symbols, in NFC |
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(into = "u8", try_from = "u8")]
pub enum KeyVersion {
    V1,
    #[default]
    V2,
}

impl From<KeyVersion> for u8 {
    fn from(version: KeyVersion) -> Self {
        1 + version as Self
    }
}

impl TryFrom<u8> for KeyVersion {
    type Error = &'static str;

    fn try_from(number: u8) -> Result<Self, Self::Error> {
        [Self::V1, Self::V2]
            .into_iter()
            .find(|&it| u8::from(it) == number)
            .ok_or("the key rules are not known")
    }
}

impl KeyVersion {
    /// The version of whatever was stored without one.
    pub fn unnamed() -> Self {
        Self::V1
    }

    #[inline(always)]
    pub fn is_current(self) -> bool {
        self == Self::V2
    }
}
