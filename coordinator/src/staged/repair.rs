//! How the tasks that find a file damaged agree on one new done record for the task that wrote it.
//!
//! The new record replaces the old, so the stage never looks unfinished, and no engine needs to know.

use std::time::{Duration, Instant};

use dupmill_common::error::Result;
use dupmill_storage::Location;
use serde::Serialize;
use serde_json::value::RawValue;

use super::records::{Record, Records};
use super::sealed::{checksum, unseal};

/// Whoever is first runs the task. The others wait for twice the time that it took before, and this much more.
const GRACE: Duration = Duration::from_secs(5);
const POLLS: u32 = 50;

/// The repair of one done record, or of the files that it names.
#[derive(Clone, Copy)]
pub struct Repair<'a> {
    pub records: Records<'a>,
    pub task: usize,
    /// The done record's checksum, unless the record itself is damaged.
    pub record_checksum: Option<u32>,
}

impl Repair<'_> {
    /// Whether another process has made it, or does so within a fair time.
    pub fn is_made_elsewhere(&self) -> Result<bool> {
        let mut patience = GRACE;
        if let [record @ Record::Whole(body)] = &self.records.read(self.task..self.task + 1, 1)?[..]
        {
            if Some(checksum(body)) != self.record_checksum {
                return Ok(true);
            }
            let seconds = record.effort().map_or(0.0, |effort| effort.seconds());
            patience += Duration::from_secs_f64(2.0 * seconds);
        }
        let is_first =
            self.records.directory.write_new(&self.file("claim"), &rand::random::<u64>())?;
        let deadline = Instant::now() + if is_first { Duration::ZERO } else { patience };
        // The job may also end between two looks.
        while self.records.directory.takes_commits(self.records.plan)? && !self.put_in_place()? {
            if Instant::now() >= deadline {
                return Ok(false);
            }
            std::thread::sleep(patience / POLLS);
        }
        Ok(true)
    }

    /// Offers `done` as the new record. Returns false if a rival's was first, and is now in place.
    pub fn commit(&self, done: &impl Serialize) -> Result<bool> {
        let is_first = self.records.directory.write_new(&self.file("next"), done)?;
        // Even an offer that cannot be read must not stop the job.
        if !self.put_in_place()? {
            self.records.directory.write(&self.records.location(self.task), done)?;
            return Ok(true);
        }
        Ok(is_first)
    }

    /// Makes the first offer the done record, if there is one.
    fn put_in_place(&self) -> Result<bool> {
        let (storage, offer) = (&self.records.directory.storage, self.file("next"));
        let Some(text) = storage.read(&offer)? else { return Ok(false) };
        if unseal::<&RawValue>(&text, &offer)?.is_none() {
            return Ok(false);
        }
        storage.write(&self.records.location(self.task), &text).map(|()| true)
    }

    fn file(&self, extension: &str) -> Location {
        let Records { directory, plan, stage } = self.records;
        let (task, old) = (self.task, self.record_checksum.unwrap_or(0));
        directory.work(plan).join(format!("{stage}-{task:05}-{old:08x}.{extension}"))
    }
}
