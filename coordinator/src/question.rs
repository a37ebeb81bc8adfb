//! What a job is to print, checked. Its output depends on this and on the inputs, and on nothing else.

use std::path::Path;
use std::time::Duration;

use dupmill_common::error::{Result, refuse};
use dupmill_records::input::{Formats, JobOptions, Rules};
use dupmill_records::key::Keep;
use dupmill_records::options::WriteOptions;
use dupmill_records::similarity::Similar;
use dupmill_seen::Moment;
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
    /// Refuses any combination that makes no sense, whatever the files are.
    pub fn check(options: &Options) -> Result<()> {
        let Options { kind, top, locate, all, digest, order, .. } = *options;
        let WriteOptions { mirror, removed, audit, .. } = &options.write;
        let has_lists = !(options.exclude.is_empty() && options.intersect.is_empty());
        let (min_count, max_count) = count_limits(options);
        let leaves_input_order = top.is_some() || order.is_some_and(|it| it != OutputOrder::Input);
        similar(options)?;
        check_remembering(options)?;
        refuse(&[
            (kind == Kind::Count && options.with_count, "count always prints counts; leave out -c"),
            (
                kind == Kind::Count && locate,
                "count prints keys, not records; use `uniq -c --locate`",
            ),
            (kind != Kind::Dups && all, "--all is for dups"),
            (!kind.drops_records() && removed.is_some(), "--removed is for uniq and filter"),
            (!kind.drops_records() && audit.is_some(), "--audit is for uniq and filter"),
            (
                audit.is_some() && top.is_some(),
                "--audit has no reason for what --top leaves out; leave out one of them",
            ),
            (
                kind == Kind::Filter && leaves_input_order,
                "filter prints in input order; leave out --order and --top",
            ),
            (
                options.keep.is_some() && (all || matches!(kind, Kind::Count | Kind::Filter)),
                "--keep chooses one record of each key, so it is for uniq, and for dups without --all",
            ),
            (
                *mirror && kind == Kind::Count,
                "count prints keys, which belong to no one file; leave out --mirror",
            ),
            (
                *mirror && leaves_input_order,
                "--mirror keeps the order of each file; leave out --order and --top",
            ),
            (
                digest && kind == Kind::Count,
                "count prints keys, which --digest does not keep; use `uniq -c --digest`",
            ),
            (
                digest
                    && (top.is_some()
                        || matches!(options.order, Some(OutputOrder::Count | OutputOrder::Bytes))),
                "--top and the orders by count and bytes need the keys, which --digest does not keep; leave out one of them",
            ),
            (top == Some(0), "--top must be at least 1"),
            (
                top.is_some() && options.order.is_some_and(|order| order != OutputOrder::Count),
                "--top implies --order count",
            ),
            (
                kind == Kind::Dups && max_count == 1,
                "dups prints lines that repeat; for those that never do, use `uniq --max-count 1`",
            ),
            (max_count < min_count, "no key can meet --max-count, which is below the least count"),
            (
                !has_lists && (options.plain_lists || options.list_key.is_some()),
                "--plain-lists and --list-key need a list: --exclude or --intersect",
            ),
        ])
    }

    /// The question of `options`, which have been checked, for files of these `formats`.
    pub fn new(options: &Options, formats: Formats) -> Result<Self> {
        let Options { kind, top, locate, digest, plain_lists, .. } = *options;
        let (list_key, keep) = (options.list_key.as_deref(), options.keep.as_deref());
        let (by_count, (min_count, max_count)) =
            (kind == Kind::Count || top.is_some(), count_limits(options));
        let (similar, ending) =
            (similar(options)?, options.write.report.as_deref().and_then(Path::extension));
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

/// What `options` say of near duplicates, if that goes with the rest of them.
fn similar(options: &Options) -> Result<Option<Similar>> {
    let Some(threshold) = options.similar else {
        return refuse(&[(options.shingle.is_some(), "--shingle is for --similar")]).map(|()| None);
    };
    refuse(&[
        (matches!(options.kind, Kind::Count | Kind::Filter), "--similar is for uniq and dups"),
        (
            options.digest,
            "--similar needs the keys, which --digest does not keep; leave out one of them",
        ),
        (
            !options.intersect.is_empty(),
            "--similar takes no --intersect; run `dupmill filter` with that first",
        ),
        (
            options.top.or(options.min_count).or(options.max_count).is_some(),
            "--similar takes no --top, --min-count or --max-count; -c --order count shows the largest groups first",
        ),
        (
            options.workers.is_some() || !options.connect.is_empty(),
            "--similar does not run on a fleet; for several machines, use --job-dir with --engine",
        ),
    ])?;
    Similar::new(threshold, options.shingle.as_deref()).map(Some)
}

/// Refuses what `--seen` and `--stream` do not go with.
fn check_remembering(options: &Options) -> Result<()> {
    let Options { stream, forget_after, as_of, .. } = *options;
    let WriteOptions { output, output_dir, removed, audit, report, seen, .. } = &options.write;
    refuse(&[(
        as_of.is_some() && seen.is_none(),
        "--as-of dates the keys of a store, so it needs --seen",
    )])?;
    if !stream && seen.is_none() {
        return refuse(&[(forget_after.is_some(), "--forget-after needs --seen or --stream")]);
    }
    let flag = if stream { "--stream" } else { "--seen" };
    let is_fleet = options.workers.is_some() || !options.connect.is_empty();
    let output = output.as_ref().filter(|name| *name != Path::new("-"));
    let keeps_other =
        options.keep.as_deref().is_some_and(|it| Keep::parse(it).is_ok_and(|it| !it.is_first()));
    refuse(&[
        (options.kind != Kind::Uniq, &format!("{flag} is for uniq")),
        (
            options.similar.is_some(),
            &format!(
                "{flag} remembers exact keys, so it takes no --similar; give earlier files to --exclude"
            ),
        ),
        (
            is_fleet || options.job_dir.is_some(),
            &format!("{flag} runs in one process; leave out --workers, --connect and --job-dir"),
        ),
        (
            options.top.or(options.min_count).or(options.max_count).is_some(),
            &format!("{flag} prints every new key; leave out --top, --min-count and --max-count"),
        ),
        (
            stream
                && [output, output_dir.as_ref(), removed.as_ref(), audit.as_ref(), report.as_ref()]
                    .iter()
                    .any(Option::is_some),
            "--stream writes only standard output, which the shell can append to a file; leave out -o, --output-dir, --removed, --audit and --report",
        ),
        (
            stream
                && (options.with_count
                    || keeps_other
                    || matches!(options.order, Some(OutputOrder::Count | OutputOrder::Bytes))),
            "--stream prints a record before it has seen the rest; leave out -c, --keep and --order",
        ),
        (
            as_of.is_some_and(|time| Moment::of(time).is_none()),
            "--as-of must be in the years 1970 to 2105",
        ),
        (
            forget_after.is_some_and(|time| time < Duration::from_secs(1)),
            "--forget-after must be at least 1s",
        ),
    ])
}

/// The least and the greatest count of a key that is selected.
fn count_limits(options: &Options) -> (u64, u64) {
    let least = if options.kind == Kind::Dups { 2 } else { 1 };
    (options.min_count.unwrap_or(0).max(least), options.max_count.unwrap_or(u64::MAX))
}
