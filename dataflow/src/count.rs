//! Counting: a store whose partitions are ranges of hashes, and in which entries of a key combine.
//!
//! While counting shrinks the partitions, they are counted early and put back, so that memory follows
//! the distinct keys and not the records. Partitions are alike, so what one shows decides for all.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};

use dupmill_common::entries::{DuplicatePositions, KeyHasher, Order, Selection};

use crate::store::{Exit, Policy, Store};
use crate::table::Table;
use crate::workspace::Workspace;

/// The size at which a partition is first counted early.
const FIRST_COUNT_BYTES: usize = 64 << 10;
/// One spill in so many is counted even if the last was not worth it, in case the data has changed.
const SPILLS_PER_TRIAL: usize = 61;

/// Gives back one entry for each key, and any occurrence entries.
pub type CountingStore = Store<Counting>;

/// The policy of a [`CountingStore`].
pub struct Counting {
    hasher: KeyHasher,
    duplicate_positions: DuplicatePositions,
    order: Order,
    /// The size at which a partition is counted early. It doubles each time that does not pay.
    count_at_bytes: AtomicUsize,
    /// Whether the last partition that was counted shrank to half.
    shrinks: AtomicBool,
}

impl CountingStore {
    /// An empty store, which keeps what `selection` will need.
    pub fn new(
        workspace: &Arc<Workspace>,
        hasher: KeyHasher,
        selection: Selection,
        partitions: usize,
        exit: Exit,
    ) -> Arc<Self> {
        let duplicate_positions = selection.duplicate_positions();
        let policy = Counting {
            hasher,
            duplicate_positions,
            order: Order::Hash(hasher, duplicate_positions),
            count_at_bytes: FIRST_COUNT_BYTES.into(),
            shrinks: true.into(),
        };
        Self::with_policy(workspace, policy, partitions, exit)
    }
}

impl Policy for Counting {
    fn order(&self) -> &Order {
        &self.order
    }

    fn load(&self, table: &mut Table, entries: usize) -> Option<()> {
        table.count(&self.hasher, self.duplicate_positions, entries)
    }

    #[inline]
    fn is_due(&self, bytes: usize) -> bool {
        self.duplicate_positions == DuplicatePositions::Discard
            && bytes >= self.count_at_bytes.load(Relaxed)
    }

    fn may_shrink(&self, number: usize) -> bool {
        let is_trial = number.is_multiple_of(SPILLS_PER_TRIAL);
        self.duplicate_positions == DuplicatePositions::Discard
            && (is_trial || self.shrinks.load(Relaxed))
    }

    fn judge(&self, bytes: usize, entries: usize, rows: usize) -> bool {
        let shrank = rows * 2 <= entries;
        self.shrinks.store(shrank, Relaxed);
        if rows * 3 > entries {
            self.count_at_bytes.fetch_max(2 * bytes, Relaxed);
        }
        shrank
    }
}
