//! The size of a filter, and estimates of how full the filter is.

use std::ops::RangeInclusive;

use super::layout::{LINE_BITS, PAGE_BITS, PAGE_BYTES, front_pages, group_sizes};

pub const ERROR_RATES: RangeInclusive<f64> = 1e-15..=0.5;
/// 8 TiB of bits.
pub const MAX_PAGES: u64 = 1 << 31;
const MAX_HASHES: u32 = 64;

/// What a [`BloomFilter`](crate::BloomFilter) is made for, and the size that follows from it.
///
/// Filters with equal specs can be merged.
///
/// ```
/// # use dupmill_sketches as dupmill;
/// use dupmill::BloomSpec;
///
/// let spec = BloomSpec::new(10_000_000_000, 0.0001)?;
/// assert_eq!(spec.bytes() / 1_000_000_000, 24);
/// assert_eq!(spec.hashes(), 14);
/// # Ok::<(), dupmill::BloomError>(())
/// ```
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct BloomSpec {
    pub(super) capacity: u64,
    pub(super) error_rate: f64,
    pub(super) pages: u64,
    pub(super) hashes: u32,
    pub(super) tag: u32,
}

impl BloomSpec {
    /// Sets a number that the filter stores for its maker, such as how keys are prepared.
    ///
    /// The `dupmill` command keeps `-i`, `--trim`, `--normalize` and `--raw` in bits 0 to 3.
    #[must_use]
    pub fn with_tag(self, tag: u32) -> Self {
        Self { tag, ..self }
    }

    /// The number given to [`with_tag`](Self::with_tag), or 0.
    pub fn tag(&self) -> u32 {
        self.tag
    }

    /// The number of distinct keys up to which the error rate holds.
    pub fn capacity(&self) -> u64 {
        self.capacity
    }

    /// The false-positive rate that was asked for.
    pub fn error_rate(&self) -> f64 {
        self.error_rate
    }

    /// The length of the bit array.
    pub fn bits(&self) -> u64 {
        self.pages * PAGE_BITS
    }

    /// The length of the filter's file, and the most memory that the filter takes.
    pub fn bytes(&self) -> u64 {
        (front_pages(self.pages) + self.pages) * PAGE_BYTES as u64
    }

    /// The number of bits that stand for each key.
    pub fn hashes(&self) -> u32 {
        self.hashes
    }

    /// Whether a spec that was read from a file is safe to compute with.
    pub(super) fn is_plausible(&self) -> bool {
        self.capacity > 0
            && ERROR_RATES.contains(&self.error_rate)
            && (1..=MAX_PAGES).contains(&self.pages)
            && (1..=MAX_HASHES).contains(&self.hashes)
    }

    /// The number of distinct keys that most likely set this many bits.
    pub(super) fn estimate_items(&self, set_bits: u64) -> f64 {
        // With every bit set the answer would be infinite.
        let fill = set_bits.min(self.bits() - 1) as f64 / self.bits() as f64;
        -(-fill).ln_1p() * self.bits() as f64 / self.distinct_bits_per_key()
    }

    /// The expected false-positive rate with this many keys.
    pub(super) fn error_rate_at(&self, items: f64) -> f64 {
        let hashes = f64::from(self.hashes);
        let load = items * hashes * blocking_cost(hashes) / self.bits() as f64;
        (-(-load).exp_m1()).powf(hashes)
    }

    /// The largest estimate that chance can explain while the filter is within its capacity.
    pub(super) fn highest_estimate_at_capacity(&self) -> f64 {
        let (capacity, bits) = (self.capacity as f64, self.bits() as f64);
        let hashes = f64::from(self.hashes);
        let load = capacity * hashes / bits;
        let deviation = (bits * (load.exp_m1() - load)).sqrt() / hashes;
        capacity + 0.5 + 5.0 * deviation
    }

    /// A little under `hashes`, since two bits of a group may coincide.
    fn distinct_bits_per_key(&self) -> f64 {
        let line_bits = LINE_BITS as f64;
        let distinct = |size| line_bits * (1.0 - (1.0 - line_bits.recip()).powi(size as i32));
        group_sizes(self.hashes).map(distinct).sum()
    }
}

/// How many times more bits this layout needs than the textbook's, for the same error rate.
///
/// Chance gives some lines and pages more keys than others, and the fuller ones err more than the
/// emptier ones make up for. The constant pays for the lines and the square for the pages; a test
/// holds both against a model of the layout.
pub fn blocking_cost(hashes: f64) -> f64 {
    1.011 + 1.5e-5 * hashes * hashes
}
