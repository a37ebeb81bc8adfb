//! The thread that reads a stream: first the lists, and then the inputs.

use dupmill_common::error::Result;
use dupmill_common::observer::Phase;
use dupmill_common::threads::{Cancellation, on_this_thread};
use dupmill_formats::input::{Dataset, ScanStats, SplitSummary};
use dupmill_operators::print::output_layout;
use dupmill_operators::strategy::Strategy;

use super::long::LongLines;
use super::sender::{Reading, Sender};

/// What the thread has found, once it has read all.
pub struct WholeRead {
    pub dataset: Dataset,
    pub stats: ScanStats,
    pub summaries: Vec<SplitSummary>,
}

/// Sends all keys and records to the inbox, and closes it.
pub fn read_all(reading: Reading, long_lines: Option<LongLines>) -> Result<WholeRead> {
    let Reading { job, dataset, context, .. } = &reading;
    context.observer.start(Phase::Scan, dataset.files.stored_bytes());
    let read = on_this_thread(&Cancellation::default(), |thread| {
        let (stats, summaries) = Sender::new(&reading, thread, long_lines).read_inputs()?;
        // A file that has nothing but another header has had no block.
        output_layout(job, Strategy::PrintKeys.settings(job), dataset, &summaries)?;
        stats.warn(&summaries, dataset, &context.storage, &*context.observer);
        Ok((stats, summaries))
    });
    reading.inbox.close();
    read.map(|(stats, summaries)| WholeRead { dataset: reading.dataset, stats, summaries })
}
