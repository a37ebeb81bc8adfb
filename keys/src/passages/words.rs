//! Finds the words of passages: runs of characters that are not white space, and single characters of scripts without spaces.

use crate::similarity::is_written_without_spaces;
use crate::span::Span;
use crate::vectors::{Kernel, Vectors, Word};

/// So much text is looked at for one batch of words.
const BATCH_BYTES: usize = 2048;
const ASCII_SPACES: [u8; 6] = *b" \t\n\x0b\x0c\r";
/// The bytes that can start other white space, or a character of a script without spaces.
const NOTABLE_LEADS: [u8; 15] = *b"\xc2\xcb\xe0\xe1\xe2\xe3\xe4\xe5\xe6\xe7\xe8\xe9\xea\xef\xf0";
/// NFKC joins these marks to the kana before them.
const VOICING_MARKS: [char; 4] = ['\u{3099}', '\u{309a}', '\u{ff9e}', '\u{ff9f}'];

/// One thread's buffers for the words of one text after another.
pub struct WordFinder {
    /// Whether a voicing mark is a part of the kana before it, as `--normalize` needs.
    joins_marks: bool,
    /// Where the words of a batch start, and where they end. The last may not have ended yet.
    starts: Vec<u32>,
    ends: Vec<u32>,
    /// How much of the text has been looked at.
    offset: usize,
    /// Bits for the bytes from `offset` on, which a character before it has set: white space, and the edges of words.
    spaces: u128,
    edges: u128,
    /// 1 if the byte before `offset` is in a word.
    in_word: u64,
}

impl WordFinder {
    pub fn new(joins_marks: bool) -> Self {
        let (starts, ends) = Default::default();
        Self { joins_marks, starts, ends, offset: 0, spaces: 0, edges: 0, in_word: 0 }
    }

    /// Goes back to the start, for another text.
    pub fn restart(&mut self) {
        (self.offset, self.spaces, self.edges, self.in_word) = (0, 0, 0, 0);
        self.starts.clear();
        self.ends.clear();
    }

    /// The next words of `text`, which may be none, or `None` after the last.
    pub fn next_batch(
        &mut self,
        text: &[u8],
    ) -> Option<impl ExactSizeIterator<Item = Span> + Clone + use<'_>> {
        if self.offset > text.len() {
            return None;
        }
        self.starts.drain(..self.ends.len());
        self.ends.clear();
        FindWords { finder: self, text }.run_fastest();
        Some(self.starts.iter().zip(&self.ends).map(|(&start, &end)| Span { start, end }))
    }

    /// Sets the bits of the character that `rest` starts with, which is at `bit` from `offset`.
    #[inline]
    fn mark(&mut self, rest: &[u8], bit: u32) {
        let encoded = rest.get(..rest[0].leading_ones() as usize).unwrap_or_default();
        let Some(character) = str::from_utf8(encoded).ok().and_then(|it| it.chars().next()) else {
            return;
        };
        let (start, end) = (1 << bit, 1 << (bit + encoded.len() as u32));
        if character.is_whitespace() {
            self.spaces |= end - start;
        } else if is_written_without_spaces(character) {
            self.edges |= start | end;
        } else if self.joins_marks && self.edges & start != 0 && VOICING_MARKS.contains(&character)
        {
            self.edges ^= start | end;
        }
    }
}

struct FindWords<'a> {
    finder: &'a mut WordFinder,
    text: &'a [u8],
}

impl Kernel for FindWords<'_> {
    type Output = ();

    #[inline(always)]
    fn run(self, vectors: impl Vectors) {
        let Self { finder, text } = self;
        // A space beyond the end of the text ends its last word.
        for offset in (finder.offset..=text.len()).step_by(64).take(BATCH_BYTES / 64) {
            let (rest, mut last) = (&text[offset..], [b' '; 64]);
            let stretch: &Word = rest.first_chunk().unwrap_or_else(|| {
                last[..rest.len()].copy_from_slice(rest);
                &last
            });
            if vectors.below(stretch, 128) != u64::MAX {
                let mut leads = vectors.any_of(stretch, NOTABLE_LEADS);
                while leads != 0 {
                    let bit = leads.trailing_zeros();
                    finder.mark(&rest[bit as usize..], bit);
                    leads &= leads - 1;
                }
            }
            let in_word = !(vectors.any_of(stretch, ASCII_SPACES) | finder.spaces as u64);
            let (after_word, edges) = (in_word << 1 | finder.in_word, finder.edges as u64);
            push_offsets(offset, in_word & (!after_word | edges), &mut finder.starts);
            push_offsets(offset, after_word & (!in_word | edges), &mut finder.ends);
            (finder.spaces, finder.edges) = (finder.spaces >> 64, finder.edges >> 64);
            (finder.in_word, finder.offset) = (in_word >> 63, offset + 64);
        }
    }
}

/// Appends the offset of each bit that is set in `bits`, the mask of the stretch at `offset`.
#[inline(always)]
fn push_offsets(offset: usize, mut bits: u64, offsets: &mut Vec<u32>) {
    let length = offsets.len() + bits.count_ones() as usize;
    // Most stretches have no more words than one round writes, so the loop's end is easy to predict.
    while offsets.len() < length {
        let mut round = [0; 16];
        for slot in &mut round {
            (*slot, bits) = (offset as u32 + bits.trailing_zeros(), bits & bits.wrapping_sub(1));
        }
        offsets.extend_from_slice(&round);
    }
    offsets.truncate(length);
}

#[cfg(test)]
mod tests {
    use rand::rngs::SmallRng;
    use rand::seq::IndexedRandom;
    use rand::{RngExt, SeedableRng};

    use super::*;

    #[test]
    fn it_finds_the_words_that_a_loop_over_characters_finds() {
        let (mut random, long) = (SmallRng::seed_from_u64(1), "é".repeat(1500));
        let parts = ["a", "b.", " ", "\n", "\u{a0}", "\u{3000}", "中", "𠀀", "ก", "。", "ж", &long];
        let mut finder = WordFinder::new(false);
        for _ in 0..500 {
            let count = random.random_range(0..200);
            let text: String = (0..count).map(|_| *parts.choose(&mut random).unwrap()).collect();
            let spaced = String::from_iter(text.chars().map(|character| match character {
                '中' | '𠀀' | 'ก' => format!(" {character} "),
                _ => character.into(),
            }));
            let mut found = Vec::new();
            finder.restart();
            while let Some(words) = finder.next_batch(text.as_bytes()) {
                found.extend(words.map(|word| &text[word.start as usize..word.end as usize]));
            }
            assert_eq!(found, Vec::from_iter(spaced.split_whitespace()));
        }
    }

    #[test]
    fn no_other_byte_starts_white_space_or_a_script_without_spaces() {
        for character in
            ('\u{80}'..=char::MAX).filter(|it| it.is_whitespace() || is_written_without_spaces(*it))
        {
            let lead = character.to_string().as_bytes()[0];
            assert!(NOTABLE_LEADS.contains(&lead), "{character:?}");
        }
    }
}
