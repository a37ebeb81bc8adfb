//! Who is let in: secrets, versions and strangers.

use std::io::{Read, Write};
use std::net::TcpListener;
use std::os::unix::fs::PermissionsExt;

use dupmill_worker::wire::handshake::VERSION;

use super::peer::{Peer, greeting};
use super::proxy::{Direction, Proxy};
use super::rig::{KEYS, LINE_START, Service, assert_exact, prepare};
use crate::sandbox::Sandbox;

/// The address of a server that says `words` to one connection, and listens to its end.
fn impostor(words: Vec<u8>) -> String {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = listener.local_addr().unwrap().to_string();
    std::thread::spawn(move || {
        let mut socket = listener.accept().unwrap().0;
        socket.write_all(&words).and_then(|()| socket.read_to_end(&mut Vec::new()))
    });
    address
}

#[test]
fn a_new_secret_is_private_unlike_any_other_and_never_replaces_a_file() {
    let sandbox = Sandbox::new();
    sandbox.run("secret a").ok();
    sandbox.run("secret b").ok();
    let secret = sandbox.read("a");
    assert_ne!(secret, sandbox.read("b"));
    assert_eq!(sandbox.path("a").metadata().unwrap().permissions().mode() & 0o777, 0o600);
    sandbox.run("secret a").fails("exists already");
    assert_eq!(sandbox.read("a"), secret);
}

#[test]
fn a_short_or_missing_secret_file_is_refused_by_both_sides() {
    let sandbox = prepare(1);
    let worker = Service::new(&sandbox, "");
    sandbox.write("short", format!("{}\n", "x".repeat(31)));
    sandbox.shell("chmod 600 short").ok();
    for command in ["worker --listen 127.0.0.1:0", &format!("uniq in --connect {}", worker.address)]
    {
        sandbox.run(&format!("{command} --secret-file short")).fails("32 or more bytes");
        sandbox.run(&format!("{command} --secret-file absent")).fails("absent");
    }
}

#[test]
fn a_wrong_or_absent_secret_stops_the_job_though_another_worker_would_serve() {
    let sandbox = prepare(KEYS);
    sandbox.shell("dupmill secret a && dupmill secret b").ok();
    for (workers, coordinators, message) in [
        ("--secret-file a", "--secret-file b", "it has a different secret"),
        ("--secret-file a", "", "it has a secret and this side has none"),
        ("", "--secret-file a", "it has no secret and this side has one"),
    ] {
        let [odd, good] = [workers, coordinators].map(|flags| Service::new(&sandbox, flags));
        let both = format!("{},{}", good.address, odd.address);
        let ran = sandbox.run(&format!("uniq in -o out --connect {both} {coordinators}"));
        ran.fails(&format!("{}: {message}", odd.address));
        assert_eq!(sandbox.read("out"), b"old");
        odd.log.wait_for("refused");
        assert!(!odd.log.text().contains("started"));
        let ran = sandbox.run(&format!("uniq in --connect {} {workers}", odd.address));
        assert_exact(&ran.ok(), KEYS);
    }
}

#[test]
fn a_secret_hides_the_lines_and_appears_in_no_traffic_or_log() {
    let sandbox = prepare(KEYS);
    sandbox.run("secret key").ok();
    let secret = sandbox.read("key");
    let holds = |bytes: &[u8], words: &[u8]| memchr::memmem::find(bytes, words).is_some();
    for (flags, shows_lines) in [("", true), ("--secret-file key", false)] {
        let worker = Service::new(&sandbox, flags);
        let proxy = Proxy::open(&worker.address);
        let ran = sandbox.run(&format!("uniq in -v --connect {} {flags}", proxy.address));
        assert_exact(&ran.stdout, KEYS);
        worker.log.wait_for("finished");
        let traffic = [Direction::ToWorker, Direction::FromWorker].map(|way| proxy.passed(way));
        for bytes in &traffic {
            assert_eq!(holds(bytes, LINE_START.as_bytes()), shows_lines);
        }
        let logs = ran.stderr + &worker.log.text();
        assert!(!holds(&[traffic.concat(), logs.into()].concat(), &secret[..16]));
    }
}

#[test]
fn a_recorded_job_played_again_starts_nothing() {
    let sandbox = prepare(10);
    sandbox.run("secret key").ok();
    let worker = Service::new(&sandbox, "--secret-file key");
    let proxy = Proxy::open(&worker.address);
    sandbox.run(&format!("uniq in --secret-file key --connect {}", proxy.address)).ok();
    let mut peer = Peer::connect(&worker.address);
    peer.socket.write_all(&proxy.passed(Direction::ToWorker)).unwrap();
    worker.log.wait_for("abandoned");
    assert_eq!(worker.log.text().matches("started").count(), 1);
}

#[test]
fn either_side_names_both_versions_when_they_differ() {
    let sandbox = prepare(KEYS);
    let message = format!("version {} and this side version {VERSION}", VERSION + 1);
    let newer = greeting(VERSION + 1, 1000);
    sandbox.run(&format!("uniq in --connect {}", impostor(newer.clone()))).fails(&message);

    let worker = Service::new(&sandbox, "");
    let mut peer = Peer::connect(&worker.address);
    peer.socket.write_all(&newer).unwrap();
    worker.log.wait_for(&message);
    worker.assert_serves(&sandbox);
}

#[test]
fn a_server_that_is_no_worker_is_dropped_with_a_warning() {
    let sandbox = prepare(KEYS);
    let worker = Service::new(&sandbox, "");
    for (words, reason) in [
        (b"SSH-2.0-OpenSSH_9.2\r\n".to_vec(), "it does not speak dupmill's protocol"),
        ([greeting(VERSION, 0), vec![1; 1000]].concat(), "a frame was damaged"),
    ] {
        let stranger = impostor(words);
        let ran = sandbox.run(&format!("uniq in --connect {stranger},{}", worker.address));
        assert_exact(&ran.warns(&format!("lost worker {stranger}: {reason}")), KEYS);
    }
}

#[test]
fn stray_and_silent_connections_do_not_hold_up_a_job() {
    let sandbox = prepare(KEYS);
    let worker = Service::new(&sandbox, "");
    let openings: [&[u8]; 3] = [b"", b"dupm", b"GET / HTTP/1.1\r\nHost: localhost\r\n\r\n"];
    let stray = |words: &&[u8]| {
        let mut peer = Peer::connect(&worker.address);
        peer.socket.write_all(words).unwrap();
        peer
    };
    let _strays: Vec<_> = openings.iter().cycle().take(120).map(stray).collect();
    let _greeted = Peer::greet(&worker.address, u32::MAX);
    worker.assert_serves(&sandbox);
    worker.log.wait_for("does not speak dupmill's protocol");
    worker.log.wait_for_times("did not finish the handshake in time", 80);
}
