//! The key options as checked: what a record is, and where it has its key.

use dupmill_common::stored::{is_default, one_or_many};
use serde::{Deserialize, Serialize};

use super::csv::{ColumnOrder, CsvFormat, CsvLayout, FileStart};
use super::error::{KeyError, Remedy, excerpt};
use super::escape::{Escape, Spelling};
use super::fold::{Fold, is_blank, is_utf8_text};
use super::format::{Format, column_names};
use super::json::parse_paths;
use super::named_format::NamedFormat;
use super::options::{KeyOptions, csv_separator, parse_separator};
use super::pattern::Pattern;
use super::version::KeyVersion;
use super::writer::JsonRule;

/// How keys are taken from records. Job directories store it, so its names must not change.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct KeySpec {
    pub(super) format: Format,
    /// How many of the key's fields, from the first on, are those of `--within`.
    #[serde(default, skip_serializing_if = "is_default")]
    pub scope_fields: usize,
    /// The fields that `--ignore` leaves out of a whole record.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(super) ignored: Vec<String>,
    pub fold: Fold,
    pub(super) terminator: u8,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(super) comment: Option<String>,
    /// Whether JSON is compared by value, and not `--as-written`.
    #[serde(default, skip_serializing_if = "is_default")]
    pub by_value: bool,
    #[serde(default = "KeyVersion::unnamed")]
    pub version: KeyVersion,
    /// The format, if it comes from the names of files and not from an option.
    #[serde(default, skip_serializing_if = "is_default")]
    pub(super) named: Option<NamedFormat>,
    /// Where records have the fields that `--keep` ranks them by.
    #[serde(default, skip_serializing_if = "Vec::is_empty", deserialize_with = "one_or_many")]
    pub(super) ranked: Vec<Format>,
    /// How keys are spelled, if they must match those of another format.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(super) spelling: Option<Escape>,
    /// The order of a seen store's columns, if whole rows must match the rows in that store.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(super) column_order: Option<ColumnOrder>,
    /// Whether keys are only taken apart, and never compared whole. Their escapes may then stay as they are written.
    #[serde(default, skip_serializing_if = "is_default")]
    pub is_only_decoded: bool,
}

impl KeySpec {
    /// Checks `options`. `terminator` ends each record: LF, or NUL under `-z`.
    pub fn new(options: &KeyOptions, terminator: u8) -> Result<Self, KeyError> {
        if let Some(conflict) = options.conflict(terminator) {
            return Err(KeyError::new(conflict));
        }
        let separator = options.separator.as_deref();
        let separator = separator.map(|typed| parse_separator(typed, terminator)).transpose()?;
        let format = if let Some(pattern) = options.regex.clone() {
            match Pattern::count_groups(&pattern) {
                groups @ 2.. if options.version.is_current() => Format::Groups { pattern, groups },
                _ => Format::Regex(pattern),
            }
        } else if options.is_csv() {
            Format::Csv(CsvFormat::new(options, separator.map(csv_separator).transpose()?)?)
        } else if options.is_json() {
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
        let ignored = match &options.ignore {
            Some(list) if options.is_json() => parse_paths(list, "--ignore")?,
            Some(list) => column_names(list, "--ignore")?,
            None => Vec::new(),
        };
        Ok(Self {
            format,
            scope_fields: 0,
            ignored,
            fold: options.fold,
            terminator,
            comment: options.comment.clone(),
            by_value: options.compares_by_value(),
            version: options.version,
            named: options.named,
            ranked: Vec::new(),
            spelling: None,
            column_order: None,
            is_only_decoded: false,
        })
    }

    /// The spec of a columnar file. The key is the columns in the `list` given to `flag`, or else the whole row.
    pub fn of_columns(
        list: Option<&str>,
        flag: &str,
        options: &KeyOptions,
    ) -> Result<Self, KeyError> {
        let rows = Format::Columnar { paths: Vec::new() };
        let format = list.map_or(Ok(rows.clone()), |list| rows.with_key(list, flag))?;
        let KeyOptions { fold, version, by_value, .. } = *options;
        let by_value = by_value.filter(|_| version.is_current());
        let ignored = options.ignore.as_deref().filter(|_| list.is_none());
        Ok(Self {
            format,
            ignored: ignored.map_or(Ok(Vec::new()), |list| column_names(list, "--ignore"))?,
            ..Self::new(&KeyOptions { fold, version, by_value, ..KeyOptions::default() }, b'\n')?
        })
    }

    /// Ranks records by one more `field`, which is named as in `-k`.
    pub fn ranked_by(mut self, field: &str) -> Result<Self, KeyError> {
        let refuse = |problem| {
            Err(KeyError::new(format!("--keep by {}: {problem}", excerpt(field.as_bytes()))))
        };
        let ranked = match &self.format {
            Format::Regex(_) | Format::Groups { .. } => {
                return refuse("--regex has no fields; choose the key with -k");
            }
            // A path needs quotes only to keep its colons.
            Format::Json { .. } => self.format.with_key(&field.replace('"', ""), "--keep")?,
            format => format.with_key(field, "--keep")?,
        };
        if ranked.key_width() != Some(1) {
            return refuse("name one field, in double quotes if its name has a comma");
        }
        match (&mut self.format, ranked) {
            (Format::Csv(format), Format::Csv(ranked)) => format.rank_by(ranked),
            (_, ranked) => self.ranked.push(ranked),
        }
        Ok(self)
    }

    /// For each ranked field, a spec whose key is the field's plain text. CSV has none, since its [`CsvLayout`] finds them.
    pub fn of_ranked_fields(&self) -> impl Iterator<Item = Self> {
        let (fold, spelling) = (Fold::default(), Some(Escape::None));
        self.ranked.iter().cloned().map(move |format| Self {
            format,
            fold,
            spelling,
            scope_fields: 0,
            ignored: Vec::new(),
            ranked: Vec::new(),
            by_value: false,
            ..self.clone()
        })
    }

    /// Writes keys as JSON, so that the structure of a Parquet value can be read from them.
    pub fn spelled_as_json(self) -> Self {
        Self { spelling: Some(Escape::Json), ..self }
    }

    /// Clears what formats 1 and 2 of job directories do not store.
    pub fn forget_newer_checks(&mut self) {
        if let Format::Csv(format) = &mut self.format {
            (format.quoting_is_unknown, format.list) = (false, None);
        }
    }

    /// How its keys are written.
    pub fn spelling(&self) -> Spelling {
        self.escape().spelling()
    }

    /// Makes its keys fit for a set that has them in this `spelling`, and whole rows with these `columns`.
    pub fn fit_to_set(&mut self, spelling: Spelling, columns: Option<&ColumnOrder>) {
        self.column_order = columns.cloned().or(self.column_order.take());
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

    /// Which differences between JSON values its keys overlook.
    pub(super) fn json_rule(&self) -> JsonRule {
        let numbers = self.by_value && self.version.is_current();
        // `count` prints a Parquet number as its type has it.
        let keeps_lone_numbers = self.is_columnar() && self.escape() != Escape::Json;
        JsonRule {
            layout: self.by_value,
            inner_numbers: numbers,
            lone_numbers: numbers && !keeps_lone_numbers,
        }
    }

    /// What an error about the format must add, if no option asked for the format.
    pub fn format_hint(&self) -> String {
        self.named.map_or_else(String::new, format_hint)
    }

    /// Drops the hint for a list whose own name gives no format, since `--lines` would not mend an error there.
    pub fn without_format_hint(self) -> Self {
        Self { named: self.named.filter(|_| self.is_whole_record()), ..self }
    }

    /// Whether only the names of files gave the format, and the key is the whole record. Whatever
    /// works on lines must then work here too.
    pub fn stands_in_for_lines(&self) -> bool {
        self.named.is_some() && self.is_whole_record() && self.ignored.is_empty()
    }

    /// The fields that `--ignore` leaves out of a whole record.
    pub fn ignored(&self) -> &[String] {
        &self.ignored
    }

    /// Whether folders such as `day=1` are columns of its records.
    pub fn has_partitions(&self) -> bool {
        self.version.is_current() && self.is_structured()
    }

    /// Whether records are CSV, and no option says whether they have a header.
    pub fn header_is_unknown(&self) -> bool {
        matches!(&self.format, Format::Csv(format) if format.header_is_unknown)
    }

    /// The order of the columns of whole rows, if a seen store sets it.
    pub fn column_order(&self) -> Option<&ColumnOrder> {
        self.column_order.as_ref()
    }

    /// Whether its format comes from the names of files.
    pub fn is_named(&self) -> bool {
        self.named.is_some()
    }

    /// Whether no option picks fields, though `--ignore` may leave some out.
    pub fn is_whole_record(&self) -> bool {
        match &self.format {
            Format::Line => true,
            Format::Csv(format) => format.columns.is_empty(),
            Format::Json { paths } | Format::Columnar { paths } => paths.is_empty(),
            _ => false,
        }
    }

    /// How many fields a key has, unless that depends on the record.
    pub fn width(&self) -> Option<usize> {
        self.format.key_width()
    }

    /// The JSON paths that make the key. With none, it is the whole value, or not JSON.
    pub fn json_paths(&self) -> &[String] {
        if let Format::Json { paths } = &self.format { paths } else { &[] }
    }

    /// Whether every record is its own key, byte for byte, so that no extractor is needed.
    pub fn is_whole_line(&self) -> bool {
        self.format == Format::Line && self.fold == Fold::default() && !self.is_respelled()
    }

    /// Whether keys are parts of records, so that a record can lack one.
    pub fn has_fields(&self) -> bool {
        self.format != Format::Line
    }

    /// Whether the [`KeyVersion`] has any bearing on its keys.
    pub fn depends_on_version(&self) -> bool {
        !matches!(self.format, Format::Line | Format::Fields { .. } | Format::Regex(_))
    }

    /// Whether keys are taken by `--regex`.
    pub fn has_pattern(&self) -> bool {
        matches!(self.format, Format::Regex(_) | Format::Groups { .. })
    }

    /// Whether records are CSV, and so need a [`CsvLayout`].
    pub fn is_csv(&self) -> bool {
        matches!(self.format, Format::Csv(_))
    }

    /// Whether records are JSON values.
    pub fn is_json(&self) -> bool {
        matches!(self.format, Format::Json { .. })
    }

    /// Whether records have columns or members, unlike plain lines.
    pub fn is_structured(&self) -> bool {
        self.is_csv() || self.has_types()
    }

    /// Whether records tell strings from numbers, and are printed as JSON.
    pub fn has_types(&self) -> bool {
        self.is_json() || self.is_columnar()
    }

    /// Whether records come as typed cells and have no text, as the rows of Parquet do.
    pub fn is_columnar(&self) -> bool {
        matches!(self.format, Format::Columnar { .. })
    }

    /// The columns that make the key of a columnar file. With none, the key is the whole row.
    pub fn column_paths(&self) -> &[String] {
        if let Format::Columnar { paths } = &self.format { paths } else { &[] }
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
            _ if self.is_columnar() || self.stands_in_for_lines() => Some(self.terminator),
            Escape::None | Escape::Csv | Escape::Json => None,
        }
    }

    /// Finds a CSV file's header and separator, or gives `None` if that takes more of the file.
    ///
    /// `head` is the start of its decoded text, after any byte-order mark, and `complete` says
    /// that it is all of it. If `raw`, the header keeps its CR. A blank file has a layout with no header.
    /// The file's folders give it the columns `partitions`. A list is given the `table` of the inputs, if they are CSV.
    pub fn csv_layout(
        &self,
        head: &[u8],
        complete: bool,
        raw: bool,
        partitions: &[String],
        table: Option<&CsvLayout>,
    ) -> Result<Option<CsvLayout>, KeyError> {
        let start = FileStart { head, complete, raw, comment: self.comment.as_deref(), partitions };
        match &self.format {
            Format::Csv(format) => format.layout(start, table),
            _ => Err(KeyError::new("only CSV has a header; add --csv")),
        }
    }

    /// Has a file's rows compared and printed as those of `table`, if they have the same column names.
    pub fn join_table(&self, layout: &mut CsvLayout, table: &CsvLayout) {
        let keys_are_rows = matches!(&self.format, Format::Csv(csv) if csv.columns.is_empty());
        let is_list = matches!(&self.format, Format::Csv(csv) if csv.list.is_some());
        layout.join(table, keys_are_rows, is_list);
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
        let (Format::Regex(text) | Format::Groups { pattern: text, .. }) = &self.format else {
            return Ok(None);
        };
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
    pub fn is_comment(&self, line: &[u8]) -> bool {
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
            Format::Groups { .. } => Escape::Tab { terminator: self.terminator },
            Format::Line | Format::Fields { .. } | Format::Regex(_) => Escape::None,
            Format::Csv(_) | Format::Columnar { .. } => Escape::Csv,
            Format::Json { .. } => Escape::Json,
            Format::Bare(bare) => bare.escape(),
        })
    }
}

/// What an error must add if a file is read in this `format` only because of its name.
pub fn format_hint(format: NamedFormat) -> String {
    format!(" (the file's name says {format}; --lines reads it as plain lines)")
}
