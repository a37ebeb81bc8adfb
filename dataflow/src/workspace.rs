//! What one job works with in one process: its budget, its temp folder and its tables.

use std::sync::{Arc, Mutex};

use dupmill_common::entries::{Order, RankedSink, Run, Spill, merge};
use dupmill_common::error::Result;
use dupmill_common::files::TempDir;
use dupmill_common::memory::{Budget, MemoryLayout};
use dupmill_common::threads::{Cancellation, JobThread, Waiter, in_parallel, lock};

use crate::table::Table;

/// One job's memory and disk. Dropping it frees both.
pub struct Workspace {
    /// The memory.
    pub budget: Arc<Budget>,
    /// The temp folder.
    pub spill: Spill,
    /// Cancelled when any part of the job fails.
    pub cancellation: Cancellation,
    /// Tables that are not in use. A thread uses two at most, as the layout allows.
    tables: Mutex<Vec<Table>>,
}

impl Workspace {
    /// A workspace that has touched neither yet.
    pub fn new(budget: Arc<Budget>, temp_dir: &TempDir, cancellation: Cancellation) -> Arc<Self> {
        Arc::new(Self {
            budget,
            spill: Spill::new(temp_dir),
            cancellation,
            tables: Mutex::default(),
        })
    }

    /// Runs `work` on all the threads that the job may use.
    pub fn in_parallel<T: Send>(
        &self,
        work: impl Fn(&mut JobThread) -> Result<T> + Sync,
    ) -> Result<Vec<T>> {
        in_parallel(self.layout().threads, &self.cancellation, work)
    }

    /// How its memory is shared out.
    pub fn layout(&self) -> &MemoryLayout {
        &self.budget.layout
    }

    /// Calls `emit` with the position of each entry of `run`, and the entry. A merge of one run reads it as it is.
    pub fn read_run(&self, run: Run, waiter: &dyn Waiter, emit: &mut RankedSink) -> Result<()> {
        self.merge(&Order::Position, vec![run], waiter, emit)
    }

    /// Calls `emit` with the rank of each entry of `runs`, and the entry, in `order`.
    pub(crate) fn merge(
        &self,
        order: &Order,
        runs: Vec<Run>,
        waiter: &dyn Waiter,
        emit: &mut RankedSink,
    ) -> Result<()> {
        self.with_table(|table| {
            let is_long = |run: &Run| run.extent.block_bytes as usize > self.table_bytes() / 2;
            let long_record_buffer = runs
                .iter()
                .any(is_long)
                .then(|| self.budget.long_record_buffer(waiter))
                .transpose()?;
            let mut long_buffer = Vec::new();
            let (buffer, buffer_bytes) = match long_record_buffer {
                Some(_) => (&mut long_buffer, self.layout().long_bytes()),
                None => self.merge_buffer(table, &runs),
            };
            merge(order, runs, buffer, buffer_bytes, &self.spill, emit)
        })
    }

    /// The memory of one table.
    pub(crate) fn table_bytes(&self) -> usize {
        3 * self.layout().share_bytes
    }

    /// The buffer that `table` lends to a merge of `runs`, and how large it may grow.
    pub(crate) fn merge_buffer<'t>(
        &self,
        table: &'t mut Table,
        runs: &[Run],
    ) -> (&'t mut Vec<u8>, usize) {
        let bytes =
            runs.iter().map(|run| run.extent.bytes).sum::<u64>().min(self.table_bytes() as u64);
        table.prepare(bytes as usize, 0, self.table_bytes());
        (&mut table.bytes, self.table_bytes())
    }

    pub(crate) fn with_table<T>(&self, work: impl FnOnce(&mut Table) -> T) -> T {
        let mut table = lock(&self.tables).pop().unwrap_or_default();
        let result = work(&mut table);
        lock(&self.tables).push(table);
        result
    }
}
