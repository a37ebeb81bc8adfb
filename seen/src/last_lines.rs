//! The last lines that were printed without a line end, and so perhaps before they were whole.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

/// So many lines are watched, and so many keys withdrawn. Most files without a last line end never grow.
const MAX_LINES: usize = 1024;

/// A line, as it is known again in any input: a log may be renamed, compressed or piped.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct LastLine {
    /// Where it starts in its input's text.
    pub offset: u64,
    /// Its length.
    pub bytes: u64,
    /// The store's hash of its text.
    pub checksum: u64,
}

/// A part of the manifest, so its names must not change. Keys go by their hashes, since a collision only prints a record again.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct LastLines {
    /// Oldest first, each with its key.
    watched: Vec<(LastLine, u64)>,
    /// The keys of lines that have grown since. A run cannot lose a key, so these count as absent until they are printed again.
    withdrawn: BTreeSet<u64>,
}

impl LastLines {
    /// The lines that may yet grow.
    pub fn watched(&self) -> impl Iterator<Item = LastLine> {
        self.watched.iter().map(|&(line, _)| line)
    }

    /// Whether the key with `hash` was printed only with a part of its line.
    #[inline]
    pub fn is_withdrawn(&self, hash: u64) -> bool {
        self.withdrawn.contains(&hash)
    }

    /// Stops watching a `line` that `has_grown`, or else has got its line end.
    pub fn settle(&mut self, line: LastLine, has_grown: bool) {
        for (_, hash) in self.watched.extract_if(.., |(watched, _)| *watched == line) {
            if has_grown {
                if self.withdrawn.len() >= MAX_LINES {
                    self.withdrawn.pop_first();
                }
                self.withdrawn.insert(hash);
            }
        }
    }

    /// Notes that the key with `hash` has been printed, perhaps with an `unended` line.
    pub fn note_printed(&mut self, hash: u64, unended: Option<LastLine>) {
        self.withdrawn.remove(&hash);
        self.watched.extend(unended.map(|line| (line, hash)));
        self.watched.drain(..self.watched.len().saturating_sub(MAX_LINES));
    }
}
