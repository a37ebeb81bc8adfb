//! What one job works with in one process: its budget, its temp folder and its tables.

use std::path::Path;
use std::sync::{Arc, Mutex};

use dupmill_common::budget::Budget;
use dupmill_common::entry::Entry;
use dupmill_common::error::Result;
use dupmill_common::merge::merge;
use dupmill_common::order::Order;
use dupmill_common::resources::MemoryPlan;
use dupmill_common::run::Run;
use dupmill_common::spill::Spill;
use dupmill_common::threads::lock;

use crate::table::Table;

/// One job's memory and disk. Dropping it frees both.
pub struct Workspace {
    /// The memory.
    pub budget: Arc<Budget>,
    /// The temp folder.
    pub spill: Spill,
    /// Tables that are not in use. A thread uses two at most, as the plan allows.
    tables: Mutex<Vec<Table>>,
}

impl Workspace {
    /// A workspace that has touched neither yet.
    pub fn new(plan: MemoryPlan, temp_dir: &Path) -> Arc<Self> {
        let (budget, spill) = (Budget::new(plan), Spill::new(temp_dir));
        Arc::new(Self { budget, spill, tables: Mutex::default() })
    }

    /// How its memory is shared out.
    pub fn plan(&self) -> &MemoryPlan {
        &self.budget.plan
    }

    /// Calls `emit` with the rank of each entry of `runs`, and the entry, in `order`.
    pub fn merge(
        &self,
        order: &Order,
        runs: Vec<Run>,
        emit: impl FnMut(u64, &Entry<'_>) -> Result<()>,
    ) -> Result<()> {
        self.with_table(|table| {
            let allowance = self.needs_allowance(&runs).then(|| self.budget.allowance());
            let mut long_buffer = Vec::new();
            let (buffer, buffer_bytes) = match allowance {
                Some(_) => (&mut long_buffer, self.plan().long_bytes),
                None => self.merge_buffer(table, &runs),
            };
            merge(order, runs, buffer, buffer_bytes, &self.spill, emit)
        })
    }

    /// Whether merging `runs` takes the allowance for long records.
    pub fn needs_allowance(&self, runs: &[Run]) -> bool {
        runs.iter().any(|run| run.extent.block_bytes as usize > self.table_bytes() / 2)
    }

    /// The memory of one table.
    pub(crate) fn table_bytes(&self) -> usize {
        3 * self.plan().share_bytes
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
