//! Huge pages, for as long as they are cheap.
//!
//! A huge page usually costs a tenth as much as the small pages that it replaces. But the kernel may have to compact
//! memory for it, and a virtual machine may have handed its free huge pages back to the host. A huge page then costs
//! several times more than small pages. That cannot be foreseen, so each fault is timed.
#![allow(unsafe_code)]

use std::mem::MaybeUninit;
use std::time::Duration;

use rustix::time::{ClockId, clock_gettime};

use crate::size::MIB;

/// The size of a huge page, which is how far resident memory can run ahead of the memory in use.
pub const HUGE_PAGE_BYTES: usize = 2 * MIB;
/// About what it costs to fault in as much memory in small pages.
const SMALL_PAGES_COST: Duration = Duration::from_millis(1);
/// By how much a series of huge pages may exceed the cost of small pages in total.
const MAX_EXCESS: Duration = Duration::from_millis(4);

/// Judges huge pages by what they have cost lately.
#[derive(Default)]
pub(crate) struct HugePageCost {
    excess: Duration,
}

impl HugePageCost {
    /// Records what one huge page cost. Returns whether huge pages still pay.
    pub fn record(&mut self, cost: Duration) -> bool {
        self.excess = (self.excess + cost).saturating_sub(SMALL_PAGES_COST);
        self.excess <= MAX_EXCESS
    }
}

/// Faults in the huge page that holds `byte`, and returns the time taken.
pub(crate) fn fault(byte: &mut MaybeUninit<u8>) -> Duration {
    timed(|| *std::hint::black_box(byte.write(0)))
}

/// Faults in this many `bytes` from `start` on, which another thread may be using by now, and returns the time taken.
/// Even small pages cost a third less like this than one by one.
pub(crate) fn populate(start: *mut u8, bytes: usize) -> Duration {
    // SAFETY: this advice maps memory, and never changes what it holds. Kernels that lack it refuse it.
    timed(|| unsafe { libc::madvise(start.cast(), bytes, libc::MADV_POPULATE_WRITE) })
}

/// Measures `work` in the thread's processor time, so that waiting for a core does not count.
fn timed<T>(work: impl FnOnce() -> T) -> Duration {
    let now = || Duration::try_from(clock_gettime(ClockId::ThreadCPUTime)).unwrap_or_default();
    let started = now();
    work();
    now().saturating_sub(started)
}

/// `length` default values, for a table that is read at random.
pub fn huge_vec<T: Default>(length: usize) -> Vec<T> {
    let mut values = Vec::<T>::with_capacity(length);
    prefer_huge_pages(&values);
    let (start, bytes) = (values.as_mut_ptr().cast::<MaybeUninit<u8>>(), length * size_of::<T>());
    let mut huge_page_cost = HugePageCost::default();
    let mut offsets = (start.align_offset(HUGE_PAGE_BYTES)..bytes).step_by(HUGE_PAGE_BYTES);
    // SAFETY: each offset is within the capacity, which holds no value yet.
    if !offsets.all(|offset| huge_page_cost.record(fault(unsafe { &mut *start.add(offset) }))) {
        advise_huge_pages(start.cast(), bytes, false);
    }
    values.resize_with(length, T::default);
    values
}

/// Has the capacity of `values` backed by huge pages, as far as whole ones fit.
pub fn prefer_huge_pages<T>(values: &Vec<T>) {
    advise_huge_pages(values.as_ptr().cast(), values.capacity() * size_of::<T>(), true);
}

/// Asks for huge pages, or for small ones, in the part of a range where whole huge pages fit.
pub(crate) fn advise_huge_pages(start: *const u8, bytes: usize, huge: bool) {
    if let Some(bytes) = bytes.checked_sub(start.align_offset(HUGE_PAGE_BYTES)) {
        let start = start.wrapping_add(start.align_offset(HUGE_PAGE_BYTES)).cast_mut();
        let advice = if huge { libc::MADV_HUGEPAGE } else { libc::MADV_NOHUGEPAGE };
        // SAFETY: this advice changes how memory is backed, never what it holds.
        unsafe { libc::madvise(start.cast(), bytes - bytes % HUGE_PAGE_BYTES, advice) };
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_slow_fault_is_forgiven_and_a_series_of_them_is_not() {
        let pays = |microseconds: &[u64]| {
            let mut huge_page_cost = HugePageCost::default();
            microseconds.iter().all(|&cost| huge_page_cost.record(Duration::from_micros(cost)))
        };
        assert!(pays(&[100, 100, 100, 3000].repeat(50)));
        assert!(!pays(&[100, 3000, 3000, 3000]));
    }
}
