//! What a scheduler is asked to run, and which of its tasks are unfinished.

use std::ffi::{OsStr, OsString};
use std::path::Path;
use std::thread;
use std::time::{Duration, Instant};

use dupmill_common::error::Result;

use crate::staged::directory::VISIBILITY_LAG;
use crate::staged::stage::Stage;

/// A planned job, and how to run its tasks.
pub struct Submission<'a> {
    /// This binary, as an absolute path.
    pub program: &'a Path,
    /// An absolute path or an `s3://` URL.
    pub job_dir: &'a OsStr,
    /// Given to every task: `-S`, `-T` and `-j`.
    pub task_args: &'a [OsString],
    /// Given to `sbatch` or `spark-submit`.
    pub engine_args: &'a [OsString],
    /// The memory to ask for, for each task, unless `engine_args` say otherwise.
    pub memory_bytes: Option<u64>,
    /// The cores to ask for, for each task, unless `engine_args` say otherwise.
    pub threads: Option<usize>,
    /// An existing folder, private to this submission. Other machines need not be able to see it.
    pub log_dir: &'a Path,
    /// Each stage's unfinished tasks, according to the job directory.
    pub pending: &'a dyn Fn() -> Result<Vec<(Stage, Vec<usize>)>>,
    /// Gives the user a warning.
    pub warn: &'a dyn Fn(&str),
}

/// The unfinished tasks of one stage. There is at least one.
pub struct Backlog {
    pub stage: &'static str,
    pub tasks: Vec<usize>,
}

impl Submission<'_> {
    /// The stages that have unfinished tasks, in order.
    ///
    /// Always starts from the first stage, so that a task whose done record was removed is redone.
    pub fn backlogs(&self) -> Result<Vec<Backlog>> {
        let stages = (self.pending)()?;
        let unfinished = stages.into_iter().filter(|(_, tasks)| !tasks.is_empty());
        Ok(unfinished.map(|(stage, tasks)| Backlog { stage: stage.name(), tasks }).collect())
    }

    /// Whether a task that reported success comes to be seen as done from this machine.
    pub fn result_appears(&self, stage: &str, index: usize) -> Result<bool> {
        let deadline = Instant::now() + VISIBILITY_LAG;
        while Instant::now() < deadline {
            thread::sleep(Duration::from_secs(1));
            if !self.backlogs()?.iter().any(|it| it.stage == stage && it.tasks.contains(&index)) {
                return Ok(true);
            }
        }
        Ok(false)
    }
}
