//! The orders in which entries are sorted.

use std::cmp::Ordering;

use super::entry::{Entry, OCCURRENCE};
use super::hash::KeyHasher;

/// What becomes of the losing record's position when two entries of a key combine.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum DuplicatePositions {
    /// The position is discarded. The record shows only in the count.
    Discard,
    /// The position is kept as an [`Entry::loser`], so that the record can be dropped by its position.
    Keep,
}

/// A sort order. Entries are compared by [`Order::rank`], and then by [`Order::break_tie`].
#[derive(Clone, Copy, Debug)]
pub enum Order {
    /// For counting: by hash, then by key, with a key's occurrence entries last. Entries with equal keys combine.
    Hash(KeyHasher, DuplicatePositions),
    /// By position, then by key.
    Position,
    /// Most frequent first, then as [`Order::Bytes`].
    Count,
    /// By key, then position.
    Bytes,
}

impl Order {
    /// A number that settles most comparisons. All keys to be compared share `prefix_bytes`.
    #[inline(always)]
    pub fn rank(&self, entry: &Entry<'_>, prefix_bytes: usize) -> u64 {
        match self {
            Self::Hash(hasher, _) => hasher.hash(entry.key),
            Self::Position => entry.position,
            Self::Count => match u8::try_from(entry.count) {
                // Small counts are the ones that tie, so they leave 55 bits for the key's start. The top
                // bit puts them behind all large counts.
                Ok(count) => {
                    u64::from(!count) << 55 | 1 << 63 | first_word(&entry.key[prefix_bytes..]) >> 9
                }
                Err(_) => !entry.count >> 1,
            },
            Self::Bytes => first_word(&entry.key[prefix_bytes..]),
        }
    }

    /// Like [`Order::rank`] in the orders by count and bytes, but with room for more of the key.
    #[inline(always)]
    pub fn wide_rank(&self, entry: &Entry<'_>, prefix_bytes: usize) -> u128 {
        let key = &entry.key[prefix_bytes..];
        let start = u128::from(first_word(key)) << 64
            | u128::from(first_word(key.get(8..).unwrap_or_default()));
        match (self, u8::try_from(entry.count)) {
            (Self::Count, Ok(count)) => 1 << 127 | u128::from(!count) << 119 | start >> 9,
            (Self::Count, Err(_)) => (!entry.count).into(),
            _ => start,
        }
    }

    /// Compares two entries of the same rank.
    #[inline]
    pub fn break_tie(&self, a: &Entry<'_>, b: &Entry<'_>) -> Ordering {
        let by_bytes = || a.key.cmp(b.key).then(a.position.cmp(&b.position));
        match self {
            Self::Hash(..) => {
                a.key.cmp(b.key).then((a.flags & OCCURRENCE).cmp(&(b.flags & OCCURRENCE)))
            }
            Self::Position => a.key.cmp(b.key),
            Self::Count => b.count.cmp(&a.count).then_with(by_bytes),
            Self::Bytes => by_bytes(),
        }
    }

    /// Compares any two entries.
    pub fn compare(&self, a: &Entry<'_>, b: &Entry<'_>) -> Ordering {
        self.rank(a, 0).cmp(&self.rank(b, 0)).then_with(|| self.break_tie(a, b))
    }
}

/// The longest prefix that all `keys` share.
pub fn common_prefix<'a>(mut keys: impl Iterator<Item = &'a [u8]>) -> &'a [u8] {
    let first = keys.next().unwrap_or_default();
    keys.fold(first, |prefix, key| match key.starts_with(prefix) {
        true => prefix,
        false => &prefix[..prefix.iter().zip(key).take_while(|(a, b)| a == b).count()],
    })
}

/// The first eight bytes, padded with zeros, as a number that sorts like the bytes.
#[inline(always)]
fn first_word(key: &[u8]) -> u64 {
    match key.first_chunk() {
        Some(word) => u64::from_be_bytes(*word),
        None => key.iter().zip(0..).map(|(&byte, index)| u64::from(byte) << (56 - 8 * index)).sum(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ranks_never_contradict_the_order_by_count() {
        let counts = [u64::MAX, u64::MAX - 1, 1 << 32, 257, 256, 255, 254, 2, 1, 0];
        let keys: [&[u8]; 6] =
            [b"", b"\0", b"a", b"abcdefgh1", b"abcdefgh2", b"\xff\xff\xff\xff\xff\xff\xff\xff"];
        let sorted: Vec<Entry> = counts
            .iter()
            .flat_map(|&count| keys.map(|key| Entry { count, ..Entry::new(key, 0) }))
            .collect();
        for pair in sorted.windows(2) {
            assert!(Order::Count.wide_rank(&pair[0], 0) <= Order::Count.wide_rank(&pair[1], 0));
            assert_eq!(Order::Count.compare(&pair[0], &pair[1]), Ordering::Less, "{pair:?}");
        }
    }
}
