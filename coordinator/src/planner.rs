//! Chooses the strategy of a job, in every mode. The job's plan follows from that strategy.

use std::ops::Range;

use dupmill_common::error::Result;
use dupmill_formats::input::Input;
use dupmill_operators::scan::{CandidateFilter, Prefilter, Scan, repeats_are_rare};
use dupmill_operators::spec::{Kind, Matching};
use dupmill_operators::strategy::Strategy;

/// How the planner may find out whether most keys occur once, or are in no list.
pub enum Probe {
    /// By a first pass over all inputs, whose filter the scan can then use. If the caller ignores the figures on
    /// keys, a pass over the lists alone may be enough. A mode that never scans again can count long keys as it scans.
    Prefilter { choice: Prefilter, ignores_key_figures: bool, scans_once: bool },
    /// By counting these splits, if there are any that are a small part of the job.
    Sample(Option<Range<usize>>),
}

/// Sets `scan` up for the best strategy, and returns that strategy. `needs_counts` says that the caller wants each record's count.
pub fn choose_strategy(scan: &mut Scan, probe: Probe, needs_counts: bool) -> Result<Strategy> {
    let strategy = match probe {
        // The entry of a skipped record occurs once, and yet must not be set aside.
        Probe::Prefilter { choice, .. }
            if !scan.job.skips_records()
                && let Some(cutting) = scan.job.cutting() =>
        {
            scan.filter_anchors(cutting.passages.passage, choice)?;
            Some(Strategy::CutTexts)
        }
        Probe::Prefilter { choice, ignores_key_figures: true, .. } => {
            strategy_by_lists(scan, choice, needs_counts)?
        }
        _ => None,
    };
    let strategy = strategy.map_or_else(|| strategy_by_repeats(scan, probe, needs_counts), Ok)?;
    scan.settings = strategy.settings(scan.job);
    Ok(strategy)
}

/// Sets aside the records whose keys are in no list, if the job drops all such records, or prints them all.
fn strategy_by_lists(
    scan: &mut Scan,
    choice: Prefilter,
    needs_counts: bool,
) -> Result<Option<Strategy>> {
    let Scan { dataset, job, .. } = *scan;
    let drops_unlisted = job.filter.intersect && job.kind() != Kind::Mark;
    let strategy = if drops_unlisted && !job.has_audit() && !job.needs_every_key() {
        Strategy::usual(job)
    } else if Strategy::can_drop_listed(job, &dataset.files) && !needs_counts {
        Strategy::DropPositions
    } else {
        return Ok(None);
    };
    scan.candidates = CandidateFilter::of_lists(scan, choice)?;
    Ok(scan.candidates.is_some().then_some(strategy))
}

/// Dropping positions leaves far less to return and to sort if most records are kept. But it stores an entry for every duplicate,
/// so it needs evidence that duplicates are rare.
fn strategy_by_repeats(scan: &mut Scan, probe: Probe, needs_counts: bool) -> Result<Strategy> {
    let Scan { dataset, job, .. } = *scan;
    let (usual, may_drop) = (Strategy::usual(job), Strategy::can_drop(job) && !needs_counts);
    // An audit lists the dropped records anyway.
    let mut dropping_pays = job.has_audit();
    match probe {
        Probe::Prefilter { choice, scans_once, .. } => {
            // The prefilter skips keys that occur once. So it works only if the job prints all such keys, or none.
            // It cannot tell where the skipped keys are, nor whether a list holds them.
            let must_see_all = job.has_audit()
                || usual == Strategy::MarkRecords
                || job.needs_every_key()
                || (job.counts_dropped() && dataset.files.groups.len() > 1);
            let drops_singles = job.filter.min_count > 1 && !must_see_all;
            // Once this many keys repeat, none that occurs once is among the top.
            let unrivalled_top = job.top().filter(|_| {
                !must_see_all && job.filter.max_count == u64::MAX && dataset.files.groups.len() == 1
            });
            let least_repeated = if drops_singles { Some(0) } else { unrivalled_top };
            let may_count_long_keys = scans_once
                && choice == Prefilter::Auto
                && job.matching == Matching::Exact
                && scan.settings.needs_only_counts(job);
            if least_repeated.is_some() && may_count_long_keys && scan.has_room_for_long_keys()? {
                scan.least_repeated_long_keys = least_repeated;
            } else if may_drop || drops_singles || Strategy::marks_singles_alike(job) {
                scan.candidates = CandidateFilter::of_repeats(scan, choice)?;
            }
            dropping_pays |= scan.candidates.is_some();
        }
        Probe::Sample(Some(splits)) if may_drop && !dropping_pays => {
            // Only plain files are cheap to read again.
            let is_plain = dataset.splits[dataset.counted(scan.splits.clone())]
                .iter()
                .all(|split| split.plain);
            scan.settings = Strategy::DropPositions.settings(job);
            dropping_pays =
                (is_plain || usual == Strategy::KeepPositions) && repeats_are_rare(scan, splits);
        }
        Probe::Sample(_) => {}
    }
    // A prefilter keeps no positions of the keys that it skips, so `--all` can drop those keys only without one.
    let drops_singles = Strategy::can_drop_singles(job, dataset)
        && !needs_counts
        && scan.candidates.is_none()
        && dataset.files.inputs.iter().all(Input::is_rereadable);
    Ok(if (may_drop && dropping_pays) || drops_singles { Strategy::DropPositions } else { usual })
}
