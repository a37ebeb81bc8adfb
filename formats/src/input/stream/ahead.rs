//! Text that is read before its stream needs it.

use std::collections::VecDeque;
use std::io::{self, Read};

use dupmill_common::memory::PageBuffer;

use crate::input::bytes::Bytes;

/// Gives what has been read in advance, and then the rest. Pages are freed as they are passed.
pub(super) struct ReadAhead {
    held: VecDeque<PageBuffer>,
    /// How much of the first buffer has been given.
    given_bytes: usize,
    /// Dropped, with its decoder, once it is all held.
    rest: Option<Bytes>,
}

impl ReadAhead {
    pub fn new(text: Bytes) -> Self {
        Self { held: VecDeque::new(), given_bytes: 0, rest: Some(text) }
    }

    /// Reads up to `bytes` more into the empty `pages`. Returns false if the text has ended, or the pool is dry.
    pub fn hold(&mut self, mut pages: PageBuffer, bytes: usize) -> io::Result<bool> {
        let Some(rest) = &mut self.rest else { return Ok(false) };
        if !pages.fill_from(rest, bytes)? {
            return Ok(false);
        }
        if pages.bytes() < bytes {
            self.rest = None;
        }
        self.held.extend((pages.bytes() > 0).then_some(pages));
        Ok(true)
    }
}

impl Read for ReadAhead {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let Some(first) = self.held.front() else {
            return self.rest.as_mut().map_or(Ok(0), |rest| rest.read(buffer));
        };
        let count = buffer.len().min(first.bytes() - self.given_bytes);
        first.copy_to(&mut buffer[..count], self.given_bytes);
        self.given_bytes += count;
        if self.given_bytes == first.bytes() {
            self.held.pop_front();
            self.given_bytes = 0;
        }
        Ok(count)
    }
}
