//! A shortcut for decoding a long key. Source code has an escape in every line, and a call for each piece between
//! escapes would cost more than copying the piece.

use super::escape::{Field, Piece, decode_json, decode_printed};
use crate::vectors::{Kernel, Vectors, each_word};

const GATHERED_BYTES: usize = 1024;
/// Most lines are no longer than this, and no escape decodes to more.
const SHORT_BYTES: usize = 128;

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

    /// Tells `see` where each escape starts, its length, and the length of what it stands for, until `see` returns false.
    #[inline]
    pub fn each_escape(self, mut see: impl FnMut(usize, usize, usize) -> bool) {
        if let Self::JsonString(text) = self {
            return JsonEscapes { text, see }.run_fastest();
        }
        let mut end = 0;
        self.pieces_and_lengths().all(|(piece, length)| {
            end += length;
            length == piece.bytes() || see(end - length, length, piece.bytes())
        });
    }
}

struct JsonEscapes<'a, F> {
    text: &'a [u8],
    see: F,
}

impl<F: FnMut(usize, usize, usize) -> bool> Kernel for JsonEscapes<'_, F> {
    type Output = ();

    #[inline(always)]
    fn run(mut self, vectors: impl Vectors) {
        each_backslash_escape(
            vectors,
            self.text,
            decode_json,
            #[inline(always)]
            |at, piece, length| (self.see)(at, length, piece.bytes()),
        );
    }
}

/// Gives `take` the offset, the meaning and the length of each escape of `text`, until `take` returns false.
#[inline(always)]
fn each_backslash_escape<'a>(
    vectors: impl Vectors,
    text: &'a [u8],
    decode: impl Fn(&'a [u8]) -> Option<(Piece<'static>, usize)>,
    mut take: impl FnMut(usize, Piece, usize) -> bool,
) {
    let mut done = 0;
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
                let Some((escaped, length)) = (at >= done).then(|| decode(&text[at..])).flatten()
                else {
                    continue;
                };
                done = at + length;
                if !take(at, escaped, length) {
                    return false;
                }
            }
            true
        },
    );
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
        let (mut gathered, mut filled, mut done) = ([0; GATHERED_BYTES + SHORT_BYTES], 0, 0);
        each_backslash_escape(
            vectors,
            text,
            decode,
            #[inline(always)]
            |at, escaped, length| {
                let plain = &text[done..at];
                if filled + plain.len() > GATHERED_BYTES {
                    write(&gathered[..std::mem::take(&mut filled)]);
                    write(plain);
                } else {
                    // A move of fixed size spares a call, and a branch on the length.
                    match text[done..]
                        .first_chunk::<SHORT_BYTES>()
                        .filter(|_| plain.len() <= SHORT_BYTES)
                    {
                        Some(with_tail) => {
                            gathered[filled..][..SHORT_BYTES].copy_from_slice(with_tail)
                        }
                        None => gathered[filled..][..plain.len()].copy_from_slice(plain),
                    }
                    filled += plain.len();
                }
                escaped.write(|bytes| {
                    bytes.iter().zip(&mut gathered[filled..]).for_each(|(from, to)| *to = *from);
                    filled += bytes.len();
                });
                done = at + length;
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
