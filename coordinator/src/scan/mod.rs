//! The first operation: read splits, take keys, and route entries to partitions.

mod entries;
mod hot_keys;
mod prefilter;
mod sample;

use std::ops::{ControlFlow, Range};
use std::sync::Arc;

use dupmill_common::entries::{
    Batcher, Books, Entry, HashKey, KeyHasher, LANE_BYTES, OCCURRENCE, Returned, Sink, partition_of,
};
use dupmill_common::error::Result;
use dupmill_records::input::{Dataset, ReadMode, Reader, ScanStats, SplitSummary};
use dupmill_records::observer::Phase;
use dupmill_worker::CountingStore;

use crate::context::Context;
use crate::plan::{Plan, Steps};
use crate::question::Question;
use entries::{Consumer, make_entries};
use hot_keys::HotKeys;

pub use prefilter::RepeatFilter;
pub use sample::repeats_are_rare;

/// What to scan, and how to route it.
pub struct Scan<'a> {
    pub dataset: &'a Dataset,
    pub context: &'a Context,
    pub question: &'a Question,
    pub steps: Steps,
    pub splits: Range<usize>,
    pub hash: HashKey,
    pub partitions: usize,
    /// If there is one, the keys that it rules out are set aside.
    pub repeats: Option<RepeatFilter>,
}

/// What a scan found.
pub struct Scanned {
    /// The scanned side of each partition's books.
    pub books: Vec<Books>,
    pub stats: ScanStats,
    /// One for each split.
    pub summaries: Vec<SplitSummary>,
}

impl<'a> Scan<'a> {
    /// A scan of `splits` without a prefilter, into as many partitions as suit this process.
    pub fn new(
        dataset: &'a Dataset,
        context: &'a Context,
        question: &'a Question,
        plan: Plan,
        splits: Range<usize>,
        hash: HashKey,
    ) -> Self {
        let partitions = context.layout().partitions(dataset.stored_bytes(splits.clone()));
        Self {
            dataset,
            context,
            question,
            steps: plan.steps(question),
            splits,
            hash,
            partitions,
            repeats: None,
        }
    }

    /// An empty store for its entries.
    pub fn new_store(&self) -> Arc<CountingStore> {
        CountingStore::new(
            &self.context.workspace,
            KeyHasher::new(self.hash),
            self.steps.selection,
            self.partitions,
        )
    }

    /// Sends the entries to one `sink` for each thread. The splits must be as any `earlier` read found them.
    pub fn run<S: Sink>(
        &self,
        earlier: Option<&[SplitSummary]>,
        sink: impl Fn() -> S + Sync,
    ) -> Result<Scanned> {
        let Self { dataset, context, partitions, .. } = *self;
        let (share_bytes, repeats) = (context.layout().share_bytes, self.repeats.as_ref());
        context.io.observer.start(Phase::Scan, dataset.stored_bytes(self.splits.clone()));
        let reader = self.reader(self.splits.clone());
        let parts = context.workspace.in_parallel(|thread| {
            let batcher =
                Batcher::new(sink(), partitions, share_bytes.min(partitions * LANE_BYTES));
            let mut router = Router {
                repeats,
                set_aside: 0,
                returned: self.steps.selection.returned,
                books: vec![Books::default(); partitions],
                hot_keys: HotKeys::new(2 * share_bytes),
                lanes: Lanes { hasher: KeyHasher::new(self.hash), partitions, batcher },
            };
            let stats = make_entries(self, &reader, thread, &mut router)?;
            router.hot_keys.walk(|entry| router.lanes.push(entry))?;
            router.lanes.batcher.flush()?;
            Ok((router.books, ScanStats { set_aside: router.set_aside, ..stats }))
        })?;

        let (mut books, mut stats) = (vec![Books::default(); partitions], ScanStats::new(dataset));
        for (part_books, part_stats) in parts {
            books.iter_mut().zip(part_books).for_each(|(books, part)| *books += part);
            stats.absorb(&part_stats);
        }
        let earlier = earlier.or(repeats.map(|repeats| &repeats.summaries[..]));
        Ok(Scanned { books, stats, summaries: reader.finish(earlier.unwrap_or_default())? })
    }

    fn reader(&self, splits: Range<usize>) -> Reader<'a> {
        let mode = if self.question.locate { ReadMode::Sequential } else { ReadMode::Parallel };
        Reader::new(self.dataset, &self.context.io, splits, mode)
    }
}

/// One thread's way from entries to partitions, and its side of the books.
struct Router<'a, S> {
    repeats: Option<&'a RepeatFilter>,
    set_aside: u64,
    returned: Returned,
    books: Vec<Books>,
    hot_keys: HotKeys,
    lanes: Lanes<S>,
}

/// A batcher that finds the partition of an entry by itself.
struct Lanes<S> {
    hasher: KeyHasher,
    partitions: usize,
    batcher: Batcher<S>,
}

impl<S: Sink> Lanes<S> {
    #[inline(never)]
    fn push(&mut self, entry: &Entry<'_>) -> Result<()> {
        self.batcher.push(partition_of(self.hasher.hash(entry.key), self.partitions), entry)
    }
}

impl<S: Sink> Consumer for Router<'_, S> {
    #[inline(always)]
    fn prefetch(&self, hash: u64) {
        match self.repeats {
            Some(repeats) => repeats.prefetch(hash),
            None => self.hot_keys.prefetch_slot(hash),
        }
    }

    #[inline(always)]
    fn prefetch_further(&self, hash: u64) {
        if self.repeats.is_none() && self.hot_keys.is_awake() {
            self.hot_keys.prefetch_key(hash);
        }
    }

    #[inline(always)]
    fn take(&mut self, hash: u64, entry: &Entry<'_>) -> Result<()> {
        if self.repeats.is_some_and(|repeats| !repeats.may_hold(hash)) {
            self.set_aside += entry.count;
            return Ok(());
        }
        let (partition, mut entry) = (partition_of(hash, self.lanes.partitions), *entry);
        self.books[partition].enter(hash, entry.count);
        if self.returned == Returned::Every && entry.count > 0 {
            self.books[partition].enter(hash, entry.count);
            self.lanes.push(&Entry { flags: OCCURRENCE, ..entry })?;
            entry.record = &[];
        }
        // The table of hot keys forgets the positions of losing records.
        if entry.count == 1
            && self.returned != Returned::Rest
            && entry.record.is_empty()
            && self.hot_keys.absorb(hash, entry.key, entry.position)
        {
            return Ok(());
        }
        self.lanes.batcher.push(partition, &entry)
    }

    fn end_block(&mut self) -> Result<ControlFlow<()>> {
        self.hot_keys.review(|entry| self.lanes.push(entry)).map(ControlFlow::Continue)
    }
}
