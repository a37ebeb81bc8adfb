//! Lets threads read the pieces of one CSV file at once, and exactly.
//!
//! A line end may be in quotes, so only the piece before it can tell a piece where its first row
//! starts. Each therefore reads its text, guesses a start, and finds where its rows would end. Then it
//! waits to be told the true start. If that leads to its guess, as it nearly always does, it can tell
//! the next piece at once. Otherwise it first finds its rows again.

use std::sync::Arc;
use std::sync::mpsc::{self, Receiver, SyncSender};

use dupmill_common::error::{Error, Result};

use super::{Dataset, SplitSummary};
use crate::key::{BOM, CsvLayout};

/// Makes a link for each piece of a file, in order.
pub(super) struct RowChain {
    layout: Arc<CsvLayout>,
    /// What the file's start showed, for the first piece to report.
    summary: SplitSummary,
    last: Receiver<u64>,
}

impl RowChain {
    /// The chain for the CSV of `split`, if its header is in its `start`, which may be the whole.
    pub fn new(
        start: &[u8],
        is_whole: bool,
        dataset: &Dataset,
        split: usize,
    ) -> Result<Option<Self>> {
        let has_bom = !dataset.rules.raw && start.starts_with(BOM);
        let mark_bytes = if has_bom { BOM.len() } else { 0 };
        let Some(layout) = dataset.find_layout(split, &start[mark_bytes..], is_whole, false)?
        else {
            return Ok(None);
        };
        let body_offset = mark_bytes + layout.body_offset;
        let mut summary =
            SplitSummary { has_bom, csv: Some(Arc::clone(&layout)), ..SplitSummary::default() };
        summary.add_characters(&start[..body_offset]);
        let (first, last) = mpsc::sync_channel(1);
        first.send(body_offset as u64).expect("the receiver is here");
        Ok(Some(Self { layout, summary, last }))
    }

    pub fn next_link(&mut self) -> RowLink {
        let (next, last) = mpsc::sync_channel(1);
        RowLink {
            layout: Arc::clone(&self.layout),
            summary: std::mem::take(&mut self.summary),
            previous: std::mem::replace(&mut self.last, last),
            next,
            first_row: 0,
            whole_rows_bytes: 0,
        }
    }
}

/// One piece's place in the chain. Dropping it ends the next one's wait.
pub(super) struct RowLink {
    pub layout: Arc<CsvLayout>,
    pub summary: SplitSummary,
    previous: Receiver<u64>,
    next: SyncSender<u64>,
    /// The offset of the first row that no earlier piece has. It may lie beyond this one.
    first_row: u64,
    /// The length of the rows from there on that end within the piece.
    pub whole_rows_bytes: usize,
}

impl RowLink {
    /// How much of the piece's `text`, which lies at `offset`, belongs to earlier pieces.
    pub fn remnant_bytes(&mut self, text: &[u8], offset: u64) -> Result<usize> {
        let guess = self.layout.guess_records(text);
        let stopped =
            |_| Error::Cancelled("an earlier part of the file is no longer being read".into());
        self.first_row = self.previous.recv().map_err(stopped)?;
        let start = (self.first_row - offset).min(text.len() as u64) as usize;
        let later_starts = self.layout.record_ends(&text[start..]).map(|end| start + end + 1);
        let mut starts = std::iter::once(start).chain(later_starts);
        self.whole_rows_bytes = match guess {
            Some((guessed, end)) if starts.find(|&start| start >= guessed) == Some(guessed) => {
                end - start
            }
            _ => self.layout.whole_records_bytes(&text[start..]),
        };
        Ok(start)
    }

    /// Tells the next piece that this one's rows, if it has any, end at `offset`.
    pub fn pass_on(&self, offset: u64) {
        // There may be no next piece.
        let _ = self.next.send(offset.max(self.first_row));
    }
}
