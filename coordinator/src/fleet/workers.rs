//! The workers of one job: how they are started or reached, and what the coordinator holds for each.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::Duration;

use dupmill_common::error::{Error, Result};
use dupmill_common::memory::{MAX_PARTITIONS, MIN_MEMORY_BYTES};
use dupmill_common::size::{KIB, MIB};
use dupmill_worker::wire::handshake::Purpose;
use dupmill_worker::wire::link;
use dupmill_worker::wire::message::Control;
use tokio::runtime::{self, Runtime};

use super::children::Children;
use super::connection::{Channel, Connection, dial};
use super::options::{Address, FleetOptions, Origin};
use crate::report::{Report, WorkerReport};
use crate::request::Request;

/// With fewer, the shares of workers that have processes of their own would be more than a percent from even.
const MIN_PARTITIONS: usize = 256;

/// What the coordinator holds for each worker.
#[derive(Clone, Copy)]
pub struct Buffers {
    /// How many frames wait in each direction.
    queue_depth: usize,
    /// How much of one partition's result is held in memory.
    pub hold_bytes: usize,
}

impl Buffers {
    pub fn new(memory_bytes: usize, workers: usize) -> Self {
        let bytes_each = memory_bytes / 32 / workers;
        Self {
            queue_depth: (bytes_each / (128 * KIB)).clamp(2, 16),
            hold_bytes: bytes_each.clamp(64 * KIB, 16 * MIB),
        }
    }

    pub fn bytes(self) -> usize {
        link::memory_bytes(self.queue_depth) + self.hold_bytes
    }
}

/// The workers of one job.
pub struct Fleet {
    pub(super) members: Vec<Member>,
    pub(super) buffers: Buffers,
    children: Option<Children>,
    /// Serves the sockets, if there are any.
    runtime: Option<Runtime>,
}

pub struct Member {
    pub address: Address,
    /// Or why there is none.
    pub connection: Result<Connection, String>,
    pub lines: AtomicU64,
    pub spilled_bytes: AtomicU64,
}

impl Member {
    /// A worker that cannot be reached is a member too, and is lost from the start.
    pub fn new(address: Address, connection: Result<Connection>) -> Result<Self> {
        let connection = match connection {
            Err(Error::Link(reason)) => Err(reason),
            connection => Ok(connection?),
        };
        Ok(Self { address, connection, lines: 0.into(), spilled_bytes: 0.into() })
    }

    /// There is one if the worker was reached through a socket.
    pub fn link(&self) -> Option<&link::Link> {
        self.connection.as_ref().ok()?.link.as_deref()
    }

    pub fn id(&self) -> Option<u64> {
        self.connection.as_ref().ok().map(|connection| connection.id)
    }
}

impl Fleet {
    /// The workers at the other ends of `channels`.
    pub fn of_channels(channels: Vec<Channel>, request: &Request) -> Result<Self> {
        let buffers = Buffers::new(request.resources.memory_bytes, channels.len());
        let member = |(number, channel): (usize, _)| {
            Member::new(
                Address { name: number.to_string(), weight: 1.0 },
                Connection::new(channel, None),
            )
        };
        let members = channels.into_iter().enumerate().map(member).collect::<Result<_>>()?;
        Ok(Self { members, buffers, children: None, runtime: None })
    }
    /// Starts or reaches the workers, without occupying them yet.
    pub fn gather(options: FleetOptions, request: &Request) -> Result<Self> {
        let resources = &request.resources;
        let (children, addresses, secret) = match options.origin {
            Origin::Listening(addresses, secret) => (None, addresses, secret),
            Origin::Children(count) => {
                let (children, addresses, secret) = Children::start(count, resources)?;
                (Some(children), addresses, secret)
            }
        };
        let mut builder = runtime::Builder::new_multi_thread();
        let runtime =
            builder.worker_threads(resources.threads.min(addresses.len())).enable_all().build();
        let runtime = runtime.map_err(Error::io("start", "the threads for sockets"))?;
        let buffers = Buffers::new(resources.memory_bytes, addresses.len());
        let dials: Vec<_> = addresses
            .iter()
            .map(|address| {
                let dialled =
                    dial(address.name.clone(), secret.clone(), Purpose::Job, options.timeout);
                let cancellation = request.cancellation.child();
                runtime.spawn(async move {
                    Ok(link::open(dialled.await?, buffers.queue_depth, cancellation))
                })
            })
            .collect();

        let mut members = Vec::<Member>::new();
        for (address, dialled) in addresses.into_iter().zip(dials) {
            let opened = runtime.block_on(dialled).expect("dialling does not panic");
            let connection = opened.and_then(|(link, inbox, outbox)| {
                Connection::new(
                    Channel { inbox: Box::new(inbox), outbox: Box::new(outbox) },
                    Some(link),
                )
            });
            let member = Member::new(address, connection)?;
            if let Some(twin) =
                members.iter().find(|other| member.id().is_some() && other.id() == member.id())
            {
                let (twin, name) = (&twin.address.name, &member.address.name);
                return Err(Error::Usage(format!(
                    "{twin} and {name} are the same worker; name it once, with a weight"
                )));
            }
            members.push(member);
        }
        Ok(Self { members, buffers, children, runtime: Some(runtime) })
    }

    /// The memory cap of the smallest worker. Children grow with their parent, so they set no limit of their own.
    pub fn peer_memory_bytes(&self) -> Option<usize> {
        self.children.is_none().then(|| self.least_memory_bytes())
    }

    fn least_memory_bytes(&self) -> usize {
        let memories = self.connections().map(|(_, connection)| connection.memory_bytes);
        memories.min().unwrap_or(usize::MAX).max(MIN_MEMORY_BYTES)
    }

    /// The number of partitions for a job that would have `local` ones in one process.
    pub fn partitions(&self, local: usize) -> usize {
        let workers = self.members.len();
        let affordable = self.least_memory_bytes() / (128 * KIB) * workers;
        let least = if self.runtime.is_some() { MIN_PARTITIONS } else { 0 };
        let wanted = local.min(affordable).max(least).max(4 * workers);
        wanted.next_multiple_of(workers).min(MAX_PARTITIONS / workers * workers)
    }

    /// Adds the workers' figures to the job's. `lost` says which were dropped.
    pub fn add_figures(&self, mut report: Report, lost: impl Fn(usize) -> bool) -> Report {
        for (worker, member) in self.members.iter().enumerate() {
            report.spilled_bytes += member.spilled_bytes.load(Relaxed);
            report.workers.push(WorkerReport {
                address: member.address.name.clone(),
                lines: member.lines.load(Relaxed),
                sent_bytes: member.link().map_or(0, link::Link::sent_bytes),
                lost: lost(worker),
            });
        }
        report.peak_memory_bytes += self.children.as_ref().map_or(0, Children::peak_memory_bytes);
        report
    }

    pub fn connections(&self) -> impl Iterator<Item = (usize, &Connection)> {
        self.members
            .iter()
            .enumerate()
            .filter_map(|(worker, member)| Some((worker, member.connection.as_ref().ok()?)))
    }

    /// Frees the workers for their next jobs.
    pub fn dismiss(&self) {
        // A worker that does not hear this frees everything all the same, when the connection ends.
        self.connections().for_each(|(_, connection)| drop(connection.say(&Control::Done)));
        let gone = async {
            for link in self.members.iter().filter_map(Member::link) {
                link.closed().await;
            }
        };
        if let (Some(runtime), None) = (&self.runtime, &self.children) {
            let _ = runtime
                .block_on(async { tokio::time::timeout(Duration::from_secs(1), gone).await });
        }
    }
}
