//! The key options as typed, and what makes no sense among them.

use super::csv::{Quoting, can_separate};
use super::error::{KeyError, excerpt};
use super::fold::Fold;
use super::named_format::NamedFormat;
use super::version::KeyVersion;

/// The key options as typed.
#[derive(Clone, Debug, Default)]
pub struct KeyOptions {
    /// `-k`: field numbers, column names or JSON paths.
    pub key: Option<String>,
    /// `--within`: the fields that make a record's scope.
    pub within: Option<String>,
    /// `--ignore`: the columns or JSON paths that are no part of the key.
    pub ignore: Option<String>,
    /// `-t`: one character, or `\t`.
    pub separator: Option<String>,
    /// `--regex`.
    pub regex: Option<String>,
    /// `--csv`.
    pub csv: bool,
    /// `--no-header`.
    pub no_header: bool,
    /// `--quoting`.
    pub quoting: Option<Quoting>,
    /// `--jsonl`.
    pub jsonl: bool,
    /// `--lines`.
    pub lines: bool,
    /// True for `--by-value`, and false for `--as-written`.
    pub by_value: Option<bool>,
    /// `--comment`.
    pub comment: Option<String>,
    /// `-i`, `--trim` and `--normalize`.
    pub fold: Fold,
    /// The format that the inputs' names give, unless an option overrides the names.
    pub named: Option<NamedFormat>,
    /// The names of the columns that the inputs get from their folders.
    pub partitions: Vec<String>,
    /// The rules of the store, filter or job directory that the keys are for.
    pub version: KeyVersion,
}

impl KeyOptions {
    pub fn is_csv(&self) -> bool {
        self.csv || matches!(self.named, Some(NamedFormat::Csv | NamedFormat::Tsv))
    }

    pub fn is_json(&self) -> bool {
        self.jsonl || self.named == Some(NamedFormat::Jsonl)
    }

    /// A `list` of a key's fields, with those of the scope in front.
    pub fn with_scope(&self, list: Option<&str>) -> Option<String> {
        list.map(|list| self.within.as_ref().map_or(list.into(), |scope| format!("{scope},{list}")))
    }

    /// All fields that make the key, if they are chosen by `-k`.
    pub fn scoped_key(&self) -> Option<String> {
        self.with_scope(self.key.as_deref())
    }

    /// Whether JSON is compared by value.
    pub fn compares_by_value(&self) -> bool {
        self.by_value.unwrap_or(self.version.is_current())
    }

    /// What is wrong with this combination of flags.
    pub fn conflict(&self, terminator: u8) -> Option<&'static str> {
        let Self { no_header, quoting, lines, .. } = *self;
        let (csv, jsonl) = (self.is_csv(), self.is_json());
        let (key, separator, regex) =
            (self.key.is_some(), self.separator.is_some(), self.regex.is_some());
        let (ignore, zero) = (self.ignore.is_some(), terminator != b'\n');
        let is_no_prefix =
            |prefix: &String| prefix.is_empty() || prefix.contains(['\r', '\n', '\0']);
        let conflicts = [
            (csv && jsonl, "--csv and --jsonl are different formats; give one of them"),
            (
                lines && (csv || jsonl),
                "--lines, --csv and --jsonl are different formats; give one of them",
            ),
            (key && ignore, "-k and --ignore each choose the key; give one of them"),
            (
                ignore && !csv && !jsonl,
                "--ignore is for CSV, JSON Lines and Parquet; add --csv or --jsonl, or choose the fields of a line with -k",
            ),
            (no_header && !csv, "--no-header is for CSV; add --csv, or leave it out"),
            (quoting.is_some() && !csv, "--quoting is for CSV; add --csv, or leave it out"),
            (
                quoting == Some(Quoting::Backslash) && self.separator.as_deref() == Some("\\"),
                "under --quoting backslash, a backslash cannot separate cells; choose another -t",
            ),
            (
                self.comment.as_ref().is_some_and(is_no_prefix),
                "--comment takes the text that starts a comment, such as '#', without a line end",
            ),
            (zero && csv, "--csv records end in a newline; leave out -z"),
            (zero && jsonl, "--jsonl records end in a newline; leave out -z"),
            (regex && csv, "--regex searches whole lines; with --csv, choose columns with -k"),
            (regex && jsonl, "--regex searches whole lines; with --jsonl, choose paths with -k"),
            (regex && key, "--regex and -k each choose the key; give one of them"),
            (regex && separator, "--regex does not split lines into fields; leave out -t"),
            (jsonl && separator, "JSON Lines has no separator; leave out -t"),
            (separator && !key && !csv, "-t only splits lines; choose the key's fields with -k"),
        ];
        conflicts.into_iter().find_map(|(applies, message)| applies.then_some(message))
    }
}

pub(super) fn parse_separator(typed: &str, terminator: u8) -> Result<char, KeyError> {
    let problem = match if typed == "\\t" { Ok('\t') } else { typed.parse() } {
        Ok(separator) if separator != char::from(terminator) => return Ok(separator),
        Ok(_) => "that character ends records; choose another",
        Err(_) => {
            "give one character, or '\\t' for TAB; --regex can pick out a key between longer ones"
        }
    };
    Err(KeyError::new(format!("-t {}: {problem}", excerpt(typed.as_bytes()))))
}

pub(super) fn csv_separator(separator: char) -> Result<u8, KeyError> {
    u8::try_from(separator).ok().filter(|&byte| can_separate(byte)).ok_or_else(|| {
        KeyError::new(format!(
            "-t {}: for CSV, give an ASCII character other than a quote or a line end",
            excerpt(separator.to_string().as_bytes())
        ))
    })
}
