//! How one CSV file is laid out, and the keys of its records.

use serde::{Deserialize, Serialize};

use super::Key;
use super::columns::Header;
use super::csv::{self, Cells};
use super::escape::Field;
use super::fields::{FieldRange, select};
use super::fold::is_blank;
use super::writer::{KeyPart, KeyWriter};

/// The separator, header and key columns of one CSV file.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct CsvLayout {
    /// The byte between cells.
    pub separator: u8,
    /// The header as written, without its line end.
    pub header: Option<Vec<u8>>,
    /// Where the records start, in the text that the layout was found in.
    pub body_offset: usize,
    /// The lines above the header, other than blank ones and Excel's `sep=`.
    pub skipped_lines: u64,
    /// Empty only for a file that has neither header nor records.
    pub(super) key_columns: Vec<FieldRange>,
    /// The number of cells in the header.
    pub(super) width: Option<usize>,
}

impl CsvLayout {
    /// Whether records under the two can be printed under one header: they have the same
    /// separator, and the same names whatever their case, quoting or surrounding spaces.
    ///
    /// A blank file has no records, so it agrees with any other.
    pub fn same_header(&self, other: &Self) -> bool {
        self.is_blank()
            || other.is_blank()
            || (self.separator == other.separator && self.names().eq(other.names()))
    }

    /// Whether its file has neither header nor records.
    pub fn is_blank(&self) -> bool {
        self.key_columns.is_empty()
    }

    /// The index of the LF that ends the record with which `text` starts, if `text` holds it.
    pub fn record_end(&self, text: &[u8]) -> Option<usize> {
        csv::find_unquoted(text, &[self.separator], b'\n')
    }

    /// Whether `record` is malformed and spans lines, as when a stray quote has taken in other rows.
    pub fn swallows_rows(&self, record: &[u8]) -> bool {
        record.trim_ascii_end().contains(&b'\n') && !csv::is_well_formed(record, self.separator)
    }

    /// Appends `text` as one cell, quoted if need be, and a separator.
    pub fn push_cell(&self, text: &[u8], out: &mut Vec<u8>) {
        csv::write_cell(text, self.separator, out);
        out.push(self.separator);
    }

    /// Whether `record` is no row at all, as opposed to a row of empty cells.
    pub(super) fn is_blank_line(&self, record: &[u8]) -> bool {
        is_blank(record) && !record.contains(&self.separator)
    }

    /// The key of `record`.
    ///
    /// Cells that a row leaves off its end are empty, as spreadsheets mean them. A row with text
    /// past the header's last column is malformed: an unquoted separator may have shifted the key.
    pub(super) fn key<'a>(&self, record: &'a [u8], writer: &'a mut KeyWriter) -> Key<'a> {
        if self.is_blank_line(record) {
            return Key::NoRecord;
        }
        let max_cells = self.width.unwrap_or(usize::MAX);
        if !csv::fits(record, self.separator, max_cells) {
            return Key::Missing;
        }
        let padding = std::iter::repeat_n(Field::Plain(b""), self.width.unwrap_or(0));
        let cells = Cells::new(record, self.separator).chain(padding).take(max_cells);
        writer.key(select(&self.key_columns, cells.map(KeyPart::Text)))
    }

    fn names(&self) -> impl Iterator<Item = Vec<u8>> {
        self.header.iter().flat_map(|text| Header { text, separator: self.separator }.names())
    }
}
