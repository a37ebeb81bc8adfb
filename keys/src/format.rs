//! The kinds of record, each with the fields that make its key.

use serde::{Deserialize, Serialize};

use super::bare::Bare;
use super::csv::{Column, CsvFormat, list_items};
use super::error::KeyError;
use super::escape::Field;
use super::fields::{FieldRange, parse_ranges};
use super::json::parse_paths;

/// Where a record has its key.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Format {
    Line,
    /// With no separator, fields are split on runs of blanks.
    Fields {
        ranges: Vec<FieldRange>,
        separator: Option<char>,
    },
    /// The key is the pattern's first group, or else the match.
    Regex(String),
    /// Each of several groups is a field of the key.
    Groups {
        pattern: String,
        groups: usize,
    },
    Csv(CsvFormat),
    /// With no paths, the key is the whole value.
    Json {
        paths: Vec<String>,
    },
    Bare(Bare),
    /// Rows that come as typed cells, and not as text. With no paths, the key is the whole row.
    #[serde(rename = "parquet")]
    Columnar {
        paths: Vec<String>,
    },
}

/// The items of a `list` of columns that was given to `flag`, without their quotes.
pub(super) fn column_names(list: &str, flag: &str) -> Result<Vec<String>, KeyError> {
    let name = |(item, _): (Field, bool)| {
        String::from_utf8_lossy(&item.bytes().collect::<Vec<_>>()).trim().into()
    };
    Ok(list_items(list, flag)?.into_iter().map(name).collect())
}

impl Format {
    /// The same kind of record, with its key in the fields of the `list` given to `flag`.
    pub fn with_key(&self, list: &str, flag: &str) -> Result<Self, KeyError> {
        Ok(match self {
            Self::Line | Self::Regex(_) | Self::Groups { .. } | Self::Bare(_) => {
                Self::Fields { ranges: parse_ranges(list, flag)?, separator: None }
            }
            Self::Fields { separator, .. } => {
                Self::Fields { ranges: parse_ranges(list, flag)?, separator: *separator }
            }
            Self::Csv(format) => {
                Self::Csv(format.with_columns(Column::parse_list(list, flag)?, flag)?)
            }
            Self::Json { .. } => Self::Json { paths: parse_paths(list, flag)? },
            Self::Columnar { .. } => Self::Columnar { paths: column_names(list, flag)? },
        })
    }

    /// The format of lines that hold nothing but this format's keys.
    pub fn bare(&self) -> Self {
        let several = self.key_width() != Some(1);
        Self::Bare(match self {
            Self::Line | Self::Bare(_) => return self.clone(),
            Self::Fields { separator: None, .. } => Bare::Words,
            Self::Fields { .. } | Self::Regex(_) | Self::Groups { .. } => Bare::Text { several },
            Self::Csv(_) | Self::Columnar { .. } => Bare::Csv { several },
            Self::Json { .. } => Bare::Json { several },
        })
    }

    /// How many fields a key has, unless that depends on the record.
    pub fn key_width(&self) -> Option<usize> {
        match self {
            Self::Line | Self::Bare(_) => None,
            Self::Fields { ranges, .. } => ranges.iter().map(|range| range.width()).sum(),
            Self::Regex(_) => Some(1),
            Self::Groups { groups, .. } => Some(*groups),
            Self::Csv(format) => format.key_width(),
            Self::Json { paths } => Some(paths.len().max(1)),
            Self::Columnar { paths } => Some(paths.len()).filter(|&width| width > 0),
        }
    }
}
