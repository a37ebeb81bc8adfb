//! Reads a range of one input in sequence, and cuts its text into blocks of whole records.

use std::ops::Range;
use std::sync::Arc;

use dupmill_common::error::{Error, Result};
use dupmill_keys::{BOM, CsvLayout, Partition};
use memchr::{memchr, memchr_iter, memrchr};

use super::ahead::ReadAhead;
use crate::context::IoContext;
use crate::input::bytes::Cuttable;
use crate::input::decode::{DecoderSize, Form, swap_line_ends};
use crate::input::rows::RowLink;
use crate::input::{Block, Dataset, LineEnd, Place, ReadMode, SplitSummary};

/// How much of a CSV file is searched for its header, even under a lower `--max-line`.
const OPENING_BYTES: usize = 256 << 10;

/// What lies between the reader and the first record of its range.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Prelude {
    /// The end of a record that started before the range.
    Remnant,
    /// The end of an earlier CSV row. Only the piece before can tell where that is.
    RowRemnant,
    Bom,
    Header,
    Passed,
}

/// The line that is being given out.
struct LongLine {
    place: Place,
    /// Whether it has had an odd number of quotes, so that a row of CSV may go on past its line end.
    is_in_quotes: bool,
}

/// The records that start in one range of a split.
///
/// Text is read in chunks at fixed distances from the split's start, however the split is shared
/// out, so that every read of it gives the same checksum.
pub struct TextStream<'a> {
    pub(super) dataset: &'a Dataset,
    pub(super) context: &'a IoContext,
    pub split: usize,
    pub range: Range<u64>,
    pub(super) mode: ReadMode,
    pub(crate) cuttable: Option<Cuttable>,
    /// Only a piece of CSV has a link.
    link: Option<RowLink>,
    /// Opened by the first read, which may block; and dropped, with its decoder, after the last.
    pub(super) text: Option<ReadAhead>,
    pub(crate) decoder_size: DecoderSize,
    /// What the start of the input showed, once it has been read.
    pub form: Form,
    /// Whether it gives no more records.
    pub is_finished: bool,
    pub(super) prelude: Prelude,
    /// The start of a record that the last block did not hold. It ends at `offset`.
    carry: Vec<u8>,
    /// Where the next read starts.
    pub(super) offset: u64,
    /// The terminators before `carry`, unless the stream is one of many in its split.
    pub(super) lines: Option<u64>,
    pub(super) csv: Option<Arc<CsvLayout>>,
    partitions: Arc<[Partition]>,
    pub summary: SplitSummary,
    /// A block grows a chunk at a time while it is below both of these.
    pub least_block_bytes: usize,
    pub least_block_lines: u64,
    pub takes_checksum: bool,
    /// Whether a line over `--max-line` is given out in parts, and is no error.
    pub passes_long_lines: bool,
    long_line: Option<LongLine>,
    /// Whether `carry` may hold whole records, as it may after a long line. They must not wait for more to arrive.
    is_carry_unsearched: bool,
}

impl<'a> TextStream<'a> {
    /// A stream of the whole split.
    pub fn whole(
        dataset: &'a Dataset,
        context: &'a IoContext,
        split: usize,
        mode: ReadMode,
    ) -> Self {
        let range = dataset.splits[split].start..dataset.splits[split].end;
        Self { lines: Some(0), mode, ..Self::piece(dataset, context, split, range, None) }
    }

    /// A stream of `range` in a plain split, or in its `cuttable` text.
    pub(crate) fn piece(
        dataset: &'a Dataset,
        context: &'a IoContext,
        split: usize,
        range: Range<u64>,
        cuttable: Option<Cuttable>,
    ) -> Self {
        let prelude = if range.start == 0 { Prelude::Bom } else { Prelude::Remnant };
        let (offset, mode) = (range.start, ReadMode::Parallel);
        Self {
            dataset,
            context,
            split,
            range,
            mode,
            cuttable,
            link: None,
            text: None,
            decoder_size: DecoderSize::default(),
            form: Form::default(),
            is_finished: false,
            prelude,
            carry: Vec::new(),
            offset,
            lines: None,
            csv: None,
            partitions: dataset.partitions_of(split),
            summary: SplitSummary::default(),
            least_block_bytes: 0,
            least_block_lines: 0,
            takes_checksum: true,
            passes_long_lines: false,
            long_line: None,
            is_carry_unsearched: false,
        }
    }

    /// Makes it a piece of CSV.
    pub(crate) fn follow(&mut self, link: RowLink) {
        (self.prelude, self.csv) = (Prelude::RowRemnant, Some(Arc::clone(&link.table.layout)));
        if self.starts_input() {
            (self.summary.has_bom, self.summary.csv) = (link.table.has_bom, self.csv.clone());
        }
        self.link = Some(link);
    }

    /// Whether it is one of the pieces that its split is handed out in.
    pub fn is_piece(&self) -> bool {
        self.cuttable.is_some()
    }

    /// Whether its range may end before its input does.
    pub fn is_cut(&self) -> bool {
        self.is_piece() || self.dataset.splits[self.split].plain
    }

    /// Puts the next records, if any, in the cleared `block`. After the last, or an error, it is finished.
    pub fn fill(&mut self, block: &mut Block) -> Result<()> {
        let filled = if self.is_finished { Ok(()) } else { self.try_fill(block) };
        if self.is_finished || filled.is_err() {
            self.finish();
        }
        filled
    }

    /// Gives no more records, and frees its decoder.
    pub fn finish(&mut self) {
        (self.is_finished, self.text, self.link) = (true, None, None);
    }

    /// Whether its range starts with the input.
    pub fn starts_input(&self) -> bool {
        self.range.start == 0
    }

    /// Whether it has given none of its input yet.
    pub fn is_at_input_start(&self) -> bool {
        self.offset == 0
    }

    /// Whether its range ends with its split.
    pub fn ends_split(&self) -> bool {
        let text_bytes = self.cuttable.as_ref().map_or(u64::MAX, |text| text.bytes);
        self.range.end >= self.dataset.splits[self.split].end.min(text_bytes)
    }

    fn try_fill(&mut self, block: &mut Block) -> Result<()> {
        self.text()?;
        // `pending` is what has been read and not given out; `searched` bytes of it hold no record's end.
        let (mut pending, mut searched) =
            (block.place_carry(self.carry.len(), &self.context.budget)?, 0);
        block.buffer[pending.clone()].copy_from_slice(&self.carry);
        let lines_before = self.summary.lines;
        block.ends_long_line = None;
        let length = loop {
            let (count, at_end) = match std::mem::take(&mut self.is_carry_unsearched) {
                true => (0, false),
                false => self.read_chunk(block, pending.end)?,
            };
            pending.end += count;
            if self.long_line.is_some() {
                let (length, is_last) = self.cut_part(&block.buffer[pending.clone()], at_end)?;
                (block.ends_long_line, self.is_carry_unsearched) =
                    (Some(is_last), is_last && length < pending.len());
                break length;
            }
            if let (Prelude::RowRemnant, Some(link)) = (self.prelude, &mut self.link) {
                // What the last row needs is read before the wait, so that the next piece need not wait for that too.
                if !at_end && self.offset == self.range.end {
                    continue;
                }
                let own =
                    &block.buffer[pending.start..][..(self.range.end - self.range.start) as usize];
                pending.start += link.remnant_bytes(own, self.range.start)?;
                self.prelude = Prelude::Passed;
            }
            while self.prelude != Prelude::Passed
                && let Some(skipped) = self.pass_prelude(&block.buffer[pending.clone()], at_end)?
            {
                self.count_lines(&block.buffer[pending.start..][..skipped]);
                pending.start += skipped;
            }
            let text = &block.buffer[pending.clone()];
            let start = self.offset - text.len() as u64;
            if self.prelude == Prelude::Remnant {
                (pending, self.is_finished) = (0..0, at_end || self.offset >= self.range.end);
                if self.is_finished {
                    break 0;
                }
                continue;
            }
            let is_small = text.len() < self.least_block_bytes
                && self.summary.lines - lines_before < self.least_block_lines;
            if is_small && !at_end && self.offset < self.range.end {
                continue;
            }
            if self.prelude == Prelude::Passed
                && let Some(length) = self.cut(text, &mut searched, at_end)
            {
                let end = start + length as u64;
                if self.csv.is_some() && length > 0 && end > self.dataset.splits[self.split].end {
                    return Err(self.dataset.cut_in_row(self.split));
                }
                self.is_finished = (at_end && length == text.len()) || end >= self.range.end;
                if let Some(link) = self.link.as_ref().filter(|_| self.is_finished) {
                    link.pass_on(end);
                }
                if self.is_finished && self.has_only_returns(start, &text[..length]) {
                    let problem = "it has CRs and no LF, but its first line is too long to tell that they end lines; \
                        convert it with `tr '\\r' '\\n'`, or add --raw to read it as one line";
                    return Err(Error::data(self.dataset.input(self.split).title(), problem));
                }
                break length;
            }
            // One more byte, since it may be the CR of a line end. A header is sought among several records.
            let limit = self.context.max_line_bytes() + 1;
            if text.len()
                > if self.prelude == Prelude::Header { limit.max(OPENING_BYTES) } else { limit }
            {
                let line = self.lines.filter(|_| self.range.start == 0).map(|lines| lines + 1);
                let place =
                    Place { input: self.dataset.splits[self.split].input, offset: start, line };
                if self.prelude != Prelude::Passed || !self.can_pass_on(text) {
                    return Err(self.dataset.too_long(place, text, self.context));
                }
                self.long_line = Some(LongLine { place, is_in_quotes: false });
                self.is_carry_unsearched = true;
            }
        };
        block.range = pending.start..pending.start + length;
        block.offset = self.offset - pending.len() as u64;
        (block.split, block.lines_before, block.csv) = (self.split, self.lines, self.csv.clone());
        block.is_as_stored = self.is_as_stored();
        (block.has_bom, block.partitions) = (self.summary.has_bom, Arc::clone(&self.partitions));
        if let Some(csv) = self
            .csv
            .as_ref()
            .filter(|_| self.form.ends_lines_at_cr && block.ends_long_line.is_none())
        {
            restore_line_ends_in_cells(csv, &mut block.buffer[block.range.clone()]);
        }
        if self.starts_input()
            && self.summary.line_end.is_none()
            && self.dataset.keeps_layout_of(self.split)
        {
            self.summary.line_end = first_line_end(block, self.dataset);
        }
        let has_counted_all =
            !self.is_cut() || (self.starts_input() && self.offset <= self.range.end);
        if self.lines.is_some() && has_counted_all && !self.form.ends_lines_at_cr {
            // The terminators were counted as they were read, so only the short rest is counted again.
            let rest = &block.buffer[block.range.end..pending.end];
            self.lines = Some(self.summary.lines - self.terminators(rest));
        } else {
            self.count_lines(block.text());
        }
        if self.dataset.rules.numbers_records
            && let Some((after, before)) = self.lines.zip(block.lines_before)
        {
            self.summary.records =
                block.number_records(self.summary.records, after - before, self.dataset);
        }
        self.carry.clear();
        if !self.is_finished {
            self.carry.extend_from_slice(&block.buffer[block.range.end..pending.end]);
        }
        Ok(())
    }

    /// Passes one part of the prelude at the start of `text`, and returns its length; or needs more text.
    fn pass_prelude(&mut self, text: &[u8], at_end: bool) -> Result<Option<usize>> {
        let rules = &self.dataset.rules;
        let key = self.dataset.key_of(self.split);
        let (skipped, next) = match self.prelude {
            Prelude::Remnant => {
                (memchr(rules.terminator, text).map(|end| end + 1), Prelude::Passed)
            }
            Prelude::Bom => {
                self.summary.has_bom = !rules.raw && text.starts_with(BOM);
                let in_doubt = !at_end && text.len() < BOM.len() && BOM.starts_with(text);
                let skipped = if self.summary.has_bom { BOM.len() } else { 0 };
                (
                    (!in_doubt).then_some(skipped),
                    if key.is_csv() { Prelude::Header } else { Prelude::Passed },
                )
            }
            Prelude::RowRemnant | Prelude::Passed => unreachable!("the caller has seen to these"),
            Prelude::Header => {
                self.csv = self.find_layout(text, at_end)?;
                self.summary.csv = self.csv.clone();
                (self.csv.as_ref().map(|layout| layout.body_offset), Prelude::Passed)
            }
        };
        if skipped.is_some() {
            self.prelude = next;
        }
        Ok(skipped)
    }

    /// The layout of the CSV that starts with `text`, unless that takes more of it.
    fn find_layout(&self, text: &[u8], at_end: bool) -> Result<Option<Arc<CsvLayout>>> {
        let find = |text, is_whole| {
            self.dataset.find_layout(self.split, text, is_whole, self.form.ends_lines_at_cr)
        };
        let is_live =
            self.mode == ReadMode::Live && self.dataset.input(self.split).bytes().is_none();
        // A live pipe goes by the lines that have arrived, if they have a header.
        let so_far = || {
            let lines = &text[..=memrchr(b'\n', text).filter(|_| is_live)?];
            find(lines, true).ok().flatten().filter(|layout| !layout.is_blank())
        };
        Ok(find(text, at_end)?.or_else(so_far))
    }

    /// How much of `text`, which ends at `offset`, makes a block; `None` if it needs more.
    fn cut(&mut self, text: &[u8], searched: &mut usize, at_end: bool) -> Option<usize> {
        let terminator = self.dataset.rules.terminator;
        let last_end = if self.offset >= self.range.end {
            // The range's last record is the one that holds its last byte.
            let overhang = (self.offset - self.range.end) as usize;
            let Some(last_byte) = text.len().checked_sub(overhang + 1) else { return Some(0) };
            if let Some(link) = &mut self.link {
                let is_long = text.len()
                    > self.context.max_line_bytes().min(self.context.layout().share_bytes / 2);
                let whole_bytes = link.whole_rows_bytes;
                return match link.table.layout.record_end(&text[whole_bytes..]) {
                    _ if whole_bytes > last_byte => Some(whole_bytes),
                    Some(end) => Some(whole_bytes + end + 1),
                    None if at_end => Some(text.len()),
                    None => (is_long && whole_bytes > 0)
                        .then(|| std::mem::take(&mut link.whole_rows_bytes)),
                };
            }
            if let Some(csv) = &self.csv {
                let whole_bytes =
                    Some(csv.whole_records_bytes(&text[..=last_byte])).filter(|&it| it > 0);
                let first_row_bytes = || csv.record_end(text).map(|end| end + 1);
                return whole_bytes.or_else(first_row_bytes).or(at_end.then_some(text.len()));
            }
            let from = last_byte.max(*searched);
            // If its end is not here yet, those before it go ahead, so that it alone is measured.
            let earlier_end = || memrchr(terminator, &text[*searched..]).filter(|_| !at_end);
            let own_end = memchr(terminator, &text[from..]).map(|end| from + end);
            own_end.or_else(|| Some(*searched + earlier_end()?))
        } else if at_end {
            None
        } else if let Some(csv) = &self.csv {
            // Quotes are only understood from a record's start, so search a long one again less often.
            if text.len() < *searched + *searched / 16
                && text.len() <= self.context.max_line_bytes()
                && self.mode != ReadMode::Live
            {
                return None;
            }
            csv.whole_records_bytes(text).checked_sub(1)
        } else {
            memrchr(terminator, &text[*searched..]).map(|end| *searched + end)
        };
        *searched = text.len();
        last_end.map(|end| end + 1).or(at_end.then_some(text.len()))
    }

    /// Whether the record that starts with `text` can be given out in parts. A row of CSV that spans
    /// lines cannot: its quote may never close, and all later rows would pass as part of it.
    fn can_pass_on(&self, text: &[u8]) -> bool {
        self.passes_long_lines && memchr(self.dataset.rules.terminator, text).is_none()
    }

    /// How much of `text` is the next part of the long line, and whether that is its last.
    fn cut_part(&mut self, text: &[u8], at_end: bool) -> Result<(usize, bool)> {
        let at_end = at_end || self.offset >= self.range.end;
        let line = self.long_line.as_mut().expect("a long line has begun");
        let (length, is_last) = match memchr(self.dataset.rules.terminator, text) {
            Some(end) => (end + 1, true),
            None if at_end => (text.len(), true),
            // One byte stays, so that the last part is not empty, and has any CR of the line end.
            None => (text.len() - 1, false),
        };
        line.is_in_quotes ^=
            self.csv.is_some() && memchr_iter(b'"', &text[..length]).count() % 2 == 1;
        if is_last && line.is_in_quotes {
            return Err(self.dataset.too_long(line.place, &text[..length], self.context));
        }
        self.long_line.take_if(|_| is_last);
        self.is_finished = at_end && length == text.len();
        Ok((length, is_last))
    }

    fn has_only_returns(&self, start: u64, text: &[u8]) -> bool {
        let is_first = self.range.start == 0
            && start == if self.summary.has_bom { BOM.len() as u64 } else { 0 };
        is_first
            && !self.dataset.rules.raw
            && memchr(b'\n', text).is_none()
            && !self.form.ends_lines_at_cr
            && memchr(b'\r', text.strip_suffix(b"\r").unwrap_or(text)).is_some()
    }

    /// Takes account of `text`, which is whole records or precedes them.
    fn count_lines(&mut self, text: &[u8]) {
        self.lines = self.lines.map(|lines| lines + self.terminators(text));
    }

    pub(super) fn terminators(&self, text: &[u8]) -> u64 {
        memchr_iter(self.dataset.rules.terminator, text).count() as u64
    }
}

/// How the first record of `block` ends, if it has a record with a line end.
fn first_line_end(block: &Block, dataset: &Dataset) -> Option<LineEnd> {
    let (span, next) = block.record_at(0, dataset);
    [None, Some(LineEnd::Lf), Some(LineEnd::CrLf)][(next - span.end) as usize]
}

/// Within each record of `text`, undoes the swap that made LFs of its file's CRs.
fn restore_line_ends_in_cells(csv: &CsvLayout, mut text: &mut [u8]) {
    while !text.is_empty() {
        let end = csv.record_end(text).unwrap_or(text.len());
        swap_line_ends(&mut text[..end]);
        text = text.get_mut(end + 1..).unwrap_or_default();
    }
}
