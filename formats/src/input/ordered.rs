//! Shares the reading of splits among threads, in stretches whose order is known.
//!
//! A stretch is a piece of a split, which its thread then reads on its own, or one block of any
//! other split. So one thread decodes while the rest print, or give later splits a head start.

use std::sync::Mutex;

use dupmill_common::error::Result;
use dupmill_common::threads::{WriteSlot, lock};

use super::head_starts::HeadStarts;
use super::portions::{PIECE_CHUNKS, Portions};
use super::stream::TextStream;
use super::summaries::Summaries;
use super::{Block, Dataset, ReadPass, SplitSummary};

/// One pass over some splits.
pub struct OrderedReader<'a> {
    dataset: &'a Dataset,
    /// How far a block of a whole split grows. The larger it is, the less often the decoder changes threads.
    block_bytes: usize,
    block_lines: u64,
    /// The split that is being handed out a block at a time. Stretches are taken under this lock.
    whole: Mutex<Option<TextStream<'a>>>,
    portions: HeadStarts<'a>,
    summaries: Summaries<'a>,
    takes_checksums: bool,
}

impl<'a> OrderedReader<'a> {
    /// Prepares to read the splits of `pass`. `earlier` is what a read of them, or of their starts, has found out.
    /// The caller may keep `record_bytes` for each record of a stretch, in two of its thread's shares.
    pub fn new(pass: ReadPass<'a>, earlier: &[SplitSummary], record_bytes: usize) -> Self {
        let layout = pass.context.layout();
        // Any byte may be a record.
        let (records, chunk_bytes) = (2 * layout.share_bytes / record_bytes, layout.chunk_bytes);
        let chunks = (records / chunk_bytes).clamp(1, PIECE_CHUNKS);
        Self {
            dataset: pass.dataset,
            block_bytes: (layout.share_bytes / 2).min(2 * PIECE_CHUNKS * chunk_bytes),
            block_lines: records.saturating_sub(chunk_bytes).max(chunk_bytes / 32) as u64,
            whole: Mutex::default(),
            portions: HeadStarts::new(Portions::new(pass.clone(), chunks), earlier, pass.context),
            summaries: Summaries::new(&pass),
            takes_checksums: pass.takes_checksums,
        }
    }

    /// Takes the next stretch, if there is one, and queues `slot` behind those of all earlier ones.
    ///
    /// `claim` is given the position at which the stretch ends. Its calls come one at a time, in
    /// order. `block` belongs to `slot`, and is empty.
    pub fn next_stretch(
        &self,
        slot: &WriteSlot,
        block: &mut Block,
        claim: impl FnOnce(u64) -> Result<()>,
    ) -> Result<Option<Stretch<'_, 'a>>> {
        let mut current = loop {
            match self.whole.try_lock() {
                Ok(current) => break current,
                Err(_) if self.portions.advance()? => {}
                Err(_) => break lock(&self.whole),
            }
        };
        let portion = match current.take() {
            Some(whole) => Some(whole),
            None => self.portions.next()?,
        };
        let Some(mut stream) = portion else { return Ok(None) };
        slot.queue();
        stream.takes_checksum = self.takes_checksums;
        let (split, starts_input) = (stream.split, stream.is_at_input_start());
        let (ends_split, piece) = if stream.is_piece() {
            claim(self.dataset.splits[split].base + stream.range.end)?;
            (stream.ends_split(), Some(stream))
        } else {
            stream.least_block_bytes = self.block_bytes;
            stream.least_block_lines = self.block_lines;
            *current = self.fill(stream, block)?;
            if !block.text().is_empty() {
                claim(block.end_position(self.dataset))?;
            }
            (current.is_none(), None)
        };
        let ends_input = ends_split && self.dataset.ends_input(split);
        Ok(Some(Stretch { reader: self, piece, split, starts_input, ends_input }))
    }

    /// What was found out about each split, once all are read. It must match what `earlier` says of any.
    pub fn finish(self, earlier: &[SplitSummary]) -> Result<Vec<SplitSummary>> {
        self.summaries.finish(earlier)
    }

    /// Fills `block` from `stream`, and gives that back unless it has ended.
    fn fill(
        &self,
        mut stream: TextStream<'a>,
        block: &mut Block,
    ) -> Result<Option<TextStream<'a>>> {
        stream.fill(block)?;
        if stream.is_finished {
            self.summaries.add(stream.split, stream.summary);
            return Ok(None);
        }
        Ok(Some(stream))
    }
}

/// Consecutive records: any that its block holds already, and those that [`Stretch::refill`] puts there.
pub struct Stretch<'r, 'a> {
    reader: &'r OrderedReader<'a>,
    piece: Option<TextStream<'a>>,
    pub split: usize,
    /// Whether it is its input's first, and its last. Every input has both.
    pub starts_input: bool,
    pub ends_input: bool,
}

impl Stretch<'_, '_> {
    /// Refills `block`, perhaps with nothing, or returns false at the end.
    pub fn refill(&mut self, block: &mut Block) -> Result<bool> {
        block.clear();
        let Some(piece) = self.piece.take() else { return Ok(false) };
        self.piece = self.reader.fill(piece, block)?;
        Ok(true)
    }
}
