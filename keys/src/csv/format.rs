//! What the options say about CSV files.

use dupmill_common::stored::{is_default, one_or_many};
use serde::{Deserialize, Serialize};

use super::columns::Column;
use super::dialect::Quoting;
use crate::error::{KeyError, excerpt};
use crate::fields::FieldRange;
use crate::named_format::NamedFormat;
use crate::options::KeyOptions;

/// The options for CSV files. Job directories store this struct, so its field names must not change.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct CsvFormat {
    /// The key's columns, or empty for all columns. Without a header, only partitions can be given by name.
    pub columns: Vec<Column>,
    /// The columns that are left out of a whole row.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub ignored: Vec<Column>,
    /// The inputs' partitions. They have names even in files without a header.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub partitions: Vec<String>,
    /// The columns that `--keep` ranks rows by.
    #[serde(default, skip_serializing_if = "Vec::is_empty", deserialize_with = "one_or_many")]
    pub ranked: Vec<Column>,
    pub separator: Option<u8>,
    pub has_header: bool,
    /// No option has said whether there is a header, so the first row is read as a record.
    #[serde(default, skip_serializing_if = "is_default")]
    pub header_is_unknown: bool,
    #[serde(default, skip_serializing_if = "is_default")]
    pub quoting: Quoting,
    /// `--quoting` was not given, so a row that reads well under two kinds of quoting is refused.
    #[serde(default, skip_serializing_if = "is_default")]
    pub quoting_is_unknown: bool,
    /// Whether an unquoted `NULL` or `\N` is no value.
    #[serde(default, skip_serializing_if = "is_default")]
    pub has_nulls: bool,
    /// Set if the files are lists.
    #[serde(default, skip_serializing_if = "is_default")]
    pub list: Option<ListColumns>,
}

/// Which columns of a list hold its keys.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum ListColumns {
    /// The columns that `--list-key` gives.
    Chosen,
    /// The same columns as in the inputs' key, or all columns if the list has just as many as the key.
    Inferred,
    /// The list's only column, since the inputs' key is one piece of text.
    Single,
    /// All columns. The list must have a header.
    UnderHeader,
}

impl CsvFormat {
    /// The format whose keys are whole rows. `separator` comes from `-t`.
    pub fn new(options: &KeyOptions, separator: Option<u8>) -> Result<Self, KeyError> {
        let ignored = options.ignore.as_deref().map(|list| Column::parse_list(list, "--ignore"));
        let ignored = ignored.transpose()?.unwrap_or_default();
        let has_partitions = options.version.is_current();
        let mut format = Self {
            columns: Vec::new(),
            ignored: Vec::new(),
            partitions: if has_partitions { options.partitions.clone() } else { Vec::new() },
            ranked: Vec::new(),
            separator: separator.or((options.named == Some(NamedFormat::Tsv)).then_some(b'\t')),
            has_header: options.csv && !options.no_header,
            header_is_unknown: !options.csv && !options.no_header,
            quoting: options.quoting.unwrap_or_default(),
            quoting_is_unknown: options.quoting.is_none(),
            has_nulls: options.version.is_current(),
            list: None,
        };
        format.note_names(&ignored, "--ignore")?;
        Ok(Self { ignored, ..format })
    }

    /// This format with its key in `columns`, which were given to `flag`.
    pub fn with_columns(&self, columns: Vec<Column>, flag: &str) -> Result<Self, KeyError> {
        let ignored = if columns.is_empty() { self.ignored.clone() } else { Vec::new() };
        let mut format = Self { ignored, ranked: Vec::new(), ..self.clone() };
        format.note_names(&columns, flag)?;
        Ok(Self { columns, ..format })
    }

    /// A name among `columns` shows that there is a header, unless the name is a partition's.
    fn note_names(&mut self, columns: &[Column], flag: &str) -> Result<(), KeyError> {
        let stored = columns.iter().filter(|column| column.place_among(&self.partitions).is_none());
        match stored.filter_map(Column::name).next() {
            Some(name) if !self.has_header && !self.header_is_unknown => {
                return Err(KeyError::new(format!(
                    "{flag} {}: under --no-header columns have no names; give its number",
                    excerpt(name.as_bytes())
                )));
            }
            Some(_) => (self.has_header, self.header_is_unknown) = (true, false),
            None => {}
        }
        Ok(())
    }

    /// Ranks rows by the key of `ranked` too, which came from [`Self::with_columns`].
    pub fn rank_by(&mut self, ranked: Self) {
        (self.has_header, self.header_is_unknown) = (ranked.has_header, ranked.header_is_unknown);
        self.ranked.extend(ranked.columns);
    }

    /// How many fields a key has, unless that depends on the row.
    pub fn key_width(&self) -> Option<usize> {
        let widths =
            self.columns.iter().map(|column| column.range().map_or(Some(1), FieldRange::width));
        widths.sum::<Option<usize>>().filter(|&width| width > 0)
    }
}
