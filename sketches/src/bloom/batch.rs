//! Many keys at once, so that their waits for memory overlap.

use std::fmt;

use hashbrown::HashTable;
use hashbrown::hash_table::Entry;

use super::bits::Bits;
use super::layout::PAGE_BITS;
use super::probe::Probe;
use super::{BloomError, BloomFilter};

/// How many keys are hashed and prefetched before the first of them is looked at.
const WINDOW_KEYS: usize = 32;

impl BloomFilter {
    /// What [`contains`](Self::contains) says of each key, in order. On a filter larger than the
    /// processor's cache, this is much faster than asking one key at a time.
    ///
    /// ```
    /// # use dupmill_sketches as dupmill;
    /// let mut filter = dupmill::BloomFilter::new(1000, 0.0001)?;
    /// filter.insert_batch(["a", "b"])?;
    /// assert_eq!(filter.contains_batch(["b", "c"]), [true, false]);
    /// # Ok::<(), dupmill::BloomError>(())
    /// ```
    pub fn contains_batch(&self, keys: impl IntoIterator<Item: AsRef<[u8]>>) -> Vec<bool> {
        let mut probes = self.probes(keys);
        let mut answers = Vec::with_capacity(probes.size_hint().0);
        let mut window = Window::default();
        while let Some(ready) = window.advance(&mut probes, &self.bits) {
            answers.extend(ready.iter().map(|&probe| self.bits.contains(probe)));
        }
        answers
    }

    /// [Inserts](Self::insert) each key, and returns how many were certainly new. After an error,
    /// the keys before the one that failed are in the filter.
    pub fn insert_batch(
        &mut self,
        keys: impl IntoIterator<Item: AsRef<[u8]>>,
    ) -> Result<u64, BloomError> {
        let probes = self.probes(keys);
        insert_all(&mut self.bits, probes)
    }

    /// Finds the keys that [`insert`](Self::insert) would call new, without inserting them yet.
    ///
    /// Act on them, then [`commit`](UnseenKeys::commit): a crash in between may repeat the work,
    /// but never marks a key as seen that was not handled. The answers are exactly those of
    /// inserting one key after another, so they do not depend on how keys are cut into batches.
    /// Fails if the filter is read-only.
    ///
    /// ```
    /// # use dupmill_sketches as dupmill;
    /// let mut seen = dupmill::BloomFilter::new(1000, 0.0001)?;
    /// seen.insert("old")?;
    ///
    /// let lines = ["new", "old", "new", "newer"];
    /// let unseen = seen.unseen(lines)?;
    /// assert_eq!(unseen.indexes(), [0, 3]);
    /// for &index in unseen.indexes() {
    ///     println!("{}", lines[index]);
    /// }
    /// unseen.commit()?;
    /// assert!(seen.contains("newer"));
    /// # Ok::<(), dupmill::BloomError>(())
    /// ```
    pub fn unseen(
        &mut self,
        keys: impl IntoIterator<Item: AsRef<[u8]>>,
    ) -> Result<UnseenKeys<'_>, BloomError> {
        self.bits.check_writable()?;
        let mut probes = self.probes(keys);
        let mut pending = PendingBits::with_capacity(probes.size_hint().0, self.spec.hashes);
        let mut unseen =
            UnseenKeys { bits: &mut self.bits, indexes: Vec::new(), probes: Vec::new() };
        let mut window = Window::default();
        let mut index = 0;
        while let Some(ready) = window.advance(&mut probes, unseen.bits) {
            for &probe in ready {
                if !unseen.bits.contains(probe) && pending.insert(probe, unseen.bits) {
                    unseen.indexes.push(index);
                    unseen.probes.push(probe);
                }
                index += 1;
            }
        }
        Ok(unseen)
    }

    fn probes<I>(&self, keys: I) -> impl Iterator<Item = Probe> + use<I>
    where
        I: IntoIterator<Item: AsRef<[u8]>>,
    {
        let spec = self.spec;
        keys.into_iter().fuse().map(move |key| Probe::new(key.as_ref(), &spec))
    }
}

/// The new keys of a batch, found by [`BloomFilter::unseen`] and not yet inserted.
///
/// Dropping this leaves the filter as it was.
#[must_use = "the keys are inserted only by `commit`"]
pub struct UnseenKeys<'filter> {
    bits: &'filter mut Bits,
    indexes: Vec<usize>,
    /// The probe of each key in `indexes`.
    probes: Vec<Probe>,
}

impl UnseenKeys<'_> {
    /// The places of the new keys in their batch, from 0 and ascending. Of a key that repeats
    /// within the batch, only the first is new.
    pub fn indexes(&self) -> &[usize] {
        &self.indexes
    }

    /// Inserts the keys. Fails if the disk is full.
    pub fn commit(self) -> Result<(), BloomError> {
        insert_all(self.bits, self.probes.into_iter()).map(drop)
    }
}

impl fmt::Debug for UnseenKeys<'_> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_tuple("UnseenKeys").field(&self.indexes).finish()
    }
}

fn insert_all(bits: &mut Bits, mut probes: impl Iterator<Item = Probe>) -> Result<u64, BloomError> {
    let mut window = Window::default();
    let mut new_keys = 0;
    while let Some(ready) = window.advance(&mut probes, bits) {
        for &probe in ready {
            new_keys += u64::from(bits.insert(probe)?);
        }
    }
    Ok(new_keys)
}

/// The probes whose cache lines are on their way.
#[derive(Default)]
struct Window([Probe; WINDOW_KEYS]);

impl Window {
    /// Takes and prefetches the next few probes; `None` at their end.
    #[inline]
    fn advance(&mut self, probes: impl Iterator<Item = Probe>, bits: &Bits) -> Option<&[Probe]> {
        let mut filled = 0;
        for (slot, probe) in self.0.iter_mut().zip(probes) {
            bits.prefetch(probe);
            *slot = probe;
            filled += 1;
        }
        (filled > 0).then(|| &self.0[..filled])
    }
}

/// The bits that the new keys of a batch are going to set.
struct PendingBits(HashTable<u64>);

impl PendingBits {
    fn with_capacity(keys: usize, hashes: u32) -> Self {
        // A longer batch may be mostly old keys, so beyond this size the table grows on demand.
        Self(HashTable::with_capacity(keys.min(4096) * hashes as usize))
    }

    /// Notes the probe's bits that `bits` lacks, and returns whether any of them was not pending yet.
    #[inline]
    fn insert(&mut self, probe: Probe, bits: &Bits) -> bool {
        // Positions are random already, but only in their low bits, and the table uses all 64.
        let spread = |position: &u64| position.wrapping_mul(0x9e37_79b9_7f4a_7c15);
        let before = self.0.len();
        bits.for_each_clear(probe, |bit| {
            let position = probe.page as u64 * PAGE_BITS + bit as u64;
            let entry = self.0.entry(spread(&position), |&noted| noted == position, spread);
            if let Entry::Vacant(vacancy) = entry {
                vacancy.insert(position);
            }
        });
        self.0.len() > before
    }
}
