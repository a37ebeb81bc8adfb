//! One coordinator's job on a worker. Each round is a task, whose exchange is the connection.

use std::io::{Read, Write};
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex};

use crc32fast::Hasher;
use dupmill_common::entries::{Batch, Batcher, Entry, MAX_LANE_BYTES};
use dupmill_common::error::{Error, Result};
use dupmill_common::memory::{Budget, Demand, MAX_LINE_LIMIT_BYTES, MAX_PARTITIONS, Resources};
use dupmill_common::threads::{Cancellation, JobThread, OrderedWriter, WriteSlot, lock};
use dupmill_dataflow::{
    Exchange, Exit, Inbox, Output, PartitionSummary, Store, Target, ThreadOutputs, Workspace,
};
use dupmill_operators::plan::{FIRST_STAGE, Stage};

use crate::wire::link;
use crate::wire::message::{
    BatchHead, Control, JobSettings, Message, Reduced, lane_of, read_message, unexpected,
    write_batch, write_control,
};

/// How many frames wait in each direction.
pub const QUEUE_DEPTH: usize = 8;
/// How much a thread takes from the connection before it lets another read.
const LOAD_BYTES: usize = 64 << 10;
const LOAD_BATCHES: usize = 1024;

/// A job that has the worker to itself.
pub struct Session {
    settings: JobSettings,
    workspace: Arc<Workspace>,
    records: AtomicU64,
    received_bytes: AtomicU64,
    /// The stage of the latest round.
    stage: Mutex<Option<&'static str>>,
}

impl Session {
    /// Refuses settings that make no sense, or that do not fit `resources`.
    ///
    /// `cancellation` is the connection's, so that a thread that fails wakes those that wait on it.
    pub fn new(
        settings: JobSettings,
        resources: &Resources,
        cancellation: Cancellation,
    ) -> Result<Self> {
        if !(1..=MAX_PARTITIONS).contains(&settings.partitions)
            || settings.entry_bytes > 3 * MAX_LINE_LIMIT_BYTES
        {
            return Err(unexpected());
        }
        let demand = move |_| Demand {
            received_entry_bytes: settings.entry_bytes,
            fixed_bytes: link::memory_bytes(QUEUE_DEPTH),
            ..Demand::default()
        };
        let budget = Budget::new(resources, "records as long as --max-line allows", demand)?;
        let workspace = Workspace::new(budget, &resources.temp_dir, cancellation);
        let (records, received_bytes, stage) = Default::default();
        Ok(Self { settings, workspace, records, received_bytes, stage })
    }

    /// Serves the next round. Returns false if the coordinator is done instead.
    pub fn serve_round(
        &self,
        inbox: &mut (dyn Read + Send),
        outbox: &mut (dyn Write + Send),
    ) -> Result<bool> {
        let stage = match read_message(&mut &mut *inbox)? {
            Message::Control(Control::Round(op)) if op.is_valid() => {
                op.into_stage(self.settings.hash)
            }
            Message::Control(Control::Done) => return Ok(false),
            _ => return Err(unexpected()),
        };
        *lock(&self.stage) = Some(stage.name);
        let intake =
            Mutex::new(Intake { inbox, ending: None, entries: vec![0; self.settings.partitions] });
        let mut exchange =
            TcpExchange { session: self, stage: &stage, intake, outbox: Mutex::new(outbox) };
        stage.op.run(&mut exchange, &self.workspace, &|_: &str| {})?;
        lock(&exchange.outbox).flush().map_err(Error::io("use", "the connection")).map(|()| true)
    }

    /// How many records the job has counted.
    pub fn records(&self) -> u64 {
        self.records.load(Relaxed)
    }

    /// How much the coordinator has sent, in entries' bytes.
    pub fn received_bytes(&self) -> u64 {
        self.received_bytes.load(Relaxed)
    }

    /// The stage of the latest round, if one has begun.
    pub fn stage(&self) -> Option<&'static str> {
        *lock(&self.stage)
    }

    /// How much the job has spilled.
    pub fn spilled_bytes(&self) -> u64 {
        self.workspace.spill.written_bytes()
    }
}

/// The worker's end of one round.
struct TcpExchange<'a> {
    session: &'a Session,
    stage: &'a Stage,
    intake: Mutex<Intake<'a>>,
    outbox: Mutex<&'a mut (dyn Write + Send)>,
}

/// The connection, the message that ended the round's entries, and how many entries each partition has had.
struct Intake<'a> {
    inbox: &'a mut (dyn Read + Send),
    ending: Option<Control>,
    entries: Vec<u64>,
}

impl Exchange for TcpExchange<'_> {
    /// Each round starts empty: nothing is ever sent again into old state.
    fn receive(&mut self) -> Result<Inbox> {
        let Session { workspace, settings, .. } = self.session;
        let store = self.stage.input.new_store(workspace, settings.partitions, Exit::Drain);
        workspace.in_parallel(|thread| self.take_in(&store, thread))?;
        let Some(Control::Reduce { partitions }) = lock(&self.intake).ending.take() else {
            return Err(unexpected());
        };
        let partitions = Vec::from_iter(partitions.into_iter().map(usize::from));
        if partitions.iter().any(|&partition| partition >= store.partitions()) {
            return Err(unexpected());
        }
        Ok(Inbox { store, partitions, checksums: None })
    }

    fn outputs(&self) -> impl ThreadOutputs {
        // The stages that do not print need a share for a set of shingles.
        let shares = 1 + usize::from(self.stage.prints());
        let buffer = Vec::with_capacity(shares * self.session.workspace.layout().share_bytes);
        Replies { exchange: self, buffer, sent: Hasher::new() }
    }
}

impl TcpExchange<'_> {
    fn take_in(&self, store: &Store, thread: &JobThread) -> Result<()> {
        let Session { workspace, settings, .. } = self.session;
        let settings = JobSettings { partitions: store.partitions(), ..*settings };
        let (mut load, mut heads) = (Vec::new(), Vec::<BatchHead>::new());
        loop {
            let (mut long_record_buffer, mut intake) = (None, lock(&self.intake));
            while intake.ending.is_none() && load.len() < LOAD_BYTES && heads.len() < LOAD_BATCHES {
                match read_message(&mut intake.inbox)? {
                    Message::Control(control) => intake.ending = Some(control),
                    Message::Batch(head) => {
                        heads.push(head.check(&settings)?);
                        intake.entries[head.partition] += head.entries as u64;
                        if head.bytes > workspace.layout().share_bytes.max(LOAD_BYTES) {
                            long_record_buffer = Some(workspace.budget.long_record_buffer(thread)?);
                        }
                        head.read_body(&mut intake.inbox, &mut load)?;
                    }
                }
            }
            drop(intake);
            if heads.is_empty() {
                return Ok(());
            }
            self.session.received_bytes.fetch_add(load.len() as u64, Relaxed);
            let mut at = 0;
            for BatchHead { partition, entries, bytes } in heads.drain(..) {
                store.append(Batch { partition, entries, pieces: &[&load[at..at + bytes]] })?;
                at += bytes;
            }
            load.clear();
            if long_record_buffer.is_some() {
                load.shrink_to_fit();
            }
        }
    }
}

/// Sends all results of a partition in one write slot, and then the partition's summary.
struct Replies<'e, 'a> {
    exchange: &'e TcpExchange<'a>,
    buffer: Vec<u8>,
    /// The checksum of the results of the current partition.
    sent: Hasher,
}

impl ThreadOutputs for Replies<'_, '_> {
    fn start_partition<'p>(&'p mut self, slot: &'p WriteSlot) -> impl Output + 'p {
        let Self { exchange: TcpExchange { stage, outbox: stream, .. }, buffer, sent } = self;
        let lanes = 1 + stage.outputs.iter().copied().map(lane_of).max().unwrap_or(0);
        let mut stream = OrderedWriter { stream, slot, buffer };
        let send = move |batch: Batch<'_>| {
            batch.pieces.iter().for_each(|piece| sent.update(piece));
            write_batch(&mut stream, batch)
        };
        Lanes(Batcher::with_lanes_of(MAX_LANE_BYTES, Box::new(send), lanes))
    }

    fn end_partition(
        &mut self,
        partition: usize,
        summary: &PartitionSummary,
        slot: WriteSlot,
    ) -> Result<()> {
        let Self { exchange: TcpExchange { session, stage, intake, outbox: stream }, buffer, sent } =
            self;
        if stage.name == FIRST_STAGE {
            session.records.fetch_add(summary.checksum.records, Relaxed);
        }
        let reduced = Control::Reduced(Box::new(Reduced {
            partition,
            summary: summary.clone(),
            received_entries: lock(intake).entries[partition],
            results_checksum: std::mem::take(sent).finalize(),
            spilled_bytes: session.spilled_bytes(),
        }));
        write_control(&mut OrderedWriter { stream, slot: &slot, buffer }, &reduced)?;
        slot.end()
    }

    fn finish(self) -> Result<()> {
        Ok(())
    }
}

/// Gathers the entries of each target into batches.
struct Lanes<'a>(Batcher<'a>);

impl Output for Lanes<'_> {
    #[inline(always)]
    fn push(&mut self, target: Target, entry: &Entry<'_>) -> Result<()> {
        self.0.push(lane_of(target), entry)
    }

    fn flush(&mut self) -> Result<()> {
        self.0.flush()
    }
}
