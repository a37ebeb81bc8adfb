//! Rounds: one read of the inputs, sent to the partitions' owners, and their results committed.

use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::mpsc::{self, SyncSender};
use std::thread;

use dupmill_common::batch::{Batch, Sink};
use dupmill_common::books::Books;
use dupmill_common::error::{Error, Result};
use dupmill_common::selection::Tally;
use dupmill_common::threads::{in_parallel, join, lock};
use dupmill_common::wire::message::{Control, Terms, write_batch};
use tracing::info;

use super::Roll;
use super::connection::{Connection, Reduced};
use super::recovery::Step;
use crate::counter::Counter;
use crate::input::Facts;
use crate::observer::Phase;
use crate::output::Funnel;
use crate::scan::{Repeats, Scan, Scanned};

/// A job on the workers that were enlisted for it.
pub struct Rounds<'a> {
    roll: Roll<'a>,
    terms: Terms,
    /// Each partition's worker in this round, unless it is committed already.
    owners: Vec<Option<usize>>,
}

impl<'a> Rounds<'a> {
    pub(super) fn new(roll: Roll<'a>, terms: Terms) -> Self {
        Self { roll, terms, owners: Vec::new() }
    }

    /// Whether a worker has been dropped.
    pub fn is_lost(&self, worker: usize) -> bool {
        lock(&self.roll.recovery).is_lost(worker)
    }

    /// Plans the next round. Returns false if none is needed.
    fn next(&mut self) -> Result<bool> {
        self.roll.check()?;
        match lock(&self.roll.recovery).next() {
            Step::Round(owners) => self.owners = owners,
            Step::Done => return Ok(false),
            Step::Fail(failure) => return Err(Error::Other(self.roll.explain(failure))),
        }
        info!("a round of {} partitions starts", self.owners.iter().flatten().count());
        Ok(true)
    }

    fn send(
        &self,
        scan: &Scan,
        repeats: Option<&Repeats>,
        earlier: Option<&[Facts]>,
    ) -> Result<Scanned> {
        let members = &self.roll.fleet.members;
        let failed: Vec<_> = members.iter().map(|_| AtomicBool::new(false)).collect();
        scan.run(repeats, earlier, || Dispatch { rounds: self, failed: &failed })
    }

    /// Has the owners reduce, and commits each partition that comes back whole.
    fn collect<'f, 's: 'f>(
        &self,
        scan: &Scan,
        books: &[Books],
        funnel: &(impl Fn() -> Funnel<'f, 's> + Sync),
    ) -> Result<Tally> {
        let Scan { context, .. } = *scan;
        context.observer.start(Phase::Reduce, Some(self.owners.iter().flatten().count() as u64));
        let stop = |error: &Error| self.roll.stop(error);
        let tallies = thread::scope(|scope| {
            let (sender, results) = mpsc::sync_channel(0);
            let receivers: Vec<_> = self
                .roll
                .fleet
                .connections()
                .map(|(worker, connection)| {
                    let sender = sender.clone();
                    scope.spawn(move || match self.receive(scan, worker, connection, &sender) {
                        Err(error @ Error::Link(_)) => {
                            self.roll.lose(worker, &error);
                            Ok(())
                        }
                        received => received.inspect_err(stop),
                    })
                })
                .collect();
            drop(sender);
            let results = Mutex::new(results);
            let commit_all = || {
                let (mut funnel, mut tally) = (funnel(), Tally::default());
                while let Ok((worker, reduced)) = { lock(&results).recv() } {
                    tally += self.commit(scan, worker, reduced, books, &mut funnel)?;
                }
                funnel.finish().map(|()| tally)
            };
            let tallies = in_parallel(context.plan().threads, |_| commit_all().inspect_err(stop));
            drop(results);
            receivers.into_iter().try_for_each(join).and(tallies)
        })?;
        Ok(tallies.into_iter().sum())
    }

    fn receive(
        &self,
        scan: &Scan,
        worker: usize,
        connection: &Connection,
        results: &SyncSender<(usize, Reduced)>,
    ) -> Result<()> {
        let owned = (0..).zip(&self.owners).filter(|(_, owner)| **owner == Some(worker));
        let partitions: Vec<u16> = owned.map(|(partition, _)| partition).collect();
        let count = partitions.len();
        if count > 0 {
            connection.say(&Control::Reduce { partitions })?;
        }
        for _ in 0..count {
            let reduced = connection.receive(
                &self.terms,
                &scan.context.workspace,
                self.roll.fleet.hold_bytes,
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
        reduced: Reduced,
        books: &[Books],
        funnel: &mut Funnel,
    ) -> Result<Tally> {
        let Reduced { partition, tally, spilled_bytes, .. } = reduced;
        if !lock(&self.roll.recovery).commit(worker, partition) {
            return Ok(Tally::default());
        }
        let member = &self.roll.fleet.members[worker];
        books[partition].balance(
            reduced.books,
            format_args!("partition {partition} on worker {}", member.address.name),
        )?;
        // Under --all, each record is in the books twice: in its key's count, and as an occurrence.
        member.lines.fetch_add(reduced.books.records >> u8::from(scan.spec.all), Relaxed);
        member.spilled_bytes.fetch_max(spilled_bytes, Relaxed);
        reduced.walk(&scan.context.workspace, |entry| funnel.push(entry))?;
        funnel.end_partition()?;
        scan.context.observer.advance(1);
        Ok(tally)
    }
}

impl Counter for Rounds<'_> {
    fn scan(&mut self, scan: &Scan, repeats: Option<&Repeats>) -> Result<Scanned> {
        self.next()?;
        self.send(scan, repeats, None)
    }

    fn reduce<'f, 's: 'f>(
        &mut self,
        scan: &Scan,
        repeats: Option<&Repeats>,
        scanned: &Scanned,
        funnel: impl Fn() -> Funnel<'f, 's> + Sync,
    ) -> Result<Tally> {
        let mut tally = self.collect(scan, &scanned.books, &funnel)?;
        while self.next()? {
            let again = self.send(scan, repeats, Some(&scanned.facts))?;
            tally += self.collect(scan, &again.books, &funnel)?;
        }
        self.roll.fleet.dismiss();
        Ok(tally)
    }
}

/// Sends each batch to its partition's owner. A full queue makes it wait, and so slows the reading.
struct Dispatch<'a> {
    rounds: &'a Rounds<'a>,
    /// The workers that nothing more can be sent to.
    failed: &'a [AtomicBool],
}

impl Sink for Dispatch<'_> {
    fn accept(&mut self, batch: Batch<'_>) -> Result<()> {
        let Rounds { roll, owners, .. } = self.rounds;
        if let Some(worker) =
            owners[batch.partition].filter(|&worker| !self.failed[worker].load(Relaxed))
            && let Ok(connection) = &roll.fleet.members[worker].connection
            && let Err(error) = { write_batch(&mut *lock(&connection.outbox), batch) }
        {
            self.failed[worker].store(true, Relaxed);
            roll.lose(worker, &error);
            return roll.check();
        }
        Ok(())
    }
}
