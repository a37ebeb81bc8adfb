//! How far a staged job has got, and what its stages have cost.

use dupmill_common::error::Result;
use serde::{Deserialize, Serialize};

use super::directory::Directory;
use super::plan::StagedPlan;
use super::records::{Effort, Record, Records};
use super::stage::Stage;

/// How many done records are asked for at once.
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
    /// What those have cost, if any has said.
    #[serde(flatten)]
    pub cost: Option<StageCost>,
}

/// What the finished tasks of a stage have cost.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct StageCost {
    /// Of the inputs, and of other tasks' files.
    pub read_bytes: u64,
    /// To the job directory and the output.
    pub written_bytes: u64,
    /// From the first one's start to the last one's end.
    pub seconds: f64,
    /// The times of all, added up.
    pub task_seconds: f64,
    /// The one that took longest.
    pub slowest_task: usize,
    /// How long that took.
    pub slowest_seconds: f64,
}

impl StageCost {
    /// That of the tasks of a stage, in order, as far as they have said.
    pub(super) fn of(efforts: impl IntoIterator<Item = Option<Effort>>) -> Option<Self> {
        let (tasks, efforts): (Vec<_>, Vec<_>) =
            efforts.into_iter().enumerate().filter_map(|(task, it)| Some((task, it?))).unzip();
        let times = efforts.iter().map(Effort::seconds);
        let (slowest_task, slowest_seconds) =
            tasks.into_iter().zip(times.clone()).max_by(|a, b| a.1.total_cmp(&b.1))?;
        let start = efforts.iter().map(|effort| effort.started_at).reduce(f64::min)?;
        let end = efforts.iter().map(|effort| effort.ended_at).reduce(f64::max)?;
        Some(Self {
            read_bytes: efforts.iter().map(|effort| effort.read_bytes).sum(),
            written_bytes: efforts.iter().map(|effort| effort.written_bytes).sum(),
            seconds: (end - start).max(0.0),
            task_seconds: times.sum(),
            slowest_task,
            slowest_seconds,
        })
    }
}

impl Status {
    pub(super) fn of(directory: &Directory, plan: &StagedPlan) -> Result<Self> {
        let pending = directory.pending(plan)?;
        let completion = directory.completion(plan)?;
        let complete = pending.iter().all(|(_, tasks)| tasks.is_empty());
        let stage = |(number, (stage, pending)): (usize, (Stage, Vec<usize>))| {
            let tasks = plan.tasks(stage);
            let cost = match &completion {
                Some(completion) => completion.costs.get(number).copied().flatten(),
                None if pending.len() == tasks => None,
                None => cost_so_far(Records { directory, plan, stage })?,
            };
            Ok(StageStatus { name: stage.name(), tasks, done: tasks - pending.len(), cost })
        };
        let stages = pending.into_iter().enumerate().map(stage).collect::<Result<_>>()?;
        Ok(Self { complete, stages })
    }
}

fn cost_so_far(records: Records) -> Result<Option<StageCost>> {
    let all = records.read(0..records.plan.tasks(records.stage), REQUESTS)?;
    Ok(StageCost::of(all.iter().map(Record::effort)))
}
