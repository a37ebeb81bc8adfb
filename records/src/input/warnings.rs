//! The warnings and errors that follow from a whole scan.

use dupmill_common::error::{Error, Result};

use super::stats::GroupStats;
use super::summary::Characters;
use super::{Dataset, Role, ScanStats, SplitSummary};
use crate::key::{Remedy, excerpt};
use crate::observer::Observer;
use crate::options::Missing;
use crate::storage::Storage;

impl ScanStats {
    /// Fails if the key, or the field of `--keep`, was plainly the wrong one. The figures are of the whole dataset.
    pub fn check(&self, dataset: &Dataset, storage: &Storage) -> Result<()> {
        for (stats, group) in self.groups.iter().zip(&dataset.files.groups) {
            if let Some(first) = stats.first_missing
                && stats.missing + stats.skipped == stats.records
            {
                let way_out = match (stats.first_remedy, group.role) {
                    (Some((_, remedy)), _) => &remedy.to_string(),
                    (_, Role::Counted) if dataset.rules.key.is_json() => {
                        "check -k, and that each line is one whole JSON value and ends in LF"
                    }
                    _ if group.is_parquet => "its columns hold only nulls and empty strings",
                    (_, Role::Counted) => "check -k, -t and the format",
                    _ => "check whether it needs --plain-lists or --list-key",
                };
                let problem = format!("no record of {} has the key; {way_out}", group.name);
                return Err(Error::data(dataset.describe(first, storage), problem));
            }
        }
        self.first_values.check(dataset, storage)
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
        for (split, summary) in summaries.iter().enumerate() {
            let title = || dataset.input(split).title();
            if summary.only_returns {
                warn(format!(
                    "{} has CRs and no LF, but too few at its start to tell that they end lines, so it was read as one line",
                    title()
                ));
            }
            if let Some(lines @ 1..) = summary.csv.as_ref().map(|layout| layout.skipped_lines) {
                warn(format!("{}: left out {} above the header", title(), counted(lines, "line")));
            }
        }
        self.encoding_warning(summaries, dataset, storage).into_iter().for_each(warn);
        if let Some(first) = self.groups.iter().find_map(|stats| stats.first_spanning) {
            warn(format!(
                "{}: a quoted cell spans lines that look like whole rows; {}",
                dataset.describe(first, storage),
                Remedy::NoQuoting,
            ));
        }
        if let Some(ranking) = dataset.rules.keep.ranking()
            && self.first_values.is_empty()
            && self.groups[0].records > self.groups[0].skipped + self.groups[0].missing
        {
            let field = excerpt(ranking.field.as_bytes());
            warn(format!("no record has a value in {field}, so --keep took the first of each key"));
        }
        let input_types = self.groups[0].types;
        for (stats, group) in self.groups.iter().zip(&dataset.files.groups) {
            let (name, is_list) = (&group.name, group.role != Role::Counted);
            if is_list && stats.records == stats.skipped {
                warn(format!("{name} is empty"));
            }
            if stats.types.numbers & input_types.strings & !input_types.numbers != 0 {
                warn(format!(
                    "{name} has bare numbers where the input's keys are strings, so those match nothing; \
                     add --by-value, or put them in quotes"
                ));
            }
            if let (Some(first), Missing::Keep) = (stats.first_missing, dataset.rules.missing) {
                let way_out = match stats.first_remedy {
                    Some((_, remedy)) => &remedy.to_string(),
                    None if is_list && !group.is_parquet && !dataset.rules.list_key.is_bare() => {
                        "add --plain-lists if the list holds bare keys, and --comment if it has comments"
                    }
                    None => "see --missing",
                };
                warn(format!(
                    "{} of {name} {} malformed or had no key, and matched no other; the first is at {}; {}; {way_out}",
                    counted(stats.missing, "record"),
                    if stats.missing == 1 { "was" } else { "were" },
                    dataset.describe(first, storage),
                    kinds_of_missing(stats),
                ));
            }
        }
    }

    /// The one warning about text that is not UTF-8, if that may have changed the answer.
    fn encoding_warning(
        &self,
        summaries: &[SplitSummary],
        dataset: &Dataset,
        storage: &Storage,
    ) -> Option<String> {
        let title_of = |is_it: &dyn Fn(&SplitSummary) -> bool| {
            summaries.iter().position(is_it).map(|split| dataset.input(split).title())
        };
        let with = |characters| title_of(&|summary| summary.characters == characters);
        let name_it = "name its encoding with --encoding";
        if let Some(title) = title_of(&|summary| summary.has_nuls_between_letters) {
            return Some(format!(
                "{title} has NULs between its letters, as UTF-16 has, and was read as bytes; {name_it}"
            ));
        }
        if let Some(title) = title_of(&|summary| summary.was_utf8) {
            return Some(format!(
                "{title} looks like UTF-8 already, so --encoding may have garbled it; convert only the other files, with `iconv`"
            ));
        }
        if let (Some(utf8), Some(other)) = (with(Characters::Utf8), with(Characters::Other)) {
            return Some(format!(
                "{other} is not UTF-8, but {utf8} is, so equal cells in them may not have matched; {name_it} if the \
                 UTF-8 files have byte-order marks, and otherwise convert it with `iconv`"
            ));
        }
        let place =
            dataset.describe(self.groups.iter().find_map(|stats| stats.first_invalid)?, storage);
        Some(format!(
            "{place}: the key is not UTF-8, so -i and --normalize may get it wrong; {name_it}"
        ))
    }
}

/// As in "2 are malformed, 1 has an empty key".
fn kinds_of_missing(stats: &GroupStats) -> String {
    let kinds = [
        (stats.malformed, ["is malformed", "are malformed"]),
        (stats.empty, ["has an empty key", "have an empty key"]),
        (stats.missing - stats.malformed - stats.empty, ["lacks a field", "lack a field"]),
    ];
    let kinds = kinds.iter().filter(|(count, _)| *count > 0);
    kinds
        .map(|(count, words)| format!("{count} {}", words[usize::from(*count > 1)]))
        .collect::<Vec<_>>()
        .join(", ")
}

fn counted(number: u64, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}
