//! The hash that places a key, and never decides whether two are equal; and the digest, which does.

use rapidhash::v3::{RapidSecrets, rapidhash_v3_inline};
use serde::{Deserialize, Serialize};
use siphasher::sip::SipHasher13;
use siphasher::sip128;

/// The length of a key's digest.
pub const DIGEST_BYTES: usize = 16;

/// A hash function. Each gives the same values on every machine, and job directories rely on that.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum HashKind {
    /// rapidhash, version 3.
    #[default]
    Fast,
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
    /// Its key.
    pub seed: [u64; 2],
}

/// Hashes keys for one job.
#[derive(Clone, Copy, Debug)]
pub struct KeyHasher {
    key: HashKey,
    secrets: RapidSecrets,
}

impl KeyHasher {
    /// The hasher that `key` names.
    pub fn new(key: HashKey) -> Self {
        Self { key, secrets: RapidSecrets::seed(key.seed[0]) }
    }

    /// The hash of `key`.
    #[inline(always)]
    pub fn hash(&self, key: &[u8]) -> u64 {
        match self.key.kind {
            HashKind::Fast => rapidhash_v3_inline::<true, false, false>(key, &self.secrets),
            HashKind::Sip => self.sip(key),
            HashKind::EightBits => self.sip(key) & (0xff << 56),
        }
    }

    /// What stands for `key` under `--digest`: its 128-bit SipHash-1-3.
    pub fn digest(&self, key: &[u8]) -> [u8; DIGEST_BYTES] {
        sip128::SipHasher13::new_with_keys(self.key.seed[0], self.key.seed[1]).hash(key).as_bytes()
    }

    #[inline(never)]
    fn sip(&self, key: &[u8]) -> u64 {
        SipHasher13::new_with_keys(self.key.seed[0], self.key.seed[1]).hash(key)
    }
}

/// Which of `partitions` equal ranges of hashes holds `hash`.
#[inline(always)]
pub fn partition_of(hash: u64, partitions: usize) -> usize {
    (((hash >> 32) * partitions as u64) >> 32) as usize
}
