//! The integer hash that words, shingles and buckets are built from.

/// Each bit of the result depends on all bits of `value`, and different values give different results.
#[inline(always)]
pub const fn mix(value: u64) -> u64 {
    let value = (value ^ value >> 32).wrapping_mul(0xd6e8_feb8_6659_fd93);
    let value = (value ^ value >> 32).wrapping_mul(0xd6e8_feb8_6659_fd93);
    value ^ value >> 32
}
