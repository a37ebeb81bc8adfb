//! The cuts of one row group, as the column that holds the text meets them.

use dupmill_keys::Span;

use crate::format::Notes;

/// Goes through the rows of the text's column.
#[derive(Clone, Copy)]
pub(super) struct RowCuts<'a> {
    /// The index of that column.
    pub column: usize,
    /// The position of the next row.
    position: u64,
    /// The cuts of that row and all later ones, as ranges of bytes, and the position of each.
    cuts: &'a [Span],
    positions: &'a [u64],
}

impl<'a> RowCuts<'a> {
    /// The cuts in `notes`, of rows that start at `position`.
    pub fn new(column: usize, position: u64, notes: &'a Notes) -> Self {
        Self { column, position, cuts: &notes.cuts, positions: &notes.positions }
    }

    /// The cuts of the next row.
    #[inline]
    pub fn next_row(&mut self) -> &'a [Span] {
        let count = self.positions.iter().take_while(|&&own| own == self.position).count();
        let own;
        (own, self.cuts) = self.cuts.split_at(count);
        (self.position, self.positions) = (self.position + 1, &self.positions[count..]);
        own
    }
}
