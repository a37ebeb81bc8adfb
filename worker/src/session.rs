//! One coordinator's job on a worker: rounds of taking entries in and giving partitions back.

use std::io::{Read, Write};
use std::sync::{Arc, Mutex};

use dupmill_common::batch::{Batch, Batcher, MAX_LANE_BYTES, Sink};
use dupmill_common::error::{Error, Result};
use dupmill_common::hash::KeyHasher;
use dupmill_common::order::Order;
use dupmill_common::resources::{MAX_LINE_LIMIT_BYTES, MAX_PARTITIONS, MemoryPlan, Resources};
use dupmill_common::threads::{in_parallel, lock};
use dupmill_common::turnstile::{Turn, Turnstile};
use dupmill_common::wire::link;
use dupmill_common::wire::message::{
    BatchHead, Control, Message, Terms, read_message, unexpected, write_batch, write_control,
};

use crate::reduce::Reducer;
use crate::store::Store;
use crate::workspace::Workspace;

/// How many frames wait in each direction.
pub const QUEUE_DEPTH: usize = 8;
/// How much a thread takes from the connection before it lets another read.
const LOAD_BYTES: usize = 64 << 10;
const LOAD_BATCHES: usize = 1024;

/// A job that has the worker to itself.
pub struct Session {
    terms: Terms,
    workspace: Arc<Workspace>,
}

impl Session {
    /// Refuses terms that make no sense, or that do not fit `resources`.
    pub fn new(terms: Terms, resources: &Resources) -> Result<Self> {
        if !(1..=MAX_PARTITIONS).contains(&terms.partitions)
            || terms.entry_bytes > 3 * MAX_LINE_LIMIT_BYTES
        {
            return Err(unexpected());
        }
        let plan = MemoryPlan::new(resources, terms.entry_bytes, link::memory_bytes(QUEUE_DEPTH))?;
        Ok(Self { terms, workspace: Workspace::new(plan, &resources.temp_dir) })
    }

    /// Serves rounds until the coordinator is done, and returns how many records were counted.
    ///
    /// `abort` is called as soon as any thread fails, to wake those that wait on the connection.
    pub fn serve(
        &self,
        inbox: &mut (impl Read + Send),
        outbox: &mut (impl Write + Send),
        abort: impl Fn(&Error) + Sync,
    ) -> Result<u64> {
        let order = Order::Hash(KeyHasher::new(self.terms.hash));
        let mut records = 0u64;
        loop {
            // Each round starts empty: nothing is ever resent into old state.
            let store = Store::new(&self.workspace, order, self.terms.partitions);
            let intake = Mutex::new(Intake { inbox: &mut *inbox, ending: None });
            in_parallel(self.workspace.plan().threads, |_| {
                self.take_in(&intake, &store).inspect_err(&abort)
            })?;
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

    fn take_in(&self, intake: &Mutex<Intake<impl Read>>, store: &Store) -> Result<()> {
        let (mut load, mut heads) = (Vec::new(), Vec::<BatchHead>::new());
        loop {
            let mut allowance = None;
            let mut intake = lock(intake);
            while intake.ending.is_none() && load.len() < LOAD_BYTES && heads.len() < LOAD_BATCHES {
                match read_message(&mut intake.inbox)? {
                    Message::Control(control) => intake.ending = Some(control),
                    Message::Batch(head) => {
                        heads.push(head.check(&self.terms)?);
                        if head.bytes > self.workspace.plan().share_bytes.max(LOAD_BYTES) {
                            allowance = Some(self.workspace.budget.allowance());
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
            if allowance.is_some() {
                load.shrink_to_fit();
            }
        }
    }

    /// Sends each partition's selected entries in one stretch, ended by its books.
    fn give_back(
        &self,
        store: &Store,
        partitions: &[u16],
        outbox: &mut (impl Write + Send),
    ) -> Result<u64> {
        if partitions.iter().any(|&partition| usize::from(partition) >= self.terms.partitions) {
            return Err(unexpected());
        }
        let plan = self.workspace.plan();
        let turnstile = Turnstile::new(&mut *outbox);
        let records = in_parallel(plan.threads, |crew| {
            let mut batcher =
                Batcher::new(Reply(turnstile.turn(2 * plan.share_bytes)), 1, MAX_LANE_BYTES);
            let mut records = 0u64;
            while let Some(index) = crew.next(partitions.len())? {
                let partition = partitions[index].into();
                let Reducer { books, tally, .. } = Reducer::drain(
                    self.terms.selection,
                    store,
                    partition,
                    #[inline(always)]
                    |entry| batcher.push(0, entry),
                )?;
                batcher.flush()?;
                let Reply(turn) = batcher.sink();
                let spilled_bytes = self.spilled_bytes();
                write_control(
                    turn,
                    &Control::Reduced { partition, books, tally: tally.into(), spilled_bytes },
                )?;
                turn.end()?;
                records = records.wrapping_add(books.records);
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

struct Reply<'a, W: Write>(Turn<'a, W>);

impl<W: Write> Sink for Reply<'_, W> {
    fn accept(&mut self, batch: Batch<'_>) -> Result<()> {
        write_batch(&mut self.0, batch)
    }
}
