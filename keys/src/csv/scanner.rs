//! Finds the rows and cells of regular CSV, a word at a time.
//!
//! CSV is regular if it has no comments or backslash escapes, and its quotes only enclose whole cells or are doubled
//! within cells. A byte is then in quotes exactly if an odd number of quotes precede it. The scanner stops at irregular
//! text, and leaves that to `dialect.rs`.

use super::dialect::Quoting;
use super::layout::CsvLayout;
use crate::vectors::{Kernel, Vectors, Word, each_word};

/// How many line ends are tried for the start of a row.
const GUESSES: usize = 64;

/// The bit masks of one word of text.
pub struct RowMasks {
    /// The LFs and separators that are not in quotes.
    pub ends: u64,
    pub separators: u64,
    /// Not zero if a cell in this word may be spelled differently in its key.
    pub escapes: u64,
}

/// Scans text that starts with a row.
pub struct RowScanner {
    separator: u8,
    /// All ones if quotes have a meaning.
    quote_mask: u64,
    has_backslash_escapes: bool,
    /// All ones if the last word ended in quotes.
    inside: u64,
    /// `after_cell` is 1 if the last word's last byte ended a cell, and `after_closing` if that byte was a closing quote.
    after_cell: u64,
    after_closing: u64,
    /// Bit 0 is set if that byte was a CR, and bit 1 if the CR came after a closing quote.
    after_return: u64,
}

impl RowScanner {
    /// A byte to pad the last word with. It ends no row, and is irregular only after a closing quote.
    pub const PADDING: u8 = 0x80;

    /// A scanner for the rows of `layout`, unless the file may have comments.
    #[inline(always)]
    pub fn new(layout: &CsvLayout) -> Option<Self> {
        layout.comment.is_none().then_some(Self {
            separator: layout.separator,
            quote_mask: if layout.quoting == Quoting::None { 0 } else { u64::MAX },
            has_backslash_escapes: layout.quoting == Quoting::Backslash,
            inside: 0,
            after_cell: 1,
            after_closing: 0,
            after_return: 0,
        })
    }

    /// Scans the next word. Returns `None` if the word is irregular.
    #[inline(always)]
    pub fn scan(&mut self, vectors: impl Vectors, word: &Word) -> Option<RowMasks> {
        let quotes = vectors.equal(word, b'"') & self.quote_mask;
        let (line_feeds, separators) =
            (vectors.equal(word, b'\n'), vectors.equal(word, self.separator));
        let inside = vectors.parity(quotes) ^ self.inside;
        self.inside = (inside as i64 >> 63) as u64;

        // Each mask is moved on by a byte, with its last bit kept for the next word.
        let after = |mask: u64, kept: &mut u64| mask << 1 | std::mem::replace(kept, mask >> 63);
        let (ends, separators, opening) =
            (line_feeds & !inside, separators & !inside, quotes & inside);
        let after_cell = after(ends | separators, &mut self.after_cell);
        let after_closing = after(quotes & !inside, &mut self.after_closing);
        let mut irregular =
            opening & !(after_cell | after_closing) | after_closing & !(ends | separators | quotes);
        let mut escapes = opening & after_closing | line_feeds & inside;

        let rare = vectors.any_of(word, *b"\r\t\\") & !separators;
        if rare | self.after_return != 0 {
            // A CR may come between a row's last cell and its LF.
            let returns = vectors.equal(word, b'\r');
            let closing_returns = after_closing & returns;
            let kept = std::mem::replace(
                &mut self.after_return,
                returns >> 63 | closing_returns >> 63 << 1,
            );
            irregular = irregular & !returns | (closing_returns << 1 | kept >> 1) & !ends;
            irregular |= if self.has_backslash_escapes { vectors.equal(word, b'\\') } else { 0 };
            escapes |= rare & !returns | (returns << 1 | kept & 1) & !ends;
        }
        (irregular == 0).then_some(RowMasks { ends, separators, escapes })
    }

    /// Whether the text so far ends in quotes.
    pub fn is_in_quotes(&self) -> bool {
        self.inside != 0
    }
}

/// Measures the regular rows at the start of some text, and says whether all of the text is regular.
struct RegularRows<'a>(&'a CsvLayout, &'a [u8]);

impl Kernel for RegularRows<'_> {
    type Output = (usize, bool);

    #[inline(always)]
    fn run(self, vectors: impl Vectors) -> (usize, bool) {
        let (Some(mut scanner), mut length) = (RowScanner::new(self.0), 0) else {
            return (0, false);
        };
        // The text may be cut anywhere, and a separator may follow anything.
        let is_regular = each_word(
            self.1,
            self.0.separator,
            #[inline(always)]
            |offset, word| {
                let Some(RowMasks { ends, .. }) = scanner.scan(vectors, word) else { return false };
                length =
                    if ends == 0 { length } else { offset + 64 - ends.leading_zeros() as usize };
                true
            },
        );
        (length, is_regular)
    }
}

/// Counts the rows of some text, as long as each is regular, is no header, and has the usual number of cells.
struct FullRows<'a>(&'a CsvLayout, &'a [u8]);

impl Kernel for FullRows<'_> {
    type Output = Option<u64>;

    #[inline(always)]
    fn run(self, vectors: impl Vectors) -> Option<u64> {
        let Self(layout, text) = self;
        // A row with a separator is no blank line.
        let due_separators = layout.printed_width(false).checked_sub(1).filter(|&due| due > 0)?;
        let (mut scanner, header_letter) = (RowScanner::new(layout)?, layout.first_letter());
        let (mut rows, mut separators, mut start) = (0, 0, 0);
        let is_regular = each_word(
            text,
            RowScanner::PADDING,
            #[inline(always)]
            |offset, word| {
                let Some(mut masks) = scanner.scan(vectors, word) else { return false };
                while masks.ends != 0 {
                    let (end, own) = (
                        offset + masks.ends.trailing_zeros() as usize,
                        masks.ends ^ (masks.ends - 1),
                    );
                    separators += (masks.separators & own).count_ones() as usize;
                    let may_be_header =
                        Some(text[start]) == header_letter || !text[start].is_ascii_alphanumeric();
                    if std::mem::take(&mut separators) != due_separators
                        || (may_be_header && layout.may_repeat_header(&text[start..end]))
                    {
                        return false;
                    }
                    (rows, start) = (rows + 1, end + 1);
                    (masks.ends, masks.separators) = (masks.ends & !own, masks.separators & !own);
                }
                separators += masks.separators.count_ones() as usize;
                true
            },
        );
        (is_regular && start == text.len()).then_some(rows)
    }
}

impl CsvLayout {
    /// The number of rows in `text`, if a quick look shows that each line or row is a record with the usual number of cells.
    pub fn count_regular_rows(&self, text: &[u8]) -> Option<u64> {
        FullRows(self, text).run_fastest()
    }

    /// Whether `row` is a repeated header, with or without a CR at its end.
    #[inline(never)]
    fn may_repeat_header(&self, row: &[u8]) -> bool {
        self.is_no_row(row) || row.strip_suffix(b"\r").is_some_and(|row| self.is_no_row(row))
    }
    /// The offsets of the LFs that end the records of `text`, found one by one.
    pub fn record_ends(&self, text: &[u8]) -> impl Iterator<Item = usize> {
        let mut start = 0;
        std::iter::from_fn(move || {
            start += self.record_end(&text[start..])? + 1;
            Some(start - 1)
        })
    }

    /// The length of the whole records that `text` starts with, line ends included.
    pub fn whole_records_bytes(&self, text: &[u8]) -> usize {
        let mut length = 0;
        loop {
            let (regular_bytes, is_all) = RegularRows(self, &text[length..]).run_fastest();
            length += regular_bytes;
            match self.record_ends(&text[length..]).take(if is_all { 0 } else { 16 }).last() {
                Some(end) => length += end + 1,
                None => return length,
            }
        }
    }

    /// Guesses where a record starts in `text`, which is cut from anywhere in a file, and says where the whole records
    /// from there on would end. The guess is mostly right, since the text after a quoted line end is seldom regular.
    pub fn guess_records(&self, text: &[u8]) -> Option<(usize, usize)> {
        let mut starts =
            memchr::memchr_iter(b'\n', text).map(|end| end + 1).take(GUESSES).peekable();
        let first = *starts.peek()?;
        // A mistaken start shows at its first quote, so a small sample will do.
        let is_likely = |&start: &usize| {
            RegularRows(self, &text[start..text.len().min(start + 4096)]).run_fastest().1
        };
        let start = starts.find(is_likely).unwrap_or(first);
        Some((start, start + self.whole_records_bytes(&text[start..])))
    }
}
