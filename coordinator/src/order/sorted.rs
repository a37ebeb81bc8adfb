//! Entries in order, whether they are in this process's sorter or in the runs of other tasks.

use dupmill_common::entries::{Books, Entry, Flow, Order, Run};
use dupmill_common::error::Result;
use dupmill_common::threads::Waiter;
use dupmill_worker::{SortingStore, Workspace};

use super::Sorter;

/// Entries in consecutive ranges of an order. Each range can be drained once, by any thread.
pub enum Sorted<'a> {
    /// Those of a sorter.
    Stored(&'a SortingStore),
    /// Those of some runs, as one range. Their ranks and counts add up to these books.
    Runs(Order, Vec<Run>, Books),
}

impl<'a> From<&'a Sorter> for Sorted<'a> {
    fn from(sorter: &'a Sorter) -> Self {
        Self::Stored(&sorter.store)
    }
}

impl Sorted<'_> {
    /// How many ranges there are.
    pub fn ranges(&self) -> usize {
        match self {
            Self::Stored(store) => store.partitions(),
            Self::Runs(..) => 1,
        }
    }

    /// Gives `emit` the entries of one range.
    pub fn drain<F: Flow>(
        &self,
        range: usize,
        workspace: &Workspace,
        waiter: &dyn Waiter,
        mut emit: impl FnMut(&Entry<'_>) -> Result<F>,
    ) -> Result<()> {
        let (order, runs, written) = match self {
            Self::Stored(store) => return store.drain(range, waiter, emit),
            Self::Runs(order, runs, written) => (order, runs, written),
        };
        let (mut books, mut has_stopped) = (Books::default(), false);
        workspace.merge(order, runs.clone(), waiter, |rank, entry| {
            books.enter(rank, entry.count);
            emit(entry).inspect(|flow| has_stopped = flow.is_break())
        })?;
        if has_stopped { Ok(()) } else { written.balance(books, "a range of the output") }
    }
}
