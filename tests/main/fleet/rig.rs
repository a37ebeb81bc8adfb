//! Processes whose logs can be waited on, and an input whose answer is known.

use std::io::{BufRead, BufReader, Read};
use std::process::{Child, ChildStdin, Command, Stdio};
use std::sync::{Arc, Condvar, Mutex};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use rustix::process::{Pid, Signal, kill_process};
use serde_json::Value;

use crate::sandbox::{Ran, Running, Sandbox, Worker};

/// Only turns a hang into a failure; no test passes because this much time went by.
pub const PATIENCE: Duration = Duration::from_secs(120);
/// The distinct lines of [`prepare`]'s usual input.
pub const KEYS: usize = 40_000;
/// What every line of that input starts with.
pub const LINE_START: &str = "a-line-of-the-input-";

/// A sandbox with the file `in`: `keys` lines, and every third of them again. `out` holds `old`.
pub fn prepare(keys: usize) -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write("in", lines((0..keys).chain((0..keys).step_by(3))));
    sandbox.write("out", "old");
    sandbox
}

/// The input's lines of these numbers.
pub fn lines(numbers: impl Iterator<Item = usize>) -> String {
    numbers.map(|number| format!("{LINE_START}{number:012}\n")).collect()
}

/// `output` is what `uniq` makes of [`prepare`]'s input.
#[track_caller]
pub fn assert_exact(output: &[u8], keys: usize) {
    assert!(output == lines(0..keys).as_bytes(), "a wrong answer of {} bytes", output.len());
}

/// One field of each worker in the report `report`.
pub fn reported(sandbox: &Sandbox, field: &str) -> Vec<Value> {
    let report: Value = serde_json::from_slice(&sandbox.read("report")).unwrap();
    report["workers"].as_array().unwrap().iter().map(|worker| worker[field].clone()).collect()
}

/// Waits for a state that no event announces.
#[track_caller]
pub fn eventually(what: &str, mut holds: impl FnMut() -> bool) {
    let started = Instant::now();
    while !holds() {
        assert!(started.elapsed() < PATIENCE, "it never came true that {what}");
        thread::sleep(Duration::from_millis(5));
    }
}

/// Runs all cases at once, each on a thread named after it, since they mostly wait.
pub fn side_by_side<T: std::fmt::Debug + Sync>(cases: &[T], check: impl Fn(&T) + Sync) {
    thread::scope(|scope| {
        for case in cases {
            let thread = thread::Builder::new().name(format!("{case:?}"));
            thread.spawn_scoped(scope, || check(case)).unwrap();
        }
    });
}

pub fn signal(process: u32, signal: Signal) {
    kill_process(Pid::from_raw(process as i32).unwrap(), signal).unwrap();
}

/// A process's standard error, read as it comes.
pub struct Log {
    /// The text so far, and whether that is all.
    state: Arc<(Mutex<(String, bool)>, Condvar)>,
}

impl Log {
    pub fn follow(child: &mut Child) -> Self {
        let state = Arc::<(Mutex<(String, bool)>, Condvar)>::default();
        let (stderr, shared) = (child.stderr.take().unwrap(), Arc::clone(&state));
        thread::spawn(move || {
            let (text, changed) = &*shared;
            for line in BufReader::new(stderr).lines() {
                text.lock().unwrap().0 += &(line.unwrap() + "\n");
                changed.notify_all();
            }
            text.lock().unwrap().1 = true;
            changed.notify_all();
        });
        Self { state }
    }

    #[track_caller]
    pub fn wait_for(&self, words: &str) {
        self.wait_for_times(words, 1);
    }

    #[track_caller]
    pub fn wait_for_times(&self, words: &str, times: usize) {
        let holds = |text: &str| text.matches(words).count() >= times;
        let text = self.text_when(holds);
        assert!(holds(&text), "not {times} of {words:?} in:\n{text}");
    }

    pub fn text(&self) -> String {
        self.text_when(|_| true)
    }

    fn text_when(&self, holds: impl Fn(&str) -> bool) -> String {
        let (text, changed) = &*self.state;
        let waiting = |(text, ended): &mut (String, bool)| !*ended && !holds(text);
        changed.wait_timeout_while(text.lock().unwrap(), PATIENCE, waiting).unwrap().0.0.clone()
    }
}

/// A worker, and its log.
pub struct Service {
    pub address: String,
    pub log: Log,
    pub process: Running,
}

impl Service {
    pub fn new(sandbox: &Sandbox, arguments: &str) -> Self {
        sandbox.worker(arguments).into()
    }

    pub fn several<const N: usize>(sandbox: &Sandbox, arguments: &str) -> [Self; N] {
        std::array::from_fn(|_| Self::new(sandbox, arguments))
    }

    pub fn id(&self) -> u32 {
        self.process.0.id()
    }

    /// It takes a job on [`prepare`]'s usual input alone, and gets it right.
    #[track_caller]
    pub fn assert_serves(&self, sandbox: &Sandbox) {
        assert_exact(&sandbox.run(&format!("uniq in --connect {}", self.address)).ok(), KEYS);
    }
}

impl From<Worker> for Service {
    fn from(Worker { mut process, address }: Worker) -> Self {
        Self { address, log: Log::follow(&mut process.0), process }
    }
}

/// The value of `--connect` that names `services`.
pub fn addresses<'a>(services: impl IntoIterator<Item = &'a Service>) -> String {
    services.into_iter().map(|service| &*service.address).collect::<Vec<_>>().join(",")
}

/// A coordinator that runs while the test acts.
pub struct Job {
    pub log: Log,
    pub process: Running,
    stdout: JoinHandle<Vec<u8>>,
}

impl Job {
    pub fn start(sandbox: &Sandbox, arguments: &str) -> Self {
        Self::spawn(sandbox.command(arguments))
    }

    pub fn spawn(mut command: Command) -> Self {
        let mut child = command.stdin(Stdio::piped()).spawn().unwrap();
        let mut pipe = child.stdout.take().unwrap();
        let stdout = thread::spawn(move || {
            let mut bytes = Vec::new();
            pipe.read_to_end(&mut bytes).unwrap();
            bytes
        });
        Self { log: Log::follow(&mut child), process: Running(child), stdout }
    }

    pub fn id(&self) -> u32 {
        self.process.0.id()
    }

    pub fn stdin(&mut self) -> &mut ChildStdin {
        self.process.0.stdin.as_mut().unwrap()
    }

    /// Ends its standard input, and waits for it.
    #[track_caller]
    pub fn finish(mut self) -> Ran {
        drop(self.process.0.stdin.take());
        let stderr = self.log.text_when(|_| false);
        assert!(self.log.state.0.lock().unwrap().1, "it hangs, after saying:\n{stderr}");
        let status = self.process.0.wait().unwrap().code();
        Ran { status, stdout: self.stdout.join().unwrap(), stderr }
    }

    /// The same for a job under `-v`, without its log lines.
    #[track_caller]
    pub fn finish_unlogged(self) -> Ran {
        let ran = self.finish();
        let messages = ran.stderr.split_inclusive('\n').filter(|line| !line.contains(" INFO "));
        Ran { stderr: messages.collect(), ..ran }
    }
}
