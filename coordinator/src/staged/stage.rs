//! The stages of a staged job, by name.

use std::fmt;
use std::str::FromStr;

use dupmill_operators::plan::{FIRST_STAGE, stage_names};
use serde::{Deserialize, Deserializer, Serialize, Serializer, de};

/// Each stage starts when the stage before it is done.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Stage {
    /// Scans some splits, and shares their entries out by hash.
    Map,
    /// The stage of the job's plan that has this name. The last such stage shares its results out by output order.
    Planned(&'static str),
    /// Sorts one range of the output order, and prints it as a part of the output.
    Write,
    /// Compares the checksums, makes the output visible, and cleans up.
    Publish,
}

impl Stage {
    /// The stage that reads the entries of the map tasks.
    pub const REDUCE: Self = Self::Planned(FIRST_STAGE);

    /// The stages of a job whose plan has stages with these `names`, in order.
    pub(super) fn around(names: impl Iterator<Item = &'static str>) -> impl Iterator<Item = Self> {
        [Self::Map].into_iter().chain(names.map(Self::Planned)).chain([Self::Write, Self::Publish])
    }

    /// What commands and files call it.
    pub fn name(self) -> &'static str {
        match self {
            Self::Map => "map",
            Self::Planned(name) => name,
            Self::Write => "write",
            Self::Publish => "publish",
        }
    }

    /// The name of the done record of one of its tasks.
    pub(super) fn done_name(self, task: usize) -> String {
        format!("{self}-{task:05}.done")
    }

    /// The name of the record of a task's latest attempt.
    pub(super) fn attempt_name(self, task: usize) -> String {
        format!("{self}-{task:05}.attempt")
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
        let stage =
            Self::around(stage_names()).find(|stage| stage.name().eq_ignore_ascii_case(name));
        stage.ok_or(
            "the stages are map, reduce, write and publish, and any others that `job status` lists",
        )
    }
}

impl Serialize for Stage {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.name().serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for Stage {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        String::deserialize(deserializer)?.parse().map_err(de::Error::custom)
    }
}
