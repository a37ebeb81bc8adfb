//! Finds the longest row of a column of lists before it is decoded. A few bytes of a page can stand for millions of items.

use dupmill_common::index_list::WINDOW;
use parquet::basic::Encoding;
use parquet::column::page::Page;

use super::hybrid::HybridDecoder;

/// Follows the repetition levels of one column, page by page. A level of 0 starts a row.
pub(super) struct ListLengths {
    level_bits: u8,
    /// The slots of the row that the last page ended in.
    current_slots: usize,
    pub longest_slots: usize,
}

impl ListLengths {
    pub fn new(max_repetition: i16) -> Self {
        let level_bits = (i16::BITS - max_repetition.leading_zeros()) as u8;
        Self { level_bits, current_slots: 0, longest_slots: 0 }
    }

    pub fn add(&mut self, page: &Page) {
        let levels = match page {
            Page::DictionaryPage { .. } => return,
            Page::DataPage { buf, rep_level_encoding: Encoding::RLE, .. } => {
                Some(buf.slice(buf.len().min(4)..))
            }
            Page::DataPage { .. } => None,
            Page::DataPageV2 { buf, .. } => Some(buf.clone()),
        };
        let mut decoder = levels.and_then(|levels| HybridDecoder::new(levels, self.level_bits));
        let (mut slots, mut buffer) = (page.num_values() as usize, [0; WINDOW]);
        while let Some(decoder) = decoder.as_mut().filter(|_| slots > 0) {
            let levels = &mut buffer[..slots.min(WINDOW)];
            let Some(()) = decoder.read(levels) else { break };
            levels.iter().for_each(|&level| self.add_slots(level == 0, 1));
            slots -= levels.len();
        }
        // Levels that cannot be followed may all belong to one row.
        self.add_slots(false, slots);
    }

    /// Takes `count` slots, each of which starts a row, or none.
    fn add_slots(&mut self, start_rows: bool, count: usize) {
        self.current_slots = if start_rows { 1 } else { self.current_slots + count };
        self.longest_slots = self.longest_slots.max(self.current_slots);
    }
}
