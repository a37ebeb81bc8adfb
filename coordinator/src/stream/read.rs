//! The thread that reads a stream: first the lists, and then the inputs.

use std::ops::Range;
use std::sync::Arc;

use dupmill_common::entries::{HashKey, KeyHasher};
use dupmill_common::error::{Error, Result};
use dupmill_common::files::TempDir;
use dupmill_common::observer::Phase;
use dupmill_common::threads::{Cancellation, JobThread, on_this_thread};
use dupmill_formats::context::IoContext;
use dupmill_formats::input::{
    Block, CountsAs, Dataset, KeyReader, ReadMode, Reader, Role, ScanStats, SplitSummary,
};
use dupmill_keys::Span;
use dupmill_operators::print::{Line, RecordFormat};
use dupmill_operators::scan::StoreList;
use dupmill_operators::spec::{JobSpec, Matching};
use dupmill_operators::strategy::Strategy;

use super::batch::{Batch, Filling, Inbox, Note, Row, RowKind};
use super::long::LongLines;
use crate::seen::{LineWatch, Sighting, key_fields};

/// A pipe may never end, so the key is taken to be the wrong one if so many first records lack it.
const JUDGED_RECORDS: u64 = 20;

/// All that the thread owns.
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

/// What it has found, once it has read all.
pub struct WholeRead {
    pub dataset: Dataset,
    pub stats: ScanStats,
    pub summaries: Vec<SplitSummary>,
}

impl Reading {
    pub fn run(self, long_lines: Option<LongLines>) -> Result<WholeRead> {
        let read =
            on_this_thread(&Cancellation::default(), |thread| self.read_all(thread, long_lines));
        self.inbox.close();
        read.map(|(stats, summaries)| WholeRead { dataset: self.dataset, stats, summaries })
    }

    fn read_all(
        &self,
        thread: &JobThread,
        mut long_lines: Option<LongLines>,
    ) -> Result<(ScanStats, Vec<SplitSummary>)> {
        let Self { job, dataset, context, .. } = self;
        let (splits, hasher) = (dataset.splits.len(), &KeyHasher::new(self.hash));
        let inputs = dataset.counted(0..splits);
        context.observer.start(Phase::Scan, dataset.files.stored_bytes());
        // The lists of a CSV table are read by its header, which a pipe shows only with its first block.
        let read_lists = || self.read_lists(inputs.end..splits, thread, hasher);
        let mut lists = (inputs.end == splits || dataset.try_to_find_table(context)?)
            .then(read_lists)
            .transpose()?;
        let (mut format, mut first, mut checked) = (None, None, None);
        let (mut stats, mut summaries) =
            self.read(inputs.clone(), long_lines.is_some(), thread, |block, key_reader| {
                if lists.is_none() {
                    if block.is_long() {
                        // The lists may need the one buffer for long records, which this block holds.
                        let problem = "its first row is too long for a stream with lists; raise --memory, or save the input to a file";
                        return Err(Error::data(dataset.input(block.split).title(), problem));
                    }
                    lists = Some(read_lists()?);
                }
                if let (Some(layout), Some(table)) = (&block.csv, dataset.table())
                    && checked.replace(block.split) != Some(block.split)
                {
                    dataset.check_one_table(
                        (block.split, layout),
                        (*first.get_or_insert(block.split), table),
                    )?;
                }
                let format = match &mut format {
                    Some(format) => format,
                    none => none.insert(self.start_output(block.has_bom && block.split == 0)?),
                };
                match (block.ends_long_line, &mut long_lines) {
                    (Some(is_last), Some(long_lines)) => {
                        let (text, rules) = (block.text(), &dataset.rules);
                        let part = match text.split_last() {
                            Some((&end, line)) if end == rules.terminator => {
                                Span::before(0, line.len() as u32, text, rules.raw)
                            }
                            _ => Span { start: 0, end: text.len() as u32 },
                        };
                        let (stats, filling) = (&mut key_reader.stats, &mut self.inbox.fill());
                        self.take_long((block, part, is_last), long_lines, stats, format, filling)
                    }
                    (_, long_lines) => {
                        self.take_input(block, key_reader, hasher, format, long_lines)
                    }
                }
            })?;
        if format.is_none() {
            self.start_output(summaries.first().is_some_and(|summary| summary.has_bom))?;
        }
        let (list_stats, list_summaries) = lists.map_or_else(read_lists, Ok)?;
        stats.absorb(&list_stats);
        summaries.extend(list_summaries);
        // A file that has nothing but another header has had no block.
        RecordFormat::new(job, Strategy::PrintKeys.settings(job), dataset, &summaries)?;
        stats.warn(&summaries, dataset, &context.storage, &*context.observer);
        Ok((stats, summaries))
    }

    /// Sends the keys of the lists, which are these `splits`.
    fn read_lists(
        &self,
        splits: Range<usize>,
        thread: &JobThread,
        hasher: &KeyHasher,
    ) -> Result<(ScanStats, Vec<SplitSummary>)> {
        let (mut stats, summaries) =
            self.read(splits.clone(), false, thread, |block, key_reader| {
                self.take_list(block, key_reader, hasher)
            })?;
        for split in splits {
            let Some(store) = StoreList::open(&self.dataset, split)? else { continue };
            let _room = self
                .context
                .budget
                .reserve_at_once(store.memory_bytes(), "reading a seen store, which takes")?;
            let mut filling = self.inbox.fill();
            stats.groups[self.dataset.input(split).group].records =
                store.read(&self.temp_dir, &Cancellation::default(), |key| {
                    let batch = filling.room(self.dataset.role(split), key.len())?;
                    if store.has_digests {
                        push_row(batch, 0..0, key, hasher)
                    } else {
                        self.push_keyed(batch, 0..0, key, hasher)
                    }
                    Ok(())
                })?;
        }
        Ok((stats, summaries))
    }

    /// Gives `take` each block of `splits` as it arrives.
    fn read(
        &self,
        splits: Range<usize>,
        passes_long_lines: bool,
        thread: &JobThread,
        mut take: impl FnMut(&Block, &mut KeyReader) -> Result<()>,
    ) -> Result<(ScanStats, Vec<SplitSummary>)> {
        let dataset = &self.dataset;
        let mut reader = Reader::new(dataset, &self.context, splits, ReadMode::Live);
        (reader.takes_checksums, reader.passes_long_lines) = (false, passes_long_lines);
        let (mut blocks, mut block) = (reader.blocks(), Block::new(thread, Vec::new()));
        let mut key_reader = KeyReader::new(dataset, &self.context);
        while blocks.refill(&mut block)? {
            take(&block, &mut key_reader)?;
            if block.is_long() {
                key_reader.shrink();
            }
        }
        drop(blocks);
        key_reader.stats.check(dataset, &self.context.storage)?;
        Ok((key_reader.stats, reader.finish(&[])?))
    }

    /// Sends any header, and returns how the records will look.
    fn start_output(&self, has_bom: bool) -> Result<RecordFormat<'_>> {
        let format = RecordFormat::live(&self.job, &self.dataset, has_bom);
        let (header, mut filling) = (format.header()?, self.inbox.fill());
        let (key, table) = (&self.dataset.rules.key, self.dataset.table());
        if self.job.has_seen_store() && key.is_csv() && table.is_some() {
            let fields = key_fields(key, self.key_list.as_deref(), table);
            filling.room(Role::Counted, 0)?.notes.push(Note::Key(fields));
        }
        if !header.is_empty() {
            let batch = filling.room(Role::Counted, header.len())?;
            let line = batch.push(&header);
            batch.rows.push(Row { kind: RowKind::Text, line, key: 0..0, hash: 0 });
        }
        Ok(format)
    }

    fn take_list(
        &self,
        block: &Block,
        key_reader: &mut KeyReader,
        hasher: &KeyHasher,
    ) -> Result<()> {
        let (mut records, mut filling) = (block.records(&self.dataset), self.inbox.fill());
        let mut list = |key: &[u8]| {
            let batch = filling.room(self.dataset.role(block.split), key.len())?;
            self.push_keyed(batch, 0..0, key, hasher);
            Ok(())
        };
        while let Some(spans) = records.next_window() {
            for &span in spans {
                key_reader.take_listed(block, span, &mut list)?;
            }
        }
        Ok(())
    }

    fn take_input(
        &self,
        block: &Block,
        key_reader: &mut KeyReader,
        hasher: &KeyHasher,
        format: &RecordFormat,
        long_lines: &mut Option<LongLines>,
    ) -> Result<()> {
        let Self { job, dataset, context, .. } = self;
        let (mut records, mut filling) = (block.records(dataset), self.inbox.fill());
        let mut line_counter = block.line_counter(dataset).filter(|_| job.columns.location);
        let mut unended = None;
        for sighting in self.line_watch.iter().flat_map(|watch| watch.see(block, dataset)) {
            match sighting {
                Sighting::Grown(line) | Sighting::Ended(line) => {
                    let has_grown = sighting == Sighting::Grown(line);
                    filling.room(Role::Counted, 0)?.notes.push(Note::Settled { line, has_grown });
                }
                Sighting::Unended(_, line) => unended = Some(line),
            }
        }
        let mut checks_key = !self.expects_missing
            && dataset.input(block.split).bytes().is_none()
            && key_reader.stats.groups[0].records < JUDGED_RECORDS;
        while let Some(spans) = records.next_window() {
            for &span in spans {
                let record = span.of(block.text());
                if record.len() > context.max_line_bytes()
                    && !record.contains(&dataset.rules.terminator)
                    && let Some(long_lines) = long_lines
                {
                    self.take_long(
                        (block, span, true),
                        long_lines,
                        &mut key_reader.stats,
                        format,
                        &mut filling,
                    )?;
                    continue;
                }
                let key = match key_reader.take(block, span)? {
                    CountsAs::Key(key) => Some(key),
                    CountsAs::Keyless => None,
                    CountsAs::Nothing => continue,
                };
                let location = line_counter.as_mut().map_or_else(Vec::new, |count| {
                    format.location_column(Line {
                        split: block.split,
                        lines_before: count(span.start),
                    })
                });
                let bytes = location.len() + record.len() + key.map_or(0, <[u8]>::len);
                let batch = filling.room(Role::Counted, bytes)?;
                let start = batch.push(&location).start;
                block.push_printed(span, &mut batch.text, dataset, context)?;
                let line = start..batch.push(&[dataset.rules.terminator]).end;
                if let Some(line) =
                    unended.filter(|line| line.offset == block.offset + u64::from(span.start))
                {
                    batch.notes.push(Note::Unended { row: batch.rows.len(), line });
                }
                match key {
                    Some(key) => self.push_keyed(batch, line, key, hasher),
                    None => {
                        batch.rows.push(Row { kind: RowKind::Keyless, line, key: 0..0, hash: 0 })
                    }
                }
                if checks_key && key_reader.stats.groups[0].records >= JUDGED_RECORDS {
                    checks_key = false;
                    key_reader.stats.check(dataset, &context.storage).map_err(|error| {
                        Error::Other(format!(
                            "{error}; a stream goes by its first {JUDGED_RECORDS} records, so if only later ones have the key, give --missing"
                        ))
                    })?;
                }
            }
        }
        Ok(())
    }

    /// Takes a `part` of a line over `--max-line`, which may be its last.
    #[cold]
    fn take_long(
        &self,
        (block, part, is_last): (&Block, Span, bool),
        long_lines: &mut LongLines,
        stats: &mut ScanStats,
        format: &RecordFormat,
        filling: &mut Filling,
    ) -> Result<()> {
        let (Self { job, dataset, context, .. }, text) = (self, part.of(block.text()));
        if long_lines.is_between_lines() {
            long_lines.begin((block, part.start, text), stats, dataset, context)?;
            if let Some(mut count) = block.line_counter(dataset).filter(|_| job.columns.location) {
                let line = Line { split: block.split, lines_before: count(part.start) };
                long_lines.send(&format.location_column(line), filling)?;
            }
        }
        long_lines.send(text, filling)?;
        if is_last { long_lines.end(dataset.rules.terminator, filling) } else { Ok(()) }
    }

    /// Adds the row of `key`, whose `line` is in the batch already.
    #[inline(always)]
    fn push_keyed(&self, batch: &mut Batch, line: Range<u32>, key: &[u8], hasher: &KeyHasher) {
        let digest = (self.job.matching == Matching::Digest).then(|| hasher.digest(key));
        push_row(batch, line, digest.as_ref().map_or(key, |digest| digest), hasher);
    }
}

/// Adds a row whose `key` is as a set holds it.
#[inline(always)]
fn push_row(batch: &mut Batch, line: Range<u32>, key: &[u8], hasher: &KeyHasher) {
    let mut row = Row { kind: RowKind::Keyed, key: 0..0, line, hash: hasher.hash(key) };
    // The key of a whole line is not copied again.
    row.key = match batch.line(&row).starts_with(key) {
        true => row.line.start..row.line.start + key.len() as u32,
        false => batch.push(key),
    };
    batch.rows.push(row);
}
