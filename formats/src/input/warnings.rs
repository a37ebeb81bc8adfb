//! The warnings and errors that follow from a whole scan.

use dupmill_common::error::{Error, Result};
use dupmill_common::observer::Observer;
use dupmill_keys::excerpt;
use dupmill_storage::Storage;

use super::stats::GroupStats;
use super::{Dataset, Role, ScanStats, SplitSummary};
use crate::options::Missing;

impl ScanStats {
    /// Fails if the key, or a field of `--keep`, was plainly the wrong one, or the inputs differ in
    /// their encoding. The figures are of the whole dataset.
    pub fn check(&self, dataset: &Dataset, storage: &Storage) -> Result<()> {
        (0..self.groups.len()).try_for_each(|group| self.check_keys(group, dataset, storage))?;
        let inputs = &self.groups[0];
        if let (Some(other), Some(utf8), true) =
            (inputs.first_invalid, inputs.first_utf8, dataset.may_mix_encodings())
        {
            let problem = format!(
                "the key is not UTF-8, but that of {} is, so equal text would not match; name the encoding with --encoding if the \
                UTF-8 files have byte-order marks, and otherwise convert this file with `iconv`",
                dataset.describe(utf8, storage)
            );
            return Err(Error::data(dataset.describe(other, storage), problem));
        }
        if self.non_texts > 0 && self.non_texts == inputs.records - inputs.missing - inputs.skipped
        {
            let problem = "the key is a number, an array or an object in every record, and passages are parts of a string; name a string with -k, as in -k messages.-1.content";
            return Err(Error::data(&dataset.files.groups[0].name, problem));
        }
        self.first_values.check(inputs.has_keys(), dataset, storage)
    }

    /// Fails if no record of `group` has the key, or one of the key's JSON paths.
    fn check_keys(&self, group: usize, dataset: &Dataset, storage: &Storage) -> Result<()> {
        let (stats, about) = (&self.groups[group], &dataset.files.groups[group]);
        let mut specs = dataset
            .files
            .inputs
            .iter()
            .filter(|input| input.group == group)
            .map(|input| dataset.rules.key_for(input));
        if let Some(first) = stats.first_missing.filter(|_| !stats.has_keys()) {
            let spec = dataset.rules.key_for(&dataset.files.inputs[first.input]);
            let way_out = match (stats.first_remedy, about.role) {
                (Some((_, remedy)), _) => &remedy.to_string(),
                (_, Role::Counted) if !spec.ignored().is_empty() => {
                    "check that --ignore leaves a field with a value"
                }
                (_, Role::Counted) if spec.is_json() => {
                    "check -k, where a path through an array looks like messages[].content, and that each line is one whole JSON value and ends in LF"
                }
                _ if about.kind.is_columnar() => {
                    "check -k, which finds only nulls and empty strings"
                }
                (_, Role::Counted) => "check -k, -t and the format",
                _ if !spec.json_paths().is_empty() => {
                    "check that name, and whether the list needs --plain-lists or --list-key"
                }
                _ => "check whether it needs --plain-lists or --list-key",
            };
            let key = match spec.json_paths() {
                [] => "the key".to_owned(),
                paths => format!("the key {}", excerpt(paths.join(",").as_bytes())),
            };
            let problem =
                format!("no record of {} has {key}; {way_out}{}", about.name, spec.format_hint());
            return Err(Error::data(dataset.describe(first, storage), problem));
        }
        let Some(found) = stats
            .paths_found
            .filter(|_| stats.has_keys() && dataset.rules.key.version.is_current())
        else {
            return Ok(());
        };
        let (paths, role) = match specs.find(|spec| spec.is_json()) {
            Some(spec) if spec.is_whole_record() && group == 0 => {
                (spec.ignored(), "--ignore names")
            }
            Some(spec) if group > 0 => (spec.json_paths(), "-k, --within or --list-key names"),
            spec => (spec.map_or(&[][..], |spec| spec.json_paths()), "-k or --within names"),
        };
        match paths.iter().zip(0..u64::BITS).find(|(_, bit)| found >> bit & 1 == 0) {
            Some((path, _)) => Err(Error::data(
                &about.name,
                format!(
                    "no record has {}, which {role}; check that name",
                    excerpt(path.as_bytes())
                ),
            )),
            None => Ok(()),
        }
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
        for (split, summary) in
            summaries.iter().enumerate().filter(|&(split, _)| !dataset.keeps_layout_of(split))
        {
            if let Some(lines @ 1..) = summary.csv.as_ref().map(|layout| layout.skipped_lines) {
                warn(format!(
                    "{}: left out {} above the header",
                    dataset.input(split).title(),
                    counted(lines, "line")
                ));
            }
        }
        let first_invalid = self.groups.iter().find_map(|stats| stats.first_invalid);
        if let Some(first) = first_invalid.filter(|_| dataset.rules.key.fold.changes_letters()) {
            warn(format!(
                "{}: the key is not UTF-8, so -i and --normalize may get it wrong; name its encoding with --encoding",
                dataset.describe(first, storage)
            ));
        }
        for ranking in
            self.first_values.without_values(dataset).filter(|_| self.groups[0].has_keys())
        {
            warn(format!(
                "no record has a value in {}, so --keep could not use it; check that name",
                excerpt(ranking.field.as_bytes())
            ));
        }

        for (stats, group) in self.groups.iter().zip(&dataset.files.groups) {
            let (name, is_list) = (&group.name, group.role != Role::Counted);
            if is_list && stats.records == stats.skipped {
                warn(format!("{name} is empty, so it matches nothing"));
            }
            if let (Some(first), Missing::Keep) = (stats.first_missing, dataset.rules.missing) {
                let is_bare = dataset.rules.key_for(&dataset.files.inputs[first.input]).is_bare();
                let way_out = match stats.first_remedy {
                    Some((_, remedy)) => &remedy.to_string(),
                    None if is_list && !group.kind.is_columnar() && !is_bare => {
                        "add --plain-lists if the list holds bare keys, and --comment if it has comments"
                    }
                    None if !is_list && dataset.files.counted().len() > 1 => {
                        "choose what happens to it with --missing, or leave files out with --glob"
                    }
                    None => "choose what happens to it with --missing",
                };
                warn(format!(
                    "{} of {name} {} malformed or had no key ({}); the first is at {}; such a record is not counted, and matches no other; {way_out}",
                    counted(stats.missing, "record"),
                    if stats.missing == 1 { "was" } else { "were" },
                    kinds_of_missing(stats),
                    dataset.describe(first, storage),
                ));
            }
        }
        if self.non_texts > 0 {
            warn(format!(
                "in {} the key is a number, an array or an object, so it was not searched for passages; name a string with -k",
                counted(self.non_texts, "record")
            ));
        }
        if self.listed_without_passage > 0 {
            warn(format!(
                "the lists have {} without a whole passage, which can match nothing; lower --passage, or find short items with filter --contains",
                counted(self.listed_without_passage, "record")
            ));
        }
        if 2 * self.short_keys > self.groups[0].records - self.groups[0].missing {
            warn(dupmill_keys::SHORT_KEYS_WARNING.into());
        }
    }
}

impl GroupStats {
    fn has_keys(&self) -> bool {
        self.missing + self.skipped < self.records
    }
}

/// As in "2 are malformed, 1 has an empty key".
fn kinds_of_missing(stats: &GroupStats) -> String {
    let kinds = [
        (stats.malformed, ["is malformed", "are malformed"]),
        (stats.empty, ["has an empty key", "have an empty key"]),
        (
            stats.missing - stats.malformed - stats.empty,
            ["lacks a field or its value", "lack a field or its value"],
        ),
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
