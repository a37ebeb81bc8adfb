//! Machines of the test's own, as network namespaces. These need root, iproute2 and tcpdump.

use std::process::Command;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use rustix::process::Signal;

use super::rig::{
    Job, KEYS, LINE_START, Service, addresses, assert_exact, eventually, lines, prepare, reported,
    signal,
};
use crate::sandbox::{Ran, Sandbox, Worker};

/// A network namespace. It has no link to the host's network.
struct Machine<'a> {
    sandbox: &'a Sandbox,
    name: String,
}

impl<'a> Machine<'a> {
    fn new(sandbox: &'a Sandbox) -> Self {
        static MADE: AtomicUsize = AtomicUsize::new(0);
        let name = format!("dupmill-test-{}-{}", std::process::id(), MADE.fetch_add(1, Relaxed));
        sandbox.shell(&format!("ip netns add {name}")).ok();
        Self { sandbox, name }
    }

    fn command(&self, words: &str) -> Command {
        let mut command = self.sandbox.program("ip");
        command.args(["netns", "exec", &self.name]).args(words.split_whitespace());
        command
    }

    fn run(&self, words: &str) -> Ran {
        self.command(words).output().unwrap().into()
    }

    /// A new machine at `10.0.NUMBER.2`, which this one reaches through its link `toNUMBER`.
    fn neighbour(&self, number: usize) -> Self {
        let other = Self::new(self.sandbox);
        let link = format!("to{number}");
        self.run(&format!("ip link add {link} type veth peer name up0 netns {}", other.name)).ok();
        for (machine, link, host) in [(self, &*link, 1), (&other, "up0", 2)] {
            machine.run(&format!("ip address add 10.0.{number}.{host}/24 dev {link}")).ok();
            machine.run(&format!("ip link set dev {link} up")).ok();
        }
        other
    }

    fn worker(&self, arguments: &str) -> Service {
        Worker::start(self.command(&format!("dupmill worker {arguments}"))).into()
    }
}

impl Drop for Machine<'_> {
    fn drop(&mut self) {
        self.sandbox.shell(&format!("ip netns delete {}", self.name));
    }
}

#[test]
#[ignore = "needs root"]
fn a_link_cut_mid_job_changes_nothing_in_the_answer_and_no_line_is_seen_on_the_network() {
    let (sandbox, keys) = (prepare(5 * KEYS), 5 * KEYS);
    sandbox.run("secret key").ok();
    let hub = Machine::new(&sandbox);
    let machines = [0, 1, 2].map(|number| hub.neighbour(number));
    let workers = [0, 1, 2].map(|number| {
        machines[number].worker(&format!("--listen 10.0.{number}.2:7411 --secret-file key"))
    });
    let recorder = Job::spawn(hub.command("tcpdump -i any -n -U -B 65536 -Z root -w traffic"));
    recorder.log.wait_for("listening on");

    // The link is too slow ever to carry its share, so the cut is sure to come mid-job.
    hub.run("tc qdisc add dev to1 root tbf rate 80kbit burst 256kb latency 60s").ok();
    let flags = "--secret-file key --worker-timeout 4 --report report";
    let command = format!("dupmill uniq in {flags} --connect {}", addresses(&workers));
    let job = Job::spawn(hub.command(&command));
    eventually("entries are on their way", || {
        let bytes = hub.run("cat /sys/class/net/to1/statistics/tx_bytes").text();
        bytes.trim().parse::<u64>().unwrap() > 100_000
    });
    machines[1].run("ip link set dev up0 down").ok();

    assert_exact(&job.finish().warns("lost worker 10.0.1.2:7411"), keys);
    assert_eq!(reported(&sandbox, "lost"), [false, true, false]);
    workers[1].log.wait_for("abandoned");

    let input_bytes = sandbox.read("in").len() as u64;
    eventually("the traffic is recorded", || {
        sandbox.path("traffic").metadata().unwrap().len() > input_bytes
    });
    signal(recorder.id(), Signal::TERM);
    recorder.finish();
    assert_eq!(memchr::memmem::find(&sandbox.read("traffic"), LINE_START.as_bytes()), None);
}

#[test]
#[ignore = "needs root"]
fn off_loopback_both_sides_insist_on_a_secret() {
    let sandbox = prepare(KEYS);
    sandbox.run("secret key").ok();
    let near = Machine::new(&sandbox);
    let far = near.neighbour(0);
    for address in ["10.0.0.2:7411", "0.0.0.0:7411", "[::]:7411"] {
        let worker = Job::spawn(far.command(&format!("dupmill worker --listen {address}")));
        worker.finish().fails("needs --secret-file");
    }
    let worker = far.worker("--listen 0.0.0.0:7411 --secret-file key");
    near.run("dupmill uniq in --connect 10.0.0.2").fails("needs --secret-file");
    assert_exact(&near.run("dupmill uniq in --connect 10.0.0.2 --secret-file key").ok(), KEYS);
    assert!(!worker.log.text().contains("refused"), "it was called without a secret");
}

#[test]
#[ignore = "needs root"]
fn a_worker_listens_on_loopback_by_default_and_an_unreachable_one_is_dropped() {
    let sandbox = prepare(KEYS);
    let machine = Machine::new(&sandbox);
    machine.run("ip link set dev lo up").ok();
    let worker = machine.worker("");
    assert_eq!(worker.address, "127.0.0.1:7411");
    let ran = machine.run("dupmill uniq in --connect 127.0.0.1:7412,127.0.0.1 --report report");
    assert_exact(&ran.warns("127.0.0.1:7412: it cannot be reached"), KEYS);
    assert_eq!(reported(&sandbox, "lost"), [true, false]);
    machine.run("dupmill uniq in --connect 127.0.0.1:7412").fails("no worker is left");
}

#[test]
#[ignore = "needs root"]
fn a_worker_on_a_full_file_system_is_dropped_with_its_reason() {
    let (sandbox, keys) = (Sandbox::new(), 15 * KEYS);
    sandbox.write("in", lines(0..keys));
    let mut command = sandbox.program("unshare");
    command.args(["--mount", "bash", "-c"]).arg(
        "mkdir small && mount -t tmpfs -o size=64k none small && \
         exec dupmill worker --listen 127.0.0.1:0 -S 32M -T small",
    );
    let (full, other) = (Service::from(Worker::start(command)), Service::new(&sandbox, ""));
    let ran = sandbox.run(&format!("uniq in --connect {}=9,{}", full.address, other.address));
    assert_exact(&ran.warns("No space left"), keys);
}
