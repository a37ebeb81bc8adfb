//! Asking the processor for memory ahead of its use.

#![allow(unsafe_code)]

/// Starts to bring the cache line at `address` into the cache, without waiting for it.
///
/// Any address will do, even a dangling one. Except on x86-64 and AArch64, this does nothing.
#[inline(always)]
pub fn prefetch<T>(address: *const T) {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: every x86-64 processor has SSE, and a prefetch is a hint that never faults.
    unsafe {
        use std::arch::x86_64::{_MM_HINT_T0, _mm_prefetch};
        _mm_prefetch::<_MM_HINT_T0>(address.cast());
    }

    #[cfg(target_arch = "aarch64")]
    // SAFETY: `prfm` is a hint that never faults, and changes no register or memory.
    unsafe {
        std::arch::asm!(
            "prfm pldl1keep, [{}]",
            in(reg) address,
            options(nostack, preserves_flags, readonly),
        );
    }

    #[cfg(not(any(target_arch = "x86_64", target_arch = "aarch64")))]
    let _ = address;
}
