//! What a scan counted on its way.

use dupmill_keys::{Lack, Remedy};
use serde::{Deserialize, Serialize};

use super::{Dataset, FirstValues, Place, add_bars};
use crate::options::Missing;

/// What a record counts as.
#[derive(Clone, Copy)]
pub enum CountsAs<'a> {
    /// This key.
    Key(&'a [u8]),
    /// Something unlike any other record.
    Keyless,
    /// A record that `--missing skip` or `--skip-empty` leaves out.
    Skipped,
    /// Nothing at all: the line is no record.
    Nothing,
}

/// Figures of the records that were scanned. The figures of threads and of tasks add up.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct ScanStats {
    /// One for each group of inputs.
    pub groups: Vec<GroupStats>,
    /// The entries that stand for a record without a key.
    pub keyless: u64,
    /// The records that the prefilter knew to be alone with their key.
    pub set_aside: u64,
    /// Under `--similar`: the records whose keys have fewer words than a shingle.
    #[serde(default, skip_serializing_if = "dupmill_common::stored::is_default")]
    pub short_keys: u64,
    /// In a job on passages: the records whose keys are numbers, arrays or objects, and so have no passages.
    #[serde(default, skip_serializing_if = "dupmill_common::stored::is_default")]
    pub non_texts: u64,
    /// In a job on passages: the records of lists that hold no passage.
    #[serde(default, skip_serializing_if = "dupmill_common::stored::is_default")]
    pub listed_without_passage: u64,
    /// What the fields of `--keep` held.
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
    /// The records that `--skip-empty` left out.
    pub skipped: u64,
    /// The records without a key, and the first of them.
    pub missing: u64,
    pub first_missing: Option<Place>,
    /// How many of those were malformed, and how many had an empty key.
    pub malformed: u64,
    pub empty: u64,
    /// The first malformed record that an option may mend.
    pub first_remedy: Option<(Place, Remedy)>,
    /// Where the encoding matters: the first key that is not UTF-8, and the first that is UTF-8 beyond ASCII.
    pub first_invalid: Option<Place>,
    pub first_utf8: Option<Place>,
    /// If any record was JSON: a bit for each of the key's first paths, which is set if any record had that path.
    pub paths_found: Option<u64>,
}

impl GroupStats {
    /// Counts a record that has no key, and says what it counts as, unless the `rule` makes it an error.
    pub(crate) fn count_missing<'k>(
        &mut self,
        lack: Lack,
        rule: Missing,
        empty_key: &'k [u8],
    ) -> Option<CountsAs<'k>> {
        self.missing += 1;
        self.malformed += u64::from(lack == Lack::Malformed);
        self.empty += u64::from(lack == Lack::Empty);
        match rule {
            Missing::Keep => Some(CountsAs::Keyless),
            Missing::Skip => Some(CountsAs::Skipped),
            Missing::Empty => Some(CountsAs::Key(empty_key)),
            Missing::Error => None,
        }
    }
}

impl ScanStats {
    /// Zeros.
    pub fn new(dataset: &Dataset) -> Self {
        Self { groups: vec![GroupStats::default(); dataset.files.groups.len()], ..Self::default() }
    }

    /// Adds the figures of another thread or task.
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
            group.first_utf8 = earlier(group.first_utf8, other.first_utf8);
            group.paths_found = group
                .paths_found
                .into_iter()
                .chain(other.paths_found)
                .reduce(|one, other| one | other);
        }
        add_bars(&mut self.records_by_bar, &other.records_by_bar);
        self.keyless += other.keyless;
        self.set_aside += other.set_aside;
        self.short_keys += other.short_keys;
        self.non_texts += other.non_texts;
        self.listed_without_passage += other.listed_without_passage;
        self.first_values.absorb(&other.first_values);
    }
}

fn earlier<T: Ord>(one: Option<T>, other: Option<T>) -> Option<T> {
    one.into_iter().chain(other).min()
}
