//! How a question is answered. A job chooses its plan once, and every plan runs in every mode.

use dupmill_common::entries::{Explains, KeyStats, Order, Returned, Selection};
use dupmill_common::error::{Error, Result};
use dupmill_common::memory::Demand;
use dupmill_common::size::MIB;
use dupmill_records::input::Dataset;
use dupmill_records::key::MAX_SIMILAR_PRIORITY_BYTES;
use dupmill_records::options::Missing;
use serde::{Deserialize, Serialize};

use crate::options::{Kind, OutputOrder};
use crate::question::Question;

/// A stretch of a second read has at least a chunk of text, and each of its bytes may be a record with a verdict.
const VERDICTS_BYTES: usize = 4 * MIB;

/// The most that a message between the steps of `--similar` adds to an entry: two ranks, and its framing.
const MESSAGE_OVERHEAD_BYTES: usize = 2 * MAX_SIMILAR_PRIORITY_BYTES + 64;

/// Where the printed text comes from. Job directories store it, so its names must not change.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Plan {
    /// The keys are the text.
    PrintKeys,
    /// Each entry carries its key's record, since the output is not in input order.
    CarryRecords,
    /// Counting gives the positions of the records to print, and the inputs are read again.
    KeepPositions,
    /// Counting gives the positions of the records to drop, and the inputs are read again. Where most
    /// records are kept, that is far less to return and to sort.
    DropPositions,
}

/// What a plan asks of each operation.
#[derive(Clone, Copy, Debug)]
pub struct Steps {
    /// Whether the scan gives entries their positions.
    pub has_positions: bool,
    /// Whether it gives them their records.
    pub carries_records: bool,
    /// Whether it gives them their lines: for `--locate`, or for the audit to point at.
    pub carries_lines: bool,
    /// What counting returns.
    pub selection: Selection,
    /// How that is sorted. Without an order, it is printed as it is counted.
    pub order: Option<Order>,
    /// What the sorted entries stand for.
    pub listed: Listed,
}

/// What the entries that counting returns stand for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Listed {
    /// The text to print.
    Text,
    /// The positions of the records to print.
    Kept,
    /// The positions of all other records.
    Dropped,
}

impl Plan {
    /// All of them.
    pub const ALL: [Self; 4] =
        [Self::PrintKeys, Self::CarryRecords, Self::KeepPositions, Self::DropPositions];

    /// The plan for `question` while nothing is known of its inputs.
    pub(crate) fn usual(question: &Question) -> Self {
        let Question { locate, digest, similar, .. } = *question;
        let keeps_layout = question.mirror || question.rules.keeps_layout;
        let keys_are_text = question.prints_keys()
            || (question.rules.key.is_whole_line() && !locate && !digest && similar.is_none());
        match question.order {
            OutputOrder::Count | OutputOrder::Bytes if keys_are_text => Self::PrintKeys,
            OutputOrder::Count | OutputOrder::Bytes => Self::CarryRecords,
            _ if keys_are_text && !question.shows_dropped() && !keeps_layout => Self::PrintKeys,
            _ => Self::KeepPositions,
        }
    }

    /// Whether [`Plan::DropPositions`] can answer `question`: it prints, in input order and without a
    /// count, every record that counting does not rule out, and a key that occurs once needs no counting.
    pub(crate) fn can_drop(question: &Question) -> bool {
        let keeps_single_keys =
            question.kind == Kind::Uniq && question.min_count == 1 && !question.intersect;
        keeps_single_keys && !question.needs_every_key() && prints_the_rest_as_it_is(question)
    }

    /// Whether [`Plan::DropPositions`] can answer `dups --all`: it prints, in input order and without a
    /// count, all records but those that are alone with their key. So no other needs an entry of its own.
    pub(crate) fn can_drop_singles(question: &Question, dataset: &Dataset) -> bool {
        let wants_all_repeats =
            question.all && (question.min_count, question.max_count) == (2, u64::MAX);
        wants_all_repeats
            && !question.audit
            && !question.needs_every_key()
            && dataset.files.groups.len() == 1
            && prints_the_rest_as_it_is(question)
    }

    /// Whether [`Plan::DropPositions`] is the better plan whatever the inputs hold: an audit lists the dropped records anyway.
    pub(crate) fn must_list_dropped(question: &Question) -> bool {
        question.audit && Self::can_drop(question)
    }

    /// What logs call it.
    pub fn name(self) -> &'static str {
        match self {
            Self::PrintKeys => "print the keys",
            Self::CarryRecords => "carry each key's record",
            Self::KeepPositions => "keep positions and read again",
            Self::DropPositions => "drop positions and read again",
        }
    }

    /// What it takes to answer `question` in this way.
    pub(crate) fn steps(self, question: &Question) -> Steps {
        let Question { min_count, max_count, intersect, all, audit, locate, .. } = *question;
        let asked_order = match question.order {
            OutputOrder::Any => None,
            OutputOrder::Input => Some(Order::Position),
            OutputOrder::Count => Some(Order::Count),
            OutputOrder::Bytes => Some(Order::Bytes),
        };
        let printed = if all { Returned::Every } else { Returned::OnePerKey };
        let (listed, returned, order) = match self {
            Self::PrintKeys | Self::CarryRecords => (Listed::Text, printed, asked_order),
            Self::KeepPositions => (Listed::Kept, printed, Some(Order::Position)),
            Self::DropPositions if all => {
                (Listed::Dropped, Returned::Unselected, Some(Order::Position))
            }
            Self::DropPositions => (Listed::Dropped, Returned::Rest, Some(Order::Position)),
        };
        Steps {
            has_positions: self != Self::PrintKeys
                || question.order == OutputOrder::Input
                || all
                || question.has_page
                || question.shows_dropped()
                || !question.rules.keep.is_first(),
            carries_records: self == Self::CarryRecords,
            carries_lines: (locate && self == Self::CarryRecords) || (audit && !all),
            selection: Selection {
                min_count,
                max_count,
                intersect,
                returned,
                keys: listed == Listed::Text,
                explains: match question.counts_dropped() {
                    true if audit => Explains::EachRecord,
                    true => Explains::Totals,
                    false => Explains::Nothing,
                },
                defers: question.similar.is_some(),
                notes_most_repeated: question.has_page && !question.digest,
            },
            order,
            listed,
        }
    }
}

/// Whether every record that is not dropped is printed, in input order and without a count.
fn prints_the_rest_as_it_is(Question { order, with_count, rules, .. }: &Question) -> bool {
    let counts_every_record = !rules.skip_empty && rules.missing != Missing::Skip;
    counts_every_record && !with_count && matches!(order, OutputOrder::Input | OutputOrder::Any)
}

impl Steps {
    /// Whether the inputs are read again after counting.
    pub fn rereads(&self, question: &Question) -> bool {
        self.listed != Listed::Text || question.shows_dropped()
    }

    /// What they need memory for, beside what a process has for its `own` needs.
    pub fn demand(&self, question: &Question) -> impl Fn(Demand) -> Demand + Send + Sync + use<> {
        let carried_parts = usize::from(self.carries_records)
            + usize::from(question.rules.keep.rankings().next().is_some());
        let verdicts_bytes = if question.audit { VERDICTS_BYTES } else { 0 };
        let added_entry_bytes = question.similar.map_or(0, |_| MESSAGE_OVERHEAD_BYTES);
        move |own| Demand {
            carried_parts,
            added_entry_bytes,
            thread_bytes: own.thread_bytes + verdicts_bytes,
            ..own
        }
    }

    /// Fails unless what was `printed` follows from the job's `records` and from what counting returned.
    pub fn check_printed(
        &self,
        question: &Question,
        records: u64,
        returned: &KeyStats,
        printed: Printed,
    ) -> Result<()> {
        let KeyStats { selected, explained, .. } = *returned;
        let due = match self.listed {
            Listed::Dropped => records.wrapping_sub(selected).wrapping_sub(explained),
            Listed::Kept | Listed::Text => selected,
        };
        let Printed { records: printed, verdicts } = printed;
        if verdicts != explained {
            return Err(Error::Books(format!(
                "the audit ({explained} dropped, {verdicts} listed)"
            )));
        }
        if printed == due || question.top.is_some() {
            return Ok(());
        }
        Err(Error::Books(format!("the output ({due} selected, {printed} printed)")))
    }
}

/// How much has been printed.
#[derive(Clone, Copy, Debug, Default)]
pub struct Printed {
    /// The records of the main output.
    pub records: u64,
    /// The verdicts of counting that the audit has.
    pub verdicts: u64,
}

impl std::iter::Sum for Printed {
    fn sum<I: Iterator<Item = Self>>(all: I) -> Self {
        all.fold(Self::default(), |sum, more| Self {
            records: sum.records + more.records,
            verdicts: sum.verdicts + more.verdicts,
        })
    }
}
