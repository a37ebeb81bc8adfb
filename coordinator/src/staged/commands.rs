//! What the commands do with a job directory: plan or resume a job, run one task, or show the status.

use std::path::Path;
use std::sync::Arc;

use dupmill_common::error::{Error, Result};
use dupmill_common::memory::Demand;
use dupmill_common::observer::Observer;
use dupmill_common::threads::Cancellation;
use dupmill_formats::input::InputSet;
use dupmill_formats::output::{Destination, Finished, Output, Publication};
use dupmill_operators::strategy::Strategy;
use dupmill_storage::{Location, S3Auth, Storage};

use super::directory::Directory;
use super::plan::{JobDefinition, StagedPlan};
use super::runner::Runner;
use super::stage::Stage;
use super::status::Status;
use super::task::TaskSetting;
use super::{allocation, publish, resume, submit, upgrade};
use crate::options::{Engine, ResourceOptions};
use crate::report::Report;
use crate::request::Request;

/// While it plans, a command holds its list of inputs as it was found, as it was stored, and as text.
const LIST_COPIES: usize = 4;

/// Plans or resumes a job, and has its engine run it.
pub(crate) fn run(request: &Request, mut files: InputSet, job_dir: &Location) -> Result<Report> {
    let Request { options, publication, storage, observer, resources, job, .. } = request;
    let definition = JobDefinition::new(request, &files)?;
    let mut needs = request.needs_to_read(&files);
    needs.listed_bytes *= LIST_COPIES;
    let demand = Strategy::usual(job).settings(job).demand(job);
    let context = &request.context(needs, move |_| demand(Demand::default()))?;
    // Tasks run in other folders, and on other machines.
    files.inputs.iter_mut().for_each(|input| input.location = input.location.resolved());
    let open_report =
        || publication.report.as_ref().map(|file| Output::side(file, &context.io)).transpose();
    let report_file = open_report()?;
    // Held for as long as this command runs. The publish task takes the lock too, in case no command waits for it.
    let mut locks = Vec::new();
    for destination in definition.publication().record_outputs() {
        match destination {
            Destination::Folder(folder) => locks.push(folder.prepare(Some(job_dir), storage)?),
            Destination::Mirror(mirror) => {
                locks.push(mirror.prepare(&files, Some(job_dir), &context.io)?);
            }
            Destination::File { location, .. } => drop(context.io.draft(location)?.probed()?),
        }
    }

    let cancellation = request.cancellation.clone();
    let directory =
        &Directory { location: job_dir.resolved(), storage: Arc::clone(storage), cancellation };
    let plan = resume::settle(directory, definition, files, request, context)?;
    let successor =
        upgrade::successor(TaskSetting { directory, plan: &plan, resources, observer })?;
    let plan = &successor.unwrap_or(plan);
    observer.planned(plan.strategy().name());
    let was_complete = directory.completion(plan)?.is_some();
    let setting = TaskSetting { directory, plan, resources, observer };
    let mut runner = Runner::new(setting, report_file);
    let engine = options.engine.unwrap_or_default();
    if !was_complete {
        let report = publication.report.as_ref().filter(|_| engine == Engine::External);
        publish::ask_for_report(directory, plan, report)?;
    }
    match engine {
        _ if was_complete => {}
        Engine::Local => runner.run_all()?,
        Engine::Slurm | Engine::Spark => submit::run(setting, engine, request)?,
        Engine::External => {}
    }

    let Runner { report_file, wrote_report, published, .. } = runner;
    let completion = published.map_or_else(|| directory.completion(plan), |own| Ok(Some(own)))?;
    let write_report = |report: &Report| {
        let file = if report_file.is_some() || wrote_report { report_file } else { open_report()? };
        let side = Vec::from_iter(file.map(|file| report.write(file, job)).transpose()?);
        Publication::default().commit(side, Finished::Delivered, &context.io)
    };
    let Some(mut completion) = completion else {
        if engine != Engine::External {
            return Err(Error::data(
                job_dir,
                "another command restarted the job while this one ran; wait for that command, or run this one again",
            ));
        }
        return write_report(&Report::default()).map(|()| Report::default());
    };
    completion.report.page = completion.page.take();
    if was_complete {
        write_report(&completion.report)?;
    } else {
        completion.warnings.iter().for_each(|warning| observer.warn(warning));
        publish::after_publishing(write_report(&completion.report), &**observer);
    }
    publish::after_publishing(directory.sweep(plan), &**observer);
    Ok(completion.report)
}

/// How far the job in `job_dir` has got.
pub fn status(job_dir: &Path, auth: Option<S3Auth>, observer: Arc<dyn Observer>) -> Result<Status> {
    let (directory, plan) = open(job_dir, auth, usize::MAX, &observer)?;
    Status::of(&directory, &plan)
}

/// Runs one task of the job in `job_dir`. The last one gives the job's warnings.
pub fn run_task(
    job_dir: &Path,
    (stage, index): (Stage, usize),
    resources: &ResourceOptions,
    auth: Option<S3Auth>,
    observer: Arc<dyn Observer>,
) -> Result<()> {
    let resources = &allocation::within_allocation(resources, index).resolve()?;
    tracing::info!("the task spills to {}", resources.temp_dir.path().display());
    let (directory, plan) = &open(job_dir, auth, resources.memory_bytes, &observer)?;
    directory.storage.restrict_to(plan.audience());
    let setting = TaskSetting { directory, plan, resources, observer: &observer };
    let may_be_outdated = plan.has_first_reading_rules() && directory.is_open(plan)?;
    let successor = if may_be_outdated { upgrade::successor(setting)? } else { None };
    let plan = successor.as_ref().unwrap_or(plan);
    if plan.tasks(stage) == 0 {
        return Err(Error::Usage(format!(
            "this job has no stage {stage}; `job status` lists its stages"
        )));
    }
    if index >= plan.tasks(stage) {
        return Err(Error::Usage(format!(
            "the {stage} tasks of this job are 0 to {}",
            plan.tasks(stage) - 1
        )));
    }
    let mut runner = Runner::new(TaskSetting { plan, ..setting }, None);
    runner.run(stage, index)?;
    if let Some(completion) = &runner.published {
        completion.warnings.iter().for_each(|warning| observer.warn(warning));
    }
    if stage == Stage::Publish {
        // An earlier attempt may have been killed before it had cleaned up.
        let cleared = directory
            .completion(plan)
            .and_then(|done| done.map_or(Ok(()), |_| directory.clear(plan)));
        publish::after_publishing(cleared, &*observer);
    }
    Ok(())
}

/// Without `auth`, the directory is reached by the usual variables, and all else as the plan says.
fn open(
    job_dir: &Path,
    auth: Option<S3Auth>,
    memory_bytes: usize,
    observer: &Arc<dyn Observer>,
) -> Result<(Directory, StagedPlan)> {
    let (storage, cancellation) =
        (Arc::new(Storage::new(auth.unwrap_or_default(), observer)), Cancellation::default());
    let mut directory =
        Directory { location: Location::parse(job_dir)?.resolved(), storage, cancellation };
    directory.check_memory(memory_bytes)?;
    let missing =
        || Error::data(job_dir.display(), "there is no job here; plan one with --job-dir");
    let plan = directory.plan()?.ok_or_else(missing)?;
    if auth.is_none() && !directory.location.is_remote() {
        directory.storage = Arc::new(Storage::new(plan.s3_auth, observer));
    }
    Ok((directory, plan))
}
