//! Columns that the rows of a file have, though the file does not store them.

use serde::{Deserialize, Serialize};

/// The type of such a column.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum AddedType {
    Integer,
    Date,
    Text,
    Boolean,
}

/// What each row of a file has in a column that is not stored.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum AddedValue {
    Null,
    Integer(i64),
    /// In days since 1970.
    Date(i32),
    Text(String),
    /// A `RangeIndex` of pandas, which counts the file's rows.
    Counter {
        start: i64,
        step: i64,
    },
}
