//! Hands a planned job to Slurm or Spark, and follows it in the job directory.

use std::ffi::OsString;
use std::fs::DirBuilder;
use std::os::unix::fs::DirBuilderExt;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::thread;
use std::time::Duration;

use dupmill_common::error::{Error, Result};
use dupmill_common::observer::Phase;
use dupmill_common::size::Size;
use dupmill_storage::{Location, S3Auth};

use super::engine::{Submission, run_on_slurm, run_on_spark};
use super::publish::after_publishing;
use super::task::TaskSetting;
use crate::options::{Engine, ResourceOptions, program};
use crate::request::Request;

/// A Spark task shares its machine with others, and nothing tells it how many.
const SPARK_TASK_MEMORY: Size = Size(1 << 30);
const PROGRESS_INTERVAL: Duration = Duration::from_secs(2);

/// Runs the job's unfinished tasks on `engine`, and waits for them.
pub fn run(setting: TaskSetting, engine: Engine, request: &Request) -> Result<()> {
    let TaskSetting { directory, plan, observer, .. } = setting;
    let ResourceOptions { mut memory, mut threads, ref temp_dir, .. } = request.options.resources;
    if engine == Engine::Spark {
        (memory, threads) = (memory.or(Some(SPARK_TASK_MEMORY)), threads.or(Some(1)));
    }
    let auth = S3Auth::NAMES.iter().filter(|(_, auth)| *auth == request.options.read.s3_auth);
    let mut task_args: Vec<OsString> =
        auth.map(|(name, _)| format!("--s3-auth={name}").into()).collect();
    task_args.extend(memory.map(|memory| format!("--memory={}K", memory.0 >> 10).into()));
    task_args.extend(threads.map(|threads| format!("--threads={threads}").into()));
    if let Some(temp_dir) = temp_dir {
        task_args.extend([
            "--temp-dir".into(),
            std::path::absolute(temp_dir).map_err(Error::io("use", temp_dir.display()))?.into(),
        ]);
    }
    let (job_dir, log_dir): (OsString, _) = match (&directory.location, directory.logs()) {
        (Location::Path(job_dir), Location::Path(logs)) => (job_dir.into(), logs),
        (job_dir, _) => (
            job_dir.to_string().into(),
            std::env::temp_dir().join(format!("dupmill-{}-{}", plan.id, std::process::id())),
        ),
    };
    // The logs quote records, and for a job in S3 they lie in a folder that all users share.
    DirBuilder::new()
        .mode(0o700)
        .create(&log_dir)
        .map_err(Error::io("create", log_dir.display()))?;
    let submission = Submission {
        program: &program()?,
        job_dir: &job_dir,
        task_args: &task_args,
        engine_args: &request.options.engine_args,
        memory_bytes: memory.map(|memory| memory.0),
        threads,
        log_dir: &log_dir,
        pending: &|| directory.pending(plan),
        warn: &|warning| observer.warn(warning),
    };
    // After a failure the logs stay, since its message may point to them.
    thread::scope(|scope| {
        let (_running, ended) = mpsc::channel::<()>();
        let wait = move || ended.recv_timeout(PROGRESS_INTERVAL) == Err(RecvTimeoutError::Timeout);
        scope.spawn(move || follow(setting, wait));
        if engine == Engine::Slurm { run_on_slurm(&submission) } else { run_on_spark(&submission) }
    })?;
    after_publishing(directory.storage.remove_folder(&Location::Path(log_dir)), &*request.observer);
    Ok(())
}

/// Reports progress for as long as `wait` returns true.
fn follow(TaskSetting { directory, plan, observer, .. }: TaskSetting, wait: impl Fn() -> bool) {
    let mut shown = None;
    loop {
        // The engine reads the same directory, and reports it if that fails.
        let pending = directory.pending(plan).unwrap_or_default();
        if let Some((stage, pending)) = pending.into_iter().find(|(_, pending)| !pending.is_empty())
        {
            let (tasks, done) = (plan.tasks(stage), plan.tasks(stage) - pending.len());
            let before = shown.replace((stage, done)).filter(|(shown, _)| *shown == stage);
            if before.is_none() {
                observer.start(Phase::Stage(stage.name()), Some(tasks as u64));
            }
            observer.advance(done.saturating_sub(before.map_or(0, |(_, done)| done)) as u64);
        }
        if !wait() {
            return;
        }
    }
}
