//! The slots of a key table, which are probed linearly and filled by compare-and-swap.
//!
//! An empty slot is 0. Any other has the top half of a key's hash above the place of the key's row. The hash's top
//! bits also choose the slot, so growing reads no row.

use std::ops::{Deref, Range};
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use dupmill_common::error::{Error, Result};
use dupmill_common::memory::SharedWords;
use dupmill_common::threads::JobThread;
use dupmill_dataflow::Workspace;

/// A thread takes this many slots at a time, when threads share the work on all slots.
const RANGE_SLOTS: usize = 256 << 10;

pub(super) struct Slots {
    words: SharedWords,
    /// A hash loses this many bits to become the index of its first slot.
    shift: u32,
}

/// The slot for a key with `hash`, whose row is at `place`.
#[inline(always)]
pub(super) fn slot_for(hash: u64, place: u32) -> u64 {
    hash >> 32 << 32 | u64::from(place)
}

/// The place of the row of `slot`, if its key may have `hash`. Otherwise 0, which is no row's place.
#[inline(always)]
pub(super) fn place_if_alike(slot: u64, hash: u64) -> u32 {
    std::hint::select_unpredictable((slot ^ hash) >> 32 == 0, slot as u32, 0)
}

impl Slots {
    /// This many empty slots, which is a power of two.
    pub fn new(count: usize) -> Result<Self> {
        let words = SharedWords::new(count).map_err(Error::io("map", "a table of keys"))?;
        Ok(Self { words, shift: u64::BITS - count.ilog2() })
    }

    /// The most keys that it may hold.
    pub fn capacity(&self) -> usize {
        self.len() / 8 * 5
    }

    #[inline(always)]
    pub fn first(&self, hash: u64) -> usize {
        (hash >> self.shift) as usize
    }

    #[inline(always)]
    pub fn after(&self, index: usize) -> usize {
        (index + 1) & (self.len() - 1)
    }

    /// The first slot that may have the key with `hash`, or else would get it, and the place of any row there.
    #[inline(always)]
    pub fn first_alike_or_empty(&self, hash: u64) -> (usize, u32) {
        let mut index = self.first(hash);
        loop {
            let slot = self[index].load(Relaxed);
            if slot.min((slot ^ hash) >> 32) == 0 {
                return (index, slot as u32);
            }
            index = self.after(index);
        }
    }

    /// The same keys in this many slots. The job's other threads are waiting, so this uses as many of its own.
    pub fn grown(&self, count: usize, workspace: &Workspace) -> Result<Self> {
        let (grown, factor) = (Self::new(count)?, count / self.len());
        let threads = workspace.layout().threads.min(self.len().div_ceil(RANGE_SLOTS));
        dupmill_common::threads::in_parallel(threads, &workspace.cancellation, |thread| {
            while let Some(range) = self.next_range(thread)? {
                grown.words.prepare(factor * range.start..factor * range.end);
                for slot in self.filled(range) {
                    let mut index = grown.first(slot);
                    while grown[index].compare_exchange(0, slot, Relaxed, Relaxed).is_err() {
                        index = grown.after(index);
                    }
                }
            }
            Ok(())
        })?;
        Ok(grown)
    }

    /// Hands out all slots to the threads of one group.
    pub fn next_range(&self, thread: &JobThread) -> Result<Option<Range<usize>>> {
        let slots = RANGE_SLOTS.min(self.len() / 16);
        let number = thread.next_item(self.len() / slots)?;
        Ok(number.map(|number| number * slots..(number + 1) * slots))
    }

    /// The slots in `range` that are not empty.
    pub fn filled(&self, range: Range<usize>) -> impl Iterator<Item = u64> {
        self[range].iter().map(|slot| slot.load(Relaxed)).filter(|&slot| slot != 0)
    }
}

impl Deref for Slots {
    type Target = [AtomicU64];

    #[inline(always)]
    fn deref(&self) -> &[AtomicU64] {
        &self.words
    }
}
