//! What a format is told when it looks at a job's files, before any record is read.

use dupmill_common::observer::Observer;
use dupmill_storage::Storage;

use crate::input::Rules;

/// The job that the files must fit, and what may be used to look at them.
#[derive(Clone, Copy)]
pub struct Survey<'a> {
    pub rules: &'a Rules,
    pub row_use: RowUse,
    pub memory_bytes: usize,
    pub storage: &'a Storage,
    pub observer: &'a dyn Observer,
}

/// What a job does with the rows of columnar inputs.
#[derive(Clone, Copy)]
pub struct RowUse {
    /// The job prints the rows as one table, so their columns must agree.
    pub as_one_table: bool,
    /// The job writes them to a columnar file.
    pub as_columns: bool,
    /// Whether a columnar output gets a column for their counts, and one for their locations.
    pub with_count: bool,
    pub with_location: bool,
}
