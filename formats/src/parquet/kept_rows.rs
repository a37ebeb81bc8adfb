//! The notes of one row group, in a form that can be gone through once for each column.

use dupmill_common::entries::{Mark, Reason};
use dupmill_common::error::Result;
use dupmill_common::threads::WriteSlot;
use dupmill_keys::passages::{Cutting, TextCutter};

use super::cuts::RowCuts;
use super::group::{DueGroup, RowGroup};
use super::room::Room;
use crate::format::{Note, NoteCursor, NoteDetails, NoteSource};
use crate::print::Printers;

/// The notes of this many rows are claimed at once.
const CLAIMED_ROWS: usize = 4096;

pub(super) struct KeptRows {
    /// A bit for each row, which is set if the row is dropped.
    dropped: Vec<u64>,
    /// One for each kept row, if counts are printed.
    pub counts: Vec<u64>,
    /// One for each row, if the job is `mark`.
    pub marks: Vec<Mark>,
}

impl KeptRows {
    /// All of this many `rows`.
    pub fn new(rows: usize, details: NoteDetails) -> Self {
        let counts = Vec::with_capacity(if details.counts { rows } else { 0 });
        let marks = Vec::with_capacity(if details.marks { rows } else { 0 });
        Self { dropped: vec![0; rows.div_ceil(64)], counts, marks }
    }

    /// The memory that [`Self::new`] takes.
    pub fn memory_bytes(rows: usize, details: NoteDetails) -> usize {
        let row_bytes = usize::from(details.counts) * size_of::<u64>()
            + usize::from(details.marks) * size_of::<Mark>();
        rows / 8 + rows.saturating_mul(row_bytes)
    }

    /// Claims the notes of `group`, which are not cuts, and tells the audit of the dropped rows.
    pub fn claim(
        &mut self,
        group: &DueGroup,
        (source, notes): (NoteSource, &mut NoteCursor),
        printers: &mut Printers,
        slot: &WriteSlot,
    ) -> Result<()> {
        let (rows, first) = (group.rows(), group.positions().start);
        for (number, position) in (0..rows).zip(first..) {
            if number % CLAIMED_ROWS == 0 {
                notes.claim(source, first + rows.min(number + CLAIMED_ROWS) as u64)?;
            }
            if source.details.marks {
                self.marks.push(notes.take_mark(position));
                continue;
            }
            match if notes.peek() == Some(position) { notes.take() } else { notes.unnoted() } {
                Note::Keep { count } => self.counts.extend(source.details.counts.then_some(count)),
                Note::Drop(verdict) => {
                    self.drop_row(number);
                    printers.explain(group.line(number), verdict, Reason::Missing, slot)?
                }
                Note::Cut(_) => unreachable!("these notes are not cuts"),
            }
        }
        Ok(())
    }

    /// Reads the text of each row that has cuts among the claimed `notes`, to see whether the row stays, and tells the audit.
    /// Returns the cuts as ranges of bytes, unless no row is changed.
    pub fn cut<'n>(
        &mut self,
        group: &RowGroup,
        (cutting, notes): (Cutting, &'n mut NoteCursor),
        room: &mut Room,
        printers: &mut Printers,
        slot: &WriteSlot,
    ) -> Result<Option<RowCuts<'n>>> {
        let DueGroup { dataset, split, .. } = group.due;
        let (first, mut cutter) = (group.due.positions().start, TextCutter::new(cutting));
        let key = &dataset.rules.key;
        let index = group.key_fields(key)?[key.scope_fields].columns.start;
        let (mut column, mut passed_rows, mut is_changed) = (None, 0, false);
        while let Some(position) = notes.peek() {
            let number = (position - first) as usize;
            let line = group.due.line(number);
            let Note::Cut(cuts) = notes.take() else {
                self.drop_row(number);
                printers.explain(line, None, Reason::Missing, slot)?;
                continue;
            };
            let column = match &mut column {
                Some(column) => column,
                none => none.insert(group.column(index, 1, room)?),
            };
            (std::mem::replace(&mut passed_rows, number + 1)..=number)
                .try_for_each(|_| column.next_row(room))?;
            let text = column.text()?;
            cutter.find_bytes(text, cuts.ranges).ok_or_else(|| dataset.input(split).changed())?;
            let is_kept = !cutter.drops(text, cuts.ranges);
            if !is_kept {
                self.drop_row(number);
            }
            is_changed |= is_kept;
            printers.explain_cuts(Some(line), &cuts, is_kept, slot)?;
        }
        Ok(is_changed.then(|| RowCuts::new(index, first, notes.notes())))
    }

    pub fn is_kept(&self, number: usize) -> bool {
        self.dropped[number / 64] >> (number % 64) & 1 == 0
    }

    fn drop_row(&mut self, number: usize) {
        self.dropped[number / 64] |= 1 << (number % 64);
    }
}
