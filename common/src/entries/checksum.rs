//! The check that every record was counted once.

use std::fmt::Display;
use std::iter::Sum;
use std::ops::AddAssign;

use serde::{Deserialize, Serialize};

use crate::error::{Error, Result};

/// The number of records in a partition, and the wrapping sum of their keys' hashes.
///
/// The scan computes one checksum, and the reducer computes another from the keys that it ends up with. The two differ
/// if a record was lost, repeated or changed in between.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct PartitionChecksum {
    /// The number of records.
    pub records: u64,
    /// The sum of their hashes.
    pub hash_sum: u64,
}

impl PartitionChecksum {
    /// Adds `count` records whose key has `hash`.
    #[inline(always)]
    pub fn enter(&mut self, hash: u64, count: u64) {
        *self += Self { records: count, hash_sum: hash.wrapping_mul(count) };
    }

    /// Fails unless the `counted` checksum equals `self`, which is the scan's.
    pub fn balance(self, counted: Self, what: impl Display) -> Result<()> {
        if self == counted {
            return Ok(());
        }
        let (scanned, counted) = (self.records, counted.records);
        Err(Error::Mismatch(format!("{what} ({scanned} records scanned, {counted} counted)")))
    }
}

impl AddAssign for PartitionChecksum {
    #[inline(always)]
    fn add_assign(&mut self, other: Self) {
        self.records = self.records.wrapping_add(other.records);
        self.hash_sum = self.hash_sum.wrapping_add(other.hash_sum);
    }
}

impl Sum for PartitionChecksum {
    fn sum<I: Iterator<Item = Self>>(all: I) -> Self {
        let mut sum = Self::default();
        all.for_each(|checksum| sum += checksum);
        sum
    }
}
