//! What a job is to print, checked. Its output depends on this and on the inputs, and on nothing else.

use dupmill_common::error::{Error, Result};
use dupmill_common::order::Order;
use dupmill_common::selection::Selection;
use serde::{Deserialize, Serialize};

use crate::input::Rules;
use crate::options::{Kind, Options, OutputOrder};

/// A keyless record's stand-in key, or a carried record's line number and end, at most.
const ENTRY_SLACK_BYTES: usize = 32;

/// Where the printed text comes from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Source {
    /// The keys are the text.
    Keys,
    /// Entries carry their first record, since the output is not in input order.
    Records,
    /// Entries are positions, and the inputs are read again.
    Inputs,
}

/// A job's question. Job directories store it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Spec {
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
    /// See [`Spec::inverse`].
    #[serde(skip)]
    pub is_inverse: bool,
}

impl Spec {
    /// Refuses any combination that makes no sense.
    pub fn new(options: &Options) -> Result<Self> {
        let Options { kind, top, locate, all, .. } = *options;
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
            (kind != Kind::Uniq && options.removed.is_some(), "--removed is for uniq"),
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
            removed: options.removed.is_some(),
            is_inverse: false,
        })
    }

    /// A plain `uniq` asked the other way round, if this is one: select every later copy of a repeated
    /// line, and print what is not selected. That wants only repeated keys, so the prefilter applies.
    pub fn inverse(&self, has_lists: bool) -> Option<Self> {
        let prints_every_key = self.kind == Kind::Uniq
            && (self.min_count, self.max_count) == (1, u64::MAX)
            && !(has_lists || self.rules.skip_empty);
        let is_plain = matches!(self.order, OutputOrder::Input | OutputOrder::Any)
            && self.source() == Source::Keys
            && !self.with_count;
        (prints_every_key && is_plain).then(|| Self {
            min_count: 2,
            all: true,
            removed: true,
            is_inverse: true,
            ..self.clone()
        })
    }

    /// Where the printed text comes from.
    pub fn source(&self) -> Source {
        let keys_suffice =
            self.kind == Kind::Count || (self.rules.key.is_whole_line() && !self.locate);
        match self.order {
            OutputOrder::Count | OutputOrder::Bytes if keys_suffice => Source::Keys,
            OutputOrder::Count | OutputOrder::Bytes => Source::Records,
            _ if keys_suffice && !self.removed => Source::Keys,
            _ => Source::Inputs,
        }
    }

    /// Whether the inputs are read a second time.
    pub fn rereads(&self) -> bool {
        self.removed || self.source() == Source::Inputs
    }

    /// How selected entries are sorted, if at all.
    pub fn sort_order(&self) -> Option<Order> {
        match self.order {
            OutputOrder::Any if !self.rereads() => None,
            OutputOrder::Any | OutputOrder::Input => Some(Order::Position),
            OutputOrder::Count => Some(Order::Count),
            OutputOrder::Bytes => Some(Order::Bytes),
        }
    }

    /// Whether entries need positions.
    pub fn needs_positions(&self) -> bool {
        self.order == OutputOrder::Input
            || self.source() != Source::Keys
            || self.all
            || self.removed
    }

    /// What workers return.
    pub fn selection(&self) -> Selection {
        Selection {
            min_count: self.min_count,
            max_count: self.max_count,
            intersect: self.intersect,
            occurrences: self.all,
            keys: self.source() != Source::Inputs,
        }
    }

    /// Fails unless all that was selected was printed, or `--top` accounts for the rest.
    pub fn check_printed(&self, selected: u64, printed: u64) -> Result<()> {
        if self.top.is_some() || printed == selected {
            return Ok(());
        }
        Err(Error::Books(format!("the output ({selected} selected, {printed} printed)")))
    }

    /// The greatest length of an entry's key and record together.
    pub fn entry_bytes(&self, max_line_bytes: usize) -> usize {
        max_line_bytes * if self.source() == Source::Records { 2 } else { 1 } + ENTRY_SLACK_BYTES
    }
}

/// Fails with the message of the first conflict that holds.
pub fn refuse(conflicts: &[(bool, &str)]) -> Result<()> {
    match conflicts.iter().find(|(holds, _)| *holds) {
        Some((_, message)) => Err(Error::Usage((*message).into())),
        None => Ok(()),
    }
}
