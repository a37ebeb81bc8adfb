//! How a step reads the messages to one address after another, and sends its own.

use dupmill_common::entries::{KeyHasher, KeyStats, PartitionChecksum};
use dupmill_common::error::Result;
use dupmill_common::threads::{Cancellation, WriteSlot};
use dupmill_dataflow::{Output, PartitionSummary, Store};

use super::message::{Message, fixed_hasher, misdirected};
use super::step::Step;

/// A step that takes one address at a time.
pub(super) trait Reader {
    /// Takes a message to `address`.
    fn read(&mut self, address: &[u8], message: Message, sender: &mut Sender) -> Result<()>;

    /// Learns that `address` has no more messages.
    fn close(&mut self, address: &[u8], sender: &mut Sender) -> Result<()>;

    /// Reads all messages of a `partition`.
    fn run(
        &mut self,
        store: &Store,
        partition: usize,
        sender: &mut Sender,
    ) -> Result<PartitionSummary> {
        let (mut open, mut checksum) = (Vec::new(), PartitionChecksum::default());
        store.drain(partition, sender.slot, |entry| {
            checksum.enter(store.order().rank(entry, 0), entry.count);
            let (address, message) = Message::decode(entry).ok_or_else(misdirected)?;
            if address != open {
                sender.cancellation.check()?;
                self.close(&open, sender)?;
                address.clone_into(&mut open);
            }
            self.read(address, message, sender)
        })?;
        self.close(&open, sender)?;
        Ok(PartitionSummary { checksum, key_stats: KeyStats::default() })
    }
}

/// Sends what a step makes of one partition.
pub(super) struct Sender<'p> {
    pub output: &'p mut dyn Output,
    pub slot: &'p WriteSlot<'p>,
    cancellation: &'p Cancellation,
    hasher: KeyHasher,
    key: Vec<u8>,
}

impl<'p> Sender<'p> {
    pub fn new(
        output: &'p mut dyn Output,
        slot: &'p WriteSlot,
        cancellation: &'p Cancellation,
    ) -> Self {
        Self { output, slot, cancellation, hasher: fixed_hasher(), key: Vec::new() }
    }

    /// Has `step` read `message` for `address`.
    pub fn send(&mut self, step: Step, address: &[u8], message: Message) -> Result<()> {
        // Deciding needs all addresses in order, and the other steps need them shared out.
        let route = if step == Step::Decide { 0 } else { self.hasher.hash(address) };
        self.output.push(step.target(), &message.encode(route, address, &mut self.key))
    }
}
