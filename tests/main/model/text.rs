//! Random files whose lines repeat, nearly repeat, and end in every way.

use rand::RngExt;
use rand::rngs::StdRng;

use crate::seeds::pick;

pub const BOM: &[u8] = b"\xef\xbb\xbf";

/// What lines are made of. None can start an archive or UTF-16.
const PIECES: [&[u8]; 16] = [
    b"a",
    b"A",
    b"b",
    b"B",
    b"c",
    b"0",
    b"12345678",
    b" ",
    b" ",
    b",",
    b",",
    b"\r",
    b"\0",
    b"\xf8",
    "é".as_bytes(),
    "É".as_bytes(),
];

/// The lines that the files of one job draw from.
pub struct Vocabulary {
    lines: Vec<Vec<u8>>,
    terminator: u8,
    most_lines: usize,
}

impl Vocabulary {
    pub fn random(random: &mut StdRng, terminator: u8, most_lines: usize) -> Self {
        let size = pick(random, &[1, 4, 30, 300, 3000]).min(most_lines);
        let prefix = vec![b'p'; pick(random, &[0, 0, 0, 7, 8, 40])];
        let mut lines: Vec<Vec<u8>> = (0..size)
            .map(|_| {
                let pieces = (0..random.random_range(0..9)).flat_map(|_| pick(random, &PIECES));
                prefix.iter().chain(pieces).copied().collect()
            })
            .collect();
        // Lengths near the limits of a length byte, a page, a share and a table, told apart at the end.
        for _ in 0..pick(random, &[0, 0, 2, 6]) {
            let length = pick(random, &[120, 250, 4090, 8180, 16_380, 24_570, 70_000]);
            let stem = vec![b'x'; length + random.random_range(0..12)];
            let (one, other) = (random.random_range(0..size), random.random_range(0..size));
            lines[one] = [&stem, &b"1 a,b"[..]].concat();
            lines[other] = [&stem, &b"2 a,b"[..]].concat();
        }
        // Whichever of the two does not end records is data.
        lines
            .iter_mut()
            .flatten()
            .filter(|byte| **byte == terminator)
            .for_each(|byte| *byte = b'\n');
        Self { lines, terminator, most_lines }
    }

    pub fn file(&self, random: &mut StdRng) -> Vec<u8> {
        let mut text = if random.random_bool(0.2) { BOM.to_vec() } else { Vec::new() };
        let (returns, hot) = (pick(random, &[0.0, 0.0, 0.5, 1.0]), pick(random, &[0.0, 0.0, 0.7]));
        for _ in 0..pick(random, &[0, 1, 5, 40, 40, 400, 4000]).min(self.most_lines) {
            let index = random.random_range(0..self.lines.len());
            text.extend(&self.lines[if random.random_bool(hot) { 0 } else { index }]);
            text.extend(random.random_bool(returns).then_some(b'\r'));
            text.push(self.terminator);
            if text.len() > 300_000 {
                break;
            }
        }
        if random.random_bool(0.3) {
            text.pop();
        }
        text
    }
}
