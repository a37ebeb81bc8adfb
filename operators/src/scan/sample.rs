//! A look at the first records, on which choices are made that change only the speed.

use std::collections::BTreeSet;
use std::ops::{ControlFlow, Range};

use dupmill_common::entries::Entry;
use dupmill_common::error::Result;
use dupmill_common::threads::{Cancellation, on_this_thread};
use dupmill_formats::input::{Block, ReadMode, Reader};

use super::Scan;
use super::consumer::Consumer;
use super::emitter::make_entries;
use super::key_table::long_key_bytes;
use super::pass::Pass;
use dupmill_common::memory::MemoryLayout;
use dupmill_formats::input::{Form, Input, InputSet};

/// The most blocks in which repeats are looked for: 256 MiB of text.
const SAMPLED_BLOCKS: usize = 2048;
/// With this many hashes, the estimate of the keys is off by about 3%.
const KEPT_HASHES: usize = 1024;
/// Repeats are rare if at least this share of the records have a key that is new.
const LEAST_NEW_SHARE: f64 = 2.0 / 3.0;

/// A guess at how much larger text is than its archive.
pub(super) const EXPANSION: u64 = 4;
/// A job with no more chunks than this for each input is not worth a look beforehand.
const SMALL_INPUT_CHUNKS: u64 = 8;

/// A guess at the size of a job's counted inputs.
pub struct InputSize {
    pub text_bytes: u64,
    /// The mean length of a record.
    pub record_bytes: u64,
    /// Whether nothing needs decoding.
    is_plain: bool,
}

impl InputSize {
    /// `None` if the inputs are small, or are not all local files.
    pub fn of(scan: &Scan) -> Result<Option<Self>> {
        let Scan { dataset, context, .. } = *scan;
        if !are_large_files(&dataset.files, context.layout().chunk_bytes) {
            return Ok(None);
        }
        let splits = dataset.counted(scan.splits.clone());
        let stored_bytes = dataset.stored_bytes(splits.clone()).expect("they are files");
        let is_columnar = dataset.has_row_groups(splits.clone());
        // Whether a CSV file is plain is not known until it is read, so the first stands for all.
        let is_plain = match dataset.rules.key.is_csv() {
            _ if is_columnar => false,
            true => dataset.read_start(splits.start, &context.io)? == Form::default(),
            false => dataset.splits[splits.clone()].iter().all(|split| split.plain),
        };
        let text_bytes = stored_bytes.saturating_mul(if is_plain { 1 } else { EXPANSION });
        let rows = dataset.splits[splits].iter().map(|split| split.end - split.start);
        let record_bytes = match is_columnar {
            true => (stored_bytes / rows.sum::<u64>().max(1)).max(1),
            false => mean_record_bytes(scan)?,
        };
        Ok(Some(Self { text_bytes, record_bytes, is_plain }))
    }

    /// About what a table of keys takes if few records repeat, and each is its own key.
    pub fn table_bytes(&self, layout: &MemoryLayout) -> u64 {
        const ROW_AND_SLOT_BYTES: u64 = 48;
        // Of the long keys in plain files, only those that repeat are copied.
        let copies_few = self.is_plain && self.record_bytes >= long_key_bytes(layout) as u64;
        let copied_bytes = if copies_few { self.text_bytes / 4 } else { self.text_bytes };
        copied_bytes.saturating_add(
            (self.text_bytes / self.record_bytes).saturating_mul(ROW_AND_SLOT_BYTES),
        )
    }
}

/// Whether all of `files` are local, and the counted ones have several chunks each, on average.
pub fn are_large_files(files: &InputSet, chunk_bytes: usize) -> bool {
    let (counted, least_bytes) = (files.counted(), SMALL_INPUT_CHUNKS * chunk_bytes as u64);
    let bytes = counted.iter().filter_map(Input::bytes).fold(0, u64::saturating_add);
    !files.is_remote()
        && files.stored_bytes().is_some()
        && bytes > counted.len() as u64 * least_bytes
}

/// The mean length of the first records, with their line ends.
pub fn mean_record_bytes(scan: &Scan) -> Result<u64> {
    let Scan { dataset, context, .. } = scan;
    let splits = dataset.counted(scan.splits.clone());
    let reader = Reader::new(dataset.pass(&context.io, splits, ReadMode::Sequential));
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

/// Whether few records of `splits` repeat a key. It reads them through, since keys may come in long
/// cycles. If they cannot be read, the answer is no, and it is left to the job to say why.
pub fn repeats_are_rare(scan: &Scan, splits: Range<usize>) -> bool {
    share_of_new_keys(scan, splits, SAMPLED_BLOCKS) >= LEAST_NEW_SHARE
}

/// About what share of the records in the first `blocks` of `splits` have a key that is new. 0 if they cannot be read.
pub(super) fn share_of_new_keys(scan: &Scan, splits: Range<usize>, blocks: usize) -> f64 {
    let mut sampler = KeyEstimator {
        least_hashes: BTreeSet::new(),
        bound: u64::MAX,
        records: 0,
        blocks_left: blocks,
    };
    let read = on_this_thread(&Cancellation::default(), |thread| {
        let pass = Pass::of(scan, scan.dataset.counted(splits), false)?;
        make_entries(scan, &pass, thread, &mut sampler).and_then(|_| pass.check())
    });
    let keys = sampler.least_hashes.len() as f64 * u64::MAX as f64 / sampler.bound as f64;
    if read.is_ok() { keys / sampler.records.max(1) as f64 } else { 0.0 }
}

/// Estimates the number of keys from their least hashes, which lie the closer together the more there are.
struct KeyEstimator {
    least_hashes: BTreeSet<u64>,
    /// All hashes below this are kept.
    bound: u64,
    records: u64,
    blocks_left: usize,
}

impl Consumer for KeyEstimator {
    fn prefetch(&self, _hash: u64) {}

    fn take(&mut self, hash: u64, entry: &Entry<'_>) -> Result<()> {
        self.records += entry.count;
        if hash < self.bound
            && self.least_hashes.insert(hash)
            && self.least_hashes.len() > KEPT_HASHES
        {
            self.bound = self.least_hashes.pop_last().expect("it is not empty");
        }
        Ok(())
    }

    fn end_block(&mut self, _split: usize, _hash_sum: u64) -> Result<ControlFlow<()>> {
        self.blocks_left = self.blocks_left.saturating_sub(1);
        Ok(if self.blocks_left == 0 { ControlFlow::Break(()) } else { ControlFlow::Continue(()) })
    }
}
