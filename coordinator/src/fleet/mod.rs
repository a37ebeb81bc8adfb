//! Counting on workers, over TCP. The coordinator alone reads, commits and writes.

mod children;
mod connection;
mod membership;
mod options;
mod recovery;
mod round;

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::Duration;

use dupmill_common::error::{Error, Result};
use dupmill_common::memory::{Demand, MAX_PARTITIONS, MIN_MEMORY_BYTES};
use dupmill_common::size::{KIB, MIB};
use dupmill_formats::input::InputSet;
use dupmill_worker::wire::link;
use dupmill_worker::wire::message::{Control, JobSettings};
use tokio::runtime::{self, Runtime};

use crate::delivery::Delivery;
use crate::direct::DirectJob;
use crate::report::{Report, WorkerReport};
use crate::request::Request;
use children::Children;
use connection::{Connection, dial};
use membership::Membership;
use options::{Address, Origin};
use round::Rounds;

pub use children::PARENT_FLAG;
pub use options::FleetOptions;

/// With fewer, shares of the work would be more than a percent from even.
const MIN_PARTITIONS: usize = 256;

/// A worker's socket, and a child's pipe.
const WORKER_DESCRIPTORS: usize = 2;

/// Runs the job on the workers that `options` name.
pub fn run(
    request: &Request,
    files: InputSet,
    options: FleetOptions,
    delivery: Delivery,
) -> Result<Report> {
    let fleet = Fleet::gather(options, request)?;
    let workers = fleet.members.len();
    // Children grow with their parent, so they set no limit of their own.
    let peer_memory_bytes = fleet.children.is_none().then(|| fleet.least_memory_bytes());
    let direct = DirectJob::open(request, files, delivery, peer_memory_bytes, move |cap| Demand {
        fixed_bytes: workers * Buffers::new(cap, workers).bytes(),
        fixed_descriptors: workers * WORKER_DESCRIPTORS,
        ..Demand::default()
    })?;
    let mut scan = direct.strategy()?;
    scan.partitions = fleet.partitions(scan.partitions);
    let wire_settings = JobSettings {
        hash: scan.hash,
        partitions: scan.partitions,
        entry_bytes: scan.context.layout().entry_bytes,
        selection: scan.settings.selection,
    };
    let membership = Membership::enlist(&fleet, wire_settings, &scan)?;
    let report = direct.answer(scan, &mut Rounds::new(&membership, wire_settings))?;
    let report = fleet.add_figures(report, |worker| membership.is_lost(worker));
    drop(membership);
    direct.publish(report)
}

/// What the coordinator holds for each worker.
#[derive(Clone, Copy)]
struct Buffers {
    /// How many frames wait in each direction.
    queue_depth: usize,
    /// How much of one partition's result is held in memory.
    hold_bytes: usize,
}

impl Buffers {
    fn new(memory_bytes: usize, workers: usize) -> Self {
        let bytes_each = memory_bytes / 32 / workers;
        Self {
            queue_depth: (bytes_each / (128 * KIB)).clamp(2, 16),
            hold_bytes: bytes_each.clamp(64 * KIB, 16 * MIB),
        }
    }

    fn bytes(self) -> usize {
        link::memory_bytes(self.queue_depth) + self.hold_bytes
    }
}

/// The workers of one job.
struct Fleet {
    members: Vec<Member>,
    buffers: Buffers,
    children: Option<Children>,
    runtime: Runtime,
}

struct Member {
    address: Address,
    /// Or why there is none.
    connection: Result<Connection, String>,
    lines: AtomicU64,
    spilled_bytes: AtomicU64,
}

impl Fleet {
    /// Starts or reaches the workers, without occupying them yet.
    fn gather(options: FleetOptions, request: &Request) -> Result<Self> {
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
                let dialled = dial(address.name.clone(), secret.clone(), options.timeout);
                let cancellation = request.cancellation.child();
                runtime.spawn(async move {
                    Ok(link::open(dialled.await?, buffers.queue_depth, cancellation))
                })
            })
            .collect();

        let mut members = Vec::<Member>::new();
        for (address, dialled) in addresses.into_iter().zip(dials) {
            let opened = runtime.block_on(dialled).expect("dialling does not panic");
            let connection = match opened.and_then(Connection::new) {
                Err(Error::Link(reason)) => Err(reason),
                connection => Ok(connection?),
            };
            let id = |connection: &Result<Connection, _>| {
                connection.as_ref().ok().map(|connection| connection.id)
            };
            if let Some(twin) = members
                .iter()
                .find(|member| connection.is_ok() && id(&member.connection) == id(&connection))
            {
                let (twin, name) = (&twin.address.name, &address.name);
                return Err(Error::Usage(format!(
                    "{twin} and {name} are the same worker; name it once, with a weight"
                )));
            }
            members.push(Member { address, connection, lines: 0.into(), spilled_bytes: 0.into() });
        }
        Ok(Self { members, buffers, children, runtime })
    }

    /// The memory cap of the smallest worker.
    fn least_memory_bytes(&self) -> usize {
        let memories = self.connections().map(|(_, connection)| connection.memory_bytes);
        memories.min().unwrap_or(usize::MAX).max(MIN_MEMORY_BYTES)
    }

    /// The number of partitions for a job that would have `local` ones in one process.
    fn partitions(&self, local: usize) -> usize {
        let workers = self.members.len();
        let affordable = self.least_memory_bytes() / (128 * KIB) * workers;
        let wanted = local.min(affordable).max(MIN_PARTITIONS).max(4 * workers);
        wanted.next_multiple_of(workers).min(MAX_PARTITIONS / workers * workers)
    }

    /// Adds the workers' figures to the job's. `lost` says which were dropped.
    fn add_figures(&self, mut report: Report, lost: impl Fn(usize) -> bool) -> Report {
        for (worker, Member { address, connection, lines, spilled_bytes }) in
            self.members.iter().enumerate()
        {
            report.spilled_bytes += spilled_bytes.load(Relaxed);
            report.workers.push(WorkerReport {
                address: address.name.clone(),
                lines: lines.load(Relaxed),
                sent_bytes: connection
                    .as_ref()
                    .map_or(0, |connection| connection.link.sent_bytes()),
                lost: lost(worker),
            });
        }
        report.peak_memory_bytes += self.children.as_ref().map_or(0, Children::peak_memory_bytes);
        report
    }

    fn connections(&self) -> impl Iterator<Item = (usize, &Connection)> {
        self.members
            .iter()
            .enumerate()
            .filter_map(|(worker, member)| Some((worker, member.connection.as_ref().ok()?)))
    }

    /// Frees the workers for their next jobs.
    fn dismiss(&self) {
        // A worker that does not hear this frees everything all the same, when the connection ends.
        self.connections().for_each(|(_, connection)| drop(connection.say(&Control::Done)));
        let gone = async {
            for (_, connection) in self.connections().filter(|_| self.children.is_none()) {
                connection.link.closed().await;
            }
        };
        let _ = self
            .runtime
            .block_on(async { tokio::time::timeout(Duration::from_secs(1), gone).await });
    }
}
