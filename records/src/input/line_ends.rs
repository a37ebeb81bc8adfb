//! Finds many terminators in one pass. For short lines, a search for each costs more than hashing it.
#![allow(unsafe_code)]

/// How many ends [`find`] gives at most.
pub const MAX_ENDS: usize = 256;

/// Writes the offsets of the first terminators at or after `from`, and returns how many there are.
/// None means that `text` has no more.
pub fn find(text: &[u8], from: usize, terminator: u8, ends: &mut [u32; MAX_ENDS]) -> usize {
    #[cfg(target_arch = "x86_64")]
    if is_x86_feature_detected!("avx2")
        && is_x86_feature_detected!("bmi1")
        && is_x86_feature_detected!("popcnt")
    {
        // SAFETY: the processor has the features, as was just checked.
        let (count, searched) = unsafe { find_in_whole_vectors(text, from, terminator, ends) };
        return if count > 0 { count } else { find_one_by_one(text, searched, terminator, ends) };
    }
    find_one_by_one(text, from, terminator, ends)
}

fn find_one_by_one(text: &[u8], from: usize, terminator: u8, ends: &mut [u32]) -> usize {
    let found = memchr::memchr_iter(terminator, &text[from..]);
    ends.iter_mut().zip(found).map(|(end, at)| *end = (from + at) as u32).count()
}

/// Also returns where the search stopped, which is up to 63 bytes short of the end.
#[cfg(target_arch = "x86_64")]
#[target_feature(enable = "avx2,bmi1,popcnt")]
fn find_in_whole_vectors(
    text: &[u8],
    from: usize,
    terminator: u8,
    ends: &mut [u32; MAX_ENDS],
) -> (usize, usize) {
    use std::arch::x86_64::{
        _mm256_cmpeq_epi8, _mm256_loadu_si256, _mm256_movemask_epi8, _mm256_set1_epi8,
    };

    let wanted = _mm256_set1_epi8(terminator as i8);
    let (mut count, mut at) = (0, from);
    for chunk in text[from..].as_chunks::<64>().0 {
        let Some(out) = ends[count..].first_chunk_mut::<64>() else { break };
        let [low, high] = [&chunk[..32], &chunk[32..]].map(|half| {
            // SAFETY: a half is 32 bytes long, and this load needs no alignment.
            let bytes = unsafe { _mm256_loadu_si256(half.as_ptr().cast()) };
            u64::from(_mm256_movemask_epi8(_mm256_cmpeq_epi8(bytes, wanted)) as u32)
        });
        let mut bits = low | high << 32;
        let found = bits.count_ones() as usize;
        // Writing a fixed number, used or not, spares a branch that could not be predicted.
        let mut write = |out: &mut [u32]| {
            for end in out {
                *end = at as u32 + bits.trailing_zeros();
                bits &= bits.wrapping_sub(1);
            }
        };
        write(&mut out[..2]);
        if found > 2 {
            write(&mut out[2..8]);
            if found > 8 {
                write(&mut out[8..found]);
            }
        }
        (count, at) = (count + found, at + 64);
    }
    (count, at)
}

#[cfg(test)]
mod tests {
    use rand::rngs::SmallRng;
    use rand::{RngExt, SeedableRng};

    use super::*;

    #[test]
    fn every_terminator_is_found_once_at_any_density() {
        let mut random = SmallRng::seed_from_u64(1);
        for gap in [1, 2, 7, 30, 64, 500] {
            let length = random.random_range(2000..3000);
            let text: Vec<u8> =
                (0..length).map(|_| random.random_range(0..gap).min(1) as u8).collect();
            let (mut found, mut ends) = (Vec::<u32>::new(), [0; MAX_ENDS]);
            while let count @ 1.. =
                find(&text, found.last().map_or(0, |end| *end as usize + 1), 0, &mut ends)
            {
                found.extend(&ends[..count]);
            }
            let expected: Vec<u32> = (0..length).filter(|&at| text[at as usize] == 0).collect();
            assert_eq!(found, expected, "one in {gap}");
        }
    }
}
