//! What a scan counted on its way, and the warnings and errors that follow from it.

use dupmill_common::error::{Error, Result};
use serde::{Deserialize, Serialize};

use super::{Dataset, Place, Role, SplitSummary};
use crate::observer::Observer;
use crate::options::Missing;
use crate::storage::Storage;

/// Figures of the records that were scanned. Those of threads and of tasks add up.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct ScanStats {
    /// One for each group of inputs.
    pub groups: Vec<GroupStats>,
    /// The entries that stand for a record without a key.
    pub keyless: u64,
    /// The records that the prefilter knew to be alone with their key.
    pub set_aside: u64,
}

/// The records of one group of inputs.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct GroupStats {
    pub records: u64,
    /// Those that `--skip-empty` left out.
    pub skipped: u64,
    /// Those without a key, and the first of them.
    pub missing: u64,
    pub first_missing: Option<Place>,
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
            group.first_missing = group.first_missing.into_iter().chain(other.first_missing).min();
        }
        self.keyless += other.keyless;
        self.set_aside += other.set_aside;
    }

    /// Fails if the key was plainly the wrong one. The figures are of the whole dataset.
    pub fn check(&self, dataset: &Dataset, storage: &Storage) -> Result<()> {
        for (stats, group) in self.groups.iter().zip(&dataset.files.groups) {
            if let Some(first) = stats.first_missing
                && stats.missing + stats.skipped == stats.records
            {
                let options = match group.role {
                    Role::Counted if dataset.rules.key.is_json() => {
                        "-k, and that each line is one whole JSON value and ends in LF"
                    }
                    Role::Counted => "-k, -t and the format",
                    _ => "whether it needs --plain-lists or --list-key",
                };
                let problem = format!("no record of {} has the key; check {options}", group.name);
                return Err(Error::data(dataset.describe(first, storage), problem));
            }
        }
        Ok(())
    }

    /// Warns of what may not be as the user meant. `summaries` are of every split.
    pub fn warn(
        &self,
        summaries: &[SplitSummary],
        dataset: &Dataset,
        storage: &Storage,
        observer: &dyn Observer,
    ) {
        let warn = |message: String| observer.warn(&message);
        for (split, summaries) in summaries.iter().enumerate() {
            let title = || dataset.input(split).title();
            if summaries.only_returns {
                warn(format!("{} has CRs and no LF, so it was read as one line", title()));
            }
            if let Some(lines @ 1..) = summaries.csv.as_ref().map(|layout| layout.skipped_lines) {
                warn(format!("{}: left out {} above the header", title(), counted(lines, "line")));
            }
        }
        for (stats, group) in self.groups.iter().zip(&dataset.files.groups) {
            if group.role != Role::Counted && stats.records == stats.skipped {
                warn(format!("{} is empty", group.name));
            }
            if let (Some(first), Missing::Keep) = (stats.first_missing, dataset.rules.missing) {
                warn(format!(
                    "{} of {} {} malformed or had no key, and matched no other; the first is at {}; see --missing",
                    counted(stats.missing, "record"),
                    group.name,
                    if stats.missing == 1 { "was" } else { "were" },
                    dataset.describe(first, storage),
                ));
            }
        }
    }
}

fn counted(number: u64, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}
