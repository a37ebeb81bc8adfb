//! The rules of every CSV dialect: quotes, escapes, and where cells and records end.
//!
//! The default is RFC 4180 with two exceptions for files typed by hand: blanks around a quoted cell are ignored, and a
//! quote that does not start a cell (`5" disk`) is text. `csv-core` is not used because it accepts malformed records in
//! silence and copies every cell.

use memchr::{memchr, memchr_iter, memchr2, memchr3};
use serde::{Deserialize, Serialize};

use crate::escape::{Field, backslash_escape_bytes};

/// The separators that are tried when none is given. A file of one column gets the first.
pub(super) const USUAL_SEPARATORS: &[u8] = b",;\t|";

/// What quotes and backslashes mean in CSV.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Quoting {
    /// As in RFC 4180: a cell may be in quotes, and a quote within it is doubled.
    #[default]
    Csv,
    /// Like `Csv`, but a backslash also escapes a quote, backslash, separator or line end.
    Backslash,
    /// A quote is text like any other, as in most TSV.
    None,
}

impl Quoting {
    /// The index of the LF that ends the first record of `text`, if that record is complete.
    pub(super) fn record_end(
        self,
        text: &[u8],
        separators: &[u8],
        comment: Option<&str>,
    ) -> Option<usize> {
        match comment {
            Some(prefix) if text.starts_with(prefix.as_bytes()) => memchr(b'\n', text),
            _ => self.find(text, separators, b'\n'),
        }
    }

    /// The first `wanted` byte that is neither quoted nor escaped, in `text` that starts at a record's start.
    ///
    /// A cell may follow any of `separators`, so this also works before the file's separator is known.
    pub(super) fn find(self, text: &[u8], separators: &[u8], wanted: u8) -> Option<usize> {
        let (mut from, mut escape_end) = (0, 0);
        loop {
            let rest = &text[from..];
            let at = from
                + match self {
                    Self::Csv => memchr2(wanted, b'"', rest),
                    Self::Backslash => memchr3(wanted, b'"', b'\\', rest),
                    Self::None => memchr(wanted, rest),
                }?;
            if text[at] == wanted {
                return Some(at);
            }
            from = at + 1;
            if text[at] == b'\\' {
                from += backslash_escape_bytes(&text[from..], separators);
                escape_end = from;
                continue;
            }
            let before = text[..at].iter().rposition(|&byte| !is_padding(byte, separators));
            if before.is_none_or(|at| at >= escape_end && separators.contains(&text[at])) {
                from += self.closing_quote(&text[from..])? + 1;
            }
        }
    }

    /// The index of the closing quote, for `text` that starts inside a quoted cell.
    fn closing_quote(self, text: &[u8]) -> Option<usize> {
        let mut from = 0;
        loop {
            let at = from + self.next_escape(text.get(from..)?)?;
            if text[at] == b'"' && text.get(at + 1) != Some(&b'"') {
                return Some(at);
            }
            from = at + 2;
        }
    }

    /// The first byte of `text` that has a meaning between quotes.
    fn next_escape(self, text: &[u8]) -> Option<usize> {
        match self {
            Self::Csv => memchr(b'"', text),
            Self::Backslash => memchr2(b'"', b'\\', text),
            Self::None => None,
        }
    }
}

/// Appends `text` as a cell of RFC 4180. The cell is quoted if it must be, or if it would otherwise be read as null.
pub fn push_csv_cell(text: &[u8], separator: u8, out: &mut Vec<u8>) {
    match text.is_empty() || means_null(text) {
        true => out.extend(b"\"".iter().chain(text).chain(b"\"")),
        false => Dialect { separator, quoting: Quoting::Csv }.push_cell(Field::Plain(text), out),
    }
}

/// Whether `line`, taken as CSV, opens a quoted cell that goes on in the next line.
pub fn leaves_cell_open(line: &[u8], separator: u8) -> bool {
    let separators: &[u8] = if separator == b',' { b",;|" } else { &[separator] };
    memchr(b'"', line).is_some()
        && Quoting::Csv.find(&[line, b"\n"].concat(), separators, b'\n').is_none()
}

/// Whether an unquoted `cell` is a database's spelling of null.
#[inline(always)]
pub(crate) fn means_null(cell: &[u8]) -> bool {
    matches!(cell, b"NULL" | b"\\N")
}

fn is_padding(byte: u8, separators: &[u8]) -> bool {
    matches!(byte, b' ' | b'\t' | b'\r') && !separators.contains(&byte)
}

/// How one file writes its cells.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Dialect {
    pub separator: u8,
    pub quoting: Quoting,
}

impl Dialect {
    /// The cells of `record`.
    pub fn cells(self, record: &[u8]) -> Cells<'_> {
        Cells { rest: Some(record), dialect: self, malformed: false }
    }

    /// Whether `record` is well formed, with nothing but blanks past its first `width` cells.
    pub fn fits(self, record: &[u8], width: usize) -> bool {
        if memchr(b'"', record).is_none() && memchr_iter(self.separator, record).count() < width {
            return true;
        }
        let mut cells = self.cells(record);
        cells.by_ref().skip(width).all(|cell| cell.written().trim_ascii().is_empty())
            && !cells.malformed
    }

    /// Whether `header` has a space after each separator, as people type it.
    pub fn is_spaced(self, header: &[u8]) -> bool {
        let mut cells = self.cells(header);
        let next_start = || cells.next().and(cells.rest);
        let mut starts = std::iter::from_fn(next_start).peekable();
        starts.peek().is_some() && starts.all(|start| start.starts_with(b" "))
    }

    /// Whether every quoted cell of `record` is closed, with no text after its closing quote.
    pub fn is_well_formed(self, record: &[u8]) -> bool {
        self.fits(record, usize::MAX)
    }

    /// Appends the text of `cell`, in quotes if needed. Under [`Quoting::None`], the cell must hold no separator.
    pub fn push_cell(self, cell: Field, out: &mut Vec<u8>) {
        let is_special = |&byte: &u8| {
            self.is_escaped(byte) || byte == self.separator || matches!(byte, b'\n' | b'\r')
        };
        if self.quoting == Quoting::None || !cell.bytes().any(|byte| is_special(&byte)) {
            return cell.push_decoded(out);
        }
        self.push_quoted(cell, out);
    }

    fn is_escaped(self, byte: u8) -> bool {
        byte == b'"' || (byte == b'\\' && self.quoting == Quoting::Backslash)
    }

    /// Appends `cell` in quotes, which this dialect must have.
    pub fn push_quoted(self, cell: Field, out: &mut Vec<u8>) {
        out.push(b'"');
        for byte in cell.bytes() {
            if self.is_escaped(byte) {
                out.push(if self.quoting == Quoting::Backslash { b'\\' } else { b'"' });
            }
            out.push(byte);
        }
        out.push(b'"');
    }
}

/// The cells of a record, up to the first malformed cell.
#[derive(Clone, Debug)]
pub(super) struct Cells<'a> {
    /// The text from the start of the next cell, if there is a next cell.
    rest: Option<&'a [u8]>,
    dialect: Dialect,
    malformed: bool,
}

impl<'a> Cells<'a> {
    /// Each cell, with whether it is in quotes.
    pub fn with_quotes(mut self) -> impl Iterator<Item = (Field<'a>, bool)> + Clone {
        std::iter::from_fn(move || {
            let is_quoted = self.after_opening_quote(self.rest?).is_some();
            Some((self.next()?, is_quoted))
        })
    }

    fn after_opening_quote(&self, text: &'a [u8]) -> Option<&'a [u8]> {
        self.skip_padding(text)
            .strip_prefix(b"\"")
            .filter(|_| self.dialect.quoting != Quoting::None)
    }

    fn skip_padding(&self, text: &'a [u8]) -> &'a [u8] {
        let separators = [self.dialect.separator];
        &text[text.iter().take_while(|&&byte| is_padding(byte, &separators)).count()..]
    }

    /// The cell whose opening quote came just before `text`, unless it is malformed.
    fn quoted_cell(&mut self, text: &'a [u8]) -> Option<Field<'a>> {
        let Dialect { separator, quoting } = self.dialect;
        let end = quoting.closing_quote(text)?;
        match self.skip_padding(&text[end + 1..]) {
            [] => {}
            [byte, rest @ ..] if *byte == separator => self.rest = Some(rest),
            _ => return None,
        }
        let text = &text[..end];
        Some(match quoting {
            _ if quoting.next_escape(text).is_none() => Field::Plain(text),
            Quoting::Backslash => Field::Backslashed { text, separator, is_quoted: true },
            _ => Field::Quoted(text),
        })
    }

    /// The unquoted cell that starts `text`, where backslashes escape.
    fn backslashed_cell(&mut self, text: &'a [u8]) -> Field<'a> {
        let (separator, mut end, mut has_backslash) = (self.dialect.separator, 0, false);
        let cell = loop {
            let Some(at) = memchr2(separator, b'\\', &text[end..]) else { break text };
            end += at + 1;
            if text[end - 1] == separator {
                self.rest = Some(&text[end..]);
                break &text[..end - 1];
            }
            end += backslash_escape_bytes(&text[end..], &[separator]);
            has_backslash = true;
        };
        match has_backslash {
            true => Field::Backslashed { text: cell, separator, is_quoted: false },
            false => Field::Plain(cell),
        }
    }
}

impl<'a> Iterator for Cells<'a> {
    type Item = Field<'a>;

    fn next(&mut self) -> Option<Field<'a>> {
        let text = self.rest.take()?;
        if let Some(quoted) = self.after_opening_quote(text) {
            let cell = self.quoted_cell(quoted);
            self.malformed = cell.is_none();
            return cell;
        }
        if self.dialect.quoting == Quoting::Backslash {
            return Some(self.backslashed_cell(text));
        }
        let end = memchr(self.dialect.separator, text);
        self.rest = end.map(|end| &text[end + 1..]);
        Some(Field::Plain(&text[..end.unwrap_or(text.len())]))
    }
}
