//! A range of the bytes of a block.

use dupmill_common::entries::KeyInText;

/// Where a record, without its line end, or a key lies in some text.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Span {
    pub start: u32,
    pub end: u32,
}

impl Span {
    /// Stands for no place at all.
    pub const NONE: Self = Self { start: u32::MAX, end: u32::MAX };

    /// The record from `start` to the terminator at `end`, less a CR before that unless `raw`.
    #[inline(always)]
    pub fn before(start: u32, end: u32, text: &[u8], raw: bool) -> Self {
        let is_return = !raw && text.get((end as usize).wrapping_sub(1)) == Some(&b'\r');
        Self { start, end: end - u32::from(is_return) }
    }

    /// The span of `part`, which is a slice of `text`.
    #[inline(always)]
    pub(super) fn within(text: &[u8], part: &[u8]) -> Self {
        let start = (part.as_ptr().addr() - text.as_ptr().addr()) as u32;
        Self { start, end: start + part.len() as u32 }
    }

    /// The parts of `text` before, between and after `spans`, which are in order.
    pub fn around(spans: &[Self], text: &[u8]) -> impl Iterator<Item = Self> {
        let starts = [0].into_iter().chain(spans.iter().map(|span| span.end));
        let ends = spans.iter().map(|span| span.start).chain([text.len() as u32]);
        starts.zip(ends).map(|(start, end)| Self { start, end })
    }

    /// The span's bytes.
    #[inline(always)]
    pub fn of(self, text: &[u8]) -> &[u8] {
        &text[self.start as usize..self.end as usize]
    }

    /// The span as a key.
    #[inline(always)]
    pub fn key_in(self, text: &[u8]) -> KeyInText<'_> {
        KeyInText::new(text, self.start, self.end - self.start)
    }

    /// Whether the span has no bytes.
    #[inline(always)]
    pub fn is_empty(self) -> bool {
        self.start == self.end
    }
}
