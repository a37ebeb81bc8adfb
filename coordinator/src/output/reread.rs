//! Prints records by position: reads the inputs again, while another thread decodes ahead.

use std::io::Write;
use std::ops::Range;
use std::sync::mpsc::{self, Receiver, Sender};
use std::thread;

use dupmill_common::error::{Error, Result};
use dupmill_common::threads::join;
use dupmill_common::turnstile::{Turn, Turnstile};

use super::collect::Stream;
use super::{Sorted, Writing};
use crate::input::{Block, Pace, Reader, Span};
use crate::key::{Extractor, Key, is_blank};
use crate::observer::Phase;

/// One being filled, one being printed, and one between.
const BLOCKS: usize = 3;
const OUTPUT_BUFFER_BYTES: usize = 256 << 10;

/// Prints the records of `splits` at the `selected` positions to `kept`, and the others to `removed`.
/// Returns how many were selected.
pub fn reread<'s>(
    writing: &Writing,
    splits: Range<usize>,
    selected: &Sorted,
    kept: Option<Stream<'s>>,
    removed: Option<Stream<'s>>,
) -> Result<u64> {
    let Writing { corpus, context, facts, .. } = *writing;
    let splits = corpus.counted(splits);
    context.observer.start(Phase::Reread, corpus.stored_bytes(splits.clone()));
    let reader = Reader::new(corpus, context, splits.clone(), Pace::Sequential);
    let (kept, removed) = (kept.map(Turnstile::new), removed.map(Turnstile::new));
    let (full_sender, full) = mpsc::channel();
    let (empty, empty_receiver) = mpsc::channel();
    (1..BLOCKS).for_each(|_| drop(empty.send(Block::default())));

    let printed = thread::scope(|scope| {
        let decoder = scope.spawn(|| {
            let (mut feed, full) = (reader.feed(), full_sender);
            for mut block in empty_receiver {
                if !feed.next(&mut block)? || full.send(block).is_err() {
                    break;
                }
            }
            Ok(())
        });
        let mut sieve = Sieve {
            writing,
            full,
            empty,
            block: Block::default(),
            spans: Vec::new(),
            resume_at: 0,
            next: 0,
            counted: (0, 0),
            extractor: corpus.rules.key.extractor(corpus.max_line_bytes),
            kept: kept.as_ref().map(|stream| stream.turn(OUTPUT_BUFFER_BYTES)),
            removed: removed.as_ref().map(|stream| stream.turn(OUTPUT_BUFFER_BYTES)),
        };
        let printed = sieve.run(selected);
        drop(sieve);
        join(decoder).and(printed)
    })?;
    reader.facts(&facts[splits])?;
    Ok(printed)
}

/// Walks through the records, up to one selected position after another.
struct Sieve<'a, W: Write> {
    writing: &'a Writing<'a>,
    full: Receiver<Block>,
    empty: Sender<Block>,
    block: Block,
    /// A window of the block's records, the first of them that has not been passed, and where the next starts.
    spans: Vec<Span>,
    next: usize,
    resume_at: u32,
    /// For `--locate`: an offset in the block, and the terminators before it there.
    counted: (u32, u64),
    extractor: Extractor,
    kept: Option<Turn<'a, W>>,
    removed: Option<Turn<'a, W>>,
}

impl<W: Write> Sieve<'_, W> {
    fn run(&mut self, selected: &Sorted) -> Result<u64> {
        let mut printed = 0;
        selected.walk(self.writing.context, |entry| {
            printed += 1;
            match self.pass_until(entry.position)? {
                Some(span) => self.keep(span, entry.count),
                None => Err(self
                    .writing
                    .corpus
                    .input(self.writing.corpus.split_at(entry.position))
                    .changed()),
            }
        })?;
        // The rest is read even if nobody wants it, for its digest.
        self.pass_until(u64::MAX)?;
        self.kept.iter_mut().chain(&mut self.removed).try_for_each(Turn::end)?;
        Ok(printed)
    }

    /// Passes the records before `position`, and returns the one that starts there.
    fn pass_until(&mut self, position: u64) -> Result<Option<Span>> {
        loop {
            let base =
                if self.spans.is_empty() { 0 } else { self.block.position(self.writing.corpus) };
            while let Some(&span) = self.spans.get(self.next) {
                self.next += 1;
                let start = base + u64::from(span.start);
                if start >= position {
                    return Ok((start == position).then_some(span));
                }
                self.remove(span)?;
            }
            if !self.next_window() {
                return Ok(None);
            }
        }
    }

    fn next_window(&mut self) -> bool {
        self.spans.clear();
        self.next = 0;
        loop {
            let mut records = self.block.records(self.writing.corpus).from(self.resume_at);
            if let Some(spans) = records.next_window() {
                self.spans.extend_from_slice(spans);
                self.resume_at = records.offset();
                return true;
            }
            self.block.clear();
            // The decoder is gone only after the last block, or with an error of its own.
            let _ = self.empty.send(std::mem::take(&mut self.block));
            (self.resume_at, self.counted) = (0, (0, 0));
            let Ok(block) = self.full.recv() else { return false };
            self.block = block;
        }
    }

    fn keep(&mut self, span: Span, count: u64) -> Result<()> {
        let (Some(out), Writing { spec, printer, .. }) = (&mut self.kept, self.writing) else {
            return Ok(());
        };
        let text = self.block.text();
        let place = self.block.lines_before.filter(|_| spec.locate).map(|lines_before| {
            let passed = &text[self.counted.0 as usize..span.start as usize];
            let more = memchr::memchr_iter(spec.rules.terminator, passed).count() as u64;
            self.counted = (span.start, self.counted.1 + more);
            (self.block.split, lines_before + self.counted.1)
        });
        printer.record(count, place, span.of(text), out)
    }

    #[inline]
    fn remove(&mut self, span: Span) -> Result<(), Error> {
        let Some(out) = &mut self.removed else { return Ok(()) };
        let record = span.of(self.block.text());
        if is_blank(record)
            && self.extractor.key(record, self.block.csv.as_deref()) == Key::NoRecord
        {
            return Ok(());
        }
        out.put(record)?;
        self.writing.printer.end(out)
    }
}
