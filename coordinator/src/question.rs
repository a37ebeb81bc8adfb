//! What a job is to print, checked. Its output depends on this and on the inputs, and on nothing else.

use std::path::Path;

use dupmill_common::error::{Result, refuse};
use dupmill_records::input::{Formats, JobOptions, Rules};
use dupmill_records::similarity::Similar;
use serde::{Deserialize, Serialize};

use crate::options::{Kind, Options, OutputOrder};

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
    /// Whether it has a seen store, which no staged job does.
    #[serde(skip)]
    pub seen: bool,
}

impl Question {
    /// The question of `options`, which have been checked, for files of these `formats`.
    pub fn new(options: &Options, formats: Formats) -> Result<Self> {
        let Options { kind, top, locate, digest, plain_lists, .. } = *options;
        let (list_key, keep) = (options.list_key.as_deref(), options.keep.as_deref());
        let (by_count, (min_count, max_count)) =
            (kind == Kind::Count || top.is_some(), options.count_limits());
        let (similar, ending) =
            (options.similarity()?, options.write.report.as_deref().and_then(Path::extension));
        let has_parquet = formats.inputs_are_parquet || formats.has_parquet_lists;
        refuse(&[(
            options.stream && has_parquet,
            "--stream reads text, not Parquet; leave it out",
        )])?;
        let job = JobOptions { plain_lists, list_key, keep, is_similar: similar.is_some() };
        Ok(Self {
            kind,
            rules: Rules::new(&options.read, job, formats)?,
            order: options.order.unwrap_or(if by_count {
                OutputOrder::Count
            } else {
                OutputOrder::Input
            }),
            min_count,
            max_count,
            top,
            intersect: !options.intersect.is_empty(),
            with_count: options.with_count || kind == Kind::Count,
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
