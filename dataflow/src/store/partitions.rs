//! How entries enter a store, and how they are spilled.
//!
//! An entry is appended to its partition without a lookup, and looked at later, when the partition
//! is loaded into a table. While all of a partition would still fit one, it is spilled as it is, and
//! never merged. After that, it is spilled as sorted runs. In the order by hash, loading a partition counts it.

use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Mutex, Weak};

use dupmill_common::entries::{
    BLOCK_BYTES, Batch, Batcher, MAX_HEAD_BYTES, Order, Run, merge_into_run,
};
use dupmill_common::error::{Error, Result};
use dupmill_common::memory::{PageBuffer, PageHolder};
use dupmill_common::threads::lock;

use super::shrinking::Shrinking;
use crate::table::Table;
use crate::workspace::Workspace;

/// This many partitions stand for all when a store's size is asked.
const SAMPLED_PARTITIONS: usize = 16;

/// How entries will leave a [`Store`].
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Exit {
    /// Through a table or a merge, by [`Store::drain`].
    Drain,
    /// As they are, by [`Store::unload`]. So a partition need not fit a table to stay unsorted.
    Unload,
}

/// Takes entries from many threads, in bounded memory, and gives them back a partition at a time.
pub struct Store {
    pub(super) workspace: Arc<Workspace>,
    order: Order,
    pub(super) shrinking: Shrinking,
    exit: Exit,
    pub(super) partitions: Vec<Partition>,
    /// Whether a partition has outgrown a table. Partitions are alike, so one decides for all.
    outgrown: AtomicBool,
    /// Whether the space of a partition is given back even if draining it takes no more.
    pub(super) frees_space: AtomicBool,
    /// Partitions are spilled in rotation, which takes each when it is fullest.
    next_to_spill: AtomicUsize,
    /// The most runs, or unsorted blocks, that a partition keeps.
    max_runs: usize,
}

/// Why a partition's pages are emptied.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Cause {
    /// It is due to be loaded, and there is room to put it back.
    Due,
    /// Room is needed, and loading may make it.
    ShrinkOrSpill,
    /// Room is needed, and loading has not been making any.
    Spill,
}

/// Aligned so that threads in different partitions share no cache line.
#[repr(align(128))]
pub(super) struct Partition {
    held: Mutex<InPages>,
    /// Locked for as long as entries are in a table, so that [`Store::drain`] misses none.
    pub spilled: Mutex<Spilled>,
}

/// Entries in pages: no more than fit a table.
pub(super) struct InPages {
    pub pages: PageBuffer,
    pub entries: usize,
}

/// Entries in the temp folder as they were held. Each block fits a table; under [`Exit::Drain`], all do together.
#[derive(Default)]
pub(super) struct Unsorted {
    pub blocks: Vec<Run>,
    pub bytes: usize,
    pub entries: usize,
}

#[derive(Default)]
pub(super) struct Spilled {
    pub unsorted: Unsorted,
    pub runs: Vec<Run>,
    /// One entry each, too long for a table.
    pub long: Vec<Run>,
}

impl Store {
    /// An empty store. In the order by hash it gives back one entry for each key, and in any other order every entry that it was given.
    pub fn new(
        workspace: &Arc<Workspace>,
        order: Order,
        partitions: usize,
        exit: Exit,
    ) -> Arc<Self> {
        let partition =
            |_| Partition { held: InPages::new(workspace).into(), spilled: Mutex::default() };
        let listable_runs = workspace.layout().memory_bytes / 48 / partitions / size_of::<Run>();
        let store = Arc::new(Self {
            workspace: Arc::clone(workspace),
            order,
            shrinking: Shrinking::new(&order),
            exit,
            partitions: (0..partitions).map(partition).collect(),
            outgrown: AtomicBool::new(false),
            frees_space: AtomicBool::new(false),
            next_to_spill: AtomicUsize::new(0),
            max_runs: (workspace.table_bytes() / BLOCK_BYTES).min(listable_runs).clamp(4, 1024),
        });
        workspace.budget.add_holder(Arc::downgrade(&store) as Weak<dyn PageHolder>);
        store
    }

    /// The order of its entries.
    pub fn order(&self) -> &Order {
        &self.order
    }

    /// The number of partitions.
    pub fn partitions(&self) -> usize {
        self.partitions.len()
    }

    /// Tells it that it will be given about this many `bytes`. If its partitions will outgrow a table,
    /// they are spilled in order from the start, and not first as they are, and then again.
    pub fn expect_bytes(&self, bytes: u64) {
        let fitting_bytes = self.partitions.len() as u64 * self.workspace.table_bytes() as u64;
        self.outgrown.fetch_or(self.exit == Exit::Drain && bytes > fitting_bytes, Relaxed);
    }

    /// Tells it that its temp space will be needed again, once it has been drained.
    pub fn free_space_when_drained(&self) {
        self.frees_space.store(true, Relaxed);
    }

    /// One thread's way in, whose lanes take no more than `memory_bytes`.
    pub fn batcher(&self, memory_bytes: usize) -> Batcher<'_> {
        Batcher::new(Box::new(|batch| self.append(batch)), self.partitions(), memory_bytes)
    }

    /// Adds a batch. It never waits for memory: it spills.
    pub fn append(&self, batch: Batch<'_>) -> Result<()> {
        let (partition, bytes) = (&self.partitions[batch.partition], batch.bytes());
        if batch.entries == 1 && bytes > self.workspace.table_bytes() / 4 {
            let run = self.workspace.spill.write_run(|writer| writer.push_block(batch.pieces))?;
            lock(&partition.spilled).long.push(run);
            return Ok(());
        }
        loop {
            let mut held = lock(&partition.held);
            if held.entries > 0 && !self.fits(&held, bytes, batch.entries) {
                drop(held);
                self.shrink(partition, &mut lock(&partition.spilled), Cause::ShrinkOrSpill)?;
            } else if held.append(batch.pieces, batch.entries) {
                let due = self.shrinking.is_due(held.pages.bytes());
                drop(held);
                if due && let Ok(mut spilled) = partition.spilled.try_lock() {
                    self.shrink(partition, &mut spilled, Cause::Due)?;
                }
                return Ok(());
            } else {
                drop(held);
                if !self.workspace.budget.make_room()? {
                    return self.spill_batch(batch, &mut lock(&partition.spilled));
                }
            }
        }
    }

    /// Whether a table holds `held` and so much more.
    #[inline]
    pub(super) fn fits(&self, held: &InPages, bytes: usize, entries: usize) -> bool {
        Table::cost_bytes(held.pages.bytes() + bytes, held.entries + entries)
            <= self.workspace.table_bytes()
    }

    pub(super) fn take(&self, partition: &Partition) -> InPages {
        std::mem::replace(&mut lock(&partition.held), InPages::new(&self.workspace))
    }

    pub(super) fn load(&self, table: &mut Table, unsorted: &Unsorted, held: InPages) -> Result<()> {
        let entries = unsorted.entries + held.entries;
        table.prepare(unsorted.bytes + held.pages.bytes(), entries, self.workspace.table_bytes());
        unsorted.blocks.iter().try_for_each(|block| block.read_block(&mut table.bytes))?;
        held.pages.move_to(&mut table.bytes);
        self.make_rows(table, entries)
    }

    /// Makes rows of the `entries` whose bytes `table` holds.
    pub(super) fn make_rows(&self, table: &mut Table, entries: usize) -> Result<()> {
        let made = match &self.order {
            Order::Hash(hasher, duplicates) => table.count(hasher, *duplicates, entries),
            order => table.list(order, entries),
        };
        made.ok_or_else(broken_entries)
    }

    /// Empties the pages of `partition`, and puts back or spills what they held, as `cause` needs.
    fn shrink(&self, partition: &Partition, spilled: &mut Spilled, cause: Cause) -> Result<()> {
        let held = self.take(partition);
        let (bytes, entries) = (held.pages.bytes(), held.entries);
        let Unsorted { blocks, bytes: spilled_bytes, entries: spilled_entries } = &spilled.unsorted;
        let may_stay_unsorted = !self.outgrown.load(Relaxed)
            && blocks.len() < self.max_runs
            && (self.exit == Exit::Unload || self.fits(&held, *spilled_bytes, *spilled_entries));
        self.workspace.with_table(|table| {
            table.prepare(bytes, entries, self.workspace.table_bytes());
            held.pages.move_to(&mut table.bytes);
            if cause != Cause::Spill || !may_stay_unsorted {
                self.make_rows(table, entries)?;
                if self.shrinking.judge(bytes, entries, table.rows()) || cause == Cause::Due {
                    self.put_back(partition, table);
                    return self.spill_table(table, spilled);
                }
            }
            if !may_stay_unsorted {
                self.outgrown.store(true, Relaxed);
                return self.spill_table(table, spilled);
            }
            let block =
                self.workspace.spill.write_run(|writer| writer.push_block(&[&table.bytes]))?;
            spilled.unsorted.blocks.push(block);
            spilled.unsorted.bytes += bytes;
            spilled.unsorted.entries += entries;
            Ok(())
        })
    }

    /// Moves rows from `table` to the pages of `partition`, as far as there is room.
    fn put_back(&self, partition: &Partition, table: &mut Table) {
        let mut held = lock(&partition.held);
        table.hand_over(|entry| {
            self.fits(&held, entry.room_bytes(), 1)
                && held.append(&entry.pieces(&mut [0; MAX_HEAD_BYTES]), 1)
        });
    }

    /// For when no page can be had at all.
    #[cold]
    fn spill_batch(&self, batch: Batch<'_>, spilled: &mut Spilled) -> Result<()> {
        self.workspace.with_table(|table| {
            table.prepare(batch.bytes(), batch.entries, self.workspace.table_bytes());
            batch.pieces.iter().for_each(|piece| table.bytes.extend_from_slice(piece));
            self.make_rows(table, batch.entries)?;
            self.spill_table(table, spilled)
        })
    }

    pub(super) fn spill_table(&self, table: &mut Table, spilled: &mut Spilled) -> Result<()> {
        if table.rows() == 0 {
            return Ok(());
        }
        let runs = &mut spilled.runs;
        runs.push(self.write_run(table)?);
        if runs.len() < self.max_runs {
            return Ok(());
        }
        // Merge the smallest runs, up to one that is much larger than those before it. An entry is
        // then rewritten a logarithmic number of times.
        runs.sort_unstable_by_key(|run| run.extent.bytes);
        let (mut blocks_bytes, mut total_bytes) = (0, 0);
        let joins = |(index, run): &(usize, &Run)| {
            let alike = run.extent.bytes * 8 <= total_bytes || *index < self.max_runs / 4 + 2;
            blocks_bytes += run.extent.block_bytes as usize;
            total_bytes += run.extent.bytes;
            alike && blocks_bytes <= self.workspace.table_bytes()
        };
        let group = runs.iter().enumerate().take_while(joins).count();
        let group: Vec<Run> = runs.drain(..group).collect();
        let (buffer, buffer_bytes) = self.workspace.merge_buffer(table, &group);
        runs.push(merge_into_run(
            self.order(),
            &group,
            buffer,
            buffer_bytes,
            &self.workspace.spill,
        )?);
        Ok(())
    }

    pub(super) fn write_run(&self, table: &mut Table) -> Result<Run> {
        table.sort(self.order());
        self.workspace.spill.write_run(|writer| {
            table.walk(
                |_, _| true,
                #[inline(always)]
                |_, entry| writer.push(entry),
            )
        })
    }
}

/// The error for a batch whose bytes are not whole entries. Only a peer can send one.
pub(super) fn broken_entries() -> Error {
    Error::Link("a message broke the protocol".into())
}

impl InPages {
    pub fn new(workspace: &Workspace) -> Self {
        Self { pages: workspace.budget.page_buffer(), entries: 0 }
    }

    #[inline]
    fn append(&mut self, pieces: &[&[u8]], entries: usize) -> bool {
        let appended = self.pages.append(pieces);
        self.entries += if appended { entries } else { 0 };
        appended
    }
}

impl PageHolder for Store {
    fn held_bytes(&self) -> usize {
        let step = self.partitions.len().div_ceil(SAMPLED_PARTITIONS);
        let sample = self.partitions.iter().step_by(step);
        step * sample.map(|partition| lock(&partition.held).pages.bytes()).sum::<usize>()
    }

    fn make_room(&self) -> Result<bool> {
        let first = self.next_to_spill.fetch_add(1, Relaxed);
        let cause = if self.shrinking.may_pay(first) { Cause::ShrinkOrSpill } else { Cause::Spill };
        for step in 0..self.partitions.len() {
            let partition = &self.partitions[(first + step) % self.partitions.len()];
            if let Ok(mut spilled) = partition.spilled.try_lock()
                && lock(&partition.held).entries > 0
            {
                self.next_to_spill.fetch_add(step, Relaxed);
                return self.shrink(partition, &mut spilled, cause).map(|()| true);
            }
        }
        Ok(false)
    }
}
