//! The similarity of two keys, from their sorted sets of shingles.

use super::shingles::text_of;
use crate::KeyVersion;

/// A shingle's hash, little-endian.
type Hash = [u8; 8];

/// Compares a whole set of shingles with another set, which arrives in pieces. Two keys are as similar as their least
/// similar pair of texts.
#[derive(Clone, Copy, Debug)]
pub struct Overlap {
    version: KeyVersion,
    /// The text that the other set has reached.
    text: Option<u64>,
    /// How far the whole set has been read, and where the current text's shingles end in the whole set.
    passed: usize,
    end: usize,
    /// The number of the current text's shingles in both sets together, and the number that the sets share.
    total: u64,
    shared: u64,
    least_similarity: f64,
}

impl Overlap {
    pub fn new(version: KeyVersion) -> Self {
        Self { version, text: None, passed: 0, end: 0, total: 0, shared: 0, least_similarity: 1.0 }
    }

    /// Takes the next `piece` of the other set.
    pub fn add(&mut self, whole: &[Hash], mut piece: &[Hash]) {
        let version = self.version;
        let text_of = |hash: &Hash| text_of(u64::from_le_bytes(*hash), version);
        while let Some(text) = piece.first().map(text_of) {
            if self.text != Some(text) {
                self.least_similarity = self.similarity();
                self.passed = whole.partition_point(|hash| text_of(hash) < text);
                self.end = whole.partition_point(|hash| text_of(hash) <= text);
                (self.text, self.total, self.shared) =
                    (Some(text), (self.end - self.passed) as u64, 0);
            }
            let theirs;
            (theirs, piece) = piece.split_at(piece.partition_point(|hash| text_of(hash) == text));
            let (ours, mut own, mut other, mut shared) = (&whole[..self.end], self.passed, 0, 0);
            while let (Some(ours), Some(theirs)) = (ours.get(own), theirs.get(other)) {
                let (ours, theirs) = (u64::from_le_bytes(*ours), u64::from_le_bytes(*theirs));
                shared += u64::from(ours == theirs);
                own += usize::from(ours <= theirs);
                other += usize::from(ours >= theirs);
            }
            (self.passed, self.shared, self.total) =
                (own, self.shared + shared, self.total + theirs.len() as u64);
        }
    }

    /// The least Jaccard index of the texts so far. Keys of different shapes share no shingle, so their similarity is 0.
    pub fn similarity(&self) -> f64 {
        match self.text {
            Some(_) => {
                self.least_similarity.min(self.shared as f64 / (self.total - self.shared) as f64)
            }
            None => 1.0,
        }
    }
}
