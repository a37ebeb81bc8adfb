//! CSV syntax: quotes, and where cells and records end.
//!
//! This is RFC 4180 with two allowances for files typed by hand: blanks around a quoted cell are
//! ignored, and a quote that does not start a cell (`5" disk`) is text. `csv-core` is not used
//! because it accepts malformed records in silence and copies every cell.

use memchr::{memchr, memchr_iter, memchr2};

use super::escape::Field;

/// The first `wanted` byte outside quotes, in `text` that starts at a record's start.
///
/// A cell may follow any of `separators`, so this also serves before the true one is known.
pub(super) fn find_unquoted(text: &[u8], separators: &[u8], wanted: u8) -> Option<usize> {
    let mut from = 0;
    loop {
        let at = from + memchr2(wanted, b'"', &text[from..])?;
        if text[at] == wanted {
            return Some(at);
        }
        let before = text[..at].iter().rfind(|&&byte| !is_padding(byte, separators));
        from = at + 1;
        if before.is_none_or(|byte| separators.contains(byte)) {
            from += closing_quote(&text[from..])? + 1;
        }
    }
}

/// Where the quoted cell that `text` is inside of ends.
fn closing_quote(text: &[u8]) -> Option<usize> {
    let mut from = 0;
    loop {
        let at = from + memchr(b'"', &text[from..])?;
        if text.get(at + 1) != Some(&b'"') {
            return Some(at);
        }
        from = at + 2;
    }
}

fn is_padding(byte: u8, separators: &[u8]) -> bool {
    matches!(byte, b' ' | b'\t' | b'\r') && !separators.contains(&byte)
}

/// Whether `record` is well formed, with nothing but blanks past its first `width` cells.
pub(super) fn fits(record: &[u8], separator: u8, width: usize) -> bool {
    if memchr(b'"', record).is_none() && memchr_iter(separator, record).count() < width {
        return true;
    }
    let mut cells = Cells::new(record, separator);
    cells.by_ref().skip(width).all(|cell| cell.written().trim_ascii().is_empty())
        && !cells.malformed
}

/// Whether every quoted cell of `record` is closed, with no text after its closing quote.
pub(super) fn is_well_formed(record: &[u8], separator: u8) -> bool {
    fits(record, separator, usize::MAX)
}

/// The cells of a record, up to the first malformed one.
#[derive(Clone, Debug)]
pub(super) struct Cells<'a> {
    /// From the start of the next cell, if there is one.
    rest: Option<&'a [u8]>,
    separator: u8,
    malformed: bool,
}

impl<'a> Cells<'a> {
    pub fn new(record: &'a [u8], separator: u8) -> Self {
        Self { rest: Some(record), separator, malformed: false }
    }

    /// Whether the next cell is in quotes.
    pub fn next_is_quoted(&self) -> bool {
        self.rest.is_some_and(|text| self.skip_padding(text).starts_with(b"\""))
    }

    fn skip_padding(&self, text: &'a [u8]) -> &'a [u8] {
        &text[text.iter().take_while(|&&byte| is_padding(byte, &[self.separator])).count()..]
    }

    /// The cell whose opening quote came just before `text`, unless it is malformed.
    fn quoted_cell(&mut self, text: &'a [u8]) -> Option<Field<'a>> {
        let end = closing_quote(text)?;
        match self.skip_padding(&text[end + 1..]) {
            [] => {}
            [byte, rest @ ..] if *byte == self.separator => self.rest = Some(rest),
            _ => return None,
        }
        let inside = &text[..end];
        Some(if inside.contains(&b'"') { Field::Quoted(inside) } else { Field::Plain(inside) })
    }
}

impl<'a> Iterator for Cells<'a> {
    type Item = Field<'a>;

    fn next(&mut self) -> Option<Field<'a>> {
        let text = self.rest.take()?;
        if let [b'"', quoted @ ..] = self.skip_padding(text) {
            let cell = self.quoted_cell(quoted);
            self.malformed = cell.is_none();
            return cell;
        }
        let end = memchr(self.separator, text);
        self.rest = end.map(|end| &text[end + 1..]);
        Some(Field::Plain(&text[..end.unwrap_or(text.len())]))
    }
}

/// Appends `text` as one cell, in quotes if it needs them.
pub(super) fn write_cell(text: &[u8], separator: u8, out: &mut Vec<u8>) {
    if !text.iter().any(|&byte| byte == separator || matches!(byte, b'"' | b'\n' | b'\r')) {
        return out.extend_from_slice(text);
    }
    out.push(b'"');
    for &byte in text {
        if byte == b'"' {
            out.push(b'"');
        }
        out.push(byte);
    }
    out.push(b'"');
}
