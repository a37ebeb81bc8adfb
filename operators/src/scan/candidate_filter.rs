//! What a prefilter has found: a Bloom filter of the keys that must be counted.

use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use dupmill_common::error::Result;
use dupmill_common::index_list::IndexList;
use dupmill_common::memory::Budget;
use dupmill_formats::input::Dataset;

use crate::filter::Filter;

/// The keys that may repeat, or the keys that a list may hold.
pub struct CandidateFilter {
    pub(super) filter: Filter,
    /// The splits that the pass read.
    pub(super) splits: Range<usize>,
    /// For each of them, the sum of the hashes that it found, less those that the scan has found.
    unmatched: Vec<AtomicU64>,
}

impl CandidateFilter {
    /// An empty filter of this many `words`, for a pass over `splits`.
    pub(super) fn new(words: usize, splits: Range<usize>, budget: &Arc<Budget>) -> Result<Self> {
        let unmatched = splits.clone().map(|_| AtomicU64::new(0)).collect();
        Ok(Self { filter: Filter::new(words, budget)?, splits, unmatched })
    }

    /// Notes that the pass has found keys in `split` whose hashes add up to `hash_sum`.
    pub(super) fn expect_hashes(&self, split: usize, hash_sum: u64) {
        self.unmatched[split - self.splits.start].fetch_add(hash_sum, Relaxed);
    }

    /// Notes that the scan has found keys in `split` whose hashes add up to `hash_sum`.
    pub fn match_hashes(&self, split: usize, hash_sum: u64) {
        if self.splits.contains(&split) {
            self.unmatched[split - self.splits.start].fetch_sub(hash_sum, Relaxed);
        }
    }

    /// Fails unless the scan has found the keys that the pass did. Otherwise the filter proves nothing.
    pub fn check(&self, dataset: &Dataset) -> Result<()> {
        match self.splits.clone().zip(&self.unmatched).find(|(_, sum)| sum.load(Relaxed) != 0) {
            Some((split, _)) => Err(dataset.input(split).changed()),
            None => Ok(()),
        }
    }

    /// Says that `hash` is about to be looked up.
    #[inline(always)]
    pub fn prefetch(&self, hash: u64) {
        self.filter.prefetch(hash);
    }

    /// The indexes of those `hashes` that it [may hold](Self::may_hold).
    #[inline(always)]
    pub fn select(&self, hashes: &[u64]) -> IndexList {
        let mut held = IndexList::empty();
        for (index, &hash) in hashes.iter().enumerate() {
            held.push_if(self.may_hold(hash), index);
        }
        held
    }

    /// False only for a key that need not be counted.
    #[inline(always)]
    pub fn may_hold(&self, hash: u64) -> bool {
        self.filter.may_hold(hash)
    }
}
