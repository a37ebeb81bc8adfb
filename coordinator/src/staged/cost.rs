//! What tasks and stages cost.

use serde::{Deserialize, Serialize};

/// When a task ran, in seconds since 1970, and what it moved.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct Effort {
    pub started_at: f64,
    pub ended_at: f64,
    /// Of the inputs, and of other tasks' files.
    pub read_bytes: u64,
    /// To the job directory and the output.
    pub written_bytes: u64,
}

impl Effort {
    /// How long the task took.
    pub fn seconds(&self) -> f64 {
        (self.ended_at - self.started_at).max(0.0)
    }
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
    /// Adds up the efforts that the tasks of a stage have recorded. They come in the order of the tasks.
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
