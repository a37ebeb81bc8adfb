//! Decompresses one block of Snappy as a stream. Libraries hold the whole block, and a page of Parquet can have 100 MB.
//!
//! A block is its length, and then elements: literals, and copies of earlier text. The two lowest bits of an element's
//! first byte give its kind.

use std::hint::select_unpredictable;
use std::io::{self, Read};
use std::ops::Range;

use dupmill_common::size::KIB;

use super::page_header::read_varint;

/// How far back the usual compressors copy from.
pub(super) const USUAL_HISTORY_BYTES: usize = 64 * KIB;
/// How much is read, and how much is decompressed, at a time.
const INPUT_BYTES: usize = 32 * KIB;
const OUTPUT_BYTES: usize = 192 * KIB;
/// An element up to this length is one move of fixed size.
const SHORT_BYTES: usize = 32;
/// More than any element takes or gives, but for a long literal. Moves may reach so far past the input and the text.
const SLACK_BYTES: usize = 72;
/// The buffer has the input and then the text, so that a literal and a copy differ only in where they move from.
const TEXT_START: usize = INPUT_BYTES + SLACK_BYTES;

/// For each first byte: the element's length, the mask of an offset in the next two bytes, and the offset's other bits.
static ELEMENTS: [[u16; 4]; 256] = {
    let (mut elements, mut byte) = ([[0; 4]; 256], 0);
    while byte < 256 {
        elements[byte as usize] = match byte & 3 {
            0 => [(byte >> 2) + 1, 0, 0, 0],
            1 => [(byte >> 2 & 7) + 4, 0xff, byte >> 5 << 8, 0],
            2 => [(byte >> 2) + 1, 0xffff, 0, 0],
            // Its offset has four bytes, so it is left to the slow path, as one of 0 is.
            _ => [(byte >> 2) + 1, 0, 0, 0],
        };
        byte += 1;
    }
    elements
};

/// Gives the text of a block. A copy from beyond its history is an error of the kind `Unsupported`.
pub(super) struct SnappyReader<R> {
    input: R,
    has_input_ended: bool,
    buffer: Vec<u8>,
    history_bytes: usize,
    /// The parts of the buffer with input that has not been decoded, and with text that has not been given out.
    unread: Range<usize>,
    ready: Range<usize>,
    /// How much text the block has before the buffer's, and how much it has in all.
    forgotten_bytes: usize,
    text_bytes: usize,
    /// What is left of a literal.
    literal_bytes: usize,
}

impl<R: Read> SnappyReader<R> {
    pub fn memory_bytes(history_bytes: usize) -> usize {
        TEXT_START + history_bytes + OUTPUT_BYTES + SLACK_BYTES
    }

    pub fn new(mut input: R, history_bytes: usize) -> io::Result<Self> {
        Ok(Self {
            text_bytes: read_varint(&mut input)? as usize,
            input,
            has_input_ended: false,
            buffer: vec![0; Self::memory_bytes(history_bytes)],
            history_bytes,
            unread: 0..0,
            ready: TEXT_START..TEXT_START,
            forgotten_bytes: 0,
            literal_bytes: 0,
        })
    }

    /// Decodes some of the input, once all text has been given out. Returns false at the end.
    fn advance(&mut self) -> io::Result<bool> {
        let limit = self.buffer.len() - SLACK_BYTES;
        if self.ready.end >= limit {
            let kept = self.ready.end - self.history_bytes..self.ready.end;
            self.forgotten_bytes += kept.start - TEXT_START;
            self.buffer.copy_within(kept, TEXT_START);
            self.ready = TEXT_START + self.history_bytes..TEXT_START + self.history_bytes;
        }
        while self.unread.len() <= SLACK_BYTES && !self.has_input_ended {
            self.buffer.copy_within(self.unread.clone(), 0);
            let count = self.input.read(&mut self.buffer[self.unread.len()..INPUT_BYTES])?;
            (self.unread, self.has_input_ended) = (0..self.unread.len() + count, count == 0);
        }
        let has_input = !self.unread.is_empty();
        if self.literal_bytes > 0 {
            let count = self.literal_bytes.min(self.unread.len()).min(limit - self.ready.end);
            self.buffer.copy_within(self.unread.start..self.unread.start + count, self.ready.end);
            self.unread.start += count;
            self.ready.end += count;
            self.literal_bytes -= count;
        } else {
            self.decode_elements(limit)?;
        }
        let made_bytes = self.forgotten_bytes + self.ready.end - TEXT_START;
        let is_whole = made_bytes == self.text_bytes && self.literal_bytes == 0;
        match self.unread.start > self.unread.end
            || made_bytes > self.text_bytes
            || !(has_input || is_whole)
        {
            true => Err(damaged()),
            false => Ok(has_input),
        }
    }

    /// Decodes up to a long literal, or until the text has reached `limit`.
    fn decode_elements(&mut self, limit: usize) -> io::Result<()> {
        let last_start = self.unread.end - if self.has_input_ended { 0 } else { SLACK_BYTES };
        let (buffer, mut from, mut to) = (&mut self.buffer[..], self.unread.start, self.ready.end);
        while from < last_start && to < limit {
            let first = usize::from(buffer[from]);
            let next =
                u32::from_le_bytes(*buffer[from + 1..].first_chunk().expect("there is slack"))
                    as usize;
            let [length, mask, high_bits, _] = ELEMENTS[first].map(usize::from);
            let (is_literal, offset) = (first & 3 == 0, next & mask | high_bits);
            // Which kind comes next cannot be predicted, so the usual elements of all kinds take one path.
            let is_apart = select_unpredictable(is_literal, length, offset) >= length;
            if length <= SHORT_BYTES && is_apart && offset <= to - TEXT_START {
                let source = select_unpredictable(is_literal, from + 1, to - offset);
                buffer.copy_within(source..source + SHORT_BYTES, to);
                from += select_unpredictable(is_literal, (first >> 2) + 2, (first & 3) + 1);
                to += length;
            } else if is_literal {
                // Beyond 60, the first byte says how many further bytes have the length.
                let length_bytes = length.saturating_sub(60);
                let stored = (next as u64 & ((1 << (8 * length_bytes)) - 1)) as usize;
                self.literal_bytes =
                    if length_bytes > 0 { stored.saturating_add(1) } else { length };
                from += 1 + length_bytes;
                break;
            } else {
                let (offset, bytes) =
                    if first & 3 == 3 { (next, 5) } else { (offset, (first & 3) + 1) };
                if offset == 0 || offset > to - TEXT_START + self.forgotten_bytes {
                    return Err(damaged());
                } else if offset > to - TEXT_START {
                    return Err(io::ErrorKind::Unsupported.into());
                }
                // A copy may run into its own text, which then repeats.
                let (source, end) = (to - offset, to + length);
                while to < end {
                    let count = (to - source).min(end - to);
                    buffer.copy_within(source..source + count, to);
                    to += count;
                }
                from += bytes;
            }
        }
        (self.unread.start, self.ready.end) = (from, to);
        Ok(())
    }
}

impl<R: Read> Read for SnappyReader<R> {
    fn read(&mut self, out: &mut [u8]) -> io::Result<usize> {
        while self.ready.is_empty() && self.advance()? {}
        let count = (&self.buffer[self.ready.clone()]).read(out)?;
        self.ready.start += count;
        Ok(count)
    }
}

fn damaged() -> io::Error {
    io::Error::other("a page is not valid Snappy")
}

#[cfg(test)]
mod tests {
    use rand::rngs::StdRng;
    use rand::{RngExt, SeedableRng};

    use super::*;

    fn decompress(block: &[u8], history_bytes: usize) -> io::Result<Vec<u8>> {
        let mut text = Vec::new();
        SnappyReader::new(block, history_bytes)?.read_to_end(&mut text).map(|_| text)
    }

    /// Stretches of noise, and copies from near and far.
    fn random_text(random: &mut StdRng, bytes: usize) -> Vec<u8> {
        let mut text = vec![0];
        while text.len() < bytes {
            let [length, offset] = [(); 2].map(|()| {
                let bits = random.random_range(1..17);
                random.random_range(1..1_usize << bits)
            });
            let (is_noise, offset) = (random.random(), offset.min(text.len()));
            for _ in 0..if random.random_ratio(1, 50) { length } else { length % 40 } {
                text.push(if is_noise { random.random() } else { text[text.len() - offset] });
            }
        }
        text
    }

    #[test]
    fn a_block_gives_what_the_library_gives_even_if_it_is_damaged() {
        for seed in 0..400 {
            let random = &mut StdRng::seed_from_u64(seed);
            let text = random_text(random, if seed % 20 == 0 { 900_000 } else { 2000 });
            let mut block = snap::raw::Encoder::new().compress_vec(&text).unwrap();
            assert!(decompress(&block, USUAL_HISTORY_BYTES).unwrap() == text, "seed {seed}");

            let at = random.random_range(4..block.len());
            if random.random() {
                block[at] = random.random()
            } else {
                block.truncate(at)
            }
            let expected = snap::raw::Decoder::new().decompress_vec(&block).ok();
            assert!(decompress(&block, text.len()).ok() == expected, "seed {seed}");
        }
    }

    #[test]
    fn a_copy_from_beyond_the_history_is_told_from_damage() {
        let text = random_text(&mut StdRng::seed_from_u64(1), 400_000)[..400_000].to_vec();
        // The length 400,008; one literal; and a copy of its first eight bytes.
        let (length, literal) = ([0x88, 0xb5, 0x18], 399_999_u32.to_le_bytes());
        let block =
            [&length[..], &[63 << 2], &literal, &text, &[7 << 2 | 3], &400_000_u32.to_le_bytes()]
                .concat();
        let refusal = decompress(&block, USUAL_HISTORY_BYTES).unwrap_err();
        assert_eq!(refusal.kind(), io::ErrorKind::Unsupported);
        assert!(decompress(&block, 400_008).unwrap() == [&text, &text[..8]].concat());
    }
}
