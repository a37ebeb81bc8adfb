//! Cuts a large CSV file into splits that start with a row, mostly without reading it all.
//!
//! At a line's start, a reader is either at a row's start or inside a quoted cell. So from any line on,
//! both readings are followed. They soon meet at the start of one row, which is then one for certain;
//! or one of them finds a row longer than `--max-line`, and if that were true the job would fail anyway.
//! Where neither happens, the file is read from its start. Each split's reader still checks that its last row ends with the split.

use std::io::{self, BufRead, BufReader, Read};

use dupmill_common::error::{Error, Result};
use dupmill_common::size::{KIB, MIB};
use dupmill_common::threads::map_in_parallel;
use dupmill_keys::CsvLayout;

use super::bytes::Bytes;
use super::dataset::{MAX_THREADS, Split};
use super::rows::TableStart;
use super::{Dataset, Input};
use crate::context::IoContext;

/// How much is read between two looks.
const STEP_BYTES: u64 = 64 * KIB as u64;
/// What one search may hold of a line, and may read ahead.
const SEARCH_BYTES: usize = 2 * MIB;

impl Dataset {
    /// Cuts each CSV file that needs no decoding into splits of about `split_bytes`.
    pub fn cut_tables(&mut self, split_bytes: u64, context: &IoContext) -> Result<()> {
        let mut splits = Vec::with_capacity(self.splits.len());
        for (index, &whole) in self.splits.iter().enumerate() {
            let bytes = self.input(index).bytes().unwrap_or(0);
            let is_large_csv =
                bytes > split_bytes && self.is_text(index) && self.key_of(index).is_csv();
            let mut cuts = Vec::new();
            // A file without a usable header is left to its map task, which says what is wrong.
            if is_large_csv && let Ok(Some(start)) = TableStart::read(self, index, context) {
                let table = Table { input: self.input(index), layout: &start.layout, context };
                cuts = table.row_starts(start.body_offset, bytes, split_bytes)?;
            }
            if cuts.is_empty() {
                splits.push(whole);
                continue;
            }
            let (starts, ends) = ([&[0], &cuts[..]].concat(), [&cuts[..], &[bytes]].concat());
            let split = |(start, end)| Split { start, end, plain: true, ..whole };
            splits.extend(starts.into_iter().zip(ends).map(split));
        }
        self.splits = splits;
        // The first file may not have been looked at, and it is the one that decides.
        self.table.take();
        Ok(())
    }
}

struct Table<'a> {
    input: &'a Input,
    layout: &'a CsvLayout,
    context: &'a IoContext,
}

impl Table<'_> {
    /// Offsets of rows, in rising order, about `split_bytes` apart.
    fn row_starts(&self, body_offset: u64, bytes: u64, split_bytes: u64) -> Result<Vec<u64>> {
        // A search may read as far as the longest row, so small splits are cheaper to find in one pass.
        let reach_bytes = self.context.max_line_bytes() as u64 + 4 * STEP_BYTES;
        let (first, mut starts) = (body_offset / split_bytes + 1, None);
        if split_bytes > reach_bytes {
            let cuts = (bytes - reach_bytes) / split_bytes;
            let threads = MAX_THREADS.min(self.context.layout().long_bytes() / (2 * SEARCH_BYTES));
            let search = |cut: usize| self.search((first + cut as u64) * split_bytes, reach_bytes);
            let found =
                map_in_parallel((cuts + 1).saturating_sub(first) as usize, threads, search)?;
            starts = found.into_iter().collect();
        }
        let mut starts = starts.map_or_else(|| self.walk(body_offset, split_bytes), Ok)?;
        starts.sort_unstable();
        starts.dedup();
        starts.retain(|&start| start < bytes);
        Ok(starts)
    }

    /// The start of a row within `reach_bytes` after `offset`, if one can be made out from there.
    fn search(&self, offset: u64, reach_bytes: u64) -> Result<Option<u64>> {
        let mut lines = self.lines(offset, STEP_BYTES, SEARCH_BYTES)?;
        if !self.advance(&mut lines)? {
            return Ok(None);
        }
        // Where the current row starts, by each of the two readings.
        let mut row_starts = [lines.end(), lines.end() - 1];
        while lines.end() < offset + reach_bytes && self.advance(&mut lines)? {
            row_starts = row_starts.map(|start| lines.follow(start, self.layout));
            let [one, other] = row_starts;
            let is_too_long =
                |start| lines.end() - start > self.context.max_line_bytes() as u64 + 2;
            if one == other || is_too_long(one.min(other)) {
                return Ok(Some(one.max(other)).filter(|&start| !is_too_long(start)));
            }
        }
        Ok(None)
    }

    /// Reads all rows, for a start in each stretch of `split_bytes`.
    fn walk(&self, body_offset: u64, split_bytes: u64) -> Result<Vec<u64>> {
        let step_bytes = (split_bytes / 8).min(STEP_BYTES);
        let mut lines = self.lines(body_offset, step_bytes, self.context.max_line_bytes())?;
        let (mut row_start, mut starts) = (body_offset, Vec::new());
        while self.advance(&mut lines)? {
            row_start = lines.follow(row_start, self.layout);
            if row_start / split_bytes > starts.last().unwrap_or(&body_offset) / split_bytes {
                starts.push(row_start);
            }
        }
        Ok(starts)
    }

    fn advance(&self, lines: &mut Lines) -> Result<bool> {
        lines.advance().map_err(Error::io("read", self.input.title()))
    }

    fn lines(&self, offset: u64, step_bytes: u64, line_bytes: usize) -> Result<Lines> {
        let range = offset..self.input.bytes().unwrap_or(0);
        let reader = BufReader::new(self.input.open(range, &self.context.storage, SEARCH_BYTES)?);
        Ok(Lines { reader, offset, text: vec![b'"'], step_bytes, line_bytes })
    }
}

/// A file, some whole lines at a time.
struct Lines {
    reader: BufReader<Bytes>,
    /// Where the current lines start.
    offset: u64,
    /// An opening quote, and then those lines.
    text: Vec<u8>,
    step_bytes: u64,
    /// The longest line that it gets past.
    line_bytes: usize,
}

impl Lines {
    /// Moves on to the next lines. Returns false if no line ends in reach.
    fn advance(&mut self) -> io::Result<bool> {
        self.offset = self.end();
        self.text.truncate(1);
        (&mut self.reader).take(self.step_bytes).read_to_end(&mut self.text)?;
        let mut reader = (&mut self.reader).take(self.line_bytes as u64);
        while reader.read_until(b'\n', &mut self.text)? > 0 {
            // A backslash may escape a line end, which would allow a third reading.
            let may_be_escaped = self.text.ends_with(b"\\\n") || self.text.ends_with(b"\\\r\n");
            if self.text.ends_with(b"\n") && !may_be_escaped {
                return Ok(true);
            }
        }
        Ok(false)
    }

    fn end(&self) -> u64 {
        self.offset + self.text.len() as u64 - 1
    }

    /// Reads these lines from the row at `row_start` on, and returns the start of the row that is then open.
    /// If `row_start` lies before the lines, they start inside a quoted cell.
    fn follow(&self, row_start: u64, layout: &CsvLayout) -> u64 {
        let quote_bytes = usize::from(row_start < self.offset);
        match layout.whole_records_bytes(&self.text[1 - quote_bytes..]) {
            0 => row_start,
            whole_bytes => self.offset + (whole_bytes - quote_bytes) as u64,
        }
    }
}
