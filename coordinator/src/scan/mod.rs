//! The first operation: read splits, take keys, and route entries to partitions.

mod entries;
mod figures;
mod hot_keys;
mod keyer;
mod prefilter;

use std::ops::Range;

use dupmill_common::batch::{Batcher, LANE_BYTES, Sink};
use dupmill_common::books::Books;
use dupmill_common::entry::{Entry, OCCURRENCE};
use dupmill_common::error::Result;
use dupmill_common::hash::{KeyHasher, partition_of};
use dupmill_common::threads::in_parallel;

use entries::{Consumer, make_entries};
pub use figures::Figures;
use hot_keys::HotKeys;
pub use keyer::{Keyer, Taken};
pub use prefilter::Repeats;

use crate::context::Context;
use crate::input::{Corpus, Facts, Pace, Reader};
use crate::observer::Phase;
use crate::spec::Spec;

/// What to scan, and how to route it.
#[derive(Clone)]
pub struct Scan<'a> {
    pub corpus: &'a Corpus,
    pub context: &'a Context,
    pub spec: &'a Spec,
    pub splits: Range<usize>,
    pub hasher: KeyHasher,
    pub partitions: usize,
}

/// What a scan found.
pub struct Scanned {
    /// The scanned side of each partition's books.
    pub books: Vec<Books>,
    pub figures: Figures,
    /// One for each split.
    pub facts: Vec<Facts>,
}

impl Scan<'_> {
    /// Sends the entries to one `sink` for each thread, leaving out those that `repeats` rules out.
    ///
    /// The splits must be as any `earlier` read found them.
    pub fn run<S: Sink>(
        &self,
        repeats: Option<&Repeats>,
        earlier: Option<&[Facts]>,
        sink: impl Fn() -> S + Sync,
    ) -> Result<Scanned> {
        let Self { corpus, context, partitions, .. } = *self;
        let plan = context.plan();
        context.observer.start(Phase::Scan, corpus.stored_bytes(self.splits.clone()));
        let reader = Reader::new(corpus, context, self.splits.clone(), self.pace());
        let parts = in_parallel(plan.threads, |crew| {
            let batcher =
                Batcher::new(sink(), partitions, plan.share_bytes.min(partitions * LANE_BYTES));
            let mut router = Router {
                repeats,
                set_aside: 0,
                occurrences: self.spec.all,
                books: vec![Books::default(); partitions],
                hot_keys: HotKeys::new(2 * plan.share_bytes),
                outlet: Outlet { hasher: self.hasher, partitions, batcher },
            };
            let figures = make_entries(self, &reader, crew, &mut router)?;
            router.hot_keys.walk(|entry| router.outlet.push(entry))?;
            router.outlet.batcher.flush()?;
            Ok((router.books, Figures { set_aside: router.set_aside, ..figures }))
        })?;

        let (mut books, mut figures) = (vec![Books::default(); partitions], Figures::new(corpus));
        for (part_books, part_figures) in parts {
            books.iter_mut().zip(part_books).for_each(|(books, part)| *books += part);
            figures.absorb(&part_figures);
        }
        let earlier = earlier.or(repeats.map(|repeats| &repeats.facts[..]));
        Ok(Scanned { books, figures, facts: reader.facts(earlier.unwrap_or_default())? })
    }

    fn pace(&self) -> Pace {
        if self.spec.locate { Pace::Sequential } else { Pace::Parallel }
    }
}

struct Router<'a, S> {
    repeats: Option<&'a Repeats>,
    set_aside: u64,
    occurrences: bool,
    books: Vec<Books>,
    hot_keys: HotKeys,
    outlet: Outlet<S>,
}

struct Outlet<S> {
    hasher: KeyHasher,
    partitions: usize,
    batcher: Batcher<S>,
}

impl<S: Sink> Outlet<S> {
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
        let (partition, mut entry) = (partition_of(hash, self.outlet.partitions), *entry);
        self.books[partition].enter(hash, entry.count);
        if self.occurrences && entry.count > 0 {
            self.books[partition].enter(hash, entry.count);
            self.outlet.push(&Entry { marks: OCCURRENCE, ..entry })?;
            entry.record = &[];
        }
        if entry.count == 1
            && entry.record.is_empty()
            && self.hot_keys.absorb(hash, entry.key, entry.position)
        {
            return Ok(());
        }
        self.outlet.batcher.push(partition, &entry)
    }

    fn end_block(&mut self) -> Result<()> {
        self.hot_keys.review(|entry| self.outlet.push(entry))
    }
}
