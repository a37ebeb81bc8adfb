//! Writes a file's rows in the layout of their table.

use memchr::{memchr_iter, memchr2, memrchr};

use super::columns::Header;
use super::dialect::{Dialect, Quoting};
use super::layout::CsvLayout;
use crate::error::{KeyError, excerpt};
use crate::escape::Field;
use crate::fields::select;
use crate::partition::Partition;

impl CsvLayout {
    /// Whether the file's rows must be rewritten to be printed.
    pub fn converts_rows(&self) -> bool {
        self.conversion.is_some()
    }

    /// The header with the partitions' names added. It is empty if the file has no header.
    pub fn table_header(&self) -> Result<Vec<u8>, KeyError> {
        let (Some(header), false) = (&self.header, self.partitions.is_empty()) else {
            return Ok(self.header.clone().unwrap_or_default());
        };
        let (titles, mut out) = (self.partition_titles(), Vec::new());
        let cells = self.cells(header, &titles).enumerate();
        self.push_cells(cells, self.width, self.separator, &mut out).map(|()| out)
    }

    /// Appends `record` and its file's `partitions` as a row of the table. A malformed record cannot be split into
    /// columns, so it stays as it is.
    pub fn push_row(
        &self,
        record: &[u8],
        partitions: &[Partition],
        out: &mut Vec<u8>,
    ) -> Result<(), KeyError> {
        match &self.conversion {
            Some(conversion) if self.fits(record) => {
                let cells = select(&conversion.columns, self.cells(record, partitions).enumerate());
                self.push_cells(cells.flatten(), self.width, conversion.separator, out)
            }
            Some(conversion) if !self.partitions.is_empty() => {
                out.extend(record.iter().chain([&conversion.separator]));
                let cells = self.partition_cells(partitions).map(|cell| (cell, false));
                self.push_cells(cells.enumerate(), Some(0), conversion.separator, out)
            }
            _ => {
                out.extend_from_slice(record);
                Ok(())
            }
        }
    }

    /// Appends a `row` of the table with `separator` between its cells.
    pub fn push_row_with(
        &self,
        separator: u8,
        row: &[u8],
        out: &mut Vec<u8>,
    ) -> Result<(), KeyError> {
        let width = self.table_width();
        if separator == self.separator || !self.dialect().fits(row, width.unwrap_or(usize::MAX)) {
            out.extend_from_slice(row);
            return Ok(());
        }
        self.push_cells(self.stored_cells(row, width).enumerate(), None, separator, out)
    }

    /// How many cells a usual row has when it is printed, with or without its partitions.
    pub fn printed_width(&self, with_partitions: bool) -> usize {
        let partitions = if with_partitions { self.partitions.len() } else { 0 };
        self.width.unwrap_or(self.usual_width) + partitions
    }

    /// Whether `row` has text beyond the header's last column.
    pub fn is_longer_than_header(&self, row: &[u8]) -> bool {
        let has_text_beyond = |width| {
            self.dialect()
                .cells(row)
                .skip(width)
                .any(|cell| !cell.written().trim_ascii().is_empty())
        };
        self.header.is_some() && self.width.is_some_and(has_text_beyond)
    }

    /// Fits a `row` to `width` cells, if that changes no value. Returns the row without any empty cells beyond that
    /// width, and the number of cells that it lacks.
    #[inline]
    pub fn fit_row<'r>(&self, mut row: &'r [u8], width: usize) -> (&'r [u8], usize) {
        let cells = match memchr2(b'"', b'\\', row) {
            None => 1 + memchr_iter(self.separator, row).count(),
            Some(_) => self.dialect().cells(row).count(),
        };
        if cells > width && self.width.is_some() && self.dialect().fits(row, width) {
            for _ in width..cells {
                row = &row[..memrchr(self.separator, row).unwrap_or(row.len())];
            }
        }
        (row, width.saturating_sub(cells))
    }

    /// Whether the header or a partition has this `name`, in any letter case.
    pub fn has_column(&self, name: &str) -> bool {
        let text = self.header.as_deref().unwrap_or_default();
        let header = Header { text, dialect: self.dialect(), partitions: &self.partitions };
        header.table_names().any(|own| own == name.as_bytes())
    }

    /// Appends `cells`, which come with their numbers. Quoted cells keep their quotes, and other cells get quotes if
    /// they need them. The cells from `first_partition` on are plain text, which no file has quoted.
    fn push_cells<'a>(
        &self,
        cells: impl Iterator<Item = (usize, (Field<'a>, bool))>,
        first_partition: Option<usize>,
        separator: u8,
        out: &mut Vec<u8>,
    ) -> Result<(), KeyError> {
        let table = Dialect { separator, ..self.dialect() };
        for (number, (cell, is_quoted)) in cells {
            let written = cell.written();
            let divider = written.iter().find(|&&byte| {
                !is_quoted
                    && (byte == separator || (byte == b'\n' && table.quoting == Quoting::None))
            });
            let would_change = match cell {
                _ if first_partition.is_some_and(|first| number >= first) => true,
                // What a backslash escapes depends on the separator.
                Field::Backslashed { .. } => {
                    [self.separator, separator].iter().any(|byte| written.contains(byte))
                        || written.ends_with(b"\\")
                }
                _ => !is_quoted && written.contains(&b'\r'),
            };
            if let Some(&divider) = divider.filter(|_| table.quoting == Quoting::None) {
                return Err(KeyError::new(format!(
                    "the cell {} holds {}, which separates the output's cells, and --quoting none \
                    cannot write that; give this file an output in its own format",
                    excerpt(written),
                    excerpt(&[divider]),
                )));
            } else if divider.is_some() || would_change {
                table.push_cell(cell, out);
            } else {
                let quote: &[u8] = if is_quoted { b"\"" } else { b"" };
                out.extend(quote.iter().chain(written).chain(quote));
            }
            out.push(separator);
        }
        out.pop();
        Ok(())
    }
}
