//! What a store records about past jobs, beside their keys.

use dupmill_storage::Stamp;
use serde::{Deserialize, Serialize};

use crate::last_lines::LastLines;
use crate::moment::Span;

/// How many outputs are recorded. One script may feed a store from several inputs, each with its own output.
const MAX_OUTPUTS: usize = 64;
const WHOLE_RECORD: &str = "the record";

/// The history is part of the manifest, so its field names must not change.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct History {
    /// The least `--forget-after` or `--once-per` that a job may have.
    pub(crate) limit: Option<Span>,
    pub(crate) key_fields: KeyFields,
    /// Oldest first.
    outputs: Vec<WrittenOutput>,
    /// The lines that may have been printed before they were whole.
    pub last_lines: LastLines,
}

impl History {
    /// What a job with new keys last wrote to the file whose name has the hash `place`.
    pub fn output_at(&self, place: u64) -> Option<&WrittenOutput> {
        self.outputs.iter().find(|output| output.place == place)
    }

    /// Records an output that has new keys.
    pub fn add_output(&mut self, output: WrittenOutput) {
        self.outputs.retain(|earlier| earlier.place != output.place);
        self.outputs.push(output);
        self.outputs.drain(..self.outputs.len().saturating_sub(MAX_OUTPUTS));
    }
}

/// A file that a job wrote.
#[derive(Clone, Serialize, Deserialize)]
pub struct WrittenOutput {
    /// The hash of the file's absolute name.
    pub place: u64,
    /// The file's size and version, as the job left it.
    pub stamp: Stamp,
    /// A checksum of the job's input.
    pub input: u64,
}

/// The names of a key's fields, or else their numbers. The list is empty for a whole line or a regex match.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct KeyFields(Vec<String>);

impl KeyFields {
    /// Spells `names` in the way that all formats share. A column without a name is left out, since no `-k` could name it.
    pub fn new<'a>(names: impl IntoIterator<Item = &'a str>) -> Self {
        let spell = |name: &str| name.trim().trim_start_matches('.').to_lowercase();
        Self(names.into_iter().map(spell).filter(|name| !name.is_empty()).collect())
    }

    /// The fields in a `list` that was given to `-k`. A comma in quotes is part of a name.
    pub fn of_list(list: &str) -> Self {
        let mut is_quoted = false;
        let items = list.split(|letter| {
            is_quoted ^= letter == '"';
            letter == ',' && !is_quoted
        });
        let name = |item: &str| {
            let quoted = item.trim().strip_prefix('"').and_then(|rest| rest.strip_suffix('"'));
            quoted.map_or(item.into(), |quoted| quoted.replace("\"\"", "\""))
        };
        Self::new(items.map(name).collect::<Vec<_>>().iter().map(String::as_str))
    }

    /// The fields of whole JSON records, less the `ignored` members, and with the `partitions` that are not ignored.
    pub fn of_json_records(ignored: &[String], partitions: &[String]) -> Self {
        let only_in = |one: &[String], other: &[String], word: &str| {
            let names = one.iter().filter(|name| !other.contains(name));
            let mut names =
                Vec::from_iter(names.map(|name| format!("{WHOLE_RECORD} {word} {name}")));
            names.sort_unstable();
            names.dedup();
            names
        };
        let changes =
            [only_in(ignored, partitions, "without"), only_in(partitions, ignored, "with")];
        Self::new(changes.iter().flatten().map(String::as_str))
    }

    /// Whether these fields could have come from [`KeyFields::of_json_records`].
    pub fn may_be_json_records(&self) -> bool {
        self.0.iter().all(|name| name.starts_with(WHOLE_RECORD))
    }

    /// Whether the fields have names, and not numbers.
    pub fn are_names(&self) -> bool {
        self.kind() == FieldKind::Names && !self.may_be_json_records()
    }

    /// How many fields there are.
    pub fn count(&self) -> usize {
        self.0.len()
    }

    /// The fields as a list for `-k`, if there are any.
    pub fn list(&self) -> Option<String> {
        let item = |name: &String| match name.contains([',', '"', '\r', '\n']) {
            true => format!("\"{}\"", name.replace('"', "\"\"")),
            false => name.clone(),
        };
        (!self.0.is_empty()).then(|| self.0.iter().map(item).collect::<Vec<_>>().join(","))
    }

    /// How the fields are given. Only fields of the same kind can be compared.
    pub(crate) fn kind(&self) -> FieldKind {
        let is_number = |item: &String| {
            let rest = item.strip_prefix("nf").unwrap_or(item);
            rest.bytes().all(|byte| byte.is_ascii_digit() || b"- ".contains(&byte))
        };
        match &self.0[..] {
            [] => FieldKind::Unknown,
            items if items.iter().all(is_number) => FieldKind::Numbers,
            _ => FieldKind::Names,
        }
    }
}

/// Each kind says more about a key than the kind before.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum FieldKind {
    Unknown,
    Numbers,
    Names,
}
