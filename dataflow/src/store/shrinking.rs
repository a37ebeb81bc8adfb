//! Decides when a store counts a partition early.
//!
//! While counting shrinks the partitions, they are counted early and put back, so that memory follows
//! the distinct keys and not the records. Partitions are alike, so what one shows decides for all.

use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};

use dupmill_common::entries::{DuplicatePositions, Order};

/// The size at which a partition is first counted early.
const FIRST_COUNT_BYTES: usize = 64 << 10;
/// One spill in this many is counted even if the last was not worth it, in case the data has changed.
const SPILLS_PER_TRIAL: usize = 61;

pub(super) struct Shrinking {
    /// Only counting makes entries fewer, and only if it discards the positions of duplicates.
    is_possible: bool,
    /// The size at which a partition is counted early. It doubles each time that counting does not pay.
    count_at_bytes: AtomicUsize,
    /// Whether the last partition that was counted shrank to half.
    shrank: AtomicBool,
}

impl Shrinking {
    pub fn new(order: &Order) -> Self {
        let is_possible = matches!(order, Order::Hash(_, DuplicatePositions::Discard));
        Self { is_possible, count_at_bytes: FIRST_COUNT_BYTES.into(), shrank: true.into() }
    }

    /// Whether a partition of `bytes` should be counted now, though there is no need of its room.
    #[inline]
    pub fn is_due(&self, bytes: usize) -> bool {
        self.is_possible && bytes >= self.count_at_bytes.load(Relaxed)
    }

    /// Whether counting a partition may free enough room to spare the spill with this `number`.
    pub fn may_pay(&self, number: usize) -> bool {
        self.is_possible && (number.is_multiple_of(SPILLS_PER_TRIAL) || self.shrank.load(Relaxed))
    }

    /// Learns that this many `bytes` and `entries` made this many `rows`. Returns whether that is a gain.
    pub fn judge(&self, bytes: usize, entries: usize, rows: usize) -> bool {
        let shrank = self.is_possible && rows * 2 <= entries;
        self.shrank.store(shrank, Relaxed);
        if rows * 3 > entries {
            self.count_at_bytes.fetch_max(2 * bytes, Relaxed);
        }
        shrank
    }
}
