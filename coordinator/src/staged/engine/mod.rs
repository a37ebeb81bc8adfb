//! Hands a staged job's tasks to a cluster's scheduler, and waits for them.
//!
//! An engine only ever runs `dupmill job task`. What is done is decided by the job directory alone;
//! a scheduler is asked only whether it is still busy, and why a task failed.

mod slurm;
mod slurm_pending;
mod slurm_queue;
mod spark;

use std::collections::HashMap;
use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};
use std::{io, thread};

use super::directory::VISIBILITY_LAG;

pub use slurm::run_on_slurm;
pub use spark::run_on_spark;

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

/// Why an engine did not bring a job to its end.
#[derive(Debug, thiserror::Error)]
pub enum EngineError {
    /// The scheduler's client is not installed.
    #[error("{tool} is not on PATH; run this where jobs are submitted, or choose another --engine")]
    Missing {
        /// The program that was looked for.
        tool: &'static str,
    },
    /// The scheduler's client refused, or could not be run.
    #[error("{tool} failed: {message}")]
    Tool {
        /// The program that failed.
        tool: &'static str,
        /// What it said.
        message: String,
    },
    /// Slurm has accepted an array that it will not run.
    #[error(
        "Slurm job {array} can never start ({reason}); ask for what the cluster allows, with --engine-arg, -S or -j, and run the command again"
    )]
    NeverStarts {
        /// Its job id.
        array: u64,
        /// As `squeue` gives it.
        reason: String,
    },
    /// `--array` names indexes, which are not the user's to choose.
    #[error(
        "dupmill chooses the indexes of Slurm's arrays; to run at most N tasks at once, give --engine-arg=--array=%N"
    )]
    ArrayIndexes,
    /// A task was still unfinished after its last attempt.
    #[error("{stage} task {index} failed: {message}")]
    Task {
        /// Its stage.
        stage: String,
        /// Its index in that stage.
        index: u32,
        /// Its own error, or else what the scheduler knows.
        message: String,
    },
    /// The job directory could not be read.
    #[error("cannot tell which tasks are done: {0}")]
    Pending(io::Error),
    /// A file in the log folder could not be written or read.
    #[error("{}: {error}", path.display())]
    File {
        /// The file.
        path: PathBuf,
        /// The cause.
        error: io::Error,
    },
    /// A signal cancelled the submitted tasks.
    #[error("interrupted; run the same command again to resume")]
    Interrupted,
}

impl EngineError {
    fn cannot_run(tool: &'static str, error: &io::Error) -> Self {
        match error.kind() {
            io::ErrorKind::NotFound => Self::Missing { tool },
            _ => Self::Tool { tool, message: error.to_string() },
        }
    }

    fn file(path: &Path) -> impl FnOnce(io::Error) -> Self {
        move |error| Self::File { path: path.to_owned(), error }
    }
}

/// What is said of a task that reported success and is still unfinished.
const NO_RESULT: &str =
    "it left no result in the job directory; check that every machine sees the same one";

/// The unfinished tasks of one stage. There is at least one.
struct Backlog<'a> {
    stage: &'a str,
    tasks: Vec<u32>,
}

impl<'a> Submission<'a> {
    /// The stages that have unfinished tasks, in order, each looked up only when it is asked for.
    ///
    /// Always starts from the first stage, so that a task whose done record was removed is redone.
    fn backlogs(&self) -> impl Iterator<Item = Result<Backlog<'a>, EngineError>> {
        self.stages.iter().filter_map(|&stage| match (self.pending)(stage) {
            Ok(tasks) => (!tasks.is_empty()).then_some(Ok(Backlog { stage, tasks })),
            Err(error) => Some(Err(EngineError::Pending(error))),
        })
    }

    /// Whether a task that reported success comes to be seen as done from this machine.
    fn result_appears(&self, stage: &str, index: u32) -> Result<bool, EngineError> {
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
type Failures = HashMap<(String, u32), String>;

/// The error for a task, given what it printed or what became of it.
fn task_error(stage: &str, index: u32, message: &str) -> EngineError {
    // The caller puts the program's name in front of the whole message.
    let message = one_line(message.trim_start().trim_start_matches("dupmill: "));
    EngineError::Task { stage: stage.to_owned(), index, message }
}

fn one_line(text: &str) -> String {
    text.lines().map(str::trim).filter(|line| !line.is_empty()).collect::<Vec<_>>().join("; ")
}
