//! Carries notes, in order, from the threads that sort them to those that read the inputs again.

use std::sync::mpsc::{self, Receiver, SyncSender};

use dupmill_common::entries::{Cut, Mark, Verdict};
use dupmill_common::error::{Error, Result};
use dupmill_common::threads::{Cancellation, Waiter, WriteSlot, in_parallel};
use dupmill_dataflow::Workspace;
use dupmill_formats::format::{NoteDetails, Notes};
use dupmill_keys::Span;

use crate::order::Sorter;

const BATCH_NOTES: usize = 4096;
const QUEUED_BATCHES: usize = 8;

/// The two ends of a bounded queue. Dropping either ends the other's wait.
pub fn new(cancellation: &Cancellation) -> (SyncSender<Notes>, NoteReceiver) {
    let (sender, batches) = mpsc::sync_channel(QUEUED_BATCHES);
    let cancellation = cancellation.clone();
    (sender, NoteReceiver { cancellation, batches, batch: Notes::default(), taken: 0, received: 0 })
}

/// Sorts the ranges of `sorted` on all threads, and sends them in order.
pub fn send_all(
    sender: SyncSender<Notes>,
    sorted: &Sorter,
    details: NoteDetails,
    workspace: &Workspace,
) -> Result<()> {
    let threads = workspace.layout().threads.min(sorted.store.partitions());
    let sent = in_parallel(threads, &workspace.cancellation, |thread| {
        let mut batch = Notes::default();
        while let Some((range, slot)) = thread.next_item_in_order(sorted.store.partitions())? {
            sorted.store.drain(range, &slot, |entry| {
                batch.positions.push(entry.position);
                if details.cutting.is_some() {
                    let cut = Cut::of(entry).ok_or_else(|| Error::Mismatch("a cut".into()))?;
                    batch.cuts.push(Span { start: cut.start, end: cut.end });
                    batch.first_copies.extend(details.verdicts.then_some(cut.first_copy));
                } else if details.marks {
                    batch
                        .marks
                        .push(Mark::of(entry).ok_or_else(|| Error::Mismatch("a mark".into()))?);
                } else {
                    batch.counts.extend(details.counts.then_some(entry.count));
                    batch.verdicts.extend(details.verdicts.then(|| Verdict::of(entry)));
                }
                if batch.positions.len() < BATCH_NOTES {
                    Ok(())
                } else {
                    send(&sender, &mut batch, &slot)
                }
            })?;
            if !batch.positions.is_empty() {
                send(&sender, &mut batch, &slot)?;
            }
            slot.end()?;
        }
        Ok(())
    });
    sent.map(drop)
}

fn send(sender: &SyncSender<Notes>, batch: &mut Notes, slot: &WriteSlot) -> Result<()> {
    slot.wait_for_slot()?;
    let fresh = Notes { positions: Vec::with_capacity(BATCH_NOTES), ..Notes::default() };
    let sent = sender.send(std::mem::replace(batch, fresh));
    sent.map_err(|_| Error::Cancelled("the inputs are no longer being read".into()))
}

pub struct NoteReceiver {
    cancellation: Cancellation,
    batches: Receiver<Notes>,
    /// The latest batch, and how much of it has been handed out.
    batch: Notes,
    taken: usize,
    /// How many notes have come in all.
    pub received: u64,
}

impl NoteReceiver {
    /// Adds the next notes below the position `end` to `out`, up to the end of a batch. Returns false if there are none.
    pub fn take_below(&mut self, end: u64, out: &mut Notes) -> Result<bool> {
        if self.peek()?.is_none_or(|next| next >= end) {
            return Ok(false);
        }
        let Notes { positions, counts, verdicts, marks, cuts, first_copies } = &self.batch;
        let range = self.taken..positions.partition_point(|&position| position < end);
        self.taken = range.end;
        if cuts.is_empty() {
            out.counts.extend(counts.get(range.clone()).unwrap_or_default());
            out.verdicts.extend(verdicts.get(range.clone()).unwrap_or_default());
            out.marks.extend(marks.get(range.clone()).unwrap_or_default());
            out.positions.extend(&positions[range]);
        } else {
            let has_audit = !first_copies.is_empty();
            range.for_each(|at| out.push_cut(positions[at], self.batch.cut(at), has_audit));
        }
        Ok(true)
    }

    /// The next position, if there is one.
    pub fn peek(&mut self) -> Result<Option<u64>> {
        if self.taken == self.batch.positions.len() {
            // A sender that fails cancels the job before it goes.
            let Ok(batch) = self.batches.recv() else {
                return self.cancellation.check().map(|()| None);
            };
            self.received += batch.positions.len() as u64;
            (self.batch, self.taken) = (batch, 0);
        }
        Ok(self.batch.positions.get(self.taken).copied())
    }
}
