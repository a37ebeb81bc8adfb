//! From a key to its bits.
//!
//! These positions are part of the file format in `docs/internals/formats.md`, and never change.

use siphasher::sip128::SipHasher13;

use super::layout::{LINE_BITS, LINES_PER_PAGE, group_sizes};
use super::spec::BloomSpec;

/// Fixed, so that filters which were made apart can be merged.
const HASH_KEY: &[u8; 16] = b"dupmill bloom v1";

/// A hashed key: all that is needed to find its bits.
#[derive(Clone, Copy, Default)]
pub struct Probe {
    pub page: usize,
    hashes: u32,
    start: u64,
    step: u64,
}

/// The bits of a key that share one cache line.
#[derive(Clone, Copy)]
pub struct Group {
    /// From the low end: six bits that choose the line, then nine for each bit in it.
    choices: u64,
    size: u32,
}

impl Probe {
    #[inline]
    pub fn new(key: &[u8], spec: &BloomSpec) -> Self {
        let hash = SipHasher13::new_with_key(HASH_KEY).hash(key);
        let page = (u128::from(hash.h1) * u128::from(spec.pages)) >> 64;
        Self { page: page as usize, hashes: spec.hashes, start: hash.h2, step: hash.h1 | 1 }
    }

    /// Double hashing, with each term mixed. Unmixed, a page would offer so few patterns that two
    /// of its keys would share one more often than a low error rate allows.
    #[inline]
    pub fn groups(self) -> impl Iterator<Item = Group> {
        let mut term = self.start;
        group_sizes(self.hashes).map(move |size| {
            let choices = mix(term);
            term = term.wrapping_add(self.step);
            Group { choices, size }
        })
    }
}

impl Group {
    /// The first bit of the group's line, counted from the start of the page.
    #[inline]
    pub fn line_start(self) -> usize {
        (self.choices % LINES_PER_PAGE * LINE_BITS) as usize
    }

    /// The group's bits, counted from the start of the page.
    #[inline]
    pub fn bits(self) -> impl Iterator<Item = usize> {
        let mut choices = self.choices / LINES_PER_PAGE;
        (0..self.size).map(move |_| {
            let bit = self.line_start() + (choices % LINE_BITS) as usize;
            choices /= LINE_BITS;
            bit
        })
    }
}

/// The output function of SplitMix64.
#[inline]
fn mix(mut word: u64) -> u64 {
    word = (word ^ (word >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    word = (word ^ (word >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
    word ^ (word >> 31)
}
