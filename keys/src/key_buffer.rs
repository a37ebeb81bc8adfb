//! The buffer in which a key is built.

use super::Key;
use super::decimal::Decimal;

/// A buffer that stores bytes up to a limit, and only counts the bytes beyond the limit.
#[derive(Debug, Default)]
pub(super) struct KeyBuffer {
    /// All that was pushed, unless `length` is over `limit`.
    pub bytes: Vec<u8>,
    pub length: usize,
    pub limit: usize,
}

impl KeyBuffer {
    pub fn new(limit: usize) -> Self {
        Self { limit, ..Self::default() }
    }

    pub fn push(&mut self, bytes: &[u8]) {
        self.length += bytes.len();
        if self.has_overflowed() {
            return;
        }
        if self.length > self.bytes.capacity() {
            let capacity = (2 * self.bytes.capacity()).clamp(self.length, self.limit);
            self.bytes.reserve_exact(capacity - self.bytes.len());
        }
        self.bytes.extend_from_slice(bytes);
    }

    pub fn push_number(&mut self, number: Decimal) {
        if !self.has_overflowed() {
            number.push_spelling(&mut self.bytes);
            self.length = self.bytes.len();
        }
    }

    pub fn key(&self) -> Key<'_> {
        if self.has_overflowed() { Key::TooLong } else { Key::Found(&self.bytes) }
    }

    /// Goes back to an earlier `length`, which also undoes a later overflow.
    pub fn truncate(&mut self, length: usize) {
        self.length = length;
        self.bytes.truncate(length);
    }

    pub fn has_overflowed(&self) -> bool {
        self.length > self.limit
    }
}
