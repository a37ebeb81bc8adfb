//! The hash of a key, which only places the key, and the digest, which under `--digest` replaces the key.

use rapidhash::v3::{RapidSecrets, rapidhash_v3_inline};
use serde::{Deserialize, Serialize};
use siphasher::sip::SipHasher13;
use siphasher::sip128;

use super::key::{KeyInText, SHORT_KEY_BYTES, pad};

/// The multiples of this number are spread evenly over all 64 bits.
const GOLDEN_RATIO: u64 = 0x9e37_79b9_7f4a_7c15;

/// The length of a key's digest.
pub const DIGEST_BYTES: usize = 16;

/// A hash function. Each gives the same values on every machine, and job directories rely on that.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum HashKind {
    /// rapidhash, version 3.
    #[default]
    Fast,
    /// Like `Fast`, but a short key takes two multiplications and no branch on its length. These hashes are never stored.
    FastOnShortKeys,
    /// SipHash-1-3, for input that an adversary writes.
    Sip,
    /// Only 256 values, for tests of collisions.
    EightBits,
}

/// A hash function and the key that one job gave it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct HashKey {
    /// The function.
    pub kind: HashKind,
    /// The function's key.
    pub seed: [u64; 2],
}

impl HashKey {
    /// The quickest variant of this hash, for a job that stores no hashes.
    pub fn unstored(self) -> Self {
        if self.kind == HashKind::Fast {
            Self { kind: HashKind::FastOnShortKeys, ..self }
        } else {
            self
        }
    }
}

/// Hashes keys for one job.
#[derive(Clone, Copy, Debug)]
pub struct KeyHasher {
    key: HashKey,
    secrets: RapidSecrets,
    /// The numbers that the two halves of a short key are mixed with.
    salts: [u64; 2],
}

impl KeyHasher {
    /// The hasher that `key` names.
    pub fn new(key: HashKey) -> Self {
        let sip = SipHasher13::new_with_keys(key.seed[0], key.seed[1]);
        let salts = [0, 1].map(|half| sip.hash(&[half]));
        Self { key, secrets: RapidSecrets::seed(key.seed[0]), salts }
    }

    /// The hash of `key`.
    #[inline(always)]
    pub fn hash(&self, key: &[u8]) -> u64 {
        match self.key.kind {
            HashKind::FastOnShortKeys if key.len() <= SHORT_KEY_BYTES => {
                self.hash_short(pad(key), key.len())
            }
            HashKind::Fast | HashKind::FastOnShortKeys => {
                rapidhash_v3_inline::<true, false, false>(key, &self.secrets)
            }
            HashKind::Sip => self.sip(key),
            HashKind::EightBits => self.sip(key) & (0xff << 56),
        }
    }

    /// Gives the same value as [`KeyHasher::hash`], and is quicker for a short key.
    #[inline(always)]
    pub fn hash_in_text(&self, key: KeyInText) -> u64 {
        match key.padded() {
            Some(padded) if self.key.kind == HashKind::FastOnShortKeys => {
                self.hash_short(padded, key.length())
            }
            _ => self.hash(key.bytes()),
        }
    }

    /// The 128-bit SipHash-1-3 of `key`, which replaces the key under `--digest`.
    pub fn digest(&self, key: &[u8]) -> [u8; DIGEST_BYTES] {
        sip128::SipHasher13::new_with_keys(self.key.seed[0], self.key.seed[1]).hash(key).as_bytes()
    }

    /// The hash of a short key of `length`, which is `padded` with zeros.
    #[inline(always)]
    fn hash_short(&self, padded: u128, length: usize) -> u64 {
        let [low, high] = [padded as u64, (padded >> 64) as u64];
        let mixed = folded_product(low ^ self.salts[0], high ^ self.salts[1]);
        folded_product(mixed ^ length as u64, GOLDEN_RATIO)
    }

    #[inline(never)]
    fn sip(&self, key: &[u8]) -> u64 {
        SipHasher13::new_with_keys(self.key.seed[0], self.key.seed[1]).hash(key)
    }
}

/// Each bit of the result depends on most bits of both factors.
#[inline(always)]
fn folded_product(a: u64, b: u64) -> u64 {
    let product = u128::from(a) * u128::from(b);
    product as u64 ^ (product >> 64) as u64
}

/// Which of `partitions` equal ranges of hashes holds `hash`.
#[inline(always)]
pub fn partition_of(hash: u64, partitions: usize) -> usize {
    (((hash >> 32) * partitions as u64) >> 32) as usize
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::*;

    fn hasher(seed: u64) -> KeyHasher {
        KeyHasher::new(HashKey { kind: HashKind::FastOnShortKeys, seed: [seed, 0] })
    }

    #[test]
    fn a_key_has_one_hash_wherever_it_lies_and_zeros_at_its_end_count() {
        for text in [[0; 40], std::array::from_fn(|index| index as u8 + 200)] {
            let mut hashes = BTreeSet::new();
            for length in 0..=40 {
                let hash = hasher(1).hash(&text[..length]);
                assert_eq!(hasher(1).hash_in_text(KeyInText::new(&text, 0, length as u32)), hash);
                assert!(hashes.insert(hash), "length {length}");
            }
        }
    }

    #[test]
    fn numbers_in_a_row_fill_partitions_and_slots_evenly() {
        for (seed, width) in [(1, 1), (2, 8), (3, 16)] {
            let (hasher, mut partitions, mut slots) = (hasher(seed), [0; 64], [0; 64]);
            for number in 0..64_000 {
                let hash = hasher.hash(format!("{number:0width$}").as_bytes());
                partitions[partition_of(hash, 64)] += 1;
                slots[hash as usize % 64] += 1;
            }
            assert!(partitions.iter().chain(&slots).all(|keys| (850..1150).contains(keys)));
        }
    }
}
