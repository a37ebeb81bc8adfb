//! How text becomes records and keys.

use dupmill_common::entries::Reason;
use dupmill_common::error::{Error, Result, refuse};
use dupmill_common::memory::MAX_LINE_LIMIT_BYTES;
use dupmill_common::size::Size;
use encoding_rs::Encoding;
use serde::{Deserialize, Serialize};

use super::{Formats, Role};
use crate::key::{ColumnOrder, Keep, KeyError, KeyOptions, KeySpec, Spelling};
use crate::options::{Missing, ReadOptions};

/// What only the jobs that count have for options of reading, as typed.
#[derive(Clone, Copy, Debug, Default)]
pub struct JobOptions<'a> {
    pub plain_lists: bool,
    pub list_key: Option<&'a str>,
    pub keep: Option<&'a str>,
    pub is_similar: bool,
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
    /// That of the lists that are text, and of those that are Parquet.
    pub list_key: KeySpec,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub parquet_list_key: Option<KeySpec>,
    #[serde(default, skip_serializing_if = "Keep::is_first")]
    pub keep: Keep,
    /// As `--similar` needs.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub has_short_priorities: bool,
    pub missing: Missing,
    /// The WHATWG name of `--encoding`.
    #[serde(default)]
    pub(super) encoding: Option<String>,
    /// Whether a file must show itself to be JSON Lines by its first records.
    #[serde(default)]
    pub checks_json: bool,
}

impl Rules {
    /// Refuses any combination that makes no sense for files of these `formats`.
    pub fn new(options: &ReadOptions, job: JobOptions, formats: Formats) -> Result<Self> {
        let usage = |error: KeyError| Error::Usage(error.to_string());
        let terminator = options.terminator();
        check_formats(options, job, formats)?;
        let (mut key, list_key, parquet_list_key) =
            keys(&options.key, terminator, job, formats).map_err(usage)?;
        let keep = job.keep.map_or(Ok(Keep::First), Keep::parse).map_err(usage)?;
        if let Some(ranking) = keep.ranking() {
            key = key.ranked_by(&ranking.field).map_err(usage)?;
        }
        let limit = Size::of(MAX_LINE_LIMIT_BYTES);
        if options.max_line.is_some_and(|size| size > limit) {
            return Err(Error::Usage(format!("--max-line can be {limit} at most")));
        }
        let typed = &options.key;
        let can_be_missing =
            typed.key.is_some() || typed.regex.is_some() || typed.csv || typed.jsonl;
        let has_parquet = formats.inputs_are_parquet || formats.has_parquet_lists;
        let missing = options.missing.unwrap_or_default();
        if missing != Missing::Keep && !can_be_missing && !has_parquet && job.list_key.is_none() {
            return Err(Error::Usage(
                "--missing needs a key: -k, --regex, --csv or --jsonl".into(),
            ));
        }
        Ok(Self {
            raw: options.is_raw(),
            terminator,
            skip_empty: options.skip_empty,
            checks_json: typed.jsonl && options.missing.is_none(),
            key,
            list_key,
            parquet_list_key,
            keep,
            has_short_priorities: job.is_similar,
            missing,
            encoding: options.encoding.as_deref().map(encoding_name).transpose()?,
        })
    }

    /// See [`KeySpec::fit_to_set`].
    pub fn fit_to_set(&mut self, spelling: Spelling, columns: &ColumnOrder) {
        let keys =
            [&mut self.key, &mut self.list_key].into_iter().chain(&mut self.parquet_list_key);
        keys.for_each(|key| key.fit_to_set(spelling, columns));
    }

    /// Why `--skip-empty` drops a blank record. That has no fields, which is the first reason if it is one.
    pub fn reason_to_skip_blanks(&self) -> Reason {
        let lacks_key = self.missing == Missing::Skip && self.key.has_fields();
        if lacks_key { Reason::Missing } else { Reason::Empty }
    }

    pub(super) fn encoding(&self) -> Option<&'static Encoding> {
        Encoding::for_label(self.encoding.as_ref()?.as_bytes())
    }

    /// Where the key is in the rows of a Parquet file of this `group`.
    pub fn parquet_key_for(&self, group: usize) -> &KeySpec {
        self.parquet_list_key.as_ref().filter(|_| group > 0).unwrap_or(&self.key)
    }

    /// Where the key is in the records of a text with `role`.
    pub fn key_for(&self, role: Role) -> &KeySpec {
        if role == Role::Counted { &self.key } else { &self.list_key }
    }
}

/// Refuses the options that no file of these `formats` could use.
fn check_formats(options: &ReadOptions, job: JobOptions, formats: Formats) -> Result<()> {
    let Formats { inputs_are_parquet, has_text_lists, has_parquet_lists } = formats;
    let KeyOptions { csv, jsonl, no_header, by_value, .. } = options.key;
    let KeyOptions { separator, regex, quoting, comment, .. } = &options.key;
    let describes_text = csv
        || jsonl
        || no_header
        || by_value
        || options.skip_empty
        || quoting.is_some()
        || separator.iter().chain(comment).chain(&options.encoding).count() > 0;
    refuse(&[
        (
            inputs_are_parquet && regex.is_some(),
            "the input is Parquet, which has no lines for --regex; choose columns with -k",
        ),
        (
            inputs_are_parquet && describes_text && !has_text_lists,
            "the input is Parquet; leave out --csv, --jsonl, -t, --skip-empty and the other options for text",
        ),
        (
            inputs_are_parquet && has_text_lists && !(job.plain_lists || csv || jsonl),
            "the input is Parquet, and a list is text; say what that holds, with --plain-lists, --csv or --jsonl",
        ),
        (
            job.plain_lists && has_parquet_lists && !has_text_lists,
            "the list is Parquet; leave out --plain-lists, and name its column with --list-key",
        ),
    ])
}

/// The keys of the inputs, of lists that are text, and of any that are Parquet.
fn keys(
    typed: &KeyOptions,
    terminator: u8,
    JobOptions { plain_lists, list_key, .. }: JobOptions,
    formats: Formats,
) -> Result<(KeySpec, KeySpec, Option<KeySpec>), KeyError> {
    let key = match formats.inputs_are_parquet {
        true => KeySpec::of_parquet(typed.key.as_deref(), "-k", typed.fold)?,
        false => KeySpec::new(typed, terminator)?,
    };
    let text_list_key = if formats.has_parquet_lists && !formats.has_text_lists {
        key.clone()
    } else if formats.inputs_are_parquet && (typed.csv || typed.jsonl) {
        KeySpec::new(typed, terminator)?.for_lists(plain_lists, list_key)?.matching(&key)?
    } else {
        key.for_lists(plain_lists, list_key)?.with_comment(typed.comment.clone())
    };
    // Field numbers say nothing of a list's columns.
    let names = typed.key.as_deref().filter(|_| key.is_parquet() || typed.csv || typed.jsonl);
    let parquet_list_key = || {
        let flag = if list_key.is_some() { "--list-key" } else { "-k" };
        KeySpec::of_parquet(list_key.or(names), flag, typed.fold)?.matching(&key)
    };
    let parquet_list_key = formats.has_parquet_lists.then(parquet_list_key).transpose()?;
    Ok((key, text_list_key, parquet_list_key))
}

fn encoding_name(label: &str) -> Result<String> {
    let encoding = Encoding::for_label_no_replacement(label.as_bytes()).ok_or_else(|| {
        Error::Usage(format!(
            "--encoding {label} is not known; give a WHATWG label, such as latin1, windows-1252, shift_jis, gbk \
             or utf-16le, or convert the file with `iconv`"
        ))
    })?;
    Ok(encoding.name().into())
}
