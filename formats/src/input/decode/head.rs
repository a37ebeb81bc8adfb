//! The start of a stream, which is looked at before the stream is read.

use std::io::{self, Cursor, Read};

use crate::input::bytes::Bytes;

/// How much is asked for at once. A pipe gives what it has, and does not wait for the rest.
const STEP_BYTES: usize = 8 << 10;

/// A stream whose start has been read, and is kept.
pub struct Head {
    start: Vec<u8>,
    /// `None` once the stream has ended, since a terminal could be read beyond its end.
    rest: Option<Bytes>,
}

impl Head {
    pub fn new(bytes: Bytes) -> Self {
        Self { start: Vec::new(), rest: Some(bytes) }
    }

    /// What has been read so far.
    pub fn start(&self) -> &[u8] {
        &self.start
    }

    /// Reads while the start is `in_doubt`, and returns up to `limit` bytes of it.
    pub fn read_while(
        &mut self,
        limit: usize,
        in_doubt: impl Fn(&[u8]) -> bool,
    ) -> io::Result<&[u8]> {
        while self.start.len() < limit
            && in_doubt(&self.start)
            && let Some(rest) = &mut self.rest
        {
            let mut step = [0; STEP_BYTES];
            match rest.read(&mut step)? {
                0 => self.rest = None,
                count => self.start.extend_from_slice(&step[..count]),
            }
        }
        Ok(&self.start[..self.start.len().min(limit)])
    }

    /// The whole stream.
    pub fn into_bytes(self) -> Bytes {
        Box::new(Cursor::new(self.start).chain(self.rest.unwrap_or_else(|| Box::new(io::empty()))))
    }
}
