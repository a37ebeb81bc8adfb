//! Staged jobs: a plan in a job directory, and tasks that any engine can run, retry and resume.

mod directory;
mod engine;
mod map;
mod plan;
mod publish;
mod reduce;
mod run_file;
mod submit;
mod task;
mod write;

use std::path::Path;
use std::sync::Arc;

use dupmill_common::error::{Error, Result};
use serde::Serialize;
use tracing::info;

use directory::Directory;
pub use plan::Stage;
use plan::{Plan, Question};
use task::Runner;

use crate::context::Needs;
use crate::input::{Found, Input, max_line_bytes};
use crate::observer::{Observer, Phase};
use crate::options::{Engine, ResourceOptions};
use crate::output::Destination;
use crate::report::Report;
use crate::request::{Request, write_report};
use crate::storage::{Location, S3Auth, Storage};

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

/// Plans or resumes a job, and has its engine run it.
pub(crate) fn run(request: &Request, mut found: Found, job_dir: &Location) -> Result<Report> {
    let Request { options, storage, observer, resources, .. } = request;
    // Tasks run in other folders, and on other machines.
    found.inputs.iter_mut().for_each(|input| input.location = input.location.resolved());
    let question = Question::new(request, &found)?;
    let engine = options.engine.unwrap_or_default();
    let entry_bytes =
        question.spec.entry_bytes(max_line_bytes(options.read.max_line, resources.memory_bytes)?);
    let context = &request.context(resources, Needs { entry_bytes, ..Needs::default() })?;
    let report_file = request.open_report(context)?;
    for destination in question.destinations() {
        match destination {
            Destination::Folder(folder) => folder.check(storage)?,
            Destination::File { location, .. } => drop(context.draft(location)?.probed()?),
        }
    }

    let directory = &Directory { location: job_dir.resolved(), storage: Arc::clone(storage) };
    let plan = settle_plan(directory, question, found, request)?;
    let was_complete = directory.completion(&plan)?.is_some();
    let runner = Runner::new(directory, plan, resources)?;
    match engine {
        Engine::Local => run_here(&runner, &**observer)?,
        Engine::Slurm | Engine::Spark if !was_complete => submit::run(&runner, engine, request)?,
        _ => {}
    }
    let report = match directory.completion(&runner.plan)? {
        Some(completion) => {
            directory.sweep(None)?;
            completion
                .warnings
                .iter()
                .filter(|_| !was_complete)
                .for_each(|warning| observer.warn(warning));
            completion.report
        }
        None if engine == Engine::External => Report::default(),
        None => {
            return Err(Error::data(
                job_dir,
                "another command restarted the job while this one ran",
            ));
        }
    };
    if let Some(file) = report_file {
        write_report(&report, file, context)?()?;
    }
    Ok(report)
}

/// The plan in the directory if it is this command's, and otherwise a new one if that is allowed.
fn settle_plan(
    directory: &Directory,
    question: Question,
    found: Found,
    request: &Request,
) -> Result<Plan> {
    let old = directory.plan()?;
    if let Some(old) = old.as_ref().filter(|_| !request.options.restart) {
        let change = change(old, &question, &found);
        match (directory.is_open(old)?, change) {
            (true, None) => return Ok(old.clone()),
            (true, Some(change)) => {
                let problem = format!(
                    "it holds an unfinished job, and {change}; add --restart to drop that job"
                );
                return Err(Error::data(&directory.location, problem));
            }
            (false, None) if is_published(directory, old)? => return Ok(old.clone()),
            (false, _) => {}
        }
    }
    let plan = Plan::new(question, found, request)?;
    info!(
        "planned {} map tasks and {} reduce tasks",
        plan.tasks(Stage::Map),
        plan.tasks(Stage::Reduce)
    );
    match directory.adopt(&plan, old.as_ref())? {
        true => Ok(plan),
        false => settle_plan(directory, plan.question, plan.corpus.found, request),
    }
}

/// What differs between a plan and a command, in words.
fn change(plan: &Plan, question: &Question, found: &Found) -> Option<String> {
    let planned = &plan.corpus.found;
    let roles = |found: &Found| found.groups.iter().map(|group| group.role).collect::<Vec<_>>();
    if plan.question != *question || roles(planned) != roles(found) {
        return Some("its options were different".into());
    }
    // --locate prints the names as they were typed.
    let differs = |(old, new): &(&Input, &Input)| {
        old != new || (question.spec.locate && old.name != new.name)
    };
    match planned.inputs.iter().zip(&found.inputs).find(differs) {
        Some((old, new)) if old.location == new.location => {
            Some(format!("the input {} has changed", new.title()))
        }
        None if planned.inputs.len() == found.inputs.len() => None,
        _ => Some("its inputs were different".into()),
    }
}

/// Whether the plan is finished, and its output is still there.
fn is_published(directory: &Directory, plan: &Plan) -> Result<bool> {
    let Some(completion) = directory.completion(plan)? else { return Ok(false) };
    Ok(completion.output_bytes == publish::output_bytes(&plan.question, &directory.storage)?)
}

/// The local engine: one task after another, each with all threads and all memory.
fn run_here(runner: &Runner, observer: &dyn Observer) -> Result<()> {
    for (stage, pending) in Stage::ALL.into_iter().zip(runner.directory.pending(&runner.plan)?) {
        let tasks = runner.plan.tasks(stage);
        observer.start(Phase::Stage(stage.name()), Some(tasks as u64));
        observer.advance((tasks - pending.len()) as u64);
        for index in pending {
            runner.run(stage, index)?;
            observer.advance(1);
        }
    }
    Ok(())
}

/// How far the job in `job_dir` has got.
pub fn status(job_dir: &Path, auth: Option<S3Auth>) -> Result<Status> {
    let (directory, plan) = open(job_dir, auth)?;
    let pending = directory.pending(&plan)?;
    let stage = |(stage, pending): (Stage, &Vec<usize>)| {
        let tasks = plan.tasks(stage);
        StageStatus { name: stage.name(), tasks, done: tasks - pending.len() }
    };
    Ok(Status {
        complete: pending.iter().all(Vec::is_empty),
        stages: Stage::ALL.into_iter().zip(&pending).map(stage).collect(),
    })
}

/// Runs one task of the job in `job_dir`. The last one gives the job's warnings.
pub fn run_task(
    job_dir: &Path,
    (stage, index): (Stage, usize),
    resources: &ResourceOptions,
    auth: Option<S3Auth>,
    observer: &dyn Observer,
) -> Result<()> {
    let (directory, plan) = open(job_dir, auth)?;
    if index >= plan.tasks(stage) {
        return Err(Error::Usage(format!(
            "the {stage} tasks of this job are 0 to {}",
            plan.tasks(stage) - 1
        )));
    }
    let resources = submit::within_allocation(resources).resolve()?;
    let was_open = directory.is_open(&plan)?;
    let runner = Runner::new(&directory, plan, &resources)?;
    runner.run(stage, index)?;
    if let Some(completion) =
        directory.completion(&runner.plan)?.filter(|_| stage == Stage::Publish)
    {
        directory.clear(&runner.plan)?;
        completion.warnings.iter().filter(|_| was_open).for_each(|warning| observer.warn(warning));
    }
    Ok(())
}

/// Without `auth`, the directory is reached by the usual variables, and all else as the plan says.
fn open(job_dir: &Path, auth: Option<S3Auth>) -> Result<(Directory, Plan)> {
    let storage = Arc::new(Storage::new(auth.unwrap_or_default()));
    let mut directory = Directory { location: Location::parse(job_dir)?.resolved(), storage };
    let missing =
        || Error::data(job_dir.display(), "there is no job here; plan one with --job-dir");
    let plan = directory.plan()?.ok_or_else(missing)?;
    if auth.is_none() && !directory.location.is_remote() {
        directory.storage = Arc::new(Storage::new(plan.s3_auth));
    }
    Ok((directory, plan))
}
