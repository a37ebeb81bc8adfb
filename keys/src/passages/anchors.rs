//! Groups the passages of a text into stretches, so that far fewer entries than words are routed.
//!
//! A passage's *anchor* is the least hash among its shorter runs of a fixed length; of equal hashes, the leftmost counts.
//! So equal passages have equal anchors. Neighbouring passages mostly share their anchor, and then form one *stretch*.
//! The passages of a stretch all differ, since each has the anchor at another place.

use dupmill_common::error::Result;

use crate::word_buffer::{RunLength, WordBuffer};

/// While anchors are chosen, the lowest bits of a hash give way to the number of its run.
const NUMBER_BITS: u32 = 16;

/// Consecutive passages of one text.
#[derive(Clone, Copy)]
pub struct Stretch<'a> {
    /// A hash that equal passages share.
    pub anchor: u64,
    /// The number of its first unit in the text.
    pub first_unit: u32,
    pub passages: u32,
    /// A line or paragraph as it is compared, or words as a [`WordBuffer`] spells them.
    pub text: &'a [u8],
}

/// Finds the stretches of passages of one length.
pub struct Anchors {
    passage_words: usize,
    anchor: RunLength,
    /// For each run, its hash and number, and later the least of those from that run to the end of its block.
    least_ahead: Vec<u64>,
    /// The least from the start of its block to the run. A block has as many runs as a passage.
    least_behind: Vec<u64>,
}

impl Anchors {
    /// The length of the anchors by which a text is first split.
    pub fn first_length(passage_words: usize) -> usize {
        (passage_words / 4).max(4)
    }

    /// The lengths to try after that. Longer anchors make more stretches, but fewer different passages share one.
    /// With the last length, only equal passages do.
    pub fn longer_lengths(passage_words: usize) -> impl Iterator<Item = usize> {
        let gap = passage_words.saturating_sub(Self::first_length(passage_words));
        (1..=gap.max(1).ilog2() + 1).map(move |halvings| passage_words - (gap >> halvings))
    }

    pub fn new(passage_words: usize, anchor_words: usize) -> Self {
        let (least_ahead, least_behind) = Default::default();
        Self { passage_words, anchor: RunLength::new(anchor_words), least_ahead, least_behind }
    }

    /// Gives `take` the stretches of `words`, which are those of a text from `first_unit` on. Unless the text
    /// `has_ended`, the last stretch is held back. Returns how many of the words are no longer needed.
    pub fn find(
        &mut self,
        words: &WordBuffer,
        first_unit: u32,
        has_ended: bool,
        take: &mut dyn FnMut(Stretch) -> Result<()>,
    ) -> Result<usize> {
        let Self { passage_words, anchor, .. } = *self;
        let Some(last_passage) = words.count().checked_sub(passage_words) else { return Ok(0) };
        let runs_per_passage = passage_words - anchor.words + 1;
        self.find_least(words, runs_per_passage);
        let ends = &self.least_behind[runs_per_passage - 1..];
        let mut anchors =
            self.least_ahead.iter().zip(ends).map(|(ahead, behind)| ahead.min(behind));
        let (mut first, mut current) = (0, *anchors.next().expect("there is a passage"));
        let mut give = |first: usize, end: usize, least: u64| {
            take(Stretch {
                anchor: words.hash(least as usize % (1 << NUMBER_BITS), anchor),
                first_unit: first_unit + first as u32,
                passages: (end - first) as u32,
                text: words.text(first..end + passage_words - 1),
            })
        };
        for (passage, &least) in (1..).zip(anchors) {
            if least != current {
                give(first, passage, current)?;
                (first, current) = (passage, least);
            }
        }
        if has_ended {
            give(first, last_passage + 1, current)?;
        }
        Ok(first)
    }

    /// A passage's runs are the end of one block and the start of the next. So two lookups give its least, without a branch.
    fn find_least(&mut self, words: &WordBuffer, block_runs: usize) {
        let runs = words.count() - self.anchor.words + 1;
        assert!(runs <= 1 << NUMBER_BITS, "words come in small batches");
        let numbered =
            |run| words.hash(run, self.anchor) >> NUMBER_BITS << NUMBER_BITS | run as u64;
        self.least_ahead.clear();
        self.least_ahead.extend((0..runs).map(numbered));
        self.least_behind.clone_from(&self.least_ahead);
        let keep_least = |least: u64, own: &mut u64| {
            *own = least.min(*own);
            *own
        };
        let blocks = self.least_ahead.chunks_mut(block_runs);
        for (ahead, behind) in blocks.zip(self.least_behind.chunks_mut(block_runs)) {
            ahead.iter_mut().rfold(u64::MAX, keep_least);
            behind.iter_mut().fold(u64::MAX, keep_least);
        }
    }
}
