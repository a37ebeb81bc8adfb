//! A worker from job to job: its queue, its log, what it frees, and how it stops.

use std::io::Write;

use dupmill_common::size::Size;
use rustix::process::Signal;

use super::peer::Peer;
use super::proxy::{Direction, Proxy, Verdict};
use super::rig::{Job, KEYS, Service, addresses, assert_exact, eventually, lines, prepare, signal};

#[test]
fn jobs_wait_for_a_busy_worker_for_longer_than_the_timeout_and_are_served_in_turn() {
    let sandbox = prepare(KEYS);
    let worker = Service::new(&sandbox, "");
    let flags = format!("--worker-timeout 2 --connect {}", worker.address);
    let mut first = Job::start(&sandbox, &format!("uniq {flags}"));
    worker.log.wait_for("started");
    let [second, quitter, third] = [1, 2, 3].map(|place| {
        let job = Job::start(&sandbox, &format!("uniq in {flags}"));
        worker.log.wait_for_times("waits for its turn", place);
        job
    });
    drop(quitter);
    // The worker's own clock says when the timeout has passed.
    Peer::greet(&worker.address, 3000).last_words();
    first.stdin().write_all(&sandbox.read("in")).unwrap();
    for job in [first, second, third] {
        assert_exact(&job.finish().ok(), KEYS);
    }
    worker.log.wait_for_times(&format!("finished: {} records", KEYS + KEYS.div_ceil(3)), 3);
    let log = worker.log.text();
    let peers = |event| -> Vec<_> {
        log.lines().filter_map(|line| line.strip_suffix(event)?.rsplit(' ').next()).collect()
    };
    let waited = peers(" waits for its turn");
    assert_eq!(peers(" started")[1..], [waited[0], waited[2]]);
}

#[test]
fn two_coordinators_that_name_the_same_workers_in_opposite_order_both_finish() {
    let sandbox = prepare(KEYS);
    let [a, b] = Service::several(&sandbox, "");
    // Each job's request to the worker that it names second is held back. Jobs that went by their
    // lists would by then have one worker each.
    let jobs = [(&a, &b), (&b, &a)].map(|(first, second)| {
        let proxy = Proxy::stopping(&second.address, Direction::ToWorker, 20);
        let list = format!("{},{}", first.address, proxy.address);
        let job = Job::start(&sandbox, &format!("uniq in -v --connect {list}"));
        job.log.wait_for("asking for worker");
        (job, proxy)
    });
    eventually("a worker is taken", || (a.log.text() + &b.log.text()).contains("started"));
    let asked_first = jobs.each_ref().map(|(job, proxy)| {
        let log = job.log.text();
        log.lines().find(|line| line.contains("asking for")).unwrap().ends_with(&proxy.address)
    });
    assert_ne!(asked_first[0], asked_first[1], "both must ask the same worker first");
    jobs.iter().for_each(|(_, proxy)| proxy.decide(Verdict::Pass));
    for (job, _proxy) in jobs {
        assert_exact(&job.finish_unlogged().ok(), KEYS);
    }
}

#[test]
fn sigterm_stops_a_worker_with_0_whether_idle_or_busy() {
    let sandbox = prepare(KEYS);
    let [mut idle, mut busy, other] = Service::several(&sandbox, "");
    let proxy = Proxy::stopping(&busy.address, Direction::ToWorker, 10_000);
    let list = format!("{},{}", proxy.address, other.address);
    let job = Job::start(&sandbox, &format!("uniq in --connect {list}"));
    proxy.wait_until_stopped();
    for worker in [&mut idle, &mut busy] {
        signal(worker.id(), Signal::TERM);
        worker.log.wait_for("stopping");
        assert_eq!(worker.process.0.wait().unwrap().code(), Some(0));
    }
    proxy.decide(Verdict::Pass);
    assert_exact(&job.finish().warns("going on without it"), KEYS);
}

#[test]
fn a_port_in_use_or_a_missing_temp_folder_stops_a_worker_at_its_start() {
    let sandbox = prepare(1);
    let worker = Service::new(&sandbox, "");
    sandbox.run(&format!("worker --listen {}", worker.address)).fails("cannot listen on");
    sandbox.run("worker --listen 127.0.0.1:0 -T absent").fails("absent");
}

#[test]
fn memory_and_disk_are_freed_after_a_job_whether_it_finished_or_was_abandoned() {
    let (sandbox, keys) = (prepare(KEYS), 25 * KEYS);
    sandbox.write("big", lines(0..keys));
    let worker = Service::new(&sandbox, "-S 64M -j 2");
    let folder = format!("/proc/{}", worker.id());
    let resident_bytes = || {
        let status = std::fs::read_to_string(format!("{folder}/status")).unwrap();
        let line = status.lines().find_map(|line| line.strip_prefix("RssAnon:")).unwrap();
        line.parse::<Size>().unwrap().0
    };
    let has_spill_files = || {
        let files = std::fs::read_dir(format!("{folder}/fd")).unwrap();
        let mut paths = files.filter_map(|file| file.ok()?.path().read_link().ok());
        paths.any(|path| path.starts_with(sandbox.temp.path().canonicalize().unwrap()))
    };
    let assert_freed = || {
        eventually("the spill files are closed", || !has_spill_files());
        eventually("the memory is given back", || resident_bytes() < 4 << 20);
    };
    let flags = format!("--connect {}", addresses([&worker]));

    let mut job = Job::start(&sandbox, &format!("uniq {flags}"));
    job.stdin().write_all(&sandbox.read("big")).unwrap();
    eventually("it spills", has_spill_files);
    drop(job);
    worker.log.wait_for("abandoned");
    assert_freed();

    for _ in 0..2 {
        assert_exact(&sandbox.run(&format!("uniq big {flags}")).ok(), keys);
        assert_freed();
    }
    assert!(dupmill_common::memory::peak_memory_bytes(worker.id()) <= 64 << 20);
}
