//! The ways in which entries leave a store.

use std::sync::atomic::Ordering::Relaxed;

use dupmill_common::entries::{BlockStream, Entry, PartitionChecksum, Run, RunWriter};
use dupmill_common::error::Result;
use dupmill_common::threads::{Waiter, lock};

use super::partitions::{InPages, Spilled, Store, broken_entries};

impl Store {
    /// Empties `partition`, and gives `emit` its entries in order.
    pub fn drain(
        &self,
        partition: usize,
        waiter: &dyn Waiter,
        mut emit: impl FnMut(&Entry<'_>) -> Result<()>,
    ) -> Result<()> {
        self.drain_wanted(
            partition,
            true,
            waiter,
            |_, _| true,
            #[inline(always)]
            |_, entry| emit(entry),
        )
    }

    /// Empties `partition`, in order only if `sorted`. `wants` sees each rank and entry, and `emit`,
    /// which lags behind it, is given those that it accepted.
    pub fn drain_wanted(
        &self,
        partition: usize,
        sorted: bool,
        waiter: &dyn Waiter,
        mut wants: impl FnMut(u64, &Entry<'_>) -> bool,
        mut emit: impl FnMut(u64, &Entry<'_>) -> Result<()>,
    ) -> Result<()> {
        self.announce(partition + 2 * self.workspace.layout().threads);
        let (mut spilled, held) = self.take_all(partition);
        if !self.fits(&held, spilled.unsorted.bytes, spilled.unsorted.entries) {
            self.workspace.with_table(|table| {
                self.load(
                    table,
                    &std::mem::take(&mut spilled.unsorted),
                    InPages::new(&self.workspace),
                )?;
                self.spill_table(table, &mut spilled)
            })?;
        }
        let Spilled { unsorted, mut runs, long } = spilled;
        runs.extend(long);
        let (mut read, written_bytes) =
            (unsorted.blocks.clone(), self.workspace.spill.written_bytes());
        self.workspace.with_table(|table| {
            self.load(table, &unsorted, held)?;
            if runs.is_empty() {
                if sorted {
                    table.sort(self.order());
                }
                return table.walk(
                    #[inline(always)]
                    |rank, entry| wants(rank, entry),
                    #[inline(always)]
                    |rank, entry| emit(rank, entry),
                );
            }
            if table.rows() > 0 {
                runs.push(self.write_run(table)?);
            }
            Ok(())
        })?;
        if !runs.is_empty() {
            read.extend_from_slice(&runs);
            self.workspace.merge(self.order(), runs, waiter, &mut |rank, entry| {
                if wants(rank, entry) { emit(rank, entry) } else { Ok(()) }
            })?;
        }
        // Giving space back takes time, which is well spent only while the job is still taking more.
        if self.frees_space.load(Relaxed) || self.workspace.spill.written_bytes() > written_bytes {
            read.iter().for_each(Run::discard);
        }
        Ok(())
    }

    /// Empties `partition` into `writer`, in no order, and enters each entry in any `checksum`. Entries are combined only while that pays.
    pub fn unload(
        &self,
        partition: usize,
        waiter: &dyn Waiter,
        writer: &mut RunWriter<impl BlockStream>,
        mut checksum: Option<&mut PartitionChecksum>,
    ) -> Result<()> {
        let mut see = |entry: &Entry<'_>| {
            if let Some(checksum) = &mut checksum {
                checksum.enter(self.order().rank(entry, 0), entry.count);
            }
        };
        let (Spilled { unsorted, runs, long }, held) = self.take_all(partition);
        let (bytes, entries) = (held.pages.bytes(), held.entries);
        self.workspace.with_table(|table| {
            table.prepare(bytes, entries, self.workspace.table_bytes());
            held.pages.move_to(&mut table.bytes);
            if entries > 0 && self.shrinking.may_pay(partition) {
                self.make_rows(table, entries)?;
                self.shrinking.judge(bytes, entries, table.rows());
                table.walk(|_, _| true, |_, entry| writer.push(entry).map(|()| see(entry)))?;
            } else {
                writer.push_encoded(&table.bytes, &mut see)?.ok_or_else(broken_entries)?;
            }
            unsorted.blocks.iter().try_for_each(|block| {
                table.prepare(block.extent.bytes as usize, 0, self.workspace.table_bytes());
                block.read_block(&mut table.bytes)?;
                writer.push_encoded(&table.bytes, &mut see)?.ok_or_else(broken_entries)
            })
        })?;
        let copy = &mut |_, entry: &Entry<'_>| writer.push(entry).map(|()| see(entry));
        runs.into_iter().chain(long).try_for_each(|run| self.workspace.read_run(run, waiter, copy))
    }

    /// Has the disk fetch what a later `partition` has spilled, while the threads work on those before it.
    fn announce(&self, partition: usize) {
        if let Some(Ok(spilled)) = self.partitions.get(partition).map(|it| it.spilled.try_lock()) {
            spilled.unsorted.blocks.iter().chain(&spilled.runs).for_each(Run::announce);
        }
    }

    fn take_all(&self, partition: usize) -> (Spilled, InPages) {
        let partition = &self.partitions[partition];
        let mut spilled = lock(&partition.spilled);
        (std::mem::take(&mut *spilled), self.take(partition))
    }
}
