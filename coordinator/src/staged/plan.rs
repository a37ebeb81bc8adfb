//! A staged job's plan: what is asked, of which inputs, by which strategy, and how the work is cut into tasks.

use std::borrow::Cow;
use std::ops::Range;
use std::time::SystemTime;

use dupmill_common::entries::{HashKey, HashKind};
use dupmill_common::error::{Error, Result};
use dupmill_common::files::Audience;
use dupmill_common::observer::Observer;
use dupmill_common::size::Size;
use dupmill_formats::context::IoContext;
use dupmill_formats::input::{Dataset, InputSet};
use dupmill_formats::output::{Destination, Publication};
use dupmill_operators::context::Context;
use dupmill_operators::plan::{Plan, plan_of};
use dupmill_operators::scan::Scan;
use dupmill_operators::spec::{Arrangement, JobSpec, OutputOrder};
use dupmill_operators::strategy::{PlanSettings, Strategy};
use dupmill_storage::{Location, S3Auth, Storage};
use serde::{Deserialize, Serialize};

use super::stage::Stage;
use crate::planner::{Probe, choose_strategy};
use crate::request::Request;

/// The most tasks in a stage, unless `--split-size` asks for more. Each pair of tasks of neighbouring
/// stages costs two requests, so the two shuffles cost four million of a budget of twenty.
const DEFAULT_MAX_TASKS: u64 = 1000;
/// The most tasks in a stage in format 1.
const FIRST_FORMAT_MAX_TASKS: u64 = 4096;
/// An object's split is read by one thread, so a task has up to this many splits, of at least so much.
const MAX_SPLITS_PER_TASK: u64 = 64;
const MIN_SPLIT_BYTES: u64 = 64 << 20;
const MAX_MAP_TASKS: u64 = 100_000;
/// A job with fewer map tasks keeps its usual strategy.
const MIN_TASKS_TO_SAMPLE: usize = 4;
/// Less than this is not worth a task.
const MIN_TASK_BYTES: u64 = 256 << 20;
/// As many reduce and write tasks as this are always worth having, given as many map tasks.
const FEW_TASKS: u64 = 8;
/// The version of the rules by which inputs are read. Plans under the first do not name theirs.
const READING_RULES: u32 = 2;

/// The options that a job may not change when it is resumed.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct JobDefinition {
    #[serde(rename = "spec")]
    pub job: JobSpec,
    pub output: Destination,
    pub removed: Option<Destination>,
    pub audit: Option<Destination>,
    pub hash: HashKind,
    pub max_line_bytes: Option<u64>,
    pub split_bytes: Option<u64>,
}

impl JobDefinition {
    /// Refuses what a staged job cannot do.
    pub fn new(request: &Request, files: &InputSet) -> Result<Self> {
        let Request { options, publication, .. } = request;
        let usage = |message: String| Err(Error::Usage(message));
        let Some(output) = &publication.output else {
            return usage("a staged job needs -o or --output-dir".into());
        };
        if let Some(device) = publication.record_outputs().find_map(Destination::device) {
            return usage(format!(
                "a staged job cannot write to {}; name a file",
                device.display()
            ));
        }
        if let Some(pipe) = files.inputs.iter().find(|input| input.stamp.is_none()) {
            return usage(format!(
                "a staged job cannot read {}, which is a pipe; save it to a file first",
                pipe.title()
            ));
        }
        let output = output.clone().resolved();
        let [removed, audit] = [&publication.removed, &publication.audit]
            .map(|side| side.clone().map(Destination::resolved));
        let mut job = request.job.clone();
        if job.order() == OutputOrder::Any {
            // Runs need some order, and this one needs no sampled bounds.
            job.arrangement = Arrangement::Ordered(OutputOrder::Input);
        }
        let [max_line_bytes, split_bytes] =
            [options.read.max_line, options.split_size].map(|size| Some(size?.0));
        Ok(Self { job, output, removed, audit, hash: options.hash, max_line_bytes, split_bytes })
    }

    /// The definition as a job directory of format 1 or 2 has it. Such a job keeps the key rules that it was planned with.
    pub fn of_version_1(&self, request: &Request) -> Option<Self> {
        let job = JobSpec { arrangement: self.job.arrangement, ..request.job_of_version_1()? };
        Some(Self { job, ..self.clone() })
    }

    /// How much one map task reads, of `files` that are cut into `max_tasks` by default.
    fn task_bytes(&self, files: &InputSet, max_tasks: u64) -> u64 {
        let default_bytes =
            files.stored_bytes().unwrap_or(0).div_ceil(max_tasks).max(MIN_TASK_BYTES);
        self.split_bytes.unwrap_or(default_bytes).max(4)
    }

    /// The outputs that hold its records.
    pub fn publication(&self) -> Publication {
        Publication::new(Some(self.output.clone()), self.removed.clone(), self.audit.clone())
    }
}

/// A stage of a plan.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
struct StageEntry {
    name: Stage,
    tasks: usize,
}

/// All that any task needs to know. It is stored as `plan.json`.
#[derive(Serialize, Deserialize)]
pub struct StagedPlan {
    /// Random, so that a task of an earlier plan cannot touch this one's files.
    pub id: String,
    /// In seconds since 1970.
    pub planned_at: f64,
    #[serde(rename = "question")]
    pub definition: JobDefinition,
    /// If there is none, it is the job's usual one.
    #[serde(rename = "plan")]
    strategy: Option<Strategy>,
    #[serde(rename = "corpus")]
    pub dataset: Dataset,
    pub hash: HashKey,
    pub s3_auth: S3Auth,
    /// Who could read all inputs and lists. Earlier releases did not record that.
    audience: Option<Audience>,
    reading_rules: Option<u32>,
    /// Its files and options come from a plan under the first reading rules.
    #[serde(default)]
    is_renewed: bool,
    /// The first split of each map task.
    map_starts: Vec<usize>,
    /// In order. Format 1 has `ranges` instead: the number of reduce tasks, and of write tasks.
    stages: Option<Vec<StageEntry>>,
    #[serde(default, skip_serializing)]
    ranges: usize,
}

impl StagedPlan {
    /// Chooses the strategy, and cuts the work into tasks.
    pub fn new(
        definition: JobDefinition,
        files: InputSet,
        request: &Request,
        context: &Context,
    ) -> Result<Self> {
        let (hash, s3_auth) = (request.stored_hash, request.options.read.s3_auth);
        let mut plan = Self::cut(definition, files, hash, s3_auth, &context.io)?;
        let Self { dataset, definition, .. } = &plan;
        plan.warn_of_uncut_files(&*request.observer);
        let splits = 0..dataset.splits.len();
        let (job, starts) = (&definition.job, &plan.map_starts);
        let mut scan = Scan::new(dataset, context, job, Strategy::usual(job), splits, hash);
        let sample = (starts.len() >= MIN_TASKS_TO_SAMPLE).then(|| 0..starts[1]);
        plan.strategy = Some(choose_strategy(&mut scan, Probe::Sample(sample), false)?);
        Ok(plan)
    }

    /// A new plan for the same job and files, under today's reading rules.
    pub fn renewed(&self, context: &IoContext) -> Result<Self> {
        let (definition, files) = (self.definition.clone(), self.dataset.files.clone());
        Ok(Self {
            is_renewed: true,
            ..Self::cut(definition, files, self.hash, self.s3_auth, context)?
        })
    }

    /// Whether today's reading rules let the files be cut where a plan under the first has cut them.
    pub fn has_sound_splits(&self, storage: &Storage) -> Result<bool> {
        let Dataset { files, rules, splits, .. } = &self.dataset;
        let split_bytes = self.definition.task_bytes(files, FIRST_FORMAT_MAX_TASKS);
        Ok(Dataset::new(files.clone(), rules.clone(), split_bytes, storage)?.splits == *splits)
    }

    /// A plan with the job's usual strategy.
    fn cut(
        definition: JobDefinition,
        files: InputSet,
        hash: HashKey,
        s3_auth: S3Auth,
        context: &IoContext,
    ) -> Result<Self> {
        let total_bytes = files.stored_bytes().unwrap_or(0);
        let task_bytes = definition.task_bytes(&files, DEFAULT_MAX_TASKS);
        let max_maps = total_bytes.div_ceil(task_bytes).max(1);
        if max_maps > MAX_MAP_TASKS {
            let least = Size(total_bytes.div_ceil(MAX_MAP_TASKS));
            let message = format!(
                "the job would need {max_maps} map tasks, and the limit is {MAX_MAP_TASKS}; raise --split-size to {least}"
            );
            return Err(Error::Usage(message));
        }
        let most_splits = if files.is_remote() { MAX_SPLITS_PER_TASK } else { 1 };
        let split_bytes = task_bytes.div_ceil((task_bytes / MIN_SPLIT_BYTES).clamp(1, most_splits));
        let rules = definition.job.rules.clone();
        let mut dataset = Dataset::new(files, rules, split_bytes, &context.storage)?;
        // Finding a row may take a read as long as the longest.
        dataset.cut_tables(
            split_bytes.max(4 * context.max_line_bytes() as u64).min(task_bytes),
            context,
        )?;
        let (mut map_starts, mut passed_bytes, mut last_task) = (vec![0], 0, 0);
        for split in 0..dataset.splits.len() {
            let task = (passed_bytes / task_bytes).min(max_maps - 1);
            if std::mem::replace(&mut last_task, task) != task {
                map_starts.push(split);
            }
            passed_bytes += dataset.stored_bytes(split..split + 1).unwrap_or(0);
        }
        let ranges = total_bytes.div_ceil(MIN_TASK_BYTES).clamp(FEW_TASKS, DEFAULT_MAX_TASKS);
        let maps = map_starts.len();
        let stages = stages(&definition.job, hash, maps, maps.min(ranges as usize));
        Ok(Self {
            strategy: None,
            id: format!("{:016x}", rand::random::<u64>()),
            planned_at: now(),
            hash,
            s3_auth,
            audience: Some(context.storage.audience()),
            reading_rules: Some(READING_RULES),
            is_renewed: false,
            stages: Some(stages),
            ranges: 0,
            definition,
            dataset,
            map_starts,
        })
    }

    fn warn_of_uncut_files(&self, observer: &dyn Observer) {
        let total_bytes = self.dataset.files.stored_bytes().unwrap_or(0);
        let task_bytes = self.definition.task_bytes(&self.dataset.files, DEFAULT_MAX_TASKS);
        for split in 0..self.dataset.splits.len() {
            let bytes = self.dataset.stored_bytes(split..split + 1).unwrap_or(0);
            if !self.dataset.splits[split].plain
                && bytes / 2 > task_bytes
                && bytes > total_bytes / 16
            {
                observer.warn(&format!(
                    "{} ({}) is compressed, converted or has no rows to cut it at, so one task must read all of it; cut it into several files",
                    self.dataset.input(split).title(),
                    Size(bytes)
                ));
            }
        }
    }

    /// Who may read what its tasks write.
    pub fn audience(&self) -> Audience {
        self.audience.unwrap_or_else(|| {
            let audiences = self.dataset.files.inputs.iter().map(|input| match &input.location {
                Location::Path(path) => Audience::of(path),
                Location::S3 { .. } => Audience::Everyone,
            });
            audiences.fold(Audience::Everyone, Audience::and)
        })
    }

    /// Whether the release that planned it took the empty markers of folders for inputs.
    pub fn may_list_folder_markers(&self) -> bool {
        self.audience.is_none()
    }

    /// Whether its tasks may have read the inputs otherwise than they are read today.
    pub fn has_first_reading_rules(&self) -> bool {
        self.reading_rules.is_none()
    }

    /// Whether its files were chosen under the first reading rules.
    pub fn is_inherited(&self) -> bool {
        self.has_first_reading_rules() || self.is_renewed
    }

    /// Makes an inherited plan refuse a file that is not JSON Lines as `definition` does.
    /// Such a plan does not hold whether `--missing` was given, and no key depends on that.
    pub fn checking_json_as(mut self, definition: &JobDefinition) -> Self {
        if self.is_inherited() {
            let checks_json = definition.job.rules.checks_json;
            self.definition.job.rules.checks_json = checks_json;
            self.dataset.rules.checks_json = checks_json;
        }
        self
    }

    /// How the job is answered.
    pub fn strategy(&self) -> Strategy {
        self.strategy.unwrap_or_else(|| Strategy::usual(&self.definition.job))
    }

    /// What the strategy asks of each operator.
    pub fn settings(&self) -> PlanSettings {
        self.strategy().settings(&self.definition.job)
    }

    /// The stages between map and write, and the edges between them.
    pub fn dataflow(&self) -> Plan {
        plan_of(&self.definition.job, self.settings().selection, self.hash)
    }

    /// Its stages, in order.
    pub fn stages(&self) -> impl Iterator<Item = Stage> + use<> {
        self.stage_entries().into_owned().into_iter().map(|entry| entry.name)
    }

    /// The names of the stages between map and write. The last of them selects.
    pub fn reducing_stages(&self) -> impl Iterator<Item = Stage> + use<> {
        self.stages().filter(|stage| matches!(stage, Stage::Planned(_)))
    }

    /// How many tasks a stage has.
    pub fn tasks(&self, stage: Stage) -> usize {
        self.stage_entries().iter().find(|entry| entry.name == stage).map_or(0, |entry| entry.tasks)
    }

    fn stage_entries(&self) -> Cow<'_, [StageEntry]> {
        let of_format_1 =
            || stages(&self.definition.job, self.hash, self.map_starts.len(), self.ranges).into();
        self.stages.as_ref().map_or_else(of_format_1, Cow::from)
    }

    /// The splits that a map task scans.
    pub fn map_splits(&self, task: usize) -> Range<usize> {
        self.first_split(task)..self.first_split(task + 1)
    }

    /// The splits whose records a write task prints, where it prints in input order.
    pub fn write_splits(&self, task: usize) -> Range<usize> {
        let first_map = |task: usize| task * self.map_starts.len() / self.tasks(Stage::Write);
        let start = |task| {
            let (dataset, split) = (&self.dataset, self.first_split(first_map(task)));
            // One task writes all of a mirror's file.
            match dataset.splits.get(split).filter(|_| self.definition.job.is_mirror()) {
                Some(within) if split > dataset.first_split_of(within.input) => {
                    dataset.first_split_of(within.input + 1)
                }
                _ => split,
            }
        };
        start(task)..start(task + 1)
    }

    /// The counted inputs that a write task's splits belong to.
    pub fn write_inputs(&self, task: usize) -> Range<usize> {
        match &self.dataset.splits[self.dataset.counted(self.write_splits(task))] {
            [] => 0..0,
            splits => splits[0].input..splits[splits.len() - 1].input + 1,
        }
    }

    fn first_split(&self, map: usize) -> usize {
        self.map_starts.get(map).copied().unwrap_or(self.dataset.splits.len())
    }
}

/// The stages of a job that has this many `maps`, and cuts its hashes and its output into this many `ranges`.
fn stages(job: &JobSpec, hash: HashKey, maps: usize, ranges: usize) -> Vec<StageEntry> {
    let planned = plan_of(job, Strategy::usual(job).settings(job).selection, hash).stages;
    let tasks = [maps]
        .into_iter()
        .chain(planned.iter().map(|stage| stage.input.width(ranges)))
        .chain([ranges, 1]);
    let names = Stage::around(planned.iter().map(|stage| stage.name));
    names.zip(tasks).map(|(name, tasks)| StageEntry { name, tasks }).collect()
}

/// Seconds since 1970.
pub fn now() -> f64 {
    SystemTime::UNIX_EPOCH.elapsed().map_or(0.0, |time| time.as_secs_f64())
}
