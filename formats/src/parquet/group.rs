//! Hands out row groups to threads, and opens them.

use std::ops::Range;
use std::sync::Arc;

use dupmill_common::error::{Error, Result};
use dupmill_common::threads::Waiter;
use dupmill_keys::Key;
use parquet::file::metadata::RowGroupMetaData;

use super::cuts::RowCuts;
use super::file::ParquetFile;
use super::page_header::first_rows_of_parts;
use super::room::Room;
use crate::context::IoContext;
use crate::input::Input;
use crate::input::dataset::RowGroups;
use crate::input::key_reader::NO_KEY;
use crate::input::{CountsAs, Dataset, Place, ScanStats};
use crate::print::Line;

/// After this many rows, a sink takes stock, as it does after a block of text.
pub(super) const BLOCK_ROWS: u64 = 4096;

/// A part of a row group has at least this many times `MemoryLayout::chunk_bytes` of the file, which makes 32 MiB.
const PART_CHUNKS: u64 = 256;
/// A part also has at least one in this many bytes of the job. Each part is written as a row group, so neither limit
/// depends on the threads.
const MAX_PARTS: u64 = 32;

/// Hands out the row groups of those splits that are Parquet, in order. A file that has none gives an empty one.
pub struct RowGroupQueue<'a> {
    dataset: &'a Dataset,
    context: &'a IoContext,
    splits: Range<usize>,
    /// How many row groups and rows of the first split have been handed out.
    passed: (usize, u64),
    /// The last file that was opened, and its index among the inputs.
    file: Option<(usize, Arc<ParquetFile>)>,
    part_bytes: u64,
    /// The further parts of the last row group, last first.
    parts: Vec<DueGroup<'a>>,
}

impl<'a> RowGroupQueue<'a> {
    pub fn new(dataset: &'a Dataset, context: &'a IoContext, splits: Range<usize>) -> Self {
        let job_bytes =
            dataset.files.counted().iter().filter_map(Input::bytes).fold(0, u64::saturating_add);
        let part_bytes =
            (job_bytes / MAX_PARTS).max(PART_CHUNKS * context.layout().chunk_bytes as u64);
        Self { dataset, context, splits, passed: (0, 0), file: None, part_bytes, parts: Vec::new() }
    }

    /// The next row group, or the next part of a large one. Its thread must then [open](DueGroup::open) it.
    pub fn pop(&mut self) -> Result<Option<DueGroup<'a>>> {
        if self.parts.is_empty()
            && let Some(whole) = self.next_group()?
        {
            self.parts = whole.into_parts(self.part_bytes)?;
        }
        Ok(self.parts.pop())
    }

    fn next_group(&mut self) -> Result<Option<DueGroup<'a>>> {
        let Self { dataset, context, passed: (passed_groups, passed_rows), .. } = *self;
        let Some((split, RowGroups { first, count, stored_bytes })) =
            self.splits.clone().find_map(|split| Some((split, dataset.splits[split].row_groups?)))
        else {
            self.splits.start = self.splits.end;
            return Ok(None);
        };
        let (own, index) = (dataset.splits[split], first + passed_groups);
        let is_last = passed_groups + 1 >= count;
        let ends_input = is_last && dataset.ends_input(split);
        let (mut rows, mut file) = (own.start + passed_rows..own.end, None);
        // The footer of a file with one small row group is read by its thread, and so holds up no other.
        if index > 0 || !ends_input || stored_bytes >= 2 * self.part_bytes {
            let open = match self.file.take().filter(|(input, _)| *input == own.input) {
                Some((_, open)) => open,
                None => ParquetFile::open(dataset.input(split), &dataset.files, context)?,
            };
            rows.end = rows.start + open.rows_in(index);
            self.file = Some((own.input, Arc::clone(&open)));
            file = Some(open);
        }
        self.splits.start = split + usize::from(is_last);
        self.passed = if is_last { (0, 0) } else { (passed_groups + 1, rows.end - own.start) };
        let group_rows = (rows.end - rows.start) as usize;
        Ok(Some(DueGroup {
            dataset,
            context,
            split,
            index,
            rows,
            skipped_rows: 0,
            group_rows,
            ends_input,
            file,
        }))
    }
}

/// A row group, or some consecutive rows of one, that has been handed out.
#[derive(Clone)]
pub struct DueGroup<'a> {
    pub dataset: &'a Dataset,
    pub context: &'a IoContext,
    pub split: usize,
    /// The number of the row group in its file, and the numbers of its rows.
    index: usize,
    pub rows: Range<u64>,
    /// How many rows the row group has before those, and how many in all.
    skipped_rows: usize,
    pub group_rows: usize,
    /// Whether it is its file's last.
    pub ends_input: bool,
    file: Option<Arc<ParquetFile>>,
}

impl<'a> DueGroup<'a> {
    /// The positions of its rows.
    pub fn positions(&self) -> Range<u64> {
        let base = self.dataset.splits[self.split].base;
        base + self.rows.start..base + self.rows.end
    }

    /// How many rows it has.
    pub fn rows(&self) -> usize {
        (self.rows.end - self.rows.start) as usize
    }

    /// The numbers of its rows in their row group.
    pub fn in_group(&self) -> Range<usize> {
        self.skipped_rows..self.skipped_rows + self.rows()
    }

    /// Its parts, last first. Each has about `part_bytes` or more, and starts with a page of the largest column.
    fn into_parts(self, part_bytes: u64) -> Result<Vec<Self>> {
        let input = self.dataset.input(self.split);
        // In S3, each page's header would take a request.
        let file = self.file.as_ref().filter(|_| !input.location.is_remote());
        let Some((file, group)) =
            file.and_then(|file| Some((file, file.metadata.row_groups().get(self.index)?)))
        else {
            return Ok(vec![self]);
        };
        let largest = group.columns().iter().max_by_key(|column| column.compressed_size());
        let parts = group.compressed_size() as u64 / part_bytes;
        let mut starts =
            match largest.filter(|it| parts > 1 && it.column_descr().max_rep_level() == 0) {
                Some(column) => first_rows_of_parts(&*file.bytes, column, parts)
                    .map_err(Error::io("read", input.title()))?,
                None => Vec::new(),
            };
        starts.retain(|start| (1..self.group_rows).contains(start));
        if !starts.is_empty() {
            self.context.observer.took_shortcut("parts of row groups");
        }
        let mut end = self.group_rows;
        let part = |start: usize| {
            let end = std::mem::replace(&mut end, start);
            Self {
                rows: self.rows.start + start as u64..self.rows.start + end as u64,
                skipped_rows: start,
                ends_input: self.ends_input && end == self.group_rows,
                ..self.clone()
            }
        };
        Ok(starts.into_iter().rev().chain([0]).map(part).collect())
    }

    /// How many rows of its split precede it.
    pub fn rows_before(&self) -> u64 {
        self.rows.start - self.dataset.splits[self.split].start
    }

    /// Where its row with this `number` is, for an output.
    pub fn line(&self, number: usize) -> Line {
        Line { split: self.split, lines_before: self.rows_before() + number as u64 }
    }

    /// An empty room in which the thread that `waiter` is can read it.
    pub fn room<'w>(&self, waiter: &'w dyn Waiter) -> Room<'w> {
        Room::new(&self.context.budget, self.dataset.input(self.split).title(), waiter)
    }

    /// Makes it ready to be read.
    pub fn open(mut self) -> Result<RowGroup<'a>> {
        let input = self.dataset.input(self.split);
        let file = self
            .file
            .take()
            .map_or_else(|| ParquetFile::open(input, &self.dataset.files, self.context), Ok)?;
        if file.rows_in(self.index) != self.group_rows as u64 {
            return Err(input.changed());
        }
        Ok(RowGroup { due: self, file, cuts: None })
    }
}

/// A row group whose file is open.
pub struct RowGroup<'a> {
    pub due: DueGroup<'a>,
    pub file: Arc<ParquetFile>,
    /// If this is set, the text of each row is read without its cuts.
    pub(super) cuts: Option<RowCuts<'a>>,
}

impl RowGroup<'_> {
    /// The cuts that apply to the column at `index`.
    pub(super) fn cuts_of(&self, index: usize) -> Option<RowCuts<'_>> {
        self.cuts.filter(|cuts| cuts.column == index)
    }

    /// Ends a read of it. Pages need have no checksums, so a file must keep its size and time instead.
    pub fn finish(self) -> Result<()> {
        let DueGroup { dataset, context, split, .. } = self.due;
        let group_bytes = self.metadata().map_or(0, |group| group.compressed_size() as u128);
        let [start, end] = [self.due.in_group().start, self.due.in_group().end]
            .map(|row| group_bytes * row as u128 / self.due.group_rows.max(1) as u128);
        context.observer.advance((end - start) as u64);
        dataset.input(split).check_unchanged(&context.storage)
    }

    /// What the footer says of it, unless it has no rows.
    pub fn metadata(&self) -> Option<&RowGroupMetaData> {
        self.file.metadata.row_groups().get(self.due.index).filter(|group| group.num_rows() > 0)
    }

    /// Allows a text of `bytes` for the row with this `number`. A long text needs the long-record buffer.
    #[inline]
    pub(super) fn make_room(&self, number: u64, bytes: usize, room: &mut Room) -> Result<()> {
        let context = self.due.context;
        if bytes > context.max_line_bytes() {
            return Err(self.too_long(number));
        }
        if bytes > context.layout().share_bytes / 4 {
            room.widen()?;
        }
        Ok(())
    }

    /// What the row with this `number` counts as, if it has this `key`. A row without a key is entered in `stats`.
    #[inline]
    pub(super) fn counts_as<'k>(
        &self,
        key: Key<'k>,
        number: u64,
        stats: &mut ScanStats,
    ) -> Result<CountsAs<'k>> {
        let DueGroup { dataset, context, split, .. } = self.due;
        match key {
            Key::Found(key) => Ok(CountsAs::Key(key)),
            Key::Missing(lack) | Key::OnlyScope(lack, _) => {
                let (place, stats) =
                    (self.place(number), &mut stats.groups[dataset.input(split).group]);
                stats.first_missing = Some(stats.first_missing.map_or(place, |it| it.min(place)));
                let refusal = || Error::data(dataset.describe(place, &context.storage), NO_KEY);
                stats.count_missing(lack, dataset.rules.missing, key.or_empty()).ok_or_else(refusal)
            }
            Key::NoRoom(bytes) => Err(dataset.no_room_to_sort(self.place(number), bytes, context)),
            Key::TooLong | Key::NoRecord => Err(self.too_long(number)),
        }
    }

    /// The error for a row, or a key, that is longer than `--max-line`.
    fn too_long(&self, number: u64) -> Error {
        self.due.dataset.too_long(self.place(number), &[], self.due.context)
    }

    /// Where its row with this `number` is.
    pub fn place(&self, number: u64) -> Place {
        let (input, offset) =
            (self.due.dataset.splits[self.due.split].input, self.due.rows.start + number);
        Place { input, offset, line: Some(offset + 1) }
    }
}
