//! One coordinator's job on a worker: rounds of taking entries in and giving partitions back.

use std::io::{Read, Write};
use std::sync::{Arc, Mutex};

use dupmill_common::entries::{Batch, Batcher, KeyHasher, MAX_LANE_BYTES, Sink};
use dupmill_common::error::{Error, Result};
use dupmill_common::memory::{Budget, Demand, MAX_LINE_LIMIT_BYTES, MAX_PARTITIONS, Resources};
use dupmill_common::threads::{Cancellation, JobThread, OrderedWriter, lock};
use dupmill_dataflow::{CountingStore, Exit, Workspace};
use dupmill_operators::select::Reducer;

use crate::wire::link;
use crate::wire::message::{
    BatchHead, Control, JobSettings, Message, read_message, unexpected, write_batch, write_control,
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
        Ok(Self { settings, workspace: Workspace::new(budget, &resources.temp_dir, cancellation) })
    }

    /// Serves rounds until the coordinator is done, and returns how many records were counted.
    pub fn serve(
        &self,
        inbox: &mut (impl Read + Send),
        outbox: &mut (impl Write + Send),
    ) -> Result<u64> {
        let JobSettings { hash, selection, partitions, .. } = self.settings;
        let mut records = 0u64;
        loop {
            // Each round starts empty: nothing is ever resent into old state.
            let store = CountingStore::new(
                &self.workspace,
                KeyHasher::new(hash),
                selection,
                partitions,
                Exit::Drain,
            );
            let intake = Mutex::new(Intake { inbox: &mut *inbox, ending: None });
            self.workspace.in_parallel(|thread| self.take_in(&intake, &store, thread))?;
            match lock(&intake).ending.take() {
                Some(Control::Reduce { partitions }) => {
                    records = records.wrapping_add(self.give_back(&store, &partitions, outbox)?);
                }
                Some(Control::Done) => return Ok(records),
                _ => return Err(unexpected()),
            }
        }
    }

    /// How much the job has spilled.
    pub fn spilled_bytes(&self) -> u64 {
        self.workspace.spill.written_bytes()
    }

    fn take_in(
        &self,
        intake: &Mutex<Intake<impl Read>>,
        store: &CountingStore,
        thread: &JobThread,
    ) -> Result<()> {
        let (mut load, mut heads) = (Vec::new(), Vec::<BatchHead>::new());
        loop {
            let mut long_record_buffer = None;
            let mut intake = lock(intake);
            while intake.ending.is_none() && load.len() < LOAD_BYTES && heads.len() < LOAD_BATCHES {
                match read_message(&mut intake.inbox)? {
                    Message::Control(control) => intake.ending = Some(control),
                    Message::Batch(head) => {
                        heads.push(head.check(&self.settings)?);
                        if head.bytes > self.workspace.layout().share_bytes.max(LOAD_BYTES) {
                            long_record_buffer =
                                Some(self.workspace.budget.long_record_buffer(thread)?);
                        }
                        head.read_body(&mut intake.inbox, &mut load)?;
                    }
                }
            }
            drop(intake);
            if heads.is_empty() {
                return Ok(());
            }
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

    /// Sends each partition's selected entries in one write slot, ended by its checksum.
    fn give_back(
        &self,
        store: &CountingStore,
        partitions: &[u16],
        outbox: &mut (impl Write + Send),
    ) -> Result<u64> {
        if partitions.iter().any(|&partition| usize::from(partition) >= self.settings.partitions) {
            return Err(unexpected());
        }
        let stream = &Mutex::new(&mut *outbox);
        let records = self.workspace.in_parallel(|thread| {
            let buffer = &mut Vec::with_capacity(2 * self.workspace.layout().share_bytes);
            let mut records = 0u64;
            while let Some(index) = thread.next_item(partitions.len())? {
                let (partition, slot) = (partitions[index].into(), thread.slot());
                let mut batcher = Batcher::new(
                    Reply(OrderedWriter { stream, slot: &slot, buffer }),
                    1,
                    MAX_LANE_BYTES,
                );
                let (checksum, key_stats) = Reducer::drain(
                    self.settings.selection,
                    store,
                    partition,
                    &slot,
                    #[inline(always)]
                    |entry| batcher.push(0, entry),
                )?;
                batcher.flush()?;
                let (key_stats, spilled_bytes) = (key_stats.into(), self.spilled_bytes());
                write_control(
                    &mut batcher.sink().0,
                    &Control::Reduced { partition, checksum, key_stats, spilled_bytes },
                )?;
                slot.end()?;
                records = records.wrapping_add(checksum.records);
            }
            Ok(records)
        })?;
        outbox.flush().map_err(Error::io("use", "the connection"))?;
        Ok(records.into_iter().fold(0, u64::wrapping_add))
    }
}

/// The connection, and the message that ended the round's entries.
struct Intake<R> {
    inbox: R,
    ending: Option<Control>,
}

/// Sends batches as messages.
struct Reply<W>(W);

impl<W: Write> Sink for Reply<W> {
    fn accept(&mut self, batch: Batch<'_>) -> Result<()> {
        write_batch(&mut self.0, batch)
    }
}
