//! Sketches, which pick out of many keys the few that are worth comparing with one key.
//!
//! Each shingle flips one of 512 bits. So two sketches differ in no more bits than their keys differ in shingles.

use crate::vectors::{Kernel, Vectors};

const WORDS: usize = 8;
const BITS: u64 = 64 * WORDS as u64;
/// More shingles would make every two sketches differ in half their bits. So a larger set is sampled.
const MAX_SAMPLE: usize = 512;

/// The bits of one set of shingles, and then its size.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Sketch(pub [u64; Self::NUMBERS]);

impl Sketch {
    pub const NUMBERS: usize = WORDS + 1;

    /// The sketch of a `set` of little-endian hashes.
    pub fn of(set: &[[u8; 8]]) -> Self {
        let keep_least = |sample: &mut Vec<u64>| {
            let least_left_out = *sample.select_nth_unstable(MAX_SAMPLE).1;
            sample.truncate(MAX_SAMPLE);
            least_left_out
        };
        let (mut sample, mut cutoff) = (Vec::with_capacity(2 * MAX_SAMPLE), u64::MAX);
        // The top bits of a hash are the number of its text, and must not decide what is sampled.
        for turned in set.iter().map(|hash| u64::from_le_bytes(*hash).rotate_left(32)) {
            if turned <= cutoff {
                sample.push(turned);
                if sample.len() == 2 * MAX_SAMPLE {
                    cutoff = keep_least(&mut sample);
                }
            }
        }
        if sample.len() > MAX_SAMPLE {
            keep_least(&mut sample);
        }
        let mut numbers = [0; Self::NUMBERS];
        for bit in sample.into_iter().map(|turned| turned % BITS) {
            numbers[bit as usize / 64] ^= 1 << (bit % 64);
        }
        numbers[WORDS] = set.len() as u64;
        Self(numbers)
    }

    /// False only if the two sets are less similar than `threshold`.
    pub fn may_match(&self, other: &Self, threshold: f64) -> bool {
        let (smaller, larger) = (self.size().min(other.size()), self.size().max(other.size()));
        smaller as f64 / larger as f64 >= threshold
            && self.distance(other) <= max_distance(smaller, larger, threshold)
    }

    fn size(&self) -> u64 {
        self.0[WORDS]
    }

    #[inline(always)]
    fn distance(&self, other: &Self) -> u64 {
        (0..WORDS).map(|word| u64::from((self.0[word] ^ other.0[word]).count_ones())).sum()
    }
}

/// The most bits in which the sketches of two sets of these sizes differ, if the sets are as similar as `threshold`.
fn max_distance(one: u64, other: u64, threshold: f64) -> u64 {
    const ROUNDING: f64 = 1e-6;
    let unshared = (one + other) as f64 * (1.0 - threshold) / (1.0 + threshold) + ROUNDING;
    // Each extra shingle of the larger set can also push a shared one out of its sample.
    let pushed_out = if one.max(other) > MAX_SAMPLE as u64 { one.abs_diff(other) } else { 0 };
    unshared as u64 + pushed_out
}

/// Finds the sketches that are nearest to one sketch, among those whose keys may be similar enough to its key.
pub struct Nearest {
    own: Sketch,
    threshold: f64,
    max_found: usize,
    /// No sketch at this distance or more is wanted.
    too_far: u64,
    /// Distances and names, nearest first. Of equally near sketches, the first to be seen stay.
    found: Vec<(u64, u64)>,
}

impl Nearest {
    pub fn new(own: Sketch, threshold: f64, max_found: usize) -> Self {
        let largest_match = (own.size() as f64 / threshold).ceil() as u64;
        let too_far = max_distance(own.size(), largest_match, threshold) + 1;
        Self { own, threshold, max_found, too_far, found: Vec::new() }
    }

    /// Looks through `others`, each of which has a number for a name.
    pub fn search(&mut self, others: &[(Sketch, u64)]) {
        Search { nearest: self, others }.run_fastest();
    }

    /// The names of the sketches that were found, nearest first.
    pub fn names(&self) -> impl Iterator<Item = u64> {
        self.found.iter().map(|&(_, name)| name)
    }

    #[cold]
    fn consider(&mut self, distance: u64, other: &Sketch, name: u64) {
        if !self.own.may_match(other, self.threshold) {
            return;
        }
        let at = self.found.partition_point(|&(nearer, _)| nearer <= distance);
        self.found.insert(at, (distance, name));
        self.found.truncate(self.max_found);
        if self.found.len() == self.max_found {
            self.too_far = self.found.last().map_or(0, |&(farthest, _)| farthest);
        }
    }
}

struct Search<'a> {
    nearest: &'a mut Nearest,
    others: &'a [(Sketch, u64)],
}

impl Kernel for Search<'_> {
    type Output = ();

    /// This kernel uses no masks. It is a kernel so that the processor may count the bits.
    #[inline(always)]
    fn run(self, _: impl Vectors) {
        let own = self.nearest.own;
        for (other, name) in self.others {
            let distance = own.distance(other);
            if distance < self.nearest.too_far {
                self.nearest.consider(distance, other, *name);
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::super::mix::mix;
    use super::*;

    fn sketch(numbers: std::ops::Range<u64>) -> Sketch {
        Sketch::of(&Vec::from_iter(numbers.map(|number| mix(number).to_le_bytes())))
    }

    #[test]
    fn the_nearest_come_first_and_unlike_sets_are_ruled_out() {
        let mut nearest = Nearest::new(sketch(0..150), 0.8, 5);
        nearest.search(&[40, 10, 150, 1].map(|start| (sketch(start..start + 150), start)));
        assert_eq!(Vec::from_iter(nearest.names()), [1, 10]);
    }

    #[test]
    fn a_match_at_the_threshold_is_never_ruled_out() {
        for shared in [4, 20, 146, 500, 512, 520, 3000] {
            for (before, after) in [(0, 0), (0, 1), (1, 0), (2, 2), (0, 4), (4, 0)] {
                let (before, after) = (before * shared / 4, after * shared / 4);
                let all = before + shared + after;
                let threshold = shared as f64 / all as f64;
                let mut nearest = Nearest::new(sketch(0..before + shared), threshold, 1);
                nearest.search(&[(sketch(before..all), 2)]);
                assert_eq!(Vec::from_iter(nearest.names()), [2], "{before} {shared} {after}");
            }
        }
    }
}
