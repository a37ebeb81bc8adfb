//! Carries messages from one step to a later one, through stores that sort them by addressee.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};

use dupmill_common::entries::{
    Batcher, Entry, KeyHasher, KeyStats, LANE_BYTES, Order, partition_of,
};
use dupmill_common::error::{Error, Result};
use dupmill_common::threads::WriteSlot;
use dupmill_dataflow::{Exit, SortingStore};
use dupmill_keys::similarity::Similar;

use super::Step;
use super::message::{Message, fixed_hasher};
use crate::context::Context;
use crate::spec::{JobSpec, Matching};
use crate::strategy::PlanSettings;

/// What a step works with.
pub struct Mail<'a> {
    pub context: &'a Context,
    pub job: &'a JobSpec,
    pub settings: PlanSettings,
    pub similar: Similar,
    /// The mailboxes of the steps that it sends to.
    pub boxes: BTreeMap<Step, Arc<SortingStore>>,
    /// Held with a set of shingles that is too large for a thread's share, since the pool has room for one.
    pub(super) large_set: Mutex<()>,
}

/// One thread's part in a step.
pub(super) trait Reader {
    /// Takes a message to `address`.
    fn read(&mut self, address: &[u8], message: Message, slot: &WriteSlot) -> Result<()>;

    /// Learns that `address` has no more messages.
    fn close(&mut self, address: &[u8]) -> Result<()>;

    /// Learns that a partition has none.
    fn end_partition(&mut self, slot: WriteSlot) -> Result<()> {
        slot.end()
    }

    /// Passes on all that it holds, and says what it has selected.
    fn finish(self) -> Result<KeyStats>;
}

impl<'a> Mail<'a> {
    /// Has no mailboxes yet. `job` must be about similar records.
    pub fn new(context: &'a Context, job: &'a JobSpec, settings: PlanSettings) -> Self {
        let Matching::Similar(similar) = job.matching else { unreachable!() };
        context.workspace.budget.prefer_largest_holder();
        Self { context, job, settings, similar, boxes: BTreeMap::new(), large_set: Mutex::new(()) }
    }

    /// An empty mailbox for `step`, with so many `partitions` if it can use several.
    pub fn new_box(&self, step: Step, partitions: usize, exit: Exit) -> Arc<SortingStore> {
        let partitions = if step == Step::Decide { 1 } else { partitions };
        SortingStore::new(&self.context.workspace, Order::Bytes, partitions, exit)
    }

    /// One thread's way to the mailboxes of some `settings`.
    pub(super) fn sender(&self, settings: &[Step]) -> Sender<'_> {
        let mut lanes = [const { None }; Step::ALL.len()];
        for step in settings {
            let store = &*self.boxes[step];
            let bytes =
                (self.context.layout().share_bytes / 3).min(store.partitions() * LANE_BYTES);
            lanes[*step as usize] =
                Some((store.partitions(), Batcher::new(store, store.partitions(), bytes)));
        }
        Sender { hasher: fixed_hasher(), lanes, key: Vec::new() }
    }

    /// Empties `inbox` into one `reader` for each thread.
    pub(super) fn deliver<R: Reader>(
        &self,
        inbox: &SortingStore,
        reader: impl Fn() -> R + Sync,
    ) -> Result<KeyStats> {
        let key_stats = self.context.workspace.in_parallel(|thread| {
            let mut reader = reader();
            while let Some(partition) = thread.next_item(inbox.partitions())? {
                let slot = thread.slot();
                self.deliver_partition(inbox, partition, &mut reader, &slot)?;
                reader.end_partition(slot)?;
                self.context.io.observer.advance(1);
            }
            reader.finish()
        })?;
        Ok(key_stats.into_iter().sum())
    }

    /// Empties one `partition` of it.
    pub(super) fn deliver_partition(
        &self,
        inbox: &SortingStore,
        partition: usize,
        reader: &mut impl Reader,
        slot: &WriteSlot,
    ) -> Result<()> {
        let mut open = Vec::new();
        inbox.drain(partition, slot, |entry| {
            let (address, message) = Message::decode(entry).ok_or_else(misdirected)?;
            if address != open {
                self.context.workspace.cancellation.check()?;
                reader.close(&open)?;
                address.clone_into(&mut open);
            }
            reader.read(address, message, slot)
        })?;
        reader.close(&open)
    }
}

/// The error for a message that its step cannot have been sent.
pub(super) fn misdirected() -> Error {
    Error::Mismatch("the messages between similar records".into())
}

/// One thread's way to some mailboxes.
pub(super) struct Sender<'a> {
    hasher: KeyHasher,
    /// For each step that it sends to, the partitions of its mailbox and the way there.
    lanes: [Option<(usize, Batcher<&'a SortingStore>)>; Step::ALL.len()],
    key: Vec<u8>,
}

impl Sender<'_> {
    /// Has `step` read `message` for `address`.
    pub fn send(&mut self, step: Step, address: &[u8], message: Message) -> Result<()> {
        // Deciding needs all addresses in order, and the other steps need them shared out.
        let route = if step == Step::Decide { 0 } else { self.hasher.hash(address) };
        let entry: Entry = message.encode(route, address, &mut self.key);
        let (partitions, batcher) = self.lanes[step as usize].as_mut().expect("it sends there");
        batcher.push(partition_of(route, *partitions), &entry)
    }

    /// Passes on all that it holds. It has selected nothing.
    pub fn finish(mut self) -> Result<KeyStats> {
        self.lanes.iter_mut().flatten().try_for_each(|(_, batcher)| batcher.flush())?;
        Ok(KeyStats::default())
    }
}
