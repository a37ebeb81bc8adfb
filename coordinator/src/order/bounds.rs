//! Cuts an order into ranges, and finds the range of an entry.

use dupmill_common::entries::{Entry, Order};
use serde::{Deserialize, Serialize};

/// With so many cells, few hold more than one bound.
const CELLS_PER_RANGE: usize = 8;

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

    /// The range that holds `entry`, which has `rank`. `guess` is tried first.
    #[inline(always)]
    pub fn range_of(&self, order: &Order, rank: u64, entry: &Entry<'_>, guess: usize) -> usize {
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

/// Guesses a range from a rank without a search. It is mostly right if ranks are spread evenly.
pub struct RangeGuesser {
    least: u64,
    shift: u32,
    /// For equal stretches of ranks from `least`, the range that each starts in.
    cells: Vec<u16>,
}

impl RangeGuesser {
    /// A guesser for `bounds`.
    pub fn new(Bounds { ranks, .. }: &Bounds) -> Self {
        let [least, most] = [ranks.first(), ranks.last()].map(|rank| rank.copied().unwrap_or(0));
        let cells = (CELLS_PER_RANGE * (ranks.len() + 1)) as u64;
        let shift = u64::BITS - ((most - least) / cells).leading_zeros();
        let range = |cell: u64| ranks.partition_point(|rank| (rank - least) >> shift < cell) as u16;
        Self { least, shift, cells: (0..=((most - least) >> shift) + 1).map(range).collect() }
    }

    /// The likely range of `rank` among the `bounds` that it was made for.
    #[inline(always)]
    pub fn guess(&self, bounds: &Bounds, rank: u64) -> usize {
        let cell = (rank.saturating_sub(self.least) >> self.shift).min(self.cells.len() as u64 - 1);
        let range = usize::from(self.cells[cell as usize]);
        range + usize::from(bounds.ranks.get(range).is_some_and(|&end| end < rank))
    }
}
