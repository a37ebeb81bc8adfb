//! A look at the first records of some splits, on which choices are made that change only the speed.

use std::ops::ControlFlow;

use dupmill_common::entries::Entry;
use dupmill_common::error::Result;
use dupmill_common::threads::{Cancellation, on_this_thread};
use dupmill_records::input::{Block, ReadMode, Reader};

use super::Scan;
use super::entries::{Consumer, make_entries};

/// How many splits are looked at, and the most blocks and records of each.
const SAMPLED_SPLITS: usize = 8;
const SPLIT_BLOCKS: usize = 4;
const SPLIT_RECORDS: usize = 8 << 10;
/// Repeats are rare if at most one record in so many is one.
const RECORDS_PER_REPEAT: u64 = 3;

/// The mean length of the first records, with their line ends.
pub fn mean_record_bytes(scan: &Scan) -> Result<u64> {
    let Scan { dataset, context, .. } = scan;
    let reader = Reader::new(
        dataset,
        &context.io,
        dataset.counted(scan.splits.clone()),
        ReadMode::Sequential,
    );
    on_this_thread(&context.workspace.cancellation, |thread| {
        let mut block = Block::new(thread, Vec::new());
        reader.blocks().refill(&mut block)?;
        let (mut records, mut count) = (block.records(dataset), 0);
        while let Some(spans) = records.next_window() {
            count += spans.len();
        }
        Ok((block.text().len() / count.max(1)).max(1) as u64)
    })
}

/// Whether few records seem to repeat a key within any `window_bytes` of the inputs. If the inputs
/// cannot be read, they do not, and it is left to the job to say why.
pub fn repeats_seem_rare(scan: &Scan, window_bytes: u64) -> bool {
    let Scan { dataset, context, .. } = scan;
    let (counted, mut sampler, mut sampled_bytes) =
        (dataset.counted(scan.splits.clone()), Sampler::default(), 0);
    for split in counted.clone().step_by(counted.len().div_ceil(SAMPLED_SPLITS).max(1)) {
        (sampler.blocks_left, sampler.records_left) = (SPLIT_BLOCKS, SPLIT_RECORDS);
        let (before, reader) = (
            sampler.hashes.len(),
            Reader::new(dataset, &context.io, split..split + 1, ReadMode::Sequential),
        );
        let sampled = on_this_thread(&Cancellation::default(), |thread| {
            make_entries(scan, &reader, thread, &mut sampler)
        });
        if sampled.is_err() {
            return false;
        }
        sampled_bytes += if sampler.hashes.len() > before {
            sampler.positions.end - sampler.positions.start
        } else {
            0
        };
    }
    sampler.hashes.sort_unstable();
    let keys = sampler.hashes.chunk_by(|a, b| a == b);
    let (records, repeated_keys) =
        (sampler.hashes.len() as u64, keys.clone().filter(|key| key.len() > 1).count() as u64);
    // Chance meetings grow with the square of the records, so their share grows with the window.
    let growth = (window_bytes / sampled_bytes.max(1)).max(1);
    let repeats = (records - keys.count() as u64).max(repeated_keys.saturating_mul(growth));
    records > 0 && repeats <= records / RECORDS_PER_REPEAT
}

#[derive(Default)]
struct Sampler {
    hashes: Vec<u64>,
    /// Of the first and the last record that were taken from this split.
    positions: std::ops::Range<u64>,
    blocks_left: usize,
    records_left: usize,
}

impl Consumer for Sampler {
    fn prefetch(&self, _hash: u64) {}

    fn take(&mut self, hash: u64, entry: &Entry<'_>) -> Result<()> {
        if self.records_left == SPLIT_RECORDS {
            self.positions.start = entry.position;
        }
        if self.records_left > 0 {
            self.hashes.push(hash);
            (self.records_left, self.positions.end) = (self.records_left - 1, entry.position);
        }
        Ok(())
    }

    fn end_block(&mut self) -> Result<ControlFlow<()>> {
        self.blocks_left -= 1;
        Ok(if self.blocks_left == 0 || self.records_left == 0 {
            ControlFlow::Break(())
        } else {
            ControlFlow::Continue(())
        })
    }
}
