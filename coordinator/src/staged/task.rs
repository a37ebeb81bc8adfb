//! One attempt at one task. It writes files with names of its own, and then commits or removes them.
//!
//! So a task may be killed, retried, or run twice at once: readers follow done records only.

use std::sync::Arc;

use dupmill_common::error::{Error, Result};
use dupmill_common::resources::{Resources, peak_memory_bytes};
use dupmill_common::size::Size;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use tracing::info;

use super::directory::Directory;
use super::plan::{Plan, Stage};
use super::{map, publish, reduce, write};
use crate::context::{Context, Needs};
use crate::input::max_line_bytes;
use crate::observer::Observer;
use crate::storage::{Location, Parked};

/// A done record: a task's result, and what it cost.
#[derive(Serialize, Deserialize)]
pub struct Done<T> {
    pub result: T,
    pub spilled_bytes: u64,
    pub peak_memory_bytes: u64,
}

/// A plan, and the means to run its tasks in this process.
pub struct Runner<'a> {
    pub directory: &'a Directory,
    pub plan: Plan,
    resources: &'a Resources,
}

impl<'a> Runner<'a> {
    /// Settles `--max-line`, whose default follows this process's memory.
    pub fn new(directory: &'a Directory, mut plan: Plan, resources: &'a Resources) -> Result<Self> {
        plan.corpus.max_line_bytes =
            max_line_bytes(plan.question.max_line_bytes.map(Size), resources.memory_bytes)?;
        Ok(Self { directory, plan, resources })
    }

    /// Runs a task, unless it is done or its plan is no longer open.
    pub fn run(&self, stage: Stage, index: usize) -> Result<()> {
        let Self { directory, plan, .. } = self;
        let is_wanted =
            || Ok::<_, Error>(directory.is_open(plan)? && !directory.is_done(plan, stage, index)?);
        if !is_wanted()? {
            return Ok(());
        }
        self.resources.check_temp_dir()?;
        info!("{stage} task {index} starts");
        let tag = format!("{index:05}-{:016x}", rand::random::<u64>());
        let mut task = Task {
            runner: self,
            stage,
            index,
            tag,
            files: Vec::new(),
            parked: Vec::new(),
            context: None,
        };
        let committed = match stage {
            Stage::Map => map::run(&mut task).and_then(|result| task.commit(result)),
            Stage::Reduce => reduce::run(&mut task).and_then(|result| task.commit(result)),
            Stage::Write => write::run(&mut task).and_then(|result| task.commit(result)),
            Stage::Publish => publish::run(&mut task),
        };
        task.discard();
        // A twin, a restart or the job's end may have taken its files away. Then nothing is amiss.
        committed.or_else(|error| if is_wanted().unwrap_or(true) { Err(error) } else { Ok(()) })
    }
}

/// What the stages' code is given.
pub struct Task<'a> {
    pub runner: &'a Runner<'a>,
    stage: Stage,
    pub index: usize,
    /// Tells this attempt's files from any other's.
    pub tag: String,
    /// What it has written in the work folder, and beside the output.
    files: Vec<String>,
    pub parked: Vec<Parked>,
    context: Option<Arc<Context>>,
}

impl Task<'_> {
    /// The work folder.
    pub fn work(&self) -> Location {
        self.runner.directory.work(&self.runner.plan)
    }

    /// The name of a new file in the work folder.
    pub fn name_file(&mut self, extension: &str) -> String {
        self.files.push_mut(format!("{}-{}.{extension}", self.stage, self.tag)).clone()
    }

    /// The done records of an earlier stage.
    pub fn done<T: DeserializeOwned + Send>(&self, stage: Stage) -> Result<Vec<Done<T>>> {
        self.runner.directory.done(&self.runner.plan, stage)
    }

    /// Shares out the task's memory. Its runs may hold blocks of `block_bytes`, from tasks that had more.
    pub fn context(&mut self, mut needs: Needs, block_bytes: u32) -> Result<Arc<Context>> {
        let Runner { directory, plan, resources } = self.runner;
        needs.entry_bytes =
            plan.question.spec.entry_bytes(plan.corpus.max_line_bytes).max(block_bytes as usize);
        needs.listed += plan.corpus.splits.len();
        // Progress is read from the job directory, and warnings are given when it is published.
        let silent: Arc<dyn Observer> = Arc::new(|_: &str| {});
        let context = Context::new(resources, needs, &directory.storage, &silent)?;
        Ok(Arc::clone(self.context.insert(Arc::new(context))))
    }

    /// What it takes to write one file at a time to the job directory.
    pub fn needs(&self) -> Needs {
        Needs { uploads: self.runner.directory.location.is_remote().into(), ..Needs::default() }
    }

    fn commit(&mut self, result: impl Serialize) -> Result<()> {
        let Runner { directory, plan, .. } = self.runner;
        let spilled_bytes =
            self.context.take().map_or(0, |context| context.workspace.spill.written_bytes());
        let done = Done {
            result,
            spilled_bytes,
            peak_memory_bytes: peak_memory_bytes(std::process::id()),
        };
        if !directory.is_open(plan)? {
            return Ok(());
        }
        // If committing fails, the record may be there all the same, so its files must stay.
        let written = (std::mem::take(&mut self.files), std::mem::take(&mut self.parked));
        if !directory.commit(plan, self.stage, self.index, &done)? {
            (self.files, self.parked) = written;
        } else if !directory.is_open(plan)? && directory.completion(plan)?.is_some() {
            // The job ended, and was cleaned up, between the look and the commit.
            self.parked = written.1;
            directory.clear(plan)?;
        }
        Ok(())
    }

    /// Removes what was not committed. Whatever stays is never read, and goes when the job ends.
    fn discard(&mut self) {
        let storage = &self.runner.directory.storage;
        if !self.files.is_empty() {
            let _ = storage.remove(&self.work(), &self.files);
        }
        self.parked.iter().for_each(|parked| parked.abandon(storage));
    }
}
