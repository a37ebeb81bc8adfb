//! The stages of a job, by name.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

/// The stages that a schedule can list. Each starts when the one before it is done.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Stage {
    /// Scans some splits, and shares their entries out by hash.
    Map,
    /// Counts one range of hashes, selects, and shares the result out by output order.
    Reduce,
    /// Sorts one range of that order, and prints it as a part of the output.
    Write,
    /// Checks the books, makes the output visible, and cleans up.
    Publish,
}

impl Stage {
    const ALL: [Self; 4] = [Self::Map, Self::Reduce, Self::Write, Self::Publish];

    /// What commands and files call it.
    pub fn name(self) -> &'static str {
        ["map", "reduce", "write", "publish"][self as usize]
    }

    /// The name of the done record of one of its tasks.
    pub(super) fn done_name(self, task: usize) -> String {
        format!("{self}-{task:05}.done")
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
