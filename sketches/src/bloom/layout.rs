//! The units of a filter, and where its parts lie. A filter in memory is laid out like its file:
//!
//! ```text
//! | header, one page | count of set bits, then a mark for each page | the pages of bits |
//!                     \------------------ ledger ------------------/
//! ```

/// A key's bits all lie in one page, so a lookup costs one TLB entry and at most one disk read.
pub const PAGE_BYTES: usize = 4096;
pub const PAGE_BITS: u64 = PAGE_BYTES as u64 * 8;
/// Within its page, a key's bits gather in a few cache lines.
pub const LINE_BITS: u64 = 512;
pub const LINES_PER_PAGE: u64 = PAGE_BITS / LINE_BITS;
pub const WORDS_PER_PAGE: usize = PAGE_BYTES / 8;

/// The word that counts the set bits.
pub const COUNT_WORD: usize = WORDS_PER_PAGE;
/// The first word of the marks, which tell the pages that have ever been written.
pub const MARKS_WORD: usize = COUNT_WORD + 1;

/// How many pages the header and ledger take, in front of `pages` pages of bits.
pub fn front_pages(pages: u64) -> u64 {
    (MARKS_WORD as u64 * 64 + pages).div_ceil(PAGE_BITS)
}

/// How many of a key's bits share a cache line. Four cost 1% more bits than the textbook's layout.
const GROUP_SIZE: u32 = 4;

/// The sizes of a key's groups: full groups, and then the remainder.
#[inline]
pub fn group_sizes(hashes: u32) -> impl Iterator<Item = u32> {
    (0..hashes.div_ceil(GROUP_SIZE)).map(move |group| GROUP_SIZE.min(hashes - group * GROUP_SIZE))
}
