//! The check that every record was counted once.

use std::fmt::Display;
use std::iter::Sum;
use std::ops::AddAssign;

use serde::{Deserialize, Serialize};

use crate::error::{Error, Result};

/// How many records there were, and the wrapping sum of their keys' hashes.
///
/// One side is kept while scanning. The other is worked out from the keys' bytes after counting, so
/// a record that was lost, repeated or changed anywhere in between shows.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct PartitionChecksum {
    /// The number of records.
    pub records: u64,
    /// The sum of their hashes.
    pub hash_sum: u64,
}

impl PartitionChecksum {
    /// Enters `count` records whose key has `hash`.
    #[inline(always)]
    pub fn enter(&mut self, hash: u64, count: u64) {
        *self += Self { records: count, hash_sum: hash.wrapping_mul(count) };
    }

    /// Fails unless the `counted` side equals this, the scanned side.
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
