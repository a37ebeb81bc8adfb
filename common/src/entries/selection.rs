//! Which keys a job wants, and what was seen while choosing them.

use std::ops::AddAssign;

use serde::{Deserialize, Deserializer, Serialize};

use super::entry::{EXCLUDED, Entry, INTERSECTED, SEEN};
use super::most_repeated::MostRepeated;
use super::order::DuplicatePositions;
use super::verdict::Reason;

/// Which counted keys a job wants.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct KeyFilter {
    /// The least count; 1 or more.
    pub min_count: u64,
    /// The greatest count.
    pub max_count: u64,
    /// Only keys that an `--intersect` list holds.
    pub intersect: bool,
}

/// Which counted keys to return, and how much of each.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Selection {
    /// The keys.
    pub filter: KeyFilter,
    /// Which records are returned.
    pub returned: Returned,
    /// Whether keys and records are returned. Without them, entries are positions and counts.
    pub keys: bool,
    /// What is told of the records that are not printed.
    pub explains: Explains,
    /// Whether every entry is returned as it was counted, since selecting comes after similar keys have been found.
    pub pass_through: bool,
    /// Whether [`KeyStats::most_repeated`] is filled.
    pub notes_most_repeated: bool,
}

/// What a [`Selection`] tells of the records that are not printed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Explains {
    /// Nothing.
    Nothing,
    /// How many there are for each reason.
    Totals,
    /// That, and a verdict on each. Under [`Returned::Rest`], the verdicts are all that is returned.
    EachRecord,
    /// That, and under `--contains` the entry of an excluded record carries its verdict, which names the item.
    EachRecordAndItem,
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
    /// Every record of each key that is not selected.
    EveryUnselected,
    /// Every record that is not both selected and alone with its key, as a [`Mark`](super::Mark).
    Marks,
}

impl Selection {
    /// What must become of losing records while entries are counted for it.
    #[inline(always)]
    pub fn duplicate_positions(&self) -> DuplicatePositions {
        match (self.returned, self.has_verdicts()) {
            (Returned::Rest | Returned::EveryUnselected | Returned::Marks, _) => {
                DuplicatePositions::Keep
            }
            (Returned::OnePerKey, true) => DuplicatePositions::Keep,
            _ => DuplicatePositions::Discard,
        }
    }

    /// Whether what becomes of an occurrence depends on its key, which it must then follow.
    #[inline(always)]
    pub fn follows_keys(&self) -> bool {
        matches!(self.returned, Returned::Every | Returned::EveryUnselected | Returned::Marks)
            || self.has_verdicts()
    }

    /// Whether a verdict is returned for each record that is not printed.
    #[inline(always)]
    pub fn has_verdicts(&self) -> bool {
        matches!(self.explains, Explains::EachRecord | Explains::EachRecordAndItem)
    }
}

impl KeyFilter {
    /// Whether it wants `key`. It decides without a branch.
    #[inline(always)]
    pub fn selects(&self, key: &Entry<'_>) -> bool {
        (self.min_count <= key.count)
            & (key.count <= self.max_count)
            & (key.flags & (EXCLUDED | SEEN) == 0)
            & ((key.flags & INTERSECTED != 0) | !self.intersect)
    }

    /// Why a record of `key` is dropped, if it is.
    #[inline]
    pub fn reason_against(&self, key: &Entry<'_>) -> Reason {
        if self.selects(key) {
            Reason::Duplicate
        } else if key.flags & EXCLUDED != 0 {
            Reason::Excluded
        } else if self.intersect && key.flags & INTERSECTED == 0 {
            Reason::NotListed
        } else if key.flags & SEEN != 0 {
            Reason::Seen
        } else {
            Reason::Count
        }
    }
}

/// The number of classes in [`KeyStats::keys_by_count`].
const COUNT_CLASSES: usize = 32;

/// The counts that a `class` stands for.
pub fn count_class_name(class: usize) -> String {
    match class {
        0 | 1 => (class + 1).to_string(),
        _ if class == COUNT_CLASSES - 1 => format!("over {}", 1u64 << (class - 1)),
        _ => format!("{}-{}", (1u64 << (class - 1)) + 1, 1u64 << class),
    }
}

/// What reducing saw.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct KeyStats {
    /// How many keys occur once, twice, 3 to 4 times, 5 to 8 times and so on. The last class is open.
    pub keys_by_count: [u64; COUNT_CLASSES],
    /// How many entries were returned, verdicts aside.
    pub selected: u64,
    /// How many verdicts were returned.
    #[serde(default)]
    pub explained: u64,
    /// The records of the keys that were not selected, by [`Reason`], if the selection explains that.
    #[serde(default, serialize_with = "<[u64]>::serialize", deserialize_with = "by_reason")]
    pub unselected: [u64; Reason::ALL.len()],
    /// For the HTML report.
    #[serde(default)]
    pub most_repeated: MostRepeated,
}

/// Reads a list with a figure for each reason. One that was stored when there were fewer reasons is shorter.
fn by_reason<'a, D: Deserializer<'a>>(stored: D) -> Result<[u64; Reason::ALL.len()], D::Error> {
    let figures = Vec::<u64>::deserialize(stored)?;
    Ok(std::array::from_fn(|reason| figures.get(reason).copied().unwrap_or(0)))
}

impl KeyStats {
    /// Enters a key that occurs `count` times, which is not zero.
    #[inline(always)]
    pub fn enter(&mut self, count: u64) {
        let class = (u64::BITS - (count - 1).leading_zeros()) as usize;
        self.keys_by_count[class.min(COUNT_CLASSES - 1)] += 1;
    }

    /// Enters the records of a key that is not selected.
    #[inline(always)]
    pub fn enter_unselected(&mut self, reason: Reason, records: u64) {
        self.unselected[reason as usize] = self.unselected[reason as usize].wrapping_add(records);
    }
}

impl AddAssign for KeyStats {
    fn add_assign(&mut self, other: Self) {
        for (keys, more) in self.keys_by_count.iter_mut().zip(other.keys_by_count) {
            *keys = keys.wrapping_add(more);
        }
        for (reason, records) in Reason::ALL.into_iter().zip(other.unselected) {
            self.enter_unselected(reason, records);
        }
        self.selected = self.selected.wrapping_add(other.selected);
        self.explained = self.explained.wrapping_add(other.explained);
        self.most_repeated.absorb(other.most_repeated);
    }
}

impl std::iter::Sum for KeyStats {
    fn sum<I: Iterator<Item = Self>>(all: I) -> Self {
        let mut sum = Self::default();
        all.for_each(|key_stats| sum += key_stats);
        sum
    }
}
