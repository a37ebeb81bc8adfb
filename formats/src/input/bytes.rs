//! The ways to an input's bytes: in sequence, or at any offset.

use std::io::{self, Read};
use std::ops::Range;
use std::sync::Arc;

use dupmill_common::files::ReadAt;

/// A stream of an input's bytes, whose failures carry an error that names the input.
pub type Bytes = Box<dyn Read + Send>;

/// An input's text, which can be read at any offset.
#[derive(Clone)]
pub(super) struct Cuttable {
    pub text: Arc<dyn ReadAt>,
    pub bytes: u64,
    /// Whether it is the input itself, and so counts as progress.
    pub is_stored: bool,
    /// The memory that it took to decode, which a later read may need again.
    pub decoder_bytes: usize,
}

/// A range of a file, as a stream.
pub(crate) struct Slice {
    pub file: Arc<dyn ReadAt>,
    pub unread: Range<u64>,
}

impl Read for Slice {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = (self.unread.end - self.unread.start).min(buffer.len() as u64);
        self.file.read_exact_at(&mut buffer[..count as usize], self.unread.start)?;
        self.unread.start += count;
        Ok(count as usize)
    }
}
