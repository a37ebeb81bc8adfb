//! Whatever a peer sends, a worker stays alive, within its memory, and of use.

use std::io::Write;
use std::net::Shutdown;

use dupmill_common::entries::{Entry, Explains, KeyFilter, NO_POSITION, Returned, Selection};
use dupmill_common::memory::{MAX_PARTITIONS, peak_memory_bytes};
use dupmill_keys::similarity::Similar;
use dupmill_keys::{KeyOptions, KeySpec};
use dupmill_operators::plan::Op;
use dupmill_operators::similar::{SimilarOp, Step};
use dupmill_worker::wire::handshake::VERSION;
use dupmill_worker::wire::message::{Control, JobSettings};
use rand::rngs::StdRng;
use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};

use super::peer::{Peer, SETTINGS, batch, control, greeting};
use super::rig::{KEYS, Service, prepare};
use crate::sandbox::{Sandbox, assert_within_cap};

const SEEDS: u64 = 1500;
const MEMORY: &str = "-S 32M -j 2";
const MEMORY_BYTES: u64 = 32 << 20;

fn noise(random: &mut StdRng, length: usize) -> Vec<u8> {
    (0..length).map(|_| random.random()).collect()
}

/// Changes, cuts, repeats or replaces some of `bytes`.
fn spoil(random: &mut StdRng, bytes: &mut Vec<u8>) {
    let at = random.random_range(0..bytes.len());
    let end = bytes.len().min(at + random.random_range(1..=10));
    match random.random_range(0..6) {
        0 => bytes[at] ^= 1 << random.random_range(0..8),
        1 => bytes[at..end].fill(0xff),
        2 => bytes.truncate(at),
        3 => drop(bytes.drain(at..end)),
        4 => bytes.extend_from_within(at..),
        _ => *bytes = noise(random, end),
    }
}

fn odd_op(random: &mut StdRng) -> Op {
    let selection = Selection {
        filter: KeyFilter {
            min_count: *[0, 1, 2].choose(random).unwrap(),
            max_count: *[0, 1, u64::MAX, u64::MAX].choose(random).unwrap(),
            intersect: random.random(),
        },
        returned: *[Returned::OnePerKey, Returned::Every, Returned::Rest].choose(random).unwrap(),
        keys: random.random(),
        pass_through: random.random(),
        notes_most_repeated: random.random(),
        explains: crate::seeds::pick(
            random,
            &[Explains::Nothing, Explains::Totals, Explains::EachRecord],
        ),
    };
    if random.random_bool(0.7) {
        return Op::Select(selection);
    }
    let (step, similar) =
        (crate::seeds::pick(random, &Step::ALL), Similar::new(0.8, None).unwrap());
    let key = KeySpec::new(&KeyOptions::default(), b'\n').unwrap();
    Op::Similar(
        SimilarOp { step, selection, similar, compares_only_lists: false, terminator: b'\n', key }
            .into(),
    )
}

/// Well-formed messages of one round, with values that no coordinator would combine.
fn odd_round(random: &mut StdRng) -> Vec<Vec<u8>> {
    static TEXT: [u8; 200_000] = [b'k'; 200_000];
    let mut messages = vec![control(&Control::Round(odd_op(random)))];
    for _ in 0..random.random_range(1..8) {
        let is_long = random.random_bool(0.05);
        let (entries, most_bytes) = if is_long { (1, TEXT.len()) } else { (20, 6) };
        let entry = |_| Entry {
            priority: &[0, 9][..random.random_range(0..3)],
            key: &TEXT[..random.random_range(0..most_bytes)],
            count: *[0, 1, 1, 2, 1 << 32, u64::MAX].choose(random).unwrap(),
            position: *[0, 7, 1 << 40, NO_POSITION].choose(random).unwrap(),
            flags: random.random_range(0..8),
            record: &TEXT[..random.random_range(0..3)],
        };
        let entries: Vec<_> = (0..entries).map(entry).collect();
        messages.push(batch(random.random_range(0..SETTINGS.partitions), &entries));
    }
    let partitions = (0..6).map(|_| random.random_range(0..SETTINGS.partitions as u16)).collect();
    messages.push(control(&Control::Reduce { partitions }));
    messages
}

/// One connection, spoiled in its greeting, its settings, a message, its frames, or nowhere.
fn pester(address: &str, seed: u64) {
    let random = &mut StdRng::seed_from_u64(seed);
    let layer = random.random_range(0..8);
    if layer == 0 {
        let (mut peer, mut bytes) = (Peer::connect(address), greeting(VERSION, 1000));
        spoil(random, &mut bytes);
        return peer.socket.write_all(&bytes).unwrap();
    }
    // The worker ends a connection whose spoiled length it is still waiting to see filled.
    let mut peer = Peer::greet(address, 50);
    let mut start = control(&Control::Start(SETTINGS));
    if layer == 1 {
        spoil(random, &mut start);
    }
    peer.send(&start);
    if peer.wait_until_ready().is_err() {
        return;
    }
    let mut messages = [odd_round(random), odd_round(random)].concat();
    messages.push(control(&Control::Done));
    if (2..=5).contains(&layer) {
        let message = random.random_range(0..messages.len());
        spoil(random, &mut messages[message]);
    }
    let mut frames = peer.seal(&messages.concat());
    if layer == 6 {
        spoil(random, &mut frames);
    }
    let _ = peer.socket.write_all(&frames);
    if layer == 6 {
        let _ = peer.socket.shutdown(Shutdown::Write);
    }
    peer.last_words();
}

#[track_caller]
fn assert_unharmed(worker: &Service, sandbox: &Sandbox) {
    worker.assert_serves(sandbox);
    let (log, peak_bytes) = (worker.log.text(), peak_memory_bytes(worker.id()));
    assert_eq!(log.lines().find(|line| line.contains("panicked")), None);
    assert_within_cap(peak_bytes, MEMORY_BYTES);
}

#[test]
#[ignore = "slow"]
fn random_spoiled_and_cut_traffic_never_harms_a_worker() {
    let sandbox = prepare(KEYS);
    let worker = Service::new(&sandbox, MEMORY);
    for seed in 0..SEEDS {
        pester(&worker.address, seed);
        if seed % 100 == 0 {
            assert!(!worker.log.text().contains("panicked"), "by seed {seed}");
        }
    }
    assert_unharmed(&worker, &sandbox);
    for reached in ["does not speak", "damaged on its way", "broke the protocol", "finished"] {
        worker.log.wait_for(reached);
    }
}

#[test]
fn an_oversized_length_is_refused_before_its_bytes_are_awaited() {
    let sandbox = prepare(KEYS);
    let worker = Service::new(&sandbox, MEMORY);
    let head = |bytes: u32, entries: u16, partition: u16| {
        [&bytes.to_le_bytes()[..], &entries.to_le_bytes(), &partition.to_le_bytes()].concat()
    };
    let endless_list = [&head(10, 0, 0)[..], &[3, 253], &[0xff; 8]].concat();
    for message in [
        head(u32::MAX, 0, 0),
        head(u32::MAX, 1, 0),
        head(2 << 20, 1, 0),
        head(1 << 20, 2, 0),
        head(16, u16::MAX, 0),
        head(16, 1, u16::MAX),
        endless_list,
        control(&Control::Reduce { partitions: vec![u16::MAX] }),
    ] {
        let mut peer = Peer::start(&worker.address, SETTINGS);
        peer.send(&message);
        assert_eq!(peer.last_words(), "a message broke the protocol", "{message:?}");
    }
    for (partitions, entry_bytes, reason) in [
        (0, 1, "broke the protocol"),
        (usize::MAX, 1, "broke the protocol"),
        (1, usize::MAX, "broke the protocol"),
        (1, 1 << 30, "not enough memory"),
    ] {
        let mut peer = Peer::greet(&worker.address, u32::MAX);
        peer.send(&control(&Control::Start(JobSettings { partitions, entry_bytes, ..SETTINGS })));
        assert!(peer.last_words().contains(reason), "{partitions}, {entry_bytes}");
    }
    let mut peer = Peer::greet(&worker.address, u32::MAX);
    peer.socket.write_all(&[0xff; 2]).unwrap();
    assert_eq!(peer.last_words(), "it sent data before its job had started");
    assert_unharmed(&worker, &sandbox);
}

#[test]
#[ignore = "slow"]
fn the_most_that_the_protocol_allows_stays_within_a_workers_memory() {
    let sandbox = prepare(KEYS);
    let worker = Service::new(&sandbox, MEMORY);
    let _queue: Vec<_> = (0..60).map(|_| Peer::greet(&worker.address, u32::MAX)).collect();
    let mut key = vec![b'k'; 8 << 20];
    for (partitions, used) in [(MAX_PARTITIONS, MAX_PARTITIONS), (MAX_PARTITIONS, 1), (1, 1)] {
        let settings = JobSettings { partitions, entry_bytes: key.len(), ..SETTINGS };
        let mut peer = Peer::start(&worker.address, settings);
        for number in 0..4096 {
            let keys: Vec<_> = (0..200).map(|low| usize::to_le_bytes(number << 8 | low)).collect();
            let entries: Vec<_> = keys.iter().map(|key| Entry::new(key, 0)).collect();
            peer.send(&batch(number % used, &entries));
            if number % 1024 == 0 {
                key[0] += 1;
                peer.send(&batch(number % used, &[Entry::new(&key, 0)]));
            }
        }
        peer.send(&control(&Control::Reduce { partitions: (0..used as u16).collect() }));
        peer.send(&control(&Control::Done));
        assert_eq!(peer.last_words(), "the connection was closed");
    }
    worker.log.wait_for_times("finished: 819204 records", 3);
    assert_unharmed(&worker, &sandbox);
}
