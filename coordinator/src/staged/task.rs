//! One attempt at one task. It writes files with names of its own, and then commits or removes them.
//!
//! So a task may be killed, retried, or run twice at once: readers follow done records only.

use std::sync::Arc;

use dupmill_common::error::{Error, Result};
use dupmill_common::memory::{Demand, Resources, peak_memory_bytes};
use dupmill_common::size::Size;
use dupmill_records::context::{IoContext, IoNeeds};
use dupmill_records::input::LISTED_BYTES;
use dupmill_records::observer::Observer;
use dupmill_records::storage::{Location, Parked};
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::directory::{Directory, Done};
use super::schedule::Schedule;
use super::stage::Stage;
use crate::context::Context;

/// What the tasks that one process runs have in common.
#[derive(Clone, Copy)]
pub struct TaskSetting<'a> {
    pub directory: &'a Directory,
    pub schedule: &'a Schedule,
    pub resources: &'a Resources,
    pub observer: &'a Arc<dyn Observer>,
}

/// What the stages' code is given.
pub struct Task<'a> {
    pub setting: TaskSetting<'a>,
    stage: Stage,
    pub index: usize,
    /// Tells this attempt's files from any other's.
    pub tag: String,
    /// What it has written in the work folder, and beside the output.
    files: Vec<String>,
    pub parked: Vec<Parked>,
    context: Option<Arc<Context>>,
}

impl<'a> Task<'a> {
    pub fn new(setting: TaskSetting<'a>, stage: Stage, index: usize) -> Self {
        let tag = format!("{index:05}-{:016x}", rand::random::<u64>());
        Self { setting, stage, index, tag, files: Vec::new(), parked: Vec::new(), context: None }
    }

    /// The work folder.
    pub fn work(&self) -> Location {
        self.setting.directory.work(self.setting.schedule)
    }

    /// The name of a new file in the work folder.
    pub fn name_file(&mut self, extension: &str) -> String {
        self.files.push_mut(format!("{}-{}.{extension}", self.stage, self.tag)).clone()
    }

    /// The done records of an earlier stage.
    pub fn done<T: DeserializeOwned + Send>(&self, stage: Stage) -> Result<Vec<Done<T>>> {
        self.setting.directory.done(self.setting.schedule, stage)
    }

    /// Shares out the task's memory. It keeps notes on so many other `tasks`, whose runs may hold
    /// blocks of `block_bytes`, if they had more memory than it has.
    pub fn context(
        &mut self,
        mut needs: IoNeeds,
        tasks: usize,
        block_bytes: u32,
    ) -> Result<Arc<Context>> {
        let TaskSetting { directory, schedule, resources, observer } = self.setting;
        needs.max_line = schedule.definition.max_line_bytes.map(Size);
        needs.listed_bytes = (tasks + schedule.dataset.splits.len()) * LISTED_BYTES;
        let carries_records = schedule.steps().carries_records;
        let demand = move |_| Demand {
            carries_records,
            received_entry_bytes: block_bytes as usize,
            ..Demand::default()
        };
        // Progress is read from the job directory.
        let observer = Arc::clone(observer);
        let only_warnings: Arc<dyn Observer> =
            Arc::new(move |warning: &str| observer.warn(warning));
        let io = IoContext::new(resources, needs, demand, &directory.storage, &only_warnings)?;
        // A task may fail without its job, if a twin has done the work.
        let context = Context::new(io, resources, directory.cancellation.child());
        Ok(Arc::clone(self.context.insert(Arc::new(context))))
    }

    /// What it takes to write one file at a time to the job directory.
    pub fn needs(&self) -> IoNeeds {
        IoNeeds {
            uploads: self.setting.directory.location.is_remote().into(),
            ..IoNeeds::default()
        }
    }

    /// The error for done records that another plan must have left.
    pub fn unfit_records(&self) -> Error {
        Error::data(
            self.work(),
            "its done records do not fit its plan; run the job again with --restart",
        )
    }

    /// Records `result` as the task's, unless another attempt was first.
    pub fn commit(&mut self, result: impl Serialize) -> Result<()> {
        let TaskSetting { directory, schedule, .. } = self.setting;
        let spilled_bytes =
            self.context.take().map_or(0, |context| context.workspace.spill.written_bytes());
        let done = Done {
            result,
            spilled_bytes,
            peak_memory_bytes: peak_memory_bytes(std::process::id()),
        };
        if !directory.is_open(schedule)? {
            return Ok(());
        }
        // If committing fails, the record may be there all the same, so its files must stay.
        let written = (std::mem::take(&mut self.files), std::mem::take(&mut self.parked));
        if !directory.commit(schedule, self.stage, self.index, &done)? {
            (self.files, self.parked) = written;
        } else if !directory.is_open(schedule)? && directory.completion(schedule)?.is_some() {
            // The job ended, and was cleaned up, between the look and the commit.
            self.parked = written.1;
            directory.clear(schedule)?;
        }
        Ok(())
    }

    /// Removes what was not committed. Whatever stays is never read, and goes when the job ends.
    pub fn discard(&mut self) {
        let storage = &self.setting.directory.storage;
        if !self.files.is_empty() {
            let _ = storage.remove(&self.work(), &self.files);
        }
        self.parked.iter().for_each(|parked| parked.abandon(storage));
    }
}
