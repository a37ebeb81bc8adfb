//! Why an engine did not bring a job to its end.

use std::io;
use std::path::{Path, PathBuf};

use dupmill_common::error::Error;

/// The message for a task that reported success and is still unfinished.
pub const NO_RESULT: &str =
    "it left no result in the job directory; check that every machine sees the same one";

#[derive(Debug, thiserror::Error)]
pub enum EngineError {
    #[error("{tool} is not on PATH; run this where jobs are submitted, or choose another --engine")]
    Missing { tool: &'static str },
    /// The scheduler's client refused, or could not be run.
    #[error("{tool} failed: {message}")]
    Tool { tool: &'static str, message: String },
    #[error(
        "Slurm job {array} can never start ({reason}); ask for what the cluster allows, with --engine-arg, -S or -j, and run the command again"
    )]
    NeverStarts { array: u64, reason: String },
    #[error(
        "dupmill chooses the indexes of Slurm's arrays; to run at most N tasks at once, give --engine-arg=--array=%N"
    )]
    ArrayIndexes,
    /// A task was still unfinished after its last attempt.
    #[error("{stage} task {index} failed: {message}")]
    Task { stage: String, index: usize, message: String },
    #[error("cannot tell which tasks are done: {0}")]
    Pending(Error),
    /// A file in the log folder could not be written or read.
    #[error("{}: {error}", path.display())]
    File { path: PathBuf, error: io::Error },
    #[error("interrupted; run the same command again to resume")]
    Interrupted,
}

impl EngineError {
    pub fn cannot_run(tool: &'static str, error: &io::Error) -> Self {
        match error.kind() {
            io::ErrorKind::NotFound => Self::Missing { tool },
            _ => Self::Tool { tool, message: error.to_string() },
        }
    }

    pub fn file(path: &Path) -> impl FnOnce(io::Error) -> Self {
        move |error| Self::File { path: path.to_owned(), error }
    }
}

/// The error for a task, given what it printed or what became of it.
pub fn task_error(stage: &str, index: usize, message: &str) -> EngineError {
    // The caller puts the program's name in front of the whole message.
    let message = one_line(message.trim_start().trim_start_matches("dupmill: "));
    EngineError::Task { stage: stage.to_owned(), index, message }
}

pub fn one_line(text: &str) -> String {
    text.lines().map(str::trim).filter(|line| !line.is_empty()).collect::<Vec<_>>().join("; ")
}
