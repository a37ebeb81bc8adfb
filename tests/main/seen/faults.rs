//! Kills, failing calls, lost outputs and damage. None may lose a record, or give a wrong answer.

use std::collections::BTreeSet;
use std::io::{BufRead, BufReader, Read};
use std::ops::Range;
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;

use super::{info, night};
use crate::failing_calls::fail_step;
use crate::fleet::rig::{Job, eventually};
use crate::sandbox::{Ran, Running, Sandbox};
use crate::staged::fault::kill_at;

fn lines(numbers: Range<usize>) -> String {
    numbers.map(|number| format!("line {number}\n")).collect()
}

/// A sandbox with `in`, of which `new` is to be printed. If it `has_store`, the next run merges that.
fn prepared(has_store: bool) -> (Sandbox, String) {
    let sandbox = Sandbox::in_memory();
    if has_store {
        night(&sandbox, "", &lines(0..300));
    }
    sandbox.write("in", lines(200..500));
    (sandbox, lines(if has_store { 300..500 } else { 200..500 }))
}

/// Each job, with whether it finds a store. All write `out`.
const JOBS: [(&str, bool); 4] = [
    ("exec dupmill uniq in --seen store -o out --report report", true),
    ("exec dupmill uniq in --seen store -o out", false),
    ("exec dupmill uniq in --seen store > out", true),
    ("exec dupmill uniq in --seen store --stream > out", true),
];

/// Checks that the store opens, and has learnt the `new` lines only if they are in `out`. Returns whether it has.
#[track_caller]
fn assert_nothing_is_lost(sandbox: &Sandbox, new: &str) -> bool {
    let again = sandbox.run("uniq in --seen store").text();
    assert!(again == new || (again.is_empty() && sandbox.read("out") == new.as_bytes()));
    assert_eq!(info(sandbox)["keys"], if new.starts_with("line 300") { 500 } else { 300 });
    assert_eq!(sandbox.names("store").len(), 3, "what was left over has gone");
    again.is_empty()
}

#[test]
fn a_kill_at_any_step_loses_no_record() {
    for (job, has_store) in JOBS {
        for step in 1.. {
            let (sandbox, new) = prepared(has_store);
            let mut command = sandbox.program("bash");
            command.args(["-c", job]);
            let was_killed = kill_at(step, command);
            let is_committed = assert_nothing_is_lost(&sandbox, &new);
            if !was_killed {
                assert!(is_committed && step > 5);
                break;
            }
        }
    }
}

/// Every sync is among the calls, so nothing is committed that rests on one which has not been made.
#[test]
#[ignore = "slow"]
fn a_run_commits_exactly_if_it_succeeds_whichever_call_fails() {
    for (job, has_store) in JOBS {
        for step in 1.. {
            let (sandbox, new) = prepared(has_store);
            let (arguments, redirected) =
                job.split_once(" > ").map_or((job, false), |(job, _)| (job, true));
            let mut command = sandbox.command(arguments.strip_prefix("exec dupmill").unwrap());
            if redirected {
                command.stdout(std::fs::File::create(sandbox.path("out")).unwrap());
            }
            fail_step(&mut command, step, &sandbox.temp.path().join("proof"));
            let ran = Ran::from(command.output().unwrap());
            let is_committed = assert_nothing_is_lost(&sandbox, &new);
            assert_eq!(
                ran.status,
                Some(if is_committed { 0 } else { 2 }),
                "{job}, step {step}: {ran:?}"
            );
            if !sandbox.temp.path().join("proof").exists() {
                assert!(is_committed && step > 10);
                break;
            }
        }
    }
}

#[test]
fn an_output_that_is_not_delivered_commits_nothing() {
    let gone = "not added to the seen store";
    for (rest, words) in [
        ("> /dev/full", "No space left"),
        ("--stream > /dev/full", "No space left"),
        ("| true", gone),
        ("--stream | read", gone),
        ("-o /dev/stdout | read", gone),
    ] {
        let (sandbox, new) = prepared(true);
        sandbox
            .shell(&format!("dupmill uniq in --seen store {rest}; exit ${{PIPESTATUS[0]}}"))
            .fails(words);
        assert!(!assert_nothing_is_lost(&sandbox, &new));
    }
}

/// All cases run at once, since each has to wait for the warning.
#[test]
fn output_that_waits_in_a_pipe_or_socket_is_remembered_only_once_it_is_read() {
    let start = |mode: &str, is_socket: bool| {
        let (sandbox, new) = prepared(true);
        let (reader, writer): (OwnedFd, OwnedFd) = match is_socket {
            true => UnixStream::pair().map(|(reader, writer)| (reader.into(), writer.into())),
            false => std::io::pipe().map(|(reader, writer)| (reader.into(), writer.into())),
        }
        .unwrap();
        let job = sandbox.command(&format!("uniq in --seen store {mode}")).stdout(writer).spawn();
        (sandbox, new, std::fs::File::from(reader), Running(job.unwrap()))
    };
    let ways = [("", false), ("", true), ("--stream", false), ("-o /dev/stdout", false)];
    let jobs = [false, true]
        .map(|is_read| ways.map(|(mode, is_socket)| (is_read, start(mode, is_socket))));
    for (is_read, (sandbox, new, mut reader, mut job)) in jobs.into_iter().flatten() {
        let mut warning = String::new();
        BufReader::new(job.0.stderr.as_mut().unwrap()).read_line(&mut warning).unwrap();
        assert!(warning.contains("waiting until the output has been read"), "{warning}");
        if is_read {
            let mut printed = Vec::new();
            reader.read_to_end(&mut printed).unwrap();
            sandbox.write("out", printed);
        }
        drop(reader);
        assert_eq!(job.0.wait().unwrap().code(), Some(if is_read { 0 } else { 2 }));
        assert_eq!(assert_nothing_is_lost(&sandbox, &new), is_read);
    }
}

#[test]
fn without_room_for_its_run_a_job_fails_and_without_room_to_merge_it_warns() {
    let (sandbox, new) = prepared(true);
    sandbox.shell("ulimit -f 2; dupmill uniq in --seen store -o /dev/null").fails("store/keys-");
    let printed =
        sandbox.shell("ulimit -f 7; dupmill uniq in --seen store").warns("were not merged");
    assert_eq!((printed, &info(&sandbox)["files"]), (new.into(), &2.into()));
    assert_eq!(night(&sandbox, "", &lines(0..501)), "line 500\n");
    assert_eq!(info(&sandbox)["files"], 1);
}

#[test]
fn a_busy_store_is_refused_and_can_be_looked_at() {
    let sandbox = Sandbox::new();
    let first = Job::start(&sandbox, "uniq --seen store");
    eventually("it has a store", || sandbox.path("store/manifest.json").exists());
    sandbox.pipe("uniq --seen store", "a\n").fails("is busy");
    assert_eq!(info(&sandbox)["keys"], 0);
    first.finish().ok();
    assert_eq!(night(&sandbox, "", "a\n"), "a\n");
}

#[test]
fn damage_anywhere_is_an_error_that_names_the_file() {
    let (sandbox, _) = prepared(true);
    sandbox.write("in", lines(0..300));
    let mut checked = BTreeSet::new();
    for name in sandbox.names("store").into_iter().filter(|name| name != "lock") {
        let path = format!("store/{name}");
        let whole = sandbox.read(&path);
        // The last byte of a manifest is a line end, which is no part of it.
        let flipped = (0..whole.len() - 1).step_by(whole.len() / 60).map(|at| {
            let mut bytes = whole.clone();
            bytes[at] ^= 0x10;
            bytes
        });
        let others =
            [Vec::new(), whole[..whole.len() / 2].into(), vec![0; whole.len()], whole.repeat(2)];
        for bytes in flipped.chain(others).map(Some).chain([None]) {
            match bytes {
                Some(bytes) => sandbox.write(&path, bytes),
                None => std::fs::remove_file(sandbox.path(&path)).unwrap(),
            }
            for command in
                ["uniq in --seen store", "uniq in --seen store --stream", "seen info store"]
            {
                let ran = sandbox.run(command);
                assert_eq!(ran.stdout, b"");
                ran.fails(&path);
            }
        }
        sandbox.write(&path, whole);
        checked.insert(name);
    }
    assert_eq!((checked.len(), sandbox.run("uniq in --seen store").text()), (2, String::new()));
}
