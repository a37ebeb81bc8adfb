//! The worker as a service: accepts coordinators, and serves their jobs one at a time, in turn.

use std::net::{SocketAddr, ToSocketAddrs};
use std::sync::{Arc, Mutex, Weak};
use std::time::{Duration, Instant};

use dupmill_common::error::{Error, Result};
use dupmill_common::memory::{Resources, resident_memory_bytes};
use dupmill_common::size::Size;
use dupmill_common::threads::{Cancellation, lock};
use tokio::net::{TcpListener, TcpStream};
use tokio::runtime::{self, Handle, Runtime};
use tokio::sync::{Semaphore, oneshot};
use tracing::{info, warn};

use crate::session::{QUEUE_DEPTH, Session};
use crate::watchdog;
use crate::wire::handshake::{Purpose, greet_coordinator};
use crate::wire::link::{self, Inbox, Link, Outbox};
use crate::wire::message::{Control, Message, read_message, unexpected, write_control};
use crate::wire::secret::Secret;
use crate::wire::status::{JobStatus, WorkerStatus};

/// How long a connection may take to say who it is.
const HANDSHAKE_DEADLINE: Duration = Duration::from_secs(10);
/// How long `worker status` waits for the temp disk.
const DISK_DEADLINE: Duration = Duration::from_millis(500);
/// The most jobs in the queue, with the one that runs. Each has a thread.
const MAX_JOBS: usize = 64;

/// A worker that listens but does not serve yet.
pub struct Server {
    runtime: Runtime,
    listener: TcpListener,
    address: SocketAddr,
    worker: Worker,
}

struct Worker {
    /// Coordinators take workers in the order of their ids, so two jobs never wait for each other.
    id: u64,
    resources: Resources,
    secret: Option<Secret>,
    /// Whether a silent coordinator is waited for.
    patient: bool,
    /// One permit, given out first come, first served.
    turn: Semaphore,
    /// A permit for each free place in the queue.
    seats: Arc<Semaphore>,
    /// The job that has, or last had, the turn.
    latest_job: Mutex<Option<LatestJob>>,
    /// One permit, so that a stalled temp disk holds up one thread at most.
    disk_query: Arc<Semaphore>,
}

struct LatestJob {
    peer: SocketAddr,
    started: Instant,
    /// Gone once the job has ended.
    session: Weak<Session>,
}

impl Server {
    /// Listens on `address`, which must be on loopback unless there is a `secret`.
    pub fn bind(address: &str, resources: Resources, secret: Option<Secret>) -> Result<Self> {
        let failed = || Error::io("listen on", address);
        let unknown = |cause| {
            Error::Usage(format!(
                "cannot listen on {address}: {cause}; give HOST:PORT, as in 127.0.0.1:7411"
            ))
        };
        let addresses: Vec<SocketAddr> = address.to_socket_addrs().map_err(unknown)?.collect();
        if secret.is_none() && !addresses.iter().all(|address| address.ip().is_loopback()) {
            return Err(Error::Usage(format!(
                "{address} can be reached from other machines, so it needs --secret-file; \
                 make one with `dupmill secret FILE`"
            )));
        }
        let runtime =
            runtime::Builder::new_current_thread().enable_all().build().map_err(failed())?;
        let listener = runtime.block_on(TcpListener::bind(&addresses[..])).map_err(failed())?;
        let address = listener.local_addr().map_err(failed())?;
        let worker = Worker {
            id: rand::random(),
            resources,
            secret,
            patient: false,
            turn: Semaphore::new(1),
            seats: Semaphore::new(MAX_JOBS).into(),
            latest_job: Mutex::default(),
            disk_query: Semaphore::new(1).into(),
        };
        Ok(Self { runtime, listener, address, worker })
    }

    /// For a worker that dies with its one coordinator: that one may be suspended for any time.
    pub fn never_time_out(&mut self) {
        self.worker.patient = true;
    }

    /// Where it listens.
    pub fn address(&self) -> SocketAddr {
        self.address
    }

    /// Serves job after job.
    pub fn run(self) -> ! {
        let worker = Arc::new(self.worker);
        self.runtime.block_on(async {
            loop {
                match self.listener.accept().await {
                    Ok((stream, peer)) => {
                        drop(tokio::spawn(Arc::clone(&worker).admit(stream, peer)))
                    }
                    Err(cause) => {
                        // Out of file descriptors, most likely: handshake deadlines will free some.
                        warn!("cannot accept a connection: {cause}");
                        tokio::time::sleep(Duration::from_millis(200)).await;
                    }
                }
            }
        })
    }
}

impl Worker {
    async fn admit(self: Arc<Self>, stream: TcpStream, peer: SocketAddr) {
        let handshake = greet_coordinator(stream, self.secret.as_ref());
        let greeted = match tokio::time::timeout(HANDSHAKE_DEADLINE, handshake).await {
            Ok(Ok((greeted, Purpose::Job))) => greeted,
            // If the answer cannot be sent, the caller has gone.
            Ok(Ok((greeted, Purpose::Status))) => {
                return drop(self.status().await.send(greeted).await);
            }
            Ok(Err(error)) => return warn!("refused {peer}: {error}"),
            Err(_) => return warn!("refused {peer}: it did not finish the handshake in time"),
        };
        let timeout = greeted.timeout;
        let (link, inbox, outbox) = link::open(greeted, QUEUE_DEPTH, Cancellation::default());
        tokio::spawn(watchdog::watch(self.resources.temp_dir.clone(), timeout, Arc::clone(&link)));
        if self.patient {
            link.never_time_out();
        }
        let Ok(seat) = Arc::clone(&self.seats).try_acquire_owned() else {
            warn!("refused {peer}: too many jobs are waiting");
            return link.close(format!("its queue is full, with {MAX_JOBS} jobs"));
        };
        let (runtime, mut streams) = (Handle::current(), (inbox, outbox));
        let spawned = std::thread::Builder::new().spawn(move || {
            let _seat = seat;
            if let Err(error) = self.serve(peer, &link, &mut streams, &runtime) {
                link.close(&error);
                warn!("job from {peer} abandoned: {error}");
            }
        });
        if let Err(cause) = spawned {
            warn!("refused {peer}: {cause}");
        }
    }

    async fn status(&self) -> WorkerStatus {
        let temp_free_bytes = tokio::time::timeout(DISK_DEADLINE, self.temp_free_bytes()).await;
        let job = lock(&self.latest_job).as_ref().and_then(|job| {
            let session = job.session.upgrade()?;
            Some(JobStatus {
                coordinator: job.peer.to_string(),
                seconds: job.started.elapsed().as_secs_f64(),
                stage: session.stage().map(String::from),
                received_bytes: session.received_bytes(),
                spilled_bytes: session.spilled_bytes(),
            })
        });
        let taken_seats = MAX_JOBS - self.seats.available_permits();
        WorkerStatus {
            version: env!("CARGO_PKG_VERSION").into(),
            waiting_jobs: taken_seats.saturating_sub(job.is_some().into()),
            job,
            memory_bytes: resident_memory_bytes(),
            memory_cap_bytes: self.resources.memory_bytes as u64,
            temp_dir: self.resources.temp_dir.path().display().to_string(),
            temp_free_bytes: temp_free_bytes.ok().flatten(),
        }
    }

    async fn temp_free_bytes(&self) -> Option<u64> {
        let permit = Arc::clone(&self.disk_query).acquire_owned().await.ok()?;
        let (temp_dir, (answer, answered)) = (self.resources.temp_dir.clone(), oneshot::channel());
        let ask = move || {
            let _permit = permit;
            answer.send(temp_dir.free_bytes())
        };
        std::thread::Builder::new().spawn(ask).ok()?;
        answered.await.ok().flatten()
    }

    fn serve(
        &self,
        peer: SocketAddr,
        link: &Link,
        (inbox, outbox): &mut (Inbox, Outbox),
        runtime: &Handle,
    ) -> Result<()> {
        let memory_bytes = self.resources.memory_bytes;
        write_control(outbox, &Control::Hello { id: self.id, memory_bytes })?;
        let Message::Control(Control::Start(settings)) = read_message(inbox)? else {
            return Err(unexpected());
        };
        if self.turn.available_permits() == 0 {
            info!("job from {peer} waits for its turn");
        }
        let _turn = runtime.block_on(async {
            tokio::select! {
                turn = self.turn.acquire() => Ok(turn),
                () = link.closed() => Err(link.error()),
            }
        })?;
        let session = Session::new(settings, &self.resources, link.cancellation.clone())?;
        let (session, started) = (Arc::new(session), Instant::now());
        *lock(&self.latest_job) =
            Some(LatestJob { peer, started, session: Arc::downgrade(&session) });
        link.widen();
        write_control(outbox, &Control::Ready)?;
        info!("job from {peer} started");
        while session.serve_round(inbox, outbox)? {}
        let records = session.records();
        let (seconds, spilled) = (started.elapsed().as_secs_f64(), Size(session.spilled_bytes()));
        drop(session);
        info!("job from {peer} finished: {records} records in {seconds:.2} s, {spilled} spilled");
        Ok(())
    }
}
