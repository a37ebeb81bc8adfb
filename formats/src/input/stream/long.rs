//! Gives out a line that is longer than `--max-line` in parts, for a reader that only passes it on.

use dupmill_common::error::Result;
use memchr::{memchr, memchr_iter};

use super::TextStream;

impl TextStream<'_> {
    /// Whether the record that starts with `text` can be given out in parts. A row of CSV that spans
    /// lines cannot: its quote may never close, and all later rows would pass as part of it.
    pub(super) fn can_pass_on(&self, text: &[u8]) -> bool {
        self.passes_long_lines && memchr(self.dataset.rules.terminator, text).is_none()
    }

    /// How much of `text` is the next part of the long line, and whether that is its last.
    pub(super) fn cut_part(&mut self, text: &[u8], at_end: bool) -> Result<(usize, bool)> {
        let at_end = at_end || self.offset >= self.range.end;
        let line = self.long_line.as_mut().expect("a long line has begun");
        let (length, is_last) = match memchr(self.dataset.rules.terminator, text) {
            Some(end) => (end + 1, true),
            None if at_end => (text.len(), true),
            // One byte stays, so that the last part is not empty, and has any CR of the line end.
            None => (text.len() - 1, false),
        };
        line.is_in_quotes ^=
            self.csv.is_some() && memchr_iter(b'"', &text[..length]).count() % 2 == 1;
        if is_last && line.is_in_quotes {
            return Err(self.dataset.too_long(line.place, &text[..length], self.context));
        }
        self.long_line.take_if(|_| is_last);
        self.finished = at_end && length == text.len();
        Ok((length, is_last))
    }
}
