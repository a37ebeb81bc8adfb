//! Runs an operator on the partitions of one task. Every mode uses this loop.

use dupmill_common::entries::KeyStats;
use dupmill_common::error::Result;
use dupmill_common::observer::Observer;
use dupmill_common::threads::{WriteSlot, in_parallel};

use crate::exchange::{Exchange, Inbox, Output, PartitionSummary, ThreadOutputs};
use crate::store::Store;
use crate::workspace::Workspace;

/// One thread's part in a stage.
///
/// All that follows from a partition must be sent before `run` returns, since a partition is what a mode commits or runs again.
pub trait Operator {
    /// Empties one `partition` of `store` into `output`. Memory that threads share is taken in `slot`.
    fn run(
        &mut self,
        store: &Store,
        partition: usize,
        slot: &WriteSlot,
        output: &mut impl Output,
    ) -> Result<PartitionSummary>;
}

/// Runs one task, with a new `operator` on each thread, and tells `observer` of each partition that is done.
pub fn run_task<O: Operator>(
    exchange: &mut impl Exchange,
    workspace: &Workspace,
    observer: &dyn Observer,
    operator: &(dyn Fn() -> O + Sync),
) -> Result<KeyStats> {
    let Inbox { store, partitions, checksums } = &exchange.receive()?;
    let threads = workspace.layout().threads.min(partitions.len());
    let key_stats = in_parallel(threads, &workspace.cancellation, |thread| {
        let (mut operator, mut outputs, mut key_stats) =
            (operator(), exchange.outputs(), KeyStats::default());
        while let Some(index) = thread.next_item(partitions.len())? {
            let (partition, slot) = (partitions[index], thread.slot());
            let mut output = outputs.start_partition(&slot);
            let summary = operator.run(store, partition, &slot, &mut output)?;
            output.flush()?;
            drop(output);
            if let Some(sent) = checksums {
                sent[partition].balance(summary.checksum, format_args!("partition {partition}"))?;
            }
            outputs.end_partition(partition, &summary, slot)?;
            key_stats += summary.key_stats;
            observer.advance(1);
        }
        outputs.finish().map(|()| key_stats)
    })?;
    Ok(key_stats.into_iter().sum())
}
