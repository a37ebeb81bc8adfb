//! One job's use of a store. As each partition is counted, its keys are looked up in the order of
//! their hashes, and those to be remembered go to a new run.

use std::collections::BTreeMap;
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use dupmill_common::entries::{Entry, Selection};
use dupmill_common::error::Result;
use dupmill_common::memory::Demand;
use dupmill_common::threads::{WriteSlot, lock};
use dupmill_dataflow::{Operator, Output, PartitionSummary, Store};
use dupmill_operators::context::Context;
use dupmill_operators::scan::{Scan, Scanned, is_stand_in};
use dupmill_operators::select::{Reducer, SeenKeys};
use dupmill_seen::{
    KeySet, LastLine, Lookup, MergeRoom, PROBE_BYTES, RunDraft, RunPart, WRITER_BYTES,
};

use super::output::{ReplacedOutput, input_checksum};
use super::{Clock, Sighting, key_fields, merge_due_runs};
use crate::request::Request;

/// A store, and the run that the job is adding to it.
pub struct SeenUpdate {
    keys: KeySet,
    draft: RunDraft,
    clock: Clock,
    terminator: u8,
    /// `-k`, as it was typed.
    key_list: Option<String>,
    /// The checksum of the job's input, once that has been scanned.
    input: u64,
    has_new_keys: AtomicBool,
    /// The input's last lines that have no line end, by their positions.
    unended: BTreeMap<u64, LastLine>,
    /// The printed keys that were withdrawn, or have such a line.
    printed: Mutex<Vec<(u64, Option<LastLine>)>>,
}

impl SeenUpdate {
    pub fn new(mut keys: KeySet, request: &Request) -> Result<Self> {
        let clock = Clock::new(request.options)?;
        keys.forget_before(clock.expiry_time());
        Ok(Self {
            draft: keys.draft()?,
            keys,
            clock,
            terminator: request.job.rules.terminator,
            key_list: request.options.read.key.key.clone(),
            input: 0,
            has_new_keys: false.into(),
            unended: BTreeMap::new(),
            printed: Mutex::default(),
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

    /// Takes in what a `scan` found, before any key is looked up. Fails if the key of CSV is not the store's.
    pub fn end_scan(
        &mut self,
        Scan { dataset, .. }: &Scan,
        scanned: &Scanned,
        mut sightings: Vec<Sighting>,
    ) -> Result<()> {
        sightings.sort_unstable();
        for sighting in sightings {
            match sighting {
                Sighting::Grown(line) => self.keys.history.last_lines.settle(line, true),
                Sighting::Ended(line) => self.keys.history.last_lines.settle(line, false),
                Sighting::Unended(position, line) => drop(self.unended.insert(position, line)),
            }
        }
        self.input = input_checksum(dataset, scanned);
        let counted = &scanned.summaries[dataset.counted(0..scanned.summaries.len())];
        let mut layouts = counted.iter().filter_map(|summary| summary.csv.as_deref());
        let Some(table) = layouts.find(|layout| !layout.is_blank()) else { return Ok(()) };
        self.keys.admit_key(&key_fields(&dataset.rules.key, self.key_list.as_deref(), Some(table)))
    }

    /// Once all keys have been looked up: the checksum of the input, if `output` is to hold new keys of it.
    /// If it is to hold none, this fails where that would lose those of an earlier run.
    pub fn check_output(&self, output: &ReplacedOutput) -> Result<Option<u64>> {
        match self.has_new_keys.load(Relaxed) {
            true => Ok(Some(self.input)),
            false => output.check_may_be_emptied(&self.keys.history, self.input).map(|()| None),
        }
    }

    /// One thread's way in, for a job with this `selection`.
    pub fn lookup(&self, selection: Selection) -> SeenLookup<'_> {
        SeenLookup {
            update: self,
            selection,
            lookup: self.keys.lookup(self.clock.renews),
            part: self.draft.part(),
            has_new_keys: false,
        }
    }

    /// Adds the run, and merges what is due. Nothing is committed yet.
    pub fn finish(self, request: &Request, context: &Context) -> Result<KeySet> {
        let (Self { mut keys, draft, printed, .. }, layout) = (self, context.layout());
        for &(hash, unended) in &*lock(&printed) {
            keys.history.last_lines.note_printed(hash, unended);
        }
        let thread_bytes = MergeRoom::thread_bytes(keys.block_bytes().max(draft.block_bytes()));
        // The long-record buffer is free by now, and serves one thread.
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

/// Selects as an exact job does, but no key that the store holds.
pub struct SeenLookup<'a> {
    update: &'a SeenUpdate,
    selection: Selection,
    lookup: Lookup<'a>,
    part: RunPart<'a>,
    has_new_keys: bool,
}

impl Operator for SeenLookup<'_> {
    fn run(
        &mut self,
        counted: &Store,
        partition: usize,
        slot: &WriteSlot,
        output: &mut impl Output,
    ) -> Result<PartitionSummary> {
        let summary =
            Reducer::drain_unseen(self.selection, counted, partition, slot, self, output)?;
        self.update.has_new_keys.fetch_or(self.has_new_keys, Relaxed);
        self.part.end_range().map(|()| summary)
    }
}

impl SeenKeys for SeenLookup<'_> {
    fn announce(&mut self, hashes: &[u64]) -> Result<()> {
        self.lookup.announce(hashes)
    }
    /// Whether the store holds the key of `entry`. If so it may be renewed, and it is added if it is to be printed.
    fn is_seen(&mut self, hash: u64, entry: &Entry<'_>) -> Result<bool> {
        if is_stand_in(entry.key, self.update.terminator) {
            return Ok(false);
        }
        let is_withdrawn = self.update.keys.history.last_lines.is_withdrawn(hash);
        let is_held = self.lookup.holds(hash, entry.key)? && !is_withdrawn;
        let is_new = !is_held && self.selection.filter.selects(entry);
        if is_new || (is_held && self.update.clock.renews) {
            self.part.push(hash, entry.key, self.update.clock.now)?;
        }
        if is_new {
            self.has_new_keys = true;
            let unended = self.update.unended.get(&entry.position).copied();
            if is_withdrawn || unended.is_some() {
                lock(&self.update.printed).push((hash, unended));
            }
        }
        Ok(is_held)
    }
}
