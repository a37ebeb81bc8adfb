//! Finds the lines and paragraphs of a text.

use memchr::memchr_iter;

use crate::fold::is_blank;
use crate::span::Span;

/// Each line, with its line end.
#[inline]
pub fn lines(text: &[u8]) -> impl Iterator<Item = Span> {
    let unended = text.last().is_some_and(|&last| last != b'\n').then_some(text.len());
    let mut start = 0;
    memchr_iter(b'\n', text)
        .map(|at| at + 1)
        .chain(unended)
        .map(move |end| Span { start: std::mem::replace(&mut start, end as u32), end: end as u32 })
}

/// Each run of lines that are not blank, with its last line end.
pub fn paragraphs(text: &[u8]) -> impl Iterator<Item = Span> {
    let mut lines = lines(text);
    std::iter::from_fn(move || {
        let first = lines.find(|line| !is_blank(line.of(text)))?;
        let last = lines.by_ref().take_while(|line| !is_blank(line.of(text))).last();
        Some(Span { end: last.unwrap_or(first).end, ..first })
    })
}

/// The length of `text` without any line end that it ends in.
pub fn without_line_end(text: &[u8]) -> usize {
    text.strip_suffix(b"\n").map_or(text, |line| line.strip_suffix(b"\r").unwrap_or(line)).len()
}

/// A byte that is not UTF-8 counts, since in an older encoding such bytes are mostly letters.
#[inline]
pub fn has_letter_or_digit(text: &[u8]) -> bool {
    text.iter().any(u8::is_ascii_alphanumeric)
        || text.utf8_chunks().any(|chunk| {
            !chunk.invalid().is_empty() || chunk.valid().chars().any(char::is_alphanumeric)
        })
}
