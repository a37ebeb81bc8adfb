//! Files with the same column names are one table, laid out as the first of them is.

use std::collections::HashMap;
use std::sync::{Arc, OnceLock};

use serde::{Deserialize, Serialize};

use super::columns::Header;
use super::dialect::{Dialect, Quoting};
use super::layout::{Conversion, CsvLayout};
use crate::key::error::{KeyError, excerpt};
use crate::key::escape::Field;
use crate::key::fields::{FieldRange, select};
use crate::key::fold::is_utf8_text;

/// How many names an error lists.
const LISTED_NAMES: usize = 10;

/// The names of the columns of whole-row keys, in their order. The first header sets them, unless a seen store has.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(from = "Option<Vec<Vec<u8>>>", into = "Option<Vec<Vec<u8>>>")]
pub struct ColumnOrder(Arc<OnceLock<Vec<Vec<u8>>>>);

impl From<Option<Vec<Vec<u8>>>> for ColumnOrder {
    fn from(names: Option<Vec<Vec<u8>>>) -> Self {
        Self(Arc::new(names.map_or_else(OnceLock::new, OnceLock::from)))
    }
}

impl From<ColumnOrder> for Option<Vec<Vec<u8>>> {
    fn from(order: ColumnOrder) -> Self {
        order.0.get().cloned()
    }
}

impl CsvLayout {
    /// Makes its file part of `table`, if it has the same names. Otherwise its columns go by position.
    pub(in crate::key) fn join(&mut self, table: &Self, keys_are_rows: bool, is_list: bool) {
        if self.separator_is_in_doubt(table, keys_are_rows) && !is_list {
            // The byte may be text, as `;` is in a URL, so it is never rewritten. Whole rows are compared as the table's are.
            if keys_are_rows {
                (self.separator, self.usual_width) = (table.separator, table.usual_width);
            }
            return;
        }
        let Ok(order) = self.order_of(table) else { return };
        let is_reordered = !order.is_sorted();
        if !is_reordered
            && self.separator == table.separator
            && (table.trims_cells || !self.trims_cells)
        {
            return;
        }
        let columns = ranges_of(order);
        let reorders_keys = is_reordered && keys_are_rows;
        if reorders_keys {
            self.key_columns = columns.clone();
        }
        self.conversion = Some(Conversion { separator: table.separator, columns, reorders_keys });
    }

    /// Whether it has another separator than `table`, by a guess that their first rows do not bear out.
    fn separator_is_in_doubt(&self, table: &Self, keys_are_rows: bool) -> bool {
        let (Some(ours), Some(theirs)) = (self.possible_header, table.possible_header) else {
            return false;
        };
        let rows_agree = ours.width > 1
            && if keys_are_rows { ours == theirs } else { ours.width == theirs.width };
        self.separator != table.separator
            && (self.separator_is_guessed || table.separator_is_guessed)
            && !rows_agree
    }

    /// Has its keys, which are whole rows, take their cells in the order of `columns`, if it has the same names.
    pub(in crate::key) fn order_keys_by(&mut self, columns: &ColumnOrder) {
        if self.header.is_some()
            && let Ok(order) = self.places_of(columns.0.get_or_init(|| self.names()).clone())
        {
            self.key_columns = ranges_of(order);
        }
    }

    /// Fails unless its rows can be printed under the header of `table`, which is in the file `title`.
    pub fn check_part_of(&self, table: &Self, title: &str) -> Result<(), KeyError> {
        let [lacking, extra] = match self.order_of(table) {
            Ok(order) if self.keeps_return() && !order.is_sorted() => {
                return Err(KeyError::new(format!(
                    "its columns are in another order than those of {title}, and --raw makes each CR part of a cell; leave out --raw"
                )));
            }
            Ok(_) => return Ok(()),
            Err(differences) => differences,
        };
        let list = |(words, names): (&str, Vec<Vec<u8>>)| {
            let shown: Vec<_> =
                names
                    .iter()
                    .take(LISTED_NAMES)
                    .map(|name| {
                        if name.is_empty() { "a column with no name".into() } else { excerpt(name) }
                    })
                    .collect();
            let more = if names.len() > LISTED_NAMES { " and more" } else { "" };
            (!names.is_empty()).then(|| format!("{words} {}{more}", shown.join(", ")))
        };
        let differences = [("it lacks", lacking), ("only it has", extra)].into_iter();
        let is_text = self.header.iter().chain(&table.header).all(|header| is_utf8_text(header));
        Err(KeyError::new(format!(
            "its header differs from that of {title}, so they cannot be printed as one table: {}{}",
            differences.filter_map(list).collect::<Vec<_>>().join("; "),
            if is_text {
                ""
            } else {
                "; one header is not UTF-8, so name its encoding with --encoding"
            },
        )))
    }

    /// Whether its rows are printed otherwise than they are written.
    pub fn converts_rows(&self) -> bool {
        self.conversion.is_some()
    }

    /// The layout that its file has on its own, if being part of the table changes its keys.
    pub fn on_its_own(&self) -> Option<Self> {
        self.conversion.as_ref().filter(|conversion| conversion.reorders_keys)?;
        Some(Self { key_columns: vec![FieldRange::ALL], conversion: None, ..self.clone() })
    }

    /// Appends `record` as a row of the table.
    pub fn push_row(&self, record: &[u8], out: &mut Vec<u8>) -> Result<(), KeyError> {
        self.push_converted(record, self.conversion.as_ref(), out)
    }

    /// Appends `record` with `separator` between its cells.
    pub fn push_row_with(
        &self,
        separator: u8,
        record: &[u8],
        out: &mut Vec<u8>,
    ) -> Result<(), KeyError> {
        let conversion =
            Conversion { separator, columns: vec![FieldRange::ALL], reorders_keys: false };
        self.push_converted(record, Some(&conversion).filter(|_| separator != self.separator), out)
    }

    /// The names of the key's columns, if it has a header.
    pub(super) fn key_names(&self) -> Vec<Vec<u8>> {
        select(&self.key_columns, self.names().into_iter()).flatten().collect()
    }

    /// Cells keep their quotes, and get some if they need them. A malformed record has no sure columns, so it stays as it is.
    fn push_converted(
        &self,
        record: &[u8],
        conversion: Option<&Conversion>,
        out: &mut Vec<u8>,
    ) -> Result<(), KeyError> {
        let Some(conversion) = conversion.filter(|_| self.fits(record)) else {
            out.extend_from_slice(record);
            return Ok(());
        };
        let table = Dialect { separator: conversion.separator, ..self.dialect() };
        for (cell, is_quoted) in select(&conversion.columns, self.cells(record)).flatten() {
            let written = cell.written();
            let would_split = !is_quoted && written.contains(&table.separator);
            let would_change = match cell {
                // What a backslash escapes depends on the separator.
                Field::Backslashed { .. } => {
                    [self.separator, table.separator].iter().any(|byte| written.contains(byte))
                        || written.ends_with(b"\\")
                }
                _ => !is_quoted && written.contains(&b'\r'),
            };
            if would_split && table.quoting == Quoting::None {
                return Err(KeyError::new(format!(
                    "the cell {} holds {}, which separates the output's cells, and --quoting none \
                    cannot write that; give this file an output in its own format",
                    excerpt(written),
                    excerpt(&[table.separator]),
                )));
            } else if would_split || would_change {
                table.push_cell(cell, out);
            } else {
                let quote: &[u8] = if is_quoted { b"\"" } else { b"" };
                out.extend(quote.iter().chain(written).chain(quote));
            }
            out.push(table.separator);
        }
        out.pop();
        Ok(())
    }

    /// Where it has each column of `table`; or else the names that it lacks, and those that only it has.
    /// Columns that share a name are paired in their order.
    fn order_of(&self, table: &Self) -> Result<Vec<usize>, [Vec<Vec<u8>>; 2]> {
        if self.is_blank() || (&self.header, self.separator) == (&table.header, table.separator) {
            return Ok(Vec::new());
        }
        self.places_of(table.names())
    }

    /// The same for a table with the `wanted` names.
    fn places_of(&self, wanted: Vec<Vec<u8>>) -> Result<Vec<usize>, [Vec<Vec<u8>>; 2]> {
        let names = self.names();
        let mut unpaired: HashMap<&[u8], Vec<usize>> = HashMap::new();
        for (index, name) in names.iter().enumerate().rev() {
            unpaired.entry(name).or_default().push(index);
        }
        let (mut order, mut lacking) = (Vec::new(), Vec::new());
        for name in wanted {
            match unpaired.get_mut(&name[..]).and_then(Vec::pop) {
                Some(index) => order.push(index),
                None => lacking.push(name),
            }
        }
        let mut extra: Vec<usize> = unpaired.into_values().flatten().collect();
        if lacking.is_empty() && extra.is_empty() {
            return Ok(order);
        }
        extra.sort_unstable();
        Err([lacking, extra.into_iter().map(|index| names[index].clone()).collect()])
    }

    fn names(&self) -> Vec<Vec<u8>> {
        let header = |text| Header { text, dialect: self.dialect() };
        self.header.iter().flat_map(|text| header(text).names()).collect()
    }
}

/// All columns, in this `order`.
fn ranges_of(order: Vec<usize>) -> Vec<FieldRange> {
    match order.is_sorted() {
        true => vec![FieldRange::ALL],
        false => order.into_iter().map(FieldRange::single).collect(),
    }
}
