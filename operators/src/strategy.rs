//! How a job is answered. A job chooses its plan once, and every plan runs in every mode.

use dupmill_common::entries::{
    DuplicatePositions, Explains, KeyFilter, KeyStats, Order, Returned, Selection,
};
use dupmill_common::error::{Error, Result};
use dupmill_common::memory::Demand;
use dupmill_common::size::MIB;
use dupmill_formats::input::{Dataset, Input, InputSet};
use dupmill_formats::print::Printed;
use dupmill_keys::passages::SPLITTER_BYTES;
use serde::{Deserialize, Serialize};

use crate::passages::COSTS_BYTES;
use crate::spec::{JobSpec, Kind, Matching, OutputOrder};

/// A stretch of a second read has at least a chunk of text, and each of its bytes may be a record with a verdict.
const VERDICTS_BYTES: usize = 4 * MIB;
/// The most that `--similar` holds of the batch of documents that it is deciding on.
const SIMILAR_BATCH_BYTES: usize = MIB * 3 / 4;

/// Where the printed text comes from. Job directories store it, so its names must not change.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Strategy {
    /// The keys are the text.
    PrintKeys,
    /// Each entry carries its key's record, since the output is not in input order.
    CarryRecords,
    /// Counting gives the positions of the records to print, and the inputs are read again.
    KeepPositions,
    /// Counting gives the positions of the records to drop, and the inputs are read again. Where most
    /// records are kept, that is far less to return and to sort.
    DropPositions,
    /// Comparing passages gives the cuts of each record, and the inputs are read again.
    CutTexts,
    /// Counting gives a mark for each record, unless that is kept and alone, and the inputs are read again.
    MarkRecords,
}

/// What a plan asks of each operation.
#[derive(Clone, Copy, Debug)]
pub struct PlanSettings {
    /// Whether the scan gives entries their positions.
    pub has_positions: bool,
    /// Whether it gives them their lines: for `--locate`, or for the audit to point at.
    pub carries_lines: bool,
    /// What counting returns.
    pub selection: Selection,
    /// How that is sorted. Without an order, it is printed as it is counted.
    pub order: Option<Order>,
    pub strategy: Strategy,
}

impl Strategy {
    /// All that a job on whole keys can have.
    pub const ON_KEYS: [Self; 4] =
        [Self::PrintKeys, Self::CarryRecords, Self::KeepPositions, Self::DropPositions];

    /// The plan for `job` while nothing is known of its inputs.
    pub fn usual(job: &JobSpec) -> Self {
        let keeps_layout = job.is_mirror() || job.rules.keeps_layout;
        let keys_are_text = job.prints_keys()
            || (job.rules.key.is_whole_line()
                && !job.columns.location
                && job.matching == Matching::Exact);
        match job.order() {
            _ if job.kind() == Kind::Strip => Self::CutTexts,
            _ if job.kind() == Kind::Mark => Self::MarkRecords,
            _ if job.goes_by_items_alone() => Self::KeepPositions,
            OutputOrder::Count | OutputOrder::Bytes if keys_are_text => Self::PrintKeys,
            OutputOrder::Count | OutputOrder::Bytes => Self::CarryRecords,
            _ if keys_are_text && !job.shows_dropped() && !keeps_layout => Self::PrintKeys,
            _ => Self::KeepPositions,
        }
    }

    /// Whether [`Strategy::DropPositions`] can answer `job`: it prints, in input order and without a
    /// count, every record that counting does not rule out, and a key that occurs once needs no counting.
    pub fn can_drop(job: &JobSpec) -> bool {
        let keeps_single_keys =
            job.kind() == Kind::Uniq && job.filter.min_count == 1 && !job.filter.intersect;
        keeps_single_keys && !job.needs_every_key() && prints_the_rest_as_it_is(job)
    }

    /// Whether `job` is `mark`, and a key that occurs once needs no counting, since its record is kept.
    pub fn marks_singles_alike(job: &JobSpec) -> bool {
        job.kind() == Kind::Mark
            && job.filter.min_count == 1
            && !job.filter.intersect
            && !job.needs_every_key()
            && !job.skips_records()
    }

    /// Whether [`Strategy::DropPositions`] can answer `dups --all`: it prints, in input order and without a
    /// count, all records but those that are alone with their key. So no other needs an entry of its own.
    pub fn can_drop_singles(job: &JobSpec, dataset: &Dataset) -> bool {
        let wants_all_repeats =
            job.prints_all() && (job.filter.min_count, job.filter.max_count) == (2, u64::MAX);
        wants_all_repeats
            && !job.has_audit()
            && !job.needs_every_key()
            && dataset.files.groups.len() == 1
            && prints_the_rest_as_it_is(job)
    }

    /// Whether [`Strategy::DropPositions`] can answer `filter --exclude`: it prints, in input order and without a
    /// count, all records but those whose key is listed.
    pub fn can_drop_listed(job: &JobSpec, files: &InputSet) -> bool {
        let only_excludes = KeyFilter { min_count: 1, max_count: u64::MAX, intersect: false };
        job.prints_all()
            && job.filter == only_excludes
            && files.groups.len() > 1
            && files.counted().iter().all(Input::is_rereadable)
            && !job.has_audit()
            && !job.needs_every_key()
            && prints_the_rest_as_it_is(job)
    }

    /// Whether `job` can print as it reads: what becomes of a record follows from the lists and the records before it.
    pub fn can_print_in_one_pass(job: &JobSpec) -> bool {
        matches!(job.kind(), Kind::Uniq | Kind::Filter)
            && (job.filter.min_count, job.filter.max_count) == (1, u64::MAX)
            && job.rules.keep.is_first()
            && !job.has_audit()
            && !job.needs_every_key()
            && prints_the_rest_as_it_is(job)
    }

    /// Whether counting returns the text to print, and not only positions.
    pub fn returns_text(self) -> bool {
        matches!(self, Self::PrintKeys | Self::CarryRecords)
    }

    /// What logs call it.
    pub fn name(self) -> &'static str {
        match self {
            Self::PrintKeys => "print the keys",
            Self::CarryRecords => "carry each key's record",
            Self::KeepPositions => "keep positions and read again",
            Self::DropPositions => "drop positions and read again",
            Self::CutTexts => "find cuts and read again",
            Self::MarkRecords => "find groups and read again",
        }
    }

    /// What it takes to answer `job` in this way.
    pub fn settings(self, job: &JobSpec) -> PlanSettings {
        let (all, audit, locate) = (job.prints_all(), job.has_audit(), job.columns.location);
        let asked_order = match job.order() {
            OutputOrder::Any => None,
            OutputOrder::Input => Some(Order::Position),
            OutputOrder::Count => Some(Order::Count),
            OutputOrder::Bytes => Some(Order::Bytes),
        };
        let printed = if all { Returned::Every } else { Returned::OnePerKey };
        let (returned, order) = match self {
            Self::PrintKeys | Self::CarryRecords => (printed, asked_order),
            Self::KeepPositions => (printed, Some(Order::Position)),
            Self::DropPositions if all && job.filter.min_count == 1 => {
                (Returned::EveryUnselected, Some(Order::Position))
            }
            Self::DropPositions if all => (Returned::Unselected, Some(Order::Position)),
            Self::DropPositions | Self::CutTexts => (Returned::Rest, Some(Order::Position)),
            Self::MarkRecords => (Returned::Marks, Some(Order::Position)),
        };
        PlanSettings {
            has_positions: self != Self::PrintKeys
                || job.order() == OutputOrder::Input
                || all
                || job.html_report
                || job.shows_dropped()
                || !job.rules.keep.is_first(),
            carries_lines: (locate && self == Self::CarryRecords) || (audit && !all),
            selection: Selection {
                filter: job.filter,
                returned,
                keys: self.returns_text(),
                explains: match job.counts_dropped() {
                    true if audit && job.containment.is_some() => Explains::EachRecordAndItem,
                    true if audit => Explains::EachRecord,
                    true => Explains::Totals,
                    false => Explains::Nothing,
                },
                pass_through: job.matching.has_own_stages(),
                notes_most_repeated: job.html_report && (job.matching != Matching::Digest),
            },
            order,
            strategy: self,
        }
    }
}

/// Whether every record that is not dropped is printed, in input order and without a count.
fn prints_the_rest_as_it_is(job: &JobSpec) -> bool {
    !job.skips_records()
        && !job.columns.count
        && matches!(job.order(), OutputOrder::Input | OutputOrder::Any)
}

impl PlanSettings {
    /// Whether the inputs are read again after counting.
    pub fn rereads(&self, job: &JobSpec) -> bool {
        !self.strategy.returns_text() || job.shows_dropped()
    }

    /// Whether all that is needed of a key's records is their number and the first position.
    pub fn needs_only_counts(&self, job: &JobSpec) -> bool {
        self.selection.duplicate_positions() == DuplicatePositions::Discard
            && self.selection.returned != Returned::Every
            && !job.matching.has_own_stages()
            && !job.looks_inside_keys()
            && self.strategy != Strategy::CarryRecords
            && !self.carries_lines
            && job.rules.keep.is_first()
    }

    /// What they need memory for, beside what a process has for its `own` needs.
    pub fn demand(&self, job: &JobSpec) -> impl Fn(Demand) -> Demand + Send + Sync + use<> {
        let carried_parts = usize::from(self.strategy == Strategy::CarryRecords)
            + usize::from(job.rules.keep.rankings().next().is_some());
        let verdicts_bytes = if job.has_audit() { VERDICTS_BYTES } else { 0 };
        let splitter_bytes = if job.looks_inside_keys() { SPLITTER_BYTES } else { 0 };
        let costs_bytes = if job.html_report && job.looks_inside_keys() { COSTS_BYTES } else { 0 };
        let added_entry_bytes = job.matching.added_entry_bytes();
        let batch_bytes = if job.matching.has_own_stages() { SIMILAR_BATCH_BYTES } else { 0 };
        move |own| Demand {
            carried_parts,
            added_entry_bytes,
            fixed_bytes: own.fixed_bytes + batch_bytes + costs_bytes,
            // The scan, the stage and the second read take turns.
            thread_bytes: own.thread_bytes + verdicts_bytes.max(splitter_bytes + costs_bytes),
            ..own
        }
    }

    /// Fails unless what was `printed` follows from the job's `records` and from what counting returned.
    pub fn check_printed(
        &self,
        job: &JobSpec,
        records: u64,
        returned: &KeyStats,
        printed: Printed,
    ) -> Result<()> {
        let KeyStats { selected, explained, .. } = *returned;
        let due = match self.strategy {
            Strategy::DropPositions => records.wrapping_sub(selected).wrapping_sub(explained),
            Strategy::CutTexts => {
                records.wrapping_sub(selected).wrapping_sub(printed.cuts.stripped)
            }
            Strategy::MarkRecords => records,
            _ => selected,
        };
        let Printed { records: printed, notes, .. } = printed;
        let (what, due_notes) = match self.strategy {
            Strategy::CutTexts => ("the cuts", explained),
            Strategy::MarkRecords => ("the marks", selected),
            _ => ("the audit", explained),
        };
        if notes != due_notes {
            return Err(Error::Mismatch(format!("{what} ({due_notes} found, {notes} written)")));
        }
        if printed == due || job.top().is_some() {
            return Ok(());
        }
        Err(Error::Mismatch(format!("the output ({due} selected, {printed} printed)")))
    }
}
