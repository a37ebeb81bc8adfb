//! Jobs on a healthy fleet: naming its workers, sharing the work, and large values.

use std::io::Read;
use std::net::TcpListener;
use std::time::Duration;

use dupmill_common::entries::Entry;
use dupmill_common::memory::peak_memory_bytes;
use dupmill_worker::wire::message::{Control, Message, read_message};

use super::peer::{Peer, SETTINGS, batch, control};
use super::proxy::{Direction, Proxy};
use super::rig::{Job, KEYS, Log, Service, addresses, assert_exact, lines, prepare, reported};
use crate::sandbox::{Running, Sandbox, Worker, assert_within_cap};

#[test]
fn workers_get_shares_by_their_weights() {
    let sandbox = prepare(5 * KEYS);
    let workers: [_; 3] = Service::several(&sandbox, "");
    for weights in [[1.0, 1.0, 1.0], [1.0, 1.0, 2.0], [0.5, 3.0, 1.5]] {
        let named = [0, 1, 2].map(|at| format!("{}={}", workers[at].address, weights[at]));
        let ran = sandbox.run(&format!("uniq in --report report --connect {}", named.join(",")));
        assert_exact(&ran.ok(), 5 * KEYS);
        let lines: Vec<_> = reported(&sandbox, "lines").iter().flat_map(|n| n.as_f64()).collect();
        for (own, weight) in lines.iter().zip(weights) {
            let share = own / lines.iter().sum::<f64>();
            assert!((share - weight / weights.iter().sum::<f64>()).abs() < 0.02, "{lines:?}");
        }
    }
}

#[test]
fn the_report_and_the_summary_list_each_worker() {
    let sandbox = prepare(KEYS);
    let worker = Service::new(&sandbox, "");
    let proxy = Proxy::open(&worker.address);
    let ran = sandbox.run(&format!("uniq in --stats --report report --connect {}", proxy.address));
    assert!(ran.stderr.contains(&proxy.address), "{}", ran.stderr);
    assert_eq!(reported(&sandbox, "address"), [&*proxy.address]);
    assert_eq!(reported(&sandbox, "lines"), [KEYS + KEYS.div_ceil(3)]);
    assert_eq!(reported(&sandbox, "lost"), [false]);
    let sent_bytes = reported(&sandbox, "sent_bytes")[0].as_u64().unwrap() as usize;
    assert!(sent_bytes.abs_diff(proxy.passed(Direction::ToWorker).len()) < 200);
}

#[test]
fn workers_are_named_by_address_host_name_or_file() {
    let sandbox = prepare(KEYS);
    // Some containers have no IPv6 at all.
    let loopback = if TcpListener::bind("[::1]:0").is_ok() { "[::1]" } else { "127.0.0.1" };
    let [six, named] = [loopback, "localhost"].map(|host| {
        Service::from(Worker::start(sandbox.command(&format!("worker --listen {host}:0"))))
    });
    assert!(six.address.starts_with(loopback));
    let name = format!("localhost:{}", named.address.rsplit_once(':').unwrap().1);
    sandbox.write(
        "hosts",
        format!("\u{feff}# rack one\r\n{}=2\r\n\r\n{name} # small\r\n", six.address),
    );
    for list in [format!("{}=2,{name}", six.address), "@hosts".into()] {
        assert_exact(&sandbox.run(&format!("uniq in --report report --connect {list}")).ok(), KEYS);
        assert_eq!(reported(&sandbox, "address"), [&*six.address, &name]);
    }
    sandbox.run(&format!("uniq in --connect {name},{}", named.address)).fails("the same worker");
    sandbox.write("empty", "# none yet\n");
    for (list, message) in [("@absent", "absent"), ("@empty", "not 0"), ("=2", "cannot read")] {
        sandbox.run(&format!("uniq in --connect {list}")).fails(message);
    }
}

#[test]
fn lines_longer_than_any_frame_travel_both_ways_within_a_small_workers_memory() {
    let sandbox = Sandbox::new();
    sandbox.run("secret key").ok();
    let lengths = [0, 8191, 16_384, 65_518, 65_536, 1 << 20, (4 << 20) - 1];
    let repeated: String = lengths.iter().map(|&length| "x".repeat(length) + "\n").collect();
    sandbox.write("in", [&*repeated, &"y".repeat(3 << 20), "\n", &repeated].concat());
    for flags in ["", "--secret-file key"] {
        let workers: [_; 2] = Service::several(&sandbox, &format!("-S 32M {flags}"));
        let command = format!("dups in {flags} --connect {}", addresses(&workers));
        assert!(sandbox.run(&command).text() == repeated);
        workers
            .iter()
            .for_each(|worker| assert_within_cap(peak_memory_bytes(worker.id()), 32 << 20));
        let ran = sandbox.run(&format!("{command} -q --max-line 64M -S 1G"));
        ran.fails("raise --memory");
    }
}

#[test]
fn counts_sum_past_32_bits() {
    let worker = Service::new(&Sandbox::new(), "");
    let mut peer = Peer::start(&worker.address, SETTINGS);
    let entry = Entry { count: u32::MAX.into(), ..Entry::new(b"key", 1 << 40) };
    let reduce = control(&Control::Reduce { partitions: vec![0] });
    peer.send(&[batch(0, &[entry; 2]), batch(0, &[entry]), reduce].concat());
    let (sum, mut body) = (Entry { count: 3 * entry.count, ..entry }, Vec::new());
    let Message::Batch(head) = read_message(&mut peer).unwrap() else { panic!("no entries") };
    head.read_body(&mut peer, &mut body).unwrap();
    assert_eq!(Entry::decode(&mut &body[..]), Some(sum));
    let end = read_message(&mut peer).unwrap();
    let Message::Control(Control::Reduced(reduced)) = end else { panic!("{end:?}") };
    let checksum = reduced.summary.checksum;
    assert_eq!(checksum.records, sum.count);
}

#[test]
fn a_reader_of_the_output_that_pauses_for_longer_than_the_timeout_loses_no_worker() {
    let (sandbox, keys) = (Sandbox::new(), 15 * KEYS);
    sandbox.write("in", lines(0..keys));
    let workers: [_; 2] = Service::several(&sandbox, "");
    let flags = format!("--order any -S 32M --worker-timeout 2 --connect {}", addresses(&workers));
    let mut job = Running(sandbox.command(&format!("uniq in {flags}")).spawn().unwrap());
    let (log, mut stdout) = (Log::follow(&mut job.0), job.0.stdout.take().unwrap());
    let mut output = vec![0];
    stdout.read_exact(&mut output).unwrap();
    // The length of the pause is what is tested.
    std::thread::sleep(Duration::from_secs(3));
    assert!(!workers[0].log.text().contains("finished"));
    stdout.read_to_end(&mut output).unwrap();
    assert_eq!((job.0.wait().unwrap().code(), &*log.text()), (Some(0), ""));
    sandbox.write("out", output);
    assert_exact(&sandbox.shell("LC_ALL=C sort out").ok(), keys);
}

#[test]
fn the_example_script_runs_a_job_on_a_fleet_and_passes_on_its_status() {
    let sandbox = prepare(KEYS);
    let run = |arguments: &str| {
        let mut command = sandbox.program("bash");
        command.arg(concat!(env!("CARGO_MANIFEST_DIR"), "/examples/fleet.sh"));
        command.args(arguments.split_whitespace());
        Job::spawn(command).finish()
    };
    assert_exact(&run("3 uniq in --report report").ok(), KEYS);
    assert_eq!(run("2 dups --check in").status, Some(1));
    run("none").fails("usage");
    assert_eq!(sandbox.temp.path().read_dir().unwrap().count(), 0);
    assert_eq!(reported(&sandbox, "lost"), [false; 3]);
}
