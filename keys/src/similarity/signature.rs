//! MinHash, which proposes the pairs to compare and decides nothing.
//!
//! Each of several shuffles of all hashes puts one of a key's shingles first. The chance that two keys have the same
//! first shingle is their similarity. A *band* is a few such minima, and keys that agree on a whole band share a
//! *bucket*.

use super::mix::mix;
use crate::vectors::{Kernel, Vectors};

const MINIMA: usize = 128;
/// How many minima stay in registers while the shingles pass.
const LANES: usize = 32;
/// The greatest chance that two keys share no bucket, if they are just as similar as the threshold asks.
const MAX_MISS: f64 = 0.004;

/// Multiplying by an odd number shuffles the integers.
const FACTORS: [u32; MINIMA] = {
    let (mut factors, mut index) = ([0; MINIMA], 0);
    while index < MINIMA {
        factors[index] = mix(index as u64 + 1) as u32 | 1;
        index += 1;
    }
    factors
};

/// The minima of one key.
#[derive(Clone, Debug, PartialEq)]
pub struct Signature([u32; MINIMA]);

impl Default for Signature {
    fn default() -> Self {
        Self([u32::MAX; MINIMA])
    }
}

impl Signature {
    /// Takes the hashes of more `shingles`.
    pub fn add(&mut self, shingles: &[u64]) {
        AddShingles { signature: self, shingles }.run_fastest();
    }
}

struct AddShingles<'a> {
    signature: &'a mut Signature,
    shingles: &'a [u64],
}

impl Kernel for AddShingles<'_> {
    type Output = ();

    /// This kernel uses no masks. It is a kernel so that the compiler may use wide registers.
    #[inline(always)]
    fn run(self, _: impl Vectors) {
        // Constant factors would each be turned into other instructions, which cannot share a register.
        let factors = std::hint::black_box(&FACTORS).as_chunks::<LANES>().0;
        for (minima, factors) in self.signature.0.as_chunks_mut::<LANES>().0.iter_mut().zip(factors)
        {
            let mut least = *minima;
            for &shingle in self.shingles {
                let shingle = std::hint::black_box(shingle as u32);
                for lane in 0..LANES {
                    least[lane] = least[lane].min(factors[lane].wrapping_mul(shingle));
                }
            }
            *minima = least;
        }
    }
}

/// How signatures are cut.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Bands {
    count: usize,
    /// The number of minima in each band.
    rows: usize,
}

impl Bands {
    /// The longest bands that meet `MAX_MISS` within one signature. Longer bands propose fewer dissimilar pairs.
    pub fn for_threshold(threshold: f64) -> Self {
        // Products, unlike powers and logarithms, are rounded alike on every machine.
        let power = |base: f64, exponent| std::iter::repeat_n(base, exponent).product::<f64>();
        let suffices =
            |&Self { count, rows }: &Self| power(1.0 - power(threshold, rows), count) <= MAX_MISS;
        let with_rows = |rows| (1..=MINIMA / rows).map(move |count| Self { count, rows });
        (1..=MINIMA).rev().flat_map(with_rows).find(suffices).expect("bands of one row suffice")
    }

    /// The buckets of a key.
    pub fn buckets(self, signature: &Signature) -> impl Iterator<Item = u64> {
        let bands = signature.0.chunks(self.rows).take(self.count).zip(1..);
        bands.map(|(band, number)| {
            band.iter().fold(mix(number), |hash, &it| mix(hash ^ u64::from(it)))
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_threshold_has_the_bands_that_the_manual_gives() {
        for (threshold, count, rows) in
            [(0.5, 42, 3), (0.7, 21, 4), (0.8, 19, 6), (0.9, 12, 9), (1.0, 1, 128)]
        {
            assert_eq!(Bands::for_threshold(threshold), Bands { count, rows });
        }
    }

    #[test]
    fn pairs_at_the_threshold_share_a_bucket_as_often_as_the_theory_says() {
        let (bands, pairs) = (Bands::for_threshold(0.8), 5000);
        let (mut shared, mut missed) = (0, 0);
        for pair in 0..pairs {
            // Of 50 shingles in all, they share 40.
            let [one, other] = [0, 5].map(|start| {
                let mut signature = Signature::default();
                signature
                    .add(&Vec::from_iter((start..start + 45).map(|it| mix(50 * pair + it + 1))));
                Vec::from_iter(bands.buckets(&signature))
            });
            let buckets = one.iter().zip(&other).filter(|(one, other)| one == other).count();
            (shared, missed) = (shared + buckets, missed + usize::from(buckets == 0));
        }
        let expected = pairs as f64 * 19.0 * 0.8f64.powi(6);
        assert!((shared as f64 / expected - 1.0).abs() < 0.03 && missed < 30, "{shared} {missed}");
    }
}
