//! Prints each record of a block with its mark.

use dupmill_common::error::{Error, Result};
use dupmill_common::threads::WriteSlot;

use super::own_layout::OwnLayout;
use crate::context::IoContext;
use crate::format::NoteCursor;
use crate::input::Block;
use crate::print::{Marker, Printer, objection_to_members};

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
    let may_be_marked = marker.may_find_own_members(text) || !block.partitions.is_empty();
    let mut position = block.numbered.as_ref().expect("the records are numbered").start;
    let (mut lines, mut row) = (block.records(dataset), Vec::new());
    while let Some(spans) = lines.next_window() {
        for &span in spans {
            if !block.is_regular && !block.is_record(span, dataset) {
                own_layout.map_or(Ok(()), |own| own.print_other_line(span, printer, slot))?;
                continue;
            }
            let mut record = span.of(text);
            if converts_rows {
                record = block.printed((record, span.start), &mut row, dataset, context)?;
            }
            if may_be_marked && let Some(problem) = objection_to_members(record) {
                let place = block.place(span.start, dataset);
                return Err(Error::data(dataset.describe(place, &context.storage), problem));
            }
            let end = own_layout.map(|own| own.end_of(span));
            marker.print(record, notes.take_mark(position), end, printer, slot)?;
            position += 1;
        }
    }
    Ok(())
}
