//! Reduces a partition: takes its checksum and its figures, and has the selector choose among its entries.

use std::cell::RefCell;

use dupmill_common::entries::{
    DuplicatePositions, Entry, Explains, KeyStats, OCCURRENCE, PartitionChecksum, Returned, SEEN,
    Selection,
};
use dupmill_common::error::{Error, Result};
use dupmill_common::threads::{Waiter, WriteSlot};
use dupmill_dataflow::{Operator, Output, PartitionSummary, Store, Target};

use super::selector::Selector;

/// Prints what its selection asks for.
pub struct Select(pub Selection);

impl Operator for Select {
    fn run(
        &mut self,
        store: &Store,
        partition: usize,
        slot: &WriteSlot,
        output: &mut impl Output,
    ) -> Result<PartitionSummary> {
        Reducer::drain(
            self.0,
            store,
            partition,
            slot,
            #[inline(always)]
            |entry| output.push(Target::Print, entry),
        )
    }
}

/// The keys that earlier jobs have met.
pub trait SeenKeys {
    /// Says that the keys with these `hashes` are asked about next.
    fn announce(&mut self, hashes: &[u64]) -> Result<()>;

    /// Is asked once for each key of the inputs, in the order of their hashes.
    fn is_seen(&mut self, hash: u64, entry: &Entry<'_>) -> Result<bool>;
}

/// Reduces one partition.
pub struct Reducer {
    selection: Selection,
    /// All entries so far, selected or not.
    checksum: PartitionChecksum,
    key_stats: KeyStats,
    /// The records that have lost to another of their key, less the occurrence entries seen.
    unmatched_duplicates: u64,
}

impl Reducer {
    /// Empties one partition of `store`, giving `emit` what is selected.
    pub fn drain(
        selection: Selection,
        store: &Store,
        partition: usize,
        waiter: &dyn Waiter,
        mut emit: impl FnMut(&Entry<'_>) -> Result<()>,
    ) -> Result<PartitionSummary> {
        let (mut reducer, mut selector) = (Self::new(selection), Selector::new(selection));
        store.drain_wanted(
            partition,
            selection.follows_keys(),
            waiter,
            #[inline(always)]
            |hash, entry| reducer.enter(hash, entry),
            #[inline(always)]
            |_, entry| selector.pass(entry, &mut emit),
        )?;
        reducer.finish(selector)
    }

    /// The same, but each key that has been `seen` is flagged so, and is not selected.
    pub fn drain_unseen(
        selection: Selection,
        store: &Store,
        partition: usize,
        waiter: &dyn Waiter,
        seen: &mut dyn SeenKeys,
        mut emit: &mut dyn FnMut(&Entry<'_>) -> Result<()>,
    ) -> Result<PartitionSummary> {
        let (mut reducer, mut selector) = (Self::new(selection), Selector::new(selection));
        let is_key = |entry: &Entry<'_>| entry.count > 0 && entry.flags & OCCURRENCE == 0;
        // The store shows a window of entries before it passes them on.
        let coming = RefCell::new(Vec::new());
        let foresee = |hash, entry: &Entry<'_>| {
            coming.borrow_mut().extend(is_key(entry).then_some(hash));
            true
        };
        let pass = |hash, entry: &Entry<'_>| {
            let mut coming = coming.borrow_mut();
            if coming.len() > 1 {
                seen.announce(&coming)?;
            }
            coming.clear();
            let is_seen = is_key(entry) && seen.is_seen(hash, entry)?;
            let flags = entry.flags | if is_seen { SEEN } else { 0 };
            let entry = Entry { flags, ..*entry };
            if reducer.enter(hash, &entry) { selector.pass(&entry, &mut emit) } else { Ok(()) }
        };
        store.drain_wanted(partition, true, waiter, foresee, pass)?;
        reducer.finish(selector)
    }

    fn new(selection: Selection) -> Self {
        let (checksum, key_stats, unmatched_duplicates) = Default::default();
        Self { selection, checksum, key_stats, unmatched_duplicates }
    }

    fn finish(self, Selector { selected, explained, .. }: Selector) -> Result<PartitionSummary> {
        // Losers have no count, so the checksum alone would not miss one.
        if self.unmatched_duplicates != 0 {
            return Err(Error::Mismatch("the records to drop".into()));
        }
        let key_stats = KeyStats { selected, explained, ..self.key_stats };
        Ok(PartitionSummary { checksum: self.checksum, key_stats })
    }

    /// Enters an entry in the checksum and the figures, and returns whether the selector must see it.
    #[inline(always)]
    fn enter(&mut self, hash: u64, entry: &Entry<'_>) -> bool {
        self.checksum.enter(hash, entry.count);
        let (selection, is_occurrence) = (&self.selection, entry.flags & OCCURRENCE != 0);
        let is_selected = selection.filter.selects(entry);
        if entry.count > 0 && !is_occurrence {
            self.key_stats.enter(entry.count);
            if selection.notes_most_repeated && entry.count > 1 {
                self.key_stats.most_repeated.enter(entry.key, entry.count);
            }
            if selection.explains != Explains::Nothing && !selection.pass_through && !is_selected {
                self.key_stats
                    .enter_unselected(selection.filter.reason_against(entry), entry.count);
            }
        }
        if selection.duplicate_positions() == DuplicatePositions::Keep {
            let unseen = self.unmatched_duplicates.wrapping_add(entry.count.saturating_sub(1));
            self.unmatched_duplicates = unseen.wrapping_sub(is_occurrence.into());
        }
        // A key that only a list holds has no record to drop.
        match selection.returned {
            _ if selection.follows_keys() || selection.pass_through => true,
            Returned::Rest => is_occurrence | ((entry.count > 0) & !is_selected),
            Returned::Unselected | Returned::EveryUnselected => (entry.count > 0) & !is_selected,
            Returned::OnePerKey | Returned::Every | Returned::Marks => is_selected,
        }
    }
}
