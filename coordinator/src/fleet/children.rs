//! The workers of `--workers`: child processes that serve only their parent, and die with it.
//!
//! A child reads a fresh secret from its standard input, and exits when that pipe closes, which the
//! kernel sees to however the parent ends.

use std::io::{self, BufRead, BufReader, Write};
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use dupmill_common::error::{Error, Result};
use dupmill_common::files::cleanup::{self, Guard};
use dupmill_common::memory::{Resources, peak_memory_bytes};
use dupmill_common::size::KIB;
use dupmill_common::threads::lock;
use dupmill_worker::wire::secret::Secret;

use super::options::Address;
use crate::options::program;

/// The hidden flag of `dupmill worker` that makes it such a child.
pub const PARENT_FLAG: &str = "serve-parent";

const DEATH_WAIT: Duration = Duration::from_secs(10);

/// Running children. Dropping them, or a signal, kills them.
pub struct Children {
    processes: Arc<Mutex<Vec<Child>>>,
    _killer: Guard,
}

impl Children {
    /// Starts `count` of them, each with the memory of `resources`, and a share of their threads.
    pub fn start(
        count: usize,
        resources: &Resources,
    ) -> Result<(Self, Vec<Address>, Option<Secret>)> {
        let processes = Arc::new(Mutex::new(Vec::new()));
        let doomed = Arc::clone(&processes);
        let children = Self { processes, _killer: cleanup::on_interrupt(move || kill(&doomed)) };
        let program = program()?;
        let mut command = Command::new(&program);
        command.args(["worker", "--listen=127.0.0.1:0", &format!("--{PARENT_FLAG}")]);
        command.arg(format!("--memory={}K", resources.memory_bytes / KIB));
        command.arg(format!("--threads={}", resources.threads.div_ceil(count)));
        command.arg("--temp-dir").arg(Path::new(".").join(resources.temp_dir.path()));
        // In a group of its own, so that Ctrl-C reaches the parent alone.
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).process_group(0);
        let secret = Secret::generate_text();
        let addresses =
            (0..count).map(|_| children.add(&mut command, &secret)).collect::<io::Result<_>>();
        let addresses = addresses.map_err(Error::io("start a worker from", program.display()))?;
        Ok((children, addresses, Secret::new(secret.as_bytes())))
    }

    /// The sum of their peaks of resident memory.
    pub fn peak_memory_bytes(&self) -> u64 {
        lock(&self.processes).iter().map(|child| peak_memory_bytes(child.id())).sum()
    }

    fn add(&self, command: &mut Command, secret: &str) -> io::Result<Address> {
        let mut processes = lock(&self.processes);
        let child = processes.push_mut(command.spawn()?);
        // A child that has ended already is found out below.
        let _ = child.stdin.as_mut().expect("it is piped").write_all(secret.as_bytes());
        let mut output = BufReader::new(child.stdout.take().expect("it is piped"));
        drop(processes);
        let mut line = String::new();
        output.read_line(&mut line)?;
        match line.trim_end().strip_prefix("listening on ") {
            Some(name) => Ok(Address { name: name.into(), weight: 1.0 }),
            None => Err(io::Error::other("the worker exited before it was ready")),
        }
    }
}

impl Drop for Children {
    fn drop(&mut self) {
        kill(&self.processes);
    }
}

fn kill(processes: &Mutex<Vec<Child>>) {
    let mut processes = std::mem::take(&mut *lock(processes));
    // Either call fails only for a child that is gone already.
    processes.iter_mut().for_each(|child| drop(child.kill()));
    // A child that is stuck on its disk may not die before the disk answers.
    let deadline = Instant::now() + DEATH_WAIT;
    for child in &mut processes {
        while matches!(child.try_wait(), Ok(None)) && Instant::now() < deadline {
            std::thread::sleep(Duration::from_micros(200));
        }
    }
}
