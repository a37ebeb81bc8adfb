//! The key options as checked: what a record is, and where it has its key.

use serde::{Deserialize, Serialize};

use super::bare::Bare;
use super::csv::{Column, CsvFormat, CsvLayout};
use super::error::{KeyError, Remedy, excerpt};
use super::escape::{Escape, Field};
use super::fields::{FieldRange, parse_ranges};
use super::fold::{Fold, is_blank, is_utf8_text};
use super::json::{inside_string, parse_paths};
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
}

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
    Regex(String),
    Csv(CsvFormat),
    /// With no paths, the key is the whole value.
    Json {
        paths: Vec<String>,
    },
    Bare(Bare),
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
        Ok(Self { format, fold, terminator, comment: options.comment.clone(), by_value })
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
        if let (Some(ours), Some(theirs)) = (self.format.key_width(), format.key_width())
            && ours != theirs
        {
            return Err(KeyError::new(format!(
                "keys of different numbers of fields never match: the inputs' have {ours} and \
                 --list-key names {theirs}; name as many in both"
            )));
        }
        Ok(Self { format, ..self.clone() })
    }

    /// Whether every record is its own key, byte for byte, so that no extractor is needed.
    pub fn is_whole_line(&self) -> bool {
        self.format == Format::Line && self.fold == Fold::default()
    }

    /// Whether records are CSV, and so need a [`CsvLayout`].
    pub fn is_csv(&self) -> bool {
        matches!(self.format, Format::Csv(_))
    }

    /// Whether records are JSON values.
    pub fn is_json(&self) -> bool {
        matches!(self.format, Format::Json { .. })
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
            Escape::None | Escape::Csv | Escape::Json => None,
        }
    }

    /// Appends a key's fields as plain text, joined by TABs, which is the same in every format.
    pub fn push_plain(&self, key: &[u8], out: &mut Vec<u8>) {
        match self.escape() {
            Escape::None => out.extend_from_slice(key),
            Escape::Tab { terminator } => {
                out.extend(key.iter().filter(|&&byte| byte != terminator))
            }
            Escape::Csv => Field::Printed(key).push_decoded(out),
            Escape::Json => {
                for value in key.split(|&byte| byte == b'\t') {
                    inside_string(value)
                        .map_or(Field::Plain(value), Field::JsonString)
                        .push_decoded(out);
                    out.push(b'\t');
                }
                out.pop();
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
        layout.join(table, matches!(&self.format, Format::Csv(csv) if csv.columns.is_empty()));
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
        match &self.format {
            Format::Fields { separator: Some(separator), .. }
                if *separator != '\t' && self.format.key_width() != Some(1) =>
            {
                Escape::Tab { terminator: self.terminator }
            }
            Format::Line | Format::Fields { .. } | Format::Regex(_) => Escape::None,
            Format::Csv(_) => Escape::Csv,
            Format::Json { .. } => Escape::Json,
            Format::Bare(bare) => bare.escape(),
        }
    }
}

impl Format {
    /// The same kind of record, with its key in the fields of the `list` given to `flag`.
    fn with_key(&self, list: &str, flag: &str) -> Result<Self, KeyError> {
        Ok(match self {
            Self::Line | Self::Regex(_) | Self::Bare(_) => {
                Self::Fields { ranges: parse_ranges(list, flag)?, separator: None }
            }
            Self::Fields { separator, .. } => {
                Self::Fields { ranges: parse_ranges(list, flag)?, separator: *separator }
            }
            Self::Csv(format) => {
                let columns = Column::parse_list(list, flag)?;
                if !format.has_header
                    && let Some(name) = columns.iter().find_map(Column::name)
                {
                    return Err(KeyError::new(format!(
                        "{flag} {}: under --no-header columns have no names; give its number",
                        excerpt(name.as_bytes())
                    )));
                }
                Self::Csv(CsvFormat { columns, ..*format })
            }
            Self::Json { .. } => Self::Json { paths: parse_paths(list, flag)? },
        })
    }

    /// The format of lines that hold nothing but this format's keys.
    fn bare(&self) -> Self {
        let several = self.key_width() != Some(1);
        Self::Bare(match self {
            Self::Line | Self::Bare(_) => return self.clone(),
            Self::Fields { separator: None, .. } => Bare::Words,
            Self::Fields { .. } | Self::Regex(_) => Bare::Text { several },
            Self::Csv(_) => Bare::Csv { several },
            Self::Json { .. } => Bare::Json { several },
        })
    }

    /// How many fields a key has, unless that depends on the record.
    fn key_width(&self) -> Option<usize> {
        match self {
            Self::Line | Self::Bare(_) => None,
            Self::Fields { ranges, .. } => ranges.iter().map(|range| range.width()).sum(),
            Self::Regex(_) => Some(1),
            Self::Csv(format) if format.columns.is_empty() => None,
            Self::Csv(format) => {
                let ranges = format.columns.iter().map(Column::range);
                ranges.map(|range| range.map_or(Some(1), FieldRange::width)).sum()
            }
            Self::Json { paths } => Some(paths.len().max(1)),
        }
    }
}
