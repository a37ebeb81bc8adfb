//! How one CSV file is laid out, and the keys of its records.

use memchr::{memchr, memchr_iter, memmem};
use serde::{Deserialize, Serialize};

use super::dialect::{Dialect, Quoting};
use crate::key::escape::Field;
use crate::key::fields::{FieldRange, select};
use crate::key::fold::is_blank;
use crate::key::writer::{KeyPart, KeyWriter};
use crate::key::{BOM, Key, Lack, Remedy};

/// The separator, header and key columns of one CSV file.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct CsvLayout {
    /// The byte between cells.
    pub separator: u8,
    /// The header as written, without its line end.
    pub header: Option<Vec<u8>>,
    /// Where the records start, in the text that the layout was found in.
    pub body_offset: usize,
    /// The lines above the header, other than blank ones, comments and Excel's `sep=`.
    pub skipped_lines: u64,
    /// Empty only for a file that has neither header nor records.
    pub(super) key_columns: Vec<FieldRange>,
    /// The column that `--keep` ranks rows by.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(super) ranked_column: Option<usize>,
    /// The number of cells in the header.
    pub(super) width: Option<usize>,
    #[serde(default)]
    pub(super) quoting: Quoting,
    #[serde(default)]
    pub(super) comment: Option<String>,
    /// How its rows are printed, if not as they are written.
    #[serde(skip)]
    pub(super) conversion: Option<Conversion>,
}

/// How a file's rows become those of the job's table.
#[derive(Clone, Debug, PartialEq)]
pub(super) struct Conversion {
    /// The table's.
    pub separator: u8,
    /// The file's columns, in the table's order.
    pub columns: Vec<FieldRange>,
    /// Whether keys are whole rows, and so have their cells in that order too.
    pub reorders_keys: bool,
}

impl CsvLayout {
    /// Whether its file has neither header nor records.
    pub fn is_blank(&self) -> bool {
        self.key_columns.is_empty()
    }

    /// Whether its header ends in a CR, as it may under `--raw`.
    pub fn keeps_return(&self) -> bool {
        self.header.as_ref().is_some_and(|header| header.ends_with(b"\r"))
    }

    /// The index of the LF that ends the record with which `text` starts, if `text` holds it.
    pub fn record_end(&self, text: &[u8]) -> Option<usize> {
        self.quoting.record_end(text, &[self.separator], self.comment.as_deref())
    }

    /// Whether `record` is malformed and spans lines, as when a stray quote has taken in other rows.
    pub fn swallows_rows(&self, record: &[u8]) -> bool {
        record.trim_ascii_end().contains(&b'\n') && !self.dialect().is_well_formed(record)
    }

    /// Whether `record` is TSV that spans lines, each of which would be a whole row if quotes were text.
    pub fn may_be_several_rows(&self, record: &[u8]) -> bool {
        let (b'\t', Some(width @ 2..)) = (self.separator, self.width) else { return false };
        let is_row = |line: &[u8]| memchr_iter(b'\t', line).count() + 1 == width;
        memchr(b'\n', record).is_some() && record.split(|&byte| byte == b'\n').all(is_row)
    }

    /// The quoting under which the malformed `record` may have been written.
    pub(in crate::key) fn remedy(&self, record: &[u8]) -> Option<Remedy> {
        if self.quoting == Quoting::Csv && memmem::find(record, b"\\\"").is_some() {
            return Some(Remedy::BackslashQuoting);
        }
        (!self.dialect().is_well_formed(record)).then_some(Remedy::NoQuoting)
    }

    /// Appends `text` as one cell, quoted if need be, and a separator.
    pub fn push_cell(&self, text: &[u8], out: &mut Vec<u8>) {
        self.dialect().push_cell(Field::Plain(text), out);
        out.push(self.separator);
    }

    /// Whether `record` is a blank line, as opposed to a row of empty cells, or is the header again.
    pub(in crate::key) fn is_no_row(&self, record: &[u8]) -> bool {
        (is_blank(record) && !record.contains(&self.separator)) || self.repeats_header(record)
    }

    /// The key of `record`.
    ///
    /// A row with text past the header's last column is malformed: an unquoted separator may have
    /// shifted the key.
    pub(in crate::key) fn key<'a>(&self, record: &'a [u8], writer: &'a mut KeyWriter) -> Key<'a> {
        if self.is_no_row(record) {
            return Key::NoRecord;
        }
        if !self.fits(record) {
            return Key::Missing(Lack::Malformed);
        }
        let cells = self.padded(self.dialect().cells(record), Field::Plain(b""));
        writer.key(select(&self.key_columns, cells.map(KeyPart::Text)))
    }

    /// The cell of `record` that `--keep` ranks it by. A malformed record has no sure columns.
    #[inline]
    pub(in crate::key) fn ranked_cell<'a>(
        &self,
        record: &'a [u8],
        may_be_malformed: bool,
    ) -> Option<Field<'a>> {
        let column = self.ranked_column.filter(|_| !may_be_malformed || self.fits(record))?;
        self.dialect().cells(record).nth(column)
    }

    pub(in crate::key) fn key_columns(&self) -> &[FieldRange] {
        &self.key_columns
    }

    pub(in crate::key) fn width(&self) -> Option<usize> {
        self.width
    }

    pub(in crate::key) fn has_quotes(&self) -> bool {
        self.quoting != Quoting::None
    }

    /// What a record must have for its first letter in order to repeat the header.
    pub(in crate::key) fn first_letter(&self) -> Option<u8> {
        self.header
            .as_ref()
            .and_then(|header| first_letter(header.strip_prefix(BOM).unwrap_or(header)))
    }

    pub(super) fn dialect(&self) -> Dialect {
        Dialect { separator: self.separator, quoting: self.quoting }
    }

    pub(super) fn fits(&self, record: &[u8]) -> bool {
        self.dialect().fits(record, self.width.unwrap_or(usize::MAX))
    }

    /// As many `cells` as the header has. Those that a row leaves off are `empty`, as spreadsheets mean them.
    pub(super) fn padded<T: Clone>(
        &self,
        cells: impl Iterator<Item = T> + Clone,
        empty: T,
    ) -> impl Iterator<Item = T> + Clone {
        let padding = std::iter::repeat_n(empty, self.width.unwrap_or(0));
        cells.chain(padding).take(self.width.unwrap_or(usize::MAX))
    }

    /// Joined files repeat their header. Quotes may differ, but not case, since `A,B` may be a row under `a,b`.
    fn repeats_header(&self, record: &[u8]) -> bool {
        let (Some(header), Some(2..)) = (&self.header, self.width) else { return false };
        let [header, record] = [header, record].map(|text| text.strip_prefix(BOM).unwrap_or(text));
        // Nearly every row differs in its first letter.
        if first_letter(record) != first_letter(header) {
            return false;
        }
        let (mut cells, mut names) = (self.dialect().cells(record), self.dialect().cells(header));
        names.clone().any(|name| !name.written().is_empty())
            && names.all(|name| cells.next().is_some_and(|cell| cell.bytes().eq(name.bytes())))
            && self.fits(record)
    }
}

/// The first byte of a record that is neither quote, escape nor padding.
fn first_letter(record: &[u8]) -> Option<u8> {
    record.iter().copied().find(|byte| !b"\" \t\r\\".contains(byte))
}
