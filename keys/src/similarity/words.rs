//! Cuts text into the words of `--similar` and `--contains`.
//!
//! Text is first gathered in a form in which every byte beyond ASCII is part of a word. The ends of
//! the words can then be found 64 bytes at a time.

use dupmill_common::entries::SHORT_KEY_BYTES;

use super::characters::{ASCII_SYMBOLS, Class};
use super::mix::mix;
use crate::span::Span;
use crate::vectors::{Kernel, Vectors, each_word};

const GATHERED_BYTES: usize = 1024;
/// A word is hashed in chunks of this length. Loading the last chunk may read beyond the word's end.
const CHUNK_BYTES: usize = size_of::<u64>();

/// Maps capitals to small letters, and ASCII outside words to a space. The second table keeps symbols.
static SIMPLIFIED: [[u8; 256]; 2] = {
    let (mut tables, mut index) = ([[b' '; 256]; 2], 0);
    while index < 256 {
        let byte = (index as u8).to_ascii_lowercase();
        if byte.is_ascii_alphanumeric() || !byte.is_ascii() {
            (tables[0][index], tables[1][index]) = (byte, byte);
        }
        index += 1;
    }
    index = 0;
    while index < ASCII_SYMBOLS.len() {
        tables[1][ASCII_SYMBOLS[index] as usize] = ASCII_SYMBOLS[index];
        index += 1;
    }
    tables
};

/// Takes words, a batch at a time.
pub(super) trait WordSink {
    /// Takes the `words` of `text`. A word that ends at `open_end` may go on in the next batch.
    /// Returns how many bytes of that word's end the next batch is to start with: at least one.
    fn take(&mut self, text: &[u8], words: impl Iterator<Item = Span>, open_end: u32) -> usize;
}

/// Hands `take` the hashes of the words, in batches that `take` may overwrite.
pub(super) struct WordHashes<F> {
    /// If the text starts within a word, the hash of that word's earlier chunks. Otherwise 0.
    partial_hash: u64,
    take: F,
}

impl<F: FnMut(&mut [u64])> WordSink for WordHashes<F> {
    #[inline(always)]
    fn take(&mut self, text: &[u8], words: impl Iterator<Item = Span>, open_end: u32) -> usize {
        let (mut hashes, mut ended, mut kept_bytes) = ([0; GATHERED_BYTES], 0, 0);
        let chunk =
            |at: usize| u64::from_le_bytes(*text[at..].first_chunk().expect("there is room"));
        for word in words {
            let (mut start, end) = (word.start as usize, word.end as usize);
            let mut hash = std::mem::take(&mut self.partial_hash);
            while end - start > CHUNK_BYTES {
                (hash, start) = (mix(hash ^ chunk(start)), start + CHUNK_BYTES);
            }
            if word.end == open_end {
                (self.partial_hash, kept_bytes) = (hash, end - start);
            } else {
                hashes[ended] =
                    hash ^ (chunk(start) & u64::MAX >> (8 * (CHUNK_BYTES - (end - start))));
                ended += 1;
            }
        }
        (self.take)(&mut hashes[..ended]);
        kept_bytes
    }
}

/// Takes a text piece by piece, and hands its words to a sink.
pub(super) struct Words<S> {
    text: [u8; GATHERED_BYTES + SHORT_KEY_BYTES],
    filled: usize,
    /// Whether each symbol is a word.
    has_symbols: bool,
    sink: S,
}

impl<F: FnMut(&mut [u64])> Words<WordHashes<F>> {
    pub fn hashed(has_symbols: bool, take: F) -> Self {
        Self::new(has_symbols, WordHashes { partial_hash: 0, take })
    }
}

impl<S: WordSink> Words<S> {
    pub fn new(has_symbols: bool, sink: S) -> Self {
        Self { text: [0; _], filled: 0, has_symbols, sink }
    }

    /// Takes the next piece, which cuts no character.
    pub fn write(&mut self, mut text: &[u8]) {
        loop {
            let (ascii, rest) = text.split_at(encoding_rs::Encoding::ascii_valid_up_to(text));
            self.gather(ascii);
            text = rest;
            let mut encoded = [b' '; 6];
            match Class::take_first(&mut text, self.has_symbols) {
                None => return,
                Some(Class::Separator) => self.gather(b" "),
                Some(Class::InvalidByte(byte)) => self.gather(&[byte]),
                Some(Class::Letter(letter)) => {
                    self.gather(letter.encode_utf8(&mut encoded).as_bytes())
                }
                Some(Class::Word(word)) => {
                    word.encode_utf8(&mut encoded[1..]);
                    self.gather(&encoded[..word.len_utf8() + 2]);
                }
            }
        }
    }

    /// Ends the text.
    pub fn finish(mut self) {
        self.gather(b" ");
        (&mut self).run_fastest();
    }

    #[inline]
    fn gather(&mut self, mut bytes: &[u8]) {
        while !bytes.is_empty() {
            if self.filled == GATHERED_BYTES {
                self.run_fastest();
            }
            let (some, rest) = bytes.split_at(bytes.len().min(GATHERED_BYTES - self.filled));
            self.text[self.filled..][..some.len()].copy_from_slice(some);
            (self.filled, bytes) = (self.filled + some.len(), rest);
        }
    }
}

/// Offsets in the gathered text.
struct Edges {
    offsets: [u16; GATHERED_BYTES],
    count: usize,
}

impl Default for Edges {
    fn default() -> Self {
        Self { offsets: [0; _], count: 0 }
    }
}

impl Edges {
    /// Adds the offset of each bit that is set in `bits`, the mask of the stretch at `offset`.
    #[inline(always)]
    fn add(&mut self, offset: usize, mut bits: u64) {
        while bits != 0 {
            self.offsets[self.count] = offset as u16 + bits.trailing_zeros() as u16;
            (self.count, bits) = (self.count + 1, bits & (bits - 1));
        }
    }

    fn offsets(&self) -> impl Iterator<Item = u32> {
        self.offsets[..self.count].iter().map(|&offset| offset.into())
    }
}

impl<S: WordSink> Kernel for &mut Words<S> {
    type Output = ();

    /// Hands on the gathered words. Of a word that may continue, only the end is kept.
    #[inline(always)]
    fn run(self, vectors: impl Vectors) {
        let simplified = &SIMPLIFIED[usize::from(self.has_symbols)];
        for byte in &mut self.text[..self.filled] {
            *byte = simplified[usize::from(*byte)];
        }
        // Where each word starts, and where each ends. The last bit of a mask is kept for the next stretch.
        let (mut starts, mut ends) = (Edges::default(), Edges::default());
        let (mut after_letter, mut after_symbol) = (0, 0);
        each_word(
            &self.text[..self.filled],
            b' ',
            #[inline(always)]
            |offset, stretch| {
                let after =
                    |mask: u64, kept: &mut u64| mask << 1 | std::mem::replace(kept, mask >> 63);
                let symbols = vectors.any_of(stretch, ASCII_SYMBOLS);
                let letters = !vectors.equal(stretch, b' ') & !symbols;
                let follows_letter = after(letters, &mut after_letter);
                starts.add(offset, letters & !follows_letter | symbols);
                ends.add(offset, !letters & follows_letter | after(symbols, &mut after_symbol));
                true
            },
        );

        let words = starts.offsets().zip(ends.offsets()).map(|(start, end)| Span { start, end });
        let kept_bytes = self.sink.take(&self.text, words, self.filled as u32);
        self.text.copy_within(self.filled - kept_bytes..self.filled, 0);
        self.filled = kept_bytes;
    }
}
