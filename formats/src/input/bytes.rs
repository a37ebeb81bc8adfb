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

/// The stream whose `read` is this function.
pub(super) fn stream_of(
    read: impl FnMut(&mut [u8]) -> io::Result<usize> + Send + 'static,
) -> Bytes {
    Box::new(ReadFn(read))
}

struct ReadFn<F>(F);

impl<F: FnMut(&mut [u8]) -> io::Result<usize>> Read for ReadFn<F> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        (self.0)(buffer)
    }
}

/// The `unread` range of a file, as a stream.
pub(super) fn slice_of(file: Arc<dyn ReadAt>, mut unread: Range<u64>) -> Bytes {
    stream_of(move |buffer| {
        let count = (unread.end - unread.start).min(buffer.len() as u64);
        file.read_exact_at(&mut buffer[..count as usize], unread.start)?;
        unread.start += count;
        Ok(count as usize)
    })
}
