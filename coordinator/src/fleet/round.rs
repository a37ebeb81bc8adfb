//! Rounds: one read of the inputs, sent to the partitions' owners, and their results committed.

use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::mpsc::{self, SyncSender};

use dupmill_common::entries::{Batch, KeyStats, PartitionChecksum, Sink};
use dupmill_common::error::{Error, Result};
use dupmill_common::observer::Phase;
use dupmill_common::threads::{JobThread, join_all, lock, on_this_thread, spawn};
use dupmill_formats::input::SplitSummary;
use dupmill_operators::print::{CollectorInput, TakesSelected};
use dupmill_operators::scan::{Scan, Scanned};
use dupmill_operators::similar::Pairs;
use dupmill_worker::wire::message::{Control, JobSettings, write_batch};
use tracing::info;

use super::connection::{Connection, ReducedPartition};
use super::membership::Membership;
use crate::direct::Counter;

/// A job on the workers that were enlisted for it.
pub(super) struct Rounds<'a> {
    membership: &'a Membership<'a>,
    wire_settings: JobSettings,
    /// Each partition's worker in this round, unless it is committed already.
    owners: Vec<Option<usize>>,
}

impl<'a> Rounds<'a> {
    pub fn new(membership: &'a Membership<'a>, wire_settings: JobSettings) -> Self {
        Self { membership, wire_settings, owners: Vec::new() }
    }

    /// Starts the next round. Returns false if none is needed.
    fn next(&mut self) -> Result<bool> {
        let Some(owners) = self.membership.next_round()? else { return Ok(false) };
        self.owners = owners;
        info!("a round of {} partitions starts", self.owners.iter().flatten().count());
        Ok(true)
    }

    fn send(&self, scan: &Scan, earlier: Option<&[SplitSummary]>) -> Result<Scanned> {
        let failed: Vec<_> =
            self.membership.fleet.members.iter().map(|_| AtomicBool::new(false)).collect();
        scan.run(earlier, || Dispatcher { rounds: self, failed: &failed })
    }

    /// Has the owners reduce, and commits each partition that comes back whole.
    fn collect<'c>(
        &self,
        scan: &Scan,
        checksum: &[PartitionChecksum],
        input: &(impl Fn() -> CollectorInput<'c> + Sync),
    ) -> Result<KeyStats> {
        let workspace = &scan.context.workspace;
        scan.context
            .io
            .observer
            .start(Phase::Reduce, Some(self.owners.iter().flatten().count() as u64));
        let (key_stats, _) = std::thread::scope(|scope| {
            let (sender, results) = mpsc::sync_channel(0);
            let start_receiver = |(worker, connection)| {
                let sender = sender.clone();
                let receive = move |thread: &mut JobThread| match self
                    .receive(scan, worker, connection, &sender, thread)
                {
                    Err(error @ Error::Link(_)) => self.membership.lose(worker, &error),
                    received => received,
                };
                spawn(scope, || on_this_thread(&workspace.cancellation, receive))
            };
            let receivers =
                self.membership.fleet.connections().map(start_receiver).collect::<Result<Vec<_>>>();
            let receivers = receivers.inspect_err(|error| workspace.cancellation.cancel(error))?;
            drop(sender);
            let results = Mutex::new(results);
            let key_stats = workspace.in_parallel(|thread| {
                let (mut input, mut key_stats) = (input(), KeyStats::default());
                while let Ok((worker, reduced)) = { lock(&results).recv() } {
                    key_stats +=
                        self.commit(scan, worker, reduced, checksum, &mut input, thread)?;
                }
                input.finish().map(|()| key_stats)
            });
            drop(results);
            join_all(key_stats, receivers)
        })?;
        Ok(key_stats.into_iter().sum())
    }

    fn receive(
        &self,
        scan: &Scan,
        worker: usize,
        connection: &Connection,
        results: &SyncSender<(usize, ReducedPartition)>,
        thread: &JobThread,
    ) -> Result<()> {
        let owned = (0..).zip(&self.owners).filter(|(_, owner)| **owner == Some(worker));
        let partitions: Vec<u16> = owned.map(|(partition, _)| partition).collect();
        let (count, hold_bytes) = (partitions.len(), self.membership.fleet.buffers.hold_bytes);
        if count > 0 {
            connection.say(&Control::Reduce { partitions })?;
        }
        for _ in 0..count {
            let reduced = connection.receive(
                &self.wire_settings,
                &scan.context.workspace,
                hold_bytes,
                thread,
            )?;
            if results.send((worker, reduced)).is_err() {
                break;
            }
        }
        Ok(())
    }

    fn commit(
        &self,
        scan: &Scan,
        worker: usize,
        reduced: ReducedPartition,
        checksum: &[PartitionChecksum],
        input: &mut CollectorInput,
        thread: &mut JobThread,
    ) -> Result<KeyStats> {
        let ReducedPartition { partition, spilled_bytes, .. } = reduced;
        let key_stats = reduced.key_stats.clone();
        if !self.membership.commit(worker, partition) {
            return Ok(KeyStats::default());
        }
        let member = &self.membership.fleet.members[worker];
        checksum[partition].balance(
            reduced.checksum,
            format_args!("partition {partition} on worker {}", member.address.name),
        )?;
        // Under --all, each record is in the checksum twice: in its key's count, and as an occurrence.
        member
            .lines
            .fetch_add(reduced.checksum.records >> u8::from(scan.job.prints_all()), Relaxed);
        member.spilled_bytes.fetch_max(spilled_bytes, Relaxed);
        let slot = thread.slot();
        reduced.walk(&scan.context.workspace, &slot, |entry| input.push(entry, &slot))?;
        input.end_partition(slot)?;
        scan.context.io.observer.advance(1);
        Ok(key_stats)
    }
}

impl Counter for Rounds<'_> {
    fn scan(&mut self, scan: &Scan) -> Result<Scanned> {
        self.next()?;
        self.send(scan, None)
    }

    fn reduce<'c>(
        &mut self,
        scan: &Scan,
        scanned: &Scanned,
        input: impl Fn() -> CollectorInput<'c> + Sync,
    ) -> Result<(KeyStats, Pairs)> {
        let mut key_stats = self.collect(scan, &scanned.checksum, &input)?;
        while self.next()? {
            let again = self.send(scan, Some(&scanned.summaries))?;
            key_stats += self.collect(scan, &again.checksum, &input)?;
        }
        self.membership.fleet.dismiss();
        Ok((key_stats, Pairs::default()))
    }
}

/// Sends each batch to its partition's owner. A full queue makes it wait, and so slows the reading.
struct Dispatcher<'a> {
    rounds: &'a Rounds<'a>,
    /// The workers that nothing more can be sent to.
    failed: &'a [AtomicBool],
}

impl Sink for Dispatcher<'_> {
    fn accept(&mut self, batch: Batch<'_>) -> Result<()> {
        let Rounds { membership, owners, .. } = self.rounds;
        if let Some(worker) =
            owners[batch.partition].filter(|&worker| !self.failed[worker].load(Relaxed))
            && let Ok(connection) = &membership.fleet.members[worker].connection
            && let Err(error) = { write_batch(&mut *lock(&connection.outbox), batch) }
        {
            self.failed[worker].store(true, Relaxed);
            return membership.lose(worker, &error);
        }
        Ok(())
    }
}
