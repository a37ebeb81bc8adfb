//! Counting on workers, over TCP. The coordinator alone reads, commits and writes.

mod children;
mod connection;
mod recovery;
mod roster;
mod round;

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use dupmill_common::error::{Error, Result};
use dupmill_common::resources::{MAX_PARTITIONS, MIN_MEMORY_BYTES, Resources};
use dupmill_common::size::{KIB, MIB};
use dupmill_common::threads::lock;
use dupmill_common::wire::link;
use dupmill_common::wire::message::{Control, Terms};
use tokio::runtime::{self, Runtime};
use tracing::info;

use children::Children;
pub use children::PARENT_FLAG;
use connection::{Connection, dial};
use recovery::{Failure, Recovery};
pub use roster::Roster;
use roster::{Address, Origin};
pub use round::Rounds;

use crate::input::Corpus;
use crate::observer::Observer;
use crate::report::{Report, WorkerReport};

/// How often the inputs are read at most.
const MAX_ROUNDS: usize = 8;
/// With fewer, shares of the work would be more than a percent from even.
const MIN_PARTITIONS: usize = 256;

/// The workers of one job.
pub struct Fleet {
    members: Vec<Member>,
    queue_depth: usize,
    /// How much of one partition's result is held in memory, for each worker.
    hold_bytes: usize,
    observer: Arc<dyn Observer>,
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
    /// Starts or reaches the workers, without occupying them yet. Children's memory comes out of `resources`.
    pub fn gather(
        roster: Roster,
        resources: &mut Resources,
        observer: &Arc<dyn Observer>,
    ) -> Result<Self> {
        let (children, addresses, secret) = match roster.origin {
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
        let bytes_each = resources.memory_bytes / 32 / addresses.len();
        let queue_depth = (bytes_each / (128 * KIB)).clamp(2, 16);
        let dials: Vec<_> = addresses
            .iter()
            .map(|address| {
                let dialled = dial(address.name.clone(), secret.clone(), roster.timeout);
                runtime.spawn(async move { Ok(link::open(dialled.await?, queue_depth)) })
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
        let hold_bytes = bytes_each.clamp(64 * KIB, 16 * MIB);
        Ok(Self {
            members,
            queue_depth,
            hold_bytes,
            observer: Arc::clone(observer),
            children,
            runtime,
        })
    }

    /// The memory cap of the smallest worker.
    pub fn least_memory_bytes(&self) -> usize {
        let memories = self.connections().map(|(_, connection)| connection.memory_bytes);
        memories.min().unwrap_or(usize::MAX).max(MIN_MEMORY_BYTES)
    }

    /// What the connections cost the coordinator.
    pub fn memory_bytes(&self) -> usize {
        self.members.len() * (link::memory_bytes(self.queue_depth) + self.hold_bytes)
    }

    /// The number of partitions for a job that would have `local` ones in one process.
    pub fn partitions(&self, local: usize) -> usize {
        let workers = self.members.len();
        let affordable = self.least_memory_bytes() / (128 * KIB) * workers;
        let wanted = local.min(affordable).max(MIN_PARTITIONS).max(4 * workers);
        wanted.next_multiple_of(workers).min(MAX_PARTITIONS / workers * workers)
    }

    /// Waits until every worker is this job's. All jobs take workers in one order, so none deadlock.
    pub fn enlist(&self, terms: Terms, corpus: &Corpus) -> Result<Rounds<'_>> {
        let pipe = corpus
            .found
            .inputs
            .iter()
            .find(|input| !input.is_rereadable())
            .map(|input| input.title());
        let weights = self.members.iter().map(|member| Some(member.address.weight)).collect();
        let recovery =
            Recovery::new(weights, terms.partitions, if pipe.is_some() { 1 } else { MAX_ROUNDS });
        let roll =
            Roll { fleet: self, pipe, recovery: Mutex::new(recovery), stopped: Mutex::new(None) };
        let mut order: Vec<_> = self.members.iter().enumerate().collect();
        order.sort_by_key(|(_, member)| {
            member.connection.as_ref().ok().map(|connection| connection.id)
        });
        for (worker, Member { connection, address, .. }) in order {
            info!("asking for worker {}", address.name);
            let connection = connection.as_ref().map_err(|reason| Error::Link(reason.clone()));
            if let Err(error) = connection.and_then(|connection| connection.start(terms)) {
                roll.lose(worker, &error);
            }
        }
        roll.check()?;
        Ok(Rounds::new(roll, terms))
    }

    /// Adds the workers' figures to the job's. `lost` says which were dropped.
    pub fn add_figures(&self, mut report: Report, lost: impl Fn(usize) -> bool) -> Report {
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

/// Which workers are still in the job, as all of its threads see it.
struct Roll<'a> {
    fleet: &'a Fleet,
    /// An input that cannot be read again.
    pipe: Option<String>,
    recovery: Mutex<Recovery>,
    /// Why the job cannot go on. Once it is set, every connection is closed.
    stopped: Mutex<Option<String>>,
}

impl Roll<'_> {
    /// Drops a worker with a warning, or stops the job if it cannot do without it.
    fn lose(&self, worker: usize, cause: &Error) {
        let Member { address, connection, .. } = &self.fleet.members[worker];
        let mut recovery = lock(&self.recovery);
        if lock(&self.stopped).is_some() || !recovery.lose(worker) {
            return;
        }
        let loss = format!("lost worker {}: {cause}", address.name);
        let Some(failure) = recovery.failure() else {
            connection.iter().for_each(|connection| {
                connection.link.close("the coordinator has dropped this worker")
            });
            return self.fleet.observer.warn(&format!("{loss}; going on without it"));
        };
        self.stop(format!("{loss}; {}", self.explain(failure)));
    }

    fn explain(&self, failure: Failure) -> String {
        match (failure, &self.pipe) {
            (Failure::NoWorkers, _) => {
                "no worker is left, so check the workers and run the job again".into()
            }
            (Failure::NoRounds, Some(pipe)) => {
                format!("{pipe} cannot be read again, so give the job a file")
            }
            (Failure::NoRounds, None) => {
                format!("workers were lost in {MAX_ROUNDS} rounds running, so check them")
            }
        }
    }

    /// Wakes every thread that waits on a connection.
    fn stop(&self, reason: impl ToString) {
        lock(&self.stopped).get_or_insert_with(|| reason.to_string());
        self.fleet.connections().for_each(|(_, connection)| {
            connection.link.close("the coordinator has stopped the job")
        });
    }

    fn check(&self) -> Result<()> {
        lock(&self.stopped).clone().map_or(Ok(()), |reason| Err(Error::Other(reason)))
    }
}
