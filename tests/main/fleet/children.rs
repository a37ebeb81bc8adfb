//! The workers that `--workers` starts.

use std::io::Write;

use rustix::process::Signal;

use super::rig::{Job, KEYS, assert_exact, eventually, prepare, reported, signal};
use crate::sandbox::Sandbox;

/// A job that has enlisted two children, and waits for its standard input.
fn waiting_job(sandbox: &Sandbox, arguments: &str) -> (Job, Vec<u32>) {
    let job = Job::start(sandbox, &format!("uniq -v --workers 2 -S 96M {arguments}"));
    job.log.wait_for("a round of");
    let processes = std::fs::read_dir("/proc").unwrap();
    let ids = processes.filter_map(|entry| entry.ok()?.file_name().to_str()?.parse().ok());
    let parent = Some(job.id().to_string());
    let children: Vec<u32> = ids.filter(|&id| status(id, "PPid:") == parent).collect();
    assert_eq!(children.len(), 2);
    (job, children)
}

fn status(process: u32, field: &str) -> Option<String> {
    let status = std::fs::read_to_string(format!("/proc/{process}/status")).ok()?;
    status.lines().find_map(|line| Some(line.strip_prefix(field)?.trim().into()))
}

fn is_gone(process: u32) -> bool {
    status(process, "State:").is_none_or(|state| state.starts_with('Z'))
}

#[test]
fn children_die_with_their_parent_however_it_ends() {
    for blow in [Signal::KILL, Signal::TERM, Signal::INT] {
        let sandbox = prepare(KEYS);
        let (mut job, children) = waiting_job(&sandbox, "-o out");
        job.stdin().write_all(&sandbox.read("in")).unwrap();
        signal(job.id(), blow);
        assert_eq!(job.process.0.wait().unwrap().code(), None);
        eventually("the children are gone", || children.iter().all(|&child| is_gone(child)));
        assert_eq!(sandbox.read("out"), b"old");
        assert_eq!(sandbox.temp.path().read_dir().unwrap().count(), 0);
    }
}

#[test]
fn children_serve_nobody_but_their_parent() {
    let sandbox = prepare(KEYS);
    sandbox.run("secret key").ok();
    let (mut job, _) = waiting_job(&sandbox, "");
    let log = job.log.text();
    let (_, child) = log.lines().find_map(|line| line.split_once("asking for worker ")).unwrap();
    sandbox.run(&format!("uniq in --connect {child}")).fails("it has a secret");
    sandbox.run(&format!("uniq in --connect {child} --secret-file key")).fails("different secret");
    job.stdin().write_all(&sandbox.read("in")).unwrap();
    assert_exact(&job.finish_unlogged().ok(), KEYS);
}

#[test]
fn a_job_that_was_suspended_for_longer_than_the_timeout_goes_on_with_its_children() {
    let sandbox = prepare(KEYS);
    let (mut job, _) = waiting_job(&sandbox, "--worker-timeout 2");
    signal(job.id(), Signal::STOP);
    // The length of the pause is what is tested.
    std::thread::sleep(std::time::Duration::from_secs(3));
    signal(job.id(), Signal::CONT);
    let _ = job.stdin().write_all(&sandbox.read("in"));
    assert_exact(&job.finish_unlogged().ok(), KEYS);
}

#[test]
fn sixteen_workers_give_the_same_bytes_as_one_and_as_none() {
    let sandbox = prepare(KEYS);
    for job in ["dups -c", "uniq", "count"] {
        let expected = sandbox.run(&format!("{job} in")).ok();
        for workers in [1, 16] {
            let ran = sandbox.run(&format!("{job} in --workers {workers} -S 544M --report report"));
            assert!(ran.ok() == expected, "{job} on {workers}");
            assert_eq!(reported(&sandbox, "lost"), vec![false; workers]);
        }
    }
}

#[test]
fn too_little_memory_for_the_children_is_refused_with_the_size_needed() {
    prepare(1).run("uniq in --workers 3 -S 100M").fails("128M");
}
