//! Finds fields and rows from marks: a bit for each byte of a block, which is set where a field or row ends.

use super::span::Span;

/// How many bits one load gives, wherever in a byte it starts.
const STEP: u32 = 120;

/// The marks of one block.
#[derive(Debug, Default)]
pub(super) struct Marks(Vec<u8>);

impl Marks {
    /// Makes room for text of `bytes`, and for a load at its end.
    pub fn prepare(&mut self, bytes: usize) {
        self.0.truncate(bytes / 8);
        self.0.resize(bytes / 8 + 32, 0);
    }

    /// Sets the marks of the word at `offset`.
    #[inline(always)]
    pub fn set(&mut self, offset: usize, bits: u64) {
        self.0[offset / 8..][..8].copy_from_slice(&bits.to_le_bytes());
    }

    /// The marks of the 64 bytes from `start` on.
    #[inline(always)]
    pub fn word_at(&self, start: u32) -> u64 {
        self.load(start, start + 64) as u64
    }

    /// The first mark at or after `start`. There must be one.
    #[inline(always)]
    pub fn next(&self, mut start: usize) -> usize {
        loop {
            let bytes = self.0[start / 8..].first_chunk().expect("there is room for a load");
            match u64::from_le_bytes(*bytes) >> (start % 8) {
                0 => start = start / 8 * 8 + 64,
                bits => return start + bits.trailing_zeros() as usize,
            }
        }
    }

    /// The number of marks in `record`.
    #[inline(always)]
    pub fn count(&self, record: Span) -> usize {
        let (mut count, mut start) = (0, record.start);
        while start < record.end {
            count += self.load(start, record.end).count_ones() as usize;
            start += STEP;
        }
        count
    }

    /// The fields of `record`. Each mark is a separator, unless `edges` is set: then a field's first byte and the byte
    /// after the field are marked.
    #[inline(always)]
    pub fn fields(&self, record: Span, edges: bool) -> Fields<'_> {
        let bits = self.load(record.start, record.end);
        Fields {
            marks: self,
            edges,
            start: record.start,
            end: record.end,
            base: record.start,
            bits,
        }
    }

    #[inline(always)]
    fn load(&self, start: u32, end: u32) -> u128 {
        let bytes = self.0[start as usize / 8..].first_chunk().expect("there is room for a load");
        u128::from_le_bytes(*bytes) >> (start % 8) & ((1 << (end - start).min(STEP)) - 1)
    }
}

/// The fields of one record.
#[derive(Clone)]
pub(super) struct Fields<'a> {
    marks: &'a Marks,
    edges: bool,
    /// Where the next field starts, if marks are separators. After the last field, this is past `end`.
    start: u32,
    end: u32,
    /// The marks from `base` on that have been loaded and not passed.
    base: u32,
    bits: u128,
}

impl Fields<'_> {
    #[inline(always)]
    fn next_mark(&mut self) -> Option<u32> {
        while self.bits == 0 {
            if self.base + STEP >= self.end {
                return None;
            }
            self.base += STEP;
            self.bits = self.marks.load(self.base, self.end);
        }
        let mark = self.base + self.bits.trailing_zeros();
        self.bits &= self.bits - 1;
        Some(mark)
    }

    /// The field at `index`, counted from 0.
    #[inline(always)]
    pub fn get(mut self, index: usize) -> Option<Span> {
        for _ in 0..if self.edges { 2 * index } else { index } {
            self.start = self.next_mark()? + 1;
        }
        self.next()
    }
}

impl Iterator for Fields<'_> {
    type Item = Span;

    #[inline(always)]
    fn next(&mut self) -> Option<Span> {
        let start = if self.edges { self.next_mark()? } else { self.start };
        let end = self.next_mark().unwrap_or(self.end);
        self.start = end + 1;
        (start <= self.end).then_some(Span { start, end })
    }
}
