//! `job status` and `job task`.

use std::path::PathBuf;
use std::sync::Arc;

use clap::Subcommand;
use dupmill_common::size::Size;
use dupmill_coordinator::{Stage, StageCost, StageStatus, run_task, status};

use super::flags::{ResourceFlags, S3Flags};
use super::outcome::Outcome;
use super::stdout;
use super::terminal::Terminal;

/// Look at a staged job, or run one of its tasks
#[derive(Subcommand)]
#[command(after_help = "\
Examples:
  dupmill dups data/ --job-dir job -o out.txt --engine external   plan a job
  dupmill job status job                                          see its stages
  dupmill job task job map 0                                      run one task")]
pub enum Job {
    /// Show how many tasks of each stage are done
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

        /// map, reduce, write or publish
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
                let rows = String::from_iter(status.stages.iter().map(row));
                let verdict = if status.complete { "complete" } else { "unfinished" };
                stdout::print(format!("{rows}the job is {verdict}\n"))
            }
            Self::Task { dir, stage, index, resources, s3 } => {
                run_task(&dir, (stage, index), &resources.into(), s3.s3_auth, terminal.clone())?;
                Ok(())
            }
        }
    }
}

fn row(StageStatus { name, tasks, done, cost }: &StageStatus) -> String {
    let describe = |cost: StageCost| {
        let StageCost { seconds, slowest_task, slowest_seconds, .. } = cost;
        let (read, written) = (Size(cost.read_bytes), Size(cost.written_bytes));
        format!(
            "  in {seconds:.1} s; read {read}, wrote {written}; slowest: task {slowest_task}, {slowest_seconds:.1} s"
        )
    };
    format!("{name:<8}{done:>6} of {tasks} done{}\n", cost.map(describe).unwrap_or_default())
}
