//! `worker status`.

use std::io::{Read, Write};
use std::net::TcpStream;

use dupmill_worker::wire::handshake::VERSION;
use rustix::process::Signal;
use serde_json::Value;

use super::peer::greeting;
use super::rig::{Job, KEYS, Service, addresses, assert_exact, eventually, lines, prepare, signal};
use crate::sandbox::Sandbox;

fn status_of(sandbox: &Sandbox, worker: &Service) -> Value {
    let answer = sandbox.run(&format!("worker status {} --json", worker.address)).ok();
    serde_json::from_slice::<Value>(&answer).unwrap()["workers"][0].take()
}

#[test]
fn a_worker_tells_of_its_job_and_its_queue_and_is_idle_again_afterwards() {
    let sandbox = prepare(KEYS);
    let worker = Service::new(&sandbox, "-S 64M");
    let idle = status_of(&sandbox, &worker);
    assert!(idle["state"] == "idle" && idle["job"].is_null() && idle["waiting_jobs"] == 0);
    assert!(idle["version"] == env!("CARGO_PKG_VERSION") && idle["memory_cap_bytes"] == 64 << 20);
    assert!((1 << 20..64 << 20).contains(&idle["memory_bytes"].as_u64().unwrap()));
    assert!(idle["temp_free_bytes"].as_u64() > Some(0));

    // The first job waits for the rest of its input, and the second for the worker.
    let mut first = Job::start(&sandbox, &format!("count --connect {}", worker.address));
    first.stdin().write_all(lines(0..20 * KEYS).as_bytes()).unwrap();
    let received = || status_of(&sandbox, &worker)["job"]["received_bytes"].as_u64();
    eventually("the worker has entries", || received() > Some(0));
    let second = Job::start(&sandbox, &format!("uniq in --connect {}", worker.address));
    worker.log.wait_for("waits for its turn");
    let busy = status_of(&sandbox, &worker);
    assert!(busy["state"] == "busy" && busy["waiting_jobs"] == 1, "{busy}");
    assert_eq!(busy["job"]["stage"], "reduce");
    let table = sandbox.run(&format!("worker status {}", worker.address)).text();
    assert!(table.contains("  busy  ") && table.contains("from 127.0.0.1:"), "{table}");

    first.finish().ok();
    assert_exact(&second.finish().ok(), KEYS);
    eventually("the worker is idle", || status_of(&sandbox, &worker)["state"] == "idle");
}

#[test]
fn a_frozen_and_a_dead_worker_are_told_apart_and_hold_up_no_other() {
    let sandbox = Sandbox::new();
    let [frozen, mut dead, well] = Service::several(&sandbox, "");
    signal(frozen.id(), Signal::STOP);
    dead.process.0.kill().unwrap();
    dead.process.0.wait().unwrap();
    sandbox.write("workers", addresses([&frozen, &dead, &well]).replace(',', "\n"));
    let ran = sandbox.run("worker status @workers --timeout 3");
    assert_eq!((ran.status, &*ran.stderr), (Some(1), ""));
    let table = String::from_utf8(ran.stdout).unwrap();
    let expected = ["STATE", "did not answer within 3 seconds", "Connection refused", "  idle  "];
    assert_eq!(table.lines().count(), expected.len());
    assert!(table.lines().zip(expected).all(|(row, words)| row.contains(words)), "{table}");
}

#[test]
fn a_worker_whose_temp_folder_has_gone_still_answers() {
    let sandbox = Sandbox::new();
    std::fs::create_dir(sandbox.path("spill")).unwrap();
    let worker = Service::new(&sandbox, "-T spill");
    std::fs::remove_dir(sandbox.path("spill")).unwrap();
    let status = status_of(&sandbox, &worker);
    assert!(status["temp_dir"] == "spill" && status["temp_free_bytes"].is_null(), "{status}");
}

#[test]
fn a_worker_tells_nothing_to_a_caller_without_its_secret() {
    let sandbox = Sandbox::new();
    sandbox.shell("dupmill secret key && dupmill secret other").ok();
    let worker = Service::new(&sandbox, "--secret-file key");
    let ask = |flags| sandbox.run(&format!("worker status {} --json {flags}", worker.address));
    assert!(ask("--secret-file key").text().contains("\"idle\""));
    for flags in ["", "--secret-file other"] {
        let ran = ask(flags);
        let answer = &serde_json::from_slice::<Value>(&ran.stdout).unwrap()["workers"][0];
        assert!(ran.status == Some(1) && answer["error"].as_str().unwrap().contains("secret"));
        assert_eq!(answer.as_object().unwrap().len(), 3, "{answer}");
    }

    // A caller that goes on regardless gets the greeting, and then at most the zeros that refuse its proof.
    let (asks_status, has_secret) = (2, 1);
    for (flags, proof) in [(asks_status, &[][..]), (asks_status | has_secret, &[7; 48])] {
        let (mut question, mut answer) = (greeting(VERSION, 1000), Vec::new());
        question[10] = flags;
        let mut socket = TcpStream::connect(&worker.address).unwrap();
        socket.write_all(&[&question, proof].concat()).unwrap();
        socket.read_to_end(&mut answer).unwrap();
        assert_eq!(answer[question.len()..], vec![0; proof.len()]);
    }
}
