//! The stages of a job, by name.

use std::fmt;
use std::str::FromStr;

/// The stages of a job. Each starts when the one before is done.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stage {
    /// Scans and counts some splits, and publishes one run.
    Map,
    /// Merges some partitions of all map runs, selects, and publishes one run in output order.
    Reduce,
    /// Merges one range of all reduce runs into a part of the output.
    Write,
    /// Checks the books, makes the output visible, and cleans up.
    Publish,
}

impl Stage {
    /// All of them, in order.
    pub const ALL: [Self; 4] = [Self::Map, Self::Reduce, Self::Write, Self::Publish];

    /// What commands and files call it.
    pub fn name(self) -> &'static str {
        ["map", "reduce", "write", "publish"][self as usize]
    }
}

impl fmt::Display for Stage {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(self.name())
    }
}

impl FromStr for Stage {
    type Err = &'static str;

    fn from_str(name: &str) -> Result<Self, Self::Err> {
        let stage = Self::ALL.into_iter().find(|stage| stage.name().eq_ignore_ascii_case(name));
        stage.ok_or("the stages are map, reduce, write and publish")
    }
}
