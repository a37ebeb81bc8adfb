//! The system's allocator, set up as the memory layout assumes. This is for a program to use, and not
//! a library, as it affects the whole process.
#![allow(unsafe_code)]

use std::alloc::{GlobalAlloc, Layout, System};

/// Makes `malloc` give large blocks back as soon as they are freed. Left alone, glibc learns to keep them.
pub fn tune_allocator() {
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    // SAFETY: `mallopt` takes the allocator's lock, and only changes a setting.
    unsafe {
        libc::mallopt(libc::M_MMAP_THRESHOLD, 128 << 10);
        // Each further arena would take 64 MiB of the address space, used or not.
        if super::limits::spare_address_bytes().is_some() {
            libc::mallopt(libc::M_ARENA_MAX, 1);
        }
    }
}

/// The system's allocator, but a refusal ends the process with a message and status 2, not an abort.
pub struct ExitWhenFull;

// SAFETY: every call is passed on to `System` unchanged, and returns what that returned or not at all.
unsafe impl GlobalAlloc for ExitWhenFull {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        // SAFETY: the caller's promises are those that `System` needs.
        or_exit(unsafe { System.alloc(layout) })
    }

    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        // SAFETY: as above.
        or_exit(unsafe { System.alloc_zeroed(layout) })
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
