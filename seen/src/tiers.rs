//! Which runs are worth merging. A merge takes one run and all that are newer.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use crate::moment::Moment;
use crate::run::{KeyRun, RunSummary};

/// This many runs of one size are merged. So a key is rewritten once each time the set grows by this factor.
const TIER_RUNS: u64 = 8;
/// Runs that are together no larger than this are not worth keeping apart.
const SMALL_BYTES: u64 = 256 << 10;
/// A run is written with a page for each of a job's partitions. If a page has less than this below it, the tree takes over 1%.
const LEAST_PAGE_BYTES: u64 = 12 << 10;

/// The index of the oldest run that is due to be merged.
pub fn first_to_merge(runs: &[Arc<KeyRun>], expiry_time: Moment) -> Option<usize> {
    let (mut first, mut newer_bytes, mut keys, mut useless_keys) = (None, 0, 0, 0);
    for (number, run) in runs.iter().map(|run| &run.summary).enumerate().rev() {
        keys += run.keys;
        useless_keys += run.renewed.load(Relaxed).max(expired_keys(run, expiry_time));
        let fills_tier = newer_bytes >= (TIER_RUNS - 1) * run.bytes;
        let is_small = newer_bytes > 0 && newer_bytes + run.bytes <= SMALL_BYTES;
        let is_scattered = run.bytes < (run.pages() - 1) * LEAST_PAGE_BYTES;
        if fills_tier || is_small || is_scattered || 2 * useless_keys >= keys {
            first = Some(number);
        }
        newer_bytes += run.bytes;
    }
    first
}

/// Estimates a run's expired keys, assuming that their times are evenly spread.
fn expired_keys(run: &RunSummary, expiry_time: Moment) -> u64 {
    let span = run.newest.since(run.oldest).as_millis().max(1);
    (u128::from(run.keys) * expiry_time.since(run.oldest).as_millis().min(span) / span) as u64
}
