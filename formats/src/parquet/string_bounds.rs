//! The least and greatest of a column's strings, by which readers skip row groups.

use parquet::data_type::ByteArray;
use parquet::file::statistics::{Statistics, ValueStatistics};

use dupmill_keys::Span;

/// A longer value is cut, since the footer has the bounds of every row group.
const MAX_BYTES: usize = 64;

/// The bounds so far, each cut after one byte more than the footer takes.
#[derive(Default)]
pub(super) struct StringBounds {
    bounds: Option<[Vec<u8>; 2]>,
    /// Their [`leading_bytes`], which settle most comparisons.
    leading: [u64; 2],
}

impl StringBounds {
    #[inline(always)]
    pub fn add(&mut self, value: Span, text: &[u8]) {
        let (rest, value) = (&text[value.start as usize..], value.of(text));
        // The text behind a short value is masked off, which spares a branch on the value's length.
        let leading = leading_bytes(rest) & !u64::MAX.unbounded_shr(8 * value.len().min(8) as u32);
        if leading <= self.leading[0] || leading >= self.leading[1] {
            self.compare(&value[..value.len().min(MAX_BYTES + 1)]);
        }
    }

    fn compare(&mut self, value: &[u8]) {
        let [least, greatest] = self.bounds.get_or_insert_with(|| [value.into(), value.into()]);
        if value < &least[..] {
            value.clone_into(least);
        } else if value > &greatest[..] {
            value.clone_into(greatest);
        }
        self.leading = [leading_bytes(least), leading_bytes(greatest)];
    }

    /// The statistics of a column that also has this many `nulls`. A bound that was UTF-8 stays so.
    pub fn statistics(&self, nulls: u64) -> Statistics {
        let is_exact = |side: usize| self.bounds.iter().all(|it| it[side].len() <= MAX_BYTES);
        let bounds = self.bounds.as_ref().and_then(|[least, greatest]| {
            Some((ByteArray::from(lower_bound(least)), ByteArray::from(upper_bound(greatest)?)))
        });
        let has_bounds = bounds.is_some();
        let (least, greatest) = bounds.unzip();
        ValueStatistics::new(least, greatest, None, Some(nulls), false)
            .with_min_is_exact(has_bounds && is_exact(0))
            .with_max_is_exact(has_bounds && is_exact(1))
            .into()
    }
}

/// A number that never orders two values wrongly, though it may be equal for both.
#[inline(always)]
fn leading_bytes(value: &[u8]) -> u64 {
    match value.first_chunk() {
        Some(bytes) => u64::from_be_bytes(*bytes),
        None => value.iter().zip((0..8).rev()).map(|(&byte, at)| u64::from(byte) << (8 * at)).sum(),
    }
}

fn lower_bound(value: &[u8]) -> Vec<u8> {
    match value.len() {
        ..=MAX_BYTES => value.into(),
        _ => valid_start(value).into(),
    }
}

fn upper_bound(value: &[u8]) -> Option<Vec<u8>> {
    if value.len() <= MAX_BYTES {
        return Some(value.into());
    }
    let start = valid_start(value);
    let (at, raised) =
        start.char_indices().rev().find_map(|(at, last)| Some((at, (last..=char::MAX).nth(1)?)))?;
    Some(format!("{}{raised}", &start[..at]).into())
}

/// The longest start of a long `value` that is short enough, and is UTF-8.
fn valid_start(value: &[u8]) -> &str {
    value[..MAX_BYTES].utf8_chunks().next().map_or("", |chunk| chunk.valid())
}

#[cfg(test)]
mod tests {
    use rand::rngs::SmallRng;
    use rand::seq::IndexedRandom;
    use rand::{RngExt, SeedableRng};

    use super::*;

    #[test]
    fn bounds_enclose_all_values_and_are_exact_if_they_say_so() {
        let mut random = SmallRng::seed_from_u64(1);
        let letters = ["\0", "a", "a", "a", "\x7f", "é", "語", "\u{d7ff}", "\u{10ffff}"];
        for _ in 0..3000 {
            let mut text = |longest| -> String {
                let length = random.random_range(0..longest);
                (0..length).map(|_| *letters.choose(&mut random).unwrap()).collect()
            };
            let shared = text(40);
            let values: Vec<_> = (0..4).map(|_| shared.clone() + &text(5)).collect();
            let mut bounds = StringBounds::default();
            for value in &values {
                let text = format!("{value}~~~~~~~~");
                bounds.add(Span { start: 0, end: value.len() as u32 }, text.as_bytes());
            }

            let statistics = bounds.statistics(0);
            let [low, high] = [statistics.min_bytes_opt(), statistics.max_bytes_opt()]
                .map(|bound| String::from_utf8(bound.unwrap().into()).unwrap());
            let (least, greatest) = (values.iter().min().unwrap(), values.iter().max().unwrap());
            assert!(low <= *least && *greatest <= high, "{values:?}");
            assert_eq!(statistics.min_is_exact(), low == *least);
            assert_eq!(statistics.max_is_exact(), high == *greatest);
        }
    }
}
