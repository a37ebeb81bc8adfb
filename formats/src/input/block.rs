//! A buffer of whole records.

use std::ops::Range;
use std::sync::Arc;

use dupmill_common::error::{Error, Result};
use dupmill_common::memory::{Budget, LongRecordBuffer};
use dupmill_common::threads::Waiter;
use dupmill_keys::{CsvLayout, Partition, Records, Span, push_with_partitions};

use super::{Dataset, Place, Rules};
use crate::context::IoContext;

/// Consecutive records of one split. A thread refills the same block again and again.
pub struct Block<'w> {
    /// Only `range` matters; the length is kept so that refilling need not zero it.
    pub(super) buffer: Vec<u8>,
    pub(super) range: Range<usize>,
    /// Held while `buffer` is larger than a thread's share.
    long_record_buffer: Option<LongRecordBuffer<'w>>,
    waiter: &'w dyn Waiter,
    /// The index of its split in [`Dataset::splits`].
    pub split: usize,
    /// Where it starts in the input's text.
    pub offset: u64,
    /// How many terminators its split has before it, if the split is read in sequence.
    pub lines_before: Option<u64>,
    /// The positions of its records, if the rules number them.
    pub numbered: Option<Range<u64>>,
    /// Whether numbering has shown that each line is a record, and that each row of CSV has the usual number of cells.
    pub is_regular: bool,
    pub csv: Option<Arc<CsvLayout>>,
    /// The columns that its records get from their folders, if they are CSV or JSON.
    pub partitions: Arc<[Partition]>,
    /// Whether its input has a byte-order mark, if that is read from its start.
    pub has_bom: bool,
    /// Whether a local file has its text at that offset, so that [`StoredText`](super::StoredText) can read any of it again.
    pub is_as_stored: bool,
    /// If it holds only a part of a line over `--max-line`: whether that is the last part.
    pub ends_long_line: Option<bool>,
}

impl<'w> Block<'w> {
    /// An empty block of the thread that `waiter` is, in the `buffer` of an earlier one.
    pub fn new(waiter: &'w dyn Waiter, buffer: Vec<u8>) -> Self {
        Self {
            buffer,
            range: 0..0,
            long_record_buffer: None,
            waiter,
            split: 0,
            offset: 0,
            lines_before: None,
            numbered: None,
            is_regular: false,
            csv: None,
            partitions: Arc::default(),
            has_bom: false,
            is_as_stored: false,
            ends_long_line: None,
        }
    }

    /// Its buffer, for a later block.
    pub fn into_buffer(mut self) -> Vec<u8> {
        self.clear();
        std::mem::take(&mut self.buffer)
    }

    /// Makes the buffer `bytes` long, waiting for the long-record buffer if that is more than a thread's share.
    pub(super) fn make_room(&mut self, bytes: usize, budget: &Arc<Budget>) -> Result<()> {
        if bytes > budget.layout.share_bytes && !self.is_long() {
            self.long_record_buffer = Some(budget.long_record_buffer(self.waiter)?);
        }
        if bytes > self.buffer.len() {
            self.buffer.resize(bytes, 0);
        }
        Ok(())
    }

    /// Makes room for the `bytes` that precede the first read, so that this starts on a cache line.
    /// Some processors copy three times slower to just past the start of a page, where a large buffer lies.
    pub(super) fn place_carry(
        &mut self,
        bytes: usize,
        budget: &Arc<Budget>,
    ) -> Result<Range<usize>> {
        let start = self.buffer.as_ptr().wrapping_add(bytes).align_offset(64);
        self.make_room(start + bytes, budget).map(|()| start..start + bytes)
    }

    /// The records, with their line ends.
    #[inline]
    pub fn text(&self) -> &[u8] {
        &self.buffer[self.range.clone()]
    }

    /// Whether it holds a record so long that it took the long-record buffer.
    pub fn is_long(&self) -> bool {
        self.long_record_buffer.is_some()
    }

    /// Empties it, and gives the long-record buffer back.
    pub fn clear(&mut self) {
        self.range = 0..0;
        if self.is_long() {
            self.buffer = Vec::new();
            self.long_record_buffer = None;
        }
    }

    /// The position of its first byte.
    #[inline]
    pub fn position(&self, dataset: &Dataset) -> u64 {
        dataset.splits[self.split].base + self.offset
    }

    /// A position above those of its records, and not above that of any later record.
    pub fn end_position(&self, dataset: &Dataset) -> u64 {
        let end_of_text = self.position(dataset) + self.text().len() as u64;
        self.numbered.as_ref().map_or(end_of_text, |positions| positions.end)
    }

    /// Gives its records the positions that follow this many `earlier` records of its split. Returns the new total.
    /// Its text has this many `terminators`.
    pub(super) fn number_records(
        &mut self,
        earlier: u64,
        terminators: u64,
        dataset: &Dataset,
    ) -> u64 {
        let (Rules { key, terminator, .. }, text) = (&dataset.rules, self.text());
        let lines = terminators + u64::from(text.last().is_some_and(|last| last != terminator));
        let regular_records = match &self.csv {
            Some(layout) => layout.count_regular_rows(text),
            None => key.passes_over_nothing().then_some(lines),
        };
        let records = regular_records.unwrap_or_else(|| {
            let (mut all, mut records) = (self.records(dataset), 0);
            while let Some(spans) = all.next_window() {
                records +=
                    spans.iter().filter(|&&span| self.is_record(span, dataset)).count() as u64;
            }
            records
        });
        self.is_regular = regular_records.is_some() || (self.csv.is_none() && records == lines);
        let (start, total) = (dataset.start_of(self.split), earlier + records);
        self.numbered = Some(start + earlier..start + total);
        total
    }

    /// Whether the line at `span` is a record, unlike a comment, a repeated header, or a blank line of CSV or JSON.
    #[inline]
    pub fn is_record(&self, span: Span, dataset: &Dataset) -> bool {
        !dataset.rules.key.passes_over(span.of(self.text()), self.csv.as_deref())
    }

    /// Where it starts, without the number of the line.
    #[inline]
    pub fn start(&self, dataset: &Dataset) -> Place {
        Place { input: dataset.splits[self.split].input, offset: self.offset, line: None }
    }

    /// Where the record that starts at `start` in its text is.
    pub fn place(&self, start: u32, dataset: &Dataset) -> Place {
        let split = &dataset.splits[self.split];
        let line = self
            .line_counter(dataset)
            .filter(|_| split.start == 0)
            .map(|mut lines| lines(start) + 1);
        Place { input: split.input, offset: self.offset + u64::from(start), line }
    }

    /// Gives the number of terminators in the split before each of a rising series of offsets.
    pub fn line_counter(&self, dataset: &Dataset) -> Option<impl FnMut(u32) -> u64> {
        let (text, terminator) = (self.text(), dataset.rules.terminator);
        let (mut lines, mut counted) = (self.lines_before?, 0);
        Some(move |offset: u32| {
            lines +=
                memchr::memchr_iter(terminator, &text[counted..offset as usize]).count() as u64;
            counted = offset as usize;
            lines
        })
    }

    /// The `record` that starts at `start` in its text, or an edited copy of it, as it is printed. A record that
    /// differs from its table's layout is built in `scratch`.
    #[inline]
    pub fn printed<'a>(
        &self,
        (record, start): (&'a [u8], u32),
        scratch: &'a mut Vec<u8>,
        dataset: &Dataset,
        context: &IoContext,
    ) -> Result<&'a [u8]> {
        if !self.converts_rows() {
            return Ok(record);
        }
        scratch.clear();
        self.push_printed((record, start), scratch, dataset, context).map(|()| &scratch[..])
    }

    /// Whether any of its records is printed otherwise than it is written.
    #[inline]
    pub fn converts_rows(&self) -> bool {
        self.csv.as_ref().map_or(!self.partitions.is_empty(), |layout| layout.converts_rows())
    }

    /// Appends what [`Self::printed`] gives.
    pub fn push_printed(
        &self,
        (record, start): (&[u8], u32),
        out: &mut Vec<u8>,
        dataset: &Dataset,
        context: &IoContext,
    ) -> Result<()> {
        let (place, earlier_bytes) = (|| self.place(start, dataset), out.len());
        match &self.csv {
            Some(layout) => layout.push_row(record, &self.partitions, out).map_err(|problem| {
                Error::data(dataset.describe(place(), &context.storage), problem)
            })?,
            None if self.partitions.is_empty() => out.extend_from_slice(record),
            None => push_with_partitions(record, &self.partitions, out),
        }
        match out.len() - earlier_bytes > context.max_line_bytes() {
            true => Err(dataset.too_long(place(), &[], context)),
            false => Ok(()),
        }
    }

    /// An iterator over its records.
    pub fn records(&self, dataset: &Dataset) -> Records<'_> {
        self.records_in(0..self.range.len() as u32, dataset)
    }

    /// The record that starts at `start` in its text, and where the next one starts.
    #[inline]
    pub fn record_at(&self, start: u32, dataset: &Dataset) -> (Span, u32) {
        let (text, rest) = (self.text(), &self.text()[start as usize..]);
        let length = match &self.csv {
            Some(csv) => csv.record_end(rest),
            None => memchr::memchr(dataset.rules.terminator, rest),
        };
        match length.map(|length| start + length as u32) {
            Some(end) => (Span::before(start, end, text, dataset.rules.raw), end + 1),
            None => (Span { start, end: text.len() as u32 }, text.len() as u32),
        }
    }

    /// An iterator over the records that make up `range` of its text.
    pub fn records_in(&self, range: Range<u32>, dataset: &Dataset) -> Records<'_> {
        let Rules { terminator, raw, .. } = dataset.rules;
        Records::new(
            &self.text()[..range.end as usize],
            range.start,
            self.csv.as_deref(),
            terminator,
            raw,
        )
    }
}
