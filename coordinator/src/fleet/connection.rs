//! Reaches one worker, and takes its results in.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use dupmill_common::entries::{Entry, KeyStats, Order, PartitionChecksum, Run};
use dupmill_common::error::{Error, Result};
use dupmill_common::threads::{JobThread, Waiter, lock};
use dupmill_dataflow::Workspace;
use dupmill_worker::wire::handshake::{Greeted, HandshakeError, greet_worker};
use dupmill_worker::wire::link::{self, Inbox, Link, Outbox};
use dupmill_worker::wire::message::{
    Control, JobSettings, Message, read_message, unexpected, write_control,
};
use dupmill_worker::wire::secret::Secret;
use tokio::net::{TcpStream, lookup_host};

/// Connects to the worker at `name`. An [`Error::Link`] drops the worker; any other stops the job.
pub async fn dial(name: String, secret: Option<Secret>, timeout: Duration) -> Result<Greeted> {
    let unreachable = |cause: std::io::Error| Error::Link(format!("it cannot be reached: {cause}"));
    let greeted = async {
        let addresses: Vec<_> = lookup_host(&name).await.map_err(unreachable)?.collect();
        if secret.is_none() && !addresses.iter().all(|address| address.ip().is_loopback()) {
            return Err(Error::Usage(format!(
                "worker {name} is on another machine, so it needs --secret-file; make one with `dupmill secret FILE`"
            )));
        }
        let stream = TcpStream::connect(&addresses[..]).await.map_err(unreachable)?;
        greet_worker(stream, secret.as_ref(), timeout).await.map_err(|error| match error {
            HandshakeError::Io(_) | HandshakeError::Stranger => Error::Link(error.to_string()),
            _ => Error::Other(format!("cannot use worker {name}: {error}")),
        })
    };
    let silent =
        |_| Err(Error::Link(format!("it did not answer within {} seconds", timeout.as_secs_f64())));
    tokio::time::timeout(timeout, greeted).await.unwrap_or_else(silent)
}

/// A worker that has said who it is.
pub struct Connection {
    pub id: u64,
    pub memory_bytes: usize,
    pub link: Arc<Link>,
    inbox: Mutex<Inbox>,
    pub outbox: Mutex<Outbox>,
}

impl Connection {
    /// Waits for the worker's first message on a link that was just opened.
    pub fn new((link, mut inbox, outbox): (Arc<link::Link>, Inbox, Outbox)) -> Result<Self> {
        link.widen();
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

    /// Takes in the next partition, up to its end frame. What exceeds `hold_bytes` is spilled.
    pub fn receive(
        &self,
        wire_settings: &JobSettings,
        workspace: &Workspace,
        hold_bytes: usize,
        thread: &JobThread,
    ) -> Result<ReducedPartition> {
        let inbox = &mut *lock(&self.inbox);
        let (mut held, mut spilled, mut entries) = (Vec::new(), Vec::new(), 0);
        loop {
            let head = match read_message(inbox)? {
                Message::Batch(head) => head.check(wire_settings)?,
                Message::Control(Control::Reduced {
                    partition,
                    checksum,
                    key_stats,
                    spilled_bytes,
                }) if key_stats.selected.wrapping_add(key_stats.explained) == entries => {
                    return Ok(ReducedPartition {
                        partition,
                        checksum,
                        key_stats: *key_stats,
                        spilled_bytes,
                        held,
                        spilled,
                    });
                }
                Message::Control(_) => return Err(unexpected()),
            };
            let _long_record_buffer = (head.bytes > hold_bytes)
                .then(|| workspace.budget.long_record_buffer(thread))
                .transpose()?;
            head.read_body(inbox, &mut held)?;
            entries += head.entries as u64;
            if held.len() > hold_bytes {
                let held = std::mem::take(&mut held);
                spilled.push(
                    workspace.spill.write_run(|writer| walk(&held, |entry| writer.push(entry)))?,
                );
            }
        }
    }
}

/// The whole result of one partition, not yet committed.
pub struct ReducedPartition {
    pub partition: usize,
    pub checksum: PartitionChecksum,
    pub key_stats: KeyStats,
    /// How much its worker has spilled in this job.
    pub spilled_bytes: u64,
    held: Vec<u8>,
    spilled: Vec<Run>,
}

impl ReducedPartition {
    /// Gives `emit` the selected entries, in no order.
    pub fn walk(
        self,
        workspace: &Workspace,
        waiter: &dyn Waiter,
        mut emit: impl FnMut(&Entry<'_>) -> Result<()>,
    ) -> Result<()> {
        // A merge of one run reads it as it is.
        let mut runs = self.spilled.into_iter();
        runs.try_for_each(|run| {
            workspace.merge(&Order::Position, vec![run], waiter, |_, entry| emit(entry))
        })?;
        walk(&self.held, emit)
    }
}

fn walk(mut encoded: &[u8], mut emit: impl FnMut(&Entry<'_>) -> Result<()>) -> Result<()> {
    while !encoded.is_empty() {
        emit(&Entry::decode(&mut encoded).ok_or_else(unexpected)?)?;
    }
    Ok(())
}
