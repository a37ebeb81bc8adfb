//! The bit array, and the ledger that is kept in step with it.
//!
//! A page without a mark holds no bits and is never touched, so reading and merging leave a sparse
//! file sparse. A change goes in this order: disk space, mark, bits, count. Wherever the writer is
//! killed, no earlier key is lost, and the count is short by at most the bits of that one change.

use dupmill_common::memory::prefetch;

use super::file::FilterFile;
use super::layout::{COUNT_WORD, MARKS_WORD, WORDS_PER_PAGE, front_pages};
use super::mapping::{Mapping, Word};
use super::probe::Probe;
use super::{BloomError, BloomSpec};

type Page = [Word; WORDS_PER_PAGE];

pub struct Bits {
    mapping: Mapping,
    /// `None` for a filter in memory.
    file: Option<FilterFile>,
    front_pages: usize,
}

impl Bits {
    /// The bits in `file`, or else empty bits in memory.
    pub fn new(mut file: Option<FilterFile>, spec: &BloomSpec) -> Result<Self, BloomError> {
        let bytes = spec.bytes();
        let mapping = match &mut file {
            Some(file) => file.map(spec)?,
            None => Mapping::anonymous(bytes).map_err(|_| BloomError::OutOfMemory(bytes))?,
        };
        Ok(Self { mapping, file, front_pages: front_pages(spec.pages) as usize })
    }

    /// The number of set bits.
    pub fn count(&self) -> u64 {
        self.mapping.words()[COUNT_WORD].get()
    }

    #[inline]
    pub fn prefetch(&self, probe: Probe) {
        let page = self.page(probe.page);
        for group in probe.groups() {
            prefetch(&page[group.line_start() / 64]);
        }
    }

    #[inline]
    pub fn contains(&self, probe: Probe) -> bool {
        let Some(page) = self.marked_page(probe.page) else { return false };
        // One branch for a group can be predicted; one for each bit would be a coin toss.
        probe.groups().all(|group| group.bits().fold(true, |all, bit| all & is_set(page, bit)))
    }

    /// Calls `visit` with each of the probe's bits that is clear, counted from the page's start.
    #[inline]
    pub fn for_each_clear(&self, probe: Probe, visit: impl FnMut(usize)) {
        let page = self.marked_page(probe.page);
        let bits = probe.groups().flat_map(|group| group.bits());
        bits.filter(|&bit| !page.is_some_and(|page| is_set(page, bit))).for_each(visit);
    }

    /// Sets the probe's bits, and returns whether any was clear.
    #[inline]
    pub fn insert(&mut self, probe: Probe) -> Result<bool, BloomError> {
        self.check_writable()?;
        // A key that is present must not cost a write to the disk.
        if self.contains(probe) {
            return Ok(false);
        }
        self.change_page(probe.page, |page| {
            let bits = probe.groups().flat_map(|group| group.bits());
            bits.map(|bit| u64::from(set(page, bit))).sum()
        })?;
        Ok(true)
    }

    /// Sets every bit that is set in `other`, which must be of the same size.
    pub fn merge(&mut self, other: &Self) -> Result<(), BloomError> {
        self.check_writable()?;
        let pages = self.mapping.words().len() / WORDS_PER_PAGE - self.front_pages;
        for index in 0..pages {
            let Some(source) = other.marked_page(index) else { continue };
            self.change_page(index, |page| {
                let merge_word = |(ours, theirs): (&Word, &Word)| {
                    let added = theirs.get() & !ours.get();
                    ours.set(ours.get() | added);
                    u64::from(added.count_ones())
                };
                page.iter().zip(source).map(merge_word).sum()
            })?;
        }
        Ok(())
    }

    pub fn sync(&self) -> Result<(), BloomError> {
        self.file.as_ref().map_or(Ok(()), |file| file.sync(&self.mapping))
    }

    #[inline]
    pub fn check_writable(&self) -> Result<(), BloomError> {
        self.file.as_ref().map_or(Ok(()), FilterFile::check_writable)
    }

    /// The one way to write. `change` sets bits in the page, and returns how many had been clear.
    #[inline]
    fn change_page(
        &mut self,
        index: usize,
        change: impl FnOnce(&Page) -> u64,
    ) -> Result<(), BloomError> {
        if let Some(file) = &mut self.file {
            for ledger_word in [COUNT_WORD, MARKS_WORD + index / 64] {
                file.reserve(&self.mapping, ledger_word / WORDS_PER_PAGE)?;
            }
            file.reserve(&self.mapping, self.front_pages + index)?;
        }
        if !is_set(self.marks(), index) {
            set(self.marks(), index);
        }
        let added = change(self.page(index));
        self.mapping.words()[COUNT_WORD].set(self.count().saturating_add(added));
        Ok(())
    }

    #[inline]
    fn marks(&self) -> &[Word] {
        &self.mapping.words()[MARKS_WORD..]
    }

    #[inline]
    fn page(&self, index: usize) -> &Page {
        &self.mapping.words().as_chunks().0[self.front_pages + index]
    }

    #[inline]
    fn marked_page(&self, index: usize) -> Option<&Page> {
        is_set(self.marks(), index).then(|| self.page(index))
    }
}

#[inline]
fn is_set(words: &[Word], bit: usize) -> bool {
    words[bit / 64].get() >> (bit % 64) & 1 == 1
}

/// Sets a bit, and returns whether it was clear.
#[inline]
fn set(words: &[Word], bit: usize) -> bool {
    let (word, mask) = (&words[bit / 64], 1 << (bit % 64));
    let before = word.get();
    word.set(before | mask);
    before & mask == 0
}
