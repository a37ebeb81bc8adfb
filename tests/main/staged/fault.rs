//! Kills or holds a command at a chosen step, by means of `fault.c`.

use std::io;
use std::os::unix::process::ExitStatusExt;
use std::path::PathBuf;
use std::process::Command;
use std::sync::LazyLock;

use rustix::process::{Pid, Signal, WaitId, WaitIdOptions, kill_process, waitid};

use crate::sandbox::{Ran, Running, preloadable};

static LIBRARY: LazyLock<PathBuf> = LazyLock::new(|| preloadable("staged/fault.c"));

/// Has `command`, and what it starts, raise `signal` before step `step`, or without one hang there.
pub fn inject(command: &mut Command, step: usize, signal: Option<Signal>) -> &mut Command {
    command.env("LD_PRELOAD", &*LIBRARY).env("FAULT_STEP", step.to_string());
    command.env("FAULT_SIGNAL", signal.map_or(0, Signal::as_raw).to_string())
}

/// Kills `command` before step `step`. Returns false if it succeeded in fewer.
pub fn kill_at(step: usize, mut command: Command) -> bool {
    let output = inject(&mut command, step, Some(Signal::KILL)).output().unwrap();
    let was_killed = output.status.signal() == Some(Signal::KILL.as_raw());
    if !was_killed {
        assert!(step > 1, "no step was seen: {output:?}");
        Ran::from(output).ok();
    }
    was_killed
}

/// A command that stands still.
pub struct Held(Running);

impl Held {
    /// Stops `command` before step `step`, unless it ends in fewer.
    pub fn at(step: usize, mut command: Command) -> Option<Self> {
        let process = Running(inject(&mut command, step, Some(Signal::STOP)).spawn().unwrap());
        let events = WaitIdOptions::STOPPED | WaitIdOptions::EXITED | WaitIdOptions::NOWAIT;
        let event = waitid(WaitId::Pid(Pid::from_child(&process.0)), events).unwrap().unwrap();
        assert!(event.stopped() || step > 1, "no step was seen");
        event.stopped().then_some(Self(process))
    }

    /// Lets it go on to its end.
    pub fn release(mut self) -> Ran {
        let child = &mut self.0.0;
        kill_process(Pid::from_child(child), Signal::CONT).unwrap();
        let stderr = io::read_to_string(child.stderr.take().unwrap()).unwrap();
        Ran { status: child.wait().unwrap().code(), stdout: Vec::new(), stderr }
    }
}
