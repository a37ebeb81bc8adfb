//! Words in one spelling, so that runs of words can be hashed at once and compared by their bytes.

use std::ops::Range;

use dupmill_common::entries::{KeyHasher, KeyInText};

use crate::similarity::mix;
use crate::span::Span;

/// The hash of a run is a polynomial in this number, whose coefficients are the hashes of the words.
const BASE: u64 = 0xe703_7ed1_a0b4_28db;

/// A length of runs, in words.
#[derive(Clone, Copy)]
pub struct RunLength {
    pub words: usize,
    /// [`BASE`] to the power of `words`.
    factor: u64,
}

impl RunLength {
    pub fn new(words: usize) -> Self {
        Self { words, factor: BASE.wrapping_pow(words as u32) }
    }
}

/// Some consecutive words of a text. Each word is followed by one space, and holds none.
pub struct WordBuffer {
    hasher: KeyHasher,
    text: Vec<u8>,
    /// Where each word starts, and where the last ends.
    starts: Vec<usize>,
    /// For each of those places, the polynomial of all words before it.
    sums: Vec<u64>,
}

impl WordBuffer {
    pub fn new(hasher: KeyHasher) -> Self {
        Self { hasher, text: Vec::new(), starts: vec![0], sums: vec![0] }
    }

    /// How many words it has.
    #[inline(always)]
    pub fn count(&self) -> usize {
        self.starts.len() - 1
    }

    /// The length of its words and their spaces.
    #[inline(always)]
    pub fn bytes(&self) -> usize {
        self.text.len()
    }

    /// Adds the words that lie at `spans` of `text`.
    #[inline]
    pub fn extend(&mut self, text: &[u8], spans: impl Iterator<Item = Span>) {
        let mut sum = self.sums[self.count()];
        for span in spans {
            let word: KeyInText = span.key_in(text);
            let end = self.text.len() + word.length();
            // A move of fixed size spares a call, and a branch on the length.
            match word.with_tail() {
                Some(with_tail) => self.text.extend_from_slice(&with_tail),
                None => self.text.extend_from_slice(word.bytes()),
            }
            self.text.truncate(end);
            self.text.push(b' ');
            sum = sum.wrapping_mul(BASE).wrapping_add(self.hasher.hash_in_text(word));
            self.starts.push(end + 1);
            self.sums.push(sum);
        }
    }

    /// Adds one `word`. A space within it, which normalizing can make, becomes a TAB.
    pub fn push(&mut self, word: &[u8]) {
        let start = self.text.len();
        self.text.extend(word.iter().map(|&byte| if byte == b' ' { b'\t' } else { byte }));
        let hash = self.hasher.hash(&self.text[start..]);
        self.text.push(b' ');
        self.sums.push(self.sums[self.count()].wrapping_mul(BASE).wrapping_add(hash));
        self.starts.push(self.text.len());
    }

    /// The hash of the run of this `length` that starts with the word `first`.
    #[inline(always)]
    pub fn hash(&self, first: usize, length: RunLength) -> u64 {
        let before = self.sums[first].wrapping_mul(length.factor);
        mix(self.sums[first + length.words].wrapping_sub(before))
    }

    /// Where the word with this `number` starts in [`Self::text`].
    #[inline(always)]
    pub fn start(&self, number: usize) -> usize {
        self.starts[number]
    }

    /// Some of its `words`, each with its space.
    #[inline(always)]
    pub fn text(&self, words: Range<usize>) -> &[u8] {
        &self.text[self.starts[words.start]..self.starts[words.end]]
    }

    /// Forgets this many of the first `words`.
    pub fn drop_first(&mut self, words: usize) {
        let bytes = self.starts[words];
        self.text.drain(..bytes);
        self.sums.drain(..words);
        self.starts.drain(..words);
        self.starts.iter_mut().for_each(|start| *start -= bytes);
    }

    /// Forgets all words.
    pub fn clear(&mut self) {
        self.drop_first(self.count());
    }

    /// Gives back the memory that long words took.
    pub fn shrink(&mut self) {
        self.text.shrink_to_fit();
    }
}

/// The words of a `text` that a [`WordBuffer`] has given, without their spaces.
pub fn spaced_words(text: &[u8]) -> impl Iterator<Item = Span> {
    let mut start = 0;
    memchr::memchr_iter(b' ', text).map(move |space| {
        let end = space as u32;
        Span { start: std::mem::replace(&mut start, end + 1), end }
    })
}
