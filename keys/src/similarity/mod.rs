//! How alike two keys are, and which keys are worth comparing. Nothing here does I/O.
//!
//! Job directories hold the hashes that are made here, so changing any hash needs a new [`KeyVersion`](crate::KeyVersion).

mod characters;
mod containment;
mod mix;
mod normalize;
mod overlap;
mod shingles;
mod signature;
mod sketch;
mod words;

use dupmill_common::error::{Error, Result};
use serde::{Deserialize, Serialize};

use crate::{KeySpec, excerpt};

pub(crate) use characters::is_written_without_spaces;
pub use containment::{Containment, count_words, read_words};
pub(crate) use mix::mix;
pub use overlap::Overlap;
pub use shingles::Shingle;
pub use signature::Bands;
use signature::Signature;
pub use sketch::{Nearest, Sketch};

/// Under `--similar`, a priority goes with each of its record's buckets, so it must be short.
pub const MAX_SIMILAR_PRIORITY_BYTES: usize = 256;

/// The warning for a job most of whose keys are too short.
pub const SHORT_KEYS_WARNING: &str = "most keys have fewer words than a shingle, and such a key is similar only to one with the same words; \
    to find near duplicates among names or titles, compare characters with --shingle 3c";

/// What is wrong with a value of `--keep` that makes this `priority`, if anything.
pub fn long_priority_problem(priority: &[u8]) -> Option<&'static str> {
    let is_too_long = priority.len() > MAX_SIMILAR_PRIORITY_BYTES;
    is_too_long.then_some("is too long for --similar, which takes about 250 bytes")
}

/// `--similar` and `--shingle`, checked.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Similar {
    /// The bits of the threshold, which JSON would round as a number.
    threshold_bits: u64,
    pub shingle: Shingle,
}

impl Similar {
    /// Refuses a `threshold` or a `shingle` that is out of range.
    pub fn new(threshold: f64, shingle: Option<&str>) -> Result<Self> {
        if !(0.5..=1.0).contains(&threshold) {
            let message =
                format!("--similar {threshold}: give a number from 0.5 to 1, such as 0.8");
            return Err(Error::Usage(message));
        }
        let parse = |typed: &str| {
            Shingle::parse(typed).ok_or_else(|| {
                Error::Usage(format!(
                    "--shingle {}: give a number of words, such as 5, or of characters, such as 3c, from 1 to {}",
                    excerpt(typed.as_bytes()),
                    Shingle::MAX_LENGTH
                ))
            })
        };
        let shingle = shingle.map(parse).transpose()?.unwrap_or_default();
        Ok(Self { threshold_bits: threshold.to_bits(), shingle })
    }

    /// Whether [`new`](Self::new) could have made it. Settings that a peer has sent may be anything.
    pub fn is_valid(self) -> bool {
        Self::new(self.threshold(), None).is_ok() && self.shingle.is_valid()
    }

    /// The options that ask for it, as they are typed.
    pub fn flags(self) -> String {
        format!("--similar {} --shingle {}", self.threshold(), self.shingle.typed())
    }

    /// The least similarity at which a record is dropped.
    pub fn threshold(self) -> f64 {
        f64::from_bits(self.threshold_bits)
    }

    /// Gives `take` the buckets of `key`, by the `bands` of the threshold. Returns its number of shingles, repeats included.
    /// Keys of different scopes share no bucket.
    pub fn each_bucket(
        self,
        (key, spec): (&[u8], &KeySpec),
        bands: Bands,
        take: impl FnMut(u64) -> Result<()>,
    ) -> Result<u64> {
        let (mut signature, mut shingles) = (Signature::default(), 0);
        self.shingle.hash_all(key, spec, |hashes| {
            signature.add(hashes);
            shingles += hashes.len() as u64;
        });
        let count = match shingles {
            0 => 0,
            // Keys with the same shingles agree on every band, so one band finds them all.
            _ if self.needs_same_shingles(shingles) => 1,
            _ => usize::MAX,
        };
        let scope = shingles::hash_bytes(0, spec.scope_of(key));
        bands.buckets(&signature).take(count).map(|bucket| bucket ^ scope).try_for_each(take)?;
        Ok(shingles)
    }

    /// Whether a key with at most this many `shingles` is similar only to keys with the very same ones.
    fn needs_same_shingles(self, shingles: u64) -> bool {
        (shingles as f64 / (shingles + 1) as f64) < self.threshold()
    }

    /// Whether to warn that a key has fewer words than a shingle. At a threshold of 1, shorter shingles find no more.
    pub fn is_short(self, key: &[u8], spec: &KeySpec) -> bool {
        self.threshold() < 1.0 && self.shingle.has_more_words_than(key, spec)
    }
}
