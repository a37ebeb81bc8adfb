//! How the whole records of a JSON list meet those of the inputs, if either has partitions.
//!
//! JSON has no header, so it is not known which members the inputs have.

use dupmill_keys::{Partition, excerpt, has_member};

use super::{Block, Dataset};

/// The rules for one file of a list.
#[derive(Default)]
pub(crate) struct ListedPartitions {
    /// The file's partitions that the inputs have too, unless that is all of them.
    /// The others may be members of the inputs' records or not, so a record is listed both ways.
    pub shared: Option<Vec<Partition>>,
    /// The inputs' partitions that the file's records must have as members.
    needed_members: Vec<String>,
}

impl ListedPartitions {
    pub fn new(block: &Block, dataset: &Dataset) -> Self {
        let (inputs, list) = (&dataset.rules.key, dataset.key_of(block.split));
        let is_whole = list.is_bare() || (list.is_json() && list.is_whole_record());
        if !(is_whole && inputs.is_json() && inputs.is_whole_record() && inputs.has_partitions()) {
            return Self::default();
        }
        let (theirs, own) = (&dataset.files.groups[0].partitions, &*block.partitions);
        let shared = own.iter().filter(|own| theirs.names().any(|name| name == own.name));
        let is_needed = |name: &&str| {
            own.iter().all(|own| own.name != *name) && inputs.ignored().iter().all(|it| it != name)
        };
        Self {
            shared: Some(Vec::from_iter(shared.cloned())).filter(|it| it.len() < own.len()),
            needed_members: theirs.names().filter(is_needed).map(String::from).collect(),
        }
    }

    /// Why `record` cannot equal any record of the inputs, if it cannot.
    pub fn objection(&self, record: &[u8]) -> Option<String> {
        let name = self.needed_members.iter().find(|name| !has_member(record, name))?;
        Some(format!(
            "whole records are compared, and this one lacks {}, which the inputs get from their folders; leave that out with --ignore, or choose the key with -k",
            excerpt(name.as_bytes())
        ))
    }
}
