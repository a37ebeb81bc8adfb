//! Puts selected entries in output order: into ranges first, each then sorted in cache.
//!
//! Entries arrive by hash, so the first ones are a fair sample of all, and give the ranges' bounds.
//! Bad bounds cost only time, since a range that outgrows its table becomes runs.

use std::sync::{Arc, OnceLock};

use dupmill_common::batch::{Batcher, LANE_BYTES};
use dupmill_common::entry::Entry;
use dupmill_common::error::Result;
use dupmill_common::order::Order;
use dupmill_worker::{Store, Workspace};
use serde::{Deserialize, Serialize};

/// How many sampled entries a range should have, for ranges to be of similar size.
const SAMPLES_PER_RANGE: usize = 8;

/// The least entry of a range, as far as orders look.
#[derive(Clone, Debug, Serialize, Deserialize)]
struct Bound {
    key: Vec<u8>,
    count: u64,
    position: u64,
}

impl Bound {
    fn entry(&self) -> Entry<'_> {
        Entry { count: self.count, ..Entry::new(&self.key, self.position) }
    }
}

/// Cuts an order into ranges. Range 0 is all that comes before the first bound.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Bounds {
    ranks: Vec<u64>,
    bounds: Vec<Bound>,
}

impl Bounds {
    /// Bounds at the given entries, which are in `order`.
    pub fn new<'a>(order: &Order, entries: impl IntoIterator<Item = Entry<'a>>) -> Self {
        let owned = |entry: Entry<'_>| {
            let key =
                if matches!(order, Order::Position) { Vec::new() } else { entry.key.to_vec() };
            (order.rank(&entry, 0), Bound { key, count: entry.count, position: entry.position })
        };
        let (ranks, bounds) = entries.into_iter().map(owned).unzip();
        Self { ranks, bounds }
    }

    /// Fewer bounds, evenly chosen, that make at most `ranges`; with keys cut to `key_bytes`.
    pub fn coarser(&self, order: &Order, ranges: usize, key_bytes: usize) -> Self {
        let chosen =
            (1..ranges).filter_map(|range| self.bounds.get(range * self.bounds.len() / ranges));
        let cut = |bound| Entry {
            key: &Bound::entry(bound).key[..key_bytes.min(bound.key.len())],
            position: 0,
            ..Bound::entry(bound)
        };
        Self::new(order, chosen.map(cut))
    }

    /// The range that holds `entry`. `guess` is tried first.
    #[inline(always)]
    pub fn range_of(&self, order: &Order, entry: &Entry<'_>, guess: usize) -> usize {
        let rank = order.rank(entry, 0);
        let is_above_start =
            self.ranks.get(guess.wrapping_sub(1)).is_none_or(|&start| start < rank);
        if is_above_start && self.ranks.get(guess).is_none_or(|&end| rank < end) {
            return guess;
        }
        let first = self.ranks.partition_point(|&bound| bound < rank);
        if self.ranks.get(first) != Some(&rank) {
            return first;
        }
        let ties = &self.bounds[first..self.ranks.partition_point(|&bound| bound <= rank)];
        first + ties.partition_point(|bound| order.break_tie(&bound.entry(), entry).is_le())
    }
}

/// Takes entries from many threads, and gives them back in order, a range at a time.
pub struct Sorter {
    pub order: Order,
    /// Its partitions are the ranges.
    pub store: Arc<Store>,
    bounds: OnceLock<Bounds>,
    share_bytes: usize,
}

impl Sorter {
    /// An empty sorter with up to `ranges`.
    pub fn new(workspace: &Arc<Workspace>, order: Order, ranges: usize) -> Self {
        let store = Store::new(workspace, order, ranges);
        Self { order, store, bounds: OnceLock::new(), share_bytes: workspace.plan().share_bytes }
    }

    /// The ranges' bounds, once an entry has been taken in.
    pub fn bounds(&self) -> Option<&Bounds> {
        self.bounds.get()
    }

    /// One thread's way in.
    pub fn feeder(&self) -> Feeder<'_> {
        let ranges = self.store.partitions();
        let batcher =
            Batcher::new(&*self.store, ranges, (self.share_bytes / 2).min(ranges * LANE_BYTES));
        Feeder { sorter: self, sample: Vec::new(), sampled: 0, batcher, range: 0 }
    }
}

/// One thread's way into a [`Sorter`].
pub struct Feeder<'a> {
    sorter: &'a Sorter,
    /// The entries that came before there were bounds, encoded, and their number.
    sample: Vec<u8>,
    sampled: usize,
    batcher: Batcher<&'a Store>,
    /// The range of the last entry. A table gives its entries nearly in input order.
    range: usize,
}

impl Feeder<'_> {
    /// Takes an entry.
    #[inline(always)]
    pub fn push(&mut self, entry: &Entry<'_>) -> Result<()> {
        let Some(bounds) = self.sorter.bounds.get() else { return self.sample(entry) };
        self.range = bounds.range_of(&self.sorter.order, entry, self.range);
        self.batcher.push(self.range, entry)
    }

    /// Says that the entries so far are whole partitions, and so a fair sample.
    pub fn end_partition(&mut self) -> Result<()> {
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
        let Sorter { order, store, bounds, .. } = self.sorter;
        let decode = |mut bytes| Entry::decode(&mut bytes).expect("this thread encoded it");
        let mut rest = sample.as_slice();
        let mut starts: Vec<&[u8]> =
            (0..sampled).map(|_| (rest, Entry::decode(&mut rest)).0).collect();
        bounds.get_or_init(|| {
            starts.sort_unstable_by(|&a, &b| order.compare(&decode(a), &decode(b)));
            let ranges = store.partitions().min(sampled / 2);
            Bounds::new(order, (1..ranges).map(|range| decode(starts[range * sampled / ranges])))
        });
        starts.into_iter().try_for_each(|start| self.push(&decode(start)))
    }
}
