//! Finds last lines that have no line end, and checks whether such lines from earlier jobs have grown or ended.

use dupmill_common::entries::KeyHasher;
use dupmill_formats::input::{Block, Dataset, Role};
use dupmill_seen::{KeySet, LastLine};

use crate::request::Request;

/// What a block shows of a last line. If two inputs disagree about a line, growth comes first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Sighting {
    Grown(LastLine),
    Ended(LastLine),
    /// The block's last record, with its position.
    Unended(u64, LastLine),
}

/// Examines the blocks of one job.
pub struct LineWatch {
    /// The lines that earlier jobs left unended, sorted.
    watched: Vec<LastLine>,
    /// False if the whole record is compared exactly, since a record that grows then has a new key anyway.
    finds_unended: bool,
    hasher: KeyHasher,
}

impl LineWatch {
    pub fn new(store: &KeySet, request: &Request) -> Self {
        let mut watched: Vec<_> = store.history.last_lines.watched().collect();
        watched.sort_unstable();
        let key = &request.options.read.key;
        let finds_unended =
            key.key.is_some() || key.regex.is_some() || request.options.similar.is_some();
        Self { watched, finds_unended, hasher: KeyHasher::new(request.hash) }
    }

    pub fn see(&self, block: &Block, dataset: &Dataset) -> Vec<Sighting> {
        let (text, terminator) = (block.text(), dataset.rules.terminator);
        if dataset.role(block.split) != Role::Counted {
            return Vec::new();
        }
        // A line may have been cut between its CR and its LF.
        let record_at = |start: u32| {
            let (span, next) = block.record_at(start, dataset);
            let record = span.of(text);
            (record.strip_suffix(b"\r").unwrap_or(record), next > span.end)
        };
        let [first, end] = [0, text.len() as u64]
            .map(|at| self.watched.partition_point(|line| line.offset < block.offset + at));
        let compare = |&line: &LastLine| {
            let (record, is_ended) = record_at((line.offset - block.offset) as u32);
            let (known, added) = record.split_at_checked(line.bytes as usize)?;
            match self.hasher.hash(known) == line.checksum {
                true if !added.is_empty() => Some(Sighting::Grown(line)),
                is_same => (is_same && is_ended).then_some(Sighting::Ended(line)),
            }
        };
        let mut sightings: Vec<_> = self.watched[first..end].iter().filter_map(compare).collect();
        if self.finds_unended && text.last() != Some(&terminator) {
            let start = match &block.csv {
                Some(csv) => csv.whole_records_bytes(text),
                None => memchr::memrchr(terminator, text).map_or(0, |end| end + 1),
            };
            let (record, _) = record_at(start as u32);
            let line = LastLine {
                offset: block.offset + start as u64,
                bytes: record.len() as u64,
                checksum: self.hasher.hash(record),
            };
            sightings.push(Sighting::Unended(block.position(dataset) + start as u64, line));
        }
        sightings
    }
}
