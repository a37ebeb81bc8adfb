//! Gathers the ranges of a file that are no longer needed, so that a few large holes can free their space.
//!
//! A file system may wait for the disk at every hole, however small it is.

use std::ops::Range;

/// Holes are made once the waiting ranges total a sixteenth of the file. That bounds wasted space.
const FILE_PARTS: u64 = 16;

/// Holes are also made once this many ranges wait. That bounds memory.
const MAX_WAITING_RANGES: usize = 4096;

/// Ranges that are not needed again, and still take space.
#[derive(Default)]
pub(super) struct DeadRanges {
    waiting: Vec<Range<u64>>,
    waiting_bytes: u64,
}

impl DeadRanges {
    /// Takes a dead range of a file of `file_bytes`, and returns the holes that should be made now.
    pub(super) fn add(&mut self, dead: Range<u64>, file_bytes: u64) -> Vec<Range<u64>> {
        self.waiting_bytes += dead.end - dead.start;
        self.waiting.push(dead);
        if self.waiting_bytes < file_bytes / FILE_PARTS && self.waiting.len() < MAX_WAITING_RANGES {
            return Vec::new();
        }
        let mut holes = std::mem::take(self).waiting;
        holes.sort_unstable_by_key(|hole| hole.start);
        holes.dedup_by(|next, hole| {
            let touches = next.start <= hole.end;
            if touches {
                hole.end = hole.end.max(next.end);
            }
            touches
        });
        holes
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn neighbours_become_one_hole_and_a_live_byte_keeps_them_apart() {
        let (mut ranges, file_bytes) = (DeadRanges::default(), 40 * FILE_PARTS);
        for dead in [20..30, 31..41, 0..10] {
            assert_eq!(ranges.add(dead, file_bytes), []);
        }
        assert_eq!(ranges.add(10..20, file_bytes), [0..30, 31..41]);
        assert_eq!(ranges.add(50..60, file_bytes), []);
    }

    #[test]
    fn a_range_that_dies_twice_is_in_one_hole() {
        let (mut ranges, file_bytes) = (DeadRanges::default(), 50 * FILE_PARTS);
        for dead in [0..30, 5..15] {
            assert_eq!(ranges.add(dead, file_bytes), []);
        }
        assert_eq!(ranges.add(40..50, file_bytes), [0..30, 40..50]);
    }

    #[test]
    fn only_so_many_ranges_wait_in_a_huge_file() {
        let mut ranges = DeadRanges::default();
        let starts = (0..).step_by(2).take(MAX_WAITING_RANGES);
        let made: usize = starts.map(|start| ranges.add(start..start + 1, u64::MAX).len()).sum();
        assert_eq!(made, MAX_WAITING_RANGES);
    }
}
