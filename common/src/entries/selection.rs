//! Which keys a job wants, and what was seen while choosing them.

use std::ops::AddAssign;

use serde::{Deserialize, Serialize};

use super::order::Losers;

/// Which counted keys to return, and how much of each.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Selection {
    /// The least count; 1 or more.
    pub min_count: u64,
    /// The greatest count.
    pub max_count: u64,
    /// Only keys that an `--intersect` list holds.
    pub intersect: bool,
    /// Which records are returned.
    pub returned: Returned,
    /// Whether keys are returned. Without them, entries are positions and counts.
    pub keys: bool,
}

/// Which records a [`Selection`] returns entries for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Returned {
    /// The one that stands for each selected key.
    OnePerKey,
    /// Every record of each selected key, for `--all`. The scan makes an occurrence entry for each.
    Every,
    /// All that [`Returned::OnePerKey`] would not return.
    Rest,
    /// The one that stands for each key that is not selected.
    Unselected,
}

impl Selection {
    /// What must become of losing records while entries are counted for it.
    pub fn losers(&self) -> Losers {
        if self.returned == Returned::Rest { Losers::Kept } else { Losers::Forgotten }
    }
}

/// The number of classes in [`KeyStats::keys_by_count`].
pub const COUNT_CLASSES: usize = 32;

/// What reducing saw.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct KeyStats {
    /// How many keys occur once, twice, 3 to 4 times, 5 to 8 times and so on. The last class is open.
    pub keys_by_count: [u64; COUNT_CLASSES],
    /// How many entries were returned.
    pub selected: u64,
}

impl KeyStats {
    /// Enters a key that occurs `count` times, which is not zero.
    #[inline(always)]
    pub fn enter(&mut self, count: u64) {
        let class = (u64::BITS - (count - 1).leading_zeros()) as usize;
        self.keys_by_count[class.min(COUNT_CLASSES - 1)] += 1;
    }
}

impl AddAssign for KeyStats {
    fn add_assign(&mut self, other: Self) {
        for (keys, more) in self.keys_by_count.iter_mut().zip(other.keys_by_count) {
            *keys = keys.wrapping_add(more);
        }
        self.selected = self.selected.wrapping_add(other.selected);
    }
}

impl std::iter::Sum for KeyStats {
    fn sum<I: Iterator<Item = Self>>(all: I) -> Self {
        let mut sum = Self::default();
        all.for_each(|key_stats| sum += key_stats);
        sum
    }
}
