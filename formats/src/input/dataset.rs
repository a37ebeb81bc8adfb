//! A job's inputs, cut into splits, and the positions that order their records.

use std::io::Read;
use std::ops::Range;
use std::sync::{Arc, OnceLock};

use dupmill_common::error::{Error, Result};
use dupmill_common::size::Size;
use dupmill_common::threads::map_in_parallel;
use dupmill_keys::{BOM, CsvLayout, KeySpec, Partition, excerpt};
use dupmill_storage::Storage;
use serde::{Deserialize, Serialize};

use super::decode::{self, LINE_END_SAMPLE_BYTES, swap_line_ends};
use super::kept_texts::KeptTexts;
use super::{Input, InputSet, Role, Rules, SplitSummary};
use crate::context::IoContext;

/// Files up to this size are read whole, so nobody needs to look into them beforehand.
const SMALL_FILE_BYTES: u64 = 1 << 20;
/// The most threads that look into inputs at once. Each holds about half a MiB.
pub(crate) const MAX_THREADS: usize = 16;
/// How far a file is read again only to name a line in a message.
const COUNTING_LIMIT_BYTES: u64 = 4 << 30;

/// The records that start in one range of an input.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Split {
    /// The index of its input in [`InputSet::inputs`].
    pub input: usize,
    /// The position of the input's first byte. A record's is this plus its offset in the text.
    pub base: u64,
    /// The offsets of the range. Unless `plain`, it is the whole input, and `end` only bounds it.
    pub start: u64,
    pub end: u64,
    /// Whether the input is known to need no decoding, so that reading can start anywhere. A range of
    /// CSV is then whole rows.
    pub plain: bool,
    /// The row groups of a columnar input. Offsets are then the numbers of rows.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub row_groups: Option<RowGroups>,
}

/// Neighbouring row groups of one file.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct RowGroups {
    pub first: usize,
    pub count: usize,
    pub stored_bytes: u64,
}

/// Where a record starts.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Place {
    pub input: usize,
    pub offset: u64,
    /// From 1. Unknown to a reader that began in the middle of the input.
    pub line: Option<u64>,
}

/// All that a job reads, and how.
#[derive(Clone, Serialize, Deserialize)]
pub struct Dataset {
    #[serde(flatten)]
    pub files: InputSet,
    /// In the order of their positions.
    pub splits: Vec<Split>,
    pub rules: Rules,
    /// The layout of the first CSV file that is not blank, once it is known. Other files are fitted to it.
    #[serde(skip)]
    pub(crate) table: OnceLock<Arc<CsvLayout>>,
    #[serde(skip)]
    pub(crate) kept_texts: Option<Arc<KeptTexts>>,
}

impl Dataset {
    /// Cuts plain files into splits of `split_bytes`, which is 4 or more, to keep a byte-order mark whole.
    /// Parquet is cut between row groups.
    pub fn new(
        mut files: InputSet,
        rules: Rules,
        split_bytes: u64,
        storage: &Storage,
    ) -> Result<Self> {
        check_table(&files, &rules.key)?;
        let threads = if files.is_remote() && split_bytes < u64::MAX { MAX_THREADS } else { 1 };
        let plain_sizes = map_in_parallel(files.inputs.len(), threads, |index| {
            let input = &files.inputs[index];
            if let Some(footer) = &input.footer {
                return Ok(Some(footer.row_groups.iter().map(|(rows, _)| rows).sum()));
            }
            if files.store_of(input).is_some() {
                return Ok(None);
            }
            // Threads share a file by reading at different offsets, but an object through one stream.
            let uncut_bytes = if input.location.is_remote() { u64::MAX } else { SMALL_FILE_BYTES };
            let is_csv = rules.key_for(input).is_csv();
            match input.bytes().filter(|&bytes| bytes > uncut_bytes.min(split_bytes) && !is_csv) {
                Some(bytes) => Ok(is_plain(input, &rules, storage)?.then_some(bytes)),
                None => Ok(None),
            }
        })?;
        // How much text the other inputs hold is unknown, so they share the spare positions evenly.
        let plain_bytes =
            plain_sizes.iter().flatten().fold(0u64, |sum, &bytes| sum.saturating_add(bytes));
        let unknown = plain_sizes.iter().filter(|bytes| bytes.is_none()).count() as u64;
        let spare = (u64::MAX - 1).checked_sub(plain_bytes);
        let span = spare.ok_or(Error::Usage(
            "the inputs hold more than 2^64 bytes; give the job fewer files".into(),
        ))? / unknown.max(1);

        let (mut splits, mut base) = (Vec::new(), 0);
        for (input, bytes) in plain_sizes.into_iter().enumerate() {
            let (plain, length) = (bytes.is_some(), bytes.unwrap_or(span));
            let whole = Split { input, base, start: 0, end: length, plain, row_groups: None };
            if let Some(footer) = &mut files.inputs[input].footer {
                let groups = std::mem::take(&mut footer.row_groups);
                cut_row_groups(whole, groups, split_bytes, &mut splits);
            } else {
                let step = if plain { split_bytes } else { span };
                let starts = (0..length.div_ceil(step)).map(|index| index * step);
                splits.extend(starts.map(|start| Split {
                    start,
                    end: start + step.min(length - start),
                    ..whole
                }));
            }
            base += length;
        }
        Ok(Self { files, splits, rules, table: OnceLock::new(), kept_texts: None })
    }

    /// Has the counted inputs that need decoding keep their text for a second read, while memory has room.
    pub fn keep_texts(&mut self, context: &IoContext) {
        self.kept_texts =
            Some(KeptTexts::new(self.counted(0..self.splits.len()).end, &context.budget));
    }

    /// The input that a split is of.
    #[inline]
    pub fn input(&self, split: usize) -> &Input {
        &self.files.inputs[self.splits[split].input]
    }

    /// Where the key is in the records of a split that is text.
    pub fn key_of(&self, split: usize) -> &KeySpec {
        self.rules.key_for(self.input(split))
    }

    /// The partitions that the records of a split have, if it is text.
    pub(crate) fn partitions_of(&self, split: usize) -> Arc<[Partition]> {
        let input = self.input(split);
        match self.key_of(split).has_partitions() {
            true => self.files.groups[input.group].partitions.of_text(input).collect(),
            false => Arc::default(),
        }
    }

    /// Whether an output is to look like the input of `split`, which it replaces or mirrors.
    pub fn keeps_layout_of(&self, split: usize) -> bool {
        let input = self.input(split);
        self.rules.keeps_layout
            && input.group == 0
            && (input.is_replaced || input.mirrored.is_some())
    }

    /// Whether the inputs are several CSV files, which spreadsheets may have saved in different encodings.
    #[inline]
    pub(crate) fn may_mix_encodings(&self) -> bool {
        self.rules.key.is_csv()
            && !self.rules.raw
            && self.files.inputs.get(1).is_some_and(|second| second.group == 0)
    }

    /// Whether a split is its input's last.
    pub fn ends_input(&self, split: usize) -> bool {
        self.splits.get(split + 1).is_none_or(|next| next.input != self.splits[split].input)
    }

    /// The first split of the input with this index, or else the end.
    pub fn first_split_of(&self, input: usize) -> usize {
        self.splits.partition_point(|split| split.input < input)
    }

    /// Whether a split is neither columnar nor a seen store.
    pub(crate) fn is_text(&self, split: usize) -> bool {
        self.splits[split].row_groups.is_none() && self.files.store_of(self.input(split)).is_none()
    }

    /// Whether any of `splits` is columnar.
    pub fn has_row_groups(&self, splits: Range<usize>) -> bool {
        self.splits[splits].iter().any(|split| split.row_groups.is_some())
    }

    /// `key` as a columnar file has it whose keys have the type with this number. Each type after the first adds a terminator.
    pub fn typed_key<'a>(&self, key: &[u8], key_type: usize, scratch: &'a mut Vec<u8>) -> &'a [u8] {
        scratch.clear();
        scratch.extend(
            key.iter().copied().chain(std::iter::repeat_n(self.rules.terminator, key_type)),
        );
        scratch
    }

    /// What a split is read for.
    #[inline]
    pub fn role(&self, split: usize) -> Role {
        self.files.groups[self.input(split).group].role
    }

    /// The `splits` that are counted. The splits of lists come after them.
    pub fn counted(&self, splits: Range<usize>) -> Range<usize> {
        let end = self.splits.partition_point(|split| self.files.inputs[split.input].group == 0);
        splits.start.min(end)..splits.end.min(end)
    }

    /// The positions of the text of those `splits` that are counted. `summaries` are of every split.
    pub fn texts<'a>(
        &'a self,
        splits: Range<usize>,
        summaries: &'a [SplitSummary],
    ) -> impl Iterator<Item = Range<u64>> + Clone + 'a {
        self.counted(splits).map(|split| {
            let Split { base, start, end, row_groups, .. } = self.splits[split];
            let SplitSummary { bytes, records, .. } = summaries[split];
            let length = if self.rules.numbers_records { records } else { bytes };
            base + start..base + if row_groups.is_some() { end } else { start + length }
        })
    }

    /// The number of the line that each split starts in, if all have been read in sequence and have these `summaries`.
    pub fn first_lines(&self, summaries: &[SplitSummary]) -> impl Iterator<Item = u64> {
        summaries.iter().zip(&self.splits).scan(1, |line, (summary, split)| {
            let first_line = if split.start == 0 { 1 } else { *line };
            *line = first_line + summary.lines;
            Some(first_line)
        })
    }

    /// The position at which a split starts.
    pub fn start_of(&self, split: usize) -> u64 {
        self.splits[split].base + self.splits[split].start
    }

    /// The split that holds `position`.
    pub fn split_at(&self, position: u64) -> usize {
        self.splits.partition_point(|split| split.base + split.start <= position).saturating_sub(1)
    }

    /// The error for finding that no record starts at `position` any longer.
    pub fn changed_at(&self, position: u64) -> Error {
        self.input(self.split_at(position)).changed()
    }

    /// How much is stored for `splits`, unless one is a pipe.
    pub fn stored_bytes(&self, splits: Range<usize>) -> Option<u64> {
        let bytes = |index: usize| match self.splits[index] {
            Split { row_groups: Some(groups), .. } => Some(groups.stored_bytes),
            Split { plain: true, start, end, .. } => Some(end - start),
            _ => {
                self.files.groups[self.input(index).group].store_bytes.or(self.input(index).bytes())
            }
        };
        splits.map(bytes).sum()
    }

    /// The layout that CSV is printed in, once a file that is not blank has been read.
    pub fn table(&self) -> Option<&CsvLayout> {
        self.table.get().map(|layout| &**layout)
    }

    /// The layout of the CSV of `split` as part of the table, unless that takes more than its `start`,
    /// which may be the whole. `is_swapped` says that the file's CRs and LFs have traded places.
    pub(crate) fn find_layout(
        &self,
        split: usize,
        start: &[u8],
        is_whole: bool,
        is_swapped: bool,
    ) -> Result<Option<Arc<CsvLayout>>> {
        let (key, is_list) = (self.key_of(split), self.role(split) != Role::Counted);
        let partitions = Vec::from_iter(self.partitions_of(split).iter().map(|it| it.name.clone()));
        let columns = &self.files.table.key_columns;
        let of_columns = (is_list && !columns.is_empty()).then(|| CsvLayout::of_columns(columns));
        let table = self.table().filter(|_| is_list).or(of_columns.as_ref());
        let found = key.csv_layout(start, is_whole, self.rules.raw, &partitions, table);
        let found = found.map_err(|error| {
            Error::data(self.input(split).title(), format!("{error}{}", key.format_hint()))
        })?;
        let Some(mut layout) = found else { return Ok(None) };
        if let Some(header) = layout.header.as_mut().filter(|_| is_swapped) {
            swap_line_ends(header);
        }
        if !self.keeps_layout_of(split) {
            (layout.opening, layout.header_end) = Default::default();
        }
        if !layout.is_blank() {
            let own = layout.clone();
            let table =
                if is_list { table.unwrap_or(&own) } else { self.table.get_or_init(|| own.into()) };
            key.join_table(&mut layout, table);
        }
        if !is_list && key.is_whole_record() && key.column_order().is_some() {
            let names = layout.key_titles();
            let checked = self.files.check_store_lists(key, names.iter().map(String::as_str));
            checked.map_err(|problem| Error::data(self.input(split).title(), problem))?;
        }
        Ok(Some(Arc::new(layout)))
    }

    /// Whether no file may be read before the first ones have shown the table's layout.
    pub(crate) fn awaits_table(&self) -> bool {
        self.rules.key.is_csv() && self.table.get().is_none()
    }

    /// Fails unless the rows of `split`, which has `layout`, can be printed with those of the `first`.
    pub fn check_one_table(
        &self,
        (split, layout): (usize, &CsvLayout),
        (first, table): (usize, &CsvLayout),
    ) -> Result<()> {
        let checked = layout.check_part_of(table, &self.input(first).title());
        checked.map_err(|problem| Error::data(self.input(split).title(), problem))
    }

    /// The error for a record, which starts with `text`, that is longer than `--max-line`.
    pub(crate) fn too_long(&self, place: Place, text: &[u8], context: &IoContext) -> Error {
        let input = &self.files.inputs[place.input];
        if place.offset <= BOM.len() as u64
            && let Some(error) =
                input.as_one_array(text).filter(|_| self.rules.key_for(input).is_json())
        {
            return error;
        }
        let way_out = match self.rules.terminator {
            b'\n' if text.contains(&b'\n') => {
                "look for an unclosed quote, see --quoting, or raise it"
            }
            b'\n' if text.contains(&b'\r') => {
                "if its lines end in CR alone, convert them with `tr '\\r' '\\n'`"
            }
            _ => "raise it, and --memory with it if need be",
        };
        let limit = Size::of(context.max_line_bytes());
        let problem = format!("the record is longer than --max-line ({limit}); {way_out}");
        Error::data(self.describe(place, &context.storage), problem)
    }

    /// The error for a key whose JSON objects take more `bytes` to sort than the budget can spare.
    pub(crate) fn no_room_to_sort(&self, place: Place, bytes: usize, context: &IoContext) -> Error {
        let place = self.describe(place, &context.storage);
        context.budget.shortage_beside_reserved(
            format!("comparing the JSON of {place} by value (--as-written needs less)"),
            bytes,
        )
    }

    /// The error for a `split` of CSV whose last row goes on past its end.
    pub(crate) fn cut_in_row(&self, split: usize) -> Error {
        let problem = format!(
            "the row around byte {} is longer than the job was planned for; run it again with --restart and a --max-line that allows the row",
            self.splits[split].end
        );
        Error::data(self.input(split).title(), problem)
    }

    /// Names a place for a message, counting lines up to it if they are not known.
    pub fn describe(&self, place: Place, storage: &Storage) -> String {
        let input = &self.files.inputs[place.input];
        match place.line.or_else(|| self.count_lines(input, place.offset, storage)) {
            Some(row) if input.footer.is_some() => format!("{}, row {row}", input.title()),
            Some(line) => format!("{}, line {line}", input.title()),
            None => format!("{}, byte {}", input.title(), place.offset),
        }
    }

    fn count_lines(&self, input: &Input, offset: u64, storage: &Storage) -> Option<u64> {
        if input.stamp.is_none() || input.location.is_remote() || offset > COUNTING_LIMIT_BYTES {
            return None;
        }
        let mut text = input.open(0..offset, storage, 0).ok()?.take(offset);
        let (mut chunk, mut line) = (vec![0; 64 << 10], 1);
        while let count @ 1.. = text.read(&mut chunk).ok()? {
            line += memchr::memchr_iter(self.rules.terminator, &chunk[..count]).count() as u64;
        }
        Some(line)
    }
}

/// Fails if the counted `files` cannot be read as one table. A job that was planned already is not checked again.
fn check_table(files: &InputSet, key: &KeySpec) -> Result<()> {
    if let Some(conflict) = &files.table.key_type_conflict {
        return Err(Error::Usage(format!(
            "{conflict}; convert one of the files, or leave that column out of the key with -k or --ignore"
        )));
    }
    match files.groups[0].partitions.names().next() {
        Some(name) if key.has_partitions() && key.header_is_unknown() => {
            Err(Error::Usage(format!(
                "the inputs get the column {} from their folders, so it matters whether they have a header; add --csv if they do, or --no-header if not",
                excerpt(name.as_bytes())
            )))
        }
        _ => Ok(()),
    }
}

/// Adds the splits of a `whole` file, whose `groups` have this many rows and bytes. Each has `split_bytes` or more, but the last.
fn cut_row_groups(
    whole: Split,
    groups: Vec<(u64, u64)>,
    split_bytes: u64,
    splits: &mut Vec<Split>,
) {
    let (mut start, mut end, mut own) = (0, 0, RowGroups::default());
    for (index, (rows, bytes)) in groups.into_iter().enumerate() {
        if own.stored_bytes >= split_bytes {
            splits.push(Split { start, end, row_groups: Some(own), ..whole });
            (start, own) = (end, RowGroups { first: index, ..RowGroups::default() });
        }
        (end, own.count, own.stored_bytes) = (end + rows, own.count + 1, own.stored_bytes + bytes);
    }
    splits.push(Split { start, end, row_groups: Some(own), ..whole });
}

/// Whether the bytes of `input` are its text, so that it can be cut anywhere.
fn is_plain(input: &Input, rules: &Rules, storage: &Storage) -> Result<bool> {
    let bytes = input.open(0..LINE_END_SAMPLE_BYTES as u64, storage, 0)?;
    decode::is_plain(bytes, input, rules).map_err(Error::io("read", input.title()))
}
