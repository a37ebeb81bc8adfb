//! Runs each stage in rounds, until the results of all its partitions are committed.

use std::sync::{Arc, Mutex};

use dupmill_common::entries::{Batch, Batcher, KeyStats, PartitionChecksum, Returned, Run};
use dupmill_common::error::Result;
use dupmill_common::memory::Demand;
use dupmill_common::size::KIB;
use dupmill_common::threads::lock;
use dupmill_dataflow::{Exit, Store};
use dupmill_formats::input::InputSet;
use dupmill_operators::outputs::StageOutputs;
use dupmill_operators::plan::Stage;
use dupmill_operators::scan::{Scan, Scanned};
use dupmill_worker::wire::message::JobSettings;

use super::membership::Membership;
use super::recovery::MAX_ROUNDS;
use super::round::Round;
use super::workers::{Buffers, Fleet};
use crate::delivery::Delivery;
use crate::direct::{DirectJob, Executor};
use crate::report::Report;
use crate::request::Request;

/// A worker's socket, and a child's pipe.
const WORKER_DESCRIPTORS: usize = 2;
/// An entry that holds no record, such as a part of the report, may be this long even under a low `--max-line`.
const MIN_ENTRY_BYTES: usize = 64 * KIB;

/// Runs the job on the workers of `fleet`.
pub fn run(
    request: &Request,
    files: InputSet,
    fleet: &Fleet,
    delivery: Delivery,
) -> Result<Report> {
    let workers = fleet.members.len();
    let mut direct =
        DirectJob::open(request, files, delivery, fleet.peer_memory_bytes(), move |cap| Demand {
            fixed_bytes: workers * Buffers::new(cap, workers).bytes(),
            // A thread that commits a partition holds its results, while the next results arrive.
            thread_bytes: Buffers::new(cap, workers).hold_bytes,
            fixed_descriptors: workers * WORKER_DESCRIPTORS,
            ..Demand::default()
        })?;
    direct.keep_texts();
    let mut scan = direct.prepare_scan(false)?;
    scan.partitions = fleet.partitions(scan.partitions);
    let entry_bytes = scan.context.layout().entry_bytes.max(MIN_ENTRY_BYTES);
    let settings = JobSettings { hash: scan.hash, partitions: scan.partitions, entry_bytes };
    let membership = Membership::enlist(fleet, settings, &scan)?;
    let report = direct.answer(scan, &mut Rounds { membership: &membership, first_round: None })?;
    let report = fleet.add_figures(report, |worker| membership.recovery().is_lost(worker));
    drop(membership);
    direct.publish(report)
}

struct Rounds<'a> {
    membership: &'a Membership<'a>,
    /// The round that the scan was sent to.
    first_round: Option<Round<'a>>,
}

impl Executor for Rounds<'_> {
    const EXIT: Exit = Exit::Unload;

    fn scan(&mut self, scan: &Scan, first: &Stage) -> Result<Scanned> {
        let round = Round::start(self.membership, first)?.expect("no partition is committed yet");
        let round = &*self.first_round.insert(round);
        scan.run(None, &|batch| round.send_batch(batch))
    }

    /// The partitions of a lost worker are sent again by reading the inputs again.
    fn run_first(
        &mut self,
        stage: &Stage,
        (scan, scanned): (&Scan, &Scanned),
        outputs: &StageOutputs,
    ) -> Result<KeyStats> {
        // Under --all, each record is in the checksum twice: in its key's count, and as an occurrence.
        let is_twice = scan.settings.selection.returned == Returned::Every;
        let records_of = |checksum: PartitionChecksum| checksum.records >> u8::from(is_twice);
        let round = self.first_round.take().expect("the scan has started it");
        let mut key_stats = round.collect(stage, &scanned.checksum, outputs, &records_of)?;
        while let Some(round) = Round::start(self.membership, stage)? {
            let again = scan.run(Some(&scanned.summaries), &|batch| round.send_batch(batch))?;
            key_stats += round.collect(stage, &again.checksum, outputs, &records_of)?;
        }
        Ok(key_stats)
    }

    /// Each partition is first written to the temp folder, so that it can be sent again if its worker is lost.
    fn run_later(
        &mut self,
        stage: &Stage,
        store: Arc<Store>,
        outputs: &StageOutputs,
    ) -> Result<KeyStats> {
        let (workspace, partitions) = (outputs.workspace, store.partitions());
        let saved = Mutex::new(vec![(None, PartitionChecksum::default()); partitions]);
        workspace.in_parallel(|thread| {
            while let Some(partition) = thread.next_item(partitions)? {
                let mut checksum = PartitionChecksum::default();
                let run = workspace.spill.write_run(|writer| {
                    store.unload(partition, thread, writer, Some(&mut checksum))
                })?;
                lock(&saved)[partition] = (Some(run).filter(|run| run.extent.bytes > 0), checksum);
            }
            Ok(())
        })?;
        let (runs, checksums): (Vec<Option<Run>>, Vec<_>) = lock(&saved).drain(..).unzip();

        self.membership.recovery().start_stage(runs.iter().map(Option::is_some), MAX_ROUNDS);
        let mut key_stats = KeyStats::default();
        while let Some(round) = Round::start(self.membership, stage)? {
            workspace.in_parallel(|thread| {
                let send = Box::new(|batch: Batch<'_>| round.send_batch(batch));
                let mut batcher = Batcher::new(send, partitions, workspace.layout().share_bytes);
                while let Some(partition) = thread.next_item(partitions)? {
                    if let Some(run) = runs[partition].clone().filter(|_| round.has(partition)) {
                        workspace.read_run(run, thread, &mut |_, entry| {
                            batcher.push(partition, entry)
                        })?;
                    }
                }
                batcher.flush()
            })?;
            key_stats += round.collect(stage, &checksums, outputs, &|_| 0)?;
        }
        runs.iter().flatten().for_each(Run::discard);
        Ok(key_stats)
    }

    fn finish(&mut self) {
        self.membership.fleet.dismiss();
    }
}
