//! Prints the rows of Parquet by position, a row group at a time: as Parquet, or as JSON Lines.

use std::sync::Mutex;

use dupmill_common::entries::Reason;
use dupmill_common::error::Result;
use dupmill_common::threads::{WriteSlot, lock};
use dupmill_formats::input::{DueGroup, OutputSchema, Room, RowGroup, RowGroupQueue, RowNotes};
use dupmill_formats::output::{FooterPart, Piece};

use super::format::Line;
use super::positions::Positions;
use super::printer::Printer;
use super::printers::Printers;
use super::reread::Reread;
use super::{Outlet, Printed, Printing};
use crate::strategy::ResultKind;

/// The positions of so many rows are taken at once.
const CLAIMED_ROWS: usize = 4096;

/// Returns what each thread has printed.
pub fn print(reread: &Reread) -> Result<Vec<Printed>> {
    let Printing { format, context, .. } = *reread.printing;
    let single_outputs = [reread.outlets.kept.filter(|_| !format.mirrors), reread.outlets.removed];
    // The schemas of the kept rows and of the others, where all go to one Parquet output.
    let mut schemas = [None, None];
    for ((outlet, schema), is_kept) in
        single_outputs.into_iter().zip(&mut schemas).zip([true, false])
    {
        if let Some(Outlet::File(output)) = outlet.filter(|outlet| outlet.is_parquet()) {
            let (table, title) =
                (format.dataset.output_schema(&context.io)?, format.dataset.input(0).title());
            let schema = schema.insert(table.with_notes(
                is_kept && format.with_count,
                is_kept && format.locate,
                &title,
            )?);
            output.put(Piece::Footer(FooterPart::Schema(schema)))?;
        }
    }
    let queue = Mutex::new(RowGroupQueue::new(format.dataset, &context.io, reread.splits.clone()));
    context.workspace.in_parallel(|thread| {
        let mut printers = Printers::new(reread.printing, reread.outlets);
        loop {
            thread.check()?;
            let (slot, mut queue) = (thread.slot(), lock(&queue));
            let Some(due) = queue.pop()? else { return Ok(printers.printed()) };
            slot.queue();
            let (mut room, rows, ends_input) = (due.room(&slot), due.rows(), due.ends_input);
            let counted_rows = if reread.columns.counts { rows } else { 0 };
            let charge = room.charge(rows / 8 + counted_rows.saturating_mul(size_of::<u64>()))?;
            let fates = Fates::claim(&due, reread, &mut printers, &slot)?;
            drop(queue);

            let group = due.open()?;
            for (is_kept, schema) in [true, false].into_iter().zip(&schemas) {
                let Some(printer) = printers.side(is_kept) else { continue };
                match schema {
                    _ if !printer.is_parquet() => {
                        fates.print(&group, is_kept, &mut room, printer, &slot)?
                    }
                    Some(model) => fates.copy(&group, is_kept, model, &mut room, printer, &slot)?,
                    None => {
                        let schema = group.mirror_schema(format.with_count, format.locate)?;
                        fates.copy(&group, is_kept, &schema, &mut room, printer, &slot)?;
                        printer.hand_over(Piece::Footer(FooterPart::Schema(&schema)), &slot)?;
                    }
                }
            }
            group.finish()?;
            drop((fates, charge, room));
            printers.end_stretch(ends_input, slot)?;
        }
    })
}

/// Where the row with this `number` in `group` is.
fn line(group: &DueGroup, number: usize) -> Line {
    Line { split: group.split, lines_before: group.rows_before() + number as u64 }
}

/// What becomes of the rows of one row group.
struct Fates {
    /// A bit for each row, which is set if it is kept.
    kept: Vec<u64>,
    /// One for each kept row, if counts are printed.
    counts: Vec<u64>,
}

impl Fates {
    /// Takes the positions of the rows of `group`. The audit needs no more than that.
    fn claim(
        group: &DueGroup,
        reread: &Reread,
        printers: &mut Printers,
        slot: &WriteSlot,
    ) -> Result<Self> {
        let (rows, first) = (group.rows(), group.positions().start);
        let counts = Vec::with_capacity(if reread.columns.counts { rows } else { 0 });
        let (mut fates, mut claimed) =
            (Self { kept: vec![0; rows.div_ceil(64)], counts }, Positions::default());
        for start in (0..rows).step_by(CLAIMED_ROWS) {
            let (end, mut passed) = (rows.min(start + CLAIMED_ROWS), 0);
            claimed.clear();
            lock(reread.positions).take_below(first + end as u64, &mut claimed)?;
            for number in start..end {
                let is_listed = claimed.positions.get(passed) == Some(&(first + number as u64));
                let verdict = claimed.verdicts.get(passed).filter(|_| is_listed).copied().flatten();
                if verdict.is_none() && is_listed != (reread.result_kind == ResultKind::Dropped) {
                    fates.kept[number / 64] |= 1 << (number % 64);
                    fates.counts.extend(claimed.counts.get(passed));
                } else {
                    printers.explain(line(group, number), verdict, Reason::Missing, slot)?;
                }
                passed += usize::from(is_listed);
            }
        }
        Ok(fates)
    }

    fn is_kept(&self, number: usize) -> bool {
        self.kept[number / 64] >> (number % 64) & 1 != 0
    }

    /// Prints the rows that are `kept`, or the others, as JSON.
    fn print(
        &self,
        group: &RowGroup,
        kept: bool,
        room: &mut Room,
        printer: &mut Printer,
        slot: &WriteSlot,
    ) -> Result<()> {
        let mut counts = self.counts.iter().copied();
        group.print(
            room,
            |number| self.is_kept(number) == kept,
            |number, json| {
                let count = counts.next().unwrap_or(1);
                printer.record(json, count, Some(line(&group.due, number)), slot)
            },
        )
    }

    /// Writes them as a row group of a file with the schema `model`.
    fn copy(
        &self,
        group: &RowGroup,
        kept: bool,
        model: &OutputSchema,
        room: &mut Room,
        printer: &mut Printer,
        slot: &WriteSlot,
    ) -> Result<()> {
        let wanted = |number| self.is_kept(number) == kept;
        let format = printer.format.clone();
        let location = |number| format.location(line(&group.due, number));
        let notes = RowNotes {
            counts: format.with_count.then_some(&self.counts),
            location: format.locate.then_some(&location),
        };
        let Some(encoded) =
            group.copy(room, wanted, (model, notes), |bytes| printer.put(bytes, slot))?
        else {
            return Ok(());
        };
        printer.printed += encoded.rows();
        printer.hand_over(Piece::Footer(FooterPart::RowGroup(&encoded)), slot)
    }
}
