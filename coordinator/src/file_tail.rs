//! Standard output, where it is the end of an ordinary file. A job can then start again, or take its output back.

use std::fs::File;
use std::io::{self, Seek, SeekFrom, Write};
use std::os::unix::fs::MetadataExt;

use crc32fast::Hasher;
use dupmill_common::error::Error;
use rustix::fs::{OFlags, fcntl_getfl, fstat};

/// What a job adds to the end of a file.
pub struct FileTail<'a> {
    file: &'a File,
    start: u64,
    written_bytes: u64,
    written: Hasher,
    /// After a new start: how much is still to come that the file has already, and the checksum of what has come.
    repeated_bytes: u64,
    repeated: Hasher,
}

impl<'a> FileTail<'a> {
    /// `None` if `file` is of another kind, or is likely to have other writers.
    pub fn of(mut file: &'a File) -> Option<Self> {
        let (about, messages) = (file.metadata().ok()?, fstat(io::stderr()).ok()?);
        let is_shared = fcntl_getfl(file).ok()?.contains(OFlags::APPEND)
            || (about.dev(), about.ino()) == (messages.st_dev, messages.st_ino);
        let is_at_end = about.is_file() && file.stream_position().ok()? == about.len();
        let (start, written, repeated) = (about.len(), Hasher::new(), Hasher::new());
        (is_at_end && !is_shared).then_some(Self {
            file,
            start,
            written_bytes: 0,
            written,
            repeated_bytes: 0,
            repeated,
        })
    }

    /// Expects the output from its start again, and passes over the part that has been written.
    pub fn start_again(&mut self) {
        self.repeated_bytes = self.written_bytes;
    }

    /// Leaves the file as it was, unless another process has written to it too. The job has failed, so a failure here adds nothing.
    pub fn take_back(mut self) {
        let is_own =
            self.file.metadata().is_ok_and(|about| about.len() == self.start + self.written_bytes);
        if is_own && self.written_bytes > 0 && self.file.set_len(self.start).is_ok() {
            let _ = self.file.seek(SeekFrom::Start(self.start));
        }
    }
}

impl Write for FileTail<'_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        if self.repeated_bytes == 0 {
            let count = self.file.write(bytes)?;
            self.written.update(&bytes[..count]);
            self.written_bytes += count as u64;
            return Ok(count);
        }
        let count = self.repeated_bytes.min(bytes.len() as u64) as usize;
        self.repeated.update(&bytes[..count]);
        self.repeated_bytes -= count as u64;
        if self.repeated_bytes == 0
            && self.repeated.clone().finalize() != self.written.clone().finalize()
        {
            return Err(changed_input());
        }
        Ok(count)
    }

    /// Is called once, at the end of the output.
    fn flush(&mut self) -> io::Result<()> {
        if self.repeated_bytes == 0 { Ok(()) } else { Err(changed_input()) }
    }
}

fn changed_input() -> io::Error {
    Error::Other(
        "an input changed while the job ran; run it again once nothing writes to the inputs".into(),
    )
    .into()
}
