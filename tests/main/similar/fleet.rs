//! A fleet gives the answer of one process, whichever stage it loses a worker in.

use rustix::process::Signal;

use super::lines;
use super::texts::{LATIN, families, histories};
use crate::fleet::proxy::Direction::{FromWorker, ToWorker};
use crate::fleet::proxy::{Proxy, Verdict};
use crate::fleet::rig::{Job, Service, addresses, side_by_side, signal};
use crate::sandbox::Sandbox;

const JOB: &str = "uniq --similar 0.8 in -o out --audit audit";

fn prepare() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write("in", lines([families(1, 150, 200, LATIN), histories(2, 2)].concat()));
    sandbox
}

/// The output and the audit, which it removes.
fn take_answer(sandbox: &Sandbox) -> [Vec<u8>; 2] {
    ["out", "audit"].map(|name| {
        let bytes = sandbox.read(name);
        std::fs::remove_file(sandbox.path(name)).unwrap();
        bytes
    })
}

#[test]
fn children_and_listening_workers_give_the_output_and_audit_of_one_process() {
    let sandbox = prepare();
    sandbox.run(JOB).ok();
    let answer = take_answer(&sandbox);
    assert!(str::from_utf8(&answer[1]).unwrap().matches("similarity").count() > 100);
    let workers: [_; 3] = Service::several(&sandbox, "-S 32M");
    for fleet in ["--workers 2".into(), format!("--connect {}", addresses(&workers))] {
        sandbox.run(&format!("{JOB} {fleet}")).ok();
        assert!(take_answer(&sandbox) == answer, "{fleet}");
    }
}

#[test]
#[ignore = "slow"]
fn a_worker_killed_in_any_stage_changes_nothing_in_the_answer() {
    let sandbox = prepare();
    sandbox.run(JOB).ok();
    let answer = take_answer(&sandbox);
    let [first, other] = Service::several(&sandbox, "");
    let proxy = Proxy::open(&first.address);
    sandbox.run(&format!("{JOB} --connect {},{}", proxy.address, other.address)).ok();

    // The first worker has a part in every stage. Its share varies a little with the job's hash.
    let moments = [ToWorker, FromWorker].map(|direction| {
        let bytes = proxy.passed(direction).len();
        [5, 25, 45, 60, 75].map(|percent| (direction, bytes * percent / 100))
    });
    side_by_side(moments.as_flattened(), |&(direction, bytes)| {
        let sandbox = prepare();
        let [victim, survivor] = Service::several(&sandbox, "");
        let proxy = Proxy::stopping(&victim.address, direction, bytes);
        let job = Job::start(
            &sandbox,
            &format!("{JOB} --connect {},{}", proxy.address, survivor.address),
        );
        proxy.wait_until_stopped();
        signal(victim.id(), Signal::KILL);
        proxy.decide(Verdict::Close);
        job.finish().warns(&format!("lost worker {}", proxy.address));
        assert!(take_answer(&sandbox) == answer);
    });
}
