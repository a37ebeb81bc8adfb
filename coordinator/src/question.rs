//! What a job is to print, checked. Its output depends on this and on the inputs, and on nothing else.

use std::path::Path;

use dupmill_common::error::{Result, refuse};
use dupmill_records::input::{Formats, JobOptions, Rules};
use dupmill_records::key::{ListOptions, NamedFormat};
use dupmill_records::similarity::Similar;
use serde::{Deserialize, Serialize};

use crate::options::{Kind, Options, OutputOrder};
use crate::output_format::formats_to_write;

/// What the user asked. Job directories store it, so its names must not change.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Question {
    pub kind: Kind,
    pub rules: Rules,
    pub order: OutputOrder,
    pub min_count: u64,
    pub max_count: u64,
    pub top: Option<u64>,
    pub intersect: bool,
    pub with_count: bool,
    pub locate: bool,
    /// Whether every record of a selected key is printed, as by `filter` too.
    pub all: bool,
    pub removed: bool,
    #[serde(default)]
    pub digest: bool,
    #[serde(default)]
    pub audit: bool,
    #[serde(default)]
    pub mirror: bool,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub similar: Option<Similar>,
    /// Whether the report is a page of HTML, for which more is gathered.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub has_page: bool,
    /// The formats that the names of the main output and of `--removed` ask for.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub output_format: Option<NamedFormat>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub removed_format: Option<NamedFormat>,
    /// Whether the exit status says if a record was printed.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub check: bool,
    /// Whether it has a seen store, which no staged job does.
    #[serde(skip)]
    pub seen: bool,
}

impl Question {
    /// The question of `options`, which have been checked, for files of these `formats`.
    pub fn new(options: &Options, formats: &Formats) -> Result<Self> {
        let Options { kind, top, locate, digest, check, .. } = *options;
        let (by_count, (min_count, max_count)) =
            (kind == Kind::Count || top.is_some(), options.count_limits());
        let (similar, ending) =
            (options.similarity()?, options.write.report.as_deref().and_then(Path::extension));
        let has_parquet = formats.inputs_are_parquet || formats.has_parquet_lists;
        refuse(&[(
            options.stream && has_parquet,
            "--stream reads text, not Parquet; leave it out",
        )])?;
        let job = JobOptions {
            lists: ListOptions { plain: options.plain_lists, key: options.list_key.as_deref() },
            keep: options.keep_rules(),
            is_similar: similar.is_some(),
            fails_closed: check || !options.exclude.is_empty(),
            keeps_layout: options.write.mirror || (formats.replaces_input && kind != Kind::Count),
            stores_keys: options.write.seen.is_some() || formats.has_store_lists,
        };
        let rules = Rules::new(&options.read, job, formats)?;
        let order = match options.order {
            None if by_count => OutputOrder::Count,
            Some(OutputOrder::Any) if rules.keeps_layout => OutputOrder::Input,
            order => order.unwrap_or(OutputOrder::Input),
        };
        refuse(&[(
            rules.keeps_layout && order != OutputOrder::Input && options.read.key.comment.is_some(),
            "the output replaces an input, whose comments would have no place in another order; write it elsewhere",
        )])?;
        let with_count = options.with_count || kind == Kind::Count;
        let has_keys = kind == Kind::Count && !rules.key.stands_in_for_lines();
        let [output_format, removed_format] =
            formats_to_write(options, &rules.key, formats, with_count || locate, has_keys)?;
        Ok(Self {
            kind,
            rules,
            order,
            output_format,
            removed_format,
            check,
            min_count,
            max_count,
            top,
            intersect: !options.intersect.is_empty(),
            with_count,
            locate,
            all: options.all || kind == Kind::Filter,
            digest,
            removed: options.write.removed.is_some(),
            audit: options.write.audit.is_some(),
            mirror: options.write.mirror,
            similar,
            seen: options.write.seen.is_some(),
            has_page: ending.is_some_and(|it| {
                it.eq_ignore_ascii_case("html") || it.eq_ignore_ascii_case("htm")
            }),
        })
    }

    /// The same as formats 1 and 2 of job directories store it, to see whether a command resumes such a job.
    pub fn without_newer_checks(self) -> Self {
        Self {
            rules: self.rules.without_newer_checks(),
            output_format: None,
            removed_format: None,
            check: false,
            ..self
        }
    }

    /// Whether it prints keys, and not records. Where only a file's name gives its format, `count` prints whole records as they are.
    pub fn prints_keys(&self) -> bool {
        self.kind == Kind::Count && !self.rules.key.stands_in_for_lines()
    }

    /// Whether its answer is the same whether the row that several CSV files start with is a header or a record.
    /// Such a record is printed first, and once.
    pub fn prints_shared_row_like_header(&self) -> bool {
        let prints_each_once =
            !self.all && self.max_count == u64::MAX && self.top.is_none() && !self.intersect;
        let is_plain = !(self.with_count
            || self.locate
            || self.shows_dropped()
            || self.mirror
            || self.check
            || self.seen);
        let least_count = if self.kind == Kind::Dups { 2 } else { 1 };
        prints_each_once
            && is_plain
            && self.min_count == least_count
            && self.order == OutputOrder::Input
            && self.rules.keep.is_first()
    }

    /// Whether the records that are not printed are written or explained somewhere.
    pub fn shows_dropped(&self) -> bool {
        self.removed || self.audit
    }

    /// Whether each key must be counted and selected on its own, even one that occurs once.
    pub fn needs_every_key(&self) -> bool {
        self.similar.is_some() || self.has_page || self.seen
    }

    /// Whether its report counts those records by their reasons.
    pub fn counts_dropped(&self) -> bool {
        self.kind.drops_records() && self.top.is_none()
    }
}
