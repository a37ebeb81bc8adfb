//! The key options as checked: what a record is, and where it has its key.

use serde::{Deserialize, Serialize};

use super::csv::{ColumnOrder, CsvFormat, CsvLayout};
use super::error::{KeyError, Remedy, excerpt};
use super::escape::{Escape, Field, Spelling};
use super::fold::{Fold, is_blank, is_utf8_text};
use super::format::Format;
use super::json::inside_string;
use super::options::{KeyOptions, csv_separator, parse_separator};
use super::pattern::Pattern;

/// How keys are taken from records. Job directories store it, so its names must not change.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct KeySpec {
    pub(super) format: Format,
    pub fold: Fold,
    pub(super) terminator: u8,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    comment: Option<String>,
    /// `--by-value`.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub by_value: bool,
    /// Where records have the field that `--keep` ranks them by.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    ranked: Option<Format>,
    /// How keys are spelled, if they must match those of another format.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    spelling: Option<Escape>,
    /// There is one if whole rows of CSV must match those of files that are no part of the table.
    #[serde(skip)]
    column_order: Option<ColumnOrder>,
}

impl KeySpec {
    /// Checks `options`. `terminator` ends each record: LF, or NUL under `-z`.
    pub fn new(options: &KeyOptions, terminator: u8) -> Result<Self, KeyError> {
        if let Some(conflict) = options.conflict(terminator) {
            return Err(KeyError::new(conflict));
        }
        let separator = options.separator.as_deref();
        let separator = separator.map(|typed| parse_separator(typed, terminator)).transpose()?;
        let format = if let Some(pattern) = &options.regex {
            Format::Regex(pattern.clone())
        } else if options.csv {
            let separator = separator.map(csv_separator).transpose()?;
            Format::Csv(CsvFormat {
                columns: Vec::new(),
                ranked: None,
                separator,
                has_header: !options.no_header,
                quoting: options.quoting.unwrap_or_default(),
            })
        } else if options.jsonl {
            Format::Json { paths: Vec::new() }
        } else if options.key.is_some() {
            Format::Fields { ranges: Vec::new(), separator }
        } else {
            Format::Line
        };
        let format = match &options.key {
            Some(list) => format.with_key(list, "-k")?,
            None => format,
        };
        let KeyOptions { fold, by_value, .. } = *options;
        let comment = options.comment.clone();
        let (ranked, spelling, column_order) = Default::default();
        Ok(Self { format, fold, terminator, comment, by_value, ranked, spelling, column_order })
    }

    /// That of Parquet, for the columns in the `list` given to `flag`, or else for whole rows.
    pub fn of_parquet(list: Option<&str>, flag: &str, fold: Fold) -> Result<Self, KeyError> {
        let rows = Format::Parquet { paths: Vec::new() };
        let format = list.map_or(Ok(rows.clone()), |list| rows.with_key(list, flag))?;
        Ok(Self { format, ..Self::new(&KeyOptions { fold, ..KeyOptions::default() }, b'\n')? })
    }

    /// The same, with records ranked by `field`, which is named as in `-k`.
    pub fn ranked_by(mut self, field: &str) -> Result<Self, KeyError> {
        let refuse = |problem| {
            Err(KeyError::new(format!("--keep by {}: {problem}", excerpt(field.as_bytes()))))
        };
        let ranked = match &self.format {
            Format::Regex(_) => return refuse("--regex has no fields; choose the key with -k"),
            // A path needs quotes only to keep its colons.
            Format::Json { .. } => self.format.with_key(&field.replace('"', ""), "--keep")?,
            format => format.with_key(field, "--keep")?,
        };
        if ranked.key_width() != Some(1) {
            return refuse("name one field");
        }
        match (&mut self.format, ranked) {
            (Format::Csv(format), Format::Csv(mut ranked)) => format.ranked = ranked.columns.pop(),
            (_, ranked) => self.ranked = Some(ranked),
        }
        Ok(self)
    }

    /// One whose key is the plain text of the ranked field, unless there is none or it is found by a [`CsvLayout`].
    pub fn of_ranked_field(&self) -> Option<Self> {
        let (format, fold, spelling) = (self.ranked.clone()?, Fold::default(), Some(Escape::None));
        Some(Self { format, fold, spelling, ranked: None, by_value: false, ..self.clone() })
    }

    /// The same, with lines that start with `comment` passed over.
    pub fn with_comment(self, comment: Option<String>) -> Self {
        Self { comment, ..self }
    }

    /// The same for a list whose keys must match those of `inputs`, which are in another format.
    pub fn matching(self, inputs: &Self) -> Result<Self, KeyError> {
        inputs.check_width(&self.format)?;
        Ok(Self { spelling: Some(inputs.escape()), terminator: inputs.terminator, ..self })
    }

    /// How its keys are written.
    pub fn spelling(&self) -> Spelling {
        self.escape().spelling()
    }

    /// Makes its keys fit for a set that has them in this `spelling`, and whole rows with these `columns`.
    pub fn fit_to_set(&mut self, spelling: Spelling, columns: &ColumnOrder) {
        self.column_order = Some(columns.clone());
        if self.spelling() != spelling {
            self.spelling = Some(match spelling {
                Spelling::Text => Escape::Tab { terminator: self.terminator },
                Spelling::Csv => Escape::Csv,
                Spelling::Json => Escape::Json,
            });
        }
    }

    /// Whether its keys are written as those of another format, which only an extractor can do.
    pub(super) fn is_respelled(&self) -> bool {
        self.spelling.is_some()
    }

    /// How `--exclude` and `--intersect` lists are read: like the inputs, as bare keys if `plain`,
    /// or with their key in the fields that `list_key` names.
    pub fn for_lists(&self, plain: bool, list_key: Option<&str>) -> Result<Self, KeyError> {
        let format = match (plain, list_key) {
            (false, None) => self.format.clone(),
            (true, None) => self.format.bare(),
            (false, Some(list)) => self.format.with_key(list, "--list-key")?,
            (true, Some(_)) => {
                return Err(KeyError::new(
                    "--plain-lists have no fields for --list-key to choose; give one of them",
                ));
            }
        };
        self.check_width(&format)?;
        Ok(Self { format, ..self.clone() })
    }

    fn check_width(&self, list: &Format) -> Result<(), KeyError> {
        match (self.format.key_width(), list.key_width()) {
            (Some(ours), Some(theirs)) if ours != theirs => Err(KeyError::new(format!(
                "keys of different numbers of fields never match: the inputs' have {ours} and \
                 --list-key names {theirs}; name as many in both"
            ))),
            _ => Ok(()),
        }
    }

    /// Whether every record is its own key, byte for byte, so that no extractor is needed.
    pub fn is_whole_line(&self) -> bool {
        self.format == Format::Line && self.fold == Fold::default() && !self.is_respelled()
    }

    /// Whether keys are parts of records, so that a record can lack one.
    pub fn has_fields(&self) -> bool {
        self.format != Format::Line
    }

    /// Whether records are CSV, and so need a [`CsvLayout`].
    pub fn is_csv(&self) -> bool {
        matches!(self.format, Format::Csv(_))
    }

    /// Whether records are JSON values.
    pub fn is_json(&self) -> bool {
        matches!(self.format, Format::Json { .. })
    }

    /// Whether records are rows of Parquet.
    pub fn is_parquet(&self) -> bool {
        matches!(self.format, Format::Parquet { .. })
    }

    /// The columns of Parquet that make the key. With none, it is the whole row.
    pub fn parquet_paths(&self) -> &[String] {
        if let Format::Parquet { paths } = &self.format { paths } else { &[] }
    }

    /// Whether records are the lines of a plain list.
    pub fn is_bare(&self) -> bool {
        matches!(self.format, Format::Bare(_))
    }

    /// Whether its fields include `NF`.
    pub(super) fn counts_from_end(&self) -> bool {
        matches!(&self.format, Format::Fields { ranges, .. } if ranges.iter().any(|range| range.from_end))
    }

    /// The byte that keys hold but `count` does not print, if there is one.
    pub fn unprinted_byte(&self) -> Option<u8> {
        match self.escape() {
            Escape::Tab { terminator } => Some(terminator),
            _ if self.is_parquet() => Some(self.terminator),
            Escape::None | Escape::Csv | Escape::Json => None,
        }
    }

    /// Hands `write` a key's fields as plain text, joined by TABs, which is the same in every format. No piece cuts a character.
    pub fn write_plain(&self, key: &[u8], write: impl FnMut(&[u8])) {
        self.write_fields(key, Field::Plain, write);
    }

    /// The same, but the strings within JSON's arrays and objects are decoded too, so that their words show.
    pub fn write_readable(&self, key: &[u8], write: impl FnMut(&[u8])) {
        self.write_fields(key, Field::JsonString, write);
    }

    /// `other_json` says how to read a JSON value that is no string.
    fn write_fields<'k>(
        &self,
        key: &'k [u8],
        other_json: fn(&'k [u8]) -> Field<'k>,
        mut write: impl FnMut(&[u8]),
    ) {
        match self.escape() {
            Escape::None => write(key),
            Escape::Tab { terminator } => key.split(|&byte| byte == terminator).for_each(write),
            Escape::Csv => Field::Printed(key).write_decoded(write),
            Escape::Json => {
                let mut start = 0;
                for end in memchr::memchr_iter(b'\t', key).chain([key.len()]) {
                    let value = &key[std::mem::replace(&mut start, end + 1)..end];
                    inside_string(value)
                        .map_or(other_json(value), Field::JsonString)
                        .write_decoded(&mut write);
                    write(key.get(end..=end).unwrap_or_default());
                }
            }
        }
    }

    /// Finds a CSV file's header and separator, or gives `None` if that takes more of the file.
    ///
    /// `head` is the start of its decoded text, after any byte-order mark, and `complete` says
    /// that it is all of it. If `raw`, the header keeps its CR. A blank file has a layout with no header.
    pub fn csv_layout(
        &self,
        head: &[u8],
        complete: bool,
        raw: bool,
    ) -> Result<Option<CsvLayout>, KeyError> {
        match &self.format {
            Format::Csv(format) => format.layout(head, complete, raw, self.comment.as_deref()),
            _ => Err(KeyError::new("only CSV has a header; add --csv")),
        }
    }

    /// Has a file's rows compared and printed as those of `table`, if they have the same column names.
    pub fn join_table(&self, layout: &mut CsvLayout, table: &CsvLayout) {
        let keys_are_rows = matches!(&self.format, Format::Csv(csv) if csv.columns.is_empty());
        layout.join(table, keys_are_rows);
        if let Some(columns) = self.column_order.as_ref().filter(|_| keys_are_rows) {
            layout.order_keys_by(columns);
        }
    }

    /// An option that may mend the malformed `record`. `layout` is `Some` exactly for CSV.
    pub fn remedy(&self, record: &[u8], layout: Option<&CsvLayout>) -> Option<Remedy> {
        match layout {
            Some(layout) => layout.remedy(record),
            None => (!is_utf8_text(record)).then_some(Remedy::Encoding),
        }
    }

    /// Compiles its `--regex`, if it has one, without passing a cap of `memory_bytes`.
    pub fn compile(&self, memory_bytes: usize) -> dupmill_common::error::Result<Option<Pattern>> {
        let Format::Regex(text) = &self.format else { return Ok(None) };
        Pattern::new(text, memory_bytes).map(Some)
    }

    /// Whether `line` is no record, but a comment, a repeated header, or a blank line that its
    /// format ignores. `layout` is `Some` exactly for CSV.
    pub fn passes_over(&self, line: &[u8], layout: Option<&CsvLayout>) -> bool {
        self.is_comment(line)
            || match layout {
                Some(layout) => layout.is_no_row(line),
                None => self.ignores_blank_lines() && is_blank(line),
            }
    }

    /// Whether every line is a record.
    pub fn passes_over_nothing(&self) -> bool {
        self.comment.is_none() && !self.ignores_blank_lines()
    }

    #[inline]
    pub(super) fn is_comment(&self, line: &[u8]) -> bool {
        self.comment.as_ref().is_some_and(|prefix| line.starts_with(prefix.as_bytes()))
    }

    fn ignores_blank_lines(&self) -> bool {
        matches!(self.format, Format::Csv(_) | Format::Json { .. } | Format::Bare(_))
    }

    pub(super) fn escape(&self) -> Escape {
        self.spelling.unwrap_or_else(|| match &self.format {
            Format::Fields { separator: Some(separator), .. }
                if *separator != '\t' && self.format.key_width() != Some(1) =>
            {
                Escape::Tab { terminator: self.terminator }
            }
            Format::Line | Format::Fields { .. } | Format::Regex(_) => Escape::None,
            Format::Csv(_) | Format::Parquet { .. } => Escape::Csv,
            Format::Json { .. } => Escape::Json,
            Format::Bare(bare) => bare.escape(),
        })
    }
}
