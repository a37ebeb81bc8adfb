//! How text becomes records and keys.

use std::collections::BTreeMap;

use dupmill_common::entries::Reason;
use dupmill_common::error::{Error, Result, refuse};
use dupmill_common::memory::MAX_LINE_LIMIT_BYTES;
use dupmill_common::size::Size;
use dupmill_common::stored::is_default;
use dupmill_keys::{
    ColumnOrder, Fold, Keep, KeyError, KeyOptions, KeySpec, ListOptions, NamedFormat, Pattern,
    Spelling, format_hint,
};
use encoding_rs::Encoding;
use serde::{Deserialize, Serialize};

use super::set::InputSet;
use super::{Formats, Input};
use crate::context::IoNeeds;
use crate::encodings::encoding_of_label;
use crate::options::{Missing, ReadOptions};

/// The options of reading that only the counting jobs have, as typed.
#[derive(Clone, Copy, Debug, Default)]
pub struct JobOptions<'a> {
    pub lists: ListOptions<'a>,
    pub keep: &'a [String],
    /// Whether the words within keys are compared, string by string.
    pub compares_words: bool,
    pub has_short_priorities: bool,
    /// Whether a malformed record could slip past an `--exclude` list or `--check`.
    pub fails_closed: bool,
    /// Whether an output takes the place of an input, or mirrors it.
    pub keeps_layout: bool,
    /// See [`Rules::numbers_records`].
    pub numbers_records: bool,
    /// Whether the keys go to a store or a filter, which records how JSON is compared.
    pub stores_keys: bool,
}

/// The checked options of reading.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Rules {
    /// CR and byte-order marks are data.
    pub raw: bool,
    /// LF or NUL.
    pub terminator: u8,
    pub skip_empty: bool,
    pub key: KeySpec,
    /// The keys of lists: of text, of text whose name gives a format, and of Parquet.
    pub list_key: KeySpec,
    #[serde(default, skip_serializing_if = "is_default")]
    named_list_keys: BTreeMap<NamedFormat, KeySpec>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub parquet_list_key: Option<KeySpec>,
    #[serde(default, skip_serializing_if = "Keep::is_first")]
    pub keep: Keep,
    /// Whether priorities are limited to the length that `--similar` can carry.
    #[serde(default, skip_serializing_if = "is_default")]
    pub has_short_priorities: bool,
    pub missing: Missing,
    /// The WHATWG name of `--encoding`.
    #[serde(default)]
    pub(crate) encoding: Option<String>,
    /// Whether a file must show itself to be JSON Lines by its first records.
    #[serde(default)]
    pub checks_json: bool,
    /// Whether a malformed record of an input is an error.
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) refuses_malformed: bool,
    /// Whether a malformed record of a list is an error, as is a key that may be in another encoding than the list's.
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) checks_lists: bool,
    /// Whether a record that has no key in its format is compared as a line is.
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) compares_bytes: bool,
    /// Whether the output keeps the encoding, line ends, titles and comments of the file that it replaces or mirrors.
    #[serde(default, skip_serializing_if = "is_default")]
    pub keeps_layout: bool,
    /// Whether the position of a record of text is its split's start plus its number in the split, as in Parquet, and
    /// not its offset. Such splits must be read in sequence.
    #[serde(default, skip_serializing_if = "is_default")]
    pub numbers_records: bool,
}

impl Rules {
    /// Refuses any combination that makes no sense for files of these `formats`.
    pub fn new(options: &ReadOptions, job: JobOptions, formats: &Formats) -> Result<Self> {
        let KeyOptions { csv, jsonl, version, .. } = options.key;
        let by_name = options.heeds_names();
        if !by_name || csv || jsonl || formats.input_kind.is_columnar() {
            return Self::of_formats(options, job, formats, None, by_name);
        }
        match Self::of_formats(options, job, formats, None, false) {
            Ok(as_lines) if !version.is_current() => Ok(as_lines),
            as_lines => {
                let named = formats.named_format(as_lines.is_ok())?;
                Self::of_formats(options, job, formats, named, true)
            }
        }
    }

    /// The rules for inputs whose names give the format `named`, and for lists that are read `by_name` or else like the inputs.
    fn of_formats(
        options: &ReadOptions,
        job: JobOptions,
        formats: &Formats,
        named: Option<NamedFormat>,
        by_name: bool,
    ) -> Result<Self> {
        let usage = |error: KeyError| {
            Error::Usage(format!("{error}{}", named.map_or_else(String::new, format_hint)))
        };
        let partitions = formats.partitions.clone();
        let (unscoped, terminator) =
            (&KeyOptions { named, partitions, ..options.key.clone() }, options.terminator());
        let typed = &KeyOptions { key: unscoped.scoped_key(), ..unscoped.clone() };
        // Beside other lists, `--plain-lists` describes only those whose names give no format.
        let are_all_plain = job.lists.plain && !formats.text_lists.contains(&None);
        let named_lists: Vec<_> = formats
            .text_lists
            .iter()
            .flatten()
            .copied()
            .filter(|_| by_name && !are_all_plain)
            .collect();
        check_formats(options, typed, job, formats, &named_lists)?;

        let key_of = |typed| {
            let key = input_key(typed, terminator, formats, &named_lists).map_err(usage)?;
            let shows_structure =
                job.compares_words && key.is_columnar() && key.version.is_current();
            Ok::<_, Error>(if shows_structure { key.spelled_as_json() } else { key })
        };
        let unscoped_key = key_of(unscoped)?;
        let scope_fields = typed.within.as_ref().map(|list| unscoped_key.count_scope_fields(list));
        let scope_fields = scope_fields.transpose().map_err(usage)?.unwrap_or(0);
        let mut key = key_of(typed)?;
        key.scope_fields = scope_fields;

        // The keys of a list have scopes as those of the inputs do. Its texts are looked for in every scope.
        let scoped_list_key = typed.with_scope(job.lists.key);
        let (model, typed, lists) = match job.lists.holds_texts {
            true => (&unscoped_key, unscoped, job.lists),
            false => (&key, typed, ListOptions { key: scoped_list_key.as_deref(), ..job.lists }),
        };
        let has_other_lists = formats.text_lists.len() > named_lists.len();
        let list_key = match has_other_lists
            || (formats.text_lists.is_empty() && !formats.list_kind.is_columnar())
        {
            true => model.for_lists(typed, lists).map_err(usage)?.without_format_hint(),
            // Job directories of format 2 have this key even if every list has a format by its name.
            false => model
                .for_lists(typed, lists)
                .ok()
                .filter(|_| !named_lists.is_empty())
                .unwrap_or_else(|| key.clone()),
        };
        let mut named_list_keys = BTreeMap::new();
        for &format in &named_lists {
            let named_key = model.for_named_list(format, typed, lists).map_err(usage)?;
            named_list_keys.insert(format, named_key);
        }
        let parquet_list_key = formats
            .list_kind
            .is_columnar()
            .then(|| model.for_columnar_list(typed, lists))
            .transpose()
            .map_err(usage)?;

        let keep = Keep::parse(job.keep).map_err(|error| Error::Usage(error.to_string()))?;
        let key = keep
            .rankings()
            .try_fold(key, |key, ranking| key.ranked_by(&ranking.field))
            .map_err(usage)?;
        let missing = options.missing.unwrap_or_default();
        let can_be_missing = key.has_fields()
            || formats.list_kind.is_columnar()
            || job.lists.key.is_some()
            || !named_lists.is_empty();
        let limit = Size::of(MAX_LINE_LIMIT_BYTES);
        refuse(&[
            (
                options.max_line.is_some_and(|size| size > limit),
                &format!("--max-line can be {limit} at most"),
            ),
            (
                missing != Missing::Keep && !can_be_missing,
                "--missing needs a key: -k, --regex, --csv or --jsonl",
            ),
        ])?;
        let encoding = options.encoding.as_deref().map(encoding_of_label).transpose()?;
        Ok(Self {
            raw: options.is_raw(),
            terminator,
            skip_empty: options.skip_empty,
            checks_json: typed.is_json() && options.missing.is_none(),
            refuses_malformed: job.fails_closed && options.missing.is_none(),
            checks_lists: !formats.text_lists.is_empty()
                || formats.list_kind.is_columnar()
                || formats.has_store_lists,
            compares_bytes: key.stands_in_for_lines() && options.missing.is_none(),
            keeps_layout: job.keeps_layout && !key.is_columnar(),
            numbers_records: job.numbers_records,
            key,
            list_key,
            named_list_keys,
            parquet_list_key,
            keep,
            has_short_priorities: job.has_short_priorities,
            missing,
            encoding: encoding.map(|encoding| encoding.name().into()),
        })
    }

    /// The rules as formats 1 and 2 of job directories store them, to see whether a command resumes such a job.
    pub fn without_newer_checks(mut self) -> Self {
        self.named_list_keys.clear();
        self.all_keys().for_each(KeySpec::forget_newer_checks);
        Self { refuses_malformed: false, checks_lists: false, keeps_layout: false, ..self }
    }

    /// What a process needs in order to read `files` by these rules. `pattern` is their compiled `--regex`.
    pub fn needs(&self, files: &InputSet, pattern: Option<Pattern>) -> IoNeeds {
        let mut keys = [&self.key, &self.list_key]
            .into_iter()
            .chain(self.named_list_keys.values())
            .chain(&self.parquet_list_key);
        let sorts_members = keys.any(|key| key.by_value && key.has_types());
        let (downloads, footer_bytes) = (files.is_remote(), files.footer_bytes());
        IoNeeds { pattern, sorts_members, downloads, footer_bytes, ..IoNeeds::default() }
    }

    /// Why an input may hold no object or array: the key is a whole JSON record, and a list has rows or cells.
    pub(crate) fn objection_to_containers(&self) -> Option<&'static str> {
        let compares_with_rows = self.checks_lists
            && self.key.is_json()
            && self.key.is_whole_record()
            && (self.named_list_keys.values().any(KeySpec::is_csv)
                || self.parquet_list_key.as_ref().is_some_and(KeySpec::is_whole_record));
        compares_with_rows.then_some(
            "whole JSON records are compared, and no row of a CSV or Parquet list can equal this one; choose the members to compare with -k",
        )
    }

    /// See [`KeySpec::fit_to_set`].
    pub fn fit_to_set(&mut self, spelling: Spelling, columns: Option<&ColumnOrder>) {
        self.all_keys().for_each(|key| key.fit_to_set(spelling, columns));
    }

    /// Why `--skip-empty` drops a blank record. That has no fields, which is the first reason if it is one.
    pub fn reason_to_skip_blanks(&self) -> Reason {
        let lacks_key = self.missing == Missing::Skip && self.key.has_fields();
        if lacks_key { Reason::Missing } else { Reason::Empty }
    }

    pub(crate) fn encoding(&self) -> Option<&'static Encoding> {
        Encoding::for_label(self.encoding.as_ref()?.as_bytes())
    }

    /// Where the key is in the rows of a Parquet file of this `group`.
    pub fn parquet_key_for(&self, group: usize) -> &KeySpec {
        self.parquet_list_key.as_ref().filter(|_| group > 0).unwrap_or(&self.key)
    }

    /// Where the key is in the records of `input`, in any format.
    pub fn any_key_for(&self, input: &Input) -> &KeySpec {
        if input.footer.is_some() { self.parquet_key_for(input.group) } else { self.key_for(input) }
    }

    /// The rules for a job that compares the passages within keys. It folds those, and not the keys.
    pub fn for_passages(mut self) -> Self {
        self.all_keys().for_each(|key| (key.fold, key.is_only_decoded) = (Fold::default(), true));
        self
    }

    /// Where the key is in the records of `input`, which is text.
    pub fn key_for(&self, input: &Input) -> &KeySpec {
        if input.group == 0 {
            return &self.key;
        }
        NamedFormat::of(&input.name)
            .and_then(|format| self.named_list_keys.get(&format))
            .unwrap_or(&self.list_key)
    }

    fn all_keys(&mut self) -> impl Iterator<Item = &mut KeySpec> {
        [&mut self.key, &mut self.list_key]
            .into_iter()
            .chain(self.named_list_keys.values_mut())
            .chain(&mut self.parquet_list_key)
    }
}

/// Refuses the options that no file of these `formats` could use.
fn check_formats(
    options: &ReadOptions,
    typed: &KeyOptions,
    job: JobOptions,
    formats: &Formats,
    named_lists: &[NamedFormat],
) -> Result<()> {
    let (inputs_are_parquet, has_parquet_lists) =
        (formats.input_kind.is_columnar(), formats.list_kind.is_columnar());
    let describes_text = typed.csv
        || typed.jsonl
        || typed.lines
        || typed.no_header
        || typed.quoting.is_some()
        || typed.separator.is_some()
        || typed.comment.is_some()
        || options.skip_empty
        || options.encoding.is_some();
    let has_text_lists = !formats.text_lists.is_empty();
    let has_json = typed.is_json()
        || inputs_are_parquet
        || has_parquet_lists
        || named_lists.contains(&NamedFormat::Jsonl);
    let json_flag = if typed.by_value == Some(false) { "--as-written" } else { "--by-value" };
    refuse(&[
        (
            inputs_are_parquet && typed.regex.is_some(),
            "the input is Parquet, which has no lines for --regex; choose columns with -k",
        ),
        (
            inputs_are_parquet && describes_text && !has_text_lists,
            "the input is Parquet; leave out --csv, --jsonl, -t, --skip-empty and the other options for text",
        ),
        (
            inputs_are_parquet
                && formats.text_lists.len() > named_lists.len()
                && !(job.lists.plain || typed.csv || typed.jsonl),
            "the input is Parquet, and a list is text; give the list's format with --plain-lists, --csv or --jsonl",
        ),
        (
            job.lists.plain && has_parquet_lists && !has_text_lists,
            "the list is Parquet; leave out --plain-lists, and name its column with --list-key",
        ),
        (
            (job.lists.plain || job.lists.key.is_some())
                && formats.has_store_lists
                && !has_text_lists
                && !has_parquet_lists,
            "the list is a seen store, which holds just keys; leave out --plain-lists and --list-key",
        ),
        (
            job.lists.plain && job.lists.key.is_some(),
            "--plain-lists have no fields for --list-key to choose; give one of them",
        ),
        (
            typed.by_value.is_some() && !has_json && !job.stores_keys,
            &format!("{json_flag} is for JSON; add --jsonl, or leave it out"),
        ),
    ])
}

/// Where the inputs have their key.
fn input_key(
    typed: &KeyOptions,
    terminator: u8,
    formats: &Formats,
    named_lists: &[NamedFormat],
) -> Result<KeySpec, KeyError> {
    if formats.input_kind.is_columnar() {
        return KeySpec::of_columns(typed.key.as_deref(), "-k", typed);
    }
    // Where only a list is CSV, the options for CSV describe the list.
    if !typed.is_csv() && named_lists.iter().any(|format| format.separator().is_some()) {
        let of_inputs = KeyOptions { no_header: false, quoting: None, ..typed.clone() };
        return KeySpec::new(&of_inputs, terminator);
    }
    KeySpec::new(typed, terminator)
}
