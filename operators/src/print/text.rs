//! Prints the records of text by position, a stretch at a time.

use dupmill_common::entries::{Reason, Verdict};
use dupmill_common::error::{Error, Result};
use dupmill_common::threads::{JobThread, WriteSlot, lock};
use dupmill_formats::context::IoContext;
use dupmill_formats::input::{Block, Dataset, OrderedReader, ReadMode};
use dupmill_keys::{Span, is_blank};

use super::format::Line;
use super::positions::Positions;
use super::printer::Printer;
use super::printers::Printers;
use super::reread::Reread;
use super::style::Style;
use super::{Printed, Printing};
use crate::strategy::ResultKind;

/// Returns what each thread has printed.
pub fn print(reread: &Reread) -> Result<Vec<Printed>> {
    let Printing { format, context, summaries, .. } = *reread.printing;
    let (dataset, splits, io) = (format.dataset, reread.splits.clone(), &context.io);
    // Lines are numbered only if a split is read from its start.
    let numbers_lines = format.locate || reread.columns.verdicts;
    let mode = if numbers_lines { ReadMode::Sequential } else { ReadMode::Parallel };
    let (earlier, record_bytes) = (&summaries[splits.clone()], reread.columns.record_bytes());
    let reader = OrderedReader::new(dataset, io, splits, earlier, mode, record_bytes);
    let printed = context.workspace.in_parallel(|thread| {
        let (printers, positions) =
            (Printers::new(reread.printing, reread.outlets), Positions::default());
        PositionFilter { dataset, io, reread, printers, positions, passed: 0 }.run(&reader, thread)
    })?;
    reader.finish().map(|()| printed)
}

/// The error for finding that no record starts at `position` any longer.
pub fn changed(dataset: &Dataset, position: u64) -> Error {
    dataset.input(dataset.split_at(position)).changed()
}

/// What becomes of a record.
#[derive(Clone, Copy)]
enum Fate {
    Kept { count: u64 },
    Dropped(Option<Verdict>),
}

/// One thread's means to share records out by their positions.
struct PositionFilter<'a> {
    dataset: &'a Dataset,
    io: &'a IoContext,
    reread: &'a Reread<'a>,
    printers: Printers<'a>,
    /// Those in the current stretch, and how many of them it has passed.
    positions: Positions,
    passed: usize,
}

impl PositionFilter<'_> {
    /// Prints stretch after stretch.
    fn run(mut self, reader: &OrderedReader, thread: &mut JobThread) -> Result<Printed> {
        let mut buffer = Vec::new();
        loop {
            thread.check()?;
            self.positions.clear();
            self.passed = 0;
            let slot = thread.slot();
            let mut block = Block::new(&slot, buffer);
            let claim = |end| lock(self.reread.positions).take_below(end, &mut self.positions);
            let Some(mut stretch) = reader.next_stretch(&slot, &mut block, claim)? else {
                return Ok(self.printers.printed());
            };
            self.printers.start_stretch(stretch.split, stretch.starts_input, &slot)?;
            while !block.text().is_empty() || stretch.refill(&mut block)? {
                self.print_block(&block, &slot)?;
                block.clear();
            }
            if let Some(&position) = self.positions.positions.get(self.passed) {
                return Err(changed(self.dataset, position));
            }
            buffer = block.into_buffer();
            self.printers.end_stretch(stretch.ends_input, slot)?;
        }
    }

    /// Goes from one listed record to the next. The others, in between, are looked at only if they are printed.
    fn print_block(&mut self, block: &Block, slot: &WriteSlot) -> Result<()> {
        let Self {
            dataset,
            io,
            printers,
            positions: Positions { positions, counts, verdicts },
            ..
        } = self;
        let (rules, text, base) = (&dataset.rules, block.text(), block.position(dataset));
        let (mut line_counter, mut row) = (block.line_counter(dataset), Vec::new());
        let own_style = printers
            .kept
            .as_ref()
            .and_then(|kept| kept.format.style)
            .filter(|_| dataset.keeps_layout_of(block.split));
        // A last line without a line end stays so, unless the records of another input follow it.
        let is_last_input = self.reread.printing.format.mirrors
            || dataset.splits[block.split].input + 1 == dataset.files.counted().len();
        let terminator = [rules.terminator];
        let last_end = own_style
            .map_or(&terminator[..], |style| if is_last_input { b"" } else { style.line_end });
        let own_end = |span: Span, style: Style| match &text[span.end as usize..] {
            [] => last_end,
            end @ [b'\r', ..] => style.as_written(&end[..2]),
            end => style.as_written(&end[..1]),
        };
        let mut print = |printers: &mut Printers, span: Span, fate| {
            let lines_before = line_counter.as_mut().filter(|_| printers.numbers_lines());
            let line = lines_before
                .map(|count| Line { split: block.split, lines_before: count(span.start) });
            let (printer, count) = match fate {
                Fate::Kept { count } => (&mut printers.kept, count),
                Fate::Dropped(verdict) => {
                    if let Some(line) = line {
                        let is_skipped = rules.skip_empty && is_blank(span.of(text));
                        let skipped = if is_skipped {
                            rules.reason_to_skip_blanks()
                        } else {
                            Reason::Missing
                        };
                        printers.explain(line, verdict, skipped, slot)?;
                    }
                    (&mut printers.removed, 1)
                }
            };
            let Some(printer) = printer else { return Ok(()) };
            let record = if printer.format.mirrors {
                span.of(text)
            } else {
                block.printed(span, &mut row, dataset, io)?
            };
            match own_style.filter(|_| matches!(fate, Fate::Kept { .. })) {
                Some(style) => {
                    printer.record_with_end(record, own_end(span, style), count, line, slot)
                }
                None => printer.record(record, count, line, slot),
            }
        };
        let keeps_others = self.reread.result_kind == ResultKind::Dropped;
        let others_fate = if keeps_others { Fate::Kept { count: 1 } } else { Fate::Dropped(None) };
        let audits_others = !keeps_others && self.reread.columns.verdicts;
        // If every line is a record, and ends as it is printed, many can be copied at once.
        let has_only_records = rules.key.passes_over_nothing();
        let ends_fit = |others: &Printer| match others.format.style {
            Some(_) => own_style.is_some(),
            None => rules.raw || memchr::memchr(b'\r', text).is_none(),
        };
        let copies_lines = has_only_records
            && !audits_others
            && printers
                .side(keeps_others)
                .is_some_and(|others| others.is_plain() && ends_fit(others));
        let keeps_comments = own_style.is_some() && !has_only_records;

        let mut done = 0;
        loop {
            let position =
                positions.get(self.passed).filter(|&&position| position < base + text.len() as u64);
            let start = match position.map(|&position| (position, position.checked_sub(base))) {
                None => text.len() as u32,
                Some((_, Some(start))) if start >= done.into() => start as u32,
                Some((position, _)) => return Err(changed(dataset, position)),
            };
            match printers.side(keeps_others) {
                _ if done == start => {}
                Some(others) if copies_lines => {
                    let last_end = if keeps_others { last_end } else { &terminator };
                    others.lines(&text[done as usize..start as usize], last_end, slot)?
                }
                None if !audits_others && !keeps_comments => {}
                _ => {
                    let mut records = block.records_in(done..start, dataset);
                    while let Some(spans) = records.next_window() {
                        for &span in spans {
                            let line = span.of(text);
                            if !rules.key.passes_over(line, block.csv.as_deref()) {
                                print(printers, span, others_fate)?;
                            } else if let (Some(style), Some(kept)) =
                                (own_style, &mut printers.kept)
                                && (rules.key.is_comment(line)
                                    || (is_blank(line) && !rules.skip_empty))
                            {
                                kept.put_encoded(&[line, own_end(span, style)], slot)?;
                            }
                        }
                    }
                }
            }
            if position.is_none() {
                return Ok(());
            }
            let (span, next) = block.record_at(start, dataset);
            let fate = match verdicts.get(self.passed).copied().flatten() {
                None if !keeps_others => {
                    Fate::Kept { count: counts.get(self.passed).copied().unwrap_or(1) }
                }
                verdict => Fate::Dropped(verdict),
            };
            print(printers, span, fate)?;
            (done, self.passed) = (next, self.passed + 1);
        }
    }
}
