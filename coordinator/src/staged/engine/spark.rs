//! Runs a job on Spark: all stages in one application, whose driver is `spark_driver.py`.

use std::collections::HashMap;
use std::ffi::OsString;
use std::fs::{self, File};
use std::io::{self, BufRead, BufReader};
use std::os::unix::process::CommandExt;
use std::path::{self, Path};
use std::process::{Child, Command, ExitStatus, Stdio};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};
use std::{mem, thread};

use dupmill_common::error::{Error, Result};
use dupmill_common::files::cleanup;
use dupmill_common::threads::lock;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_encode};
use rustix::process::{Pid, Signal, kill_process_group};
use serde_json::json;

use super::error::{NO_RESULT, cannot_run, interrupted, task_error, tool_error};
use super::submission::{Backlog, Submission};

const TOOL: &str = "spark-submit";
const DRIVER: &str = include_str!("spark_driver.py");
/// Precedes `[stage, index, message]` in the log. The driver has the same constant.
const FAILURE_PREFIX: &str = "dupmill-task-failed:";
/// Spark retries tasks itself. A further application is only for tasks that were reopened.
const MAX_APPLICATIONS: u32 = 3;
const POLL: Duration = Duration::from_millis(20);
/// How long Spark gets to withdraw its application before it is killed.
const STOP_WAIT: Duration = Duration::from_secs(1);

/// Runs every unfinished task through `spark-submit`, whose output goes to the log folder.
pub fn run_on_spark(submission: &Submission) -> Result<()> {
    if asks_for_cluster_mode(submission.engine_args) {
        let message = "dupmill's driver runs on this machine; leave out --deploy-mode".to_owned();
        return Err(tool_error(TOOL, &message));
    }
    let application = Arc::new(Application::default());
    let _guard = cleanup::on_interrupt({
        let application = Arc::clone(&application);
        move || application.stop()
    });

    let mut backlogs = submission.backlogs()?;
    let mut applications = 0;
    while !backlogs.is_empty() {
        applications += 1;
        let log_path = submission.log_dir.join(format!("spark-{applications}.log"));
        let status = application.run(prepare(submission, &backlogs, &log_path)?)?;
        let log = Log::read(&log_path).map_err(Error::io("read", log_path.display()))?;

        let mut left = submission.backlogs()?;
        while status.success()
            && let Some(first) = left.first()
            && submission.result_appears(first.stage, first.tasks[0])?
        {
            left = submission.backlogs()?;
        }
        if let Some(first) = left.first()
            && (applications == MAX_APPLICATIONS || !was_reopened(first, &backlogs, &left, &log))
        {
            return Err(log.blame(&left, status, &log_path));
        }
        backlogs = left;
    }
    Ok(())
}

fn asks_for_cluster_mode(args: &[OsString]) -> bool {
    args.iter().any(|arg| arg == "--deploy-mode=cluster")
        || args.windows(2).any(|pair| pair == ["--deploy-mode", "cluster"])
}

/// Whether `first` holds a task that was done: one that was not submitted, or whose stage the
/// application had passed when a later one failed.
fn was_reopened(first: &Backlog, submitted: &[Backlog], left: &[Backlog], log: &Log) -> bool {
    let before = submitted.iter().find(|backlog| backlog.stage == first.stage);
    before.is_none_or(|before| first.tasks.iter().any(|task| !before.tasks.contains(task)))
        || left.iter().skip(1).any(|later| log.first_failure(later).is_some())
}

/// Writes the driver and its plan, and gives the command that runs them.
fn prepare(submission: &Submission, backlogs: &[Backlog], log_path: &Path) -> Result<Command> {
    // The user's text travels as arrays of bytes, out of reach of the JVM's and Python's locales.
    let plan = json!({
        "program": submission.program.as_os_str().as_encoded_bytes(),
        "job_dir": submission.job_dir.as_encoded_bytes(),
        "task_args": Vec::from_iter(submission.task_args.iter().map(|arg| arg.as_encoded_bytes())),
        "threads": submission.threads,
        "memory_mib": submission.memory_bytes.map(|bytes| bytes.div_ceil(1 << 20)),
        "stages": Vec::from_iter(backlogs.iter().map(|backlog| (backlog.stage, &backlog.tasks))),
    });
    let plan_path = submission.log_dir.join("plan.json");
    fs::write(&plan_path, plan.to_string()).map_err(Error::io("write", plan_path.display()))?;
    let driver = submission.log_dir.join("spark_driver.py");
    fs::write(&driver, DRIVER).map_err(Error::io("write", driver.display()))?;
    let driver = path::absolute(&driver).map_err(Error::io("write", driver.display()))?;
    let log = File::create(log_path).map_err(Error::io("write", log_path.display()))?;

    let mut command = Command::new(TOOL);
    command.arg("--deploy-mode=client").args(submission.engine_args).arg(file_url(&driver));
    command.stdin(Stdio::null());
    command.stdout(log.try_clone().map_err(Error::io("write", log_path.display()))?).stderr(log);
    Ok(command)
}

/// Spark takes a bare path for a URL too, and would misread `%`, `#` and `?` in it.
fn file_url(path: &Path) -> String {
    const ESCAPED: &AsciiSet =
        &NON_ALPHANUMERIC.remove(b'/').remove(b'.').remove(b'_').remove(b'-');
    format!("file://{}", percent_encode(path.as_os_str().as_encoded_bytes(), ESCAPED))
}

/// The `spark-submit` process. Shared with the signal thread.
#[derive(Default)]
struct Application(Mutex<State>);

#[derive(Default)]
enum State {
    #[default]
    Idle,
    /// The child leads a process group, which holds the driver's JVM and Python.
    Running(Child),
    Stopped,
}

impl Application {
    fn run(&self, mut command: Command) -> Result<ExitStatus> {
        let failed = |error| cannot_run(TOOL, &error);
        loop {
            let mut state = lock(&self.0);
            match &mut *state {
                State::Idle => {
                    *state = State::Running(command.process_group(0).spawn().map_err(failed)?);
                }
                State::Running(child) => {
                    if let Some(status) = child.try_wait().map_err(failed)? {
                        *state = State::Idle;
                        return Ok(status);
                    }
                }
                State::Stopped => return Err(interrupted()),
            }
            drop(state);
            thread::sleep(POLL);
        }
    }

    /// Ends the application, and with it its tasks, and refuses to run another.
    fn stop(&self) {
        let mut state = lock(&self.0);
        let State::Running(mut child) = mem::replace(&mut *state, State::Stopped) else { return };
        let group = Pid::from_child(&child);
        let _ = kill_process_group(group, Signal::TERM);
        let deadline = Instant::now() + STOP_WAIT;
        while matches!(child.try_wait(), Ok(None)) && Instant::now() < deadline {
            thread::sleep(POLL);
        }
        let _ = kill_process_group(group, Signal::KILL);
        let _ = child.wait();
    }
}

/// What matters in an application's output.
#[derive(Default)]
struct Log {
    /// The latest failure of each task, by stage and index.
    failures: HashMap<(String, usize), String>,
    /// The last line that heads an error or an exception.
    last_error: Option<String>,
}

impl Log {
    fn read(path: &Path) -> io::Result<Self> {
        let mut log = Self::default();
        for line in BufReader::new(File::open(path)?).split(b'\n') {
            log.note(&String::from_utf8_lossy(&line?));
        }
        Ok(log)
    }

    fn note(&mut self, line: &str) {
        if let Some((_, record)) = line.split_once(FAILURE_PREFIX)
            && let Some(Ok((stage, index, message))) =
                serde_json::Deserializer::from_str(record).into_iter().next()
        {
            self.failures.insert((stage, index), message);
        } else if is_headline(line) {
            self.last_error = Some(line.trim_start_matches([':', ' ']).chars().take(400).collect());
        }
    }

    fn first_failure(&self, backlog: &Backlog) -> Option<Error> {
        backlog.tasks.iter().find_map(|&index| {
            let message = self.failures.get(&(backlog.stage.to_owned(), index))?;
            Some(task_error(backlog.stage, index, message))
        })
    }

    /// The best account of why tasks are `left`, of which there is at least one.
    fn blame(&self, left: &[Backlog], status: ExitStatus, path: &Path) -> Error {
        if let Some(error) = left.iter().find_map(|backlog| self.first_failure(backlog)) {
            return error;
        }
        if status.success() {
            return task_error(left[0].stage, left[0].tasks[0], NO_RESULT);
        }
        let cause = self.last_error.clone().unwrap_or_else(|| status.to_string());
        tool_error(TOOL, &format!("{cause}; see {}", path.display()))
    }
}

/// Whether a line gives an error's name and text, as Java and Python print them. A log record,
/// which opens with its date, does not count: Spark logs harmless exceptions as it shuts down.
fn is_headline(line: &str) -> bool {
    !line.starts_with(|first: char| first.is_whitespace() || first.is_ascii_digit())
        && (line.contains("Error: ") || line.contains("Exception: "))
}

#[cfg(test)]
mod tests {
    use std::os::unix::process::ExitStatusExt;

    use super::*;

    fn log(lines: &[&str]) -> Log {
        let mut log = Log::default();
        lines.iter().for_each(|line| log.note(line));
        log
    }

    fn backlog(stage: &'static str, tasks: &[usize]) -> Backlog {
        Backlog { stage, tasks: tasks.to_vec() }
    }

    #[test]
    fn an_unfinished_task_is_blamed_before_spark() {
        let log = log(&[
            r#"RuntimeError: dupmill-task-failed:["map", 0, "passed later"]"#,
            r#"RuntimeError: dupmill-task-failed:["map", 2, "dupmill: disk\nfull"] and more"#,
            ": org.apache.spark.SparkException: Job aborted",
            "26/01/01 00:00:00 WARN Shutdown: java.io.IOException: closed",
        ]);
        let blame = |tasks| {
            log.blame(&[backlog("map", tasks)], ExitStatus::from_raw(256), Path::new("log"))
        };
        assert_eq!(blame(&[1, 2]).to_string(), "map task 2 failed: disk; full");
        assert_eq!(
            blame(&[1]).to_string(),
            "spark-submit failed: org.apache.spark.SparkException: Job aborted; see log"
        );
    }

    #[test]
    fn only_a_reopened_task_earns_another_application() {
        let submitted = [backlog("map", &[0, 1]), backlog("reduce", &[0])];
        let reopened = |map_task, failure: &str| {
            let left = [backlog("map", &[map_task]), backlog("reduce", &[0])];
            was_reopened(
                &left[0],
                &submitted,
                &left,
                &log(&[&format!("{FAILURE_PREFIX}{failure}")]),
            )
        };
        assert!(!reopened(1, r#"["map", 1, "bad input"]"#));
        assert!(reopened(1, r#"["reduce", 0, "damaged run"]"#));
        assert!(reopened(7, ""));
    }

    #[test]
    fn the_driver_prefixes_failures_as_the_log_expects() {
        assert!(DRIVER.contains(&format!("FAILURE_PREFIX = \"{FAILURE_PREFIX}\"")));
    }
}
