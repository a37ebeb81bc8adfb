//! The stages of a job, by name.

use std::fmt;
use std::str::FromStr;

use dupmill_operators::similar::Step;
use serde::{Deserialize, Serialize};

/// The stages that a plan can list. Each starts when the one before it is done.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Stage {
    /// Scans some splits, and shares their entries out by hash.
    Map,
    /// Counts one range of hashes, selects, and shares the result out by output order.
    Reduce,
    /// Sorts one range of that order, and prints it as a part of the output.
    Write,
    /// Checks the checksum, makes the output visible, and cleans up.
    Publish,
    /// Under `--similar`, these come between reduce and write, and it is the last of them that selects.
    #[serde(untagged)]
    Similar(Step),
}

impl Stage {
    /// Those of a job, in order.
    pub(super) fn all(is_similar: bool) -> impl Iterator<Item = Self> {
        let settings = Step::ALL.into_iter().filter(move |_| is_similar).map(Self::Similar);
        [Self::Map, Self::Reduce].into_iter().chain(settings).chain([Self::Write, Self::Publish])
    }

    /// What commands and files call it.
    pub fn name(self) -> &'static str {
        match self {
            Self::Map => "map",
            Self::Reduce => "reduce",
            Self::Similar(step) => step.name(),
            Self::Write => "write",
            Self::Publish => "publish",
        }
    }

    /// The steps that it sends messages to, under `--similar`.
    pub(super) fn addressees(self) -> &'static [Step] {
        match self {
            Self::Reduce => Step::AFTER_COUNTING,
            Self::Similar(step) => step.addressees(),
            Self::Map | Self::Write | Self::Publish => &[],
        }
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
        let stage = Self::all(true).find(|stage| stage.name().eq_ignore_ascii_case(name));
        stage.ok_or("the stages are map, reduce, write and publish, and with --similar those that `job status` lists")
    }
}
