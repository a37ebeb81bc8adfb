//! Sixty-four bytes at a time: vector instructions, chosen at run time, and a portable fallback.
//!
//! A loop is written once, as a [`Kernel`], and compiled for both.
#![allow(unsafe_code)]

/// The bytes that one mask stands for. Its lowest bit is the first byte's.
pub type Word = [u8; 64];

/// Makes masks.
pub trait Vectors: Copy {
    /// Where `word` has `byte`.
    #[inline(always)]
    fn equal(self, word: &Word, byte: u8) -> u64 {
        self.any_of(word, [byte])
    }

    /// Where `word` has any of `bytes`.
    fn any_of<const N: usize>(self, word: &Word, bytes: [u8; N]) -> u64;

    /// Where `word` has a byte below `limit`, which is from 1 to 128.
    fn below(self, word: &Word, limit: u8) -> u64;

    /// Sets each bit that has an odd number of `bits` at or below it.
    fn parity(self, bits: u64) -> u64;
}

/// A loop that uses masks. Its `run`, and all that it calls with `vectors`, must be inlined.
pub trait Kernel: Sized {
    type Output;

    fn run(self, vectors: impl Vectors) -> Self::Output;

    /// Runs the loop with the best instructions that the processor has.
    fn run_fastest(self) -> Self::Output {
        #[cfg(target_arch = "x86_64")]
        if avx2::is_present() {
            // SAFETY: the processor has the features, as was just checked.
            return unsafe { avx2::run(self) };
        }
        self.run(Portable)
    }
}

/// Calls `visit` with each word of `text` and its offset, until it says to stop. The last word is
/// filled up with `padding`, of which it has at least one byte. Returns whether it saw them all.
#[inline(always)]
pub fn each_word(text: &[u8], padding: u8, mut visit: impl FnMut(usize, &Word) -> bool) -> bool {
    let (words, rest) = text.as_chunks::<64>();
    let mut last = [padding; 64];
    last[..rest.len()].copy_from_slice(rest);
    for (index, word) in words.iter().enumerate() {
        if !visit(index * 64, word) {
            return false;
        }
    }
    visit(words.len() * 64, &last)
}

/// Eight bytes at a time, in ordinary registers.
#[derive(Clone, Copy)]
pub struct Portable;

const LOW_BITS: u64 = u64::from_le_bytes([0x7f; 8]);

/// The mask of `word`. `test` takes eight bytes, and sets the top bit of each byte that it wants, and no other bit.
#[inline(always)]
fn gather(word: &Word, test: impl Fn(u64) -> u64) -> u64 {
    word.as_chunks::<8>().0.iter().rev().fold(0, |mask, eight| {
        // The product gathers the top bits in the top byte.
        mask << 8
            | (test(u64::from_le_bytes(*eight)) >> 7).wrapping_mul(0x0102_0408_1020_4080) >> 56
    })
}

impl Vectors for Portable {
    #[inline(always)]
    fn any_of<const N: usize>(self, word: &Word, bytes: [u8; N]) -> u64 {
        gather(word, |eight| {
            bytes.iter().fold(0, |zeros, &byte| {
                let differences = eight ^ u64::from_le_bytes([byte; 8]);
                zeros | !(((differences & LOW_BITS) + LOW_BITS) | differences | LOW_BITS)
            })
        })
    }

    #[inline(always)]
    fn below(self, word: &Word, limit: u8) -> u64 {
        let distance = u64::from_le_bytes([0x80 - limit; 8]);
        gather(word, |eight| !(((eight & LOW_BITS) + distance) | eight | LOW_BITS))
    }

    #[inline(always)]
    fn parity(self, bits: u64) -> u64 {
        [1, 2, 4, 8, 16, 32].into_iter().fold(bits, |bits, shift| bits ^ bits << shift)
    }
}

#[cfg(target_arch = "x86_64")]
mod avx2 {
    use std::arch::x86_64::*;

    use super::{Kernel, Vectors, Word};

    /// Only [`run`] makes an `Avx2`, so having one proves that the processor has the features.
    #[derive(Clone, Copy)]
    struct Avx2;

    pub fn is_present() -> bool {
        is_x86_feature_detected!("avx2")
            && is_x86_feature_detected!("bmi1")
            && is_x86_feature_detected!("bmi2")
            && is_x86_feature_detected!("lzcnt")
            && is_x86_feature_detected!("popcnt")
            && is_x86_feature_detected!("pclmulqdq")
    }

    #[target_feature(enable = "avx2,bmi1,bmi2,lzcnt,popcnt,pclmulqdq")]
    pub fn run<K: Kernel>(kernel: K) -> K::Output {
        kernel.run(Avx2)
    }

    impl Vectors for Avx2 {
        #[inline(always)]
        fn any_of<const N: usize>(self, word: &Word, bytes: [u8; N]) -> u64 {
            let mut mask = 0;
            for half in 0..2 {
                // SAFETY: `self` proves the feature. The load takes half of the word, and needs no alignment.
                let bits = unsafe {
                    let text = _mm256_loadu_si256(word.as_ptr().add(32 * half).cast());
                    let mut equal = _mm256_setzero_si256();
                    for byte in bytes {
                        let matches = _mm256_cmpeq_epi8(text, _mm256_set1_epi8(byte as i8));
                        equal = _mm256_or_si256(equal, matches);
                    }
                    _mm256_movemask_epi8(equal)
                };
                mask |= u64::from(bits as u32) << (32 * half);
            }
            mask
        }

        #[inline(always)]
        fn below(self, word: &Word, limit: u8) -> u64 {
            let mut mask = 0;
            for half in 0..2 {
                // SAFETY: as above.
                let bits = unsafe {
                    let text = _mm256_loadu_si256(word.as_ptr().add(32 * half).cast());
                    let capped = _mm256_min_epu8(text, _mm256_set1_epi8((limit - 1) as i8));
                    _mm256_movemask_epi8(_mm256_cmpeq_epi8(text, capped))
                };
                mask |= u64::from(bits as u32) << (32 * half);
            }
            mask
        }

        #[inline(always)]
        fn parity(self, bits: u64) -> u64 {
            // SAFETY: `self` proves the feature.
            unsafe {
                let (bits, ones) = (_mm_cvtsi64_si128(bits as i64), _mm_set1_epi8(-1));
                _mm_cvtsi128_si64(_mm_clmulepi64_si128(bits, ones, 0)) as u64
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use rand::rngs::SmallRng;
    use rand::{RngExt, SeedableRng};

    use super::*;

    #[derive(Clone, Copy)]
    struct Masks(Word, u8);

    impl Kernel for Masks {
        type Output = [u64; 3];

        fn run(self, vectors: impl Vectors) -> [u64; 3] {
            let equal = vectors.any_of(&self.0, [self.1, !self.1]);
            [equal, vectors.parity(equal), vectors.below(&self.0, self.1 % 128 + 1)]
        }
    }

    #[test]
    fn both_kinds_of_instructions_give_the_masks_of_a_plain_loop() {
        let mut random = SmallRng::seed_from_u64(1);
        for _ in 0..5000 {
            let byte: u8 = random.random();
            let word = [0; 64].map(|_| {
                byte ^ [0, 0xff, 1, 0x80, 0x7f, random.random()][random.random_range(0..6)]
            });
            let (mut expected, mut is_odd) = ([0; 3], false);
            for (bit, &other) in word.iter().enumerate() {
                let is_equal = other == byte || other == !byte;
                is_odd ^= is_equal;
                expected[0] |= u64::from(is_equal) << bit;
                expected[1] |= u64::from(is_odd) << bit;
                expected[2] |= u64::from(other <= byte % 128) << bit;
            }
            let masks = Masks(word, byte);
            assert_eq!((masks.run(Portable), masks.run_fastest()), (expected, expected));
        }
    }
}
