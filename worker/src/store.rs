//! Entries by partition: in pages while the budget has room, and in sorted runs after that.
//!
//! An entry is appended to its partition without a lookup, and counted later, when the partition
//! fits the cache. A partition is also counted early, for as long as that shrinks it.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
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
    /// The size at which a partition is counted early. Partitions are alike, so the first to get
    /// there tries for all, and doubles this if counting did not pay.
    count_at_bytes: AtomicUsize,
    /// Partitions are spilled in rotation, which takes each when it is fullest.
    next_to_spill: AtomicUsize,
    /// The most short runs that a partition keeps.
    max_runs: usize,
}

/// Aligned so that threads in different partitions share no cache line.
#[repr(align(128))]
struct Partition {
    held: Mutex<Held>,
    /// Locked for as long as entries are in a table, so that [`Store::drain`] misses none.
    spilled: Mutex<Spilled>,
}

/// No more than fits a table.
struct Held {
    log: Log,
    entries: usize,
}

#[derive(Default)]
struct Spilled {
    short: Vec<Run>,
    /// One entry each, too long for a table.
    long: Vec<Run>,
}

impl Store {
    /// An empty store.
    pub fn new(workspace: &Arc<Workspace>, order: Order, partitions: usize) -> Arc<Self> {
        let partition = |_| Partition {
            held: Mutex::new(Held { log: Log::new(&workspace.budget.pool), entries: 0 }),
            spilled: Mutex::default(),
        };
        let counting = matches!(order, Order::Hash(_));
        let listable_runs = workspace.plan().memory_bytes / 48 / partitions / size_of::<Run>();
        let store = Arc::new(Self {
            workspace: Arc::clone(workspace),
            order,
            partitions: (0..partitions).map(partition).collect(),
            count_at_bytes: AtomicUsize::new(if counting { FIRST_COUNT_BYTES } else { usize::MAX }),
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
        let partition = &self.partitions[batch.partition];
        if batch.entries == 1 && batch.bytes() > self.workspace.table_bytes() / 4 {
            let run = self.workspace.spill.write_run(|writer| writer.push_block(batch.pieces))?;
            lock(&partition.spilled).long.push(run);
            return Ok(());
        }
        loop {
            let mut held = lock(&partition.held);
            if !self.fits(&held, batch) {
                drop(held);
                self.shrink(partition, &mut lock(&partition.spilled), true)?;
            } else if held.append(batch) {
                let due = held.log.bytes() >= self.count_at_bytes.load(Relaxed);
                drop(held);
                if due && let Ok(mut spilled) = partition.spilled.try_lock() {
                    self.shrink(partition, &mut spilled, false)?;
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
        mut emit: impl FnMut(u64, &Entry<'_>) -> Result<()>,
    ) -> Result<()> {
        let partition = &self.partitions[partition];
        let mut spilled = lock(&partition.spilled);
        let (Spilled { short: mut runs, long }, held) =
            (std::mem::take(&mut *spilled), self.take(partition));
        drop(spilled);
        runs.extend(long);
        self.workspace.with_table(|table| {
            self.load(table, held)?;
            if runs.is_empty() {
                if walk == Walk::Sorted {
                    table.sort(&self.order);
                }
                return table.walk(&mut emit);
            }
            if table.rows() > 0 {
                runs.push(self.write_run(table)?);
            }
            Ok(())
        })?;
        if runs.is_empty() { Ok(()) } else { self.workspace.merge(&self.order, runs, emit) }
    }

    fn fits(&self, held: &Held, batch: Batch<'_>) -> bool {
        held.entries == 0
            || (held.log.bytes() + batch.bytes() <= self.workspace.table_bytes()
                && held.entries + batch.entries <= self.workspace.table_entries())
    }

    fn take(&self, partition: &Partition) -> Held {
        let empty = Held { log: Log::new(&self.workspace.budget.pool), entries: 0 };
        std::mem::replace(&mut lock(&partition.held), empty)
    }

    fn load(&self, table: &mut Table, held: Held) -> Result<()> {
        table.bytes.clear();
        table.bytes.reserve_exact(held.log.bytes());
        held.log.move_to(&mut table.bytes);
        table.load(&self.order, held.entries)
    }

    /// Counts what `partition` holds and puts it back; or, if `pressed` and that frees little, spills it.
    fn shrink(&self, partition: &Partition, spilled: &mut Spilled, pressed: bool) -> Result<()> {
        let held = self.take(partition);
        let (bytes, entries) = (held.log.bytes(), held.entries);
        self.workspace.with_table(|table| {
            self.load(table, held)?;
            if table.rows() * 3 > entries {
                self.count_at_bytes.fetch_max(2 * bytes, Relaxed);
            }
            if !pressed || table.rows() * 2 <= entries {
                let mut held = lock(&partition.held);
                table.hand_over(|entry| {
                    let mut head = [0; MAX_HEAD_BYTES];
                    let batch =
                        Batch { partition: 0, entries: 1, pieces: &entry.pieces(&mut head) };
                    self.fits(&held, batch) && held.append(batch)
                });
            }
            self.spill_table(table, spilled)
        })
    }

    #[cold]
    fn spill_batch(&self, batch: Batch<'_>, spilled: &mut Spilled) -> Result<()> {
        self.workspace.with_table(|table| {
            table.bytes.clear();
            batch.pieces.iter().for_each(|piece| table.bytes.extend_from_slice(piece));
            table.load(&self.order, batch.entries)?;
            self.spill_table(table, spilled)
        })
    }

    fn spill_table(&self, table: &mut Table, spilled: &mut Spilled) -> Result<()> {
        if table.rows() == 0 {
            return Ok(());
        }
        let runs = &mut spilled.short;
        runs.push(self.write_run(table)?);
        if runs.len() < self.max_runs {
            return Ok(());
        }
        // Merge the smallest runs, up to one that is much larger than those before it. An entry is
        // then rewritten a logarithmic number of times.
        runs.sort_by_key(|run| run.extent.bytes);
        let buffer_bytes = self.workspace.table_bytes();
        let (mut blocks_bytes, mut total_bytes) = (0, 0);
        let joins = |(index, run): &(usize, &Run)| {
            let alike = run.extent.bytes * 8 <= total_bytes || *index < self.max_runs / 4 + 2;
            blocks_bytes += run.extent.block_bytes as usize;
            total_bytes += run.extent.bytes;
            alike && blocks_bytes <= buffer_bytes
        };
        let group = runs.iter().enumerate().take_while(joins).count();
        let group: Vec<Run> = runs.drain(..group).collect();
        let spill = &self.workspace.spill;
        runs.push(merge_into_run(&self.order, &group, &mut table.bytes, buffer_bytes, spill)?);
        Ok(())
    }

    fn write_run(&self, table: &mut Table) -> Result<Run> {
        table.sort(&self.order);
        self.workspace.spill.write_run(|writer| table.walk(|_, entry| writer.push(entry)))
    }
}

impl Held {
    #[inline]
    fn append(&mut self, batch: Batch<'_>) -> bool {
        let appended = self.log.append(batch.pieces);
        self.entries += if appended { batch.entries } else { 0 };
        appended
    }
}

impl Tenant for Store {
    fn make_room(&self) -> Result<bool> {
        let count = self.partitions.len();
        let first = self.next_to_spill.fetch_add(1, Relaxed);
        for step in 0..count {
            let partition = &self.partitions[(first + step) % count];
            if let Ok(mut spilled) = partition.spilled.try_lock()
                && lock(&partition.held).entries > 0
            {
                self.next_to_spill.fetch_add(step, Relaxed);
                return self.shrink(partition, &mut spilled, true).map(|()| true);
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
