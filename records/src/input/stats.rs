//! What a scan counted on its way.

use serde::{Deserialize, Serialize};

use super::{CountsAs, Dataset, FirstValues, Place, add_bars};
use crate::key::{Lack, Remedy};
use crate::options::Missing;

/// Figures of the records that were scanned. Those of threads and of tasks add up.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct ScanStats {
    /// One for each group of inputs.
    pub groups: Vec<GroupStats>,
    /// The entries that stand for a record without a key.
    pub keyless: u64,
    /// The records that the prefilter knew to be alone with their key.
    pub set_aside: u64,
    /// What the field of `--keep` held.
    #[serde(default, skip_serializing_if = "FirstValues::is_empty")]
    pub first_values: FirstValues,
    /// The records of each of [`Dataset::bars`], if the report is to show them.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub records_by_bar: Vec<u64>,
}

/// The records of one group of inputs.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct GroupStats {
    pub records: u64,
    /// Those that `--skip-empty` left out.
    pub skipped: u64,
    /// Those without a key, and the first of them.
    pub missing: u64,
    pub first_missing: Option<Place>,
    /// How many of those were malformed, and how many had an empty key.
    pub malformed: u64,
    pub empty: u64,
    /// The first malformed record that an option may mend.
    pub first_remedy: Option<(Place, Remedy)>,
    /// The first key that was to be folded, and is not UTF-8.
    pub first_invalid: Option<Place>,
    /// The first TSV record whose quoted cell may have taken in other rows.
    pub first_spanning: Option<Place>,
    /// Noted only where a plain list is matched against JSON.
    pub types: FieldTypes,
}

impl GroupStats {
    /// Counts a record that has no key, and says what it counts as, unless the `rule` makes it an error.
    pub(super) fn count_missing(&mut self, lack: Lack, rule: Missing) -> Option<CountsAs<'static>> {
        self.missing += 1;
        self.malformed += u64::from(lack == Lack::Malformed);
        self.empty += u64::from(lack == Lack::Empty);
        match rule {
            Missing::Keep => Some(CountsAs::Keyless),
            Missing::Skip => Some(CountsAs::Nothing),
            Missing::Empty => Some(CountsAs::Key(&[])),
            Missing::Error => None,
        }
    }
}

impl ScanStats {
    /// Zeros.
    pub fn new(dataset: &Dataset) -> Self {
        Self { groups: vec![GroupStats::default(); dataset.files.groups.len()], ..Self::default() }
    }

    /// Adds those of another thread or task.
    pub fn absorb(&mut self, other: &Self) {
        for (group, other) in self.groups.iter_mut().zip(&other.groups) {
            group.records += other.records;
            group.skipped += other.skipped;
            group.missing += other.missing;
            group.malformed += other.malformed;
            group.empty += other.empty;
            group.first_missing = earlier(group.first_missing, other.first_missing);
            group.first_remedy = earlier(group.first_remedy, other.first_remedy);
            group.first_invalid = earlier(group.first_invalid, other.first_invalid);
            group.first_spanning = earlier(group.first_spanning, other.first_spanning);
            group.types.numbers |= other.types.numbers;
            group.types.strings |= other.types.strings;
        }
        add_bars(&mut self.records_by_bar, &other.records_by_bar);
        self.keyless += other.keyless;
        self.set_aside += other.set_aside;
        self.first_values.absorb(&other.first_values);
    }
}

fn earlier<T: Ord>(one: Option<T>, other: Option<T>) -> Option<T> {
    one.into_iter().chain(other).min()
}

/// Which fields of JSON keys were ever a number, and which a string. Each has a bit, from the first on.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct FieldTypes {
    pub numbers: u64,
    pub strings: u64,
}

impl FieldTypes {
    /// Takes account of `key`.
    pub(super) fn note(&mut self, key: &[u8]) {
        let starts = std::iter::once(0).chain(memchr::memchr_iter(b'\t', key).map(|tab| tab + 1));
        for (start, field) in starts.zip(0..u64::BITS) {
            match key.get(start) {
                Some(b'"') => self.strings |= 1 << field,
                Some(b'-' | b'0'..=b'9') => self.numbers |= 1 << field,
                _ => {}
            }
        }
    }
}
