//! Done records, by which tasks commit, and the manifest that gathers the records of a complete stage.

use std::ops::Range;

use dupmill_common::error::Result;
use dupmill_storage::Location;
use serde::de::IgnoredAny;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use super::cost::Effort;
use super::directory::Directory;
use super::plan::StagedPlan;
use super::sealed::unseal;
use super::stage::Stage;

/// A done record: a task's result, and what it cost.
#[derive(Serialize, Deserialize)]
pub struct Done<T> {
    pub result: T,
    pub spilled_bytes: u64,
    pub peak_memory_bytes: u64,
    /// Format 1 has none.
    pub effort: Option<Effort>,
}

/// What is found of a task's done record.
pub enum Record {
    Absent,
    Damaged,
    /// Its body.
    Whole(Box<RawValue>),
}

impl Record {
    /// What its task cost, if it says.
    pub fn effort(&self) -> Option<Effort> {
        let Self::Whole(body) = self else { return None };
        serde_json::from_str::<Done<IgnoredAny>>(body.get()).ok()?.effort
    }
}

/// The records of one stage of a plan.
#[derive(Clone, Copy)]
pub struct Records<'a> {
    pub directory: &'a Directory,
    pub plan: &'a StagedPlan,
    pub stage: Stage,
}

impl Records<'_> {
    /// Where the record of `task` lies.
    pub fn location(&self, task: usize) -> Location {
        self.directory.work(self.plan).join(self.stage.done_name(task))
    }

    /// Whether `task` has committed.
    pub fn has(&self, task: usize) -> Result<bool> {
        Ok(self.directory.storage.stamp(&self.location(task))?.is_some())
    }

    /// Reads the records of `tasks`, with this many requests `at_once`.
    pub fn read(&self, tasks: Range<usize>, at_once: usize) -> Result<Vec<Record>> {
        let names: Vec<_> = tasks.clone().map(|task| self.stage.done_name(task)).collect();
        let work = self.directory.work(self.plan);
        let texts = self.directory.storage.read_each(&work, &names, at_once)?;
        let record = |(task, text): (usize, Option<Vec<u8>>)| {
            let Some(text) = text else { return Ok(Record::Absent) };
            Ok(unseal(&text, &self.location(task))?.map_or(Record::Damaged, Record::Whole))
        };
        tasks.zip(texts).map(record).collect()
    }

    /// The bodies of all records, if there is a manifest that is whole.
    pub fn manifest(&self) -> Result<Option<Vec<Box<RawValue>>>> {
        let file = self.manifest_location();
        let Some(text) = self.directory.storage.read(&file)? else { return Ok(None) };
        let bodies: Option<Vec<_>> = unseal(&text, &file)?;
        Ok(bodies.filter(|bodies| bodies.len() == self.plan.tasks(self.stage)))
    }

    /// Stores the `bodies` of all records. Any task may do so, since each would store the same.
    pub fn write_manifest(&self, bodies: &[Box<RawValue>]) -> Result<()> {
        self.directory.write(&self.manifest_location(), &bodies)
    }

    fn manifest_location(&self) -> Location {
        self.directory.work(self.plan).join(format!("{}.manifest", self.stage))
    }
}
