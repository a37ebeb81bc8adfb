//! What a job is to print, checked. Its output depends on this and on the inputs, and on nothing else.

use dupmill_common::error::{Result, refuse};
use dupmill_records::input::Rules;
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
    pub all: bool,
    pub removed: bool,
    #[serde(default)]
    pub digest: bool,
}

impl Question {
    /// Refuses any combination that makes no sense.
    pub fn new(options: &Options) -> Result<Self> {
        let Options { kind, top, locate, all, digest, .. } = *options;
        let has_lists = !(options.exclude.is_empty() && options.intersect.is_empty());
        let min_count = options.min_count.unwrap_or(0).max(if kind == Kind::Dups { 2 } else { 1 });
        let max_count = options.max_count.unwrap_or(u64::MAX);
        refuse(&[
            (kind == Kind::Count && options.with_count, "count always prints counts; leave out -c"),
            (
                kind == Kind::Count && locate,
                "count prints keys, not records; use `uniq -c --locate`",
            ),
            (kind != Kind::Dups && all, "--all is for dups"),
            (kind != Kind::Uniq && options.write.removed.is_some(), "--removed is for uniq"),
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
        ])?;
        let by_count = kind == Kind::Count || top.is_some();
        Ok(Self {
            kind,
            rules: Rules::new(&options.read, options.plain_lists, options.list_key.as_deref())?,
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
            all,
            digest,
            removed: options.write.removed.is_some(),
        })
    }
}
