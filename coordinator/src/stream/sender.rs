//! The thread that reads a stream. It takes keys from the format, as a scan does, and sends them to the inbox as rows.

use std::ops::ControlFlow;
use std::sync::Arc;

use dupmill_common::entries::{HashKey, KeyHasher};
use dupmill_common::error::{Error, Result};
use dupmill_common::files::TempDir;
use dupmill_common::observer::Phase;
use dupmill_common::threads::{Cancellation, JobThread, on_this_thread};
use dupmill_formats::any_format::AnyFormat;
use dupmill_formats::context::IoContext;
use dupmill_formats::format::{
    Batch, Carried, Flow, Format, KeySink, Listed, PushText, ReadBatch, Record,
};
use dupmill_formats::input::{
    Block, CountsAs, Dataset, ReadMode, ReadPass, Role, ScanStats, SplitSummary,
};
use dupmill_formats::print::{Line, OutputLayout};
use dupmill_keys::Span;
use dupmill_operators::print::{live_layout, output_layout};
use dupmill_operators::scan::StoreList;
use dupmill_operators::spec::{JobSpec, Matching};
use dupmill_operators::strategy::Strategy;
use dupmill_seen::LastLine;

use super::batch::{Filling, Inbox, RowKind, StoreEvent};
use super::long::LongLines;
use crate::seen::{LineWatch, Sighting, key_fields};

/// A pipe may never end, so the key is taken to be the wrong one if this many first records lack it.
const JUDGED_RECORDS: u64 = 20;

/// All that the reading thread owns.
pub struct Reading {
    pub job: JobSpec,
    /// `-k`, as it was typed.
    pub key_list: Option<String>,
    /// Whether `--missing` was given, which says that records without a key are expected.
    pub expects_missing: bool,
    pub hash: HashKey,
    pub temp_dir: TempDir,
    pub line_watch: Option<LineWatch>,
    pub dataset: Dataset,
    pub context: IoContext,
    pub inbox: Arc<Inbox>,
}

/// What the thread has found, once it has read all.
pub struct WholeRead {
    pub dataset: Dataset,
    pub stats: ScanStats,
    pub summaries: Vec<SplitSummary>,
}

/// Sends all keys and records to the inbox, and closes it.
pub fn read_all(reading: Reading, long_lines: Option<LongLines>) -> Result<WholeRead> {
    let Reading { job, dataset, context, .. } = &reading;
    context.observer.start(Phase::Scan, dataset.files.stored_bytes());
    let read = on_this_thread(&Cancellation::default(), |thread| {
        let (stats, summaries) = Sender::new(&reading, thread, long_lines).read_inputs()?;
        // A file that has nothing but another header has had no block.
        output_layout(job, Strategy::PrintKeys.settings(job), dataset, &summaries)?;
        stats.warn(&summaries, dataset, &context.storage, &*context.observer);
        Ok((stats, summaries))
    });
    reading.inbox.close();
    read.map(|(stats, summaries)| WholeRead { dataset: reading.dataset, stats, summaries })
}

/// The figures of some splits, and their summaries.
type Found = (ScanStats, Vec<SplitSummary>);

/// The sink for the inputs of a stream, or for its lists.
struct Sender<'a> {
    reading: &'a Reading,
    thread: &'a JobThread<'a>,
    hasher: KeyHasher,
    stats: ScanStats,
    long_lines: Option<LongLines>,
    /// The inbox is locked from the first row of a block to the block's end.
    filling: Filling<'a>,
    /// Known once the lists have been read.
    lists: Option<Found>,
    /// Known once the header has been sent.
    layout: Option<OutputLayout<'a>>,
    /// The split of the current block.
    split: usize,
    /// The block's last record with its position, if that record has no line end.
    unended: Option<(u64, LastLine)>,
    /// Whether the key is still to be judged by the first records.
    checks_key: bool,
}

impl<'a> Sender<'a> {
    fn new(reading: &'a Reading, thread: &'a JobThread, long_lines: Option<LongLines>) -> Self {
        Self {
            reading,
            thread,
            hasher: KeyHasher::new(reading.hash),
            stats: ScanStats::new(&reading.dataset),
            long_lines,
            filling: reading.inbox.fill(),
            lists: None,
            layout: None,
            split: 0,
            unended: None,
            checks_key: false,
        }
    }

    /// Sends the keys of the lists, and then the records of the inputs.
    fn read_inputs(mut self) -> Result<Found> {
        let Reading { dataset, context, .. } = self.reading;
        let inputs = dataset.counted(0..dataset.splits.len());
        // The lists of a CSV table are read by its header, which a pipe shows only with its first block.
        if inputs.end == dataset.splits.len() || dataset.try_to_find_table(context)? {
            self.lists = Some(self.read_lists()?);
        }
        let (pass, passes_long_lines) =
            (dataset.pass(context, inputs, ReadMode::Live), self.long_lines.is_some());
        let mut summaries =
            self.read(ReadPass { passes_long_lines, needs_one_table: true, ..pass })?;
        self.start_output(summaries.first().is_some_and(|summary| summary.has_bom))?;
        let (list_stats, list_summaries) =
            self.lists.take().map_or_else(|| self.read_lists(), Ok)?;
        self.stats.absorb(&list_stats);
        summaries.extend(list_summaries);
        Ok((self.stats, summaries))
    }

    fn read_lists(&mut self) -> Result<Found> {
        let Reading { dataset, context, temp_dir, .. } = self.reading;
        let splits = dataset.counted(0..dataset.splits.len()).end..dataset.splits.len();
        self.filling.release();
        let mut sender = Self::new(self.reading, self.thread, None);
        let summaries = sender.read(dataset.pass(context, splits.clone(), ReadMode::Live))?;
        for split in splits {
            let Some(store) = StoreList::open(dataset, split)? else { continue };
            // No other thread could free memory while this one waits.
            let _room =
                context.budget.reserve_at_once(store.reader.memory_bytes(), StoreList::NEED)?;
            store.read(temp_dir, &Cancellation::default(), &mut sender)?;
        }
        Ok((sender.stats, summaries))
    }

    fn read(&mut self, pass: ReadPass) -> Result<Vec<SplitSummary>> {
        let (Reading { dataset, context, .. }, thread) = (self.reading, self.thread);
        let pass = AnyFormat::open(pass);
        pass.read_keys(self, thread).map(drop)?;
        self.stats.check(dataset, &context.storage)?;
        pass.finish(&[])
    }

    /// Sends any header, unless the output has started.
    fn start_output(&mut self, has_bom: bool) -> Result<()> {
        if self.layout.is_some() {
            return Ok(());
        }
        let Reading { job, dataset, key_list, .. } = self.reading;
        let header = self.layout.insert(live_layout(job, dataset, has_bom)).header()?;
        let (key, table) = (&dataset.rules.key, dataset.table());
        if job.has_seen_store() && key.is_csv() && table.is_some() {
            self.filling.push_event(StoreEvent::Key(key_fields(
                key,
                key_list.as_deref(),
                table,
            )))?;
        }
        if header.is_empty() { Ok(()) } else { self.filling.push_text(RowKind::Text, &header) }
    }

    /// Does what must come before the records of an input's `block`.
    fn start_block(&mut self, block: &Block) -> Result<()> {
        let Reading { dataset, line_watch, expects_missing, .. } = self.reading;
        let input = dataset.input(block.split);
        if self.lists.is_none() {
            if block.is_long() {
                // The lists may need the one buffer for long records, which this block holds.
                let problem = "its first row is too long for a stream with lists; raise --memory, or save the input to a file";
                return Err(Error::data(input.title(), problem));
            }
            self.lists = Some(self.read_lists()?);
        }
        self.start_output(block.has_bom && block.split == 0)?;
        (self.split, self.unended) = (block.split, None);
        self.checks_key = !expects_missing
            && input.bytes().is_none()
            && self.stats.groups[0].records < JUDGED_RECORDS;
        let line_watch = line_watch.iter().filter(|_| block.ends_long_line.is_none());
        for sighting in line_watch.flat_map(|watch| watch.see(block, dataset)) {
            match sighting {
                Sighting::Grown(line) | Sighting::Ended(line) => {
                    let has_grown = sighting == Sighting::Grown(line);
                    self.filling.push_event(StoreEvent::Settled { line, has_grown })?;
                }
                Sighting::Unended(position, line) => self.unended = Some((position, line)),
            }
        }
        Ok(())
    }

    /// Takes a `part` of a line over `--max-line`, which may be the last part.
    #[cold]
    fn take_long(&mut self, block: &Block, part: Span, is_last: bool) -> Result<()> {
        let (Reading { job, dataset, context, .. }, text) = (self.reading, part.of(block.text()));
        let location = block
            .line_counter(dataset)
            .filter(|_| job.columns.location)
            .map(|mut count| count(part.start));
        let location = self.location_column(location);
        let long_lines = self.long_lines.as_mut().expect("long lines are passed on");
        if long_lines.is_between_lines() {
            long_lines.begin((block, part.start, text), &mut self.stats, dataset, context)?;
            long_lines.send(&location, &mut self.filling)?;
        }
        long_lines.send(text, &mut self.filling)?;
        if is_last { long_lines.end(dataset.rules.terminator, &mut self.filling) } else { Ok(()) }
    }

    /// The column of `--locate` for a record of the current block, if the record's line is numbered.
    #[inline(always)]
    fn location_column(&self, lines_before: Option<u64>) -> Vec<u8> {
        let (Some(lines_before), Some(layout)) = (lines_before, &self.layout) else {
            return Vec::new();
        };
        layout.location_column(Line { split: self.split, lines_before })
    }
}

impl KeySink for Sender<'_> {
    fn carried(&self) -> Carried {
        Carried { text: true, line_number: self.reading.job.columns.location }
    }

    fn stats(&mut self) -> &mut ScanStats {
        &mut self.stats
    }

    fn take_batch(&mut self, batch: Batch, read: &mut ReadBatch) -> Flow {
        let (dataset, block) = (&self.reading.dataset, batch.block.expect("a stream reads text"));
        if dataset.role(batch.split) == Role::Counted {
            self.start_block(block)?;
        }
        match block.ends_long_line {
            None => read(self)?,
            Some(is_last) => {
                let (text, rules) = (block.text(), &dataset.rules);
                let part = match text.strip_suffix(&[rules.terminator]) {
                    Some(line) => Span::before(0, line.len() as u32, text, rules.raw),
                    None => Span { start: 0, end: text.len() as u32 },
                };
                self.take_long(block, part, is_last)?;
            }
        }
        self.filling.release();
        Ok(ControlFlow::Continue(()))
    }

    fn take_record(&mut self, record: Record, push_printed: &PushText) -> Result<()> {
        let Reading { job, dataset, context, .. } = self.reading;
        let key = match record.key {
            CountsAs::Key(key) => Some(key),
            CountsAs::Keyless => None,
            CountsAs::Skipped | CountsAs::Nothing => return Ok(()),
        };
        let location = self.location_column(record.lines_before);
        let bytes = location.len() + record.text.len() + key.map_or(0, <[u8]>::len);
        let batch = self.filling.room(Role::Counted, bytes)?;
        let start = batch.push(&location).start;
        push_printed(&mut batch.text)?;
        let line = start..batch.push(&[dataset.rules.terminator]).end;
        if let Some((_, line)) = self.unended.filter(|&(position, _)| position == record.position) {
            batch.events.push(StoreEvent::Unended { row: batch.rows.len(), line });
        }
        let digest =
            key.filter(|_| job.matching == Matching::Digest).map(|key| self.hasher.digest(key));
        match digest.as_ref().map_or(key, |digest| Some(digest)) {
            Some(key) => batch.push_keyed(line, key, &self.hasher),
            None => batch.push_unkeyed(RowKind::Keyless, line),
        }
        if self.checks_key && self.stats.groups[0].records >= JUDGED_RECORDS {
            self.checks_key = false;
            self.stats.check(dataset, &context.storage).map_err(|error| {
                Error::Other(format!(
                    "{error}; a stream is checked only on its first {JUDGED_RECORDS} records, so if only later ones have the key, give --missing"
                ))
            })?;
        }
        Ok(())
    }

    fn take_listed(&mut self, Listed { split, key, .. }: Listed) -> Result<()> {
        let digest =
            (self.reading.job.matching == Matching::Digest).then(|| self.hasher.digest(key));
        self.take_listed_digest(split, digest.as_ref().map_or(key, |digest| digest))
    }

    /// Also takes a whole key, if the job makes no digests.
    fn take_listed_digest(&mut self, split: usize, digest: &[u8]) -> Result<()> {
        let batch = self.filling.room(self.reading.dataset.role(split), digest.len())?;
        batch.push_keyed(0..0, digest, &self.hasher);
        Ok(())
    }

    fn take_too_long(&mut self, block: &Block, span: Span) -> Result<bool> {
        let is_one_line = !span.of(block.text()).contains(&self.reading.dataset.rules.terminator);
        let is_taken = is_one_line && self.long_lines.is_some();
        if is_taken { self.take_long(block, span, true).map(|()| true) } else { Ok(false) }
    }
}
