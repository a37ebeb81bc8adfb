//! All the files that a job reads, in groups.

use std::path::Path;

use dupmill_common::stored::is_default;
use dupmill_keys::KeySpec;
use dupmill_storage::Location;
use serde::{Deserialize, Serialize};

use super::partitions::Partitions;
use super::{FileKind, Input};

/// What a process keeps about one input, split or task, with a name of the usual length.
pub const LISTED_BYTES: usize = 512;
const USUAL_NAME_BYTES: usize = 48;
/// What a process keeps of the footer of a columnar file.
const LISTED_FOOTER_BYTES: usize = 128;

/// What an input is for.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Role {
    /// Its records are counted.
    #[default]
    Counted,
    /// It is an `--exclude` list.
    Exclude,
    /// It is an `--intersect` list.
    Intersect,
}

/// Inputs that are judged together: all that are counted, or those of one list.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Group {
    pub role: Role,
    /// What messages call it.
    pub name: String,
    #[serde(flatten)]
    pub kind: FileKind,
    /// The size of a seen store's files, if the list is a store. The group's one input is then the manifest.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub store_bytes: Option<u64>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub partitions: Partitions,
}

/// A job's inputs in order, the counted ones first. They are group 0.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct InputSet {
    pub groups: Vec<Group>,
    pub inputs: Vec<Input>,
    /// How many types the keys of the counted inputs have, if those are Parquet.
    #[serde(default)]
    pub key_types: usize,
    #[serde(default, skip_serializing_if = "is_default")]
    pub table: Table,
}

/// The table that the counted inputs make together, if they are Parquet.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Table {
    /// The columns of all files in the order in which they were met, and then the partitions.
    pub columns: Vec<String>,
    /// The columns that hold a `RangeIndex` of pandas, and that no file stores. They are no part of a whole-row key.
    pub(crate) indexes: Vec<String>,
    /// The schema of a Parquet output that has all of its rows. Without one, that is the first file's.
    pub(crate) schema: Option<String>,
    /// The columns of the key, if that is the whole row.
    #[serde(default)]
    pub key_columns: Vec<String>,
    /// The first two files whose keys differ in type, and how.
    #[serde(skip)]
    pub(crate) key_type_conflict: Option<String>,
}

impl InputSet {
    /// The inputs that are counted.
    pub fn counted(&self) -> &[Input] {
        &self.inputs[..self.inputs.partition_point(|input| input.group == 0)]
    }

    /// The folder of the seen store that `input` stands for, if it stands for one.
    pub fn store_of<'a>(&self, input: &'a Input) -> Option<&'a Path> {
        match (&input.location, self.groups[input.group].store_bytes) {
            (Location::Path(manifest), Some(_)) => manifest.parent(),
            _ => None,
        }
    }

    /// Fails if a seen store that is a list has whole rows with other columns than `names`, which make the `key`.
    pub(crate) fn check_store_lists<'a>(
        &self,
        key: &KeySpec,
        names: impl Iterator<Item = &'a str>,
    ) -> Result<(), String> {
        let names = Vec::from_iter(names);
        let store = self.groups.iter().find(|group| group.store_bytes.is_some());
        match store.zip(key.column_order()).filter(|_| !names.is_empty()) {
            Some((store, order)) if order.places_among(names.into_iter()).is_none() => {
                Err(format!(
                    "whole rows are compared, and {} has rows with other columns; choose the key with -k or --ignore",
                    store.name
                ))
            }
            _ => Ok(()),
        }
    }

    /// The most that the footer of one input takes in memory.
    pub fn footer_bytes(&self) -> usize {
        self.inputs.iter().map(Input::footer_bytes).max().unwrap_or(0)
    }

    /// Whether any input is in S3.
    pub fn is_remote(&self) -> bool {
        self.inputs.iter().any(|input| input.location.is_remote())
    }

    /// The memory that the list takes, with a split and a summary for each input.
    pub fn listed_bytes(&self) -> usize {
        // A mirrored input has a name there, and its waiting output is listed twice.
        let copies = |input: &Input| if input.mirrored.is_some() { 3 } else { 1 };
        let footer_bytes = |input: &Input| input.footer.as_ref().map_or(0, |_| LISTED_FOOTER_BYTES);
        let bytes = |input| {
            copies(input) * listed_bytes(input.name.as_os_str().len()) + footer_bytes(input)
        };
        self.inputs.iter().map(bytes).sum()
    }

    /// How much the inputs hold as stored, unless one is a pipe.
    pub fn stored_bytes(&self) -> Option<u64> {
        let bytes = |input: &Input| self.groups[input.group].store_bytes.or(input.bytes());
        self.inputs.iter().try_fold(0u64, |sum, input| Some(sum.saturating_add(bytes(input)?)))
    }
}

/// What an input takes in memory, if its name is so long.
pub(crate) fn listed_bytes(name_bytes: usize) -> usize {
    LISTED_BYTES + 2 * name_bytes.saturating_sub(USUAL_NAME_BYTES)
}
