//! Files with the same column names form one table, which has the layout of the first file.

use std::sync::{Arc, OnceLock};

use serde::{Deserialize, Serialize};

use super::columns::{Column, Header, normalized_name};
use super::layout::{Conversion, CsvLayout};
use crate::error::{KeyError, excerpt};
use crate::fields::{FieldRange, select};
use crate::fold::is_utf8_text;
use crate::pairing::pair_by_name;

/// How many names an error lists.
const LISTED_NAMES: usize = 10;

/// The column names of whole-row keys, in order. They come from a seen store, or else from the first header.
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

impl ColumnOrder {
    /// The index in `names` of each of these columns, or `None` if `names` are other columns.
    pub fn places_among<'a>(&self, names: impl Iterator<Item = &'a str>) -> Option<Vec<usize>> {
        let names = Vec::from_iter(names.map(normalized_name));
        indexes_of(self.0.get_or_init(|| names.clone()), &names).ok()
    }
}

impl CsvLayout {
    /// The layout of a file that has these `columns`, all of which make the key.
    pub fn of_columns(columns: &[String]) -> Self {
        let mut layout =
            Self { separator: b',', key_columns: vec![FieldRange::ALL], ..Self::default() };
        let mut header = Vec::new();
        columns.iter().for_each(|name| layout.push_cell(name.as_bytes(), &mut header));
        header.pop();
        (layout.header, layout.width, layout.usual_width) =
            (Some(header), Some(columns.len()), columns.len());
        layout
    }

    /// The names of the key's columns in lower case, if the file has a header.
    pub fn key_titles(&self) -> Vec<String> {
        self.key_names().iter().map(|name| String::from_utf8_lossy(name).into()).collect()
    }

    /// How many cells the key of a usual row has.
    pub fn key_width(&self) -> usize {
        select(&self.key_columns, 0..self.usual_width + self.partitions.len()).flatten().count()
    }

    /// Makes this file part of `table`, if both have the same column names. Otherwise columns are matched by position.
    pub(crate) fn join(&mut self, table: &Self, keys_are_rows: bool, is_list: bool) {
        if self.separator_is_in_doubt(table, keys_are_rows) && !is_list {
            // The guessed separator may be text, as `;` is in a URL, so it is never rewritten. Whole rows are compared
            // under the table's separator.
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
            && self.partitions.is_empty()
        {
            return;
        }
        let reorders_keys = is_reordered
            && keys_are_rows
            && self.key_columns == [FieldRange::ALL]
            && self.partitions.is_empty();
        if is_reordered && keys_are_rows {
            self.order_keys_like(&table.key_names());
        }
        let columns = match is_reordered {
            true => order.into_iter().map(FieldRange::single).collect(),
            false => vec![FieldRange::ALL],
        };
        self.conversion = Some(Conversion { separator: table.separator, columns, reorders_keys });
    }

    /// Whether this file's separator differs from the table's only by a guess, which their first rows do not bear out.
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

    /// Puts the cells of this file's whole-row keys in the order of `columns`, if the names are the same.
    pub(crate) fn order_keys_by(&mut self, columns: &ColumnOrder) {
        if self.header.is_some() {
            self.order_keys_like(columns.0.get_or_init(|| self.key_names()));
        }
    }

    fn order_keys_like(&mut self, wanted: &[Vec<u8>]) {
        let (numbers, names): (Vec<_>, Vec<_>) =
            select(&self.key_columns, self.names().into_iter().enumerate()).flatten().unzip();
        if let Some(order) = indexes_of(wanted, &names).ok().filter(|order| !order.is_sorted()) {
            self.key_columns =
                order.into_iter().map(|at| FieldRange::single(numbers[at])).collect();
        }
    }

    /// Fails unless this file's rows can be printed under the header of `table`, which is in the file `title`.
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
            let show = |name: &Vec<u8>| {
                if name.is_empty() { "a column with no name".into() } else { excerpt(name) }
            };
            let shown: Vec<_> = names.iter().take(LISTED_NAMES).map(show).collect();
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

    /// The file's layout without the table, if being part of the table changes the file's keys.
    pub fn on_its_own(&self) -> Option<Self> {
        self.conversion.as_ref().filter(|conversion| conversion.reorders_keys)?;
        Some(Self { key_columns: vec![FieldRange::ALL], conversion: None, ..self.clone() })
    }

    /// The names of the key's columns, if the file has a header.
    pub(super) fn key_names(&self) -> Vec<Vec<u8>> {
        select(&self.key_columns, self.names().into_iter()).flatten().collect()
    }

    /// The key's columns as `-k` would give them: by name, if they have names.
    pub(super) fn key_as_columns(&self) -> Vec<Column> {
        let columns: Vec<_> = match (&self.header, self.width) {
            (Some(_), _) => {
                self.names().iter().map(|it| Column::named(&String::from_utf8_lossy(it))).collect()
            }
            (None, Some(width)) => {
                let stored = (0..width).map(FieldRange::single).map(Column::numbered);
                stored.chain(self.partitions.iter().map(|name| Column::named(name))).collect()
            }
            (None, None) => {
                return self.key_columns.iter().copied().map(Column::numbered).collect();
            }
        };
        select(&self.key_columns, columns.into_iter()).flatten().collect()
    }

    /// Where this file has each column of `table`. The error holds the names that this file lacks, and its extra names.
    fn order_of(&self, table: &Self) -> Result<Vec<usize>, [Vec<Vec<u8>>; 2]> {
        let [own, theirs] = [self, table].map(|it| (&it.header, it.separator, &it.partitions));
        if self.is_blank() || own == theirs {
            return Ok(Vec::new());
        }
        indexes_of(&table.names(), &self.names())
    }

    /// The names of the file's columns and partitions, if the file has a header.
    fn names(&self) -> Vec<Vec<u8>> {
        let header = |text| Header { text, dialect: self.dialect(), partitions: &self.partitions };
        self.header.iter().flat_map(|text| header(text).table_names()).collect()
    }
}

/// The index in `names` of each `wanted` name. The error holds the missing names and the extra names.
fn indexes_of(wanted: &[Vec<u8>], names: &[Vec<u8>]) -> Result<Vec<usize>, [Vec<Vec<u8>>; 2]> {
    let order: Option<Vec<_>> = pair_by_name(wanted, names).into_iter().collect();
    let unpaired = |one: &[Vec<u8>], other: &[Vec<u8>]| {
        let pairs = one.iter().zip(pair_by_name(one, other));
        pairs.filter(|(_, place)| place.is_none()).map(|(name, _)| name.clone()).collect()
    };
    order
        .filter(|order| order.len() == names.len())
        .ok_or_else(|| [unpaired(wanted, names), unpaired(names, wanted)])
}
