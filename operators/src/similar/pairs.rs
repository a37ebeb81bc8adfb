//! What the report shows of the matches: how many there are in each tenth of the range, and a few samples.

use dupmill_common::error::Result;
use serde::{Deserialize, Serialize};

use super::message::{Source, fixed_hasher, misdirected};

/// How much of a key the report shows.
pub const EXCERPT_BYTES: usize = 4000;
/// The range from the threshold to 1 is cut into this many parts.
pub const TENTHS: usize = 10;
const SAMPLES_PER_TENTH: usize = 3;

/// A kept or excluded key, and one that was dropped for it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Pair {
    /// Whether a text is cut, and a hash. The pairs with the least lots become the samples, so that all threads and tasks choose alike.
    lot: (bool, u64),
    /// In thousandths, rounded down.
    pub similarity: u32,
    pub sides: [Side; 2],
}

/// One key of a [`Pair`].
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Side {
    /// The record's position, unless the document is in a list or a seen store.
    pub position: Option<u64>,
    pub text: String,
    pub is_cut: bool,
}

/// For each tenth of the range from the threshold to 1, the number of matches and their samples.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Pairs(pub [(u64, Vec<Pair>); TENTHS]);

impl Pairs {
    /// Takes a match. Each of its `sides` is a rank and an excerpt.
    pub(super) fn add(&mut self, similarity: f64, threshold: f64, sides: [(&[u8], &[u8]); 2]) {
        // Rounding must not put 0.9 below the tenth that starts there. A threshold of 1 has only the last.
        let tenth = TENTHS as f64 * (similarity - threshold) / (1.0 - threshold) + 1e-9;
        let (count, samples) = &mut self.0[tenth.min(TENTHS as f64 - 1.0) as usize];
        *count += 1;
        let is_cut = |excerpt: &[u8]| excerpt.len() > EXCERPT_BYTES;
        let lot =
            (sides.iter().any(|(_, excerpt)| is_cut(excerpt)), fixed_hasher().hash(sides[1].0));
        if samples.get(SAMPLES_PER_TENTH - 1).is_none_or(|last| lot < last.lot) {
            let sides = sides.map(|(rank, excerpt)| {
                let mut text = String::from_utf8_lossy(excerpt).into_owned();
                if is_cut(excerpt) {
                    text.pop();
                }
                Side { position: Source::of(rank).position(), text, is_cut: is_cut(excerpt) }
            });
            admit(samples, [Pair { lot, similarity: (similarity * 1000.0 + 1e-9) as u32, sides }]);
        }
    }

    /// Adds the matches of another thread or task.
    pub fn absorb(&mut self, other: Self) {
        for ((count, samples), (more, others)) in self.0.iter_mut().zip(other.0) {
            *count += more;
            admit(samples, others);
        }
    }

    /// Adds a part that [`Self::into_json_parts`] made.
    pub fn absorb_json(&mut self, part: &[u8]) -> Result<()> {
        serde_json::from_slice(part).map(|part| self.absorb(part)).map_err(|_| misdirected())
    }

    /// Keeps the counts, and drops each sample that an `earlier` sample beats. `earlier` gains the other samples.
    pub(super) fn without_hopeless(mut self, earlier: &mut Self) -> Self {
        for ((_, samples), (_, best)) in self.0.iter_mut().zip(&mut earlier.0) {
            admit(best, samples.clone());
            samples.retain(|sample| best.contains(sample));
        }
        self
    }

    /// Parts that add up to these matches. A part has one sample at most, so no entry is much longer than two excerpts.
    pub(super) fn into_json_parts(self) -> impl Iterator<Item = Vec<u8>> {
        let json = |tenth: usize, count, samples| {
            let mut part = Self::default();
            part.0[tenth] = (count, samples);
            serde_json::to_vec(&part).expect("it is plain data")
        };
        self.0.into_iter().enumerate().flat_map(move |(tenth, (count, samples))| {
            let samples = samples.into_iter().map(move |sample| json(tenth, 0, vec![sample]));
            samples.chain((count > 0).then(|| json(tenth, count, Vec::new())))
        })
    }
}

fn admit(samples: &mut Vec<Pair>, others: impl IntoIterator<Item = Pair>) {
    samples.extend(others);
    samples.sort_unstable_by_key(|pair| pair.lot);
    samples.truncate(SAMPLES_PER_TENTH);
}
