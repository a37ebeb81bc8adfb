//! Cuts an order into ranges, and finds the range of an entry.

use dupmill_common::entries::{Entry, Order, common_prefix, same_key};
use serde::{Deserialize, Serialize};

/// With this many cells, few hold more than one bound.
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

    /// The same, with keys cut to `key_bytes`, and so that no key is in two ranges.
    pub fn shortened(&self, order: &Order, key_bytes: usize) -> Self {
        let cut = |bound| Entry {
            key: &Bound::entry(bound).key[..key_bytes.min(bound.key.len())],
            position: 0,
            ..Bound::entry(bound)
        };
        Self::new(order, self.bounds.iter().map(cut))
    }

    /// The range that holds `entry`, which has `rank`. `guess` is tried first.
    #[inline(always)]
    pub fn range_of(&self, order: &Order, rank: u64, entry: &Entry<'_>, guess: usize) -> usize {
        let is_above_start =
            self.ranks.get(guess.wrapping_sub(1)).is_none_or(|&start| start < rank);
        if is_above_start && self.ranks.get(guess).is_none_or(|&end| rank < end) {
            return guess;
        }
        self.search(&self.ranks, rank, order, entry)
    }

    /// The range that holds `entry`, which has `rank` where the bounds have these `ranks`.
    #[inline(always)]
    fn search<R: Ord + Copy>(
        &self,
        ranks: &[R],
        rank: R,
        order: &Order,
        entry: &Entry<'_>,
    ) -> usize {
        let first = ranks.partition_point(|&bound| bound < rank);
        if ranks.get(first) != Some(&rank) {
            return first;
        }
        let ties = &self.bounds[first..ranks.partition_point(|&bound| bound <= rank)];
        first + ties.partition_point(|bound| order.break_tie(&bound.entry(), entry).is_le())
    }
}

/// Finds the range of an entry among some bounds, mostly without a look at those.
pub enum RangeFinder {
    /// Positions are spread evenly, so a table gives a good guess.
    ByPosition {
        least: u64,
        shift: u32,
        /// For equal stretches of positions from `least`, the range that each starts in.
        cells: Vec<u16>,
    },
    /// Keys are not, and often start alike. So each bound has a wide rank, from after what all share.
    ByKey { prefix: Vec<u8>, ranks: Vec<u128> },
}

impl RangeFinder {
    /// A finder for `bounds`, which are in `order`.
    pub fn new(order: &Order, Bounds { ranks, bounds }: &Bounds) -> Self {
        if !matches!(order, Order::Position) {
            let prefix = common_prefix(bounds.iter().map(|bound| &bound.key[..])).to_vec();
            let ranks =
                bounds.iter().map(|bound| order.wide_rank(&bound.entry(), prefix.len())).collect();
            return Self::ByKey { prefix, ranks };
        }
        let [least, most] = [ranks.first(), ranks.last()].map(|rank| rank.copied().unwrap_or(0));
        let cells = (CELLS_PER_RANGE * (ranks.len() + 1)) as u64;
        let shift = u64::BITS - ((most - least) / cells).leading_zeros();
        let range = |cell: u64| ranks.partition_point(|rank| (rank - least) >> shift < cell) as u16;
        Self::ByPosition {
            least,
            shift,
            cells: (0..=((most - least) >> shift) + 1).map(range).collect(),
        }
    }

    /// The range of `entry` among the `bounds` that it was made for.
    #[inline(always)]
    pub fn range_of(&self, order: &Order, bounds: &Bounds, entry: &Entry<'_>) -> usize {
        match self {
            Self::ByPosition { least, shift, cells } => {
                let cell =
                    (entry.position.saturating_sub(*least) >> shift).min(cells.len() as u64 - 1);
                let range = usize::from(cells[cell as usize]);
                let guess = range
                    + usize::from(bounds.ranks.get(range).is_some_and(|&end| end < entry.position));
                bounds.range_of(order, entry.position, entry, guess)
            }
            Self::ByKey { prefix, ranks }
                if entry.key.get(..prefix.len()).is_some_and(|start| same_key(start, prefix)) =>
            {
                bounds.search(ranks, order.wide_rank(entry, prefix.len()), order, entry)
            }
            Self::ByKey { .. } => bounds.range_of(order, order.rank(entry, 0), entry, 0),
        }
    }
}
