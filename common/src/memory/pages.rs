//! The pool of pages that holds entries.
//!
//! Fresh memory is among the largest costs of a job. So the pool maps memory in slabs, with huge pages while they pay,
//! and freed pages go back to the pool, never to `malloc`.
#![allow(unsafe_code)]

use std::io::{self, Read};
use std::ops::Range;
use std::ptr::NonNull;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use memmap2::MmapMut;

use super::huge::{HUGE_PAGE_BYTES, HugePageCost, advise_huge_pages, fault, populate};
use super::prefetch::prefetch;
use crate::size::{KIB, MIB};
use crate::threads::lock;

const MAX_SLAB_BYTES: usize = 64 * MIB;
/// With this much to spare, the pool lends several pages at a time, and faults in huge pages before they are needed.
const AMPLE_BYTES: usize = 256 * MIB;
/// The most pages that a buffer takes before it needs them.
const MAX_SPARE_PAGES: usize = 7;

/// The start of a page. Whoever holds this value owns the page.
struct Page(NonNull<u8>);

// SAFETY: a page is plain memory with one owner.
unsafe impl Send for Page {}
// SAFETY: a page is written only through an owner that is borrowed mutably.
unsafe impl Sync for Page {}

impl Page {
    /// Pages are cold and scattered, so the processor's own prefetching starts too late in each.
    #[inline(always)]
    fn prefetch(&self, range: Range<usize>) {
        range.step_by(64).for_each(|at| prefetch(self.0.as_ptr().wrapping_add(at)));
    }
}

/// Lends pages, and limits how many are resident.
pub struct Pool {
    page_bytes: usize,
    /// A fraction of the pool, since even untouched memory counts against `ulimit -v`.
    slab_bytes: usize,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    /// How many pages may be resident. While `lent` exceeds the limit, no page is lent.
    limit: usize,
    lent: usize,
    /// The free pages. Warm pages are resident, and cold pages are not.
    warm: Vec<Page>,
    cold: Vec<Page>,
    slabs: Vec<MmapMut>,
    huge_page_cost: HugePageCost,
    /// Whether the next huge page has been faulted in already.
    is_faulted_ahead: bool,
    /// Set once huge pages are given up.
    small_pages: bool,
    /// Set once any page has gone back to the system. Cold pages are then no longer in order.
    has_shrunk: bool,
}

impl State {
    /// Takes a free page, and says whether that page is the first of a fresh huge page's worth. There must be a free page.
    fn take_page(&mut self) -> (Page, bool) {
        if let Some(page) = self.warm.pop() {
            return (page, false);
        }
        let page = self.cold.pop().expect("slabs have been mapped for it");
        let starts_huge = !self.has_shrunk && page.0.align_offset(HUGE_PAGE_BYTES) == 0;
        if starts_huge && !std::mem::take(&mut self.is_faulted_ahead) && !self.small_pages {
            // SAFETY: the page is free, and mapped.
            let cost = fault(unsafe { page.0.cast().as_mut() });
            self.record_huge_page(cost);
        }
        (page, starts_huge)
    }

    fn record_huge_page(&mut self, cost: Duration) {
        if !self.huge_page_cost.record(cost) {
            self.give_up_huge_pages();
        }
    }

    fn give_up_huge_pages(&mut self) {
        if !std::mem::replace(&mut self.small_pages, true) {
            self.slabs.iter().for_each(|slab| advise_huge_pages(slab.as_ptr(), slab.len(), false));
        }
    }
}

impl Pool {
    /// A pool that keeps at most `limit_bytes` resident.
    pub fn new(limit_bytes: usize) -> Arc<Self> {
        let page_bytes = rustix::param::page_size().max(8 * KIB);
        let state = State { limit: limit_bytes / page_bytes, ..State::default() };
        let slab_bytes =
            (limit_bytes / 4).clamp(1, MAX_SLAB_BYTES).next_multiple_of(HUGE_PAGE_BYTES);
        Arc::new(Self { page_bytes, slab_bytes, state: Mutex::new(state) })
    }

    /// Moves the limit. Returns whether the pool is within the limit; if not, free some buffers and call again.
    pub fn set_limit(&self, limit_bytes: usize) -> bool {
        let state = &mut *lock(&self.state);
        state.limit = limit_bytes / self.page_bytes;
        while state.lent + state.warm.len() > state.limit {
            let Some(page) = state.warm.pop() else { return false };
            // The kernel must not refill the page as part of a huge one.
            state.give_up_huge_pages();
            state.has_shrunk = true;
            // SAFETY: the page is free, and whoever takes it next writes before reading.
            unsafe { libc::madvise(page.0.as_ptr().cast(), self.page_bytes, libc::MADV_DONTNEED) };
            state.cold.push(page);
        }
        true
    }

    /// How much more the pool may lend.
    pub fn unused_bytes(&self) -> usize {
        let state = lock(&self.state);
        state.limit.saturating_sub(state.lent) * self.page_bytes
    }

    /// Adds `count` pages to `pages`, and perhaps some spare pages. Returns false, having added none, if the pool is short.
    fn lend(&self, mut count: usize, pages: &mut Vec<Page>) -> bool {
        let mut state = lock(&self.state);
        if state.lent + count > state.limit {
            return false;
        }
        let is_ample = (state.limit - state.lent - count) * self.page_bytes >= AMPLE_BYTES;
        let ahead = if is_ample { HUGE_PAGE_BYTES / self.page_bytes } else { 0 };
        count += if is_ample { (pages.len() / 8).min(MAX_SPARE_PAGES) } else { 0 };
        while state.warm.len() + state.cold.len() < count + ahead {
            if !self.map_slab(&mut state) {
                return false;
            }
        }
        state.lent += count;
        let mut next_huge = None;
        for _ in 0..count {
            let (page, starts_huge) = state.take_page();
            // The first slab is all that a small job needs.
            if starts_huge && is_ample && state.lent > count {
                next_huge = state.cold.iter().rev().nth(ahead - 1).map(|page| page.0);
                state.is_faulted_ahead = true;
            }
            pages.push(page);
        }
        drop(state);
        // A huge page takes long to clear, so no other thread should wait for it.
        if let Some(start) = next_huge {
            let start = start.as_ptr().map_addr(|address| address - address % HUGE_PAGE_BYTES);
            let cost = populate(start, HUGE_PAGE_BYTES);
            lock(&self.state).record_huge_page(cost);
        }
        true
    }

    fn map_slab(&self, state: &mut State) -> bool {
        // The first slab is small and has small pages, so that a small job stays small.
        let first = state.slabs.is_empty();
        let bytes = if first { MIB } else { self.slab_bytes };
        let Ok(mut slab) = MmapMut::map_anon(bytes + HUGE_PAGE_BYTES) else { return false };
        advise_huge_pages(slab.as_ptr(), slab.len(), !first && !state.small_pages);
        let start = slab.as_ptr().align_offset(HUGE_PAGE_BYTES);
        let pages = slab[start..start + bytes].chunks_exact_mut(self.page_bytes);
        state.cold.splice(..0, pages.rev().map(|page| Page(NonNull::from(page).cast())));
        state.slabs.push(slab);
        true
    }
}

/// A growing buffer of bytes, in pages from a budget's pool.
pub struct PageBuffer {
    pool: Arc<Pool>,
    pages: Vec<Page>,
    bytes: usize,
}

impl PageBuffer {
    /// An empty buffer.
    pub(super) fn new(pool: &Arc<Pool>) -> Self {
        Self { pool: Arc::clone(pool), pages: Vec::new(), bytes: 0 }
    }

    /// How many bytes the buffer holds.
    #[inline]
    pub fn bytes(&self) -> usize {
        self.bytes
    }

    /// Appends all of `pieces`, or nothing if the pool is dry.
    #[inline]
    pub fn append(&mut self, pieces: &[&[u8]]) -> bool {
        let page_bytes = self.pool.page_bytes;
        let shift = page_bytes.trailing_zeros();
        let end = self.bytes + pieces.iter().map(|piece| piece.len()).sum::<usize>();
        let lacking = ((end + page_bytes - 1) >> shift).saturating_sub(self.pages.len());
        if lacking > 0 && !self.pool.lend(lacking, &mut self.pages) {
            return false;
        }
        for mut piece in pieces.iter().copied() {
            while !piece.is_empty() {
                let (page, at) = (&self.pages[self.bytes >> shift], self.bytes & (page_bytes - 1));
                let (now, later) = piece.split_at(piece.len().min(page_bytes - at));
                page.prefetch(at..at + now.len());
                // SAFETY: the buffer owns the page, its `Arc` keeps it mapped, and `now` ends within it.
                unsafe {
                    page.0.as_ptr().add(at).copy_from_nonoverlapping(now.as_ptr(), now.len())
                };
                (self.bytes, piece) = (self.bytes + now.len(), later);
            }
        }
        true
    }

    /// Fills an empty buffer with up to `bytes` from `source`. Returns false, having read nothing, if the pool is dry.
    pub fn fill_from(&mut self, source: &mut impl Read, bytes: usize) -> io::Result<bool> {
        let page_bytes = self.pool.page_bytes;
        if !self.pool.lend(bytes.div_ceil(page_bytes), &mut self.pages) {
            return Ok(false);
        }
        while self.bytes < bytes {
            let (page, at) = (&self.pages[self.bytes / page_bytes], self.bytes % page_bytes);
            let length = (page_bytes - at).min(bytes - self.bytes);
            page.prefetch(at..at + length);
            // SAFETY: as in `append`. Mapped memory always holds some bytes, if only zeros.
            let room = unsafe { std::slice::from_raw_parts_mut(page.0.as_ptr().add(at), length) };
            match source.read(room)? {
                0 => break,
                count => self.bytes += count,
            }
        }
        Ok(true)
    }

    /// Fills `out` with the buffer's bytes from `offset` on.
    pub fn copy_to(&self, mut out: &mut [u8], mut offset: usize) {
        while !out.is_empty() {
            let held = &self.page(offset / self.pool.page_bytes)[offset % self.pool.page_bytes..];
            assert!(!held.is_empty(), "there are not so many bytes");
            let now = out.split_off_mut(..held.len().min(out.len())).expect("it is so long");
            now.copy_from_slice(&held[..now.len()]);
            offset += now.len();
        }
    }

    /// What the page at `index` holds.
    fn page(&self, index: usize) -> &[u8] {
        let length = (self.bytes - index * self.pool.page_bytes).min(self.pool.page_bytes);
        // SAFETY: as in `append`, which wrote these bytes.
        unsafe { std::slice::from_raw_parts(self.pages[index].0.as_ptr(), length) }
    }

    /// Appends the buffer's bytes to `out`, and frees the pages.
    pub fn move_to(self, out: &mut Vec<u8>) {
        for index in 0..self.bytes.div_ceil(self.pool.page_bytes) {
            for (step, at) in self.page(index).chunks(KIB).zip((0..).step_by(KIB)) {
                self.pages.get(index + 1).inspect(|next| next.prefetch(at..at + KIB));
                out.extend_from_slice(step);
            }
        }
    }
}

impl Drop for PageBuffer {
    fn drop(&mut self) {
        if !self.pages.is_empty() {
            let mut state = lock(&self.pool.state);
            state.lent -= self.pages.len();
            state.warm.append(&mut self.pages);
        }
    }
}
