//! An exchange without sockets or clocks. By a seed it loses, repeats, delays and damages tasks and their slices.
//!
//! The coordinator and the workers are the real ones. A slice is one batch of entries, and a task
//! is all that a worker returns for one partition.

use std::collections::VecDeque;
use std::io::{self, Read, Write};
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Mutex};

use dupmill_common::error::{Error, Result};
use dupmill_common::memory::{Resources, Squeeze};
use dupmill_common::observer::Observer;
use dupmill_common::size::{KIB, MIB};
use dupmill_common::threads::Cancellation;
use dupmill_coordinator::options::Options;
use dupmill_coordinator::{Channel, Delivery, Mode, Report, run_in};
use dupmill_worker::Session;
use dupmill_worker::wire::frame::{Codec, Frame, MAX_PAYLOAD_BYTES};
use dupmill_worker::wire::message::{Control, Message, read_message};
use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};

use super::strategy::resources;
use crate::fleet::peer::control;
use crate::sandbox::Sandbox;
use crate::seeds::pick;

/// What a job may fail with when its messages go astray.
const FAILURES: [&str; 3] = ["checksums differ", "no worker is left", "rounds in a row"];

/// The workers of one job.
pub struct Simulation<'a> {
    random: StdRng,
    sandbox: &'a Sandbox,
    faults: Arc<AtomicUsize>,
    has_failed: bool,
}

impl<'a> Simulation<'a> {
    pub fn new(seed: u64, sandbox: &'a Sandbox) -> Self {
        Self {
            random: StdRng::seed_from_u64(!seed),
            sandbox,
            faults: Arc::default(),
            has_failed: false,
        }
    }

    /// How the job ends, unless a fault makes it fail. Then it must have written no file.
    pub fn run(
        &mut self,
        options: &Options,
        delivery: Delivery,
        observer: Arc<dyn Observer>,
    ) -> Option<Result<Report>> {
        let fault_rate = pick(&mut self.random, &[0.0, 0.03, 0.1, 0.3]);
        let channels =
            (0..self.random.random_range(1..=3)).map(|_| self.start_worker(fault_rate)).collect();
        let names = self.sandbox.names("");
        let outcome = run_in(Mode::Channels(channels), options, delivery, observer);
        let Some(message) = outcome
            .as_ref()
            .err()
            .map(Error::to_string)
            .filter(|message| FAILURES.iter().any(|words| message.contains(words)))
        else {
            return Some(outcome);
        };
        assert!(self.faults.load(Relaxed) > 0, "without a fault: {message}");
        assert_eq!(self.sandbox.names(""), names, "{message}");
        self.has_failed = true;
        None
    }

    pub fn ending(&self) -> String {
        let ending = match self.faults.load(Relaxed) {
            _ if self.has_failed => "a clean failure",
            0 => "an answer",
            _ => "an answer despite faults",
        };
        ending.into()
    }

    fn start_worker(&mut self, fault_rate: f64) -> Channel {
        let random = &mut self.random;
        let squeeze = Squeeze {
            share_bytes: 16 * KIB,
            pool_bytes: pick(random, &[16 * KIB, MIB]),
            chunk_bytes: KIB,
        };
        let resources =
            resources(pick(random, &[1, 1, 2]), Some(squeeze), self.sandbox.temp.path())
                .resolve()
                .unwrap();
        let hello = Control::Hello { id: random.random(), memory_bytes: resources.memory_bytes };
        let network = Network {
            random: StdRng::seed_from_u64(random.random()),
            fault_rate,
            faults: Arc::clone(&self.faults),
        };
        let (sent, round, late) = Default::default();
        let worker = Worker {
            resources,
            session: None,
            network,
            sent,
            round,
            late,
            replies: control(&hello).into(),
            death: None,
        };
        let end = End(Arc::new(worker.into()));
        Channel { inbox: Box::new(end.clone()), outbox: Box::new(end) }
    }
}

/// A worker that serves a round at once, when it is asked for the results.
struct Worker {
    resources: Resources,
    session: Option<Session>,
    network: Network,
    /// What the coordinator has written since its last control message.
    sent: Vec<u8>,
    /// The message that started the round.
    round: Vec<u8>,
    /// Slices that arrive in the next round.
    late: Vec<Vec<u8>>,
    replies: VecDeque<u8>,
    /// Why the connection ends after the replies.
    death: Option<Error>,
}

impl Worker {
    /// Acts on what was `sent`, which ends in a control message.
    fn act(&mut self) -> Result<()> {
        let mut slices = messages(&std::mem::take(&mut self.sent));
        let last = slices.pop().expect("only a control message is flushed");
        match read_message(&mut &last[..])? {
            Message::Control(Control::Start(settings)) => {
                self.session =
                    Some(Session::new(settings, &self.resources, Cancellation::default())?);
                self.replies.extend(control(&Control::Ready));
            }
            Message::Control(Control::Round(_)) => self.round = last,
            Message::Control(Control::Reduce { .. }) => self.serve_round(slices, last)?,
            _ => {}
        }
        Ok(())
    }

    fn serve_round(&mut self, mut slices: Vec<Vec<u8>>, reduce: Vec<u8>) -> Result<()> {
        let mut arrived = std::mem::take(&mut self.late);
        self.late = self.network.carry(&mut slices)?;
        arrived.extend(slices);
        let (request, mut reply) =
            ([&self.round[..], &arrived.concat(), &reduce].concat(), Vec::new());
        self.session.as_ref().unwrap().serve_round(&mut &request[..], &mut reply)?;

        let replies = messages(&reply);
        let ends_task =
            |bytes: &Vec<u8>| matches!(read_message(&mut &bytes[..]), Ok(Message::Control(_)));
        let mut parts = match self.network.random.random() {
            true => replies.split_inclusive(ends_task).map(<[_]>::concat).collect(),
            false => replies,
        };
        // A reply that is a round late comes after the coordinator has given up on it.
        self.network.carry(&mut parts)?;
        let mut reply = parts.concat();
        let is_killed = self.network.fails();
        if is_killed {
            reply.truncate(self.network.random.random_range(0..=reply.len()));
        }
        self.replies.extend(reply);
        if is_killed { Err(Error::Link("it was killed".into())) } else { Ok(()) }
    }
}

/// The messages of a whole `stream`.
fn messages(mut stream: &[u8]) -> Vec<Vec<u8>> {
    let next = || {
        let start = stream;
        if let Message::Batch(head) = read_message(&mut stream).ok()? {
            stream = &stream[head.bytes..];
        }
        Some(start[..start.len() - stream.len()].to_vec())
    };
    std::iter::from_fn(next).collect()
}

struct Network {
    random: StdRng,
    fault_rate: f64,
    faults: Arc<AtomicUsize>,
}

impl Network {
    fn fails(&mut self) -> bool {
        let fails = self.random.random_bool(self.fault_rate);
        self.faults.fetch_add(fails.into(), Relaxed);
        fails
    }

    /// May harm one of `parts`. Returns any that it holds back for a round.
    fn carry(&mut self, parts: &mut Vec<Vec<u8>>) -> Result<Vec<Vec<u8>>> {
        if parts.is_empty() || !self.fails() {
            return Ok(Vec::new());
        }
        let [at, later] = [(); 2].map(|()| self.random.random_range(0..parts.len()));
        match self.random.random_range(0..5) {
            0 => drop(parts.remove(at)),
            1 => parts.insert(later, parts[at].clone()),
            2 => parts[at.min(later)..=at.max(later)].rotate_left(1),
            3 => return Ok(vec![parts.remove(at)]),
            _ => self.damage(&mut parts[at])?,
        }
        Ok(Vec::new())
    }

    /// Flips a bit in the frame that carries the start of `part`.
    fn damage(&mut self, part: &mut Vec<u8>) -> Result<()> {
        let (length, mut sealed) = (part.len().min(MAX_PAYLOAD_BYTES), Vec::new());
        Codec::default().seal(Frame::Data(part[..length].into()), &mut sealed);
        let body = &mut sealed[2..];
        body[self.random.random_range(0..body.len())] ^= 1 << self.random.random_range(0..8);
        if let Frame::Data(arrived) = Codec::default().open(body, Vec::new())? {
            part.splice(..length, arrived);
        }
        Ok(())
    }
}

/// The coordinator's end of the way to one worker.
#[derive(Clone)]
struct End(Arc<Mutex<Worker>>);

impl Write for End {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0.lock().unwrap().sent.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        let worker = &mut *self.0.lock().unwrap();
        if worker.death.is_none() {
            worker.death = worker.act().err();
        }
        Ok(())
    }
}

impl Read for End {
    /// Where a socket would wait in vain, this times out at once.
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let Worker { replies, death, .. } = &mut *self.0.lock().unwrap();
        if replies.is_empty() {
            return Err(Error::Link(
                death.as_ref().map_or("it is silent".into(), Error::to_string),
            )
            .into());
        }
        replies.read(buffer)
    }
}
