//! A first pass that finds out which keys cannot repeat, so that the scan can set them aside.
//!
//! Each key sets four bits in one word of a "seen" filter. If all were set already, it sets four in a
//! smaller "repeats" filter. One atomic operation both tests and sets, so of two equal keys at least
//! one finds its bits set. A key that is not in "repeats" therefore occurs exactly once; a crowded
//! filter lets more keys through, and is never wrong.

use std::ops::ControlFlow;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use dupmill_common::entries::Entry;
use dupmill_common::error::{Error, Result};
use dupmill_common::observer::Phase;
use tracing::info;

use super::Scan;
use super::candidate_filter::CandidateFilter;
use super::consumer::Consumer;
use super::emitter::make_entries;
use super::pass::Pass;
use super::sample::{EXPANSION, mean_record_bytes};
use crate::filter::Filter;
use crate::spec::Matching;

/// Whether to take the shortcuts that store fewer keys: a first pass through a Bloom filter, or one table of keys.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Prefilter {
    /// Where it is seen to pay.
    #[default]
    Auto,
    /// Wherever it applies.
    On,
    /// Never.
    Off,
}

/// Below this, a job is over before the pass could pay.
const MIN_INPUT_BYTES: u64 = 32 << 20;
/// Shorter records cost less to store than to look up twice.
const MIN_RECORD_BYTES: u64 = 32;
/// The pass is given up when more than one record in this many repeats an earlier one.
const RECORDS_PER_REPEAT: u64 = 3;
const RECORDS_BEFORE_JUDGING: u64 = 4096;
/// The bits of "seen" for each record: those wanted, and the fewest that still filter well.
pub(super) const SEEN_BITS: (u64, u64) = (12, 5);
const SEEN_PER_REPEATS: usize = 6;

impl CandidateFilter {
    /// The keys that may repeat, if the inputs can be read again and `choice` allows. `Auto` gives up once it does not pay.
    pub fn of_repeats(scan: &Scan, choice: Prefilter) -> Result<Option<Self>> {
        let Scan { dataset, context, job, .. } = *scan;
        // Where keys that occur once are kept, a list's entry for one must pass for a repeat.
        let splits = if job.filter.min_count > 1 {
            dataset.counted(scan.splits.clone())
        } else {
            scan.splits.clone()
        };
        let applies = choice != Prefilter::Off && !dataset.has_row_groups(scan.splits.clone());
        let Some(stored_bytes) = dataset.stored_bytes(splits.clone()).filter(|_| applies) else {
            return Ok(None);
        };
        let is_cheap = |&split: &usize| {
            dataset.splits[split].plain && !dataset.input(split).location.is_remote()
        };
        let cheap = splits
            .clone()
            .filter(is_cheap)
            .filter_map(|split| dataset.stored_bytes(split..split + 1));
        let cheap_bytes: u64 = cheap.sum();
        let is_auto = choice == Prefilter::Auto;
        let rereads_cheaply = dataset.rules.key.is_whole_line()
            && (job.matching != Matching::Digest)
            && stored_bytes - cheap_bytes < cheap_bytes / 64;
        if is_auto && !(rereads_cheaply && cheap_bytes >= MIN_INPUT_BYTES) {
            return Ok(None);
        }

        let record_bytes = mean_record_bytes(scan)?;
        let text_bytes =
            cheap_bytes.saturating_add((stored_bytes - cheap_bytes).saturating_mul(EXPANSION));
        let records = text_bytes / record_bytes;
        let words =
            (records / 64 * SEEN_BITS.0).min(context.layout().pool_bytes as u64 * 3 / 4 / 8);
        if is_auto && (record_bytes < MIN_RECORD_BYTES || words < records / 64 * SEEN_BITS.1) {
            info!(
                "the prefilter would not pay for about {records} records of {record_bytes} bytes"
            );
            return Ok(None);
        }

        let seen = Filter::new(words as usize, &context.workspace.budget)?;
        let repeats =
            Self::new(words as usize / SEEN_PER_REPEATS, splits, &context.workspace.budget)?;
        let is_abandoned = AtomicBool::new(false);
        let new_filler = || Filler {
            seen: &seen,
            candidates: &repeats,
            may_give_up: is_auto,
            is_abandoned: &is_abandoned,
            records: 0,
            repeated: 0,
        };
        if !repeats.fill(scan, &is_abandoned, new_filler)? {
            info!("gave up the prefilter: too many records repeat, or a decoder needs its memory");
            return Ok(None);
        }
        Ok(Some(repeats))
    }

    /// Makes the pass, with a consumer from `new_filler` on each thread. Returns false if the filter is of no use.
    pub(super) fn fill<C: Consumer>(
        &self,
        scan: &Scan,
        is_abandoned: &AtomicBool,
        new_filler: impl Fn() -> C + Sync,
    ) -> Result<bool> {
        let Scan { dataset, context, .. } = scan;
        context.io.observer.start(Phase::Filter, dataset.stored_bytes(self.splits.clone()));
        let pass = Pass::of(scan, self.splits.clone(), false)?;
        context.workspace.in_parallel(|thread| {
            match make_entries(scan, &pass, thread, &mut new_filler()) {
                // A decoder needs the filters' memory.
                Err(Error::Memory { .. }) => is_abandoned.store(true, Relaxed),
                // A piece of CSV needs the one before it, whose thread has given up.
                Err(Error::Cancelled(_)) if is_abandoned.load(Relaxed) => {}
                stats => drop(stats?),
            }
            Ok(())
        })?;
        // The scan meets any bad record again, and names the first.
        Ok(!is_abandoned.load(Relaxed) && pass.check().is_ok())
    }
}

/// One thread's part in the pass.
struct Filler<'a> {
    seen: &'a Filter,
    candidates: &'a CandidateFilter,
    may_give_up: bool,
    is_abandoned: &'a AtomicBool,
    records: u64,
    repeated: u64,
}

impl Consumer for Filler<'_> {
    #[inline(always)]
    fn prefetch(&self, hash: u64) {
        self.seen.prefetch(hash);
    }

    #[inline(always)]
    fn take(&mut self, hash: u64, _: &Entry<'_>) -> Result<()> {
        self.records += 1;
        if self.seen.insert(hash) {
            self.candidates.filter.insert(hash);
            self.repeated += 1;
        }
        Ok(())
    }

    fn end_block(&mut self, split: usize, hash_sum: u64) -> Result<ControlFlow<()>> {
        self.candidates.expect_hashes(split, hash_sum);
        let in_vain = self.records >= RECORDS_BEFORE_JUDGING
            && self.repeated * RECORDS_PER_REPEAT > self.records;
        if self.may_give_up && in_vain {
            self.is_abandoned.store(true, Relaxed);
        }
        Ok(if self.is_abandoned.load(Relaxed) {
            ControlFlow::Break(())
        } else {
            ControlFlow::Continue(())
        })
    }
}
