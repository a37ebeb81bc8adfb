//! A job's options as enums, so that a combination that makes no sense cannot be written down.

use dupmill_common::entries::{KeyFilter, Reason};
use dupmill_formats::input::Rules;
use dupmill_formats::options::Missing;
use dupmill_keys::passages::{Cutting, Passages};
use dupmill_keys::similarity::{Containment, MAX_SIMILAR_PRIORITY_BYTES, Similar};
use dupmill_keys::{NamedFormat, Share};
use serde::{Deserialize, Serialize};

use crate::passages::{ADDED_ENTRY_BYTES, CutRule};

/// A job's options, parsed once.
#[derive(Clone, Debug, PartialEq)]
pub struct JobSpec {
    pub rules: Rules,
    pub matching: Matching,
    pub action: Action,
    pub filter: KeyFilter,
    /// If this is set, a key matches a list if it contains one of the list's items.
    pub containment: Option<Containment>,
    pub arrangement: Arrangement,
    pub columns: AddedColumns,
    /// The formats that the names of the main output and of `--removed` ask for.
    pub output_format: Option<NamedFormat>,
    pub removed_format: Option<NamedFormat>,
    /// Whether the report is HTML, for which more is gathered.
    pub html_report: bool,
}

/// When two keys count as one.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Matching {
    Exact,
    /// Their digests are equal.
    Digest,
    Similar(Similar),
    /// The passages within keys are compared, and not whole keys.
    Passages(Passages),
}

/// What is printed of the keys that pass the filter. With `check`, the exit status says whether anything was printed.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Action {
    /// Each key, with its count.
    Count,
    Dups {
        pick: Pick,
        check: bool,
    },
    /// One record of each key, unless a seen store has the key.
    Uniq {
        dropped: DroppedOutputs,
        has_seen_store: bool,
    },
    /// All records of each key.
    Filter {
        dropped: DroppedOutputs,
        check: bool,
    },
    /// All records, each with its group, and with whether its key passes the filter.
    Mark,
    /// All records, without their repeated passages.
    Strip {
        dropped: DroppedOutputs,
        rule: CutRule,
        drop_above: Option<Share>,
    },
}

/// Which records of a key are printed.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Pick {
    /// The record that `--keep` chooses.
    One,
    All,
}

/// Where the records go that are not printed.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct DroppedOutputs {
    pub removed: bool,
    pub audit: bool,
}

/// How the printed records are laid out.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Arrangement {
    Ordered(OutputOrder),
    /// Only this many keys, the most frequent first.
    Top(u64),
    /// A file for each input, in the order of that input.
    Mirror,
}

/// The columns that are added to each printed record.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct AddedColumns {
    pub count: bool,
    pub location: bool,
}

/// Which job to run.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Kind {
    /// Each record whose key repeats, once.
    #[default]
    Dups,
    /// One record of each key.
    Uniq,
    /// Each key with its count.
    Count,
    /// Every record whose key passes the lists and the limits.
    Filter,
    /// Every record, without the passages that came before.
    Strip,
    /// Every record, with its group and with what `Uniq` would do with it.
    Mark,
}

/// The order of a job's output.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum OutputOrder {
    /// By first occurrence.
    Input,
    /// Most frequent first, and ties by the keys' bytes.
    Count,
    /// By the keys' bytes.
    Bytes,
    /// Whichever is fastest.
    Any,
}

impl JobSpec {
    pub fn kind(&self) -> Kind {
        match self.action {
            Action::Count => Kind::Count,
            Action::Dups { .. } => Kind::Dups,
            Action::Uniq { .. } => Kind::Uniq,
            Action::Filter { .. } => Kind::Filter,
            Action::Strip { .. } => Kind::Strip,
            Action::Mark => Kind::Mark,
        }
    }

    /// `None` unless the job prints all records but some, and so can say why those went.
    pub fn dropped(&self) -> Option<DroppedOutputs> {
        match self.action {
            Action::Uniq { dropped, .. }
            | Action::Filter { dropped, .. }
            | Action::Strip { dropped, .. } => Some(dropped),
            Action::Count | Action::Dups { .. } | Action::Mark => None,
        }
    }

    pub fn has_removed(&self) -> bool {
        self.dropped().is_some_and(|dropped| dropped.removed)
    }

    pub fn has_audit(&self) -> bool {
        self.dropped().is_some_and(|dropped| dropped.audit)
    }

    /// Whether the records that are not printed are written or explained somewhere.
    pub fn shows_dropped(&self) -> bool {
        self.has_removed() || self.has_audit()
    }

    /// Whether the report counts the dropped records by their reasons.
    pub fn counts_dropped(&self) -> bool {
        self.dropped().is_some() && self.top().is_none()
    }

    /// Whether the report lists this reason to drop records, even if no record has it.
    pub fn reports(&self, reason: Reason) -> bool {
        match reason {
            Reason::Missing | Reason::Empty => true,
            _ if self.kind() == Kind::Strip => reason == Reason::Stripped,
            Reason::Stripped => false,
            Reason::Similar => self.matching.similar().is_some() && !self.prints_all(),
            Reason::Seen => self.has_seen_store(),
            _ => true,
        }
    }

    /// How it cuts texts, if it does.
    pub fn cutting(&self) -> Option<Cutting> {
        let Action::Strip { drop_above, .. } = self.action else { return None };
        self.matching.passages().map(|passages| Cutting { passages, drop_above })
    }

    /// Whether `--missing skip` or `--skip-empty` leaves records out.
    pub fn skips_records(&self) -> bool {
        self.rules.skip_empty || self.rules.missing == Missing::Skip
    }

    /// Whether what becomes of a record follows from the items that it contains, so that no key is counted.
    pub fn goes_by_items_alone(&self) -> bool {
        self.containment.is_some() && self.goes_by_lists_alone()
    }

    /// Whether what becomes of a record does not depend on any other record.
    pub fn goes_by_lists_alone(&self) -> bool {
        self.kind() == Kind::Filter
            && (self.filter.min_count, self.filter.max_count) == (1, u64::MAX)
            && !self.columns.count
    }

    pub fn has_seen_store(&self) -> bool {
        matches!(self.action, Action::Uniq { has_seen_store: true, .. })
    }

    pub fn is_check(&self) -> bool {
        matches!(self.action, Action::Dups { check: true, .. } | Action::Filter { check: true, .. })
    }

    /// Whether every record of a selected key is printed.
    pub fn prints_all(&self) -> bool {
        matches!(self.action, Action::Dups { pick: Pick::All, .. } | Action::Filter { .. })
    }

    /// Whether it prints keys, and not records. Where only a file's name gives its format, `count` prints whole records as they are.
    pub fn prints_keys(&self) -> bool {
        self.action == Action::Count && !self.rules.key.stands_in_for_lines()
    }

    pub fn order(&self) -> OutputOrder {
        match self.arrangement {
            Arrangement::Ordered(order) => order,
            Arrangement::Top(_) => OutputOrder::Count,
            Arrangement::Mirror => OutputOrder::Input,
        }
    }

    pub fn top(&self) -> Option<u64> {
        if let Arrangement::Top(keys) = self.arrangement { Some(keys) } else { None }
    }

    pub fn is_mirror(&self) -> bool {
        self.arrangement == Arrangement::Mirror
    }

    /// Whether each key must be counted and selected on its own, even one that occurs once.
    pub fn needs_every_key(&self) -> bool {
        self.matching.has_own_stages()
            || self.looks_inside_keys()
            || self.html_report
            || self.has_seen_store()
    }

    /// Whether the scan looks for passages or items within each key. Its lists then hold texts, and not keys.
    pub fn looks_inside_keys(&self) -> bool {
        self.containment.is_some() || self.matching.passages().is_some()
    }

    /// Whether its answer is the same whether the row that several CSV files start with is a header or a record.
    /// Such a record is printed first, and once.
    pub fn prints_shared_row_like_header(&self) -> bool {
        let min_count = match self.action {
            Action::Dups { pick: Pick::One, check: false } => 2,
            Action::Uniq { has_seen_store: false, .. } if !self.shows_dropped() => 1,
            _ => return false,
        };
        self.filter == KeyFilter { min_count, max_count: u64::MAX, intersect: false }
            && self.columns == AddedColumns { count: false, location: false }
            && self.arrangement == Arrangement::Ordered(OutputOrder::Input)
            && self.rules.keep.is_first()
    }
}

impl Matching {
    /// The most that its stages add to an entry. A message of `--similar` has two ranks, and its framing.
    pub fn added_entry_bytes(self) -> usize {
        match self {
            Self::Exact | Self::Digest => 0,
            Self::Similar(_) => 2 * MAX_SIMILAR_PRIORITY_BYTES + 64,
            Self::Passages(_) => ADDED_ENTRY_BYTES,
        }
    }

    pub fn passages(self) -> Option<Passages> {
        if let Self::Passages(passages) = self { Some(passages) } else { None }
    }

    pub fn similar(self) -> Option<Similar> {
        if let Self::Similar(similar) = self { Some(similar) } else { None }
    }

    /// Whether keys are matched by further stages, after equal keys have been counted.
    pub fn has_own_stages(self) -> bool {
        matches!(self, Self::Similar(_))
    }

    /// Whether `key` is so short that only an equal key can match it, though the user asked for more.
    #[inline]
    pub fn is_too_short(self, key: &[u8], rules: &Rules) -> bool {
        matches!(self, Self::Similar(similar) if similar.is_short(key, &rules.key))
    }
}
