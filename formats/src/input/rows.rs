//! Lets threads read the pieces of one CSV file at once, and exactly.
//!
//! A line end may be in quotes, so only the piece before it can tell a piece where its first row
//! starts. Each therefore reads its text, guesses a start, and finds where its rows would end. Then it
//! waits to be told the true start. If that leads to its guess, as it nearly always does, it can tell
//! the next piece at once. Otherwise it first finds its rows again.

use std::io::Read;
use std::sync::Arc;
use std::sync::mpsc::{self, Receiver, SyncSender};

use dupmill_common::error::{Error, Result};
use dupmill_keys::{BOM, CsvLayout};

use super::Dataset;
use super::decode::{LINE_END_SAMPLE_BYTES, is_plain};
use crate::context::IoContext;

/// What the start of a CSV file shows.
#[derive(Clone)]
pub(super) struct TableStart {
    pub layout: Arc<CsvLayout>,
    /// Where its first row starts.
    pub body_offset: u64,
    pub has_bom: bool,
}

impl TableStart {
    /// Reads the start of the input of `split`, if it needs no decoding and its header comes soon.
    pub fn read(dataset: &Dataset, split: usize, context: &IoContext) -> Result<Option<Self>> {
        let input = dataset.input(split);
        let (failed, mut start) = (|| Error::io("read", input.title()), Vec::new());
        let sample_bytes = LINE_END_SAMPLE_BYTES as u64;
        let mut bytes = input.open(0..sample_bytes, &context.storage, 0)?;
        (&mut bytes).take(sample_bytes).read_to_end(&mut start).map_err(failed())?;
        let whole = std::io::Cursor::new(start.clone()).chain(bytes);
        if !is_plain(Box::new(whole), input, &dataset.rules).map_err(failed())? {
            return Ok(None);
        }
        Self::of(&start, input.bytes() == Some(start.len() as u64), dataset, split)
    }

    /// What the `start` of the text of `split` shows, if the header is in it. The start may be the whole text.
    pub fn of(
        start: &[u8],
        is_whole: bool,
        dataset: &Dataset,
        split: usize,
    ) -> Result<Option<Self>> {
        let has_bom = !dataset.rules.raw && start.starts_with(BOM);
        let mark_bytes = if has_bom { BOM.len() } else { 0 };
        let layout = dataset.find_layout(split, &start[mark_bytes..], is_whole, false)?;
        Ok(layout.map(|layout| {
            let body_offset = (mark_bytes + layout.body_offset) as u64;
            Self { layout, body_offset, has_bom }
        }))
    }
}

/// Makes a link for each piece of a split, in order.
pub(super) struct RowChain {
    start: TableStart,
    last: Receiver<u64>,
}

impl RowChain {
    /// The chain for the split at `offset` of a file that has this `start`.
    pub fn new(start: TableStart, offset: u64) -> Self {
        let (first, last) = mpsc::sync_channel(1);
        first.send(start.body_offset.max(offset)).expect("the receiver is here");
        Self { start, last }
    }

    pub fn next_link(&mut self) -> RowLink {
        let (next, last) = mpsc::sync_channel(1);
        let previous = std::mem::replace(&mut self.last, last);
        RowLink { table: self.start.clone(), previous, next, first_row: 0, whole_rows_bytes: 0 }
    }
}

/// One piece's place in the chain. Dropping it ends the next one's wait.
pub(super) struct RowLink {
    pub table: TableStart,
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
        let guess = self.table.layout.guess_records(text);
        let stopped =
            |_| Error::Cancelled("an earlier part of the file is no longer being read".into());
        self.first_row = self.previous.recv().map_err(stopped)?;
        let start = (self.first_row - offset).min(text.len() as u64) as usize;
        let later_starts = self.table.layout.record_ends(&text[start..]).map(|end| start + end + 1);
        let mut starts = std::iter::once(start).chain(later_starts);
        self.whole_rows_bytes = match guess {
            Some((guessed, end)) if starts.find(|&start| start >= guessed) == Some(guessed) => {
                end - start
            }
            _ => self.table.layout.whole_records_bytes(&text[start..]),
        };
        Ok(start)
    }

    /// Tells the next piece that this one's rows, if it has any, end at `offset`.
    pub fn pass_on(&self, offset: u64) {
        // There may be no next piece.
        let _ = self.next.send(offset.max(self.first_row));
    }
}
