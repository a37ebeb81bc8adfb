//! Workers that die, freeze, fill their disks or are misheard, and coordinators that die.

use std::io::Write;
use std::sync::LazyLock;

use rustix::process::Signal;

use super::proxy::Direction::{self, FromWorker, ToWorker};
use super::proxy::{Proxy, Verdict};
use super::rig::{
    Job, KEYS, Service, addresses, assert_exact, lines, prepare, reported, side_by_side, signal,
};
use crate::sandbox::{Sandbox, Worker};
use Moment::*;

/// A point in a job of three workers, named by what one of them is doing.
#[derive(Clone, Copy, Debug)]
enum Moment {
    Greeting,
    Enlisting,
    TakingEntries,
    StartingResults,
    ReturningResults,
    /// These two come only after another worker was lost with all of its partitions.
    TakingEntriesAgain,
    ReturningResultsAgain,
}

const FIRST_ROUND: [Moment; 5] =
    [Greeting, Enlisting, TakingEntries, StartingResults, ReturningResults];

/// How much goes each way for one worker of three, when nothing fails. It is measured with one thread,
/// which combines the repeats. Several threads may send the worker up to a quarter more.
static SHARE_BYTES: LazyLock<[usize; 2]> = LazyLock::new(|| {
    let sandbox = prepare(KEYS);
    let worker = Service::new(&sandbox, "");
    let proxy = Proxy::open(&worker.address);
    sandbox.run(&format!("uniq in -j 1 --connect {}", proxy.address)).ok();
    [ToWorker, FromWorker].map(|direction| proxy.passed(direction).len() / 3)
});

impl Moment {
    fn byte(self) -> (Direction, usize) {
        let percent = |direction: Direction, percent| {
            (direction, SHARE_BYTES[direction as usize] * percent / 100)
        };
        match self {
            Greeting => (FromWorker, 0),
            Enlisting => (ToWorker, 20),
            TakingEntries => percent(ToWorker, 50),
            StartingResults => percent(FromWorker, 1),
            ReturningResults => percent(FromWorker, 50),
            TakingEntriesAgain => percent(ToWorker, 135),
            ReturningResultsAgain => percent(FromWorker, 125),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Fault {
    Kill,
    Freeze,
    Flip,
}

/// A worker behind a proxy that stops at a moment.
struct Victim {
    worker: Service,
    proxy: Proxy,
    direction: Direction,
}

impl Victim {
    fn new(sandbox: &Sandbox, arguments: &str, moment: Moment) -> Self {
        let (worker, (direction, bytes)) = (Service::new(sandbox, arguments), moment.byte());
        Self { proxy: Proxy::stopping(&worker.address, direction, bytes), worker, direction }
    }

    /// What the worker has already handed to its socket is held back or lost with it.
    fn suffer(&self, fault: Fault) {
        self.proxy.wait_until_stopped();
        match fault {
            Fault::Kill => {
                signal(self.worker.id(), Signal::KILL);
                self.proxy.decide(Verdict::Close);
            }
            Fault::Freeze => {
                signal(self.worker.id(), Signal::STOP);
                if self.direction == ToWorker {
                    self.proxy.decide(Verdict::Pass);
                }
            }
            Fault::Flip => self.proxy.decide(Verdict::Flip),
        }
    }

    fn loss(&self) -> String {
        format!("lost worker {}", self.proxy.address)
    }
}

fn start(sandbox: &Sandbox, workers: [&str; 3], arguments: &str) -> Job {
    let workers = workers.join(",");
    let common = "-o out --report report --worker-timeout 4";
    Job::start(sandbox, &format!("uniq {common} --connect {workers} {arguments}"))
}

fn survives(fault: Fault, moment: Moment, arguments: &str) {
    let sandbox = prepare(KEYS);
    sandbox.run("secret key").ok();
    let victim = Victim::new(&sandbox, arguments, moment);
    let [a, b] = Service::several(&sandbox, arguments);
    let workers = [&*a.address, &victim.proxy.address, &b.address];
    let job = start(&sandbox, workers, &format!("in {arguments}"));
    victim.suffer(fault);
    job.finish().warns(&victim.loss());
    assert_exact(&sandbox.read("out"), KEYS);
    assert_eq!(reported(&sandbox, "lost"), [false, true, false]);
    let counted = reported(&sandbox, "lines").into_iter().map(|lines| lines.as_u64().unwrap());
    assert_eq!(counted.sum::<u64>() as usize, KEYS + KEYS.div_ceil(3));
}

#[test]
fn a_worker_killed_in_any_phase_changes_nothing_in_the_answer() {
    side_by_side(&FIRST_ROUND, |&moment| survives(Fault::Kill, moment, ""));
}

#[test]
#[ignore = "slow"]
fn a_worker_frozen_in_any_phase_changes_nothing_in_the_answer() {
    side_by_side(&FIRST_ROUND, |&moment| survives(Fault::Freeze, moment, ""));
}

#[test]
fn a_bit_flipped_in_either_direction_costs_only_that_worker() {
    for arguments in ["", "--secret-file key"] {
        side_by_side(&[TakingEntries, ReturningResults], |&moment| {
            survives(Fault::Flip, moment, arguments)
        });
    }
}

#[test]
#[ignore = "slow"]
fn a_second_worker_lost_during_the_recovery_round_changes_nothing_in_the_answer() {
    let cases = [Fault::Kill, Fault::Freeze, Fault::Flip]
        .map(|fault| [(fault, TakingEntriesAgain), (fault, ReturningResultsAgain)]);
    side_by_side(cases.as_flattened(), |&(fault, moment)| {
        let sandbox = prepare(KEYS);
        let [first, second] = [TakingEntries, moment].map(|at| Victim::new(&sandbox, "", at));
        let last = Service::new(&sandbox, "");
        let workers = [&*first.proxy.address, &second.proxy.address, &last.address];
        let job = start(&sandbox, workers, "in -v");
        first.suffer(Fault::Kill);
        second.suffer(fault);
        let ran = job.finish();
        assert_eq!(ran.status, Some(0), "{}", ran.stderr);
        assert_eq!(ran.stderr.matches("a round of").count(), 3, "{}", ran.stderr);
        assert_exact(&sandbox.read("out"), KEYS);
        assert_eq!(reported(&sandbox, "lost"), [true, true, false]);
    });
}

#[test]
#[ignore = "slow"]
fn a_frozen_worker_that_wakes_after_it_was_replaced_is_ignored_and_serves_the_next_job() {
    side_by_side(&[TakingEntries, StartingResults], |&moment| {
        let sandbox = prepare(KEYS);
        let [sleeper, heir] = [moment, TakingEntriesAgain].map(|at| Victim::new(&sandbox, "", at));
        let other = Service::new(&sandbox, "");
        let workers = [&*sleeper.proxy.address, &heir.proxy.address, &other.address];
        let job = start(&sandbox, workers, "in");
        sleeper.suffer(Fault::Freeze);
        heir.proxy.wait_until_stopped();
        signal(sleeper.worker.id(), Signal::CONT);
        if sleeper.direction == FromWorker {
            sleeper.proxy.decide(Verdict::Pass);
        }
        sleeper.worker.log.wait_for("abandoned");
        heir.proxy.decide(Verdict::Pass);
        job.finish().warns(&sleeper.loss());
        assert_exact(&sandbox.read("out"), KEYS);
        sleeper.worker.assert_serves(&sandbox);
    });
}

#[test]
fn losing_every_worker_is_an_error_that_leaves_the_old_output() {
    side_by_side(&FIRST_ROUND, |&moment| {
        let sandbox = prepare(KEYS);
        let victim = Victim::new(&sandbox, "", moment);
        let arguments = format!("uniq in -o out --connect {}", victim.proxy.address);
        let job = Job::start(&sandbox, &arguments);
        victim.suffer(Fault::Kill);
        job.finish().fails("no worker is left");
        assert_eq!(sandbox.read("out"), b"old");
        assert_eq!(sandbox.names("."), ["in", "out"]);
    });
}

#[test]
fn a_loss_is_fatal_only_once_a_pipe_that_was_not_spooled_has_been_read() {
    let cases = [
        (Greeting, "", true),
        (Enlisting, "", true),
        (TakingEntries, "", false),
        (ReturningResults, "", false),
        (TakingEntries, "-k 1", true),
    ];
    side_by_side(&cases, |&(moment, arguments, is_survived)| {
        let sandbox = prepare(KEYS);
        let victim = Victim::new(&sandbox, "", moment);
        let [a, b] = Service::several(&sandbox, "");
        let mut job = start(&sandbox, [&a.address, &victim.proxy.address, &b.address], arguments);
        let (mut pipe, input) = (job.process.0.stdin.take().unwrap(), sandbox.read("in"));
        std::thread::spawn(move || pipe.write_all(&input));
        victim.suffer(Fault::Kill);
        if is_survived {
            job.finish().warns(&victim.loss());
            assert_exact(&sandbox.read("out"), KEYS);
        } else {
            job.finish().fails("cannot be read again");
            assert_eq!(sandbox.read("out"), b"old");
        }
        a.assert_serves(&sandbox);
    });
}

#[test]
fn an_input_that_changes_before_the_recovery_round_is_an_error() {
    let sandbox = prepare(KEYS);
    let victim = Victim::new(&sandbox, "", ReturningResults);
    let [a, b] = Service::several(&sandbox, "");
    let job = start(&sandbox, [&a.address, &victim.proxy.address, &b.address], "in -q");
    victim.proxy.wait_until_stopped();
    let mut input = std::fs::File::options().write(true).open(sandbox.path("in")).unwrap();
    input.write_all(b"A").unwrap();
    victim.proxy.decide(Verdict::Close);
    job.finish().fails("in: ");
    assert_eq!(sandbox.read("out"), b"old");
}

#[test]
fn results_printed_before_a_loss_are_not_printed_again() {
    let sandbox = prepare(KEYS);
    let victim = Victim::new(&sandbox, "", ReturningResults);
    let [a, b] = Service::several(&sandbox, "");
    let workers = [&*a.address, &victim.proxy.address, &b.address];
    let job = start(&sandbox, workers, "in --order any");
    victim.suffer(Fault::Kill);
    job.finish().warns(&victim.loss());
    assert_exact(&sandbox.shell("LC_ALL=C sort out").ok(), KEYS);
}

#[test]
fn a_worker_whose_disk_fills_is_dropped_with_its_reason_and_lives_on() {
    let (sandbox, keys) = (prepare(KEYS), 15 * KEYS);
    sandbox.write("big", lines(0..keys));
    let mut command = sandbox.program("bash");
    command.args(["-c", "ulimit -f 64 && exec dupmill worker --listen 127.0.0.1:0 -S 32M"]);
    let (full, other) = (Service::from(Worker::start(command)), Service::new(&sandbox, ""));
    let ran = sandbox.run(&format!("uniq big --connect {}=9,{}", full.address, other.address));
    let warning = format!("lost worker {}: cannot use the temp folder", full.address);
    assert_exact(&ran.warns(&warning), keys);
    full.assert_serves(&sandbox);
}

#[test]
#[ignore = "slow"]
fn the_workers_of_a_killed_or_frozen_coordinator_serve_the_next_job() {
    let cases = [Signal::KILL, Signal::STOP]
        .map(|blow| [Enlisting, TakingEntries, ReturningResults].map(|moment| (blow, moment)));
    side_by_side(cases.as_flattened(), |&(blow, moment)| {
        let sandbox = prepare(KEYS);
        let watched = Victim::new(&sandbox, "", moment);
        let [a, b] = Service::several(&sandbox, "");
        let job = start(&sandbox, [&a.address, &watched.proxy.address, &b.address], "in");
        watched.proxy.wait_until_stopped();
        signal(job.id(), blow);
        watched.proxy.decide(Verdict::Pass);
        let workers = addresses([&a, &watched.worker, &b]);
        assert_exact(&sandbox.run(&format!("uniq in --connect {workers}")).ok(), KEYS);
        assert_eq!(sandbox.read("out"), b"old");
    });
}
