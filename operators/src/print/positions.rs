//! Carries positions, in order, from the threads that sort them to those that read the inputs again.

use std::sync::mpsc::{self, Receiver, SyncSender};

use dupmill_common::entries::Verdict;
use dupmill_common::error::{Error, Result};
use dupmill_common::threads::{Cancellation, Waiter, WriteSlot, in_parallel};
use dupmill_dataflow::Workspace;

use crate::order::Sorter;

const BATCH_POSITIONS: usize = 4096;
const QUEUED_BATCHES: usize = 8;

/// Rising positions.
#[derive(Default)]
pub struct Positions {
    pub positions: Vec<u64>,
    /// One for each position, or none if they are not printed.
    pub counts: Vec<u64>,
    /// One for each position, or none if there is no audit.
    pub verdicts: Vec<Option<Verdict>>,
}

impl Positions {
    pub fn clear(&mut self) {
        self.positions.clear();
        self.counts.clear();
        self.verdicts.clear();
    }
}

/// What is wanted beside each position.
#[derive(Clone, Copy)]
pub struct Columns {
    pub counts: bool,
    pub verdicts: bool,
}

impl Columns {
    /// The most that [`Positions`] hold for a record.
    pub fn record_bytes(self) -> usize {
        2 * size_of::<u64>() + usize::from(self.verdicts) * size_of::<Option<Verdict>>()
    }
}

/// The two ends of a bounded queue. Dropping either ends the other's wait.
pub fn queue(workspace: &Workspace) -> (PositionSender<'_>, PositionReceiver) {
    let (sender, batches) = mpsc::sync_channel(QUEUED_BATCHES);
    (
        PositionSender { workspace, sender },
        PositionReceiver {
            cancellation: workspace.cancellation.clone(),
            batches,
            batch: Positions::default(),
            taken: 0,
        },
    )
}

pub struct PositionSender<'a> {
    workspace: &'a Workspace,
    sender: SyncSender<Positions>,
}

impl PositionSender<'_> {
    /// Sorts the ranges of `sorted` on all threads, and sends them in order.
    pub fn send_all(self, sorted: &Sorter, columns: Columns) -> Result<()> {
        let workspace = self.workspace;
        let threads = workspace.layout().threads.min(sorted.store.partitions());
        let sent = in_parallel(threads, &workspace.cancellation, |thread| {
            let mut batch = Positions::default();
            while let Some((range, slot)) = thread.next_item_in_order(sorted.store.partitions())? {
                sorted.store.drain(range, &slot, |entry| {
                    batch.positions.push(entry.position);
                    batch.counts.extend(columns.counts.then_some(entry.count));
                    batch.verdicts.extend(columns.verdicts.then(|| Verdict::of(entry)));
                    if batch.positions.len() < BATCH_POSITIONS {
                        Ok(())
                    } else {
                        self.send(&mut batch, &slot)
                    }
                })?;
                if !batch.positions.is_empty() {
                    self.send(&mut batch, &slot)?;
                }
                slot.end()?;
            }
            Ok(())
        });
        sent.map(drop)
    }

    fn send(&self, batch: &mut Positions, slot: &WriteSlot) -> Result<()> {
        slot.wait_for_slot()?;
        let fresh =
            Positions { positions: Vec::with_capacity(BATCH_POSITIONS), ..Positions::default() };
        let sent = self.sender.send(std::mem::replace(batch, fresh));
        sent.map_err(|_| Error::Cancelled("the inputs are no longer being read".into()))
    }
}

pub struct PositionReceiver {
    cancellation: Cancellation,
    batches: Receiver<Positions>,
    /// The latest batch, and how much of it has been handed out.
    batch: Positions,
    taken: usize,
}

impl PositionReceiver {
    /// Adds all positions below `end` to `out`.
    pub fn take_below(&mut self, end: u64, out: &mut Positions) -> Result<()> {
        while self.peek()?.is_some_and(|next| next < end) {
            let Positions { positions, counts, verdicts } = &self.batch;
            let range = self.taken..positions.partition_point(|&position| position < end);
            self.taken = range.end;
            out.counts.extend(counts.get(range.clone()).unwrap_or_default());
            out.verdicts.extend(verdicts.get(range.clone()).unwrap_or_default());
            out.positions.extend(&positions[range]);
        }
        Ok(())
    }

    /// The next position, if there is one.
    pub fn peek(&mut self) -> Result<Option<u64>> {
        if self.taken == self.batch.positions.len() {
            // A sender that fails cancels the job before it goes.
            let Ok(batch) = self.batches.recv() else {
                return self.cancellation.check().map(|()| None);
            };
            (self.batch, self.taken) = (batch, 0);
        }
        Ok(self.batch.positions.get(self.taken).copied())
    }
}
