//! One round: entries go to the owners of their partitions, and each partition's results are committed if they come back whole.

use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::sync::mpsc::{self, SyncSender};

use dupmill_common::entries::{Batch, KeyStats, PartitionChecksum};
use dupmill_common::error::{Error, Result};
use dupmill_common::threads::{JobThread, join_all, lock, on_this_thread, spawn};
use dupmill_dataflow::{Output, ThreadOutputs};
use dupmill_operators::outputs::StageOutputs;
use dupmill_operators::plan::Stage;
use dupmill_worker::wire::message::{Control, Reduced, write_batch};
use tracing::info;

use super::connection::{Connection, ReducedPartition};
use super::membership::Membership;

pub(super) struct Round<'a> {
    membership: &'a Membership<'a>,
    /// Each partition's worker, unless the partition is committed already.
    owners: Vec<Option<usize>>,
    /// How many entries each partition has been sent. The entries of lists are in no checksum.
    sent_entries: Vec<AtomicU64>,
    /// The workers that nothing more can be sent to.
    failed: Vec<AtomicBool>,
}

impl<'a> Round<'a> {
    /// Starts the next round of `stage`, unless none is needed.
    pub fn start(membership: &'a Membership<'a>, stage: &Stage) -> Result<Option<Self>> {
        let Some(owners) = membership.next_round()? else { return Ok(None) };
        info!("a round of {} partitions starts", owners.iter().flatten().count());
        let sent_entries = owners.iter().map(|_| AtomicU64::new(0)).collect();
        let failed = membership.fleet.members.iter().map(|_| AtomicBool::new(false)).collect();
        let round = Self { membership, owners, sent_entries, failed };
        for worker in (0..round.failed.len()).filter(|&worker| round.owners.contains(&Some(worker)))
        {
            round.send(worker, |connection| connection.say(&Control::Round(stage.op.clone())))?;
        }
        Ok(Some(round))
    }

    /// Whether `partition` is to be sent in this round.
    pub fn has(&self, partition: usize) -> bool {
        self.owners[partition].is_some()
    }

    /// Sends `batch` to its partition's owner. A full queue makes it wait, and so slows the reading.
    pub fn send_batch(&self, batch: Batch<'_>) -> Result<()> {
        let Some(worker) = self.owners[batch.partition] else { return Ok(()) };
        self.sent_entries[batch.partition].fetch_add(batch.entries as u64, Relaxed);
        self.send(worker, |connection| write_batch(&mut *lock(&connection.outbox), batch))
    }

    /// Has the owners run the stage, and commits their results to `outputs`. `records_of` says how many records a partition stands for.
    pub fn collect(
        &self,
        stage: &Stage,
        sent: &[PartitionChecksum],
        outputs: &StageOutputs,
        records_of: &(dyn Fn(PartitionChecksum) -> u64 + Sync),
    ) -> Result<KeyStats> {
        let (Membership { fleet, context, .. }, workspace) = (self.membership, outputs.workspace);
        let key_stats = std::thread::scope(|scope| {
            let (sender, results) = mpsc::sync_channel(0);
            let start_receiver = |(worker, connection)| {
                let sender = sender.clone();
                let receive = move |thread: &mut JobThread| match self
                    .receive(stage, worker, connection, &sender, thread)
                {
                    Err(error @ Error::Link(_)) => self.membership.lose(worker, &error),
                    received => received,
                };
                spawn(scope, || on_this_thread(&workspace.cancellation, receive))
            };
            let receivers = fleet.connections().map(start_receiver).collect::<Result<Vec<_>>>();
            let receivers = receivers.inspect_err(|error| workspace.cancellation.cancel(error))?;
            drop(sender);
            let results = Mutex::new(results);
            let key_stats = workspace.in_parallel(|thread| {
                let (mut outputs, mut key_stats) = (outputs.for_thread(), KeyStats::default());
                while let Ok((worker, mut whole)) = { lock(&results).recv() } {
                    let reduced = &whole.reduced;
                    if !self.membership.recovery().commit(worker, reduced.partition) {
                        continue;
                    }
                    self.check(worker, reduced, sent)?;
                    let member = &fleet.members[worker];
                    member.lines.fetch_add(records_of(reduced.summary.checksum), Relaxed);
                    member.spilled_bytes.fetch_max(reduced.spilled_bytes, Relaxed);
                    let slot = thread.slot();
                    let mut output = outputs.start_partition(&slot);
                    whole.replay(workspace, &slot, &mut output)?;
                    output.flush()?;
                    drop(output);
                    let Reduced { partition, summary, .. } = whole.reduced;
                    outputs.end_partition(partition, &summary, slot)?;
                    key_stats += summary.key_stats;
                    context.io.observer.advance(1);
                }
                outputs.finish().map(|()| key_stats)
            });
            drop(results);
            join_all(key_stats, receivers)
        })?;
        Ok(key_stats.into_iter().sum())
    }

    fn receive(
        &self,
        stage: &Stage,
        worker: usize,
        connection: &Connection,
        results: &SyncSender<(usize, ReducedPartition)>,
        thread: &JobThread,
    ) -> Result<()> {
        let Membership { fleet, context, settings, .. } = self.membership;
        let owned = (0..).zip(&self.owners).filter(|(_, owner)| **owner == Some(worker));
        let partitions: Vec<u16> = owned.map(|(partition, _)| partition).collect();
        let count = partitions.len();
        if count > 0 {
            connection.say(&Control::Reduce { partitions })?;
        }
        for _ in 0..count {
            let reduced = connection.receive(
                settings,
                stage.outputs,
                &context.workspace,
                fleet.buffers.hold_bytes,
                thread,
            )?;
            if results.send((worker, reduced)).is_err() {
                break;
            }
        }
        Ok(())
    }

    /// Fails unless `worker` has read exactly the entries that were `sent` to the partition.
    fn check(&self, worker: usize, reduced: &Reduced, sent: &[PartitionChecksum]) -> Result<()> {
        let (partition, name) =
            (reduced.partition, &self.membership.fleet.members[worker].address.name);
        let place = format_args!("partition {partition} on worker {name}");
        sent[partition].balance(reduced.summary.checksum, place)?;
        match (self.sent_entries[partition].load(Relaxed), reduced.received_entries) {
            (sent, received) if sent == received => Ok(()),
            (sent, received) => {
                Err(Error::Mismatch(format!("{place} ({sent} entries sent, {received} received)")))
            }
        }
    }

    /// Has `write` send something to `worker`, and drops the worker if that fails.
    fn send(&self, worker: usize, write: impl FnOnce(&Connection) -> Result<()>) -> Result<()> {
        if !self.failed[worker].load(Relaxed)
            && let Ok(connection) = &self.membership.fleet.members[worker].connection
            && let Err(error) = write(connection)
        {
            self.failed[worker].store(true, Relaxed);
            return self.membership.lose(worker, &error);
        }
        Ok(())
    }
}
