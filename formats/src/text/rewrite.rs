//! Writes text again under its notes, a stretch at a time.

use dupmill_common::entries::Reason;
use dupmill_common::error::Result;
use dupmill_common::threads::WriteSlot;
use dupmill_keys::{Span, is_blank};

use super::cutter::RecordCutter;
use super::marks::print_marked_block;
use super::own_layout::OwnLayout;
use crate::context::IoContext;
use crate::format::{Note, NoteCursor, Rewrite};
use crate::input::{Block, OrderedReader, ReadMode};
use crate::print::{Line, OutputLayout, Printed, Printer, Printers};

pub fn rewrite(rewrite: &Rewrite) -> Result<Printed> {
    let Rewrite { layout, context, notes: source, .. } = *rewrite;
    let (dataset, splits) = (layout.dataset, rewrite.splits.clone());
    // Lines are numbered only if a split is read from its start.
    let numbers_lines = layout.options.locate || source.details.verdicts || source.details.marks;
    let mode = if numbers_lines { ReadMode::Sequential } else { ReadMode::Parallel };
    let (earlier, record_bytes) =
        (&rewrite.summaries[splits.clone()], source.details.record_bytes());
    let reader = OrderedReader::new(dataset.pass(context, splits, mode), earlier, record_bytes);
    let printed = rewrite.in_parallel(|printers, thread| {
        let (mut notes, mut buffer) =
            (NoteCursor::new(source.keeps_unnoted, &context.budget), Vec::new());
        let mut cutter = source.details.cutting.map(|it| RecordCutter::new(it, dataset, context));
        loop {
            thread.check()?;
            let slot = thread.slot();
            let mut block = Block::new(&slot, buffer);
            let Some(mut stretch) =
                reader.next_stretch(&slot, &mut block, |end| notes.claim(source, end))?
            else {
                return Ok(());
            };
            printers.start_stretch(stretch.split, stretch.starts_input, &slot)?;
            while !block.text().is_empty() || stretch.refill(&mut block)? {
                match printers.kept.as_mut().filter(|_| source.details.marks) {
                    Some(printer) => {
                        print_marked_block(&block, &mut notes, printer, context, &slot)?
                    }
                    None => print_block(
                        &block,
                        &[],
                        (&mut notes, cutter.as_mut()),
                        printers,
                        (layout, context),
                        &slot,
                    )?,
                }
                cutter.iter_mut().for_each(RecordCutter::shrink);
                block.clear();
            }
            if let Some(position) = notes.peek() {
                return Err(dataset.changed_at(position));
            }
            buffer = block.into_buffer();
            printers.end_stretch(stretch.ends_input, slot)?;
        }
    })?;
    reader.finish(earlier).map(|_| printed)
}

/// Prints the records without a note, of a `text` at `base` whose records have these `starts`.
fn copy_unnoted(
    (text, base): (&[u8], u64),
    starts: &[u32],
    notes: &mut NoteCursor,
    kept: &mut Printer,
    slot: &WriteSlot,
) -> Result<()> {
    let start_of = |record: usize| starts.get(record).map_or(text.len(), |&start| start as usize);
    let mut first = 0;
    while first < starts.len() {
        let noted = notes.peek().map_or(u64::MAX, |position| position - base);
        let records =
            starts[first..].iter().take_while(|&&start| u64::from(start) != noted).count();
        if records > 0 {
            kept.records(&text[start_of(first)..start_of(first + records)], records, slot)?;
        }
        first += records + 1;
        if first <= starts.len() {
            notes.take();
        }
    }
    Ok(())
}

/// Goes from one noted record to the next. The records in between are looked at only if they are printed.
///
/// `starts` are where the block's records start, if that is known and the block holds nothing else.
/// Notes that are cuts come with a `cutter`.
pub(super) fn print_block(
    block: &Block,
    starts: &[u32],
    (notes, mut cutter): (&mut NoteCursor, Option<&mut RecordCutter>),
    printers: &mut Printers,
    (layout, context): (&OutputLayout, &IoContext),
    slot: &WriteSlot,
) -> Result<()> {
    let dataset = layout.dataset;
    let (rules, text, base) = (&dataset.rules, block.text(), block.position(dataset));
    let (mut line_counter, mut row) = (block.line_counter(dataset), Vec::new());
    let own_layout = printers.kept.as_ref().and_then(|kept| OwnLayout::of(block, &kept.layout));
    let terminator = [rules.terminator];
    let last_end = own_layout.map_or(&terminator[..], |own| own.last_end);
    let mut print = |printers: &mut Printers, span: Span, note: Note| {
        let lines_before = line_counter.as_mut().filter(|_| printers.numbers_lines);
        let line =
            lines_before.map(|count| Line { split: block.split, lines_before: count(span.start) });
        let (mut record, mut count) = (span.of(text), 1);
        let is_kept = match note {
            Note::Keep { count: records } => {
                count = records;
                true
            }
            Note::Drop(verdict) => {
                if let Some(line) = line {
                    let is_skipped = rules.skip_empty && is_blank(record);
                    let skipped =
                        if is_skipped { rules.reason_to_skip_blanks() } else { Reason::Missing };
                    printers.explain(line, verdict, skipped, slot)?;
                }
                false
            }
            Note::Cut(cuts) => {
                let cutter = cutter.as_mut().expect("cuts come with a cutter");
                let edited = cutter.cut(block, span, cuts.ranges)?;
                printers.explain_cuts(line, &cuts, edited.is_some(), slot)?;
                record = edited.unwrap_or(record);
                edited.is_some()
            }
        };
        let Some(printer) = printers.side(is_kept) else { return Ok(()) };
        if !printer.layout.options.mirrors {
            record = block.printed((record, span.start), &mut row, dataset, context)?;
        }
        match own_layout.filter(|_| is_kept) {
            Some(own) => printer.record_with_end(record, own.end_of(span), count, line, slot),
            None => printer.record(record, count, line, slot),
        }
    };
    let keeps_others = notes.keeps_unnoted;
    let audits_others = !keeps_others && printers.has_audit();
    // Records that end as they are printed are copied many at once. If every line is a record, none is looked at.
    let has_only_records = rules.key.passes_over_nothing();
    let ends_fit = |others: &Printer| match others.layout.style {
        Some(_) => own_layout.is_some(),
        None => rules.raw || memchr::memchr(b'\r', text).is_none(),
    };
    let copies_records = !audits_others
        && (has_only_records || !block.converts_rows())
        && printers.side(keeps_others).is_some_and(|others| others.is_plain() && ends_fit(others));
    let has_all_ends = !starts.is_empty() && text.ends_with(&terminator);
    if keeps_others && copies_records && has_all_ends && printers.removed.is_none() {
        let kept = printers.kept.as_mut().expect("it copies records");
        return copy_unnoted((text, base), starts, notes, kept, slot);
    }
    let keeps_comments = own_layout.is_some() && !has_only_records;

    let mut done = 0;
    loop {
        let position = notes.peek().filter(|&position| position < base + text.len() as u64);
        let start = match position.map(|position| (position, position.checked_sub(base))) {
            None => text.len() as u32,
            Some((_, Some(start))) if start >= done.into() => start as u32,
            Some((position, _)) => return Err(dataset.changed_at(position)),
        };
        match printers.side(keeps_others) {
            _ if done == start => {}
            Some(others) if copies_records && has_only_records => {
                let last_end = if keeps_others { last_end } else { &terminator };
                others.lines(&text[done as usize..start as usize], last_end, slot)?
            }
            None if !audits_others && !keeps_comments => {}
            _ => {
                let mut records = block.records_in(done..start, dataset);
                let is_record = |span: &Span| block.is_record(*span, dataset);
                while let Some(mut spans) = records.next_window() {
                    // The last record may lack its line end, so it is left to the loop below.
                    if let [copied @ .., last] = spans
                        && let Some(others) = printers.side(keeps_others).filter(|_| copies_records)
                        && copied.iter().all(is_record)
                    {
                        let (start, end) = (spans[0].start as usize, last.start as usize);
                        others.records(&text[start..end], copied.len(), slot)?;
                        spans = std::slice::from_ref(last);
                    }
                    for &span in spans {
                        if is_record(&span) {
                            print(printers, span, notes.unnoted())?;
                        } else if let (Some(own), Some(kept)) = (own_layout, &mut printers.kept) {
                            own.print_other_line(span, kept, slot)?;
                        }
                    }
                }
            }
        }
        if position.is_none() {
            return Ok(());
        }
        let (span, next) = block.record_at(start, dataset);
        print(printers, span, notes.take())?;
        done = next;
    }
}
