//! What one pass over some splits reads, and how.

use std::ops::Range;

use super::Dataset;
use crate::context::IoContext;

/// How a split is read.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ReadMode {
    /// In pieces, where it can be.
    Parallel,
    /// From start to end, so that line numbers are known.
    Sequential,
    /// From start to end, and a record is given out as soon as it has arrived.
    Live,
}

/// What one pass reads, and how.
#[derive(Clone)]
pub struct ReadPass<'a> {
    pub dataset: &'a Dataset,
    pub context: &'a IoContext,
    pub splits: Range<usize>,
    pub mode: ReadMode,
    /// A pass that is compared with no other needs no checksums.
    pub takes_checksums: bool,
    /// See [`Block::ends_long_line`](super::Block::ends_long_line).
    pub passes_long_lines: bool,
    /// Whether the records are printed as they come, so that each CSV file must fit the table.
    pub needs_one_table: bool,
}

impl Dataset {
    /// The usual pass over `splits` in this `mode`.
    pub fn pass<'a>(
        &'a self,
        context: &'a IoContext,
        splits: Range<usize>,
        mode: ReadMode,
    ) -> ReadPass<'a> {
        ReadPass {
            dataset: self,
            context,
            splits,
            mode,
            takes_checksums: mode != ReadMode::Live,
            passes_long_lines: false,
            needs_one_table: false,
        }
    }
}
