//! How far a staged job has got, and what its stages have cost.

use std::collections::HashSet;

use dupmill_common::error::Result;
use serde::Serialize;

use super::attempt::Attempt;
use super::cost::StageCost;
use super::directory::Directory;
use super::plan::{StagedPlan, now};
use super::records::{Record, Records};
use super::sealed::unseal;
use super::stage::Stage;

/// How many records are asked for at once.
const REQUESTS: usize = 32;

/// How far a job has got.
#[derive(Debug, Serialize)]
pub struct Status {
    /// Whether its output is published.
    pub complete: bool,
    /// In order.
    pub stages: Vec<StageStatus>,
}

/// How far one stage has got.
#[derive(Debug, Serialize)]
pub struct StageStatus {
    /// As `job task` takes it.
    pub name: &'static str,
    /// How many tasks it has.
    pub tasks: usize,
    /// How many of them are done.
    pub done: usize,
    /// How many have not started.
    pub waiting: usize,
    /// The tasks that are running.
    pub running: Vec<RunningTask>,
    /// The tasks whose latest attempt has failed.
    pub failed: Vec<FailedTask>,
    /// What the done tasks have cost, if any has said.
    #[serde(flatten)]
    pub cost: Option<StageCost>,
}

/// A task that is running.
#[derive(Debug, Serialize)]
pub struct RunningTask {
    /// Its number in its stage.
    pub task: usize,
    /// The machine that runs it.
    pub host: String,
    /// Its process on that machine.
    pub pid: u32,
    /// How long it has run.
    pub seconds: f64,
}

/// A task whose latest attempt has failed.
#[derive(Debug, Serialize)]
pub struct FailedTask {
    /// Its number in its stage.
    pub task: usize,
    /// The machine that ran it.
    pub host: String,
    /// Why it failed.
    pub error: String,
}

impl Status {
    pub(super) fn of(directory: &Directory, plan: &StagedPlan) -> Result<Self> {
        let snapshot = directory.snapshot(plan)?;
        let stage = |(number, stage): (usize, Stage)| {
            let (tasks, pending) = (plan.tasks(stage), snapshot.pending(plan, stage));
            let records = Records { directory, plan, stage };
            let cost = match &snapshot.completion {
                Some(completion) => completion.costs.get(number).copied().flatten(),
                None if pending.len() == tasks => None,
                None => cost_so_far(records)?,
            };
            let (mut running, mut failed) = (Vec::new(), Vec::new());
            for (task, attempt) in attempts(records, &pending, &snapshot.names)? {
                let (failure, Attempt { host, pid, started_at, .. }) = (attempt.failure(), attempt);
                let seconds = (now() - started_at).max(0.0);
                match failure {
                    Some(error) => failed.push(FailedTask { task, host, error }),
                    None => running.push(RunningTask { task, host, pid, seconds }),
                }
            }
            let (name, done) = (stage.name(), tasks - pending.len());
            let waiting = pending.len() - running.len() - failed.len();
            Ok(StageStatus { name, tasks, done, waiting, running, failed, cost })
        };
        let stages: Vec<_> = plan.stages().enumerate().map(stage).collect::<Result<_>>()?;
        Ok(Self { complete: stages.iter().all(|stage| stage.done == stage.tasks), stages })
    }
}

/// The latest attempt of each of `tasks` that has a whole record among the work folder's `names`.
fn attempts(
    Records { directory, plan, stage }: Records,
    tasks: &[usize],
    names: &HashSet<String>,
) -> Result<Vec<(usize, Attempt)>> {
    let named = tasks.iter().map(|&task| (task, stage.attempt_name(task)));
    let (tasks, names): (Vec<_>, Vec<_>) = named.filter(|(_, name)| names.contains(name)).unzip();
    let work = directory.work(plan);
    let texts = directory.storage.read_each(&work, &names, REQUESTS)?;
    let parse = |(task, text): (_, Option<Vec<u8>>)| Some((task, unseal(&text?, &work).ok()??));
    Ok(tasks.into_iter().zip(texts).filter_map(parse).collect())
}

fn cost_so_far(records: Records) -> Result<Option<StageCost>> {
    let all = records.read(0..records.plan.tasks(records.stage), REQUESTS)?;
    Ok(StageCost::of(all.iter().map(Record::effort)))
}
