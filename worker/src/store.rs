//! Entries by partition: in pages while the budget has room, and in the temp folder after that.
//!
//! An entry is appended to its partition without a lookup, and counted later, when the partition
//! fits the cache. Partitions are alike, so what one of them shows decides for all:
//!
//! - While counting shrinks them, they are counted early, and stay in memory.
//! - While all of one would still fit a table, they are spilled as they are, and never merged.
//! - After that, they are spilled as sorted runs.

use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Mutex, Weak};

use dupmill_common::batch::{Batch, Sink};
use dupmill_common::budget::Tenant;
use dupmill_common::entry::{Entry, MAX_HEAD_BYTES};
use dupmill_common::error::Result;
use dupmill_common::merge::merge_into_run;
use dupmill_common::order::Order;
use dupmill_common::pages::Log;
use dupmill_common::run::{BLOCK_BYTES, Run};
use dupmill_common::threads::lock;

use crate::table::Table;
use crate::workspace::Workspace;

/// The size at which a partition is first counted early.
const FIRST_COUNT_BYTES: usize = 64 << 10;
/// One spill in so many is counted even if the last was not worth it, in case the data has changed.
const SPILLS_PER_TRIAL: usize = 61;

/// Whether a partition's entries are wanted in order.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Walk {
    /// In the store's order.
    Sorted,
    /// In whichever order is quickest.
    Any,
}

/// Takes entries from many threads, in bounded memory, and gives them back a partition at a time.
///
/// In [`Order::Hash`] it counts: each key comes back once. In the other orders it only sorts.
pub struct Store {
    workspace: Arc<Workspace>,
    order: Order,
    partitions: Vec<Partition>,
    /// The size at which a partition is counted early. It doubles each time that does not pay.
    count_at_bytes: AtomicUsize,
    /// Whether the last partition that was counted shrank to half.
    shrinks: AtomicBool,
    /// Whether a partition has outgrown a table.
    outgrown: AtomicBool,
    /// Partitions are spilled in rotation, which takes each when it is fullest.
    next_to_spill: AtomicUsize,
    /// The most runs, or unsorted blocks, that a partition keeps.
    max_runs: usize,
}

/// Why a partition's pages are emptied.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Cause {
    /// It is large enough to be counted early, and there is room to put it back.
    Due,
    /// Room is needed, and counting may make it.
    CountOrSpill,
    /// Room is needed, and counting has not been making any.
    Spill,
}

/// Aligned so that threads in different partitions share no cache line.
#[repr(align(128))]
struct Partition {
    held: Mutex<Held>,
    /// Locked for as long as entries are in a table, so that [`Store::drain`] misses none.
    spilled: Mutex<Spilled>,
}

/// Entries in pages: no more than fit a table.
struct Held {
    log: Log,
    entries: usize,
}

/// Entries in the temp folder as they were held: no more than fit a table.
#[derive(Default)]
struct Unsorted {
    blocks: Vec<Run>,
    bytes: usize,
    entries: usize,
}

#[derive(Default)]
struct Spilled {
    unsorted: Unsorted,
    runs: Vec<Run>,
    /// One entry each, too long for a table.
    long: Vec<Run>,
}

impl Store {
    /// An empty store.
    pub fn new(workspace: &Arc<Workspace>, order: Order, partitions: usize) -> Arc<Self> {
        let partition =
            |_| Partition { held: Held::new(workspace).into(), spilled: Mutex::default() };
        let counting = matches!(order, Order::Hash(_));
        let listable_runs = workspace.plan().memory_bytes / 48 / partitions / size_of::<Run>();
        let store = Arc::new(Self {
            workspace: Arc::clone(workspace),
            order,
            partitions: (0..partitions).map(partition).collect(),
            count_at_bytes: AtomicUsize::new(if counting { FIRST_COUNT_BYTES } else { usize::MAX }),
            shrinks: AtomicBool::new(counting),
            outgrown: AtomicBool::new(false),
            next_to_spill: AtomicUsize::new(0),
            max_runs: (workspace.table_bytes() / BLOCK_BYTES).min(listable_runs).clamp(4, 1024),
        });
        workspace.budget.add_tenant(Arc::downgrade(&store) as Weak<dyn Tenant>);
        store
    }

    /// The number of partitions.
    pub fn partitions(&self) -> usize {
        self.partitions.len()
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
                self.shrink(partition, &mut lock(&partition.spilled), Cause::CountOrSpill)?;
            } else if held.append(batch.pieces, batch.entries) {
                let due = held.log.bytes() >= self.count_at_bytes.load(Relaxed);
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

    /// Whether draining `partition` takes the allowance for long records.
    pub fn needs_allowance(&self, partition: usize) -> bool {
        self.workspace.needs_allowance(&lock(&self.partitions[partition].spilled).long)
    }

    /// Empties `partition` into `emit`. When counting, the number beside each entry is its hash.
    pub fn drain(
        &self,
        partition: usize,
        walk: Walk,
        emit: impl FnMut(u64, &Entry<'_>) -> Result<()>,
    ) -> Result<()> {
        self.sift(partition, walk, |_, _| true, emit)
    }

    /// Likewise, but `emit` is given only what `wants`, which runs ahead of it, has accepted.
    pub(crate) fn sift(
        &self,
        partition: usize,
        walk: Walk,
        mut wants: impl FnMut(u64, &Entry<'_>) -> bool,
        mut emit: impl FnMut(u64, &Entry<'_>) -> Result<()>,
    ) -> Result<()> {
        let partition = &self.partitions[partition];
        let mut guard = lock(&partition.spilled);
        let (mut spilled, held) = (std::mem::take(&mut *guard), self.take(partition));
        drop(guard);
        if !self.fits(&held, spilled.unsorted.bytes, spilled.unsorted.entries) {
            self.workspace.with_table(|table| {
                self.load(
                    table,
                    &std::mem::take(&mut spilled.unsorted),
                    Held::new(&self.workspace),
                )?;
                self.spill_table(table, &mut spilled)
            })?;
        }
        let Spilled { unsorted, mut runs, long } = spilled;
        runs.extend(long);
        self.workspace.with_table(|table| {
            self.load(table, &unsorted, held)?;
            if runs.is_empty() {
                if walk == Walk::Sorted {
                    table.sort(&self.order);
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
        if runs.is_empty() {
            return Ok(());
        }
        self.workspace.merge(&self.order, runs, |rank, entry| {
            if wants(rank, entry) { emit(rank, entry) } else { Ok(()) }
        })
    }

    /// Whether a table holds `held` and so much more.
    #[inline]
    fn fits(&self, held: &Held, bytes: usize, entries: usize) -> bool {
        Table::cost_bytes(held.log.bytes() + bytes, held.entries + entries)
            <= self.workspace.table_bytes()
    }

    fn take(&self, partition: &Partition) -> Held {
        std::mem::replace(&mut lock(&partition.held), Held::new(&self.workspace))
    }

    fn load(&self, table: &mut Table, unsorted: &Unsorted, held: Held) -> Result<()> {
        let entries = unsorted.entries + held.entries;
        table.prepare(unsorted.bytes + held.log.bytes(), entries, self.workspace.table_bytes());
        unsorted.blocks.iter().try_for_each(|block| block.read_block(&mut table.bytes))?;
        held.log.move_to(&mut table.bytes);
        table.load(&self.order, entries)
    }

    /// Empties the pages of `partition`, and puts back or spills what they held, as `cause` needs.
    fn shrink(&self, partition: &Partition, spilled: &mut Spilled, cause: Cause) -> Result<()> {
        let held = self.take(partition);
        let (bytes, entries) = (held.log.bytes(), held.entries);
        let Unsorted { blocks, bytes: spilled_bytes, entries: spilled_entries } = &spilled.unsorted;
        let may_stay_unsorted = !self.outgrown.load(Relaxed)
            && blocks.len() < self.max_runs
            && self.fits(&held, *spilled_bytes, *spilled_entries);
        self.workspace.with_table(|table| {
            table.prepare(bytes, entries, self.workspace.table_bytes());
            held.log.move_to(&mut table.bytes);
            if cause != Cause::Spill || !may_stay_unsorted {
                table.load(&self.order, entries)?;
                let shrank = table.rows() * 2 <= entries;
                self.shrinks.store(shrank, Relaxed);
                if table.rows() * 3 > entries {
                    self.count_at_bytes.fetch_max(2 * bytes, Relaxed);
                }
                if shrank || cause == Cause::Due {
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
            table.load(&self.order, batch.entries)?;
            self.spill_table(table, spilled)
        })
    }

    fn spill_table(&self, table: &mut Table, spilled: &mut Spilled) -> Result<()> {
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
        runs.sort_by_key(|run| run.extent.bytes);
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
            &self.order,
            &group,
            buffer,
            buffer_bytes,
            &self.workspace.spill,
        )?);
        Ok(())
    }

    fn write_run(&self, table: &mut Table) -> Result<Run> {
        table.sort(&self.order);
        self.workspace.spill.write_run(|writer| {
            table.walk(
                |_, _| true,
                #[inline(always)]
                |_, entry| writer.push(entry),
            )
        })
    }
}

impl Held {
    fn new(workspace: &Workspace) -> Self {
        Self { log: Log::new(&workspace.budget.pool), entries: 0 }
    }

    #[inline]
    fn append(&mut self, pieces: &[&[u8]], entries: usize) -> bool {
        let appended = self.log.append(pieces);
        self.entries += if appended { entries } else { 0 };
        appended
    }
}

impl Tenant for Store {
    fn make_room(&self) -> Result<bool> {
        let first = self.next_to_spill.fetch_add(1, Relaxed);
        let is_trial =
            first.is_multiple_of(SPILLS_PER_TRIAL) && matches!(self.order, Order::Hash(_));
        let cause =
            if is_trial || self.shrinks.load(Relaxed) { Cause::CountOrSpill } else { Cause::Spill };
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

impl Sink for &Store {
    fn accept(&mut self, batch: Batch<'_>) -> Result<()> {
        self.append(batch)
    }
}
