//! One attempt at one task. It writes files with names of its own, and then commits or removes them.
//!
//! So a task may be killed, retried, or run twice at once: readers follow done records only.

use std::collections::HashMap;
use std::fmt::Display;
use std::sync::Arc;
use std::time::Duration;

use dupmill_common::error::{Error, Result};
use dupmill_common::memory::{Demand, Resources, peak_memory_bytes};
use dupmill_common::observer::Observer;
use dupmill_common::size::Size;
use dupmill_formats::context::{IoContext, IoNeeds, requests_at_once};
use dupmill_formats::input::LISTED_BYTES;
use dupmill_operators::context::Context;
use dupmill_storage::{ClosedDraft, Location};
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::value::RawValue;

use super::cost::Effort;
use super::directory::Directory;
use super::plan::{StagedPlan, now};
use super::records::{Done, Record, Records};
use super::repair::Repair;
use super::sealed::checksum;
use super::stage::Stage;

/// S3 limits the rate of requests for each prefix, so the files of a stage are spread over this many.
const PREFIXES: usize = 256;
/// With more pairs of tasks than this, the later readers of a stage give the first time to write its manifest.
const MANY_PAIRS: usize = 10_000;
const STAGGER: Duration = Duration::from_millis(50);
const MAX_STAGGER: Duration = Duration::from_secs(5);

/// What the tasks that one process runs have in common.
#[derive(Clone, Copy)]
pub struct TaskSetting<'a> {
    pub directory: &'a Directory,
    pub plan: &'a StagedPlan,
    pub resources: &'a Resources,
    pub observer: &'a Arc<dyn Observer>,
}

impl<'a> TaskSetting<'a> {
    /// The done records of `stage`.
    pub fn records(&self, stage: Stage) -> Records<'a> {
        Records { directory: self.directory, plan: self.plan, stage }
    }

    /// Whether a task has yet to be done, in a plan that is still the job's.
    pub fn is_wanted(&self, stage: Stage, index: usize) -> Result<bool> {
        let Self { directory, plan, .. } = self;
        match stage {
            Stage::Publish => directory.is_open(plan),
            _ => Ok(directory.takes_commits(plan)? && !self.records(stage).has(index)?),
        }
    }
}

/// What the stages' code is given.
pub struct Task<'a> {
    pub setting: TaskSetting<'a>,
    pub stage: Stage,
    pub index: usize,
    /// Tells this attempt's files from any other's.
    pub tag: String,
    /// There is one if it is run again, since a file of its earlier attempt is damaged.
    pub repair: Option<Repair<'a>>,
    /// After a repair, a manifest may be out of date.
    pub trusts_manifests: bool,
    /// Its start, and what it has read and written so far.
    pub effort: Effort,
    /// What it has written in the work folder, and beside the output.
    files: Vec<String>,
    pub closed: Vec<ClosedDraft>,
    /// The checksums of the done records that the task has read, for each stage.
    record_checksums: HashMap<Stage, Vec<u32>>,
    /// What would mend each file that it reads, by its name in messages.
    remedies: HashMap<String, Repair<'a>>,
    context: Option<Arc<Context>>,
}

impl<'a> Task<'a> {
    pub fn new(setting: TaskSetting<'a>, stage: Stage, index: usize) -> Self {
        Self {
            setting,
            stage,
            index,
            tag: format!("{index:05}-{:016x}", rand::random::<u64>()),
            repair: None,
            trusts_manifests: true,
            effort: Effort { started_at: now(), ..Effort::default() },
            files: Vec::new(),
            closed: Vec::new(),
            record_checksums: HashMap::new(),
            remedies: HashMap::new(),
            context: None,
        }
    }

    /// The work folder.
    pub fn work(&self) -> Location {
        self.setting.directory.work(self.setting.plan)
    }

    /// The name of a new file in the work folder.
    pub fn name_file(&mut self, extension: &str) -> String {
        let mut name = format!("{}-{}.{extension}", self.stage, self.tag);
        if self.work().is_remote() {
            name = format!("{:02x}/{name}", self.index % PREFIXES);
        }
        self.files.push_mut(name).clone()
    }

    /// The done records of an earlier stage.
    pub fn done<T: DeserializeOwned>(&mut self, stage: Stage) -> Result<Vec<Done<T>>> {
        let (records, plan) = (self.setting.records(stage), self.setting.plan);
        let mut manifest = if self.trusts_manifests { records.manifest()? } else { None };
        let pairs = plan.tasks(stage) * plan.tasks(self.stage);
        if manifest.is_none() && self.trusts_manifests && pairs > MANY_PAIRS {
            std::thread::sleep((STAGGER * self.index as u32).min(MAX_STAGGER));
            manifest = records.manifest()?;
        }
        let bodies = manifest.map_or_else(|| self.gather(stage), Ok)?;
        self.record_checksums.insert(stage, bodies.iter().map(|body| checksum(body)).collect());
        let parse = |body: Box<RawValue>| serde_json::from_str(body.get()).ok();
        bodies.into_iter().map(parse).collect::<Option<_>>().ok_or_else(|| self.unfit_records())
    }

    /// Reads each done record of `stage`, and writes its manifest.
    fn gather(&mut self, stage: Stage) -> Result<Vec<Box<RawValue>>> {
        let TaskSetting { directory, plan, resources, .. } = self.setting;
        let records = self.setting.records(stage);
        let found = records.read(0..plan.tasks(stage), requests_at_once(resources))?;
        let body = |(index, record)| match record {
            Record::Whole(body) => Ok(body),
            Record::Absent => {
                let problem = format!("{stage} task {index} is not done; run the stages in order");
                Err(Error::data(&directory.location, problem))
            }
            Record::Damaged => {
                let place = records.location(index).to_string();
                self.remedies
                    .insert(place.clone(), Repair { records, task: index, record_checksum: None });
                Err(Error::damaged(place, "it fails its checksum"))
            }
        };
        let bodies = found.into_iter().enumerate().map(body).collect::<Result<Vec<_>>>()?;
        records.write_manifest(&bodies).map(|()| bodies)
    }

    /// Notes that the file at `place` is one that a done record of `stage` names.
    pub fn rely_on(&mut self, place: impl Display, stage: Stage, index: usize) {
        let record_checksum = Some(self.record_checksums[&stage][index]);
        let records = self.setting.records(stage);
        self.remedies.insert(place.to_string(), Repair { records, task: index, record_checksum });
    }

    /// What to do, if `error` says that a file of an earlier task is damaged.
    pub fn remedy_for(&self, error: &Error) -> Option<Repair<'a>> {
        let Error::DamagedRun { place, .. } = error else { return None };
        self.remedies.get(place).copied()
    }

    /// What it has cost, if it ends now.
    pub fn final_effort(&self) -> Effort {
        Effort { ended_at: now(), ..self.effort }
    }

    /// Shares out the task's memory. It keeps notes on this many other `tasks`, whose files may hold
    /// blocks of `block_bytes`, if they had more memory than it has.
    pub fn context(
        &mut self,
        mut needs: IoNeeds,
        tasks: usize,
        block_bytes: u32,
    ) -> Result<Arc<Context>> {
        let TaskSetting { directory, plan, resources, observer } = self.setting;
        needs.max_line = plan.definition.max_line_bytes.map(Size);
        needs.listed_bytes += (tasks + plan.dataset.splits.len()) * LISTED_BYTES;
        let own = Demand { received_entry_bytes: block_bytes as usize, ..Demand::default() };
        let demand = plan.settings().demand(&plan.definition.job);
        // Progress is read from the job directory.
        let observer = Arc::clone(observer);
        let only_warnings: Arc<dyn Observer> =
            Arc::new(move |warning: &str| observer.warn(warning));
        let io = IoContext::new(
            resources,
            needs,
            move |_| demand(own),
            &directory.storage,
            &only_warnings,
        )?;
        // A task may fail without its job, if a twin has done the work.
        let context = Context::new(io, resources, directory.cancellation.child());
        Ok(Arc::clone(self.context.insert(Arc::new(context))))
    }

    /// What it takes to write one file at a time to the job directory.
    pub fn needs(&self) -> IoNeeds {
        IoNeeds {
            uploads: self.setting.directory.location.is_remote().into(),
            ..IoNeeds::default()
        }
    }

    /// What it takes to read other tasks' files as well.
    pub fn needs_to_shuffle(&self) -> IoNeeds {
        IoNeeds { downloads: self.work().is_remote(), ..self.needs() }
    }

    /// The error for done records that another plan must have left.
    pub fn unfit_records(&self) -> Error {
        Error::data(
            self.work(),
            "its records of finished tasks do not match its plan; run the job again with --restart",
        )
    }

    /// Records `result` as the task's, unless another attempt was first.
    pub fn commit(&mut self, result: impl Serialize) -> Result<()> {
        let TaskSetting { directory, plan, .. } = self.setting;
        let spilled_bytes =
            self.context.take().map_or(0, |context| context.workspace.spill.written_bytes());
        let done = Done {
            result,
            spilled_bytes,
            peak_memory_bytes: peak_memory_bytes(std::process::id()),
            effort: Some(self.final_effort()),
        };
        if !directory.takes_commits(plan)? {
            return self.tidy_if_finished().map(drop);
        }
        // If committing fails, the record may be there all the same, so its files must stay.
        let (files, closed) = (std::mem::take(&mut self.files), std::mem::take(&mut self.closed));
        let record = self.setting.records(self.stage).location(self.index);
        let is_first = match self.repair {
            Some(repair) => repair.commit(&done),
            None => directory.write_new(&record, &done),
        };
        // The job may have ended, and been cleaned up, between the look and the commit.
        if matches!(is_first, Ok(false))
            || (!directory.takes_commits(plan)? && self.tidy_if_finished()?)
        {
            (self.files, self.closed) = (files, closed);
        }
        is_first.map(drop)
    }

    /// If the job has ended, removes what this straggler has written since, and returns true.
    fn tidy_if_finished(&self) -> Result<bool> {
        let TaskSetting { directory, plan, .. } = self.setting;
        let is_finished = directory.completion(plan)?.is_some();
        if is_finished {
            // Whatever stays is never read.
            let _ = directory.clear(plan);
        }
        Ok(is_finished)
    }

    /// Removes what was not committed. Whatever stays is never read, and goes when the job ends.
    pub fn discard(&mut self) {
        let storage = &self.setting.directory.storage;
        if !self.files.is_empty() {
            let _ = storage.remove(&self.work(), &self.files);
        }
        self.closed.iter().for_each(|closed| closed.abandon(storage));
    }
}
