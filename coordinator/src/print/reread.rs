//! Prints records by position: reads the inputs again, on all threads, a stretch at a time.

use std::sync::Mutex;

use dupmill_common::error::{Error, Result};
use dupmill_common::threads::{JobThread, Turn, join_all, lock, spawn};
use dupmill_records::context::IoContext;
use dupmill_records::input::{Block, Dataset, OrderedReader, ReadMode};
use dupmill_records::key::Span;
use dupmill_records::observer::Phase;

use super::format::Line;
use super::positions::{self, PositionReceiver, Positions};
use super::printer::Printer;
use super::{Outlet, Outlets, Printing};
use crate::order::Sorter;
use crate::plan::Listed;

/// Shares the records of the splits out among `outlets`: those at the positions in `sorted` are the
/// kept or the dropped ones, as `listed` says. Returns how many the main output got.
pub fn reread(
    printing: &Printing,
    sorted: &Sorter,
    listed: Listed,
    outlets: Outlets,
) -> Result<u64> {
    let Printing { format, context, summaries, .. } = *printing;
    let (dataset, workspace) = (format.dataset, &context.workspace);
    let splits = dataset.counted(printing.splits.clone());
    context.io.observer.start(Phase::Reread, dataset.stored_bytes(splits.clone()));
    // Lines are numbered only if a split is read from its start.
    let mode = if format.locate { ReadMode::Sequential } else { ReadMode::Parallel };
    let reader = OrderedReader::new(dataset, &context.io, splits.clone(), &summaries[splits], mode);
    let with_counts = format.with_count || matches!(outlets.kept, Some(Outlet::Records(_)));
    let (bare, share_bytes) = (&format.bare(), context.layout().share_bytes);
    let new_filter = || PositionFilter {
        dataset,
        io: &context.io,
        listed,
        kept: outlets.kept.map(|outlet| Printer::new(format, outlet, share_bytes)),
        removed: outlets.removed.map(|outlet| Printer::new(bare, outlet, share_bytes)),
        positions: Positions::default(),
        passed: 0,
    };

    let (printed, _) = std::thread::scope(|scope| {
        let (sender, receiver) = positions::queue(workspace);
        let sorting = spawn(scope, move || sender.send_all(sorted, with_counts))?;
        let receiver = Mutex::new(receiver);
        let printed = workspace.in_parallel(|thread| new_filter().run(&reader, &receiver, thread));
        let printed = printed.and_then(|printed| match lock(&receiver).peek()? {
            Some(position) => Err(changed(dataset, position)),
            None => Ok(printed.iter().sum()),
        });
        drop(receiver);
        join_all(printed, [sorting])
    })?;
    reader.finish().map(|()| printed)
}

/// The error for finding that no record starts at `position` any longer.
fn changed(dataset: &Dataset, position: u64) -> Error {
    dataset.input(dataset.split_at(position)).changed()
}

/// One thread's means to share records out by their positions.
struct PositionFilter<'a> {
    dataset: &'a Dataset,
    io: &'a IoContext,
    listed: Listed,
    kept: Option<Printer<'a>>,
    removed: Option<Printer<'a>>,
    /// Those in the current stretch, and how many of them it has passed.
    positions: Positions,
    passed: usize,
}

impl PositionFilter<'_> {
    /// Prints stretch after stretch, and returns how many records it gave the main output.
    fn run(
        mut self,
        reader: &OrderedReader,
        receiver: &Mutex<PositionReceiver>,
        thread: &mut JobThread,
    ) -> Result<u64> {
        let mut buffer = Vec::new();
        loop {
            thread.check()?;
            self.positions.positions.clear();
            self.positions.counts.clear();
            self.passed = 0;
            let turn = thread.turn();
            let mut block = Block::new(&turn, buffer);
            let claim = |end| lock(receiver).take_below(end, &mut self.positions);
            let Some(mut stretch) = reader.next_stretch(&turn, &mut block, claim)? else {
                return Ok(self.kept.map_or(0, |kept| kept.printed));
            };
            while !block.text().is_empty() || stretch.refill(&mut block)? {
                self.print_block(&block, &turn)?;
                block.clear();
            }
            if let Some(&position) = self.positions.positions.get(self.passed) {
                return Err(changed(self.dataset, position));
            }
            buffer = block.into_buffer();
            self.kept
                .iter_mut()
                .chain(&mut self.removed)
                .try_for_each(|printer| printer.flush(&turn))?;
            turn.end()?;
        }
    }

    /// Goes from one listed record to the next. The others, in between, are looked at only if they are printed.
    fn print_block(&mut self, block: &Block, turn: &Turn) -> Result<()> {
        let Self { dataset, io, positions: Positions { positions, counts }, .. } = self;
        let (mut listed, mut others) = match self.listed {
            Listed::Dropped => (self.removed.as_mut(), self.kept.as_mut()),
            _ => (self.kept.as_mut(), self.removed.as_mut()),
        };
        let (rules, text, base) = (&dataset.rules, block.text(), block.position(dataset));
        let (mut line_counter, mut row) = (block.line_counter(dataset), Vec::new());
        let mut print = |printer: &mut Printer, span: Span, count| {
            let lines_before =
                line_counter.as_mut().filter(|_| printer.locates()).map(|count| count(span.start));
            let line = lines_before.map(|lines_before| Line { split: block.split, lines_before });
            printer.record(block.printed(span, &mut row, dataset, io)?, count, line, turn)
        };
        // If every line is a record, and ends as it is printed, many can be copied at once.
        let copies_lines = others.as_ref().is_some_and(|others| others.is_plain())
            && rules.key.passes_over_nothing()
            && (rules.raw || memchr::memchr(b'\r', text).is_none());

        let mut done = 0;
        loop {
            let position =
                positions.get(self.passed).filter(|&&position| position < base + text.len() as u64);
            let start = match position.map(|&position| (position, position.checked_sub(base))) {
                None => text.len() as u32,
                Some((_, Some(start))) if start >= done.into() => start as u32,
                Some((position, _)) => return Err(changed(dataset, position)),
            };
            let gap = done..start;
            match others.as_mut().filter(|_| !gap.is_empty()) {
                Some(others) if copies_lines => {
                    others.lines(&text[gap.start as usize..gap.end as usize], turn)?
                }
                Some(others) => {
                    let mut records = block.records_in(gap, dataset);
                    while let Some(spans) = records.next_window() {
                        let is_record = |span: &&Span| {
                            !rules.key.passes_over(span.of(text), block.csv.as_deref())
                        };
                        spans
                            .iter()
                            .filter(is_record)
                            .try_for_each(|&span| print(others, span, 1))?;
                    }
                }
                None => {}
            }
            if position.is_none() {
                return Ok(());
            }
            let (span, next) = block.record_at(start, dataset);
            if let Some(listed) = &mut listed {
                print(listed, span, counts.get(self.passed).copied().unwrap_or(1))?;
            }
            (done, self.passed) = (next, self.passed + 1);
        }
    }
}
