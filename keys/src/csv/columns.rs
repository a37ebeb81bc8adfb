//! The CSV columns that `-k` asks for, and where a header has them.

use std::collections::HashMap;

use serde::{Deserialize, Serialize};

use super::dialect::{Dialect, Quoting};
use super::layout::FirstRow;
use crate::Key;
use crate::error::{KeyError, excerpt};
use crate::escape::{Escape, Field};
use crate::fields::FieldRange;
use crate::fold::Fold;
use crate::key_part::KeyPart;
use crate::writer::{JsonRule, KeyWriter};

/// A name longer than this is compared as it is written, so that a huge cell is not expanded.
const MAX_NAME_BYTES: usize = 64 << 10;

/// One item of a `-k` list for CSV.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Column {
    /// A name, as [`normalized_cell`] gives it.
    Name(String),
    /// Numbers, which may yet turn out to be a name, such as `2024`.
    Numbers { range: FieldRange, typed: String },
}

impl Column {
    /// Reads the list given to `flag`. A quoted item is a name.
    pub fn parse_list(list: &str, flag: &str) -> Result<Vec<Self>, KeyError> {
        let mut columns = Vec::new();
        for (cell, quoted) in list_items(list, flag)? {
            let typed = String::from_utf8_lossy(&normalized_cell(cell)).into_owned();
            let range = if quoted { Ok(None) } else { FieldRange::parse(&typed, flag) };
            let range = range.map_err(|error| {
                KeyError::new(format!("{error} (for a column of that name, write '\"{typed}\"')"))
            })?;
            columns.push(match range {
                Some(range) => Self::Numbers { range, typed },
                None => Self::Name(typed),
            });
        }
        Ok(columns)
    }

    /// The column that is called `name`, whatever that looks like.
    pub fn named(name: &str) -> Self {
        Self::Name(String::from_utf8_lossy(&normalized_name(name)).into())
    }

    /// The columns in `range`.
    pub fn numbered(range: FieldRange) -> Self {
        Self::Numbers { range, typed: String::new() }
    }

    /// The column's index in `names`, if the column was given by name.
    pub fn place_among(&self, names: &[String]) -> Option<usize> {
        names.iter().position(|name| Self::named(name) == *self)
    }

    pub fn name(&self) -> Option<&str> {
        match self {
            Self::Name(name) => Some(name),
            Self::Numbers { .. } => None,
        }
    }

    pub fn range(&self) -> Option<FieldRange> {
        match self {
            Self::Name(_) => None,
            Self::Numbers { range, .. } => Some(*range),
        }
    }

    /// The column as it was typed. Even a number may turn out to be a name.
    fn typed(&self) -> &str {
        let (Self::Name(typed) | Self::Numbers { typed, .. }) = self;
        typed
    }

    /// Where a header has this column. If two columns fit, that is an error.
    pub(super) fn locate(&self, header: &HeaderIndex) -> Result<FieldRange, KeyError> {
        let (name, width, shown) = (self.typed(), header.width, excerpt(header.text));
        let by_number = self.range().filter(|range| range.fits(width));
        let mut by_name = header.positions(name);
        let problem = match (by_number, by_name.next(), by_name.next()) {
            (Some(range), None, _) => return Ok(range),
            (None, Some(index), None) => return Ok(FieldRange::single(index)),
            (Some(range), Some(index), None) if range == FieldRange::single(index) => {
                return Ok(range);
            }
            (Some(range), Some(index), _) => format!(
                "{name} is both a position and the name of column {} in the header {shown}; write \
                 '\"{name}\"' for the name, or {}-{} for the position",
                index + 1,
                range.first + 1,
                range.last.map_or(width, |last| last + 1),
            ),
            (None, Some(first), Some(second)) => format!(
                "columns {} and {} are both named {}; choose one by its number",
                first + 1,
                second + 1,
                excerpt(name.as_bytes()),
            ),
            (None, None, _) => format!(
                "there is no column `{name}`: the header {shown} has only {width}; give the separator \
                 with -t, or name the columns if a title comes first"
            ),
        };
        Err(KeyError::new(problem))
    }
}

/// Parses the `list` of columns given to `flag`, which is itself a CSV record. Each item comes with whether it is quoted.
pub(crate) fn list_items<'a>(
    list: &'a str,
    flag: &str,
) -> Result<Vec<(Field<'a>, bool)>, KeyError> {
    let dialect = Dialect { separator: b',', quoting: Quoting::Csv };
    let items: Vec<_> = dialect.cells(list.as_bytes()).with_quotes().collect();
    let problem = if !dialect.is_well_formed(list.as_bytes()) {
        "a quoted name must close its quote, and be followed by a comma or nothing"
    } else if items.iter().any(|(cell, _)| normalized_cell(*cell).is_empty()) {
        "a column's name is empty; give its name or its number"
    } else {
        return Ok(items);
    };
    Err(KeyError::new(format!("{flag} {}: {problem}", excerpt(list.as_bytes()))))
}

/// A record, read as the names of columns.
#[derive(Clone, Copy, Debug)]
pub(super) struct Header<'a> {
    pub text: &'a [u8],
    pub dialect: Dialect,
    /// The columns that the file gets from its folders.
    pub partitions: &'a [String],
}

impl Header<'_> {
    /// The names, as [`normalized_cell`] gives them.
    pub fn names(self) -> impl Iterator<Item = Vec<u8>> {
        self.dialect.cells(self.text).map(normalized_cell)
    }

    /// The partitions that follow the header's own columns. A column in the file hides a partition of the same name.
    pub fn added_partitions(self) -> Vec<String> {
        let is_added = |partition: &&String| {
            let wanted = normalized_name(partition);
            self.names().all(|name| name != wanted)
        };
        self.partitions.iter().filter(is_added).cloned().collect()
    }

    /// The header's names, and then the names of the added partitions.
    pub fn table_names(self) -> impl Iterator<Item = Vec<u8>> {
        self.names().chain(self.added_partitions().into_iter().map(|name| normalized_name(&name)))
    }

    /// A summary of this record, for when it may be either a header or a row.
    pub fn as_first_row(self) -> FirstRow {
        let mut cells = crc32fast::Hasher::new();
        for cell in self.dialect.cells(self.text) {
            cell.pieces().for_each(|piece| piece.write(|bytes| cells.update(bytes)));
            cells.update(&[0]);
        }
        let names = self.names().map(|name| crc32fast::hash(&name)).fold(0, u32::wrapping_add);
        FirstRow { cells: cells.finalize(), names, width: self.width() }
    }

    pub fn width(self) -> usize {
        self.dialect.cells(self.text).count()
    }
}

/// Where a header has the names of some columns, found in one pass.
pub(super) struct HeaderIndex<'a> {
    text: &'a [u8],
    width: usize,
    /// The first two places of each name.
    positions: HashMap<&'a [u8], Vec<usize>>,
}

impl<'a> HeaderIndex<'a> {
    pub fn new(header: Header<'a>, columns: &'a [Column]) -> Self {
        let mut positions: HashMap<_, _> =
            columns.iter().map(|column| (column.typed().as_bytes(), Vec::new())).collect();
        let mut width = 0;
        for (at, name) in header.table_names().enumerate() {
            width += 1;
            if let Some(known) = positions.get_mut(&name[..]).filter(|known| known.len() < 2) {
                known.push(at);
            }
        }
        Self { text: header.text, width, positions }
    }

    /// The first two columns that are called `name`.
    pub fn positions(&self, name: &'a str) -> impl Iterator<Item = usize> {
        self.positions.get(name.as_bytes()).into_iter().flatten().copied()
    }
}

pub(super) fn normalized_name(name: &str) -> Vec<u8> {
    normalized_cell(Field::Plain(name.as_bytes()))
}

/// The name in `cell`, whatever its case, Unicode form, quoting or surrounding spaces.
fn normalized_cell(cell: Field) -> Vec<u8> {
    let fold = Fold { ignore_case: true, trim: true, normalize: true };
    let mut writer = KeyWriter::new(fold, Escape::None, JsonRule::default(), MAX_NAME_BYTES);
    match writer.key([Some(KeyPart::Text(cell))]) {
        Key::Found(name) => name.to_vec(),
        Key::TooLong | Key::NoRoom(_) => cell.written().to_vec(),
        Key::Missing(_) | Key::OnlyScope(..) | Key::NoRecord => Vec::new(),
    }
}
