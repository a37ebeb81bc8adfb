//! One job's use of a store. As each partition is counted, its keys are looked up in the order of
//! their hashes, and those to be remembered go to a new run.

use dupmill_common::entries::{Books, Entry, KeyStats, Selection};
use dupmill_common::error::Result;
use dupmill_common::memory::Demand;
use dupmill_common::threads::Waiter;
use dupmill_seen::{KeySet, Lookup, MergeRoom, PROBE_BYTES, RunDraft, RunPart, WRITER_BYTES};
use dupmill_worker::{CountingStore, Reducer};

use super::{Clock, merge_due_runs};
use crate::context::Context;
use crate::request::Request;
use crate::scan::is_stand_in;

/// A store, and the run that the job is adding to it.
pub struct Visit {
    keys: KeySet,
    draft: RunDraft,
    clock: Clock,
    terminator: u8,
}

impl Visit {
    pub fn new(mut keys: KeySet, request: &Request) -> Result<Self> {
        let clock = Clock::new(request.options)?;
        keys.forget_before(clock.horizon());
        Ok(Self {
            draft: keys.draft()?,
            keys,
            clock,
            terminator: request.question.rules.terminator,
        })
    }

    /// What it adds to the needs of the job.
    pub fn demand(&self) -> Demand {
        Demand {
            fixed_bytes: self.keys.memory_bytes() + self.keys.block_bytes(),
            thread_bytes: self.keys.runs() * PROBE_BYTES + WRITER_BYTES,
            fixed_descriptors: self.keys.runs() + 4,
            ..Demand::default()
        }
    }

    /// One thread's way in, for a job with this `selection`.
    pub fn visitor(&self, selection: Selection) -> Visitor<'_> {
        Visitor { visit: self, selection, lookup: self.keys.lookup(), part: self.draft.part() }
    }

    /// Adds the run, and merges what is due. Nothing is committed yet.
    pub fn finish(self, request: &Request, context: &Context) -> Result<KeySet> {
        let (Self { mut keys, draft, .. }, layout) = (self, context.layout());
        let thread_bytes = MergeRoom::thread_bytes(keys.block_bytes().max(draft.block_bytes()));
        // The allowance for long records is free by now, and serves one thread.
        let spare_bytes = layout.pool_bytes + layout.long_bytes();
        let threads = (spare_bytes / thread_bytes).clamp(1, layout.threads);
        let pool_bytes = (threads * thread_bytes).saturating_sub(layout.long_bytes());
        let _memory = context
            .io
            .budget
            .reserve(pool_bytes, "the longest key of the seen store, which takes a further")?;
        let room = request.merge_room(threads);
        keys.add(draft, &room)?;
        merge_due_runs(&mut keys, &room, &*request.observer).map(|()| keys)
    }
}

/// Takes the counted keys of one partition after another.
pub struct Visitor<'a> {
    visit: &'a Visit,
    selection: Selection,
    lookup: Lookup<'a>,
    part: RunPart<'a>,
}

impl Visitor<'_> {
    /// As [`Reducer::drain`], but the keys that the store holds are not selected.
    pub fn drain(
        &mut self,
        counted: &CountingStore,
        partition: usize,
        waiter: &dyn Waiter,
        emit: impl FnMut(&Entry<'_>) -> Result<()>,
    ) -> Result<(Books, KeyStats)> {
        let selection = self.selection;
        let is_seen = |hash, entry: &Entry<'_>| self.meet(hash, entry);
        let drained = Reducer::drain_unseen(selection, counted, partition, waiter, is_seen, emit)?;
        self.part.end_range().map(|()| drained)
    }

    /// Whether the store holds the key of `entry`. It is renewed if so, and added if it is to be printed.
    #[inline]
    fn meet(&mut self, hash: u64, entry: &Entry<'_>) -> Result<bool> {
        if is_stand_in(entry.key, self.visit.terminator) {
            return Ok(false);
        }
        let is_held = self.lookup.holds(hash, entry.key)?;
        let is_written =
            if is_held { self.visit.clock.renews } else { self.selection.selects(entry) };
        if is_written {
            self.part.push(hash, entry.key, self.visit.clock.now)?;
        }
        Ok(is_held)
    }
}
