//! Gathers the summaries of one pass, and checks them against those of an earlier pass.

use std::sync::{Arc, Mutex};

use dupmill_common::error::Result;
use dupmill_common::threads::lock;
use dupmill_keys::CsvLayout;

use super::{Dataset, ReadPass, SplitSummary};

/// The summaries of the splits that one pass reads, as its threads add to them.
pub(super) struct Summaries<'a> {
    dataset: &'a Dataset,
    first_split: usize,
    chunk_bytes: u64,
    state: Mutex<State>,
}

struct State {
    summaries: Vec<SplitSummary>,
    /// The CSV layout that was seen last. Thousands of files may have one long header, so they share it.
    layout: Option<Arc<CsvLayout>>,
}

impl<'a> Summaries<'a> {
    pub fn new(ReadPass { dataset, context, splits, .. }: &ReadPass<'a>) -> Self {
        let state = State { summaries: vec![SplitSummary::default(); splits.len()], layout: None };
        let chunk_bytes = context.layout().chunk_bytes as u64;
        Self { dataset, first_split: splits.start, chunk_bytes, state: state.into() }
    }

    /// Adds what was found in a `part` of `split`.
    pub fn add(&self, split: usize, mut part: SplitSummary) {
        let State { summaries, layout } = &mut *lock(&self.state);
        if part.csv == *layout {
            part.csv = layout.clone();
        } else if part.csv.is_some() {
            *layout = part.csv.clone();
        }
        summaries[split - self.first_split].absorb(part);
    }

    /// Takes them all. Fails if a split's text was not as `earlier` says.
    pub fn finish(&self, earlier: &[SplitSummary]) -> Result<Vec<SplitSummary>> {
        let mut summaries = std::mem::take(&mut lock(&self.state).summaries);
        for (summary, split) in summaries.iter_mut().zip(&self.dataset.splits[self.first_split..]) {
            if let Some(groups) = split.row_groups {
                (summary.bytes, summary.lines) = (groups.stored_bytes, split.end - split.start);
                summary.records =
                    if self.dataset.rules.numbers_records { summary.lines } else { 0 };
            }
            // The checksums in job directories have text of unknown length end in a short chunk, even an empty one.
            if !split.plain && summary.bytes.is_multiple_of(self.chunk_bytes) {
                summary.add_to_checksum(&[], summary.bytes);
            }
        }
        let differs = |(now, then): (&SplitSummary, &SplitSummary)| {
            (now.checksum, now.bytes) != (then.checksum, then.bytes)
        };
        match summaries.iter().zip(earlier).position(differs) {
            Some(index) => Err(self.dataset.input(self.first_split + index).changed()),
            None => Ok(summaries),
        }
    }
}
