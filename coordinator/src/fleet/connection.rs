//! Reaches one worker, and takes its results in.

use std::io::{Read, Write};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use dupmill_common::entries::{Entry, Run};
use dupmill_common::error::{Error, Result};
use dupmill_common::threads::{JobThread, Waiter, lock};
use dupmill_dataflow::{Output, Target, Workspace};
use dupmill_worker::wire::handshake::{Greeted, HandshakeError, Purpose, greet_worker};
use dupmill_worker::wire::link::Link;
use dupmill_worker::wire::message::{
    Control, JobSettings, Message, Reduced, lane_of, read_message, unexpected, write_control,
};
use dupmill_worker::wire::secret::Secret;
use tokio::net::{TcpStream, lookup_host};

/// Connects to the worker at `name`. An [`Error::Link`] drops the worker; any other stops the job.
pub async fn dial(
    name: String,
    secret: Option<Secret>,
    purpose: Purpose,
    timeout: Duration,
) -> Result<Greeted> {
    let unreachable = |cause: std::io::Error| Error::Link(format!("it cannot be reached: {cause}"));
    let greeted = async {
        let addresses: Vec<_> = lookup_host(&name).await.map_err(unreachable)?.collect();
        if secret.is_none() && !addresses.iter().all(|address| address.ip().is_loopback()) {
            return Err(Error::Usage(format!(
                "worker {name} is on another machine, so it needs --secret-file; make one with `dupmill secret FILE`"
            )));
        }
        let stream = TcpStream::connect(&addresses[..]).await.map_err(unreachable)?;
        greet_worker(stream, secret.as_ref(), purpose, timeout).await.map_err(|error| match error {
            HandshakeError::Io(_) | HandshakeError::Stranger => Error::Link(error.to_string()),
            _ => Error::Other(format!("cannot use worker {name}: {error}")),
        })
    };
    within(timeout, greeted).await
}

/// Waits for a worker's `answer`, but no longer than `timeout`.
pub async fn within<T>(timeout: Duration, answer: impl Future<Output = Result<T>>) -> Result<T> {
    let silent =
        |_| Err(Error::Link(format!("it did not answer within {} seconds", timeout.as_secs_f64())));
    tokio::time::timeout(timeout, answer).await.unwrap_or_else(silent)
}

/// The two streams of messages between the coordinator and one worker.
pub struct Channel {
    /// What the worker says. Its failures must carry an [`Error::Link`].
    pub inbox: Box<dyn Read + Send>,
    /// What the worker is told, likewise.
    pub outbox: Box<dyn Write + Send>,
}

/// A worker that has said who it is.
pub struct Connection {
    pub id: u64,
    pub memory_bytes: usize,
    /// There is one if the channel is a socket.
    pub link: Option<Arc<Link>>,
    inbox: Mutex<Box<dyn Read + Send>>,
    pub outbox: Mutex<Box<dyn Write + Send>>,
}

impl Connection {
    /// Waits for the worker's first message.
    pub fn new(Channel { mut inbox, outbox }: Channel, link: Option<Arc<Link>>) -> Result<Self> {
        link.iter().for_each(|link| link.widen());
        let Message::Control(Control::Hello { id, memory_bytes }) = read_message(&mut inbox)?
        else {
            return Err(unexpected());
        };
        Ok(Self { id, memory_bytes, link, inbox: inbox.into(), outbox: outbox.into() })
    }

    /// Sends a control message.
    pub fn say(&self, control: &Control) -> Result<()> {
        write_control(&mut *lock(&self.outbox), control)
    }

    /// Asks for the worker, and waits until it is free.
    pub fn start(&self, wire_settings: JobSettings) -> Result<()> {
        self.say(&Control::Start(wire_settings))?;
        match read_message(&mut *lock(&self.inbox))? {
            Message::Control(Control::Ready) => Ok(()),
            _ => Err(unexpected()),
        }
    }

    /// Takes in the results of the next partition, which go to some `targets`. What exceeds `hold_bytes` is spilled.
    pub fn receive(
        &self,
        settings: &JobSettings,
        targets: &[Target],
        workspace: &Workspace,
        hold_bytes: usize,
        thread: &JobThread,
    ) -> Result<ReducedPartition> {
        let (inbox, mut checksum) = (&mut *lock(&self.inbox), crc32fast::Hasher::new());
        let mut results = Vec::from_iter(targets.iter().map(|&target| Results {
            target,
            held: Vec::new(),
            spilled: Vec::new(),
        }));
        let hold_bytes = hold_bytes / targets.len();
        loop {
            let head = match read_message(inbox)? {
                Message::Batch(head) => head.check(settings)?,
                Message::Control(Control::Reduced(reduced))
                    if reduced.results_checksum == checksum.clone().finalize() =>
                {
                    return Ok(ReducedPartition { reduced: *reduced, results });
                }
                Message::Control(_) => return Err(unexpected()),
            };
            let own = results.iter_mut().find(|results| lane_of(results.target) == head.partition);
            let Results { held, spilled, .. } = own.ok_or_else(unexpected)?;
            let _long_record_buffer = (head.bytes > hold_bytes)
                .then(|| workspace.budget.long_record_buffer(thread))
                .transpose()?;
            head.read_body(inbox, held)?;
            checksum.update(&held[held.len() - head.bytes..]);
            if held.len() > hold_bytes {
                let held = std::mem::take(held);
                spilled.push(
                    workspace.spill.write_run(|writer| walk(&held, |entry| writer.push(entry)))?,
                );
            }
        }
    }
}

/// All that a worker has made of one partition, not yet committed.
pub struct ReducedPartition {
    pub reduced: Reduced,
    results: Vec<Results>,
}

/// The entries for one target. The spilled entries came first.
struct Results {
    target: Target,
    held: Vec<u8>,
    spilled: Vec<Run>,
}

impl ReducedPartition {
    /// Gives `output` the entries, as the worker's operator gave them.
    pub fn replay(
        &mut self,
        workspace: &Workspace,
        waiter: &dyn Waiter,
        output: &mut impl Output,
    ) -> Result<()> {
        for Results { target, held, spilled } in self.results.drain(..) {
            for run in spilled {
                workspace.read_run(run, waiter, &mut |_, entry| output.push(target, entry))?;
            }
            walk(&held, |entry| output.push(target, entry))?;
        }
        Ok(())
    }
}

fn walk(mut encoded: &[u8], mut emit: impl FnMut(&Entry<'_>) -> Result<()>) -> Result<()> {
    while !encoded.is_empty() {
        emit(&Entry::decode(&mut encoded).ok_or_else(unexpected)?)?;
    }
    Ok(())
}
