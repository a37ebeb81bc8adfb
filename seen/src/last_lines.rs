//! The last lines that were printed without a line end, and so perhaps before they were whole.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

/// The most lines that are watched, and the most keys that are withdrawn. Most files without a last line end never grow.
const MAX_LINES: usize = 1024;

/// Identifies a line without its file's name, since a log may be renamed, compressed or piped.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct LastLine {
    /// Where the line starts in its input's text.
    pub offset: u64,
    /// The line's length.
    pub bytes: u64,
    /// The store's hash of the line's text.
    pub checksum: u64,
}

/// This is part of the manifest, so its field names must not change. Keys are kept as hashes, since a collision only
/// prints a record again.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct LastLines {
    /// The lines, oldest first, each with the hash of its key.
    watched: Vec<(LastLine, u64)>,
    /// The keys of lines that have grown since. They stay in their runs, and count as absent until they are printed again.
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

    /// The hashes of the withdrawn keys.
    pub(crate) fn withdrawn(&self) -> impl Iterator<Item = u64> {
        self.withdrawn.iter().copied()
    }

    /// Stops watching a `line` that has grown or got its line end. If the line `has_grown`, its key is withdrawn.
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

    /// Drops all that it knows of the keys whose hashes are erased.
    pub(crate) fn erase(&mut self, is_erased: impl Fn(u64) -> bool) {
        self.watched.retain(|&(_, hash)| !is_erased(hash));
        self.withdrawn.retain(|&hash| !is_erased(hash));
    }

    /// Notes that the key with `hash` has been printed, perhaps with an `unended` line.
    pub fn note_printed(&mut self, hash: u64, unended: Option<LastLine>) {
        self.withdrawn.remove(&hash);
        self.watched.extend(unended.map(|line| (line, hash)));
        self.watched.drain(..self.watched.len().saturating_sub(MAX_LINES));
    }
}
