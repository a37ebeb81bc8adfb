//! Finds many records in one pass. Searching for the end of each short record would cost more than hashing the record.

use dupmill_common::index_list::WINDOW;

use super::csv::{CsvLayout, RowScanner};
use super::marks::Marks;
use super::span::Span;
use crate::vectors::{Kernel, Vectors, each_word};

/// Gives the records of some text a window at a time, so that the caller can prefetch for them.
pub struct Records<'a> {
    text: &'a [u8],
    csv: Option<&'a CsvLayout>,
    terminator: u8,
    raw: bool,
    at: u32,
    spans: [Span; WINDOW],
}

impl<'a> Records<'a> {
    /// The records of `text` from `start` on.
    pub fn new(
        text: &'a [u8],
        start: u32,
        csv: Option<&'a CsvLayout>,
        terminator: u8,
        raw: bool,
    ) -> Self {
        Self { text, csv, terminator, raw, at: start, spans: [Span::default(); WINDOW] }
    }

    /// The next records, if there are any.
    pub fn next_window(&mut self) -> Option<&[Span]> {
        self.next_marked_window(None)
    }

    /// Like [`Records::next_window`], but uses the marks of the records' `ends` if they are known.
    pub(super) fn next_marked_window(&mut self, ends: Option<&Marks>) -> Option<&[Span]> {
        let count = NextWindow(self, ends).run_fastest();
        (count > 0).then_some(&self.spans[..count])
    }
}

struct NextWindow<'r, 'a>(&'r mut Records<'a>, Option<&'r Marks>);

impl Kernel for NextWindow<'_, '_> {
    type Output = usize;

    #[inline(always)]
    fn run(self, vectors: impl Vectors) -> usize {
        let Records { text, csv, terminator, raw, at, ref mut spans } = *self.0;
        let (rest, mut ends) = (&text[at as usize..], Ends { offsets: [0; WINDOW], count: 0 });
        match (csv, self.1) {
            (_, Some(marks)) => {
                let mut offset = 0;
                while offset < rest.len() && ends.add(offset, marks.word_at(at + offset as u32)) {
                    offset += 64;
                }
            }
            (None, _) => {
                each_word(
                    rest,
                    !terminator,
                    #[inline(always)]
                    |offset, word| ends.add(offset, vectors.equal(word, terminator)),
                );
            }
            (Some(csv), _) => {
                if let Some(mut scanner) = RowScanner::new(csv) {
                    each_word(
                        rest,
                        RowScanner::PADDING,
                        #[inline(always)]
                        |offset, word| {
                            scanner
                                .scan(vectors, word)
                                .is_some_and(|masks| ends.add(offset, masks.ends))
                        },
                    );
                }
                if ends.count == 0 {
                    // This many rows are found the slow way, so that trying the scanner again costs little.
                    for end in csv.record_ends(rest).take(WINDOW / 16) {
                        ends.add(end, 1);
                    }
                }
            }
        }
        if ends.count == 0 {
            // A file's last record may have no terminator.
            self.0.at = text.len() as u32;
            spans[0] = Span { start: at, end: text.len() as u32 };
            return usize::from(!rest.is_empty());
        }
        let mut start = at;
        for (span, &end) in spans.iter_mut().zip(&ends.offsets[..ends.count]) {
            *span = Span::before(start, at + end, text, raw);
            start = at + end + 1;
        }
        self.0.at = start;
        ends.count
    }
}

struct Ends {
    offsets: [u32; WINDOW],
    count: usize,
}

impl Ends {
    /// Adds the offset of each bit in `bits`, the mask of the word at `offset`. Returns false if they might not fit.
    #[inline(always)]
    fn add(&mut self, offset: usize, mut bits: u64) -> bool {
        let Some(out) = self.offsets[self.count..].first_chunk_mut::<64>() else { return false };
        let found = bits.count_ones() as usize;
        // Writing a fixed number of offsets, used or not, spares a branch that could not be predicted.
        let mut write = |out: &mut [u32]| {
            for end in out {
                *end = offset as u32 + bits.trailing_zeros();
                bits &= bits.wrapping_sub(1);
            }
        };
        write(&mut out[..2]);
        if found > 2 {
            write(&mut out[2..8]);
            if found > 8 {
                write(&mut out[8..found]);
            }
        }
        self.count += found;
        true
    }
}

#[cfg(test)]
mod tests {
    use rand::rngs::SmallRng;
    use rand::{RngExt, SeedableRng};

    use super::*;

    #[test]
    fn every_line_is_found_once_at_any_density() {
        let mut random = SmallRng::seed_from_u64(1);
        for gap in [1, 2, 7, 30, 64, 500] {
            let length = random.random_range(2000..3000);
            let mut text: Vec<u8> =
                (0..length).map(|_| random.random_range(0..gap).min(1) as u8).collect();
            text.push(1);
            let (mut records, mut found) = (Records::new(&text, 0, None, 0, true), Vec::new());
            while let Some(spans) = records.next_window() {
                found.extend(spans.iter().map(|span| span.of(&text)));
            }
            assert_eq!(found, text.split(|&byte| byte == 0).collect::<Vec<_>>(), "one in {gap}");
        }
    }
}
