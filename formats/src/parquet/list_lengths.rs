//! Finds the longest row of a column of lists before it is decoded. A few bytes of a page can stand for millions of items.

use parquet::basic::Encoding;
use parquet::column::page::Page;

/// Follows the repetition levels of one column, page by page. A level of 0 starts a row.
pub(super) struct ListLengths {
    level_bits: usize,
    /// The slots of the row that the last page ended in.
    current_slots: usize,
    pub longest_slots: usize,
}

impl ListLengths {
    pub fn new(max_repetition: i16) -> Self {
        let level_bits = (i16::BITS - max_repetition.leading_zeros()) as usize;
        Self { level_bits, current_slots: 0, longest_slots: 0 }
    }

    pub fn add(&mut self, page: &Page) {
        let levels = match page {
            Page::DictionaryPage { .. } => return,
            Page::DataPage { buf, rep_level_encoding: Encoding::RLE, .. } => buf.get(4..),
            Page::DataPage { .. } => None,
            Page::DataPageV2 { buf, .. } => Some(&buf[..]),
        };
        let mut slots = page.num_values() as usize;
        levels.and_then(|levels| self.add_runs(levels, &mut slots));
        // Levels that cannot be followed may all belong to one row.
        self.add_slots(false, slots);
    }

    /// Takes so many `slots` off `levels`, which are in the hybrid of run-length encoding and bit-packing.
    fn add_runs(&mut self, mut levels: &[u8], slots: &mut usize) -> Option<()> {
        while *slots > 0 {
            let last = levels.iter().take(5).position(|&byte| byte < 0x80)?;
            let varint = levels.split_off(..=last)?;
            let header = varint.iter().rfold(0, |sum, &byte| sum << 7 | usize::from(byte & 0x7f));
            let (is_packed, length) = (header & 1 == 1, header >> 1);
            let count = (*slots).min(if is_packed { 8 * length } else { length });
            if is_packed {
                let packed = levels.split_off(..levels.len().min(length * self.level_bits))?;
                for slot in 0..count {
                    let mut bits = slot * self.level_bits..(slot + 1) * self.level_bits;
                    let is_zero = |bit: usize| {
                        packed.get(bit / 8).is_some_and(|byte| byte >> (bit % 8) & 1 == 0)
                    };
                    self.add_slots(bits.all(is_zero), 1);
                }
            } else {
                let level = levels.split_off(..self.level_bits.div_ceil(8))?;
                self.add_slots(level.iter().all(|&byte| byte == 0), count);
            }
            *slots -= count;
        }
        Some(())
    }

    /// Takes `count` slots, each of which starts a row, or none.
    fn add_slots(&mut self, start_rows: bool, count: usize) {
        self.current_slots = if start_rows { 1 } else { self.current_slots + count };
        self.longest_slots = self.longest_slots.max(self.current_slots);
    }
}
