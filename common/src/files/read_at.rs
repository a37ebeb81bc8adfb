//! Reading at any offset, from any thread.

use std::io;
use std::ops::Range;

/// A file or object that does not change.
pub trait ReadAt: Send + Sync {
    /// Fills `buffer` from `offset`.
    fn read_exact_at(&self, buffer: &mut [u8], offset: u64) -> io::Result<()>;

    /// The file's name in messages.
    fn place(&self) -> String;

    /// Hints that a range will soon be read, so that a disk can fetch the range meanwhile.
    fn announce(&self, _range: Range<u64>) {}

    /// Whether a read is known to have waited for the disk, so that announcing the next reads will pay.
    fn has_waited(&self) -> bool {
        false
    }

    /// Frees the space of a range, now or later. The range must never be read or written again.
    fn discard(&self, _range: Range<u64>) {}
}

impl ReadAt for Vec<u8> {
    fn read_exact_at(&self, buffer: &mut [u8], offset: u64) -> io::Result<()> {
        io::Read::read_exact(&mut self.get(offset as usize..).unwrap_or_default(), buffer)
    }

    fn place(&self) -> String {
        "memory".into()
    }
}
