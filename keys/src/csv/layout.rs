//! How one CSV file is laid out, and the keys of its records.

use dupmill_common::stored::{is_default, one_or_many};
use memchr::{memchr, memchr_iter, memmem};
use serde::{Deserialize, Serialize};

use super::dialect::{Dialect, Quoting, USUAL_SEPARATORS, means_null};
use crate::escape::Field;
use crate::fields::{FieldRange, select};
use crate::fold::is_blank;
use crate::key_part::KeyPart;
use crate::partition::Partition;
use crate::writer::KeyWriter;
use crate::{BOM, Key, Lack, Remedy};

/// The separator, header and key columns of one CSV file.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct CsvLayout {
    /// The byte between cells.
    pub separator: u8,
    /// The header as written, without its line end.
    pub header: Option<Vec<u8>>,
    /// The header's line end.
    #[serde(default, skip_serializing_if = "is_default")]
    pub header_end: Vec<u8>,
    /// All that precedes the header, or else the records: Excel's `sep=`, titles, comments and blank lines.
    #[serde(default, skip_serializing_if = "is_default")]
    pub opening: Vec<u8>,
    /// The first row, if no option says whether that row is a header.
    #[serde(default, skip_serializing_if = "is_default")]
    pub possible_header: Option<FirstRow>,
    /// Where the records start, in the text that the layout was found in.
    pub body_offset: usize,
    /// The lines above the header, other than blank ones, comments and Excel's `sep=`.
    pub skipped_lines: u64,
    /// The columns that the file gets from its folders. They follow the file's own columns.
    #[serde(default, skip_serializing_if = "is_default")]
    pub(super) partitions: Vec<String>,
    /// Empty only for a file that has neither header nor records.
    pub(crate) key_columns: Vec<FieldRange>,
    /// The columns that `--keep` ranks rows by.
    #[serde(
        default,
        rename = "ranked_column",
        skip_serializing_if = "Vec::is_empty",
        deserialize_with = "one_or_many"
    )]
    pub(super) ranked_columns: Vec<usize>,
    /// The number of cells that a row may have, as set by the header or by a list's first rows.
    pub(crate) width: Option<usize>,
    /// The number of cells in the header, or else in most of the first rows.
    #[serde(default)]
    pub(super) usual_width: usize,
    /// Whether the separator was chosen without a header to show it.
    #[serde(default, skip_serializing_if = "is_default")]
    pub(super) separator_is_guessed: bool,
    /// Whether the file is a list of bare keys in one column. Any usual separator is then a sign of more columns.
    #[serde(default, skip_serializing_if = "is_default")]
    pub(super) is_bare_column: bool,
    /// Whether spaces around a cell are ignored: in a list of bare keys, or under a header such as `id, name`.
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) trims_cells: bool,
    /// `quoting_is_unknown` and `has_nulls` are copied from the `CsvFormat`.
    #[serde(default, skip_serializing_if = "is_default")]
    pub(super) quoting_is_unknown: bool,
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) has_nulls: bool,
    #[serde(default)]
    pub(super) quoting: Quoting,
    #[serde(default)]
    pub(super) comment: Option<String>,
    /// How the file's rows are rewritten for printing, if they are.
    #[serde(skip)]
    pub(super) conversion: Option<Conversion>,
}

/// A row that may be a header.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct FirstRow {
    /// A checksum of the row's cells, however they are quoted and separated.
    pub cells: u32,
    /// A checksum of the cells as column names, in any order and letter case.
    pub names: u32,
    pub(super) width: usize,
}

/// How a file's rows are rewritten as rows of the job's table.
#[derive(Clone, Debug, PartialEq)]
pub(super) struct Conversion {
    /// The table's separator.
    pub separator: u8,
    /// The file's columns, in the table's order.
    pub columns: Vec<FieldRange>,
    /// Whether keys are whole rows, so that their cells are reordered too.
    pub reorders_keys: bool,
}

impl CsvLayout {
    /// Whether the file has neither header nor records.
    pub fn is_blank(&self) -> bool {
        self.key_columns.is_empty()
    }

    /// Whether the header ends in a CR, as it may under `--raw`.
    pub fn keeps_return(&self) -> bool {
        self.header.as_ref().is_some_and(|header| header.ends_with(b"\r"))
    }

    /// The index of the LF that ends the first record of `text`, if that record is complete.
    pub fn record_end(&self, text: &[u8]) -> Option<usize> {
        self.quoting.record_end(text, &[self.separator], self.comment.as_deref())
    }

    /// Whether `record` is malformed and spans lines, as when a stray quote has taken in other rows.
    pub fn swallows_rows(&self, record: &[u8]) -> bool {
        record.trim_ascii_end().contains(&b'\n') && !self.dialect().is_well_formed(record)
    }

    /// If the end of the well-formed `record` is ambiguous, a message that says why and which option settles it.
    pub fn ambiguity(&self, record: &[u8]) -> Option<&'static str> {
        if self.may_be_several_rows(record) {
            return Some(
                "a quoted cell spans lines that look like whole rows; if quotes are text in this file, add --quoting none, and otherwise --quoting csv",
            );
        }
        let opens_other_cell = |quote: usize| {
            record[..quote].last().is_some_and(|before| {
                *before != self.separator && USUAL_SEPARATORS.contains(before)
            })
        };
        let quotes = || memchr_iter(b'"', record);
        (self.separator_is_guessed && self.has_quotes() && quotes().next_back().is_some_and(opens_other_cell) && quotes().count() % 2 == 1)
            .then_some("the separator is unclear, and under another a quoted cell would go on in the next line; give the separator with -t")
    }

    /// Whether `record` is TSV that spans lines, each of which would be a whole row if quotes were text.
    #[inline]
    pub(crate) fn may_be_several_rows(&self, record: &[u8]) -> bool {
        let (b'\t', width @ 2.., true) =
            (self.separator, self.usual_width, self.quoting_is_unknown)
        else {
            return false;
        };
        let is_row = |line: &[u8]| memchr_iter(b'\t', line).count() + 1 == width;
        memchr(b'\n', record).is_some() && record.split(|&byte| byte == b'\n').all(is_row)
    }

    /// The quoting under which the malformed `record` may have been written.
    pub(crate) fn remedy(&self, record: &[u8]) -> Option<Remedy> {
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

    /// Appends `text` as one cell that is read as that text, and never as null or a comment.
    pub(crate) fn push_text(&self, text: &[u8], out: &mut Vec<u8>) {
        match self.has_quotes() && self.misreads_unquoted(text) {
            true => self.dialect().push_quoted(Field::Plain(text), out),
            false => self.dialect().push_cell(Field::Plain(text), out),
        }
    }

    /// Whether an unquoted cell that holds `text`, and no separator, could be read as null, a quoted cell or a comment.
    pub(crate) fn misreads_unquoted(&self, text: &[u8]) -> bool {
        let is_comment = self.comment.as_ref().is_some_and(|it| text.starts_with(it.as_bytes()));
        means_null(text) || text.trim_ascii_start().starts_with(b"\"") || is_comment
    }

    /// The last cell of the key of `record`, and whether it is in quotes.
    pub(crate) fn last_key_cell<'a>(&self, record: &'a [u8]) -> Option<(Field<'a>, bool)> {
        select(&self.key_columns, self.cells(record, &[])).last()?
    }

    /// Whether `record` is a blank line or a repeated header. A row of empty cells is still a row.
    pub(crate) fn is_no_row(&self, record: &[u8]) -> bool {
        (is_blank(record) && !record.contains(&self.separator)) || self.repeats_header(record)
    }

    /// The key of `record`.
    ///
    /// A row with text past the header's last column is malformed: an unquoted separator may have
    /// shifted the key.
    pub(crate) fn key<'a>(
        &self,
        record: &'a [u8],
        partitions: &'a [Partition],
        writer: &'a mut KeyWriter,
    ) -> Key<'a> {
        if self.is_no_row(record) {
            return Key::NoRecord;
        }
        if !self.fits(record) {
            return Key::Missing(Lack::Malformed);
        }
        let cells = self.cells(record, partitions);
        let fold = writer.fold;
        writer.key(select(&self.key_columns, cells).map(|cell| {
            let (cell, is_quoted) = cell?;
            let is_null = self.has_nulls && !is_quoted && means_null(fold.trimmed(cell.written()));
            Some(if is_null { KeyPart::Null } else { KeyPart::Text(cell) })
        }))
    }

    /// The cell of `record` in the ranked column `index`. A null is empty, and a malformed record gives `None`.
    #[inline]
    pub(crate) fn ranked_cell<'a>(
        &self,
        index: usize,
        record: &'a [u8],
        partitions: &'a [Partition],
        may_be_malformed: bool,
    ) -> Option<Field<'a>> {
        let column =
            self.ranked_columns.get(index).filter(|_| !may_be_malformed || self.fits(record))?;
        let (cell, is_quoted) = self.cells(record, partitions).nth(*column)?;
        Some(if self.has_nulls && !is_quoted && means_null(cell.written()) {
            Field::Plain(b"")
        } else {
            cell
        })
    }

    /// The number of cells that a row may have, partitions included.
    pub(super) fn table_width(&self) -> Option<usize> {
        self.width.map(|width| width + self.partitions.len())
    }

    /// Whether any partition is part of the key.
    pub(crate) fn has_partition_in_key(&self) -> bool {
        let is_stored = |range: &FieldRange| range.last.is_some() && range.last < self.width;
        !self.partitions.is_empty() && !self.key_columns.iter().all(is_stored)
    }

    /// The partitions for a header row, in which each partition's value is its own name.
    pub fn partition_titles(&self) -> Vec<Partition> {
        self.partitions.iter().map(|name| Partition::new(name, Some(name.clone()), false)).collect()
    }

    pub(crate) fn has_quotes(&self) -> bool {
        self.quoting != Quoting::None
    }

    /// The header's first letter. Only a record with the same first letter can repeat the header.
    pub(crate) fn first_letter(&self) -> Option<u8> {
        self.header
            .as_ref()
            .and_then(|header| first_letter(header.strip_prefix(BOM).unwrap_or(header)))
    }

    pub(super) fn dialect(&self) -> Dialect {
        Dialect { separator: self.separator, quoting: self.quoting }
    }

    pub(super) fn fits(&self, record: &[u8]) -> bool {
        let fits = |separator| {
            Dialect { separator, ..self.dialect() }.fits(record, self.width.unwrap_or(usize::MAX))
        };
        fits(self.separator) && (!self.is_bare_column || USUAL_SEPARATORS.iter().copied().all(fits))
    }

    /// The cells of `record` and then those of its file's `partitions`, each with whether it is in quotes.
    pub(super) fn cells<'a>(
        &self,
        record: &'a [u8],
        partitions: &'a [Partition],
    ) -> impl Iterator<Item = (Field<'a>, bool)> + Clone {
        self.stored_cells(record, self.width)
            .chain(self.partition_cells(partitions).map(|cell| (cell, false)))
    }

    pub(super) fn partition_cells<'a>(
        &self,
        partitions: &'a [Partition],
    ) -> impl Iterator<Item = Field<'a>> + Clone {
        self.partitions.iter().map(|name| {
            Field::Plain(Partition::find(partitions, name).map_or("", |it| &it.text).as_bytes())
        })
    }

    /// The cells of `record`, padded to `width` with empty cells, since spreadsheets leave off trailing empty cells.
    pub(super) fn stored_cells<'a>(
        &self,
        record: &'a [u8],
        width: Option<usize>,
    ) -> impl Iterator<Item = (Field<'a>, bool)> + Clone + use<'a> {
        let trims_cells = self.trims_cells;
        let cells = self.dialect().cells(record).with_quotes().map(move |(cell, is_quoted)| {
            (if trims_cells && !is_quoted { cell.trimmed() } else { cell }, is_quoted)
        });
        let padding = std::iter::repeat_n((Field::Plain(b""), false), width.unwrap_or(0));
        cells.chain(padding).take(width.unwrap_or(usize::MAX))
    }

    /// Concatenated files repeat their header. Quotes may differ, but not case, since `A,B` may be a row under `a,b`.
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
