//! Puts selected entries in output order: into ranges first, each then sorted in cache.
//!
//! Entries arrive by hash, so the first ones are a fair sample of all, and give the ranges' bounds.
//! Bad bounds cost only time, since a range that outgrows its table becomes runs.

use std::ops::Range;
use std::sync::{Arc, Mutex, OnceLock};

use dupmill_common::entries::{Batcher, Entry, OCCURRENCE, Order};
use dupmill_common::error::Result;
use dupmill_common::threads::{Waiter, lock};
use dupmill_dataflow::{Exit, Store, Workspace};

use super::bounds::{Bounds, RangeFinder};

/// How many sampled entries a range should have, for ranges to be of similar size.
const SAMPLES_PER_RANGE: usize = 8;

/// Given the bounds that a sample suggests, says which to use.
type Choice = Box<dyn Fn(Bounds) -> Result<Bounds> + Send>;

/// Takes entries from many threads, and gives them back in order, a range at a time.
pub struct Sorter {
    pub order: Order,
    /// Its partitions are the ranges, or equally many parts of each.
    pub store: Arc<Store>,
    parts_per_range: usize,
    bounds: OnceLock<(Bounds, RangeFinder)>,
    /// Locked while the bounds are chosen.
    choice: Mutex<Choice>,
    /// Positions that cut the inputs evenly, if they are known.
    even_cuts: Vec<u64>,
    share_bytes: usize,
}

impl Sorter {
    /// An empty sorter with up to `ranges`.
    pub fn new(workspace: &Arc<Workspace>, order: Order, ranges: usize) -> Self {
        Self::of(Store::new(workspace, order, ranges, Exit::Drain), 1, workspace)
    }

    /// One whose `ranges` are unloaded, for other tasks to sort. Each is cut into arbitrary parts, to
    /// make about this many `partitions`, since no more of a partition stays in memory than fits a table.
    pub fn for_shuffle(
        workspace: &Arc<Workspace>,
        order: Order,
        ranges: usize,
        partitions: usize,
    ) -> Self {
        let parts = (partitions / ranges).max(1);
        Self::of(Store::new(workspace, order, ranges * parts, Exit::Unload), parts, workspace)
    }

    fn of(store: Arc<Store>, parts_per_range: usize, workspace: &Workspace) -> Self {
        Self {
            order: *store.order(),
            store,
            parts_per_range,
            bounds: OnceLock::new(),
            choice: Mutex::new(Box::new(Ok)),
            even_cuts: Vec::new(),
            share_bytes: workspace.layout().share_bytes,
        }
    }

    /// Gives it `bounds`, unless it has some.
    pub fn set_bounds(&self, bounds: Bounds) {
        self.bounds.get_or_init(|| {
            let finder = RangeFinder::new(&self.order, &bounds);
            (bounds, finder)
        });
    }

    /// Has it offer the bounds of its sample to `agree`, and use those that it gets back.
    pub fn agree_on_bounds(&mut self, agree: impl Fn(Bounds) -> Result<Bounds> + Send + 'static) {
        self.choice = Mutex::new(Box::new(agree));
    }

    /// Tells it the `texts` that positions lie in. Within a partition, positions come nearly in order, so
    /// a sample that fills before the partition ends has only early ones. It then cuts those texts evenly.
    pub fn expect_positions(&mut self, texts: impl Iterator<Item = Range<u64>> + Clone) {
        let bytes: u64 = texts.clone().map(|text| text.end - text.start).sum();
        let (step, mut to_next) = (bytes / self.store.partitions() as u64 + 1, 0);
        for text in texts.filter(|_| matches!(self.order, Order::Position)) {
            // Offsets, since the last text's positions may end just short of the greatest number.
            let (mut offset, length) = (to_next, text.end - text.start);
            while offset < length {
                self.even_cuts.push(text.start + offset);
                offset += step;
            }
            to_next = offset - length;
        }
    }

    /// Gives `emit` the entries of the first `top` keys. The rest of their last range is read and passed over.
    pub fn drain_top(
        &self,
        top: u64,
        waiter: &dyn Waiter,
        emit: &mut dyn FnMut(&Entry<'_>) -> Result<()>,
    ) -> Result<()> {
        let (mut keys, mut ranges) = (0, 0..self.store.partitions());
        while keys <= top
            && let Some(range) = ranges.next()
        {
            self.store.drain(range, waiter, |entry| {
                keys += u64::from(entry.flags & OCCURRENCE == 0);
                if keys > top { Ok(()) } else { emit(entry) }
            })?;
        }
        Ok(())
    }

    /// One thread's way in.
    pub fn input(&self) -> SorterInput<'_> {
        let batcher = self.store.batcher(self.share_bytes / 2);
        SorterInput { sorter: self, sample: Vec::new(), sampled: 0, part: 0, batcher }
    }
}

/// One thread's way into a [`Sorter`].
pub struct SorterInput<'a> {
    sorter: &'a Sorter,
    /// The entries that came before there were bounds, encoded, and their number.
    sample: Vec<u8>,
    sampled: usize,
    /// The part of each range that it fills now.
    part: usize,
    batcher: Batcher<'a>,
}

impl SorterInput<'_> {
    /// Takes an entry.
    #[inline(always)]
    pub fn push(&mut self, entry: &Entry<'_>) -> Result<()> {
        let Sorter { order, bounds, parts_per_range, .. } = self.sorter;
        let Some((bounds, finder)) = bounds.get() else { return self.sample(entry) };
        self.batcher
            .push(finder.range_of(order, bounds, entry) * parts_per_range + self.part, entry)
    }

    /// Says that the entries so far are whole partitions, and so a fair sample.
    pub fn end_partition(&mut self) -> Result<()> {
        self.part = (self.part + 1) % self.sorter.parts_per_range;
        let enough = self.sampled >= SAMPLES_PER_RANGE * self.sorter.store.partitions();
        if enough || self.sorter.bounds.get().is_some() { self.settle() } else { Ok(()) }
    }

    /// Passes on all that it holds.
    pub fn finish(&mut self) -> Result<()> {
        if self.sampled > 0 {
            self.settle()?;
        }
        self.batcher.flush()
    }

    #[cold]
    fn sample(&mut self, entry: &Entry<'_>) -> Result<()> {
        let at = self.sample.len();
        if at + entry.room_bytes() + self.sampled * size_of::<&[u8]>() > self.sorter.share_bytes / 2
        {
            let Sorter { order, even_cuts, .. } = self.sorter;
            if let [_start, cuts @ ..] = &even_cuts[..] {
                let firsts = cuts.iter().map(|&position| Entry::new(&[], position));
                self.sorter.set_bounds(Bounds::new(order, firsts));
            }
            self.settle()?;
            return self.push(entry);
        }
        self.sample.resize(at + entry.room_bytes(), 0);
        let length = entry.encode(&mut self.sample[at..]);
        self.sample.truncate(at + length);
        self.sampled += 1;
        Ok(())
    }

    /// Sets the bounds from the sample, unless another thread has set them, and passes it on.
    fn settle(&mut self) -> Result<()> {
        let (sample, sampled) =
            (std::mem::take(&mut self.sample), std::mem::take(&mut self.sampled));
        let Sorter { order, store, parts_per_range, bounds, choice, .. } = self.sorter;
        let decode = |mut bytes| Entry::decode(&mut bytes).expect("this thread encoded it");
        let mut rest = sample.as_slice();
        let next_start = |_| {
            let start = rest;
            Entry::decode(&mut rest);
            start
        };
        let mut starts: Vec<&[u8]> = (0..sampled).map(next_start).collect();
        let choose = lock(choice);
        if bounds.get().is_none() {
            starts.sort_unstable_by(|&a, &b| order.compare(&decode(a), &decode(b)));
            let ranges = (store.partitions() / parts_per_range).min(sampled / 2);
            let firsts = (1..ranges).map(|range| decode(starts[range * sampled / ranges]));
            self.sorter.set_bounds(choose(Bounds::new(order, firsts))?);
        }
        drop(choose);
        starts.into_iter().try_for_each(|start| self.push(&decode(start)))
    }
}
