//! Finds the header of a CSV list, if it has one, and the columns that hold its keys.
//!
//! If a list's entry is mistaken for a header or a title, a record slips through. So a row is a header only if it has
//! the names of the key's columns, and any doubt is an error.

use super::columns::{Column, Header};
use super::format::{CsvFormat, ListColumns};
use super::layout::CsvLayout;
use super::opening::{NoLayout, OpeningRecords, refuse};
use crate::error::excerpt;
use crate::fields::{FieldRange, select};
use crate::fold::is_blank;
use crate::json;

impl CsvFormat {
    /// Adapts a list's format to the inputs' `table`. Also returns the list's `partitions` that can be part of the key.
    pub(super) fn fitted_to(
        &self,
        table: Option<&CsvLayout>,
        partitions: &[String],
    ) -> (Self, Vec<String>) {
        let mut format = self.clone();
        let in_table = table.map_or_else(Vec::new, CsvLayout::key_as_columns);
        if table.is_some() && !self.ignored.is_empty() {
            (format.columns, format.ignored) = (in_table.clone(), Vec::new());
        }
        let is_in_key = |name: &&String| {
            format.columns.iter().chain(&in_table).any(|it| *it == Column::named(name))
        };
        let partitions = partitions.iter().filter(is_in_key).cloned().collect();
        (format, partitions)
    }
    /// The layout of a list whose first record is `first`. `table` is the inputs' layout, if they are CSV.
    pub(super) fn list_layout<'a>(
        &self,
        columns: ListColumns,
        first: &'a [u8],
        records: OpeningRecords<'a>,
        table: Option<&CsvLayout>,
    ) -> Result<CsvLayout, NoLayout> {
        let is_partition = |column: &Column| column.place_among(records.file.partitions).is_some();
        let has_typed_names =
            self.columns.iter().any(|it| it.name().is_some() && !is_partition(it));
        let names_partition = self.columns.iter().any(is_partition);
        let must_have_header = columns == ListColumns::UnderHeader
            || (columns == ListColumns::Chosen && has_typed_names);
        let key_width = match (columns, table) {
            (ListColumns::Single, _) => Some(1),
            (ListColumns::Inferred, Some(table)) if self.columns.is_empty() => {
                Some(table.usual_width + table.partitions.len())
            }
            (ListColumns::Inferred, _) => self.key_width(),
            _ => None,
        };
        let names = match table.filter(|_| !has_typed_names) {
            Some(table) => table
                .key_names()
                .iter()
                .map(|name| Column::named(&String::from_utf8_lossy(name)))
                .collect(),
            None => self.columns.iter().filter(|column| column.name().is_some()).cloned().collect(),
        };
        let by_names = Self { columns: names, has_header: true, ..self.clone() };

        let (mut at_header, mut no_header) = (records.clone(), None);
        if must_have_header || !by_names.columns.iter().all(is_partition) {
            match by_names.find_header(first, &mut at_header) {
                Ok(header) => match entry_above(header, first, &records, at_header.start)? {
                    None => {
                        let key_columns = self.key_columns_under(header, &by_names, table)?;
                        return Ok(CsvLayout {
                            key_columns,
                            ..by_names.layout_under(header, &at_header)?
                        });
                    }
                    Some(_) if key_width == Some(header.width()) => {}
                    Some(entry) => {
                        return refuse(format!(
                            "{} is above the header {}, and may be an entry; move the header to the top, or skip comment lines with --comment",
                            excerpt(entry),
                            excerpt(header.text),
                        ));
                    }
                },
                Err(NoLayout::Refused(error)) if !must_have_header => no_header = Some(error),
                Err(stop) => return Err(stop),
            }
        }

        let whole_rows =
            Self { columns: Vec::new(), ignored: Vec::new(), ranked: Vec::new(), ..self.clone() };
        let mut layout = whole_rows.guessed_layout(first, &records)?;
        if !self.columns.is_empty() {
            layout.partitions.clear();
        }
        let first_names: Vec<_> = records.reading(first, layout.separator).names().collect();
        // A first row with some of the key's names, but not all, is the header of other columns.
        let mut key_names = by_names.columns.iter().filter_map(Column::name);
        let is_other_header = no_header.is_some()
            && key_names.any(|name| !name.is_empty() && first_names.contains(&name.into()));
        let has_key_width = key_width.map_or(self.columns.is_empty(), |width| {
            width == layout.usual_width + layout.partitions.len()
        });
        let holds_just_keys = has_key_width && !is_other_header && !names_partition;
        match no_header {
            _ if holds_just_keys => {}
            _ if self.columns.is_empty() => {
                return columns_differ(first, table.filter(|_| columns != ListColumns::Single));
            }
            Some(error) if has_typed_names => return Err(NoLayout::Refused(error)),
            _ => {
                layout =
                    Self { ranked: Vec::new(), ..self.clone() }.guessed_layout(first, &records)?
            }
        }
        // The list's rows may differ in length only if the inputs' rows may.
        let may_be_ragged = table.is_some_and(|table| table.header.is_none())
            && (self.columns.is_empty() || !holds_just_keys);
        let width = if holds_just_keys {
            layout.usual_width
        } else {
            layout.usual_width.max(first_names.len())
        };
        let is_bare = holds_just_keys
            && !self.columns.is_empty()
            && table.is_none_or(|table| table.header.is_some());
        let is_bare_column = is_bare && width == 1 && layout.separator_is_guessed;
        if is_bare && is_json_object(first) {
            return refuse(format!(
                "{} is JSON, but the list's name does not say so; give the list a name that ends in .jsonl",
                excerpt(first)
            ));
        }
        let width = if layout.partitions.is_empty() {
            Some(width).filter(|_| !may_be_ragged)
        } else {
            layout.width
        };
        Ok(CsvLayout { width, is_bare_column, trims_cells: is_bare, ..layout })
    }

    /// Where a list has its key, given a `header` that holds the columns of `by_names`.
    fn key_columns_under(
        &self,
        header: Header,
        by_names: &Self,
        table: Option<&CsvLayout>,
    ) -> Result<Vec<FieldRange>, NoLayout> {
        let names: Vec<_> = header.table_names().collect();
        let typed_ranges: Option<Vec<_>> = self.columns.iter().map(Column::range).collect();
        match (typed_ranges, table) {
            (Some(ranges), Some(table))
                if ranges.is_empty()
                    && table.usual_width + table.partitions.len() != names.len() =>
            {
                columns_differ(header.text, Some(table))
            }
            (Some(ranges), _) if ranges.is_empty() => Ok(vec![FieldRange::ALL]),
            // Numbers stay numbers, unless the list has the key's columns elsewhere.
            (Some(ranges), Some(table))
                if self.list == Some(ListColumns::Chosen)
                    || select(&ranges, names.iter()).flatten().eq(&table.key_names()) =>
            {
                Ok(ranges)
            }
            (Some(_), _) => by_names.locate(&by_names.columns, header),
            (None, _) => by_names.locate(&self.columns, header),
        }
    }
}

fn is_json_object(record: &[u8]) -> bool {
    record.starts_with(b"{") && json::is_valid(record)
}

/// A record above the header at `header_start` that has as many filled cells as the header. It is an entry, not a title.
fn entry_above<'a>(
    header: Header,
    first: &'a [u8],
    records: &OpeningRecords<'a>,
    header_start: usize,
) -> Result<Option<&'a [u8]>, NoLayout> {
    let (mut records, mut record) = (records.clone(), Some(first));
    while let Some(text) = record.filter(|_| records.start < header_start) {
        let cells: Vec<_> = header.dialect.cells(text).collect();
        if cells.len() == header.width() && cells.iter().all(|cell| !is_blank(cell.written())) {
            return Ok(Some(text));
        }
        record = records.next()?;
    }
    Ok(None)
}

/// The error for a list that starts with `row`, and whose whole rows cannot equal the inputs' keys.
fn columns_differ<T>(row: &[u8], table: Option<&CsvLayout>) -> Result<T, NoLayout> {
    let row = excerpt(row);
    refuse(match table {
        Some(table) => {
            let width = || format!("{} columns", table.usual_width);
            let columns = table.header.as_deref().map_or_else(width, excerpt);
            let mention =
                |name: &String| format!(" and the partition {}", excerpt(name.as_bytes()));
            let partitions: String = table.partitions.iter().map(mention).collect();
            format!(
                "the columns differ: whole rows are compared, but this list starts with {row}, and the input has {columns}{partitions}; choose the columns to compare with -k or --ignore"
            )
        }
        None => format!(
            "this list has several columns, as in {row}, but the input's key is one text; name the list's column with --list-key, or compare whole lines with --plain-lists"
        ),
    })
}
