//! The first records of a CSV file, which are read before its separator is known.

use memchr::memchr;

use super::columns::Header;
use super::dialect::{Dialect, Quoting, USUAL_SEPARATORS};
use crate::error::{KeyError, excerpt};
use crate::fold::is_blank;

/// How many records are searched for the header, or examined for the separator.
pub(super) const OPENING_RECORDS: usize = 20;
/// How much text after the latest record a sample takes.
const SAMPLE_BYTES: usize = 64 << 10;

/// The start of a file's decoded text, after any byte-order mark, and the options for reading it.
#[derive(Clone, Copy)]
pub(crate) struct FileStart<'a> {
    pub head: &'a [u8],
    /// Whether `head` is the whole file.
    pub complete: bool,
    /// Whether the header keeps its CR.
    pub raw: bool,
    pub comment: Option<&'a str>,
    /// The columns that the file gets from its folders.
    pub partitions: &'a [String],
}

/// Why there is no layout.
pub(super) enum NoLayout {
    NeedMore,
    Refused(KeyError),
}

pub(super) fn refuse<T>(message: String) -> Result<T, NoLayout> {
    Err(NoLayout::Refused(KeyError::new(message)))
}

/// The separator that the first records suggest for a file without a header.
pub(super) struct Guess {
    pub separator: u8,
    /// The most frequent number of cells in a record.
    pub width: usize,
    /// Another separator that fits as well.
    pub rival: Option<u8>,
}

/// Reads the opening records of a file whose separator is one of `separators`.
#[derive(Clone)]
pub(super) struct OpeningRecords<'a> {
    pub file: FileStart<'a>,
    /// Never empty.
    pub separators: Vec<u8>,
    pub quoting: Quoting,
    /// Where the text after any `sep=` line starts.
    pub body_start: usize,
    /// How many lines are not blank: `lines_above` in the earlier records, and `latest_lines` in the latest record.
    pub lines_above: u64,
    latest_lines: u64,
    /// Where the latest record starts.
    pub start: usize,
    /// Where the latest record ends, with its line end.
    pub end: usize,
}

impl<'a> OpeningRecords<'a> {
    /// The records of `file`. `separator` comes from the options.
    pub fn new(file: FileStart<'a>, separator: Option<u8>, quoting: Quoting) -> Self {
        let (declared, start) = declared_separator(file.head).unzip();
        let separators =
            separator.or(declared).map_or(USUAL_SEPARATORS.into(), |known| vec![known]);
        let start = start.unwrap_or(0);
        Self {
            file,
            separators,
            quoting,
            body_start: start,
            lines_above: 0,
            latest_lines: 0,
            start,
            end: start,
        }
    }

    pub fn knows_separator(&self) -> bool {
        self.separators.len() == 1
    }

    /// Reads `text` once under each separator that splits it, or as one cell if no separator does.
    pub fn readings(&self, text: &'a [u8]) -> Vec<Header<'a>> {
        let mut splitting = self.separators.clone();
        splitting.retain(|&separator| self.splits(text, separator));
        if splitting.is_empty() {
            splitting.push(self.separators[0]);
        }
        splitting.into_iter().map(|separator| self.reading(text, separator)).collect()
    }

    pub fn reading(&self, text: &'a [u8], separator: u8) -> Header<'a> {
        Header {
            text,
            dialect: Dialect { separator, quoting: self.quoting },
            partitions: self.file.partitions,
        }
    }

    /// Whether `record` has `separator` outside its quotes.
    pub fn splits(&self, record: &[u8], separator: u8) -> bool {
        self.quoting.find(record, &self.separators, separator).is_some()
    }

    /// The next record. A record with a lone CR is refused: its file mixes line ends, and might be read as one long header.
    pub fn next(&mut self) -> Result<Option<&'a [u8]>, NoLayout> {
        let record = self.next_unchecked()?;
        if self.splits(record.unwrap_or_default().trim_ascii(), b'\r') {
            return refuse("lines end in CR alone; convert them with tr '\\r' '\\n'".to_owned());
        }
        Ok(record)
    }

    /// A sample of the records after the latest. The sample depends only on the file, not on how much has been read.
    pub fn sample(mut self) -> Result<Vec<&'a [u8]>, NoLayout> {
        if let Some(head) = self.file.head.get(..self.end + SAMPLE_BYTES) {
            (self.file.head, self.file.complete) = (head, true);
        }
        std::iter::from_fn(|| self.next_unchecked().transpose()).take(OPENING_RECORDS).collect()
    }

    /// The separator that splits `first`, which is the latest record, and the records after it most often and most
    /// evenly. If no separator splits half of those records, the file has one column.
    pub fn guess_separator(&self, first: &'a [u8]) -> Result<Guess, NoLayout> {
        let sample = [vec![first], self.clone().sample()?].concat();
        let judge = |&separator: &u8| {
            let mut widths: Vec<_> =
                sample.iter().map(|text| self.reading(text, separator).width()).collect();
            widths.sort_unstable();
            let usual =
                widths.chunk_by(usize::eq).max_by_key(|run| run.len()).expect("there is a record");
            let split = widths.iter().filter(|&&width| width > 1).count();
            let score = if 2 * split < sample.len() {
                0
            } else {
                split + usual.len() * usize::from(usual[0] > 1)
            };
            (score, separator, usual[0])
        };
        let judged: Vec<_> = self.separators.iter().map(judge).collect();
        let best = judged.iter().map(|&(score, ..)| score).max().expect("there is a separator");
        let mut winners = judged.into_iter().filter(|&(score, ..)| score == best);
        let (_, separator, width) = winners.next().expect("one has the best score");
        let rival = winners.next().filter(|_| best > 0).map(|(_, rival, _)| rival);
        Ok(Guess { separator, width, rival })
    }

    /// The next record, without its line end, passing over blank lines and comments.
    fn next_unchecked(&mut self) -> Result<Option<&'a [u8]>, NoLayout> {
        let FileStart { head, complete, comment, .. } = self.file;
        loop {
            let rest = &head[self.end..];
            let length = match self.quoting.record_end(rest, &self.separators, comment) {
                Some(length) => length,
                None if !complete => return Err(NoLayout::NeedMore),
                None if rest.is_empty() => return Ok(None),
                None => rest.len(),
            };
            self.start = self.end;
            self.end += rest.len().min(length + 1);
            let record = &rest[..length];
            let is_comment = comment.is_some_and(|prefix| record.starts_with(prefix.as_bytes()));
            if !is_blank(record) && !is_comment {
                self.lines_above += self.latest_lines;
                self.latest_lines =
                    record.split(|&byte| byte == b'\n').filter(|line| !is_blank(line)).count()
                        as u64;
                return Ok(Some(record.strip_suffix(b"\r").unwrap_or(record)));
            }
        }
    }
}

/// The error for a `record` that any of `separators` could split.
pub(super) fn unclear_separator<T>(
    record: &[u8],
    separators: impl IntoIterator<Item = u8>,
) -> Result<T, NoLayout> {
    refuse(format!(
        "the separator is unclear: {} has {}; choose one with -t, or skip comment lines with --comment",
        excerpt(record),
        list_separators(separators, " and "),
    ))
}

pub(super) fn list_separators(
    separators: impl IntoIterator<Item = u8>,
    conjunction: &str,
) -> String {
    let shown: Vec<_> = separators.into_iter().map(|separator| excerpt(&[separator])).collect();
    shown.join(conjunction)
}

/// The separator that Excel's opening line `sep=;` declares, and where that line ends.
fn declared_separator(head: &[u8]) -> Option<(u8, usize)> {
    let length = memchr(b'\n', head).unwrap_or(head.len());
    let line = &head[..length];
    let line = line.strip_suffix(b"\r").unwrap_or(line);
    let line = line.strip_prefix(b"\"").and_then(|line| line.strip_suffix(b"\"")).unwrap_or(line);
    let (&separator, word) = line.split_last()?;
    (word.eq_ignore_ascii_case(b"sep=") && can_separate(separator))
        .then_some((separator, head.len().min(length + 1)))
}

/// Whether cells can be split at `byte`.
pub(crate) fn can_separate(byte: u8) -> bool {
    byte.is_ascii() && !matches!(byte, b'"' | b'\r' | b'\n')
}
