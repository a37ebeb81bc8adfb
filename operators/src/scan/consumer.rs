//! What takes the entries that a thread makes of its keys.

use std::ops::ControlFlow;

use dupmill_common::entries::{Entry, KeyInText};
use dupmill_common::error::Result;
use dupmill_common::index_list::{IndexList, WINDOW};
use dupmill_formats::input::Block;
use dupmill_keys::KeyWindow;

use super::candidate_filter::CandidateFilter;

/// Takes one thread's entries, in any order. An entry may stand for several records.
pub trait Consumer {
    /// Says that the next entries are of `block`, if they are of text.
    fn start_batch(&mut self, _block: Option<&Block>) {}

    /// Says that an entry with `hash` is coming.
    fn prefetch(&self, hash: u64);

    /// Takes an entry.
    fn take(&mut self, hash: u64, entry: &Entry<'_>) -> Result<()>;

    /// Takes the entries of ordinary records, with the same effect as one by one.
    #[inline(always)]
    fn take_window(&mut self, window: &EntryWindow) -> Result<()> {
        window.give_each(self)
    }

    /// Is called after each block, with its split and the sum of its hashes: a time to take stock, or to stop.
    fn end_block(&mut self, split: usize, hash_sum: u64) -> Result<ControlFlow<()>>;
}

/// The entries of some counted records, which have no flags and carry nothing.
#[derive(Clone, Copy)]
pub struct EntryWindow<'a> {
    pub hashes: &'a [u64; WINDOW],
    pub(super) keys: KeyWindow<'a>,
    /// The position of their block.
    pub(super) base: u64,
    /// All ones if entries have no positions, so that `|` turns any position into none without a branch.
    pub(super) position_mask: u64,
}

impl EntryWindow<'_> {
    #[inline(always)]
    pub fn count(&self) -> usize {
        self.keys.keys.len()
    }

    #[inline(always)]
    pub fn key(&self, index: usize) -> KeyInText<'_> {
        self.keys.keys[index].key_in(self.keys.text)
    }

    #[inline(always)]
    pub fn position(&self, index: usize) -> u64 {
        (self.base + u64::from(self.keys.records[index].start)) | self.position_mask
    }

    #[inline(always)]
    pub fn entry(&self, index: usize) -> Entry<'_> {
        Entry::new(self.key(index).bytes(), self.position(index))
    }

    /// The entries that any `filter` may hold.
    #[inline(always)]
    pub fn candidates(&self, filter: Option<&CandidateFilter>) -> IndexList {
        match filter {
            Some(filter) => filter.select(&self.hashes[..self.count()]),
            None => IndexList::first(self.count()),
        }
    }

    /// Gives `consumer` the entries one by one.
    #[inline(always)]
    pub fn give_each(&self, consumer: &mut (impl Consumer + ?Sized)) -> Result<()> {
        (0..self.count())
            .try_for_each(|index| consumer.take(self.hashes[index], &self.entry(index)))
    }
}
