//! What a scheduler is asked to run, and which of its tasks are unfinished.

use std::collections::HashMap;
use std::ffi::{OsStr, OsString};
use std::path::Path;
use std::time::{Duration, Instant};
use std::{io, thread};

use super::error::EngineError;
use crate::staged::directory::VISIBILITY_LAG;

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
    /// The stages' names, in order.
    pub stages: &'a [&'a str],
    /// A stage's unfinished tasks, according to the job directory.
    pub pending: &'a (dyn Fn(&str) -> io::Result<Vec<u32>> + Sync),
    /// Gives the user a warning.
    pub warn: &'a (dyn Fn(&str) + Sync),
}

/// The unfinished tasks of one stage. There is at least one.
pub struct Backlog<'a> {
    pub stage: &'a str,
    pub tasks: Vec<u32>,
}

impl<'a> Submission<'a> {
    /// The stages that have unfinished tasks, in order, each looked up only when it is asked for.
    ///
    /// Always starts from the first stage, so that a task whose done record was removed is redone.
    pub fn backlogs(&self) -> impl Iterator<Item = Result<Backlog<'a>, EngineError>> {
        self.stages.iter().filter_map(|&stage| match (self.pending)(stage) {
            Ok(tasks) => (!tasks.is_empty()).then_some(Ok(Backlog { stage, tasks })),
            Err(error) => Some(Err(EngineError::Pending(error))),
        })
    }

    /// Whether a task that reported success comes to be seen as done from this machine.
    pub fn result_appears(&self, stage: &str, index: u32) -> Result<bool, EngineError> {
        let deadline = Instant::now() + VISIBILITY_LAG;
        while Instant::now() < deadline {
            thread::sleep(Duration::from_secs(1));
            if !(self.pending)(stage).map_err(EngineError::Pending)?.contains(&index) {
                return Ok(true);
            }
        }
        Ok(false)
    }
}

/// The latest failure of each task, by stage and index.
pub type Failures = HashMap<(String, u32), String>;
