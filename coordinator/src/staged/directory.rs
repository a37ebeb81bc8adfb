//! The job directory, whose format is in `docs/formats.md`. It alone says what has been done.

use std::sync::{Arc, Mutex};

use dupmill_common::error::{Error, Result};
use dupmill_common::hidden::HIDDEN_PREFIX;
use dupmill_common::threads::{in_parallel, lock};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use super::plan::{Plan, Stage};
use crate::report::Report;
use crate::storage::{Location, Storage};

/// The version of everything in a job directory, runs included.
const VERSION: u32 = 1;
const PLAN: &str = "plan.json";
const REPORT: &str = "report.json";
/// In a plan's work folder, for as long as its tasks may change anything.
const OPEN: &str = "open";
const WORK_PREFIX: &str = "work-";
const LOGS_PREFIX: &str = "logs-";
/// How many small objects are fetched at once.
const REQUESTS: usize = 16;

/// Every JSON file is one of these.
#[derive(Serialize, Deserialize)]
struct Envelope<'a> {
    version: u32,
    /// The CRC-32 of the text of `body`.
    checksum: u32,
    #[serde(borrow)]
    body: &'a RawValue,
}

/// The record that a job is finished.
#[derive(Serialize, Deserialize)]
pub struct Completion {
    /// The plan's.
    pub id: String,
    pub report: Report,
    pub warnings: Vec<String>,
    /// Tells its output from what may have replaced it since.
    pub output_bytes: Vec<Option<u64>>,
}

/// A folder or S3 prefix that is, or is to be, a job directory.
pub struct Directory {
    pub location: Location,
    pub storage: Arc<Storage>,
}

impl Directory {
    /// Its plan, if it has one. A folder that holds anything else instead is refused.
    pub fn plan(&self) -> Result<Option<Plan>> {
        let plan = self.read(&self.location.join(PLAN))?;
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
    pub fn adopt(&self, plan: &Plan, old: Option<&Plan>) -> Result<bool> {
        let text = seal(plan)
            .map_err(|_| Error::Usage("a staged job needs names that are valid UTF-8".into()))?;
        if let Some(old) = old {
            let close = || self.storage.remove(&self.work(old), &[OPEN.into()]);
            let problem = "one of its tasks is publishing; run this again when that has ended";
            let closed = self.storage.with_sole_lock(&self.location.join(PLAN), close);
            closed.ok_or_else(|| Error::data(&self.location, problem))??;
        }
        self.storage.make_folder(&self.work(plan))?;
        self.storage.write(&self.work(plan).join(OPEN), &[])?;
        if old.is_some() {
            self.storage.write(&self.location.join(PLAN), &text)?;
            self.storage.remove(&self.location, &[REPORT.into()])?;
            self.sweep(Some(plan))?;
        } else if !self.storage.write_new(&self.location.join(PLAN), &text)? {
            return self.storage.remove_folder(&self.work(plan)).map(|()| false);
        }
        Ok(true)
    }

    /// The folder of the files that a plan's tasks write.
    pub fn work(&self, plan: &Plan) -> Location {
        self.location.join(&format!("{WORK_PREFIX}{}", plan.id))
    }

    /// A new name for a folder of an engine's logs.
    pub fn logs(&self) -> Location {
        self.location.join(&format!("{LOGS_PREFIX}{:016x}", rand::random::<u64>()))
    }

    /// Whether the plan is still the job's, and unfinished.
    pub fn is_open(&self, plan: &Plan) -> Result<bool> {
        Ok(self.storage.stamp(&self.work(plan).join(OPEN))?.is_some()
            && self.completion(plan)?.is_none())
    }

    /// The record that the plan is finished, if it is.
    pub fn completion(&self, plan: &Plan) -> Result<Option<Completion>> {
        Ok(self
            .read::<Completion>(&self.location.join(REPORT))?
            .filter(|completion| completion.id == plan.id))
    }

    /// If the plan is open, calls `publish`, records the result, and removes the tasks' files.
    pub fn complete(
        &self,
        plan: &Plan,
        publish: impl FnOnce() -> Result<Completion>,
    ) -> Result<()> {
        // The lock holds off a restart, whose output a slow `publish` would overwrite.
        self.storage.with_shared_lock(&self.location.join(PLAN), || {
            if !self.is_open(plan)? {
                return Ok(());
            }
            let (report, completion) = (self.location.join(REPORT), publish()?);
            // A twin's record stands. That of an earlier plan, left by a killed restart, does not.
            if self.write_new(&report, &completion)? || self.completion(plan)?.is_some() {
                return Ok(());
            }
            self.storage.write(&report, &seal(&completion).expect("it is plain data"))
        })?;
        self.clear(plan)
    }

    /// Removes the files of a plan's tasks.
    pub fn clear(&self, plan: &Plan) -> Result<()> {
        self.storage.remove(&self.work(plan), &[OPEN.into()])?;
        self.storage.remove_folder(&self.work(plan))
    }

    /// Removes all logs, and the files of every plan but the one to `keep`.
    pub fn sweep(&self, keep: Option<&Plan>) -> Result<()> {
        let names = self.storage.names(&self.location)?;
        let mut folders: Vec<_> = names
            .iter()
            .filter_map(|name| own_folder(name))
            .map(|name| self.location.join(name))
            .collect();
        folders.dedup();
        folders.retain(|folder| keep.is_none_or(|plan| *folder != self.work(plan)));
        folders.iter().try_for_each(|folder| self.storage.remove_folder(folder))
    }

    /// The unfinished tasks of each stage.
    pub fn pending(&self, plan: &Plan) -> Result<[Vec<usize>; 4]> {
        let mut names = self.storage.names(&self.work(plan))?;
        // Asked second: a job that finishes in between has emptied the folder.
        if self.completion(plan)?.is_some() {
            return Ok(Default::default());
        }
        names.sort();
        let is_pending = |stage, task| names.binary_search(&done_name(stage, task)).is_err();
        Ok(Stage::ALL
            .map(|stage| (0..plan.tasks(stage)).filter(|&task| is_pending(stage, task)).collect()))
    }

    /// Whether a task has committed.
    pub fn is_done(&self, plan: &Plan, stage: Stage, task: usize) -> Result<bool> {
        Ok(self.storage.stamp(&self.work(plan).join(&done_name(stage, task)))?.is_some())
    }

    /// Commits an attempt at a task, unless another has committed.
    pub fn commit(
        &self,
        plan: &Plan,
        stage: Stage,
        task: usize,
        done: &impl Serialize,
    ) -> Result<bool> {
        self.write_new(&self.work(plan).join(&done_name(stage, task)), done)
    }

    /// The done records of all tasks of a stage.
    pub fn done<T: DeserializeOwned + Send>(&self, plan: &Plan, stage: Stage) -> Result<Vec<T>> {
        self.fetch_each(plan.tasks(stage), |task| {
            let unfinished = || {
                Error::data(
                    &self.location,
                    format!("{stage} task {task} is not done; run the stages in order"),
                )
            };
            self.read(&self.work(plan).join(&done_name(stage, task)))?.ok_or_else(unfinished)
        })
    }

    /// Calls `fetch` for each number below `count`: several at once, if each waits on a server.
    pub fn fetch_each<T: Send>(
        &self,
        count: usize,
        fetch: impl Fn(usize) -> Result<T> + Sync,
    ) -> Result<Vec<T>> {
        let fetched = Mutex::new((0..count).map(|_| None).collect::<Vec<_>>());
        in_parallel(if self.location.is_remote() { REQUESTS.min(count) } else { 1 }, |crew| {
            while let Some(index) = crew.next(count)? {
                let value = fetch(index)?;
                lock(&fetched)[index] = Some(value);
            }
            Ok(())
        })?;
        Ok(lock(&fetched).drain(..).flatten().collect())
    }

    /// Creates a JSON file, unless it is there.
    pub fn write_new(&self, file: &Location, value: &impl Serialize) -> Result<bool> {
        self.storage.write_new(file, &seal(value).expect("its names were in the plan"))
    }

    /// Reads a JSON file, if it is there.
    pub fn read<T: DeserializeOwned>(&self, file: &Location) -> Result<Option<T>> {
        #[derive(Deserialize)]
        struct Versioned {
            version: u32,
        }
        let Some(text) = self.storage.read(file)? else { return Ok(None) };
        if let Ok(Versioned { version }) = serde_json::from_slice(&text)
            && version > VERSION
        {
            let problem = format!(
                "it is in format {version}, and this release reads format {VERSION}; use a newer dupmill"
            );
            return Err(Error::data(file, problem));
        }
        let envelope = serde_json::from_slice::<Envelope>(&text).ok();
        let envelope = envelope.filter(|envelope| {
            crc32fast::hash(envelope.body.get().as_bytes()) == envelope.checksum
        });
        let way_out = match [PLAN, REPORT].iter().any(|name| *file == self.location.join(name)) {
            true => "name another job directory",
            false => "run the job again with --restart",
        };
        let damaged =
            || Error::data(file, format!("it is damaged, or is not dupmill's; {way_out}"));
        envelope
            .and_then(|envelope| serde_json::from_str(envelope.body.get()).ok())
            .map(Some)
            .ok_or_else(damaged)
    }
}

fn seal(value: &impl Serialize) -> serde_json::Result<Vec<u8>> {
    let body = serde_json::value::to_raw_value(value)?;
    let checksum = crc32fast::hash(body.get().as_bytes());
    let mut text = serde_json::to_vec(&Envelope { version: VERSION, checksum, body: &body })?;
    text.push(b'\n');
    Ok(text)
}

fn done_name(stage: Stage, task: usize) -> String {
    format!("{stage}-{task:05}.done")
}

/// Whether a command that was killed before it had written its plan could have left this.
fn is_ours(name: &str) -> bool {
    own_folder(name).is_some() || name.starts_with(HIDDEN_PREFIX) || name == PLAN
}

/// The work or log folder that `name` is or lies in.
fn own_folder(name: &str) -> Option<&str> {
    let folder = name.split('/').next()?;
    let id = folder.strip_prefix(WORK_PREFIX).or(folder.strip_prefix(LOGS_PREFIX))?;
    (id.len() == 16 && id.bytes().all(|digit| digit.is_ascii_hexdigit())).then_some(folder)
}
