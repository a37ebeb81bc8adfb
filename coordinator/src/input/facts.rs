//! What reading a split found out about it.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::key::CsvLayout;

/// What is known of a split once it has been read. The parts of a split add up, in any order.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Facts {
    /// A checksum of its text, which every later read must match.
    pub digest: u64,
    /// The length of its text.
    pub bytes: u64,
    /// How many terminators it holds, if it was read in sequence.
    pub lines: u64,
    /// It starts with a byte-order mark.
    pub marked: bool,
    /// It is a file with CRs and no LF.
    pub only_returns: bool,
    /// Its header and separator.
    pub csv: Option<Arc<CsvLayout>>,
}

impl Facts {
    /// Adds those of another part of the same split.
    pub fn absorb(&mut self, part: Self) {
        self.digest = self.digest.wrapping_add(part.digest);
        self.bytes += part.bytes;
        self.lines += part.lines;
        self.marked |= part.marked;
        self.only_returns |= part.only_returns;
        self.csv = self.csv.take().or(part.csv);
    }
}
