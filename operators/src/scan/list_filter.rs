//! A first pass over the lists alone, so that the scan can set aside each record whose key is in no list.
//!
//! A small list then costs a lookup in a Bloom filter for each record, and only the records that pass are stored.

use std::ops::{ControlFlow, Range};
use std::sync::atomic::AtomicBool;

use dupmill_common::entries::Entry;
use dupmill_common::error::Result;

use super::Scan;
use super::candidate_filter::CandidateFilter;
use super::consumer::Consumer;
use super::prefilter::Prefilter;
use super::sample::EXPANSION;

/// The pass reads the lists once more, which pays only if the inputs are this many times as large.
const LEAST_INPUT_RATIO: u64 = 2;
/// Each word of the filter is for so much of the lists' text. Keys of 8 bytes get 16 bits each.
const TEXT_BYTES_PER_WORD: u64 = 32;

impl CandidateFilter {
    /// An empty filter for the keys of the `lists`, which are files.
    pub(super) fn for_lists(scan: &Scan, lists: Range<usize>) -> Result<Self> {
        let Scan { dataset, context, .. } = *scan;
        let is_plain = dataset.splits[lists.clone()].iter().all(|split| split.plain);
        let list_bytes = dataset.stored_bytes(lists.clone()).expect("they are files");
        let text_bytes = list_bytes.saturating_mul(if is_plain { 1 } else { EXPANSION });
        let words = (text_bytes / TEXT_BYTES_PER_WORD).min(context.layout().pool_bytes as u64 / 64);
        Self::new(words as usize, lists, &context.workspace.budget)
    }

    /// The keys that a list may hold, if the lists can be read twice and `choice` allows.
    pub fn of_lists(scan: &Scan, choice: Prefilter) -> Result<Option<Self>> {
        let Scan { dataset, context, .. } = *scan;
        let inputs = dataset.counted(scan.splits.clone());
        let lists = inputs.end..scan.splits.end;
        let is_file = |split| {
            let list = dataset.input(split);
            list.is_rereadable() && dataset.files.store_of(list).is_none()
        };
        let Some(list_bytes) = dataset.stored_bytes(lists.clone()) else { return Ok(None) };
        let is_wanted = match choice {
            Prefilter::Auto => dataset
                .stored_bytes(inputs)
                .is_none_or(|input_bytes| input_bytes / LEAST_INPUT_RATIO >= list_bytes),
            Prefilter::On => true,
            Prefilter::Off => false,
        };
        if !(is_wanted && lists.clone().all(is_file) && dataset.try_to_find_table(&context.io)?) {
            return Ok(None);
        }

        let candidates = Self::for_lists(scan, lists)?;
        if !candidates.fill(scan, &AtomicBool::new(false), || ListFiller(&candidates))? {
            return Ok(None);
        }
        context.io.observer.took_shortcut("list filter");
        Ok(Some(candidates))
    }
}

/// One thread's part in the pass.
struct ListFiller<'a>(&'a CandidateFilter);

impl Consumer for ListFiller<'_> {
    fn prefetch(&self, hash: u64) {
        self.0.prefetch(hash);
    }

    fn take(&mut self, hash: u64, _: &Entry<'_>) -> Result<()> {
        self.0.filter.insert(hash);
        Ok(())
    }

    fn end_block(&mut self, split: usize, hash_sum: u64) -> Result<ControlFlow<()>> {
        self.0.expect_hashes(split, hash_sum);
        Ok(ControlFlow::Continue(()))
    }
}
