//! Reads one version of an input, in long ranges, several at once if there is memory to hold them.

use std::collections::VecDeque;
use std::io::{self, ErrorKind, Read};
use std::ops::Range;

use dupmill_common::size::MIB;

use super::bucket::Bucket;
use super::download::{Download, PinnedObject};
use super::error::changed;
use crate::stamp::Stamp;

/// Requests are billed, and limited, by their number. No range is shorter, unless it is all that is wanted.
const RANGE_BYTES: usize = 64 * MIB;
const MAX_DOWNLOADS: usize = 8;
/// The most memory that a reader can use.
pub const MAX_READ_AHEAD_BYTES: usize = MAX_DOWNLOADS * RANGE_BYTES;
/// What is fetched past the eager end, for the last record. Each further read is four times as large.
const FIRST_TAIL_BYTES: u64 = 64 << 10;

/// Cuts what is to be read into the ranges to ask for.
struct Ranges {
    unrequested: Range<u64>,
    eager_end: u64,
    tail_bytes: u64,
}

impl Ranges {
    /// The next range that is worth fetching before anyone waits for it.
    fn next_eager(&mut self) -> Option<Range<u64>> {
        let (start, end) = (self.unrequested.start, self.eager_end.min(self.unrequested.end));
        match end.saturating_sub(start) {
            0 => None,
            rest if rest < 2 * RANGE_BYTES as u64 => self.cut(rest + FIRST_TAIL_BYTES),
            _ => self.cut(RANGE_BYTES as u64),
        }
    }

    /// The next range past the eager end.
    fn next_tail(&mut self) -> Option<Range<u64>> {
        self.tail_bytes = (4 * self.tail_bytes).min(RANGE_BYTES as u64);
        self.cut(self.tail_bytes)
    }

    fn cut(&mut self, bytes: u64) -> Option<Range<u64>> {
        let start = self.unrequested.start;
        let end = start.saturating_add(bytes).min(self.unrequested.end);
        (start < end).then(|| {
            self.unrequested.start = end;
            start..end
        })
    }
}

/// Hands out one range while the next ones are on their way. Nothing is fetched before a read.
struct ObjectReader {
    object: PinnedObject,
    ranges: Ranges,
    max_downloads: usize,
    /// The memory of each download.
    download_bytes: usize,
    /// In the object's order.
    downloads: VecDeque<Download>,
}

impl Bucket {
    /// Reads `range` of the version that `stamp` describes, within `memory_bytes` (2 MiB or more).
    ///
    /// Bytes before `eager_end` are fetched ahead and in parallel; the rest in small pieces, when
    /// asked for. If the object is replaced meanwhile, reading fails with "input changed".
    pub fn reader(
        &self,
        key: &str,
        stamp: &Stamp,
        range: Range<u64>,
        eager_end: u64,
        memory_bytes: usize,
    ) -> impl Read + Send + use<> {
        let etag = Some(stamp.version.clone()).filter(|etag| !etag.is_empty());
        let unrequested = range.start..range.end.min(stamp.bytes);
        // A download that is not being read yet gains only as much as it can hold.
        let max_downloads = (memory_bytes / (RANGE_BYTES / 2)).clamp(2, MAX_DOWNLOADS);
        ObjectReader {
            object: PinnedObject { bucket: self.clone(), key: key.to_owned(), etag },
            ranges: Ranges { unrequested, eager_end, tail_bytes: FIRST_TAIL_BYTES },
            max_downloads,
            download_bytes: memory_bytes / max_downloads,
            downloads: VecDeque::new(),
        }
    }
}

impl ObjectReader {
    fn start_downloads(&mut self) {
        let start = |range| self.object.clone().fetch(range, self.download_bytes);
        while self.downloads.len() < self.max_downloads
            && let Some(range) = self.ranges.next_eager()
        {
            self.downloads.push_back(start(range));
        }
        if self.downloads.is_empty() {
            self.downloads.extend(self.ranges.next_tail().map(start));
        }
    }
}

impl Read for ObjectReader {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        loop {
            self.start_downloads();
            let Some(download) = self.downloads.front_mut() else { return Ok(0) };
            match download.read(buffer) {
                Ok(0) if !buffer.is_empty() => drop(self.downloads.pop_front()),
                // The object was there, and long enough, when the job began.
                Err(it) if matches!(it.kind(), ErrorKind::NotFound | ErrorKind::UnexpectedEof) => {
                    return Err(changed());
                }
                read => return read,
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use std::iter;

    use super::*;

    #[test]
    fn ranges_are_long_up_to_the_eager_end_and_then_start_short() {
        let (mib, tail) = (MIB as u64, FIRST_TAIL_BYTES);
        let mut ranges =
            Ranges { unrequested: 0..201 * mib, eager_end: 200 * mib, tail_bytes: tail };
        let eager: Vec<_> = iter::from_fn(|| ranges.next_eager()).collect();
        assert_eq!(eager, [0..64 * mib, 64 * mib..128 * mib, 128 * mib..200 * mib + tail]);
        let ends: Vec<_> = iter::from_fn(|| ranges.next_tail()).map(|range| range.end).collect();
        assert_eq!(ends, [200 * mib + 5 * tail, 201 * mib]);
    }
}
