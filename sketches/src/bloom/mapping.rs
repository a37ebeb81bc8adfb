//! Mapped memory, seen as words that other processes may read and write at the same time.

#![allow(unsafe_code)]

use std::fs::File;
use std::io;
use std::ops::Range;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use memmap2::{Advice, MmapOptions, MmapRaw};

/// Up to this size a cold file loads fastest with the system's read-ahead. Past it, the pages
/// around a lookup are unlikely to be wanted while they are still in memory.
const MAX_READ_AHEAD_BYTES: usize = 256 << 20;

#[derive(Clone, Copy, PartialEq)]
pub enum Access {
    Read,
    Write,
}

/// Eight bytes of a mapping, little-endian on every machine.
///
/// A filter has one writer, so a load and then a store serve as an update.
#[repr(transparent)]
pub struct Word(AtomicU64);

impl Word {
    #[inline]
    pub fn get(&self) -> u64 {
        u64::from_le(self.0.load(Relaxed))
    }

    /// Only for a mapping with [`Access::Write`].
    #[inline]
    pub fn set(&self, value: u64) {
        self.0.store(value.to_le(), Relaxed);
    }
}

pub struct Mapping(MmapRaw);

impl Mapping {
    /// Maps zeroed memory, which is taken from the system as it is touched.
    pub fn anonymous(bytes: u64) -> io::Result<Self> {
        let map = MmapOptions::new().len(addressable(bytes)?).map_anon()?;
        // Only a hint: without huge pages, lookups are slower.
        let _ = map.advise(Advice::HugePage);
        Ok(Self(map.into()))
    }

    /// Maps a file that is `bytes` long.
    pub fn of_file(file: &File, bytes: u64, access: Access) -> io::Result<Self> {
        let mut options = MmapOptions::new();
        options.len(addressable(bytes)?);
        let map = match access {
            Access::Read => options.map_raw_read_only(file)?,
            Access::Write => options.map_raw(file)?,
        };
        if map.len() > MAX_READ_AHEAD_BYTES {
            // Only a hint: without it, a lookup reads more than its page.
            let _ = map.advise(Advice::Random);
        }
        Ok(Self(map))
    }

    #[inline]
    pub fn words(&self) -> &[Word] {
        // SAFETY: the mapping is aligned to a page, initialised, and lives as long as `self`. It is
        // reached only through atomics, so a change by another process is no data race; and relaxed
        // loads of a machine word are allowed on read-only memory.
        unsafe { std::slice::from_raw_parts(self.0.as_ptr().cast(), self.0.len() / 8) }
    }

    /// Faults these bytes in ahead of their use, so that a lack of room is an error here and not a
    /// SIGBUS there. Returns false if the system has no way to do so.
    pub fn populate(&self, bytes: Range<usize>, access: Access) -> io::Result<bool> {
        let advice = match access {
            Access::Read => Advice::PopulateRead,
            Access::Write => Advice::PopulateWrite,
        };
        let Err(error) = self.0.advise_range(advice, bytes.start, bytes.len()) else {
            return Ok(true);
        };
        match error.raw_os_error() {
            // Linux before 5.14.
            Some(libc::EINVAL) => Ok(false),
            Some(libc::EFAULT) => Err(io::Error::new(
                io::ErrorKind::StorageFull,
                "no space left on the disk for another page of the filter; free some and try again",
            )),
            _ => Err(error),
        }
    }

    /// Waits until all changes are on the disk.
    pub fn flush(&self) -> io::Result<()> {
        self.0.flush()
    }
}

fn addressable(bytes: u64) -> io::Result<usize> {
    usize::try_from(bytes).map_err(|_| io::ErrorKind::OutOfMemory.into())
}
