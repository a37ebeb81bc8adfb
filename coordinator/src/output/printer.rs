//! The text of each output record.

use std::io::{self, Write};
use std::os::unix::ffi::OsStrExt;

use dupmill_common::entry::Entry;
use dupmill_common::error::{Error, Result};
use dupmill_common::turnstile::Turn;

use crate::input::{Corpus, Facts, MARK};
use crate::key::CsvLayout;
use crate::options::Kind;
use crate::spec::{Source, Spec};

/// How records are told apart in the output.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Framing {
    /// As the commands print them.
    Text,
    /// Each after its count and length, for an [`Unframer`].
    Counted,
}

/// Prints records and keys as a job's options say.
pub struct Printer<'a> {
    spec: &'a Spec,
    corpus: &'a Corpus,
    framing: Framing,
    carries_records: bool,
    unprinted_byte: Option<u8>,
    /// The layout of the CSV that is printed, and whether a byte-order mark comes first.
    csv: Option<(&'a CsvLayout, bool)>,
    /// For `--locate`: the number of the line that each split starts in.
    first_lines: Vec<u64>,
}

impl<'a> Printer<'a> {
    /// Fails if the inputs cannot be printed as one. `facts` are of every split.
    pub fn new(
        spec: &'a Spec,
        corpus: &'a Corpus,
        facts: &'a [Facts],
        framing: Framing,
    ) -> Result<Self> {
        let counted = &facts[corpus.counted(0..facts.len())];
        let layouts = counted
            .iter()
            .enumerate()
            .filter_map(|(split, facts)| Some((split, facts.csv.as_deref()?)));
        let mut layouts =
            layouts.filter(|(_, layout)| spec.kind != Kind::Count && !layout.is_blank());
        let first = layouts.next();
        if let Some((first, header)) = first
            && let Some((other, _)) = layouts.find(|(_, layout)| !layout.same_header(header))
        {
            let first = corpus.input(first).title();
            let problem = format!(
                "its header or separator differs from that of {first}, so they cannot be printed as one table"
            );
            return Err(Error::data(corpus.input(other).title(), problem));
        }
        let mut line = 1;
        let first_lines =
            counted.iter().zip(&corpus.splits).filter(|_| spec.locate).map(|(facts, split)| {
                let first_line = if split.start == 0 { 1 } else { line };
                line = first_line + facts.lines;
                first_line
            });
        Ok(Self {
            spec,
            corpus,
            framing,
            carries_records: spec.source() == Source::Records,
            unprinted_byte: corpus.rules.key.unprinted_byte(),
            csv: first.map(|(_, layout)| (layout, counted[0].marked)),
            first_lines: first_lines.collect(),
        })
    }

    /// What comes before the records. That of `--removed` lacks the `added_columns`.
    pub fn header(&self, added_columns: bool) -> Vec<u8> {
        let Some((layout @ CsvLayout { header: Some(header), .. }, marked)) = self.csv else {
            return Vec::new();
        };
        if added_columns && self.framing == Framing::Counted {
            return Vec::new();
        }
        let mut text = if marked { MARK.to_vec() } else { Vec::new() };
        for (added, name) in [(self.spec.with_count, "count"), (self.spec.locate, "location")] {
            if added && added_columns {
                layout.push_cell(name.as_bytes(), &mut text);
            }
        }
        text.extend(header.iter().chain(b"\n"));
        text
    }

    /// Whether a record's count shows.
    pub fn prints_counts(&self) -> bool {
        self.spec.with_count || self.framing == Framing::Counted
    }

    /// Prints an entry that holds its text.
    #[inline(always)]
    pub fn entry(&self, entry: &Entry<'_>, out: &mut Turn<impl Write>) -> Result<()> {
        if self.carries_records || self.unprinted_byte.is_some() {
            return self.unusual_entry(entry, out);
        }
        self.record(entry.count, None, entry.key, out)
    }

    /// Prints a record. For `--locate`, `place` is its split, and the terminators before it there.
    #[inline(always)]
    pub fn record(
        &self,
        count: u64,
        place: Option<(usize, u64)>,
        record: &[u8],
        out: &mut Turn<impl Write>,
    ) -> Result<()> {
        self.start(count, place, record.len(), out)?;
        out.put(record)?;
        self.end(out)
    }

    /// Ends a record.
    #[inline(always)]
    pub fn end(&self, out: &mut Turn<impl Write>) -> Result<()> {
        out.put(&[self.corpus.rules.terminator])
    }

    fn unusual_entry(&self, entry: &Entry<'_>, out: &mut Turn<impl Write>) -> Result<()> {
        if self.carries_records {
            let (_terminator, carried) = entry.record.split_last().unwrap_or((&0, &[]));
            return match carried.split_first_chunk().filter(|_| self.spec.locate) {
                Some((lines, record)) => {
                    let place = (self.corpus.split_at(entry.position), u64::from_le_bytes(*lines));
                    self.record(entry.count, Some(place), record, out)
                }
                None => self.record(entry.count, None, carried, out),
            };
        }
        let pieces = || entry.key.split(|&byte| Some(byte) == self.unprinted_byte);
        self.start(entry.count, None, pieces().map(<[u8]>::len).sum(), out)?;
        pieces().try_for_each(|piece| out.put(piece))?;
        self.end(out)
    }

    #[inline(always)]
    fn start(
        &self,
        count: u64,
        place: Option<(usize, u64)>,
        bytes: usize,
        out: &mut Turn<impl Write>,
    ) -> Result<()> {
        if self.framing == Framing::Counted {
            return out.put(&(u128::from(count) | (bytes as u128) << 64).to_le_bytes());
        }
        if self.spec.with_count {
            let mut digits = [self.csv.map_or(b'\t', |(layout, _)| layout.separator); 21];
            let (mut at, mut rest) = (20, count);
            while at == 20 || rest > 0 {
                at -= 1;
                (digits[at], rest) = (b'0' + (rest % 10) as u8, rest / 10);
            }
            out.put(&digits[at..])?;
        }
        match place {
            Some((split, lines)) => out.put(&self.location(split, lines)),
            None => Ok(()),
        }
    }

    fn location(&self, split: usize, lines_before: u64) -> Vec<u8> {
        let mut text = self.corpus.input(split).name.as_os_str().as_bytes().to_vec();
        text.extend(format!(":{}", self.first_lines[split] + lines_before).bytes());
        match self.csv {
            Some((layout, _)) => layout.push_cell(&std::mem::take(&mut text), &mut text),
            None => text.push(b'\t'),
        }
        text
    }
}

/// Takes a record and its key's count.
pub type Callback<'a> = &'a mut (dyn FnMut(&[u8], u64) -> io::Result<()> + Send);

/// Turns [`Framing::Counted`] output back into records.
pub struct Unframer<'a> {
    callback: Callback<'a>,
    /// The start of a frame whose end has not been written yet.
    unfinished: Vec<u8>,
}

impl<'a> Unframer<'a> {
    /// Gives each record to `callback`.
    pub fn new(callback: Callback<'a>) -> Self {
        Self { callback, unfinished: Vec::new() }
    }
}

impl Write for Unframer<'_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let bytes = &bytes[..bytes.len().min(64 << 10)];
        self.unfinished.extend_from_slice(bytes);
        let mut rest = self.unfinished.as_slice();
        while let Some((head, body)) = rest.split_first_chunk()
            && let head = u128::from_le_bytes(*head)
            && let Some((record, [_terminator, after @ ..])) =
                body.split_at_checked((head >> 64) as usize)
        {
            // Wrapped, since `write_all` would try again after an error of kind `Interrupted`.
            (self.callback)(record, head as u64).map_err(Error::io("write", "a record"))?;
            rest = after;
        }
        self.unfinished.drain(..self.unfinished.len() - rest.len());
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
