//! Shingles: the runs of a few words or characters that a key is compared by.

use serde::{Deserialize, Serialize};

use super::characters::{Characters, Class};
use super::mix;
use super::words::Words;
use crate::key::KeySpec;

/// A shingle's hash is a polynomial in this, with the hashes of its units for coefficients.
const BASE: u64 = 0xa076_1d64_78bd_642d;

/// `--shingle`.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Shingle {
    length: usize,
    by_character: bool,
}

impl Default for Shingle {
    fn default() -> Self {
        Self { length: 5, by_character: false }
    }
}

impl std::fmt::Display for Shingle {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let unit = if self.by_character { "character" } else { "word" };
        write!(formatter, "{} {unit}{}", self.length, if self.length == 1 { "" } else { "s" })
    }
}

impl Shingle {
    pub(super) const MAX_LENGTH: usize = 64;

    pub(super) fn parse(typed: &str) -> Option<Self> {
        let digits = typed.strip_suffix(['c', 'C']);
        let length = digits.unwrap_or(typed).parse().ok()?;
        (1..=Self::MAX_LENGTH)
            .contains(&length)
            .then_some(Self { length, by_character: digits.is_some() })
    }

    /// Gives `take` the hash of each shingle of a `key` that `spec` has made, repeats included, in batches.
    pub fn hash_all(self, key: &[u8], spec: &KeySpec, mut take: impl FnMut(&[u64])) {
        if has_only_emoji_marks(key, spec) {
            return;
        }
        let factor_of_oldest = BASE.wrapping_pow(self.length as u32);
        let (mut latest, mut seen, mut sum) = ([0u64; Self::MAX_LENGTH], 0usize, 0u64);
        let take_units = |batch: &mut [u64]| {
            let incomplete = (self.length - 1).saturating_sub(seen).min(batch.len());
            for unit in batch.iter_mut() {
                let (newest, at) = (mix(*unit), seen % Self::MAX_LENGTH);
                let oldest = latest[seen.wrapping_sub(self.length) % Self::MAX_LENGTH];
                let change = newest.wrapping_sub(oldest.wrapping_mul(factor_of_oldest));
                (latest[at], seen) = (newest, seen + 1);
                sum = sum.wrapping_mul(BASE).wrapping_add(change);
                *unit = mix(sum);
            }
            take(&batch[incomplete..]);
        };
        if self.by_character {
            let mut characters = Characters::new(take_units);
            spec.write_readable(key, |piece| characters.write(piece));
            characters.finish();
        } else {
            let mut words = Words::new(take_units);
            spec.write_readable(key, |piece| words.write(piece));
            words.finish();
        }
        if (1..self.length).contains(&seen) {
            take(&[mix(sum)]);
        }
    }
}

/// Many emoji end in one invisible mark. If that were all the words of a key, a heart would be like a frown.
fn has_only_emoji_marks(key: &[u8], spec: &KeySpec) -> bool {
    const MARK: char = '\u{fe0f}';
    let mut only_marks =
        memchr::memmem::find(key, MARK.encode_utf8(&mut [0; 4]).as_bytes()).is_some();
    if only_marks {
        spec.write_readable(key, |mut piece| {
            while only_marks && let Some(class) = Class::take_first(&mut piece) {
                only_marks = matches!(class, Class::Gap | Class::Letter(MARK));
            }
        });
    }
    only_marks
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::key::KeyOptions;

    fn hashes(shingle: &str, text: impl AsRef<[u8]>) -> Vec<u64> {
        let (spec, mut all) = (KeySpec::new(&KeyOptions::default(), b'\n').unwrap(), Vec::new());
        Shingle::parse(shingle).unwrap().hash_all(text.as_ref(), &spec, |some| all.extend(some));
        all
    }

    #[test]
    fn texts_have_the_same_shingles_exactly_if_they_have_the_same_words() {
        for (shingle, one, other, count, is_same) in [
            ("2", "Grüße, ΣΟΦΟΣ_42!", " GRÜßE σοφος 42", 2, true),
            ("1", "e\u{301}t\u{e9}", "e t\u{e9}", 1, false),
            ("2", "abc中文def", "ABC 中 文 DEF", 3, true),
            ("5", "one two", "One, two.", 1, true),
            ("5", "one two", "two one", 1, false),
            ("1", "[@a`{z/0:9", "A Z 0 9", 4, true),
            ("1", "a_long_word", "alongword", 3, false),
            ("5", "?!", "", 0, true),
            ("5", "\u{2764}\u{fe0f}", "", 0, true),
            ("1", "\u{2764}\u{fe0f} it", "it", 2, false),
            ("3c", " Ann--Lee ", "ann lee", 5, true),
            ("3c", "ann lee", "annlee", 5, false),
            ("3c", "中文字", "中文字。", 1, true),
            ("3c", "A", "a", 1, true),
        ] {
            assert_eq!(hashes(shingle, one).len(), count, "{one}");
            assert_eq!(hashes(shingle, one) == hashes(shingle, other), is_same, "{one}");
        }
        assert_ne!(hashes("1", b"caf\xe9"), hashes("1", b"caf\xe8"));
    }

    #[test]
    fn a_shingle_has_one_hash_wherever_it_stands() {
        let words: Vec<_> = (0..1000)
            .map(|number| format!("{number}é{}", "x".repeat(number % 40 + number / 999 * 3000)))
            .collect();
        for length in [1, 5, 64] {
            let each =
                words.windows(length).flat_map(|run| hashes(&length.to_string(), run.join(" ")));
            assert_eq!(hashes(&length.to_string(), words.join(", ")), Vec::from_iter(each));
        }
    }
}
