//! How entries reach a task and leave it. A worker implements this over TCP. Other tasks get their entries in a store of their own process.

use std::sync::Arc;

use dupmill_common::entries::{Entry, KeyStats, PartitionChecksum};
use dupmill_common::error::Result;
use dupmill_common::threads::WriteSlot;
use serde::{Deserialize, Serialize};

use crate::plan::Target;
use crate::store::Store;

/// One task's ends of the edges of its stage.
pub trait Exchange: Sync {
    /// Waits until all entries of the task have arrived.
    fn receive(&mut self) -> Result<Inbox>;

    /// One thread's way to the stage's outputs.
    fn outputs(&self) -> impl ThreadOutputs;
}

/// The entries of one task.
#[derive(Clone)]
pub struct Inbox {
    /// Holds the entries.
    pub store: Arc<Store>,
    /// The partitions of the store that the task is to empty.
    pub partitions: Vec<usize>,
    /// What was sent to each partition of the store. Without these, the exchange checks the task's summaries.
    pub checksums: Option<Vec<PartitionChecksum>>,
}

impl Inbox {
    /// All partitions of `store`.
    pub fn whole(store: Arc<Store>, checksums: Option<Vec<PartitionChecksum>>) -> Self {
        Self { partitions: (0..store.partitions()).collect(), store, checksums }
    }
}

/// What an operator found in one partition.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct PartitionSummary {
    /// The checksum of the entries that it read.
    pub checksum: PartitionChecksum,
    /// Its figures for the report.
    pub key_stats: KeyStats,
}

/// Takes what one thread makes of one partition after another.
pub trait ThreadOutputs {
    /// Starts a partition. An output that threads share is written in `slot`.
    fn start_partition<'p>(&'p mut self, slot: &'p WriteSlot) -> impl Output + 'p;

    /// Learns that the output of `partition` is complete, and ends its `slot`.
    fn end_partition(
        &mut self,
        partition: usize,
        summary: &PartitionSummary,
        slot: WriteSlot,
    ) -> Result<()>;

    /// Passes on all that it still holds.
    fn finish(self) -> Result<()>;
}

/// Takes what an operator makes of one partition.
pub trait Output {
    /// Sends `entry` to `target`, which is among the stage's outputs.
    fn push(&mut self, target: Target, entry: &Entry<'_>) -> Result<()>;

    /// Learns that the partition has no more entries.
    fn flush(&mut self) -> Result<()> {
        Ok(())
    }
}
