//! A set of keys whose merges run on a thread of their own, so that a stream need not wait for them.

use std::thread::JoinHandle;

use dupmill_common::error::{Error, Result};
use dupmill_seen::{KeySet, MergeRoom, Merged};

/// A set, and the merge that is under way.
pub struct Tiered {
    pub keys: KeySet,
    pub room: MergeRoom,
    max_runs: usize,
    merging: Option<JoinHandle<Result<Merged>>>,
}

impl Tiered {
    pub fn new(keys: KeySet, room: MergeRoom, max_runs: usize) -> Self {
        Self { keys, room, max_runs, merging: None }
    }

    /// Takes in a merge that has ended, and starts the next. It waits only while there are too many runs.
    /// Returns whether the runs have changed.
    pub fn advance(&mut self) -> Result<bool> {
        let mut has_changed = false;
        loop {
            if self.keys.runs() >= self.max_runs
                || self.merging.as_ref().is_some_and(JoinHandle::is_finished)
            {
                has_changed |= self.wait()?;
            }
            if self.merging.is_none()
                && let Some(merge) = self.keys.due_merge()?
            {
                let room = self.room.clone();
                let thread = std::thread::Builder::new().spawn(move || merge.run(&room));
                self.merging = Some(thread.map_err(Error::io("start", "a thread"))?);
            }
            if self.keys.runs() < self.max_runs || self.merging.is_none() {
                return Ok(has_changed);
            }
        }
    }

    /// Waits for the merge that is under way, and takes it in. Returns false if there is none.
    pub fn wait(&mut self) -> Result<bool> {
        let Some(thread) = self.merging.take() else { return Ok(false) };
        self.keys.replace(thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))?);
        Ok(true)
    }
}
