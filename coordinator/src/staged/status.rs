//! How far a staged job has got.

use dupmill_common::error::Result;
use serde::Serialize;

use super::directory::Directory;
use super::schedule::Schedule;
use super::stage::Stage;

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
}

impl Status {
    pub(super) fn of(directory: &Directory, schedule: &Schedule) -> Result<Self> {
        let pending = directory.pending(schedule)?;
        let stage = |(stage, pending): (Stage, &Vec<usize>)| {
            let tasks = schedule.tasks(stage);
            StageStatus { name: stage.name(), tasks, done: tasks - pending.len() }
        };
        let stages = Stage::ALL.into_iter().zip(&pending).map(stage).collect();
        Ok(Self { complete: pending.iter().all(Vec::is_empty), stages })
    }
}
