//! The job directory, whose format is in `docs/internals/formats.md`. It alone says what has been done.

use std::collections::HashSet;
use std::io::ErrorKind;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use dupmill_common::error::{Error, Result};
use dupmill_common::files::HIDDEN_PREFIX;
use dupmill_common::memory::MIN_MEMORY_BYTES;
use dupmill_common::size::Size;
use dupmill_common::threads::Cancellation;
use dupmill_storage::{FolderLock, Location, Stamp, Storage};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::cost::StageCost;
use super::plan::StagedPlan;
use super::sealed::{seal, unseal};
use super::stage::Stage;
use crate::report::{HtmlReport, Report};

/// How long NFS, by default, may go on showing a folder as it was.
pub const VISIBILITY_LAG: Duration = Duration::from_secs(60);
const PLAN: &str = "plan.json";
const REPORT: &str = "report.json";
const OPEN: &str = "open";
const WORK_PREFIX: &str = "work-";
const LOGS_PREFIX: &str = "logs-";
/// Before the id of a plan, the name of the one that replaces it.
const SUCCESSOR_PREFIX: &str = "next-";
/// How much memory it takes to read or write a plan, for each of its bytes.
const MEMORY_PER_BYTE: usize = 6;

/// The record that a job is finished.
#[derive(Serialize, Deserialize)]
pub struct Completion {
    /// The plan's id.
    pub id: String,
    pub report: Report,
    /// What only the HTML report shows. The report's own JSON leaves this out.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub page: Option<Box<HtmlReport>>,
    pub warnings: Vec<String>,
    /// The length of each file of its outputs, which tells them from what may have replaced them since.
    pub output_bytes: Vec<Option<u64>>,
    /// The [checksum](versions_checksum) of their versions. Earlier releases did not record it.
    pub output_versions: Option<u32>,
    /// Of each stage. Format 1 has none.
    #[serde(default)]
    pub costs: Vec<Option<StageCost>>,
}

/// A plan's progress at one moment.
pub struct Snapshot {
    /// The names in its work folder.
    pub names: HashSet<String>,
    pub completion: Option<Completion>,
}

impl Snapshot {
    /// The unfinished tasks of `stage`.
    pub fn pending(&self, plan: &StagedPlan, stage: Stage) -> Vec<usize> {
        let is_pending = |&task: &usize| {
            self.completion.is_none() && !self.names.contains(&stage.done_name(task))
        };
        (0..plan.tasks(stage)).filter(is_pending).collect()
    }
}

/// Changes when one of the `files` is written anew. An empty file, such as `_SUCCESS`, is the same in any version.
pub fn versions_checksum(files: &[Option<Stamp>]) -> u32 {
    let mut checksum = crc32fast::Hasher::new();
    let filled = files.iter().flatten().filter(|file| file.bytes > 0);
    filled.for_each(|file| checksum.update(file.version.as_bytes()));
    checksum.finalize()
}

/// A folder or S3 prefix that is, or is to be, a job directory.
#[derive(Clone)]
pub struct Directory {
    pub location: Location,
    pub storage: Arc<Storage>,
    /// The command's cancellation.
    pub cancellation: Cancellation,
}

impl Directory {
    /// Fails if its plan is too large to be read under a cap of `memory_bytes`.
    pub fn check_memory(&self, memory_bytes: usize) -> Result<()> {
        let stored_bytes =
            self.storage.stamp(&self.location.join(PLAN))?.map_or(0, |stamp| stamp.bytes as usize);
        let needed_bytes =
            stored_bytes.saturating_mul(MEMORY_PER_BYTE).saturating_add(MIN_MEMORY_BYTES / 2);
        if needed_bytes <= memory_bytes {
            return Ok(());
        }
        Err(Error::Memory {
            need: "the list of this job's inputs".into(),
            memory: Size::of(needed_bytes.saturating_mul(2)),
        })
    }

    /// Its plan, if it has one. A folder that holds anything else instead is refused.
    pub fn plan(&self) -> Result<Option<StagedPlan>> {
        let plan = self.read::<StagedPlan>(&self.location.join(PLAN))?;
        if plan.is_none()
            && let Some(name) =
                self.storage.names(&self.location)?.iter().find(|name| !is_ours(name))
        {
            let problem = format!(
                "it holds {name} and no plan, so it is not a job directory; name an empty or new folder"
            );
            return Err(Error::data(&self.location, problem));
        }
        Ok(plan)
    }

    /// Makes `plan` the job's, in place of any `old` one. Returns false if another command was first.
    pub fn adopt(&self, plan: &StagedPlan, old: Option<&StagedPlan>) -> Result<bool> {
        let text = seal(plan)?;
        if let Some(old) = old {
            self.close(old)?;
        }
        self.storage.make_folder(&self.work(plan))?;
        self.storage.write(&self.open_marker(plan), &[])?;
        if self.location.is_remote() && self.storage.write_new(&self.open_marker(plan), &[])? {
            let _ = self.storage.remove_folder(&self.work(plan));
            let problem = "this store ignores If-None-Match, so two tasks could overwrite each other's results; put --job-dir in one that honours it, or in a shared folder";
            return Err(Error::data(&self.location, problem));
        }
        let is_adopted = match old {
            Some(old) => self.replace(old, &text)? == Some(plan.id.clone()),
            None => self.storage.write_new(&self.location.join(PLAN), &text)?,
        };
        if !is_adopted {
            self.storage.remove_folder(&self.work(plan))?;
        }
        Ok(is_adopted)
    }

    /// Has a plan take no more commits, unless one of its tasks is publishing.
    fn close(&self, plan: &StagedPlan) -> Result<()> {
        let problem = "one of its tasks is publishing; run this again when that has ended";
        let is_publishing = || Error::data(&self.location, problem);
        let _lock = match self.lock_remote_work(plan, &self.location) {
            Err(Error::Io { cause, .. }) if cause.kind() == ErrorKind::ResourceBusy => {
                return Err(is_publishing());
            }
            lock => lock?,
        };
        let close = || self.storage.remove(&self.work(plan), &[OPEN]);
        self.storage.with_sole_lock(&self.location.join(PLAN), close).ok_or_else(is_publishing)?
    }

    /// An object cannot be locked, so in S3 a lock on the work folder keeps restarts and publish tasks
    /// apart. Processes that give the same `party` share it.
    fn lock_remote_work(&self, plan: &StagedPlan, party: &Location) -> Result<Option<FolderLock>> {
        let is_needed = self.location.is_remote() && self.takes_commits(plan)?;
        let take = || FolderLock::take(&self.work(plan), Some(party), &self.storage);
        is_needed.then(take).transpose()
    }

    /// Offers `text` as the successor of `old`, and returns the id of the plan that the job then has.
    ///
    /// Storage can create a file if it is absent, but not replace it if it is unchanged. So rivals first
    /// race to create a file that names the successor, and then each puts that one in place.
    fn replace(&self, old: &StagedPlan, text: &[u8]) -> Result<Option<String>> {
        #[derive(Deserialize)]
        struct Identified {
            id: String,
        }
        let id_in = |name| {
            Ok::<_, Error>(self.read::<Identified>(&self.location.join(name))?.map(|it| it.id))
        };
        let successor = self.location.join(format!("{SUCCESSOR_PREFIX}{}", old.id));
        self.storage.write_new(&successor, text)?;
        if let Some(text) = self.storage.read(&successor)?
            && id_in(PLAN)?.as_ref() == Some(&old.id)
        {
            self.storage.write(&self.location.join(PLAN), &text)?;
        }
        if id_in(REPORT)?.as_ref() == Some(&old.id) {
            self.storage.remove(&self.location, &[REPORT])?;
        }
        self.storage.remove_folder(&self.work(old))?;
        id_in(PLAN)
    }

    /// The folder of the files that a plan's tasks write.
    pub fn work(&self, plan: &StagedPlan) -> Location {
        self.location.join(format!("{WORK_PREFIX}{}", plan.id))
    }

    /// The file that is there for as long as a plan's tasks may change anything.
    pub fn open_marker(&self, plan: &StagedPlan) -> Location {
        self.work(plan).join(OPEN)
    }

    /// A new name for a folder of an engine's logs.
    pub fn logs(&self) -> Location {
        self.location.join(format!("{LOGS_PREFIX}{:016x}", rand::random::<u64>()))
    }

    /// Whether the plan is still the job's, and unfinished.
    pub fn is_open(&self, plan: &StagedPlan) -> Result<bool> {
        Ok(self.takes_commits(plan)? && self.completion(plan)?.is_none())
    }

    /// Like [`is_open`](Self::is_open) in one request, but also true of a finished plan whose done records are all still there.
    pub fn takes_commits(&self, plan: &StagedPlan) -> Result<bool> {
        Ok(self.storage.stamp(&self.open_marker(plan))?.is_some())
    }

    /// The record that the plan is finished, if it is.
    pub fn completion(&self, plan: &StagedPlan) -> Result<Option<Completion>> {
        Ok(self
            .read::<Completion>(&self.location.join(REPORT))?
            .filter(|completion| completion.id == plan.id))
    }

    /// When the completion record was written, if it is a local file.
    pub fn completion_time(&self) -> Option<SystemTime> {
        let Location::Path(folder) = &self.location else { return None };
        folder.join(REPORT).metadata().and_then(|report| report.modified()).ok()
    }

    /// Calls `publish` if the plan is open. No restart, whose output it would overwrite, begins meanwhile.
    pub fn while_open(
        &self,
        plan: &StagedPlan,
        publish: impl FnOnce() -> Result<()>,
    ) -> Result<()> {
        let _lock = self.lock_remote_work(plan, &self.work(plan))?;
        let if_open = || if self.is_open(plan)? { publish() } else { Ok(()) };
        self.storage.with_shared_lock(&self.location.join(PLAN), if_open)
    }

    /// Records that the plan is finished.
    pub fn complete(&self, plan: &StagedPlan, completion: &Completion) -> Result<()> {
        // A twin's record stands. That of an earlier plan, left by a killed restart, does not.
        let report = self.location.join(REPORT);
        if self.write_new(&report, completion)? || self.completion(plan)?.is_some() {
            return Ok(());
        }
        self.write(&report, completion)
    }

    /// Removes the files of a plan's tasks.
    pub fn clear(&self, plan: &StagedPlan) -> Result<()> {
        self.storage.remove(&self.work(plan), &[OPEN])?;
        self.storage.remove_folder(&self.work(plan))
    }

    /// Removes all that a finished job does not keep, unless another has taken its place already.
    pub fn sweep(&self, finished: &StagedPlan) -> Result<()> {
        let names = self.storage.names(&self.location)?;
        let mut own: Vec<_> = names.iter().filter_map(|name| own_name(name)).collect();
        own.dedup();
        if own.is_empty() || self.completion(finished)?.is_none() {
            return Ok(());
        }
        // Closed first, or a twin would take a done record that has gone for a task that is still to do.
        self.storage.remove(&self.work(finished), &[OPEN])?;
        own.into_iter().try_for_each(|name| match name.starts_with(SUCCESSOR_PREFIX) {
            true => self.storage.remove(&self.location, &[name]),
            false => self.storage.remove_folder(&self.location.join(name)),
        })
    }

    /// Each stage, in order, with its unfinished tasks.
    pub fn pending(&self, plan: &StagedPlan) -> Result<Vec<(Stage, Vec<usize>)>> {
        let snapshot = self.snapshot(plan)?;
        Ok(plan.stages().map(|stage| (stage, snapshot.pending(plan, stage))).collect())
    }

    /// Reads how far a plan has got, with one listing.
    pub fn snapshot(&self, plan: &StagedPlan) -> Result<Snapshot> {
        let names = HashSet::from_iter(self.storage.names(&self.work(plan))?);
        // Asked second: a job that finishes in between has emptied the folder.
        Ok(Snapshot { names, completion: self.completion(plan)? })
    }

    /// Creates a JSON file, unless it is there.
    pub fn write_new(&self, file: &Location, value: &impl Serialize) -> Result<bool> {
        self.storage.write_new(file, &seal(value)?)
    }

    /// Creates or replaces a JSON file.
    pub fn write(&self, file: &Location, value: &impl Serialize) -> Result<()> {
        self.storage.write(file, &seal(value)?)
    }

    /// Reads a JSON file, if it is there.
    pub fn read<T: DeserializeOwned>(&self, file: &Location) -> Result<Option<T>> {
        let Some(text) = self.storage.read(file)? else { return Ok(None) };
        let way_out = match [PLAN, REPORT].iter().any(|name| *file == self.location.join(name)) {
            true => "name another job directory",
            false => "run the job again with --restart",
        };
        let damaged =
            || Error::data(file, format!("it is damaged, or is not dupmill's; {way_out}"));
        unseal(&text, file)?.map(Some).ok_or_else(damaged)
    }
}

/// Whether a command that was killed before it had written its plan could have left this.
fn is_ours(name: &str) -> bool {
    own_name(name).is_some() || name.starts_with(HIDDEN_PREFIX) || name == PLAN
}

/// The work folder, log folder or successor that `name` is or lies in.
fn own_name(name: &str) -> Option<&str> {
    let folder = name.split('/').next()?;
    let id = [WORK_PREFIX, LOGS_PREFIX, SUCCESSOR_PREFIX]
        .iter()
        .find_map(|prefix| folder.strip_prefix(prefix))?;
    (id.len() == 16 && id.bytes().all(|digit| digit.is_ascii_hexdigit())).then_some(folder)
}
