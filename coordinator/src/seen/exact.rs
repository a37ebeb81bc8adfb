//! The first stage of an exact job with a store. As each partition is counted, its keys are looked up in the order
//! of their hashes, and those to be remembered go to the new run.

use dupmill_common::entries::{Entry, Selection};
use dupmill_common::error::Result;
use dupmill_common::threads::WriteSlot;
use dupmill_dataflow::{Operator, Output, PartitionSummary, Store, Target};
use dupmill_operators::scan::is_stand_in;
use dupmill_operators::select::{Reducer, SeenKeys};
use dupmill_seen::{Lookup, RunPart};

use super::progress::Progress;

/// Selects as an exact job does, but no key that the store holds.
pub struct SeenLookup<'a> {
    progress: &'a Progress,
    selection: Selection,
    lookup: Lookup<'a>,
    part: RunPart<'a>,
}

impl<'a> SeenLookup<'a> {
    /// One thread's way in, for a job with this `selection`.
    pub fn new(progress: &'a Progress, selection: Selection) -> Self {
        let (lookup, part) = (progress.keys.lookup(progress.clock.renews), progress.draft.part());
        Self { progress, selection, lookup, part }
    }
}

impl Operator for SeenLookup<'_> {
    fn run(
        &mut self,
        counted: &Store,
        partition: usize,
        slot: &WriteSlot,
        output: &mut impl Output,
    ) -> Result<PartitionSummary> {
        let print = &mut |entry: &Entry<'_>| output.push(Target::Print, entry);
        let summary = Reducer::drain_unseen(self.selection, counted, partition, slot, self, print)?;
        self.part.end_range().map(|()| summary)
    }
}

impl SeenKeys for SeenLookup<'_> {
    fn announce(&mut self, hashes: &[u64]) -> Result<()> {
        self.lookup.announce(hashes)
    }

    /// Whether the store holds the key of `entry`. If so it may be renewed, and it is added if it is to be printed.
    fn is_seen(&mut self, hash: u64, entry: &Entry<'_>) -> Result<bool> {
        let Progress { terminator, clock, .. } = *self.progress;
        if is_stand_in(entry.key, terminator) {
            return Ok(false);
        }
        let is_held = self.lookup.holds(hash, entry.key)? && !self.progress.is_withdrawn(hash);
        let is_new = !is_held && self.selection.filter.selects(entry);
        if is_new || (is_held && clock.renews) {
            self.part.push(hash, entry.key, clock.now)?;
        }
        if is_new {
            self.progress.note_new_key(hash, entry.position);
        }
        Ok(is_held)
    }
}
