//! Unmaps the code that the program has run so far.
//!
//! Mapped code counts as resident memory. Parsing options and planning a job leave several MiB of it, which the job
//! never runs again, and which a small `--memory` cannot spare.
#![allow(unsafe_code)]

unsafe extern "C" {
    /// The linker puts these at the start of the program, and at the end of its code.
    static __executable_start: u8;
    static etext: u8;
}

/// Any code that is needed again is mapped again, from the page cache.
pub fn release() {
    // A debugger's breakpoints would be lost.
    if cfg!(debug_assertions) {
        return;
    }
    let (start, end) = (&raw const __executable_start, &raw const etext);
    // SAFETY: the range is mapped read-only from the program's file, so dropping its pages changes none of its bytes.
    unsafe {
        libc::madvise(start.cast_mut().cast(), end.addr() - start.addr(), libc::MADV_DONTNEED)
    };
}
