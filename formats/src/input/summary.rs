//! What reading a split found out about it.

use std::ops::Range;
use std::sync::{Arc, Mutex};

use dupmill_common::error::Result;
use dupmill_common::threads::lock;
use dupmill_keys::CsvLayout;
use rapidhash::v3::{RapidSecrets, rapidhash_v3_inline};
use serde::{Deserialize, Serialize};

use super::Dataset;
use crate::context::IoContext;

/// What is known of a split once it has been read. The parts of a split add up, in any order.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct SplitSummary {
    /// A checksum of its text, which every later read must match.
    #[serde(rename = "digest")]
    pub checksum: u64,
    /// The length of its text.
    pub bytes: u64,
    /// How many terminators it holds, if it was read in sequence.
    pub lines: u64,
    /// It starts with a byte-order mark.
    #[serde(rename = "marked")]
    pub has_bom: bool,
    /// How its first record ends, if it starts an input whose layout is kept.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub line_end: Option<LineEnd>,
    /// The WHATWG name of the encoding that it was converted from, if any.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub encoding: Option<String>,
    /// Its header and separator.
    pub csv: Option<Arc<CsvLayout>>,
    /// The memory that its decoder takes.
    #[serde(default = "unknown_bytes")]
    pub decoder_bytes: usize,
}

/// Older job directories do not store it, and their decoders may have any size.
fn unknown_bytes() -> usize {
    usize::MAX
}

/// What ends the lines of a file.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum LineEnd {
    Lf,
    CrLf,
    Cr,
}

impl SplitSummary {
    /// Adds the text that was found at `offset`.
    pub(super) fn add_to_checksum(&mut self, text: &[u8], offset: u64) {
        let checksum =
            rapidhash_v3_inline::<true, false, false>(text, &RapidSecrets::seed_cpp(offset));
        self.checksum = self.checksum.wrapping_add(checksum);
    }

    /// Adds that of another part of the same split.
    fn absorb(&mut self, part: Self) {
        self.checksum = self.checksum.wrapping_add(part.checksum);
        self.bytes += part.bytes;
        self.lines += part.lines;
        self.has_bom |= part.has_bom;
        self.line_end = self.line_end.or(part.line_end);
        self.encoding = self.encoding.take().or(part.encoding);
        self.decoder_bytes = self.decoder_bytes.max(part.decoder_bytes);
        self.csv = self.csv.take().or(part.csv);
    }
}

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
    pub fn new(dataset: &'a Dataset, context: &IoContext, splits: Range<usize>) -> Self {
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
