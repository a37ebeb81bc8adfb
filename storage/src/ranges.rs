//! Reads ranges of many files that never change, with one request for each, and many under way at once.

use std::collections::VecDeque;
use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};
use std::ops::Range;
use std::sync::Mutex;

use dupmill_common::error::Result;
use dupmill_common::size::MIB;
use dupmill_common::threads::lock;

use crate::location::Location;
use crate::s3::{Download, MIN_DOWNLOAD_BYTES};
use crate::storage::Storage;

/// No download is started while this much is waiting, since a server drops a connection that is left unread for long.
const MAX_WAITING_BYTES: u64 = 256 * MIB as u64;

/// The bytes of a range. They end early if the file does, and fail with [`io::ErrorKind::NotFound`] if it is missing.
pub type RangeBytes = Box<dyn Read + Send>;

/// Hands out some ranges, in order, to any threads.
pub struct RangeQueue<'a> {
    storage: &'a Storage,
    ranges: &'a [(Location, Range<u64>)],
    /// The memory of all downloads together, and how many threads each read a download.
    bytes: usize,
    threads: usize,
    /// How many more downloads may wait for a thread.
    waiting: usize,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    taken: usize,
    /// The downloads that have been started and not yet taken.
    waiting: VecDeque<Download>,
}

impl<'a> RangeQueue<'a> {
    pub fn new(
        storage: &'a Storage,
        ranges: &'a [(Location, Range<u64>)],
        bytes: usize,
        threads: usize,
        waiting: usize,
    ) -> Self {
        Self { storage, ranges, bytes, threads, waiting, state: Mutex::default() }
    }

    /// The index and the bytes of the next range.
    pub fn next(&self) -> Result<Option<(usize, io::Result<RangeBytes>)>> {
        let mut state = lock(&self.state);
        let index = state.taken;
        let Some((location, range)) = self.ranges.get(index) else { return Ok(None) };
        self.start_downloads(&mut state)?;
        state.taken += 1;
        let bytes = match location {
            Location::Path(path) => File::open(path).and_then(|mut file| {
                file.seek(SeekFrom::Start(range.start))?;
                Ok(Box::new(file.take(range.end - range.start)) as RangeBytes)
            }),
            Location::S3 { .. } => {
                Ok(Box::new(state.waiting.pop_front().expect("it has been started")) as RangeBytes)
            }
        };
        Ok(Some((index, bytes)))
    }

    /// Starts the next range, and as many after it as there is room for. The later ranges share half of the memory.
    fn start_downloads(&self, state: &mut State) -> Result<()> {
        let Self { bytes, threads, waiting, .. } = *self;
        let each_bytes = (bytes / 2 / threads.max(waiting)).max(MIN_DOWNLOAD_BYTES);
        let (mut memory_bytes, mut waiting_bytes) = (0, 0);
        for (place, (location, range)) in self.ranges[state.taken..].iter().enumerate() {
            let Location::S3 { bucket, key } = location else { break };
            if place > 0 {
                let length = range.end - range.start;
                memory_bytes += Download::most_bytes(length).min(each_bytes as u64) as usize;
                if place > waiting || memory_bytes > bytes / 2 || waiting_bytes > MAX_WAITING_BYTES
                {
                    break;
                }
                waiting_bytes += length;
            }
            if place == state.waiting.len() {
                let bucket = self.storage.bucket(bucket)?;
                state.waiting.push_back(bucket.download(key, range.clone(), each_bytes));
            }
        }
        Ok(())
    }
}
