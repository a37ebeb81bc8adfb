//! The prefilter of `strip`: a first pass that finds the anchors which occur once, and how much the others will take.
//!
//! Stretches of runs overlap, so they take about four times their text. A thread combines the copies of a stretch that
//! it meets often. If the rest would still take too much temp space, the job is done in rounds.

use std::ops::ControlFlow;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};

use dupmill_common::entries::Entry;
use dupmill_common::error::Result;
use dupmill_keys::has_compression_ending;
use dupmill_keys::passages::{Anchors, Passage};
use tracing::info;

use super::Scan;
use super::candidate_filter::CandidateFilter;
use super::consumer::Consumer;
use super::prefilter::{Prefilter, SEEN_BITS};
use super::sample::EXPANSION;
use crate::filter::Filter;

/// Guesses at the length of a word with its space, and of a line.
const WORD_BYTES: u64 = 6;
const LINE_BYTES: u64 = 32;
/// How many times the text the stretches of one round may take. The cuts need some space too.
const ROUND_SHARE: f64 = 1.5;
const MAX_ROUNDS: usize = 4;
/// This many recent anchors of a thread are remembered, to guess which of its stretches it will combine.
const RECENT_ANCHORS: usize = 1024;

impl Scan<'_> {
    /// Makes the pass for a job on `passage`, if the inputs can be read again and `choice` allows.
    /// `Auto` makes it only for runs whose stretches would be spilled.
    pub fn filter_anchors(&mut self, passage: Passage, choice: Prefilter) -> Result<()> {
        let (budget, pool_bytes) =
            (&self.context.workspace.budget, self.context.layout().pool_bytes as u64);
        let Some(text_bytes) =
            self.splits.clone().map(|it| self.text_bytes(it)).sum::<Option<u64>>()
        else {
            return Ok(());
        };
        let (bytes_per_anchor, would_spill) = match passage {
            Passage::Words(words) => {
                let words_per_anchor = (words + 2 - Anchors::first_length(words)) as u64 / 2;
                (WORD_BYTES * words_per_anchor, text_bytes > pool_bytes / 4)
            }
            Passage::Line | Passage::Paragraph => (LINE_BYTES, false),
        };
        if choice == Prefilter::Off || (choice == Prefilter::Auto && !would_spill) {
            return Ok(());
        }

        // A third of the pool is left for long texts. Even a crowded filter spares some of the spill.
        let words =
            (text_bytes / bytes_per_anchor / 64 * SEEN_BITS.0).min(pool_bytes / 2 / 8) as usize;
        let seen = &Filter::new(words, budget)?;
        let repeats = CandidateFilter::new(words / 3, self.splits.clone(), budget)?;
        let stored_bytes = &AtomicU64::new(0);
        let new_filler = || AnchorFiller {
            seen,
            repeats: &repeats,
            recent: vec![0; RECENT_ANCHORS],
            own_bytes: 0,
            stored_bytes,
        };
        if !repeats.fill(self, &AtomicBool::new(false), new_filler)? {
            return Ok(());
        }
        let round_bytes = ROUND_SHARE * text_bytes as f64 + pool_bytes as f64 / 2.0;
        self.rounds = ((stored_bytes.load(Relaxed) as f64 / round_bytes).ceil() as usize)
            .clamp(1, MAX_ROUNDS);
        info!(
            "about {} bytes of text may repeat, and are compared in {} round(s)",
            stored_bytes.load(Relaxed),
            self.rounds
        );
        self.candidates = Some(repeats);
        Ok(())
    }

    /// About how much text a split has, unless it is a pipe.
    fn text_bytes(&self, split: usize) -> Option<u64> {
        let Self { dataset, .. } = self;
        let is_packed = dataset.has_row_groups(split..split + 1)
            || has_compression_ending(&dataset.input(split).name);
        Some(dataset.stored_bytes(split..split + 1)?.saturating_mul(if is_packed {
            EXPANSION
        } else {
            1
        }))
    }
}

/// One thread's part in the pass.
struct AnchorFiller<'a> {
    seen: &'a Filter,
    repeats: &'a CandidateFilter,
    recent: Vec<u64>,
    /// About how much the scan will store for the current block, and for all earlier blocks of all threads.
    own_bytes: u64,
    stored_bytes: &'a AtomicU64,
}

impl Consumer for AnchorFiller<'_> {
    fn prefetch(&self, _hash: u64) {}

    #[inline(always)]
    fn take(&mut self, hash: u64, entry: &Entry<'_>) -> Result<()> {
        if self.seen.insert(hash) {
            // The first repeat of an anchor shows that its first copy is stored too.
            let copies = if self.repeats.filter.insert(hash) { 1 } else { 2 };
            let is_recent =
                std::mem::replace(&mut self.recent[hash as usize % RECENT_ANCHORS], hash) == hash;
            self.own_bytes +=
                if is_recent { entry.priority.len() } else { copies * entry.room_bytes() } as u64;
        }
        Ok(())
    }

    fn end_block(&mut self, split: usize, hash_sum: u64) -> Result<ControlFlow<()>> {
        self.repeats.expect_hashes(split, hash_sum);
        self.stored_bytes.fetch_add(std::mem::take(&mut self.own_bytes), Relaxed);
        Ok(ControlFlow::Continue(()))
    }
}
