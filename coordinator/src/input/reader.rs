//! Shares the reading of splits among threads.
//!
//! A plain file is handed out in pieces, which threads read at the same time. Any other split is
//! one stream: each thread starts its own while there are any left, and then helps with another's,
//! so that one decodes while the rest count.

use std::ops::Range;
use std::sync::{Arc, Mutex};

use dupmill_common::error::Result;
use dupmill_common::run::ReadAt;
use dupmill_common::threads::lock;

use super::stream::Stream;
use super::{Block, Corpus, Facts};
use crate::context::Context;
use crate::key::CsvLayout;

const PIECE_CHUNKS: u64 = 8;

/// How a split is read.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Pace {
    /// In pieces, where it can be.
    Parallel,
    /// From start to end, so that line numbers are known.
    Sequential,
    /// Likewise, and a record is given out as soon as it has arrived.
    Live,
}

/// One pass over some splits. A single thread gets their blocks in order.
pub struct Reader<'a> {
    corpus: &'a Corpus,
    context: &'a Context,
    pace: Pace,
    splits: Range<usize>,
    state: Mutex<State<'a>>,
}

struct State<'a> {
    unstarted: Range<usize>,
    /// The split that is being handed out in pieces, what is left of it, and its file.
    cutting: Option<(usize, Range<u64>, Arc<dyn ReadAt>)>,
    /// The whole splits that are being read.
    shared: Vec<SharedStream<'a>>,
    facts: Vec<Facts>,
    /// The CSV layout that was seen last.
    layout: Option<Arc<CsvLayout>>,
}

impl State<'_> {
    /// Thousands of files may have one long header, so they share it.
    fn absorb(&mut self, index: usize, mut facts: Facts) {
        if facts.csv == self.layout {
            facts.csv = self.layout.clone();
        } else if facts.csv.is_some() {
            self.layout = facts.csv.clone();
        }
        self.facts[index].absorb(facts);
    }
}

type SharedStream<'a> = Arc<Mutex<Stream<'a>>>;

impl<'a> Reader<'a> {
    /// Prepares to read `splits`.
    pub fn new(corpus: &'a Corpus, context: &'a Context, splits: Range<usize>, pace: Pace) -> Self {
        let facts = vec![Facts::default(); splits.len()];
        let (cutting, shared, layout) = Default::default();
        let state = State { unstarted: splits.clone(), cutting, shared, facts, layout };
        Self { corpus, context, pace, splits, state: Mutex::new(state) }
    }

    /// One thread's way to blocks.
    pub fn feed(&self) -> Feed<'_, 'a> {
        Feed { reader: self, current: None }
    }

    /// What was found out about each split, once all are read. It must match what `earlier` says of any.
    pub fn facts(&self, earlier: &[Facts]) -> Result<Vec<Facts>> {
        let facts = std::mem::take(&mut lock(&self.state).facts);
        let differs =
            |(now, then): (&Facts, &Facts)| (now.digest, now.bytes) != (then.digest, then.bytes);
        match facts.iter().zip(earlier).position(differs) {
            Some(index) => Err(self.corpus.input(self.splits.start + index).changed()),
            None => Ok(facts),
        }
    }

    fn next_stream(&self) -> Result<Option<SharedStream<'a>>> {
        let (corpus, context) = (self.corpus, self.context);
        let state = &mut *lock(&self.state);
        loop {
            if let Some((split, rest, file)) =
                state.cutting.as_mut().filter(|(_, rest, _)| !rest.is_empty())
            {
                let start = rest.start;
                rest.start = rest.end.min(start + PIECE_CHUNKS * context.plan().chunk_bytes as u64);
                let piece = Stream::piece(
                    corpus,
                    context,
                    *split,
                    start..rest.start,
                    Some(Arc::clone(file)),
                );
                return Ok(Some(Arc::new(Mutex::new(piece))));
            }
            let Some(index) = state.unstarted.next() else {
                let turns = state.shared.len().min(1);
                state.shared.rotate_left(turns);
                return Ok(state.shared.first().cloned());
            };
            let split = corpus.splits[index];
            let in_pieces = split.plain && self.pace == Pace::Parallel;
            let file = if in_pieces { corpus.input(index).open_file()? } else { None };
            state.cutting = file.map(|file| (index, split.start..split.end, file));
            if state.cutting.is_none() {
                state
                    .shared
                    .push(Arc::new(Mutex::new(Stream::whole(corpus, context, index, self.pace))));
                return Ok(state.shared.last().cloned());
            }
        }
    }
}

/// One thread's blocks. Dropping it before their end gives up the whole pass.
pub struct Feed<'r, 'a> {
    reader: &'r Reader<'a>,
    current: Option<SharedStream<'a>>,
}

impl Feed<'_, '_> {
    /// Refills `block`, or returns false at the end.
    pub fn next(&mut self, block: &mut Block) -> Result<bool> {
        loop {
            block.clear();
            if self.current.is_none() {
                self.current = self.reader.next_stream()?;
            }
            let Some(shared) = &self.current else { return Ok(false) };
            let mut stream = lock(shared);
            let filled = stream.fill(block);
            if stream.is_finished() {
                let mut state = lock(&self.reader.state);
                let facts = std::mem::take(&mut stream.facts);
                state.absorb(stream.split - self.reader.splits.start, facts);
                state.shared.retain(|other| !Arc::ptr_eq(other, shared));
                drop((state, stream));
                self.current = None;
            }
            filled?;
            if !block.text().is_empty() {
                return Ok(true);
            }
        }
    }
}

impl Drop for Feed<'_, '_> {
    /// Another thread may be waiting for the memory of this stream's decoder.
    fn drop(&mut self) {
        if let Some(stream) = &self.current {
            lock(stream).finish();
        }
    }
}
