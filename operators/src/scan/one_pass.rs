//! Answers `uniq` or `filter` in one pass, if a table can hold the keys that matter: those of the lists, and for `uniq`
//! all others. Nothing is sorted, and no input is read or decoded twice.

use std::sync::Mutex;

use dupmill_common::entries::KeyStats;
use dupmill_common::error::{Error, Result};
use dupmill_common::observer::Phase;
use dupmill_formats::OnePassText;
use dupmill_formats::input::{ScanStats, SplitSummary};
use dupmill_formats::print::Outlets;

use super::emitter::{Emitter, make_entries};
use super::judge::{TableJudge, Task};
use super::key_table::{KeyTable, long_key_bytes};
use super::pass::Pass;
use super::sample::{EXPANSION, InputSize, share_of_new_keys};
use super::{CandidateFilter, Prefilter, Scan};
use crate::print::output_layout;
use crate::strategy::Strategy;

/// The table takes up to about this many times the text of a list.
const TABLE_PER_LIST: u64 = 7;
/// The key of a list costs more than a record does, so the inputs should be this many times as large as the lists.
const INPUT_PER_LIST: u64 = 4;
/// The table of shorter lines would take several times the memory of their entries, and save no time.
const LEAST_LINE_BYTES: u64 = 24;
/// If a smaller share of the first records is new, the scan's table of frequent keys is faster.
const LEAST_NEW_SHARE: f64 = 1.0 / 16.0;
const SAMPLED_BLOCKS: usize = 4;

/// A job that is likely to fit its table.
pub struct OnePass<'a> {
    scan: Scan<'a>,
    task: Task,
    table: KeyTable<'a>,
    /// If only the records of listed keys can be dropped: those keys, in a form that fits the cache.
    list_filter: Option<CandidateFilter>,
    displaced: Mutex<Vec<u64>>,
}

/// What the pass has found, and how many records it has printed.
pub struct OnePassOutcome {
    pub summaries: Vec<SplitSummary>,
    pub stats: ScanStats,
    pub key_stats: KeyStats,
    pub printed: u64,
}

impl<'a> OnePass<'a> {
    /// What logs call this way to answer.
    pub const NAME: &'static str = "print in one pass";

    /// Prepares for the job of `scan`, which [can be answered so](Strategy::can_print_in_one_pass), unless that is
    /// unlikely to pay. It `counts_keys` if the report's figures on them are wanted.
    pub fn new(
        mut scan: Scan<'a>,
        prefilter: Prefilter,
        counts_keys: bool,
    ) -> Result<Option<Self>> {
        let Scan { dataset, context, job, .. } = scan;
        let Some(size) = InputSize::of(&scan)? else { return Ok(None) };
        let task =
            Task { filter: job.filter, drops_repeats: !job.prints_all(), counts: counts_keys };
        let (layout, lists) =
            (context.layout(), dataset.counted(scan.splits.clone()).end..scan.splits.end);

        let list_bytes = lists.clone().map(|split| {
            let bytes = dataset.stored_bytes(split..split + 1).expect("it is a file");
            // A list that is not known to be plain may well be.
            bytes.saturating_mul(if dataset.splits[split].plain { 1 } else { EXPANSION / 2 })
        });
        let list_bytes = list_bytes.fold(0, u64::saturating_add);
        let own_bytes = if task.adds_keys() { size.table_bytes(layout) } else { 0 };
        // The rest of the pool is for decoders, and for the prefilter.
        let table_bytes = layout.pool_bytes / 2;
        let fits = own_bytes.saturating_add(list_bytes.saturating_mul(TABLE_PER_LIST))
            <= table_bytes as u64;
        if !fits || (prefilter == Prefilter::Auto && list_bytes > size.text_bytes / INPUT_PER_LIST)
        {
            return Ok(None);
        }

        scan.settings = Strategy::DropPositions.settings(job);
        // The usual plan reads whole lines only once too.
        let reads_once_anyway = Strategy::usual(job) == Strategy::PrintKeys && task.drops_repeats;
        if prefilter == Prefilter::Auto
            && reads_once_anyway
            && (size.record_bytes < LEAST_LINE_BYTES
                || share_of_new_keys(&scan, scan.splits.clone(), SAMPLED_BLOCKS) < LEAST_NEW_SHARE)
        {
            return Ok(None);
        }
        // Short keys that rarely repeat cost less to read twice than to copy.
        let has_short_keys = size.record_bytes < long_key_bytes(layout) as u64;
        if Strategy::can_drop(job) && (has_short_keys || prefilter == Prefilter::On) {
            scan.candidates = CandidateFilter::of_repeats(&scan, prefilter)?;
        }
        // Counting frequent keys costs more in a shared table than it does in the usual plan.
        if prefilter == Prefilter::Auto
            && reads_once_anyway
            && has_short_keys
            && task.counts
            && scan.candidates.is_none()
        {
            return Ok(None);
        }
        let table = KeyTable::new(dataset, &context.workspace, scan.hash, table_bytes)?;
        let only_excludes = !task.adds_keys() && !job.filter.intersect;
        let list_filter =
            only_excludes.then(|| CandidateFilter::for_lists(&scan, lists)).transpose()?;
        Ok(Some(Self { scan, task, table, list_filter, displaced: Mutex::default() }))
    }

    /// Prints the answer. If this fails, some of it may have been printed.
    pub fn run(&self, outlets: Outlets) -> Result<OnePassOutcome> {
        let Scan { dataset, context, job, settings, .. } = self.scan;
        let (io, workspace) = (&context.io, &context.workspace);
        io.observer.start(Phase::Scan, dataset.stored_bytes(self.scan.splits.clone()));
        let mut starts = dataset.summarize_starts(io)?;
        let counted = starts.len();
        let (mut stats, list_summaries) = self.read_lists(counted)?;
        starts.extend(list_summaries);
        let layout = &output_layout(job, settings, dataset, &starts)?;
        outlets.print_headers(layout)?;

        let text = OnePassText::new(layout, io, &starts[..counted], outlets);
        let parts = workspace.in_parallel(|thread| {
            let mut judge = self.judge(self.task);
            judge.candidates = judge.candidates.or(self.list_filter.as_ref());
            let mut emitter = Emitter::new(&self.scan, None, &mut judge);
            let printed = text.run(&mut emitter, thread)?.records;
            let stats = ScanStats { set_aside: emitter.consumer.set_aside, ..emitter.stats };
            judge.verdicts.pending_counts.flush();
            Ok((stats, printed, judge.verdicts))
        })?;
        let (mut key_stats, mut printed, mut dropped) = (self.count_keys()?, 0, 0);
        for (part_stats, part_printed, verdicts) in parts {
            stats.absorb(&part_stats);
            key_stats += verdicts.key_stats;
            (printed, dropped) = (printed + part_printed, dropped + verdicts.dropped_records);
        }
        let records = stats.groups[0].records;
        if printed + dropped != records || !self.displaced.lock().is_ok_and(|left| left.is_empty())
        {
            let figures = format!("{records} read, {dropped} dropped, {printed} printed");
            return Err(Error::Mismatch(format!("the output ({figures})")));
        }

        let mut summaries = text.finish()?;
        summaries.extend_from_slice(&starts[counted..]);
        self.scan.candidates.iter().try_for_each(|candidates| candidates.check(dataset))?;
        stats.check(dataset, &io.storage)?;
        stats.warn(&summaries, dataset, &io.storage, &*io.observer);
        Ok(OnePassOutcome { summaries, stats, key_stats, printed })
    }

    /// Puts the keys of the lists, which start with the split `first`, in the table.
    fn read_lists(&self, first: usize) -> Result<(ScanStats, Vec<SplitSummary>)> {
        let pass = Pass::of(&self.scan, first..self.scan.splits.end, false)?;
        let parts = self.scan.context.workspace.in_parallel(|thread| {
            let mut judge = self.judge(Task { counts: true, ..self.task });
            judge.list_filter = self.list_filter.as_ref();
            make_entries(&self.scan, &pass, thread, &mut judge)
        })?;
        pass.check()?;
        let mut stats = ScanStats::new(self.scan.dataset);
        parts.iter().for_each(|part| stats.absorb(part));
        Ok((stats, pass.finish(&[])?))
    }

    fn judge(&self, task: Task) -> TableJudge<'_> {
        let mut judge = TableJudge::new(self.table.for_thread(), task, &self.displaced);
        judge.candidates = self.scan.candidates.as_ref();
        judge
    }

    /// How often the keys occur, if they have been counted.
    fn count_keys(&self) -> Result<KeyStats> {
        if self.task.counts { self.table.key_stats() } else { Ok(KeyStats::default()) }
    }
}
