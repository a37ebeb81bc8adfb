//! Prints the selected entries, or has the format write the inputs again under them.

use std::ops::Range;
use std::sync::Mutex;

use dupmill_common::entries::{Entry, Order};
use dupmill_common::error::Result;
use dupmill_common::memory::PageHolder;
use dupmill_common::observer::Phase;
use dupmill_common::threads::{in_parallel, join_all, lock, on_this_thread, spawn};
use dupmill_formats::any_format::AnyFormat;
use dupmill_formats::format::{Format, NoteDetails, NoteSource, Rewrite};
use dupmill_formats::input::SplitSummary;
use dupmill_formats::print::{Outlet, Outlets, OutputLayout, Printed, Printer};

use super::note_queue;
use crate::context::Context;
use crate::order::{Sorter, SorterInput};
use crate::spec::JobSpec;
use crate::strategy::{PlanSettings, Strategy};

/// All that printing needs to know.
pub struct Printing<'a> {
    pub format: &'a OutputLayout<'a>,
    pub context: &'a Context,
    /// What the scan found out about every split.
    pub summaries: &'a [SplitSummary],
    /// The splits whose records are printed here, if the inputs are read again.
    pub splits: Range<usize>,
    pub outlets: Outlets<'a>,
}

impl Printing<'_> {
    /// Prints what the `selected` entries stand for.
    /// `positions` are those of the entries, if the collector has kept them apart.
    pub fn print(
        &self,
        job: &JobSpec,
        settings: PlanSettings,
        selected: &Sorter,
        positions: Option<&Sorter>,
    ) -> Result<Printed> {
        if !settings.strategy.returns_text() {
            return self.rewrite(job, selected, settings.strategy, self.outlets);
        }
        let top_positions = Sorter::new(&self.context.workspace, Order::Position, 1);
        let records = match job.top() {
            Some(top) => self.print_top(selected, top, &top_positions)?,
            None => self.outlets.kept.map_or(Ok(0), |kept| self.print_entries(selected, kept))?,
        };
        let mut printed = Printed::default();
        if job.shows_dropped() {
            let others = Outlets { kept: None, ..self.outlets };
            printed = self.rewrite(
                job,
                positions.unwrap_or(&top_positions),
                Strategy::KeepPositions,
                others,
            )?;
        }
        Ok(Printed { records, ..printed })
    }

    /// Reads the splits again, while other threads sort the positions in `noted`. Those are the
    /// positions of the kept records, of the dropped ones, of cuts or of marks, as `strategy` says.
    fn rewrite(
        &self,
        job: &JobSpec,
        noted: &Sorter,
        strategy: Strategy,
        outlets: Outlets,
    ) -> Result<Printed> {
        let (Context { io, workspace }, dataset) = (self.context, self.format.dataset);
        let splits = dataset.counted(self.splits.clone());
        io.observer.start(Phase::Reread, dataset.stored_bytes(splits.clone()));
        let details = NoteDetails {
            counts: self.format.options.with_count
                || matches!(outlets.kept, Some(Outlet::Records(_))),
            verdicts: outlets.audit.is_some(),
            marks: strategy == Strategy::MarkRecords,
            cutting: job.cutting(),
        };
        std::thread::scope(|scope| {
            let (sender, receiver) = note_queue::new(&workspace.cancellation);
            let sorting =
                spawn(scope, move || note_queue::send_all(sender, noted, details, workspace))?;
            let receiver = Mutex::new(receiver);
            let printed = AnyFormat::rewrite(&Rewrite {
                layout: self.format,
                context: io,
                cancellation: &workspace.cancellation,
                splits,
                summaries: self.summaries,
                notes: NoteSource {
                    take_below: &|end, notes| lock(&receiver).take_below(end, notes),
                    details,
                    keeps_unnoted: strategy != Strategy::KeepPositions,
                },
                outlets,
            });
            let printed = printed.and_then(|printed| match lock(&receiver).peek()? {
                Some(position) => Err(dataset.changed_at(position)),
                None => Ok(printed),
            });
            let received = lock(&receiver).received;
            let printed = printed.map(|printed| match strategy {
                Strategy::CutTexts | Strategy::MarkRecords => {
                    Printed { notes: received, ..printed }
                }
                _ => printed,
            });
            drop(receiver);
            join_all(printed, [sorting])
        })
    }

    /// Each thread sorts and formats a range, and then waits for its write slot.
    fn print_entries(&self, entries: &Sorter, outlet: Outlet) -> Result<u64> {
        let Context { io, workspace } = self.context;
        let (layout, ranges) = (workspace.layout(), entries.store.partitions());
        io.observer.start(Phase::Write, Some(ranges as u64));
        // Passing the write slot on costs more than a small range does.
        let has_spilled = workspace.spill.written_bytes() > 0;
        let slots =
            if has_spilled { ranges } else { entries.store.held_bytes() / layout.chunk_bytes };
        let slots = slots.clamp(1, ranges);
        let printed = in_parallel(layout.threads.min(slots), &workspace.cancellation, |thread| {
            let mut printer = Printer::new(self.format.clone(), outlet, 2 * layout.share_bytes);
            while let Some((number, slot)) = thread.next_item_in_order(slots)? {
                for range in number * ranges / slots..(number + 1) * ranges / slots {
                    entries.store.drain(
                        range,
                        &slot,
                        #[inline(always)]
                        |entry| printer.entry(entry, &slot),
                    )?;
                    io.observer.advance(1);
                }
                printer.flush(&slot)?;
                slot.end()?;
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
            entries.drain_top(top, &slot, &mut |entry| {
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
        positions.as_mut().map(SorterInput::finish).transpose()?;
        Ok(printer.map_or(0, |printer| printer.printed))
    }
}
