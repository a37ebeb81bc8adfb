//! One thread's way from entries to partitions, and its side of the checksum.

use std::ops::ControlFlow;

use dupmill_common::entries::{
    Batcher, DuplicatePositions, Entry, KeyHasher, OCCURRENCE, PartitionChecksum, Returned,
    partition_of,
};
use dupmill_common::error::Result;
use dupmill_common::index_list::IndexList;
use dupmill_formats::input::Block;

use super::consumer::{Consumer, EntryWindow};
use super::hot_keys::HotKeys;
use super::long_keys::LongKeyCounter;
use super::{CandidateFilter, Scan};
use crate::passages::StretchCombiner;
use crate::strategy::Strategy;

/// What the table of hot keys gets while its memory is another table's.
const IDLE_TABLE_BYTES: usize = 1024;

/// Sets an entry aside, joins it to others of its key or stretch, or sends it to its partition.
pub struct Router<'a> {
    candidates: Option<&'a CandidateFilter>,
    /// A later scan is checked against the first, and not against the prefilter's pass.
    is_first_scan: bool,
    set_aside: u64,
    returned: Returned,
    duplicate_positions: DuplicatePositions,
    checksum: Vec<PartitionChecksum>,
    pub(super) long_keys: Option<LongKeyCounter<'a>>,
    hot_keys: HotKeys,
    stretches: Option<StretchCombiner>,
    lanes: Lanes<'a>,
}

/// A batcher that finds the partition of an entry by itself.
struct Lanes<'a> {
    hasher: KeyHasher,
    partitions: usize,
    batcher: Batcher<'a>,
}

impl Lanes<'_> {
    #[inline(never)]
    fn push(&mut self, entry: &Entry<'_>) -> Result<()> {
        self.batcher.push(partition_of(self.hasher.hash(entry.key), self.partitions), entry)
    }
}

impl<'a> Router<'a> {
    pub fn new(scan: &'a Scan, batcher: Batcher<'a>, is_first_scan: bool) -> Self {
        let Scan { partitions, hash, settings, .. } = *scan;
        let (table_bytes, has_stretches) =
            (2 * scan.context.layout().share_bytes, settings.strategy == Strategy::CutTexts);
        Self {
            candidates: scan.candidates.as_ref(),
            is_first_scan,
            set_aside: 0,
            returned: settings.selection.returned,
            duplicate_positions: settings.selection.duplicate_positions(),
            checksum: vec![PartitionChecksum::default(); partitions],
            long_keys: None,
            hot_keys: HotKeys::new(if has_stretches { IDLE_TABLE_BYTES } else { table_bytes }),
            stretches: has_stretches.then(|| StretchCombiner::new(table_bytes)),
            lanes: Lanes { hasher: KeyHasher::new(hash), partitions, batcher },
        }
    }

    /// Sends on all that it holds. Returns each partition's checksum, and how many records it set aside.
    pub fn finish(mut self) -> Result<(Vec<PartitionChecksum>, u64)> {
        self.hot_keys.walk(|entry| self.lanes.push(entry))?;
        if let Some(stretches) = &mut self.stretches {
            stretches.flush(&mut |entry| self.lanes.push(entry))?;
        }
        self.lanes.batcher.flush()?;
        Ok((self.checksum, self.set_aside))
    }

    /// The table of hot keys forgets the positions of losing records.
    fn may_count_hot_keys(&self) -> bool {
        self.duplicate_positions == DuplicatePositions::Discard
    }

    /// Under `--all`, a record has an entry of its own beside its key's.
    fn push_occurrence(&mut self, hash: u64, entry: &Entry<'_>) -> Result<()> {
        let partition = partition_of(hash, self.lanes.partitions);
        self.checksum[partition].enter(hash, entry.count);
        self.lanes.batcher.push(partition, &Entry { flags: OCCURRENCE, ..*entry })
    }
}

impl Consumer for Router<'_> {
    fn start_batch(&mut self, block: Option<&Block>) {
        self.long_keys.iter_mut().for_each(|long_keys| long_keys.start_batch(block));
    }
    #[inline(always)]
    fn prefetch(&self, hash: u64) {
        match self.candidates {
            Some(candidates) => candidates.prefetch(hash),
            None => self.hot_keys.prefetch(hash),
        }
    }

    #[inline(always)]
    fn take(&mut self, hash: u64, entry: &Entry<'_>) -> Result<()> {
        if self.candidates.is_some_and(|candidates| !candidates.may_hold(hash)) {
            self.set_aside += entry.count;
            return Ok(());
        }
        if let Some(long_keys) = &mut self.long_keys
            && long_keys.absorb(hash, entry)?
        {
            return Ok(());
        }
        let (partition, mut entry) = (partition_of(hash, self.lanes.partitions), *entry);
        self.checksum[partition].enter(hash, entry.count);
        if let Some(stretches) = &mut self.stretches
            && stretches.absorb(hash, &entry, &mut |held| self.lanes.push(held))?
        {
            return Ok(());
        }
        if self.returned == Returned::Every && entry.count > 0 {
            self.push_occurrence(hash, &entry)?;
            entry.record = &[];
        }
        let is_plain = entry.count == 1 && entry.flags == 0 && entry.carried_bytes() == 0;
        if is_plain && self.may_count_hot_keys() && self.hot_keys.absorb(hash, &entry) {
            return Ok(());
        }
        self.lanes.batcher.push(partition, &entry)
    }

    /// Each step has a loop of its own, and leaves the next a list of the entries that are still to be placed.
    #[inline(never)]
    fn take_window(&mut self, window: &EntryWindow) -> Result<()> {
        if self.long_keys.is_some() {
            return window.give_each(self);
        }
        let (hashes, partitions) = (window.hashes, self.lanes.partitions);
        let mut unplaced = IndexList::first(window.count());
        if let Some(candidates) = self.candidates {
            unplaced = candidates.select(&hashes[..window.count()]);
            self.set_aside += (window.count() - unplaced.count()) as u64;
        }
        for index in unplaced.iter() {
            self.checksum[partition_of(hashes[index], partitions)].enter(hashes[index], 1);
        }
        if self.returned == Returned::Every {
            for index in unplaced.iter() {
                self.push_occurrence(hashes[index], &window.entry(index))?;
            }
        }
        if self.may_count_hot_keys() {
            self.hot_keys.absorb_window(window, &mut unplaced);
        }
        for index in unplaced.iter() {
            let partition = partition_of(hashes[index], partitions);
            self.lanes.batcher.push_key(partition, window.key(index), window.position(index))?;
        }
        Ok(())
    }

    fn end_block(&mut self, split: usize, hash_sum: u64) -> Result<ControlFlow<()>> {
        if let Some(candidates) = self.candidates.filter(|_| self.is_first_scan) {
            candidates.match_hashes(split, hash_sum);
        }
        self.hot_keys.review(|entry| self.lanes.push(entry)).map(ControlFlow::Continue)
    }
}
