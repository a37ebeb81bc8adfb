//! Gathers the dead ranges of a file, so that a few large holes give back their space.
//!
//! A file system may wait for the disk at every hole, however small it is.

use std::ops::Range;

/// Dead ranges wait until they are one part in so many of the file, which bounds the wasted space.
const FILE_PARTS: u64 = 16;

/// They also wait only until there are so many, which bounds the memory.
const MAX_WAITING_RANGES: usize = 4096;

/// Ranges that are not needed again, and still take space.
#[derive(Default)]
pub(super) struct Holes {
    waiting: Vec<Range<u64>>,
    waiting_bytes: u64,
}

impl Holes {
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
            let touches = hole.end == next.start;
            if touches {
                hole.end = next.end;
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
        let (mut holes, file_bytes) = (Holes::default(), 40 * FILE_PARTS);
        for dead in [20..30, 31..41, 0..10] {
            assert_eq!(holes.add(dead, file_bytes), []);
        }
        assert_eq!(holes.add(10..20, file_bytes), [0..30, 31..41]);
        assert_eq!(holes.add(50..60, file_bytes), []);
    }

    #[test]
    fn only_so_many_ranges_wait_in_a_huge_file() {
        let mut holes = Holes::default();
        let starts = (0..).step_by(2).take(MAX_WAITING_RANGES);
        let made: usize = starts.map(|start| holes.add(start..start + 1, u64::MAX).len()).sum();
        assert_eq!(made, MAX_WAITING_RANGES);
    }
}
