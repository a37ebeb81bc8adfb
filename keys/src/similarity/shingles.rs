//! Shingles: the runs of a few words or characters that a key is compared by.

use serde::{Deserialize, Serialize};

use super::characters::{Characters, Class};
use super::mix::mix;
use super::normalize::write_normalized;
use super::words::Words;
use crate::json::JsonToken;
use crate::{KeyField, KeySpec, KeyVersion};

/// A shingle's hash is a polynomial in this number, whose coefficients are the hashes of the shingle's units.
const BASE: u64 = 0xa076_1d64_78bd_642d;

/// The top bits of a shingle's hash are the number of its text within the key, so that sorting groups shingles by text.
const TEXT_BITS: u32 = 16;
/// A key with more bytes than this for each word of a shingle is assumed not to be short.
const LONG_WORD_BYTES: usize = 40;

/// The number of the text that the shingle with this `hash` is from.
#[inline]
pub(super) fn text_of(hash: u64, version: KeyVersion) -> u64 {
    if version.is_current() { hash >> (u64::BITS - TEXT_BITS) } else { 0 }
}

/// One of the texts of a key.
trait Text {
    /// Whether each symbol is a word.
    const HAS_SYMBOLS: bool;

    fn write(self, write: impl FnMut(&[u8]));
}

impl Text for KeyField<'_> {
    const HAS_SYMBOLS: bool = true;

    fn write(self, mut write: impl FnMut(&[u8])) {
        self.write_plain_inlined(|piece| write_normalized(piece, &mut write));
    }
}

/// All of a key of version 1.
struct WholeKey<'a>(&'a [u8], &'a KeySpec);

impl Text for WholeKey<'_> {
    const HAS_SYMBOLS: bool = false;

    fn write(self, mut write: impl FnMut(&[u8])) {
        self.1.write_readable(self.0, &mut write);
    }
}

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
        Some(Self { length, by_character: digits.is_some() }).filter(|shingle| shingle.is_valid())
    }

    /// As `--shingle` takes it.
    pub fn typed(self) -> String {
        format!("{}{}", self.length, if self.by_character { "c" } else { "" })
    }

    /// How many words it has, unless it is of characters.
    pub(super) fn words(self) -> Option<usize> {
        (!self.by_character).then_some(self.length)
    }

    pub(super) fn is_valid(self) -> bool {
        (1..=Self::MAX_LENGTH).contains(&self.length)
    }

    /// Gives `take` the hash of each shingle of a `key` that `spec` has made, repeats included, in batches.
    ///
    /// Each field is a text of its own, as is each string within an array or object.
    pub fn hash_all(self, key: &[u8], spec: &KeySpec, mut take: impl FnMut(&[u64])) {
        if !spec.version.is_current() {
            if !has_only_emoji_marks(key, spec) {
                self.hash_text(WholeKey(key, spec), mix, &mut take as &mut dyn FnMut(&[u64]));
            }
            return;
        }
        let (shape, mut number) = (hash_shape(key, spec), 0);
        each_text(key, spec, |text| {
            let (salt, prefix) = (
                mix(shape.wrapping_add(number)),
                number.min((1 << TEXT_BITS) - 1) << (u64::BITS - TEXT_BITS),
            );
            let finish = |sum: u64| prefix | mix(sum ^ salt) >> TEXT_BITS;
            if self.hash_text(text, finish, &mut take) == 0 {
                // A text without words is hashed by its bytes, so that it matches only an equal text.
                let mut sum = 1;
                text.write_plain(&mut |piece| {
                    write_normalized(piece, |piece| sum = hash_bytes(sum, piece))
                });
                take(&[finish(sum)]);
            }
            number += 1;
        });
    }

    /// Whether a shingle has more words than any text of `key`.
    pub(super) fn has_more_words_than(self, key: &[u8], spec: &KeySpec) -> bool {
        if self.by_character
            || key.len() > LONG_WORD_BYTES * self.length
            || !spec.version.is_current()
        {
            return false;
        }
        let mut most_words = 0;
        each_text(key, spec, |text| {
            let mut count = 0;
            let mut words = Words::hashed(true, |batch: &mut [u64]| count += batch.len());
            text.write(|piece| words.write(piece));
            words.finish();
            most_words = most_words.max(count);
        });
        (1..self.length).contains(&most_words)
    }

    /// Gives `take` the hash of each shingle of `text`, which `finish` makes from the polynomial. Returns the text's
    /// number of words or characters.
    fn hash_text<T: Text>(
        self,
        text: T,
        finish: impl Fn(u64) -> u64,
        mut take: impl FnMut(&[u64]),
    ) -> usize {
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
                *unit = finish(sum);
            }
            take(&batch[incomplete..]);
        };
        if self.by_character {
            let mut characters = Characters::new(T::HAS_SYMBOLS, take_units);
            text.write(|piece| characters.write(piece));
            characters.finish();
        } else {
            let mut words = Words::hashed(T::HAS_SYMBOLS, take_units);
            text.write(|piece| words.write(piece));
            words.finish();
        }
        if (1..self.length).contains(&seen) {
            take(&[finish(sum)]);
        }
        seen
    }
}

fn each_text<'k>(key: &'k [u8], spec: &KeySpec, mut take: impl FnMut(KeyField<'k>)) {
    spec.texts(key).for_each(|field| field.each_text(&mut take));
}

/// A hash of everything in `key` but its texts: the number of fields, which fields are null, and the names, numbers and
/// brackets within the fields.
fn hash_shape(key: &[u8], spec: &KeySpec) -> u64 {
    let mut shape = 1;
    for field in spec.texts(key) {
        shape = hash_bytes(shape, if field.is_null() { b"\0" } else { b"\t" });
        for token in field.tokens().into_iter().flatten() {
            match token {
                JsonToken::Syntax(text) => text
                    .split(u8::is_ascii_whitespace)
                    .for_each(|word| shape = hash_bytes(shape, word)),
                JsonToken::Name(name) => KeyField::of_json(name)
                    .write_plain(&mut |piece| shape = hash_bytes(shape, piece)),
                JsonToken::String(_) => shape = hash_bytes(shape, b"\""),
            }
        }
    }
    shape
}

/// The result does not depend on how the bytes are cut into pieces.
pub(super) fn hash_bytes(sum: u64, bytes: &[u8]) -> u64 {
    bytes.iter().fold(sum, |sum, &byte| mix(sum.wrapping_add(1 + u64::from(byte))))
}

/// Many emoji end in the same invisible mark. If that mark were a key's only word, a heart would match a frown.
fn has_only_emoji_marks(key: &[u8], spec: &KeySpec) -> bool {
    const MARK: char = '\u{fe0f}';
    let mut only_marks =
        memchr::memmem::find(key, MARK.encode_utf8(&mut [0; 4]).as_bytes()).is_some();
    if only_marks {
        spec.write_readable(key, &mut |mut piece| {
            while only_marks && let Some(class) = Class::take_first(&mut piece, false) {
                only_marks = matches!(class, Class::Separator | Class::Letter(MARK));
            }
        });
    }
    only_marks
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::KeyOptions;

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
            ("1", "[@a{z/0:9", "A Z 0 9", 4, true),
            ("1", "a<b`$+c", "A < b ` $ + c", 7, true),
            ("1", "a<b", "a>b", 3, false),
            ("1", "x -5 y-5", "x \u{2212} 5 y 5", 5, true),
            ("1", "e\u{301}co\u{ad}le", "\u{e9}cole", 1, true),
            ("3c", "c++", "c", 1, false),
            ("1", "a_long_word", "alongword", 3, false),
            ("5", "?!", "!?", 1, false),
            ("5", "\u{2764}\u{fe0f}", "\u{2764}", 1, true),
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
    fn a_symbol_is_one_word_wherever_the_gathered_text_is_cut() {
        for padding in 1000..1030 {
            let (text, words) = (
                " ".repeat(padding) + &"a+=b".repeat(300),
                "a + = b".to_owned() + &"a + = b".repeat(299),
            );
            assert_eq!(hashes("1", text), hashes("1", words));
        }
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
