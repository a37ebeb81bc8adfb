//! Jobs that are told to stop.

use std::io::{Read, Write};
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::Stdio;

use rustix::process::{Pid, Signal, kill_process, kill_process_group};

use super::{assert_no_temp_files, numbers, with};
use crate::sandbox::{Ran, Running};

#[test]
fn a_signal_leaves_no_child_no_temp_file_and_no_partial_output() {
    // More than fits in memory, so that the job is in the middle of spilling.
    let text = numbers(0..300_000, 100);
    for (signal, arguments) in [
        (Signal::INT, "-S 32M -o out --removed rest"),
        (Signal::TERM, "-S 32M --output-dir parts"),
        (Signal::HUP, "-S 32M --output-dir parts"),
        (Signal::TERM, "-S 64M --workers 1 -o out"),
        (Signal::KILL, "-S 96M --workers 2 -o out"),
    ] {
        let sandbox = with(&[("out", b"old\n")]);
        let mut command = sandbox.command(&format!("uniq {arguments}"));
        let mut job = Running(command.stdin(Stdio::piped()).spawn().unwrap());
        let mut stdin = job.0.stdin.take().unwrap();
        stdin.write_all(text.as_bytes()).unwrap();
        let children = children(job.0.id());
        assert_eq!(
            children.is_empty(),
            !arguments.contains("--workers") || !cfg!(target_os = "linux")
        );

        kill_process(Pid::from_child(&job.0), signal).unwrap();
        assert_eq!(job.0.wait().unwrap().signal(), Some(signal.as_raw()), "{arguments}");
        children.into_iter().for_each(await_end);
        let mut messages = String::new();
        job.0.stderr.take().unwrap().read_to_string(&mut messages).unwrap();
        assert_eq!(messages, "");
        assert_eq!((sandbox.names(""), sandbox.read("out")), (vec!["out".into()], b"old\n".into()));
        assert_no_temp_files(&sandbox);
    }
}

#[test]
fn a_signal_that_the_job_was_started_to_ignore_is_ignored() {
    for (signal, name) in [(Signal::INT, "INT"), (Signal::HUP, "HUP")] {
        for mode in ["", "--workers 1"] {
            let (sandbox, text) = (with(&[]), numbers(0..100_000, 10));
            let mut command = sandbox.program("bash");
            command.args(["-c", &format!("trap '' {name}; exec dupmill uniq -o out {mode}")]);
            let mut job = command.process_group(0).stdin(Stdio::piped()).spawn().unwrap();
            // That is more than a pipe holds, so the job is reading by now.
            job.stdin.as_mut().unwrap().write_all(text.as_bytes()).unwrap();
            kill_process_group(Pid::from_child(&job), signal).unwrap();
            job.stdin.as_mut().unwrap().write_all(text.as_bytes()).unwrap();
            Ran::from(job.wait_with_output().unwrap()).ok();
            assert!(sandbox.read("out") == text.as_bytes());
        }
    }
}

/// The state and the parent of a process, if it exists.
fn status(process: u32) -> Option<(char, u32)> {
    let text = std::fs::read_to_string(format!("/proc/{process}/stat")).ok()?;
    let mut fields = text.rsplit_once(") ")?.1.split(' ');
    Some((fields.next()?.parse().ok()?, fields.next()?.parse().ok()?))
}

fn children(parent: u32) -> Vec<u32> {
    let entries = std::fs::read_dir("/proc").into_iter().flatten().flatten();
    let processes = entries.filter_map(|entry| entry.file_name().to_str()?.parse().ok());
    processes.filter(|&process| status(process).is_some_and(|(_, of)| of == parent)).collect()
}

/// An orphan cannot be waited for, so this polls; the bound only keeps a failure from hanging.
fn await_end(process: u32) {
    for _ in 0..6000 {
        if status(process).is_none_or(|(state, _)| state == 'Z') {
            return;
        }
        std::thread::sleep(std::time::Duration::from_millis(10));
    }
    panic!("the child {process} outlived its parent");
}

#[test]
fn a_closed_pipe_ends_the_job_quietly() {
    let sandbox = with(&[("in", numbers(0..100_000, 10).repeat(2).as_bytes())]);
    let head = |job: &str| {
        sandbox.shell(&format!("dupmill {job} in | head -1 > first; exit ${{PIPESTATUS[0]}}"))
    };
    for job in ["uniq", "uniq -k 1", "dups --order any", "dups --order any --workers 2"] {
        head(job).ok();
        assert_eq!(sandbox.read("first").len(), 11, "{job}");
    }
    let checked = head("dups --check");
    assert_eq!((checked.status, &*checked.stderr), (Some(1), ""));
    head("uniq --removed rest").fails("standard output");
    assert_eq!(sandbox.names(""), ["first", "in"]);
}
