//! How far a staged job has got, and what its stages have cost.

use dupmill_common::error::Result;
use serde::Serialize;

use super::cost::StageCost;
use super::directory::Directory;
use super::plan::StagedPlan;
use super::records::{Record, Records};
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
