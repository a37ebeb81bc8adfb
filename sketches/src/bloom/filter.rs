//! Makes, opens, asks and changes a filter.

use std::fmt;
use std::path::Path;

use super::bits::Bits;
use super::file::FilterFile;
use super::mapping::Access;
use super::probe::Probe;
use super::{BloomError, BloomSpec};

/// A set of byte strings that takes a few bits for each, at the price of sometimes taking an absent
/// key for present. A key that was inserted is always found.
///
/// ```
/// # use dupmill_sketches as dupmill;
/// use dupmill::BloomFilter;
///
/// let mut seen = BloomFilter::new(1_000_000, 0.0001)?;
/// assert!(seen.insert("https://example.com/")?);
/// assert!(seen.contains("https://example.com/"));
/// assert!(!seen.contains("https://example.org/"));
/// # Ok::<(), dupmill::BloomError>(())
/// ```
///
/// # In a file
///
/// The file is sparse and mapped, so it opens at once and may be larger than memory. It has one
/// writer at a time, beside any number of readers, which see each key as soon as it is inserted.
/// Inserted keys outlive a killed process; to outlive a power cut they need [`sync`](Self::sync).
/// As with any mapped file, shortening it while it is open kills those who use it.
///
/// ```
/// # use dupmill_sketches as dupmill;
/// use dupmill::{BloomFilter, BloomSpec};
/// # let folder = tempfile::tempdir()?;
/// # let path = folder.path().join("seen.bloom");
///
/// let mut writer = BloomFilter::create(&path, BloomSpec::new(1_000_000, 0.0001)?)?;
/// let reader = BloomFilter::open(&path)?;
/// writer.insert("https://example.com/")?;
/// assert!(reader.contains("https://example.com/"));
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub struct BloomFilter {
    pub(super) spec: BloomSpec,
    pub(super) bits: Bits,
}

impl BloomFilter {
    /// Makes an empty filter in memory, sized as by [`BloomSpec::new`].
    pub fn new(capacity: u64, error_rate: f64) -> Result<Self, BloomError> {
        Self::in_memory(BloomSpec::new(capacity, error_rate)?)
    }

    /// Makes an empty filter in memory from a spec, such as that of a filter to be merged into it.
    pub fn in_memory(spec: BloomSpec) -> Result<Self, BloomError> {
        Ok(Self { bits: Bits::new(None, &spec)?, spec })
    }

    /// Opens a filter's file for reading.
    pub fn open(path: impl AsRef<Path>) -> Result<Self, BloomError> {
        Self::open_with(path.as_ref(), Access::Read)
    }

    /// Opens a filter's file for reading and writing. Fails at once if it has a writer.
    ///
    /// The file is free for the next writer when this one is dropped, or its process dies.
    pub fn open_writable(path: impl AsRef<Path>) -> Result<Self, BloomError> {
        Self::open_with(path.as_ref(), Access::Write)
    }

    fn open_with(path: &Path, access: Access) -> Result<Self, BloomError> {
        let file = FilterFile::open(path, access)?;
        let spec = file.read_spec()?;
        Ok(Self { bits: Bits::new(Some(file), &spec)?, spec })
    }

    /// What the filter was made for, and its size.
    pub fn spec(&self) -> BloomSpec {
        self.spec
    }

    /// Whether the key may have been inserted. If not, it certainly never was.
    pub fn contains(&self, key: impl AsRef<[u8]>) -> bool {
        self.bits.contains(Probe::new(key.as_ref(), &self.spec))
    }

    /// Adds a key, and returns whether it was certainly new.
    ///
    /// Fails if the disk is full or the filter is read-only, and so never in memory.
    pub fn insert(&mut self, key: impl AsRef<[u8]>) -> Result<bool, BloomError> {
        self.bits.insert(Probe::new(key.as_ref(), &self.spec))
    }

    /// Adds every key of another filter with the same [`spec`](Self::spec).
    ///
    /// ```
    /// # use dupmill_sketches as dupmill;
    /// use dupmill::BloomFilter;
    ///
    /// let mut today = BloomFilter::new(1000, 0.0001)?;
    /// today.insert("a")?;
    ///
    /// let mut ever = BloomFilter::in_memory(today.spec())?;
    /// ever.merge(&today)?;
    /// assert!(ever.contains("a"));
    /// # Ok::<(), dupmill::BloomError>(())
    /// ```
    pub fn merge(&mut self, other: &BloomFilter) -> Result<(), BloomError> {
        if self.spec != other.spec {
            return Err(BloomError::Unlike(self.spec, other.spec));
        }
        self.bits.merge(&other.bits)
    }

    /// Waits until every key inserted so far is on the disk. Does nothing in memory.
    pub fn sync(&self) -> Result<(), BloomError> {
        self.bits.sync()
    }

    /// This filter under another `tag`, so that it can be merged into a filter with that tag. The file is not changed.
    #[doc(hidden)]
    pub fn seen_with_tag(self, tag: u32) -> Self {
        Self { spec: self.spec.with_tag(tag), ..self }
    }

    /// About how many distinct keys the filter holds. Takes constant time.
    pub fn estimated_items(&self) -> u64 {
        self.items().round() as u64
    }

    /// About what share of absent keys the filter now takes for present. Takes constant time.
    pub fn estimated_error_rate(&self) -> f64 {
        self.spec.error_rate_at(self.items())
    }

    /// Whether the filter holds more keys than it was made for.
    ///
    /// This allows for the noise in [`estimated_items`](Self::estimated_items), which is above the
    /// capacity in half of all filters that are exactly full.
    pub fn is_over_capacity(&self) -> bool {
        self.items() > self.spec.highest_estimate_at_capacity()
    }

    fn items(&self) -> f64 {
        self.spec.estimate_items(self.bits.count())
    }
}

impl fmt::Debug for BloomFilter {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("BloomFilter").field("spec", &self.spec).finish_non_exhaustive()
    }
}
