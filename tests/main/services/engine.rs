//! What every engine must do.

use std::os::unix::process::ExitStatusExt;
use std::process::Command;
use std::time::{Duration, Instant};
use std::{fs, thread};

use rustix::process::{Pid, Signal, kill_process};

use crate::sandbox::{Ran, Running, Sandbox};
use crate::staged::fault::inject;
use crate::staged::{lines, output};

/// A name that a shell, Slurm's patterns or Spark's URLs would take for more than a name.
const ODD: &str = "a b'c\"d $HOME %j %20;#";

/// Each of the three jobs loses a task of another stage, after it has written its file.
pub fn each_kind_survives_a_killed_task(engine: &str) {
    for (question, destination, victim) in
        [("dups", "-o", "map 5"), ("uniq", "--output-dir", "write 1"), ("count", "-o", "reduce 0")]
    {
        let job = Job::new(engine);
        let mut command = job.command(question, destination, engine);
        let step = if destination == "-o" { 2 } else { 3 };
        job.strike(inject(&mut command, step, Some(Signal::KILL)), victim);
        Ran::from(command.output().unwrap()).ok();
        assert!(job.victim().is_some(), "{victim} was not killed");
        job.assert_finished(question);
    }
}

/// It has stages of its own, and loses the task that decides.
pub fn near_duplicates_are_those_of_one_process(engine: &str) {
    let (job, question) = (Job::new(engine), "uniq --similar 0.8");
    let history = crate::similar::lines(crate::similar::texts::histories(8, 1));
    job.sandbox.write(&format!("{ODD}/in"), &history.as_bytes()[..20_000]);
    let mut command = job.command(question, "-o", engine);
    job.strike(inject(&mut command, 2, Some(Signal::KILL)), "decide 0");
    Ran::from(command.output().unwrap()).ok();
    assert!(job.victim().is_some(), "it was not killed");
    job.assert_finished(question);
}

pub fn a_failing_task_is_named_with_its_error(engine: &str) {
    let job = Job::new(engine);
    job.sandbox.write(&format!("{ODD}/in"), lines(1500) + &"x".repeat(3000));
    let ran = job.command("dups --max-line 1K", "-o", engine).output().unwrap();
    let ran = Ran::from(ran);
    assert!(ran.stderr.contains("--max-line") && ran.stderr.contains(ODD), "{ran:?}");
    ran.fails("map task 1 failed: ");
    assert_eq!(output(&job.sandbox, &format!("{ODD}/out")), None);
}

pub fn a_signal_cancels_the_tasks_and_keeps_the_finished_ones(engine: &str, signal: Signal) {
    let job = Job::new(engine);
    let mut command = job.command("count", "-o", engine);
    job.strike(inject(&mut command, 1, None), "reduce 0");
    let mut submitter = Running(command.spawn().unwrap());
    await_that("the task starts", || {
        assert_eq!(submitter.0.try_wait().unwrap(), None);
        job.victim().is_some()
    });
    kill_process(Pid::from_child(&submitter.0), signal).unwrap();
    assert_eq!(submitter.0.wait().unwrap().signal(), Some(signal.as_raw()));
    let state = format!("/proc/{}/stat", job.victim().unwrap());
    let is_alive = || fs::read_to_string(&state).is_ok_and(|state| !state.contains(") Z "));
    await_that("the task ends", || !is_alive());

    let resumed = Ran::from(job.command("count -v", "-o", "local").output().unwrap());
    assert!(resumed.stderr.contains("reduce task 0 starts"), "{resumed:?}");
    assert!(!resumed.stderr.lines().any(|it| it.contains("map task") && it.ends_with("starts")));
    job.assert_finished("count");
}

/// A job of six map tasks, which is more than an array holds, with all its files under [`ODD`].
struct Job {
    sandbox: Sandbox,
}

impl Job {
    fn new(engine: &str) -> Self {
        let sandbox = super::sandbox(engine);
        sandbox.write(&format!("{ODD}/in"), lines(6 * 1024));
        Self { sandbox }
    }

    fn command(&self, question: &str, destination: &str, engine: &str) -> Command {
        let options = format!("{question} --engine {engine} --split-size 10K -S 128M -j 1");
        let mut command = self.sandbox.command(&options);
        command.args([&format!("{ODD}/in"), "--job-dir", &format!("{ODD}/job"), "-T", ODD]);
        command.args([destination, &format!("{ODD}/out")]);
        command
    }

    /// Narrows an injected fault to the first is attempt at `task`.
    fn strike(&self, command: &mut Command, task: &str) {
        command.env("FAULT_COMMAND", format!("/job {task} "));
        command.env("FAULT_MARK", self.sandbox.path("victim"));
    }

    fn victim(&self) -> Option<u32> {
        fs::read_to_string(self.sandbox.path("victim")).ok()?.strip_suffix('\n')?.parse().ok()
    }

    #[track_caller]
    fn assert_finished(&self, question: &str) {
        let local = self.sandbox.command(question).arg(format!("{ODD}/in")).output().unwrap();
        assert!(output(&self.sandbox, &format!("{ODD}/out")) == Some(Ran::from(local).ok()));
        assert_eq!(self.sandbox.names(&format!("{ODD}/job")), ["plan.json", "report.json"]);
    }
}

/// Waits for something in a process that is not a child. The limit only keeps a failure finite.
fn await_that(event: &str, mut has_happened: impl FnMut() -> bool) {
    let limit = Instant::now() + Duration::from_secs(300);
    while !has_happened() {
        assert!(Instant::now() < limit, "it never happens that {event}");
        thread::sleep(Duration::from_millis(50));
    }
}
