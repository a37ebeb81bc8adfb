//! `job status` and `job task`.

use std::path::PathBuf;
use std::sync::Arc;

use clap::Subcommand;
use dupmill_common::size::Size;
use dupmill_coordinator::{
    FailedTask, RunningTask, Stage, StageCost, StageStatus, run_task, status,
};

use super::flags::{ResourceFlags, S3Flags};
use super::outcome::Outcome;
use super::stdout;
use super::terminal::{Terminal, as_text};

/// Look at a staged job, or run one of its tasks
#[derive(Subcommand)]
#[command(after_help = "\
Examples:
  dupmill dups data/ --job-dir job -o out.txt --engine external   plan a job
  dupmill job status job                                          see its stages
  dupmill job task job map 0                                      run one task")]
pub enum Job {
    /// Show which tasks are done, running, waiting or failed, and the error of each failed task
    #[command(after_help = "Example:\n  dupmill job status job --json")]
    Status {
        /// The job directory
        dir: PathBuf,

        /// Print JSON
        #[arg(long)]
        json: bool,

        #[command(flatten)]
        s3: S3Flags,
    },

    /// Run one task; it may be killed, retried or run twice at once
    #[command(
        after_help = "Example:\n  seq 0 7 | xargs -P 4 -n 1 dupmill job task job map -S 2G -j 1"
    )]
    Task {
        /// The job directory
        dir: PathBuf,

        /// A stage that `job status` lists, such as map, reduce, write or publish
        stage: Stage,

        /// The task's number in its stage, from 0
        index: usize,

        #[command(flatten)]
        resources: ResourceFlags,

        #[command(flatten)]
        s3: S3Flags,
    },
}

impl Job {
    pub fn run(self, terminal: &Arc<Terminal>) -> Outcome {
        match self {
            Self::Status { dir, json, s3 } => {
                let status = status(&dir, s3.s3_auth, terminal.clone())?;
                if json {
                    return stdout::print(serde_json::to_string(&status)? + "\n");
                }
                let rows = String::from_iter(status.stages.iter().map(rows));
                let has_failures = status.stages.iter().any(|stage| !stage.failed.is_empty());
                let verdict = match (status.complete, has_failures) {
                    (true, _) => "complete",
                    (false, false) => "unfinished",
                    (false, true) => {
                        "unfinished, and has failed tasks; fix the cause, then run the job or those tasks again"
                    }
                };
                stdout::print(format!("{rows}the job is {verdict}\n"))
            }
            Self::Task { dir, stage, index, resources, s3 } => {
                run_task(&dir, (stage, index), &resources.into(), s3.s3_auth, terminal.clone())?;
                Ok(())
            }
        }
    }
}

/// A row for the stage, and one for each of its tasks that is running or has failed.
fn rows(StageStatus { name, tasks, done, waiting, running, failed, cost }: &StageStatus) -> String {
    let describe = |cost: StageCost| {
        let StageCost { seconds, slowest_task, slowest_seconds, .. } = cost;
        let (read, written) = (Size(cost.read_bytes), Size(cost.written_bytes));
        format!(
            "  in {seconds:.1} s; read {read}, wrote {written}; slowest: task {slowest_task}, {slowest_seconds:.1} s"
        )
    };
    let others = [(running.len(), "running"), (*waiting, "waiting"), (failed.len(), "failed")];
    let others = others.iter().filter(|(count, _)| *count > 0);
    let others = String::from_iter(others.map(|(count, state)| format!(", {count} {state}")));
    let cost = cost.map(describe).unwrap_or_default();
    let mut rows = vec![format!("{name:<8}{done:>6} of {tasks} done{others}{cost}")];
    rows.extend(running.iter().map(|RunningTask { task, host, pid, seconds }| {
        format!("  task {task} has run for {seconds:.0} s on {host}, as process {pid}")
    }));
    rows.extend(failed.iter().map(|FailedTask { task, host, error }| {
        format!("  task {task} failed on {host}: {error}")
    }));
    rows.iter().map(|row| as_text(row) + "\n").collect()
}
