//! Memory that many threads read and write at once.
#![allow(unsafe_code)]

use std::io;
use std::ops::{Deref, Range};
use std::sync::Mutex;
use std::sync::atomic::AtomicU64;

use memmap2::{MmapOptions, MmapRaw};

use super::huge::{HUGE_PAGE_BYTES, HugePageCost, advise_huge_pages, populate};
use crate::threads::lock;

const WORD_BYTES: usize = size_of::<AtomicU64>();

/// Atomic words that start as zeros. A word takes no memory until it is used.
pub struct SharedWords {
    map: MmapRaw,
    /// `None` once huge pages are given up.
    huge_page_cost: Mutex<Option<HugePageCost>>,
}

impl SharedWords {
    /// Maps this many `words`, which is not 0.
    pub fn new(words: usize) -> io::Result<Self> {
        let map = MmapOptions::new().len(words * WORD_BYTES).no_reserve_swap().map_anon()?;
        // The start has small pages, so that a small job stays small.
        if let Some(rest) = map.get(HUGE_PAGE_BYTES / 2..) {
            advise_huge_pages(rest.as_ptr(), rest.len(), true);
        }
        Ok(Self { map: map.into(), huge_page_cost: Some(HugePageCost::default()).into() })
    }

    /// Says that `words` are about to be used. Each huge page that starts among them is faulted in whole.
    pub fn prepare(&self, words: Range<usize>) {
        let (start, bytes) = (self.map.as_mut_ptr(), self.map.len());
        let from = (words.start * WORD_BYTES).max(HUGE_PAGE_BYTES / 2);
        let first = from + start.wrapping_add(from).align_offset(HUGE_PAGE_BYTES);
        for offset in (first..words.end * WORD_BYTES).step_by(HUGE_PAGE_BYTES) {
            let cost = populate(start.wrapping_add(offset), HUGE_PAGE_BYTES.min(bytes - offset));
            if lock(&self.huge_page_cost).take_if(|costs| !costs.record(cost)).is_some() {
                advise_huge_pages(start, bytes, false);
            }
        }
    }
}

impl Deref for SharedWords {
    type Target = [AtomicU64];

    #[inline(always)]
    fn deref(&self) -> &[AtomicU64] {
        // SAFETY: the mapping is aligned, lives as long as `self`, and is reached only through this slice.
        unsafe { std::slice::from_raw_parts(self.map.as_ptr().cast(), self.map.len() / WORD_BYTES) }
    }
}
