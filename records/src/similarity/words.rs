//! Cuts text into words, and hashes each.
//!
//! Text is first gathered in a form in which every byte beyond ASCII is part of a word. The ends of
//! the words can then be found 64 bytes at a time.

use super::characters::Class;
use super::mix;
use crate::vectors::{Kernel, Vectors, each_word};

const GATHERED_BYTES: usize = 1024;
/// A word is hashed in chunks of this length, and the last may be read beyond its end.
const CHUNK_BYTES: usize = size_of::<u64>();

/// Takes a text piece by piece, and hands `take` the hashes of its words, in batches that it may overwrite.
pub(super) struct Words<F> {
    text: [u8; GATHERED_BYTES + CHUNK_BYTES],
    filled: usize,
    /// If the text starts within a word, the hash of that word's earlier chunks. Otherwise 0.
    begun: u64,
    take: F,
}

impl<F: FnMut(&mut [u64])> Words<F> {
    pub fn new(take: F) -> Self {
        Self { text: [0; _], filled: 0, begun: 0, take }
    }

    /// Takes the next piece, which cuts no character.
    pub fn write(&mut self, mut text: &[u8]) {
        loop {
            let (ascii, rest) = text.split_at(encoding_rs::Encoding::ascii_valid_up_to(text));
            self.gather(ascii);
            text = rest;
            let mut encoded = [b' '; 6];
            match Class::take_first(&mut text) {
                None => return,
                Some(Class::Gap) => self.gather(b" "),
                Some(Class::Stray(byte)) => self.gather(&[byte]),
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

impl<F: FnMut(&mut [u64])> Kernel for &mut Words<F> {
    type Output = ();

    /// Hands on the words that have ended, and keeps only the last chunk of one that may go on.
    #[inline(always)]
    fn run(self, vectors: impl Vectors) {
        for byte in &mut self.text[..self.filled] {
            let is_letter = (*byte | 0x20).wrapping_sub(b'a') < 26 || byte.is_ascii_digit();
            // Digits have the bit that makes a letter small, and it alone is a space.
            *byte = if byte.is_ascii() { 0x20 | if is_letter { *byte } else { 0 } } else { *byte };
        }
        // The start and the end of each word.
        let (mut edges, mut count, mut was_in_word) = ([0u16; GATHERED_BYTES + 2], 0, 0);
        each_word(
            &self.text[..self.filled],
            b' ',
            #[inline(always)]
            |offset, stretch| {
                let in_word = !vectors.equal(stretch, b' ');
                let mut changes =
                    in_word ^ (in_word << 1 | std::mem::replace(&mut was_in_word, in_word >> 63));
                while changes != 0 {
                    edges[count] = offset as u16 + changes.trailing_zeros() as u16;
                    (count, changes) = (count + 1, changes & (changes - 1));
                }
                true
            },
        );

        let (mut hashes, mut ended) = ([0; GATHERED_BYTES / 2], 0);
        let filled = std::mem::take(&mut self.filled);
        for edges in edges[..count].as_chunks().0 {
            let ([mut start, end], mut hash) =
                (edges.map(usize::from), std::mem::take(&mut self.begun));
            let chunk = |at: usize| {
                u64::from_le_bytes(*self.text[at..].first_chunk().expect("there is room"))
            };
            while end - start > CHUNK_BYTES {
                (hash, start) = (mix(hash ^ chunk(start)), start + CHUNK_BYTES);
            }
            if end == filled {
                self.text.copy_within(start..end, 0);
                (self.begun, self.filled) = (hash, end - start);
            } else {
                hashes[ended] =
                    hash ^ (chunk(start) & u64::MAX >> (8 * (CHUNK_BYTES - (end - start))));
                ended += 1;
            }
        }
        (self.take)(&mut hashes[..ended]);
    }
}
