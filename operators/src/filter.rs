//! A Bloom filter that has all bits of a hash in one word.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use dupmill_common::error::Result;
use dupmill_common::memory::{Budget, Reservation, huge_vec, prefetch};

pub struct Filter {
    words: Vec<AtomicU64>,
    _memory: Reservation,
}

impl Filter {
    /// An empty filter of this many `words`.
    pub fn new(words: usize, budget: &Arc<Budget>) -> Result<Self> {
        let memory = budget.reserve(words * size_of::<u64>(), "a prefilter of")?.standing();
        Ok(Self { words: huge_vec(words.max(1)), _memory: memory })
    }

    /// Sets the bits of `hash`, and returns whether all were set already.
    #[inline(always)]
    pub fn insert(&self, hash: u64) -> bool {
        let bits = bits(hash);
        self.word(hash).fetch_or(bits, Relaxed) & bits == bits
    }

    /// Sets the bits of `hash` more quickly, while no other thread has the filter.
    #[inline(always)]
    pub fn insert_alone(&mut self, hash: u64) {
        let index = self.index_of(hash);
        *self.words[index].get_mut() |= bits(hash);
    }

    /// False only for a hash that was never inserted.
    #[inline(always)]
    pub fn may_hold(&self, hash: u64) -> bool {
        let bits = bits(hash);
        self.word(hash).load(Relaxed) & bits == bits
    }

    /// Says that `hash` is about to be looked up.
    #[inline(always)]
    pub fn prefetch(&self, hash: u64) {
        prefetch(self.word(hash));
    }

    #[inline(always)]
    fn word(&self, hash: u64) -> &AtomicU64 {
        &self.words[self.index_of(hash)]
    }

    #[inline(always)]
    fn index_of(&self, hash: u64) -> usize {
        ((u128::from(hash) * self.words.len() as u128) >> 64) as usize
    }
}

/// The word comes from the hash's top bits, and these from its bottom ones.
#[inline(always)]
fn bits(hash: u64) -> u64 {
    (0..4).fold(0, |bits, index| bits | 1 << (hash >> (6 * index) & 63))
}
