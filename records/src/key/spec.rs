//! The key options, as typed and as checked.

use serde::{Deserialize, Serialize};

use super::bare::Bare;
use super::columns::Column;
use super::error::{KeyError, excerpt};
use super::escape::{Escape, Field};
use super::extractor::Extractor;
use super::fields::{FieldRange, parse_ranges};
use super::fold::{Fold, is_blank};
use super::header::{CsvFormat, can_separate};
use super::json::{inside_string, parse_paths};
use super::layout::CsvLayout;
use super::pattern::Pattern;
use super::writer::KeyWriter;

/// The key options as typed.
#[derive(Clone, Debug, Default)]
pub struct KeyOptions {
    /// `-k`: field numbers, column names or JSON paths.
    pub key: Option<String>,
    /// `-t`: one character, or `\t`.
    pub separator: Option<String>,
    /// `--regex`.
    pub regex: Option<String>,
    /// `--csv`.
    pub csv: bool,
    /// `--no-header`.
    pub no_header: bool,
    /// `--jsonl`.
    pub jsonl: bool,
    /// `-i`, `--trim` and `--normalize`.
    pub fold: Fold,
}

impl KeyOptions {
    /// What is wrong with this combination of flags, whatever their values.
    fn conflict(&self, terminator: u8) -> Option<&'static str> {
        let Self { csv, no_header, jsonl, .. } = *self;
        let (key, separator, regex) =
            (self.key.is_some(), self.separator.is_some(), self.regex.is_some());
        let zero = terminator != b'\n';
        let conflicts = [
            (csv && jsonl, "--csv and --jsonl are different formats; give one of them"),
            (no_header && !csv, "--no-header is for CSV; add --csv, or leave it out"),
            (zero && csv, "--csv records end in a newline; leave out -z"),
            (zero && jsonl, "--jsonl records end in a newline; leave out -z"),
            (regex && csv, "--regex searches whole lines; with --csv, choose columns with -k"),
            (regex && jsonl, "--regex searches whole lines; with --jsonl, choose paths with -k"),
            (regex && key, "--regex and -k each choose the key; give one of them"),
            (regex && separator, "--regex does not split lines into fields; leave out -t"),
            (jsonl && separator, "--jsonl has no separator; leave out -t"),
            (separator && !key && !csv, "-t only splits lines; choose the key's fields with -k"),
        ];
        conflicts.into_iter().find_map(|(applies, message)| applies.then_some(message))
    }
}

/// How keys are taken from records. Job directories store it, so its names must not change.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct KeySpec {
    format: Format,
    fold: Fold,
    terminator: u8,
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
        Ok(Self { format, fold: options.fold, terminator })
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
        Ok(Self { format, ..*self })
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
    /// that it is all of it. A blank file has a layout with no header.
    pub fn csv_layout(&self, head: &[u8], complete: bool) -> Result<Option<CsvLayout>, KeyError> {
        match &self.format {
            Format::Csv(format) => format.layout(head, complete),
            _ => Err(KeyError::new("only CSV has a header; add --csv")),
        }
    }

    /// Compiles its `--regex`, if it has one, without passing a cap of `memory_bytes`.
    pub fn compile(&self, memory_bytes: usize) -> dupmill_common::error::Result<Option<Pattern>> {
        let Format::Regex(text) = &self.format else { return Ok(None) };
        Pattern::new(text, memory_bytes).map(Some)
    }

    /// Whether `record` is a blank line that its format passes over. `layout` is `Some` exactly for CSV.
    pub fn passes_over(&self, record: &[u8], layout: Option<&CsvLayout>) -> bool {
        match layout {
            Some(layout) => layout.is_blank_line(record),
            None => self.passes_over_blank_lines() && is_blank(record),
        }
    }

    /// Whether its format passes over any lines.
    pub fn passes_over_blank_lines(&self) -> bool {
        matches!(self.format, Format::Csv(_) | Format::Json { .. } | Format::Bare(_))
    }

    /// An extractor for one thread, which never holds more than `max_key_bytes` of a key.
    ///
    /// `pattern` is what [`KeySpec::compile`] gave.
    pub fn extractor(&self, pattern: Option<&Pattern>, max_key_bytes: usize) -> Extractor {
        Extractor::new(
            self.format.clone(),
            pattern.cloned(),
            KeyWriter::new(self.fold, self.escape(), max_key_bytes),
        )
    }

    fn escape(&self) -> Escape {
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

fn parse_separator(typed: &str, terminator: u8) -> Result<char, KeyError> {
    let problem = match if typed == "\\t" { Ok('\t') } else { typed.parse() } {
        Ok(separator) if separator != char::from(terminator) => return Ok(separator),
        Ok(_) => "that character ends records; choose another",
        Err(_) => {
            "give one character, or '\\t' for TAB; --regex can pick out a key between longer ones"
        }
    };
    Err(KeyError::new(format!("-t {}: {problem}", excerpt(typed.as_bytes()))))
}

fn csv_separator(separator: char) -> Result<u8, KeyError> {
    u8::try_from(separator).ok().filter(|&byte| can_separate(byte)).ok_or_else(|| {
        KeyError::new(format!(
            "-t {}: with --csv, give an ASCII character other than a quote or a line end",
            excerpt(separator.to_string().as_bytes())
        ))
    })
}
