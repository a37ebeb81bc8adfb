//! Ranged reads of one version of an object.

use std::collections::VecDeque;
use std::io::{self, ErrorKind, Read};
use std::mem;
use std::ops::Range;
use std::sync::Arc;

use futures_util::TryStreamExt;
use object_store::aws::AmazonS3;
use object_store::{GetOptions, HeaderValue, ObjectStore};
use tokio::runtime::Runtime;
use tokio::task::JoinHandle;

use super::error::{changed, explain, too_short};
use super::{Bucket, MIB, path};

/// The most that one request asks for, which is also the most that a failure can waste.
const MAX_RANGE_BYTES: usize = 8 * MIB;
/// The first read past the eager end. Each further one is twice as large, for very long lines.
const FIRST_TAIL_BYTES: usize = 64 << 10;
/// What the HTTP client buffers for a busy connection.
const CONNECTION_BYTES: usize = MIB / 2;
const MAX_CHUNKS: usize = 8;

/// An object, and the version of it that reads insist on.
pub(super) struct PinnedObject {
    store: AmazonS3,
    key: String,
    etag: Option<String>,
}

impl PinnedObject {
    pub(super) fn new(bucket: &Bucket, key: &str, etag: Option<&str>) -> Self {
        let etag = etag.filter(|etag| !etag.is_empty()).map(str::to_owned);
        Self { store: bucket.prompt.clone(), key: key.to_owned(), etag }
    }

    /// Fills all of `buffer` with the bytes from `offset` on.
    pub(super) async fn fill(&self, buffer: &mut [u8], mut offset: u64) -> io::Result<()> {
        for piece in buffer.chunks_mut(MAX_RANGE_BYTES) {
            let end = offset.checked_add(piece.len() as u64).ok_or_else(too_short)?;
            self.request(piece, offset..end).await?;
            offset = end;
        }
        Ok(())
    }

    async fn request(&self, mut unfilled: &mut [u8], range: Range<u64>) -> io::Result<()> {
        // No object has a tag that does not fit into a header, and object_store panics on one.
        if self.etag.as_ref().is_some_and(|etag| HeaderValue::from_str(etag).is_err()) {
            return Err(changed());
        }
        let options = GetOptions::new().with_range(Some(range)).with_if_match(self.etag.clone());
        let answer = self.store.get_opts(&path(&self.key)?, options).await.map_err(explain)?;
        // Not every store honours If-Match.
        if let (Some(wanted), Some(found)) = (&self.etag, &answer.meta.e_tag)
            && wanted.trim_matches('"') != found.trim_matches('"')
        {
            return Err(changed());
        }
        let mut body = answer.into_stream();
        while let Some(bytes) = body.try_next().await.map_err(explain)? {
            let Some(target) = unfilled.split_off_mut(..bytes.len()) else {
                return Err(io::Error::other("S3 sent more bytes than were asked for"));
            };
            target.copy_from_slice(&bytes);
        }
        if unfilled.is_empty() { Ok(()) } else { Err(too_short()) }
    }
}

/// Cuts a range into the chunks to ask for.
struct Chunks {
    unrequested: Range<u64>,
    eager_end: u64,
    chunk_bytes: usize,
    tail_bytes: usize,
}

impl Chunks {
    /// The next chunk that is worth fetching before anyone waits for it.
    fn next_eager(&mut self) -> Option<Range<u64>> {
        self.cut(self.chunk_bytes, self.eager_end)
    }

    /// The next chunk past the eager end.
    fn next_tail(&mut self) -> Option<Range<u64>> {
        let bytes = self.tail_bytes.min(self.chunk_bytes);
        self.tail_bytes = bytes * 2;
        self.cut(bytes, u64::MAX)
    }

    fn cut(&mut self, bytes: usize, limit: u64) -> Option<Range<u64>> {
        let start = self.unrequested.start;
        let end = start.saturating_add(bytes as u64).min(limit).min(self.unrequested.end);
        (start < end).then(|| {
            self.unrequested.start = end;
            start..end
        })
    }
}

/// Hands out one chunk while the next ones are on their way. Nothing is fetched before a read.
pub(super) struct ObjectReader {
    runtime: &'static Runtime,
    object: Arc<PinnedObject>,
    chunks: Chunks,
    /// How many buffers there may be, counting `current`.
    max_buffers: usize,
    /// In the object's order.
    fetching: VecDeque<JoinHandle<io::Result<Vec<u8>>>>,
    current: io::Cursor<Vec<u8>>,
    /// Once a chunk is lost, reading on would skip its bytes.
    failure: Option<io::Error>,
}

impl ObjectReader {
    pub(super) fn new(
        runtime: &'static Runtime,
        object: PinnedObject,
        range: Range<u64>,
        eager_end: u64,
        memory_bytes: usize,
    ) -> Self {
        let (max_buffers, chunk_bytes) = divide(memory_bytes);
        let tail_bytes = FIRST_TAIL_BYTES;
        Self {
            runtime,
            object: Arc::new(object),
            chunks: Chunks { unrequested: range, eager_end, chunk_bytes, tail_bytes },
            max_buffers,
            fetching: VecDeque::new(),
            current: io::Cursor::default(),
            failure: None,
        }
    }

    /// Replaces the spent chunk by the next, or at the end by an empty one.
    fn advance(&mut self) -> io::Result<()> {
        let mut spare = mem::take(&mut self.current).into_inner();
        while self.fetching.len() < self.max_buffers
            && let Some(range) = self.chunks.next_eager()
        {
            self.fetch(range, mem::take(&mut spare));
        }
        if self.fetching.is_empty()
            && let Some(range) = self.chunks.next_tail()
        {
            self.fetch(range, spare);
        }
        if let Some(next) = self.fetching.pop_front() {
            self.current = io::Cursor::new(self.runtime.block_on(next)??);
        }
        Ok(())
    }

    fn fetch(&mut self, range: Range<u64>, mut buffer: Vec<u8>) {
        let bytes = (range.end - range.start) as usize;
        buffer.reserve_exact(bytes.saturating_sub(buffer.len()));
        buffer.resize(bytes, 0);
        let object = Arc::clone(&self.object);
        self.fetching.push_back(self.runtime.spawn(async move {
            match object.fill(&mut buffer, range.start).await {
                Ok(()) => Ok(buffer),
                // It was there, and long enough, when the job began.
                Err(it) if matches!(it.kind(), ErrorKind::NotFound | ErrorKind::UnexpectedEof) => {
                    Err(changed())
                }
                Err(other) => Err(other),
            }
        }));
    }
}

impl Read for ObjectReader {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let spent = self.current.position() == self.current.get_ref().len() as u64;
        if spent && self.failure.is_none() {
            self.failure = self.advance().err();
        }
        match &self.failure {
            Some(error) => Err(io::Error::new(error.kind(), error.to_string())),
            None => self.current.read(buffer),
        }
    }
}

impl Drop for ObjectReader {
    fn drop(&mut self) {
        self.fetching.iter().for_each(JoinHandle::abort);
        // The caller is about to use the buffers' memory for something else.
        for fetch in self.fetching.drain(..) {
            let _ = self.runtime.block_on(fetch);
        }
    }
}

/// How many buffers fit into `memory_bytes`, each with its connection, and how large they are.
fn divide(memory_bytes: usize) -> (usize, usize) {
    let buffers = (memory_bytes / (4 * MIB)).clamp(2, MAX_CHUNKS);
    let bytes = (memory_bytes / buffers).saturating_sub(CONNECTION_BYTES);
    (buffers, bytes.clamp(FIRST_TAIL_BYTES, MAX_RANGE_BYTES))
}

#[cfg(test)]
mod tests {
    use std::iter;

    use super::*;

    #[test]
    fn buffers_and_connections_fit_the_memory() {
        for memory_bytes in (2 * MIB..200 * MIB).step_by(300_007) {
            let (buffers, bytes) = divide(memory_bytes);
            assert!(buffers * (bytes + CONNECTION_BYTES) <= memory_bytes);
        }
    }

    #[test]
    fn chunks_are_large_up_to_the_eager_end_and_then_start_small() {
        let mut chunks =
            Chunks { unrequested: 5..45, eager_end: 20, chunk_bytes: 10, tail_bytes: 3 };
        let eager: Vec<_> = iter::from_fn(|| chunks.next_eager()).collect();
        assert_eq!(eager, [5..15, 15..20]);
        let tail: Vec<_> = iter::from_fn(|| chunks.next_tail()).collect();
        assert_eq!(tail, [20..23, 23..29, 29..39, 39..45]);
    }
}
