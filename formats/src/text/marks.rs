//! Prints each record of a block with its mark.

use dupmill_common::error::{Error, Result};
use dupmill_common::threads::WriteSlot;

use super::own_layout::OwnLayout;
use crate::context::IoContext;
use crate::format::NoteCursor;
use crate::input::Block;
use crate::print::{Marker, Printer, objection_to_members};

const LONG_ROW: &str = "the row has more cells than the header, so its marks would land in the wrong columns; \
    put quotes around the cell that holds a separator";

/// The records of `block` must have been numbered.
pub(super) fn print_marked_block(
    block: &Block,
    notes: &mut NoteCursor,
    printer: &mut Printer,
    context: &IoContext,
    slot: &WriteSlot,
) -> Result<()> {
    let layout = &printer.layout.clone();
    let (dataset, text, own_layout) = (layout.dataset, block.text(), OwnLayout::of(block, layout));
    let (mut marker, converts_rows) =
        (Marker::new(printer), block.converts_rows() && !layout.options.mirrors);
    if block.is_regular && !block.converts_rows() {
        marker.expect_full_rows_of(block.csv.as_deref());
    }
    let may_have_fields = marker.may_find_own_members(text) || !block.partitions.is_empty();
    let table = block.csv.as_deref().filter(|_| !block.is_regular);
    let mut position = block.numbered.as_ref().expect("the records are numbered").start;
    let (mut lines, mut row) = (block.records(dataset), Vec::new());
    while let Some(spans) = lines.next_window() {
        for &span in spans {
            if !block.is_regular && !block.is_record(span, dataset) {
                own_layout.map_or(Ok(()), |own| own.print_other_line(span, printer, slot))?;
                continue;
            }
            let mut record = span.of(text);
            let refuse = |problem| {
                let place = dataset.describe(block.place(span.start, dataset), &context.storage);
                Err(Error::data(place, problem))
            };
            if table.is_some_and(|table| table.is_longer_than_header(record)) {
                return refuse(LONG_ROW.to_owned());
            }
            if converts_rows {
                record = block.printed((record, span.start), &mut row, dataset, context)?;
            }
            if may_have_fields && let Some(problem) = objection_to_members(record) {
                return refuse(problem);
            }
            let end = own_layout.map(|own| own.end_of(span));
            marker.print(record, notes.take_mark(position), end, printer, slot)?;
            position += 1;
        }
    }
    Ok(())
}
