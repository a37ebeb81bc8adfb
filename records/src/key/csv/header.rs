//! Finds the header and the separator at the start of a CSV file.
//!
//! The answer depends on the file alone, never on how much of it has been read so far.

use memchr::memchr;
use serde::{Deserialize, Serialize};

use super::columns::{Column, Header, HeaderIndex};
use super::dialect::{Dialect, Quoting};
use super::layout::CsvLayout;
use crate::key::error::{KeyError, Remedy, excerpt};
use crate::key::fields::FieldRange;
use crate::key::fold::{is_blank, is_utf8_text};

/// The separators that are tried when none is given. The first serves a file of one column.
const USUAL_SEPARATORS: &[u8] = b",;\t|";
/// How many records are searched for the header.
const OPENING_RECORDS: usize = 20;
/// How much text is examined to tell a title from the header of a single column.
const SAMPLE_BYTES: usize = 64 << 10;

/// What the options say about CSV files.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(in crate::key) struct CsvFormat {
    /// Empty for all columns. Without a header, it holds no names.
    pub columns: Vec<Column>,
    /// The column that `--keep` ranks rows by.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub ranked: Option<Column>,
    pub separator: Option<u8>,
    pub has_header: bool,
    #[serde(default, skip_serializing_if = "Quoting::is_default")]
    pub quoting: Quoting,
}

/// Why there is no layout.
enum Stop {
    NeedMore,
    Refused(KeyError),
}

fn refuse<T>(message: String) -> Result<T, Stop> {
    Err(Stop::Refused(KeyError::new(message)))
}

impl CsvFormat {
    /// The layout of the file that starts with `head`, or `None` if that takes more of it.
    pub fn layout(
        &self,
        head: &[u8],
        complete: bool,
        raw: bool,
        comment: Option<&str>,
    ) -> Result<Option<CsvLayout>, KeyError> {
        match self.find_layout(head, complete, raw, comment) {
            Ok(layout) => Ok(Some(layout)),
            Err(Stop::NeedMore) => Ok(None),
            Err(Stop::Refused(error)) => Err(error),
        }
    }

    fn find_layout(
        &self,
        head: &[u8],
        complete: bool,
        raw: bool,
        comment: Option<&str>,
    ) -> Result<CsvLayout, Stop> {
        let (declared, start) = declared_separator(head).unzip();
        let start = start.unwrap_or(0);
        let known = self.separator.or(declared);
        let separators = known.as_ref().map_or(USUAL_SEPARATORS, std::slice::from_ref);
        let quoting = self.quoting;
        let mut records = OpeningRecords {
            head,
            complete,
            separators,
            quoting,
            comment,
            start,
            end: start,
            lines_above: 0,
            latest_lines: 0,
        };
        let mut layout = CsvLayout {
            separator: separators[0],
            body_offset: start,
            quoting,
            comment: comment.map(String::from),
            ..CsvLayout::default()
        };

        let Some(first) = records.next()? else {
            return Ok(CsvLayout { body_offset: head.len(), ..layout });
        };
        // The header must have the ranked column too.
        let columns = self.columns.iter().chain(&self.ranked).cloned().collect();
        let header = Self { columns, ..self.clone() }.find_header(first, &mut records)?;
        if known.is_none() && header.width() == 1 {
            refuse_title(header, records)?;
        }
        layout.separator = header.dialect.separator;
        if self.has_header {
            let line = &head[records.start..records.end];
            layout.skipped_lines = records.lines_above;
            layout.header = Some(
                if raw { line.strip_suffix(b"\n").unwrap_or(line) } else { header.text }.into(),
            );
            layout.body_offset = records.end;
            layout.width = Some(header.width());
        }
        layout.key_columns = self.locate(&self.columns, header).map_err(Stop::Refused)?;
        let ranked = self.locate(self.ranked.as_slice(), header).map_err(Stop::Refused)?;
        layout.ranked_column = FieldRange::only_field(&ranked).map(|range| range.first);
        Ok(layout)
    }

    /// The first record that has every name in the key; so with no names, `first`. Under
    /// `--no-header` it serves only to show the separator.
    fn find_header<'a>(
        &self,
        first: &'a [u8],
        records: &mut OpeningRecords<'a>,
    ) -> Result<Header<'a>, Stop> {
        let mut likeliest = records.reading(first, records.separators[0]);
        let mut text = first;
        for number in 1..=OPENING_RECORDS {
            let mut fitting = Vec::new();
            for reading in records.readings(text) {
                if self.lacking_names(reading).next().is_none() {
                    fitting.push(reading);
                } else if self.likeness(reading) > self.likeness(likeliest) {
                    likeliest = reading;
                }
            }
            if !fitting.is_empty() {
                return self.choose(&fitting);
            }
            match if number < OPENING_RECORDS { records.next()? } else { None } {
                Some(next) => text = next,
                None => break,
            }
        }
        let lacking: Vec<_> =
            self.lacking_names(likeliest).map(|name| excerpt(name.as_bytes())).collect();
        let way_out = match is_utf8_text(likeliest.text) {
            false => Remedy::Encoding.to_string(),
            true => "check the name (one with a comma goes in double quotes), give the separator with -t, \
                     or pass over notes with --comment".into(),
        };
        refuse(format!(
            "no header in the first {OPENING_RECORDS} records has a column named {}; the likeliest \
             is {}, split at {}; {way_out}",
            lacking.join(" or "),
            excerpt(likeliest.text),
            list_separators(records.separators.iter().copied(), " or "),
        ))
    }

    fn lacking_names<'a>(&'a self, header: Header<'a>) -> impl Iterator<Item = &'a str> {
        let header = HeaderIndex::new(header, &self.columns);
        let names = self.columns.iter().filter_map(Column::name);
        names.filter(move |name| header.positions(name).next().is_none())
    }

    /// Ranks records that are not the header by how much they look like it.
    fn likeness(&self, header: Header) -> impl Ord {
        let cells = header.dialect.cells(header.text);
        let filled = cells.filter(|cell| !is_blank(cell.written())).count();
        (std::cmp::Reverse(self.lacking_names(header).count()), filled)
    }

    /// The one of a record's `readings`, of which there is at least one, that fits the key.
    fn choose<'a>(&self, readings: &[Header<'a>]) -> Result<Header<'a>, Stop> {
        let is_sound = |reading: &Header| reading.dialect.is_well_formed(reading.text);
        let mut fitting = readings.iter().filter(|reading| {
            let (mut ranges, width) =
                (self.columns.iter().filter_map(Column::range), reading.width());
            is_sound(reading) && ranges.all(|range| range.fits(width))
        });
        let shown = excerpt(readings[0].text);
        match (readings, fitting.next(), fitting.next()) {
            ([only], ..) if self.has_header && !is_sound(only) => refuse(format!(
                "the header {shown} has a quote that is not closed, or text after a closing \
                 quote; mend it, give the separator with -t, or see --quoting"
            )),
            ([only], ..) | (_, Some(only), None) => Ok(*only),
            _ => refuse(format!(
                "the separator is unclear: {shown} has {}; choose one with -t, or pass over notes with --comment",
                list_separators(readings.iter().map(|reading| reading.dialect.separator), " and "),
            )),
        }
    }

    /// Where `header` has some `columns`. No columns stand for all.
    fn locate(&self, columns: &[Column], header: Header) -> Result<Vec<FieldRange>, KeyError> {
        if columns.is_empty() {
            Ok(vec![FieldRange::ALL])
        } else if self.has_header {
            let header = HeaderIndex::new(header, columns);
            columns.iter().map(|column| column.locate(&header)).collect()
        } else {
            Ok(columns.iter().filter_map(Column::range).collect())
        }
    }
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
pub(in crate::key) fn can_separate(byte: u8) -> bool {
    byte.is_ascii() && !matches!(byte, b'"' | b'\r' | b'\n')
}

/// Refuses a header of one cell above records that mostly have several, since it is likely a
/// title, and the key would be the whole of each record.
fn refuse_title(header: Header, mut records: OpeningRecords) -> Result<(), Stop> {
    let sample_end = records.end + SAMPLE_BYTES;
    if records.head.len() >= sample_end {
        (records.head, records.complete) = (&records.head[..sample_end], true);
    }
    let mut sample = Vec::new();
    while sample.len() < OPENING_RECORDS
        && let Some(record) = records.next_unchecked()?
    {
        sample.push(record);
    }
    for &separator in USUAL_SEPARATORS {
        let is_split =
            |record: &&&[u8]| records.quoting.find(record, USUAL_SEPARATORS, separator).is_some();
        let split = sample.iter().filter(is_split).count();
        if split > 1 && 2 * split > sample.len() {
            return refuse(format!(
                "{} is one column, but the records below it are split by {}; if it is a title, \
                 remove it, pass over it with --comment, or name other columns with -k; if not, give the separator with -t",
                excerpt(header.text),
                excerpt(&[separator]),
            ));
        }
    }
    Ok(())
}

fn list_separators(separators: impl Iterator<Item = u8>, conjunction: &str) -> String {
    separators.map(|separator| excerpt(&[separator])).collect::<Vec<_>>().join(conjunction)
}

/// Reads the opening records of a file whose separator is one of `separators`.
#[derive(Clone, Copy)]
struct OpeningRecords<'a> {
    head: &'a [u8],
    complete: bool,
    /// Never empty.
    separators: &'a [u8],
    quoting: Quoting,
    comment: Option<&'a str>,
    /// The lines that are not blank in the earlier records, and in the latest.
    lines_above: u64,
    latest_lines: u64,
    /// Where the latest record starts.
    start: usize,
    /// Where the latest record's line end ends.
    end: usize,
}

impl<'a> OpeningRecords<'a> {
    /// `text` under each separator that splits it; or, if none does, as one cell.
    fn readings(&self, text: &'a [u8]) -> Vec<Header<'a>> {
        let mut splitting = self.separators.to_vec();
        splitting
            .retain(|&separator| self.quoting.find(text, self.separators, separator).is_some());
        if splitting.is_empty() {
            splitting.push(self.separators[0]);
        }
        splitting.into_iter().map(|separator| self.reading(text, separator)).collect()
    }

    fn reading(&self, text: &'a [u8], separator: u8) -> Header<'a> {
        Header { text, dialect: Dialect { separator, quoting: self.quoting } }
    }

    /// The next record. One with a lone CR is refused: its file mixes line ends, and may be all header.
    fn next(&mut self) -> Result<Option<&'a [u8]>, Stop> {
        let record = self.next_unchecked()?;
        let text = record.unwrap_or_default().trim_ascii();
        if self.quoting.find(text, self.separators, b'\r').is_some() {
            return refuse("lines end in CR alone; convert them with tr '\\r' '\\n'".to_owned());
        }
        Ok(record)
    }

    /// The next record, without its line end, passing over blank lines and comments.
    fn next_unchecked(&mut self) -> Result<Option<&'a [u8]>, Stop> {
        loop {
            let rest = &self.head[self.end..];
            let length = match self.quoting.record_end(rest, self.separators, self.comment) {
                Some(length) => length,
                None if !self.complete => return Err(Stop::NeedMore),
                None if rest.is_empty() => return Ok(None),
                None => rest.len(),
            };
            self.start = self.end;
            self.end += rest.len().min(length + 1);
            let record = &rest[..length];
            let is_comment =
                self.comment.is_some_and(|prefix| record.starts_with(prefix.as_bytes()));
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
