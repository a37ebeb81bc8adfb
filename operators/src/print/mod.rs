//! The last operation: print what was selected, from its entries or from the inputs.

mod audit;
mod collect;
mod conversion;
mod format;
mod outlet;
mod positions;
mod printer;
mod printers;
mod reread;
#[cfg(feature = "parquet")]
mod rows;
mod style;
mod text;

use std::ops::Range;

use dupmill_common::entries::{Entry, Order};
use dupmill_common::error::Result;
use dupmill_common::observer::Phase;
use dupmill_common::threads::{in_parallel, on_this_thread};
use dupmill_formats::input::SplitSummary;

use crate::context::Context;
use crate::order::Sorter;
use crate::strategy::{Printed, ResultKind};
use printer::Printer;
use reread::reread;

pub use collect::{Collector, CollectorInput, TakesSelected};
pub use format::{Line, RecordFormat};
pub use outlet::{Outlet, Outlets, SharedOutput};

/// All that printing needs to know.
pub struct Printing<'a> {
    pub format: &'a RecordFormat<'a>,
    pub context: &'a Context,
    /// Of every split.
    pub summaries: &'a [SplitSummary],
    /// Those whose records are printed here, if the inputs are read again.
    pub splits: Range<usize>,
    pub outlets: Outlets<'a>,
}

impl Printing<'_> {
    /// Prints what the `selected` entries stand for.
    /// `positions` are those of the entries, if the collector has kept them apart.
    pub fn print(&self, selected: &Sorter, positions: Option<&Sorter>) -> Result<Printed> {
        let RecordFormat { settings, job, .. } = self.format;
        if settings.result_kind != ResultKind::Text {
            return reread(self, selected, settings.result_kind, self.outlets);
        }
        let top_positions = Sorter::new(&self.context.workspace, Order::Position, 1);
        let records = match job.top() {
            Some(top) => self.print_top(selected, top, &top_positions)?,
            None => self.outlets.kept.map_or(Ok(0), |kept| self.print_entries(selected, kept))?,
        };
        let mut printed = Printed::default();
        if job.shows_dropped() {
            let others = Outlets { kept: None, ..self.outlets };
            printed = reread(self, positions.unwrap_or(&top_positions), ResultKind::Kept, others)?;
        }
        Ok(Printed { records, ..printed })
    }

    /// Each thread sorts and formats a range, and then waits for its write slot.
    fn print_entries(&self, entries: &Sorter, outlet: Outlet) -> Result<u64> {
        let Context { io, workspace } = self.context;
        let (layout, ranges) = (workspace.layout(), entries.store.partitions());
        io.observer.start(Phase::Write, Some(ranges as u64));
        let printed = in_parallel(layout.threads.min(ranges), &workspace.cancellation, |thread| {
            let mut printer = Printer::new(self.format.clone(), outlet, 2 * layout.share_bytes);
            while let Some((range, slot)) = thread.next_item_in_order(ranges)? {
                entries.store.drain(
                    range,
                    &slot,
                    #[inline(always)]
                    |entry| printer.entry(entry, &slot),
                )?;
                printer.flush(&slot)?;
                slot.end()?;
                io.observer.advance(1);
            }
            Ok(printer.printed)
        })?;
        Ok(printed.iter().sum())
    }

    /// Stops after `top` keys. For `--removed`, those of their records that are in these splits go to `positions`.
    fn print_top(&self, entries: &Sorter, top: u64, positions: &Sorter) -> Result<u64> {
        let (workspace, dataset) = (&self.context.workspace, self.format.dataset);
        let printer =
            |outlet| Printer::new(self.format.clone(), outlet, workspace.layout().share_bytes);
        let (mut printer, mut positions) =
            (self.outlets.kept.map(printer), self.outlets.removed.map(|_| positions.input()));
        on_this_thread(&workspace.cancellation, |thread| {
            let slot = thread.slot();
            entries.drain_top(top, &slot, |entry| {
                if let Some(positions) = &mut positions
                    && self.splits.contains(&dataset.split_at(entry.position))
                {
                    positions.push(&Entry::new(&[], entry.position))?;
                }
                printer.as_mut().map_or(Ok(()), |printer| printer.entry(entry, &slot))
            })?;
            printer.as_mut().map(|printer| printer.flush(&slot)).transpose()?;
            slot.end()
        })?;
        positions.as_mut().map(|positions| positions.finish()).transpose()?;
        Ok(printer.map_or(0, |printer| printer.printed))
    }
}
