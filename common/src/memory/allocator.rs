//! Sets up the system's allocator as the memory layout assumes. That affects the whole process, so only a program
//! should do it, and never a library.
#![allow(unsafe_code)]

use std::alloc::{GlobalAlloc, Layout, System};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

/// `malloc` maps a block of this size afresh, and gives it back when it is freed.
const LARGE_BYTES: usize = 128 << 10;

/// A block of this size, such as a large page of Parquet, is given huge pages.
const HUGE_BYTES: usize = 32 << 20;

static IS_TUNED: AtomicBool = AtomicBool::new(false);

/// Makes `malloc` give large blocks back as soon as they are freed. By default, glibc learns to keep them.
pub fn tune_allocator() {
    IS_TUNED.store(true, Relaxed);
    keep_freed_bytes(0);
    #[cfg(target_env = "gnu")]
    if super::limits::spare_address_bytes().is_some() {
        // Each further arena would take 64 MiB of the address space, used or not.
        // SAFETY: `mallopt` takes the allocator's lock, and only changes a setting.
        unsafe { libc::mallopt(libc::M_ARENA_MAX, 1) };
    }
}

/// Lets each thread keep about `bytes` of freed memory, if the program has tuned the allocator. This helps work that
/// allocates a large block again and again, since fresh memory is slow to touch.
pub fn keep_freed_bytes(bytes: usize) {
    #[cfg(target_env = "gnu")]
    if IS_TUNED.load(Relaxed) {
        // SAFETY: `mallopt` takes the allocator's lock, and only changes a setting.
        unsafe {
            libc::mallopt(libc::M_MMAP_THRESHOLD, (bytes / 2).max(LARGE_BYTES) as i32);
            libc::mallopt(libc::M_TRIM_THRESHOLD, bytes.max(LARGE_BYTES) as i32);
        }
    }
}

/// The system's allocator, but a refusal ends the process with a message and status 2, not an abort.
pub struct ExitWhenFull;

// SAFETY: every call is passed on to `System` unchanged, and returns what that returned or not at all.
unsafe impl GlobalAlloc for ExitWhenFull {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        // SAFETY: the caller's promises are those that `System` needs.
        advised(or_exit(unsafe { System.alloc(layout) }), layout.size())
    }

    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        // SAFETY: as above.
        advised(or_exit(unsafe { System.alloc_zeroed(layout) }), layout.size())
    }

    unsafe fn realloc(&self, block: *mut u8, layout: Layout, bytes: usize) -> *mut u8 {
        // SAFETY: as above.
        or_exit(unsafe { System.realloc(block, layout, bytes) })
    }

    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        // SAFETY: as above.
        unsafe { System.dealloc(block, layout) }
    }
}

#[inline]
fn advised(block: *mut u8, bytes: usize) -> *mut u8 {
    if bytes >= HUGE_BYTES {
        super::huge::advise_huge_pages(block, bytes, true);
    }
    block
}

#[inline]
fn or_exit(block: *mut u8) -> *mut u8 {
    const MESSAGE: &str =
        "dupmill: the system refused more memory; lower --memory, or raise `ulimit -v`\n";
    if block.is_null() {
        // SAFETY: the message is valid for its length, and neither call allocates.
        unsafe {
            libc::write(libc::STDERR_FILENO, MESSAGE.as_ptr().cast(), MESSAGE.len());
            libc::_exit(2);
        }
    }
    block
}
