//! `worker status`.

use std::path::PathBuf;
use std::process::ExitCode;
use std::time::Duration;

use clap::Args;
use dupmill_common::error::Result;
use dupmill_common::size::Size;
use dupmill_coordinator::ask_workers;
use dupmill_worker::wire::status::{JobStatus, WorkerStatus};
use serde_json::{Value, json};

use super::flags::seconds;
use super::outcome::Outcome;
use super::stdout;
use super::terminal::as_text;

/// Show each worker's version, job, queue, memory and temp space
#[derive(Args)]
#[command(after_help = "\
Exits with 1 if a worker could not be asked.

Examples:
  dupmill worker status localhost                               one worker on this machine
  dupmill worker status @workers.txt --secret-file key --json   a fleet, for a script")]
pub struct Status {
    /// The workers: HOST[:PORT], or @FILE with one on each line
    #[arg(value_name = "HOST", required = true)]
    workers: Vec<String>,

    /// The workers' secret
    #[arg(long, value_name = "FILE")]
    secret_file: Option<PathBuf>,

    /// How long to wait for a worker's answer
    #[arg(long, value_name = "SECONDS", default_value = "5", value_parser = seconds)]
    timeout: Duration,

    /// Print JSON
    #[arg(long)]
    json: bool,
}

/// A worker's address, and what it said.
type Answer = (String, Result<WorkerStatus>);

impl Status {
    pub fn run(self) -> Outcome<ExitCode> {
        let answers = ask_workers(&self.workers, self.secret_file.as_deref(), self.timeout)?;
        stdout::print(match self.json {
            true => format!("{}\n", json!({"workers": Vec::from_iter(answers.iter().map(object))})),
            false => table(&answers),
        })?;
        Ok(ExitCode::from(u8::from(answers.iter().any(|(_, status)| status.is_err()))))
    }
}

fn state(status: &Result<WorkerStatus>) -> &'static str {
    match status {
        Ok(WorkerStatus { job: None, .. }) => "idle",
        Ok(_) => "busy",
        Err(_) => "unreachable",
    }
}

fn object((address, status): &Answer) -> Value {
    let mut object = match status {
        Ok(status) => json!(status),
        Err(error) => json!({"error": error.to_string()}),
    };
    (object["address"], object["state"]) = (json!(address), json!(state(status)));
    object
}

fn table(answers: &[Answer]) -> String {
    let titles = ["WORKER", "STATE", "VERSION", "WAITING", "MEMORY", "TEMP FREE", "JOB"];
    let mut rows = vec![Vec::from(titles.map(String::from))];
    rows.extend(answers.iter().map(cells));
    // A row's last cell may run on, as the reason for `unreachable` does.
    let width = |column: usize| {
        let cells = rows.iter().filter(|row| column + 1 < row.len()).map(|row| &row[column]);
        cells.map(|cell| cell.chars().count()).max().unwrap_or(0)
    };
    let widths = Vec::from_iter((0..titles.len()).map(width));
    let line = |row: &Vec<String>| {
        let padded = row.iter().zip(&widths).map(|(cell, &width)| format!("{cell:width$}  "));
        format!("{}\n", as_text(String::from_iter(padded).trim_end()))
    };
    rows.iter().map(line).collect()
}

fn cells((address, status): &Answer) -> Vec<String> {
    let mut cells = vec![address.clone(), state(status).into()];
    match status {
        Err(error) => cells.push(error.to_string()),
        Ok(status) => cells.extend([
            status.version.clone(),
            status.waiting_jobs.to_string(),
            format!("{} of {}", Size(status.memory_bytes), Size(status.memory_cap_bytes)),
            status.temp_free_bytes.map_or("unknown".into(), |bytes| Size(bytes).to_string()),
            status.job.as_ref().map(describe).unwrap_or_default(),
        ]),
    }
    cells
}

fn describe(job: &JobStatus) -> String {
    let JobStatus { coordinator, seconds, .. } = job;
    let stage = job.stage.as_ref().map(|stage| format!(", in {stage}")).unwrap_or_default();
    let (received, spilled) = (Size(job.received_bytes), Size(job.spilled_bytes));
    format!("from {coordinator} for {seconds:.0} s{stage}; received {received}, spilled {spilled}")
}
