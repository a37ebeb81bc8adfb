//! The record of a task's latest attempt, by which `job status` tells running, waiting and failed tasks apart.
//!
//! No task reads it, and a task never fails or waits long for its sake.

use std::path::PathBuf;
use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::time::Duration;

use dupmill_common::error::Result;
use dupmill_storage::Location;
use rustix::io::Errno;
use rustix::process::{Pid, test_kill_process};
use serde::{Deserialize, Serialize};

use super::directory::Directory;
use super::plan::now;
use super::stage::Stage;
use super::task::TaskSetting;

/// A task that ends sooner, and does not fail, writes no record. That saves requests to S3.
const FIRST_RECORD_AFTER: Duration = Duration::from_secs(1);
const RECORD_INTERVAL: Duration = Duration::from_secs(10);
/// An attempt whose record is older has been killed, or is frozen. This allows for clocks that differ, and for NFS.
const MAX_SILENCE_SECONDS: f64 = 120.0;
/// How long a task that has ended waits for its record, since the storage may be what has failed.
const LAST_RECORD_DEADLINE: Duration = Duration::from_secs(3);

/// Where an attempt runs, and how it is going. Times are in seconds since 1970.
#[derive(Serialize, Deserialize)]
pub struct Attempt {
    pub host: String,
    pub pid: u32,
    /// Containers may share a host's name, and not its process ids.
    pid_namespace: Option<PathBuf>,
    pub started_at: f64,
    alive_at: f64,
    error: Option<String>,
}

impl Attempt {
    /// Why the attempt has failed, or `None` if it is running.
    pub fn failure(&self) -> Option<String> {
        let process = i32::try_from(self.pid).ok().and_then(Pid::from_raw);
        let is_gone = process.is_some_and(|process| test_kill_process(process) == Err(Errno::SRCH));
        let silence = now() - self.alive_at;
        match &self.error {
            Some(error) => Some(error.clone()),
            None if is_gone && self.host == host() && self.pid_namespace == pid_namespace() => {
                Some("its process was killed; run the task again".into())
            }
            None => (silence > MAX_SILENCE_SECONDS).then(|| {
                format!(
                    "it has given no sign of life for {silence:.0} s, so it was killed or is frozen; run the task again"
                )
            }),
        }
    }
}

/// Runs a task, while another thread keeps the record of this attempt.
pub fn recorded(
    TaskSetting { directory, plan, .. }: TaskSetting,
    (stage, index): (Stage, usize),
    run_task: impl FnOnce() -> Result<()>,
) -> Result<()> {
    let recorder = Recorder {
        directory: directory.clone(),
        open_marker: directory.open_marker(plan),
        work: directory.work(plan),
        name: stage.attempt_name(index),
    };
    let (outcome_sender, outcome_receiver) = mpsc::channel();
    // Nothing is sent on this channel. It closes when the thread ends, or if the thread cannot start.
    let (thread_is_alive, thread_end) = mpsc::channel::<()>();
    let _detached = std::thread::Builder::new().spawn(move || {
        recorder.follow(&outcome_receiver);
        drop(thread_is_alive);
    });
    let outcome = run_task();
    let _ = outcome_sender.send(outcome.as_ref().err().map(ToString::to_string));
    let _ = thread_end.recv_timeout(LAST_RECORD_DEADLINE);
    outcome
}

struct Recorder {
    directory: Directory,
    open_marker: Location,
    work: Location,
    name: String,
}

impl Recorder {
    /// Keeps the record until the attempt has `ended`, with its error if it failed.
    fn follow(&self, ended: &Receiver<Option<String>>) {
        let (pid, started_at) = (std::process::id(), now());
        let write = |error| {
            // In S3, a write would bring back a work folder that has been removed.
            self.directory.storage.stamp(&self.open_marker).ok()??;
            let (host, pid_namespace) = (host(), pid_namespace());
            let attempt = Attempt { host, pid, pid_namespace, started_at, alive_at: now(), error };
            self.directory.write(&self.work.join(&self.name), &attempt).ok()
        };
        let (mut pause, mut is_written) = (FIRST_RECORD_AFTER, false);
        loop {
            match ended.recv_timeout(pause) {
                Err(RecvTimeoutError::Timeout) => is_written |= write(None).is_some(),
                Ok(Some(error)) => return write(Some(error)).unwrap_or_default(),
                Ok(None) if is_written => {
                    return self.directory.storage.remove(&self.work, &[&self.name]).unwrap_or(());
                }
                Ok(None) | Err(RecvTimeoutError::Disconnected) => return,
            }
            pause = RECORD_INTERVAL;
        }
    }
}

fn pid_namespace() -> Option<PathBuf> {
    std::fs::read_link("/proc/self/ns/pid").ok()
}

fn host() -> String {
    rustix::system::uname().nodename().to_string_lossy().into()
}
