//! A shortcut for decoding a long key. Source code has an escape in every line, and a call for each piece between
//! escapes would cost more than copying the piece.

use super::escape::{Field, Piece, decode_json, decode_printed};
use crate::vectors::{Kernel, Vectors, each_word};

const GATHERED_BYTES: usize = 1024;
/// The most bytes that one escape decodes to.
const DECODED_BYTES: usize = 6;

impl Field<'_> {
    /// Hands `write` the decoded text, in few pieces.
    pub fn write_decoded(self, mut write: impl FnMut(&[u8])) {
        match self {
            Self::JsonString(text) => Unescape { text, decode: decode_json, write }.run_fastest(),
            Self::Printed(text) => {
                Unescape { text, decode: |escape| Some(decode_printed(escape)), write }
                    .run_fastest()
            }
            _ => self.pieces().for_each(|piece| piece.write(&mut write)),
        }
    }
}

/// A text in which each escape starts with a backslash.
struct Unescape<'a, D: Fn(&'a [u8]) -> Option<(Piece<'static>, usize)>, W> {
    text: &'a [u8],
    decode: D,
    write: W,
}

impl<'a, D: Fn(&'a [u8]) -> Option<(Piece<'static>, usize)>, W: FnMut(&[u8])> Kernel
    for Unescape<'a, D, W>
{
    type Output = ();

    #[inline(always)]
    fn run(self, vectors: impl Vectors) {
        let Self { text, decode, mut write } = self;
        let (mut gathered, mut filled, mut done) = ([0; GATHERED_BYTES + DECODED_BYTES], 0, 0);
        each_word(
            text,
            b' ',
            #[inline(always)]
            |start, word| {
                let mut backslashes = vectors.equal(word, b'\\');
                while backslashes != 0 {
                    let at = start + backslashes.trailing_zeros() as usize;
                    backslashes &= backslashes - 1;
                    // This backslash may be part of the last escape.
                    let Some(plain) = text.get(done..at) else { continue };
                    let Some((escaped, length)) = decode(&text[at..]) else { continue };
                    if filled + plain.len() > GATHERED_BYTES {
                        write(&gathered[..std::mem::take(&mut filled)]);
                        write(plain);
                    } else {
                        gathered[filled..][..plain.len()].copy_from_slice(plain);
                        filled += plain.len();
                    }
                    escaped.write(|bytes| {
                        bytes
                            .iter()
                            .zip(&mut gathered[filled..])
                            .for_each(|(from, to)| *to = *from);
                        filled += bytes.len();
                    });
                    done = at + length;
                }
                true
            },
        );
        write(&gathered[..filled]);
        write(&text[done..]);
    }
}

#[cfg(test)]
mod tests {
    use rand::rngs::SmallRng;
    use rand::seq::IndexedRandom;
    use rand::{RngExt, SeedableRng};

    use super::*;

    #[test]
    fn it_gives_the_text_of_the_pieces_and_cuts_no_character() {
        let (mut random, long) = (SmallRng::seed_from_u64(1), "é".repeat(300));
        let parts = ["a", "é", r"\\", r"\n", r#"\""#, r"\u00e9", r"\ud83d\ude00", r"\ud83d", &long];
        for _ in 0..300 {
            let count = random.random_range(0..60);
            let text: String = (0..count).map(|_| *parts.choose(&mut random).unwrap()).collect();
            for field in [Field::JsonString(text.as_bytes()), Field::Printed(text.as_bytes())] {
                let (mut quick, mut usual) = (String::new(), Vec::new());
                field.write_decoded(|piece| quick += str::from_utf8(piece).unwrap());
                field.push_decoded(&mut usual);
                assert_eq!(quick.as_bytes(), usual);
            }
        }
    }
}
