//! Shares the reading of splits among threads, in no order.
//!
//! Threads read the pieces of a split at the same time. A split that cannot be cut is
//! one stream: each thread starts its own while there are any left, and then helps with another's,
//! so that one decodes while the rest count. The first CSV file is read alone until its header is known.

use dupmill_common::threads::map_in_parallel;
use std::sync::{Arc, Mutex};

use dupmill_common::error::Result;
use dupmill_common::threads::{Cancellation, lock, on_this_thread};

use super::json_check::JsonCheck;
use super::portions::{PIECE_CHUNKS, Portions};
use super::stream::TextStream;
use super::summaries::Summaries;
use super::{Block, Dataset, Form, ReadMode, ReadPass, SplitSummary};
use crate::context::IoContext;

/// A stream, and the check of its first records if they need one.
struct CheckedStream<'a> {
    stream: TextStream<'a>,
    check: Option<JsonCheck<'a>>,
}

impl CheckedStream<'_> {
    fn fill(&mut self, block: &mut Block, reader: &Reader) -> Result<()> {
        if let Some(check) = self.check.take_if(|_| self.stream.is_cut()) {
            check.read_ahead(self.stream.cuttable.as_ref(), reader.pass.context, block)?;
        }
        self.stream.fill(block)?;
        self.check.as_mut().map_or(Ok(()), |check| check.see(block, self.stream.is_finished))
    }

    /// Gives up. What has been seen of the file is no ground for a verdict.
    fn finish(&mut self) {
        self.check = None;
        self.stream.finish();
    }
}

type SharedStream<'a> = Arc<Mutex<CheckedStream<'a>>>;

/// One pass over some splits. A single thread gets their blocks in order.
pub struct Reader<'a> {
    pub pass: ReadPass<'a>,
    state: Mutex<State<'a>>,
    summaries: Summaries<'a>,
}

struct State<'a> {
    portions: Portions<'a>,
    /// The whole splits that are being read.
    shared: Vec<SharedStream<'a>>,
}

impl<'a> Reader<'a> {
    pub fn new(pass: ReadPass<'a>) -> Self {
        let state =
            State { portions: Portions::new(pass.clone(), PIECE_CHUNKS), shared: Vec::new() };
        Self { state: Mutex::new(state), summaries: Summaries::new(&pass), pass }
    }

    /// The blocks for one thread.
    pub fn blocks(&self) -> Blocks<'_, 'a> {
        Blocks { reader: self, current: None, is_filling_in: false }
    }

    /// What was found out about each split, once all are read. It must match what `earlier` says of any.
    pub fn finish(self, earlier: &[SplitSummary]) -> Result<Vec<SplitSummary>> {
        self.summaries.finish(earlier)
    }

    /// A stream to read, and whether it is another thread's, for want of the table's layout.
    fn next_stream(&self) -> Result<(Option<SharedStream<'a>>, bool)> {
        let State { portions, shared } = &mut *lock(&self.state);
        if let Some(first) = shared.first().filter(|_| self.pass.dataset.awaits_table()) {
            return Ok((Some(Arc::clone(first)), true));
        }
        let share = |mut stream: TextStream<'a>| {
            stream.takes_checksum = self.pass.takes_checksums;
            stream.passes_long_lines = self.pass.passes_long_lines;
            Arc::new(Mutex::new(CheckedStream {
                check: JsonCheck::of(&stream, self.pass.dataset),
                stream,
            }))
        };
        let stream = match portions.next()? {
            Some(piece) if piece.is_piece() => Some(share(piece)),
            Some(mut whole) => {
                if self.pass.mode == ReadMode::Parallel {
                    // The decoder stands still while it changes threads, so it should do that seldom.
                    let layout = self.pass.context.layout();
                    let most_bytes = (layout.share_bytes / 8).min(layout.record_bytes / 2);
                    whole.least_block_bytes = most_bytes.min(PIECE_CHUNKS / 2 * layout.chunk_bytes);
                    whole.least_block_lines = u64::MAX;
                }
                Some(Arc::clone(shared.push_mut(share(whole))))
            }
            None => {
                // Helpers go to the streams in rotation.
                let steps = shared.len().min(1);
                shared.rotate_left(steps);
                shared.first().cloned()
            }
        };
        Ok((stream, false))
    }
}

impl Dataset {
    /// Learns the layout of the CSV table. A pass that does not start with the first split needs this first.
    pub fn find_table(&self, context: &IoContext) -> Result<()> {
        self.counted(0..self.splits.len())
            .take_while(|_| self.splits.len() > 1 && self.awaits_table())
            .filter(|&split| self.splits[split].row_groups.is_none())
            .try_for_each(|split| self.read_start(split, context).map(drop))
    }

    /// Learns the layout of the CSV table, unless that would use up the start of a pipe. Returns whether the lists can now be read.
    pub fn try_to_find_table(&self, context: &IoContext) -> Result<bool> {
        let has_pipe = self.files.counted().iter().any(|input| input.stamp.is_none());
        if has_pipe { Ok(!self.awaits_table()) } else { self.find_table(context).map(|()| true) }
    }

    /// What the start of each counted input shows. That is all that printing needs to know beforehand.
    /// Fails if the first records of an input are not of its format.
    pub fn summarize_starts(&self, context: &IoContext) -> Result<Vec<SplitSummary>> {
        self.find_table(context)?;
        let splits = self.counted(0..self.splits.len()).end;
        map_in_parallel(splits, context.layout().threads, |split| {
            on_this_thread(&Cancellation::default(), |thread| {
                let mut stream = TextStream::whole(self, context, split, ReadMode::Sequential);
                let (mut block, mut check) =
                    (Block::new(thread, Vec::new()), JsonCheck::of(&stream, self));
                loop {
                    stream.fill(&mut block)?;
                    check.iter_mut().try_for_each(|check| check.see(&block, stream.is_finished))?;
                    if stream.is_finished || check.as_ref().is_none_or(|check| check.is_decided) {
                        return Ok(stream.summary);
                    }
                    block.clear();
                }
            })
        })
    }

    /// Reads the first block of `split`, and says what that showed.
    pub fn read_start(&self, split: usize, context: &IoContext) -> Result<Form> {
        on_this_thread(&Cancellation::default(), |thread| {
            let mut stream = TextStream::whole(self, context, split, ReadMode::Sequential);
            stream.fill(&mut Block::new(thread, Vec::new())).map(|()| stream.form)
        })
    }
}

/// One thread's blocks. Dropping it before their end gives up the whole pass.
pub struct Blocks<'r, 'a> {
    reader: &'r Reader<'a>,
    current: Option<SharedStream<'a>>,
    /// It helps with `current` only until it may start a stream of its own.
    is_filling_in: bool,
}

impl Blocks<'_, '_> {
    /// Refills `block`, or returns false at the end.
    pub fn refill(&mut self, block: &mut Block) -> Result<bool> {
        loop {
            block.clear();
            if self.current.is_none() || self.is_filling_in {
                (self.current, self.is_filling_in) = self.reader.next_stream()?;
            }
            let Some(shared) = &self.current else { return Ok(false) };
            let mut checked = lock(shared);
            let filled = checked.fill(block, self.reader).inspect_err(|_| checked.finish());
            let stream = &mut checked.stream;
            if stream.is_finished {
                self.reader.summaries.add(stream.split, std::mem::take(&mut stream.summary));
                lock(&self.reader.state).shared.retain(|other| !Arc::ptr_eq(other, shared));
                drop(checked);
                self.current = None;
            }
            filled?;
            if !block.text().is_empty() {
                return Ok(true);
            }
        }
    }
}

impl Drop for Blocks<'_, '_> {
    /// Another thread may be waiting for the memory of this stream's decoder.
    fn drop(&mut self) {
        if let Some(shared) = &self.current {
            lock(shared).finish();
        }
    }
}
