//! One job's use of a store, from its scan to the merges that follow its output.

use std::sync::atomic::Ordering::Relaxed;

use dupmill_common::entries::KeyStats;
use dupmill_common::error::Result;
use dupmill_common::memory::Demand;
use dupmill_common::threads::lock;
use dupmill_dataflow::{Exchange, run_task};
use dupmill_operators::context::Context;
use dupmill_operators::plan::{Op, Stage};
use dupmill_operators::scan::{Scan, Scanned};
use dupmill_operators::similar::StepOperator;
use dupmill_seen::{KeySet, MergeRoom, PROBE_BYTES, WRITER_BYTES};

use super::clock::Clock;
use super::documents::PendingDocuments;
use super::exact::SeenLookup;
use super::key_fields::key_fields;
use super::line_watch::Sighting;
use super::output::{ReplacedOutput, input_checksum};
use super::progress::Progress;
use super::store::merge_due_runs;
use crate::request::Request;

/// A store that a job is changing.
pub struct SeenUpdate {
    progress: Progress,
    /// There are some under `--similar`, once the inputs have been scanned.
    documents: Option<PendingDocuments>,
    /// `--within` and `-k`, as they were typed.
    key_list: Option<String>,
    /// The checksum of the job's input, once that has been scanned.
    input: u64,
}

impl SeenUpdate {
    pub fn new(mut keys: KeySet, request: &Request) -> Result<Self> {
        let (clock, terminator) = (Clock::new(request.options)?, request.job.rules.terminator);
        keys.forget_before(clock.expiry_time());
        let (draft, (has_new_keys, unended, printed)) = (keys.draft()?, Default::default());
        Ok(Self {
            progress: Progress { keys, draft, clock, terminator, has_new_keys, unended, printed },
            documents: None,
            key_list: request.options.read.key.scoped_key(),
            input: 0,
        })
    }

    /// What it adds to the needs of the job.
    pub fn demand(&self) -> Demand {
        let keys = &self.progress.keys;
        Demand {
            fixed_bytes: keys.memory_bytes() + keys.block_bytes(),
            thread_bytes: keys.runs() * PROBE_BYTES + WRITER_BYTES,
            fixed_descriptors: keys.runs() + 4 * (1 + usize::from(keys.buckets.is_some())),
            ..Demand::default()
        }
    }

    /// Takes in what a `scan` found, before any key is looked up. Fails if the key of CSV is not the store's.
    pub fn end_scan(
        &mut self,
        scan: &Scan,
        scanned: &Scanned,
        mut sightings: Vec<Sighting>,
    ) -> Result<()> {
        let (Progress { keys, unended, .. }, dataset) = (&mut self.progress, scan.dataset);
        sightings.sort_unstable();
        for sighting in sightings {
            match sighting {
                Sighting::Grown(line) => keys.history.last_lines.settle(line, true),
                Sighting::Ended(line) => keys.history.last_lines.settle(line, false),
                Sighting::Unended(position, line) => drop(unended.insert(position, line)),
            }
        }
        self.input = input_checksum(dataset, scanned);
        self.documents = scan.job.matching.similar().map(|it| PendingDocuments::new(it, scan));
        let counted = &scanned.summaries[dataset.counted(0..scanned.summaries.len())];
        let mut layouts = counted.iter().filter_map(|summary| summary.csv.as_deref());
        let Some(table) = layouts.find(|layout| !layout.is_blank()) else { return Ok(()) };
        keys.admit_key(&key_fields(&dataset.rules.key, self.key_list.as_deref(), Some(table)))
    }

    /// Runs a task of `stage` with the store. That is open only in this process, so it is in no plan.
    pub fn run(
        &self,
        stage: &Stage,
        exchange: &mut impl Exchange,
        context: &Context,
    ) -> Result<KeyStats> {
        let (Context { io, workspace }, progress) = (context, &self.progress);
        match (&stage.op, &self.documents) {
            (Op::Select(selection), _) => run_task(exchange, workspace, &*io.observer, &|| {
                SeenLookup::new(progress, *selection)
            }),
            (Op::Similar(op), Some(documents)) => {
                let step =
                    || StepOperator::new(op, workspace).with_store(documents.lookup(progress));
                run_task(exchange, workspace, &*io.observer, &step)
            }
            _ => unreachable!("only uniq has a store"),
        }
    }

    /// Once all keys have been looked up: the checksum of the input, if `output` is to hold new keys of it.
    /// If it is to hold none, this fails where that would lose those of an earlier run.
    pub fn check_output(&self, output: &ReplacedOutput) -> Result<Option<u64>> {
        match self.progress.has_new_keys.load(Relaxed) {
            true => Ok(Some(self.input)),
            false => {
                output.check_may_be_emptied(&self.progress.keys.history, self.input).map(|()| None)
            }
        }
    }

    /// Adds the new runs, and merges what is due. Nothing is committed yet.
    pub fn finish(self, request: &Request, context: &Context) -> Result<KeySet> {
        let buckets_draft =
            self.documents.map(|it| it.write(&self.progress, context)).transpose()?;
        let (Progress { mut keys, draft, printed, .. }, layout) = (self.progress, context.layout());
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
        if let Some((buckets, draft)) = keys.buckets.as_mut().zip(buckets_draft) {
            buckets.add(draft, &room)?;
        }
        merge_due_runs(&mut keys, &room, &*request.observer).map(|()| keys)
    }
}
