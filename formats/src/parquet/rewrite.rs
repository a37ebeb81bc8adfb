//! Writes Parquet again under its notes, a row group at a time: as Parquet, or as JSON Lines.

use std::sync::Mutex;

use dupmill_common::entries::Reason;
use dupmill_common::error::Result;
use dupmill_common::threads::{WriteSlot, lock};

use super::group::{DueGroup, RowGroupQueue};
use super::schema::OutputSchema;
use crate::format::{Note, NoteCursor, NoteSource, Rewrite};
use crate::print::{FooterPart, Outlet, Piece, PrintOptions, Printed, Printers};

/// The notes of so many rows are claimed at once.
const CLAIMED_ROWS: usize = 4096;

pub fn rewrite(rewrite: &Rewrite) -> Result<Printed> {
    let Rewrite { layout, context, notes, outlets, .. } = *rewrite;
    let PrintOptions { with_count, locate, mirrors, .. } = layout.options;
    let schemas = [
        start_output(outlets.kept.filter(|_| !mirrors), with_count, locate, rewrite)?,
        start_output(outlets.removed, false, false, rewrite)?,
    ];
    let queue = Mutex::new(RowGroupQueue::new(layout.dataset, context, rewrite.splits.clone()));
    rewrite.in_parallel(|printers, thread| {
        loop {
            thread.check()?;
            let (slot, mut queue) = (thread.slot(), lock(&queue));
            let Some(due) = queue.pop()? else { return Ok(()) };
            slot.queue();
            let (mut room, rows, ends_input) = (due.room(&slot), due.rows(), due.ends_input);
            let counted_rows = if notes.details.counts { rows } else { 0 };
            let charge = room.charge(rows / 8 + counted_rows.saturating_mul(size_of::<u64>()))?;
            let kept = KeptRows::claim(&due, notes, printers, &slot)?;
            drop(queue);

            let group = due.open()?;
            for (is_kept, schema) in [true, false].into_iter().zip(&schemas) {
                let Some(printer) = printers.side(is_kept) else { continue };
                let wanted = |number| kept.is_kept(number) == is_kept;
                if !printer.takes_row_groups() {
                    let mut counts = kept.counts.iter().copied();
                    group.print(&mut room, wanted, |number, json| {
                        let count = counts.next().unwrap_or(1);
                        printer.record(json, count, Some(group.due.line(number)), &slot)
                    })?;
                } else if let Some(schema) = schema {
                    group.copy(&mut room, wanted, &kept.counts, schema, printer, &slot)?;
                } else {
                    let schema = group.mirror_schema(with_count, locate)?;
                    group.copy(&mut room, wanted, &kept.counts, &schema, printer, &slot)?;
                    printer.hand_over(Piece::Footer(FooterPart::Own(&schema)), &slot)?;
                }
            }
            group.finish()?;
            drop((kept, charge, room));
            printers.end_stretch(ends_input, slot)?;
        }
    })
}

/// If `outlet` is a Parquet file, gives it the schema for the rows of all inputs, and returns that schema.
fn start_output(
    outlet: Option<Outlet>,
    with_count: bool,
    locate: bool,
    rewrite: &Rewrite,
) -> Result<Option<OutputSchema>> {
    let output = match outlet {
        Some(Outlet::File(output)) if output.kind().is_columnar() => output,
        _ => return Ok(None),
    };
    let dataset = rewrite.layout.dataset;
    let table = dataset.output_schema(rewrite.context)?;
    let schema = table.with_added_columns(with_count, locate, &dataset.input(0).title())?;
    output.put(Piece::Footer(FooterPart::Own(&schema))).map(|()| Some(schema))
}

/// The notes of one row group, in a form that can be gone through once for each column.
struct KeptRows {
    /// A bit for each row, which is set if the row is kept.
    bits: Vec<u64>,
    /// One for each kept row, if counts are printed.
    counts: Vec<u64>,
}

impl KeptRows {
    /// Claims the notes of `group`, and tells the audit of the dropped rows.
    fn claim(
        group: &DueGroup,
        source: NoteSource,
        printers: &mut Printers,
        slot: &WriteSlot,
    ) -> Result<Self> {
        let (rows, first, has_counts) =
            (group.rows(), group.positions().start, source.details.counts);
        let counts = Vec::with_capacity(if has_counts { rows } else { 0 });
        let (mut kept, mut notes) = (
            Self { bits: vec![0; rows.div_ceil(64)], counts },
            NoteCursor::new(source.keeps_unnoted),
        );
        for (number, position) in (0..rows).zip(first..) {
            if number % CLAIMED_ROWS == 0 {
                (source.take_below)(
                    first + rows.min(number + CLAIMED_ROWS) as u64,
                    notes.refill(),
                )?;
            }
            match if notes.peek() == Some(position) { notes.take() } else { notes.unnoted() } {
                Note::Keep { count } => {
                    kept.bits[number / 64] |= 1 << (number % 64);
                    kept.counts.extend(has_counts.then_some(count));
                }
                Note::Drop(verdict) => {
                    printers.explain(group.line(number), verdict, Reason::Missing, slot)?
                }
            }
        }
        Ok(kept)
    }

    fn is_kept(&self, number: usize) -> bool {
        self.bits[number / 64] >> (number % 64) & 1 != 0
    }
}
