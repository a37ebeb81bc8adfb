//! Writes Parquet again under its notes, a row group at a time: as Parquet, or as JSON Lines.

use std::sync::Mutex;

use dupmill_common::error::Result;
use dupmill_common::threads::lock;

use super::group::RowGroupQueue;
use super::kept_rows::KeptRows;
use super::schema::OutputSchema;
use crate::format::{NoteCursor, Rewrite};
use crate::print::{FooterPart, Marker, NewColumns, Outlet, Piece, Printed};

pub fn rewrite(rewrite: &Rewrite) -> Result<Printed> {
    let Rewrite { layout, context, notes, outlets, .. } = *rewrite;
    let (new_columns, mirrors) = (layout.options.new_columns(), layout.options.mirrors);
    let schemas = [
        start_output(outlets.kept.filter(|_| !mirrors), new_columns, rewrite)?,
        start_output(outlets.removed, NewColumns::default(), rewrite)?,
    ];
    let queue = Mutex::new(RowGroupQueue::new(layout.dataset, context, rewrite.splits.clone()));
    rewrite.in_parallel(|printers, thread| {
        loop {
            thread.check()?;
            let (slot, mut queue) = (thread.slot(), lock(&queue));
            let Some(due) = queue.pop()? else { return Ok(()) };
            slot.queue();
            let (mut room, rows, ends_input) = (due.room(&slot), due.rows(), due.ends_input);
            let charge = room.charge(KeptRows::memory_bytes(rows, notes.details))?;
            let mut cursor = NoteCursor::new(notes.keeps_unnoted, &context.budget);
            let mut kept = KeptRows::new(rows, notes.details);
            match notes.details.cutting {
                Some(_) => cursor.claim(notes, due.positions().end)?,
                None => kept.claim(&due, (notes, &mut cursor), printers, &slot)?,
            }
            drop(queue);

            let mut group = due.open()?;
            let cuts = match notes.details.cutting {
                Some(cutting) => {
                    kept.cut(&group, (cutting, &mut cursor), &mut room, printers, &slot)?
                }
                None => None,
            };
            for (is_kept, schema) in [true, false].into_iter().zip(&schemas) {
                let Some(printer) = printers.side(is_kept) else { continue };
                group.cuts = cuts.filter(|_| is_kept);
                let wanted = |number| kept.is_kept(number) == is_kept;
                if !printer.takes_row_groups() {
                    let (mut counts, mut marker) =
                        (kept.counts.iter().copied(), Marker::new(printer));
                    group.print(&mut room, wanted, |number, json| {
                        if let Some(&mark) = kept.marks.get(number) {
                            return marker.print(json, mark, None, printer, &slot);
                        }
                        let count = counts.next().unwrap_or(1);
                        printer.record(json, count, Some(group.due.line(number)), &slot)
                    })?;
                } else if let Some(schema) = schema {
                    group.copy(&mut room, wanted, &kept, schema, printer, &slot)?;
                } else {
                    let schema = group.mirror_schema(new_columns)?;
                    group.copy(&mut room, wanted, &kept, &schema, printer, &slot)?;
                    printer.hand_over(Piece::Footer(FooterPart::Own(&schema)), &slot)?;
                }
            }
            group.finish()?;
            drop((kept, cursor, charge, room));
            printers.end_stretch(ends_input, slot)?;
        }
    })
}

/// If `outlet` is a Parquet file, gives it the schema for the rows of all inputs, and returns that schema.
fn start_output(
    outlet: Option<Outlet>,
    new_columns: NewColumns,
    rewrite: &Rewrite,
) -> Result<Option<OutputSchema>> {
    let output = match outlet {
        Some(Outlet::File(output)) if output.kind().is_columnar() => output,
        _ => return Ok(None),
    };
    let dataset = rewrite.layout.dataset;
    let table = dataset.output_schema(rewrite.context)?;
    let schema = table.with_added_columns(new_columns, &dataset.input(0).title())?;
    output.put(Piece::Footer(FooterPart::Own(&schema))).map(|()| Some(schema))
}
