//! Why an engine did not bring a job to its end.

use std::io;

use dupmill_common::error::Error;

/// The message for a task that reported success and is still unfinished.
pub const NO_RESULT: &str =
    "it left no result in the job directory; check that every machine sees the same one";

/// The error for a scheduler's client that has refused. Of the errors of a client, only this one is an
/// [`Error::Other`], and only after this one may another try succeed.
pub fn tool_error(tool: &str, message: &str) -> Error {
    Error::Other(format!("{tool} failed: {message}"))
}

pub fn cannot_run(tool: &str, cause: &io::Error) -> Error {
    let way_out = "run this where jobs are submitted, or choose another --engine";
    match cause.kind() {
        io::ErrorKind::NotFound => Error::Usage(format!("{tool} is not on PATH; {way_out}")),
        _ => tool_error(tool, &cause.to_string()),
    }
}

pub fn interrupted() -> Error {
    Error::Cancelled("interrupted; run the same command again to resume".into())
}

/// The error for a task, given what it printed or what became of it.
pub fn task_error(stage: &str, index: usize, message: &str) -> Error {
    // The caller puts the program's name in front of the whole message.
    let message = one_line(message.trim_start().trim_start_matches("dupmill: "));
    Error::Other(format!("{stage} task {index} failed: {message}"))
}

pub fn one_line(text: &str) -> String {
    text.lines().map(str::trim).filter(|line| !line.is_empty()).collect::<Vec<_>>().join("; ")
}
