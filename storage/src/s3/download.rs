//! One range of an object, in one request for as long as the connection holds.

use std::io::{self, Read};
use std::mem;
use std::ops::Range;

use dupmill_common::size::{KIB, MIB};
use futures_util::stream::BoxStream;
use futures_util::{StreamExt, TryStreamExt};
use object_store::{GetOptions, HeaderValue, ObjectStore};
use tokio::runtime::Handle;
use tokio::sync::mpsc;
use tokio::task::JoinHandle;
use tokio::time::timeout;

use super::bucket::{Bucket, path};
use super::error::{Failure, changed, explain, too_short};
use super::retry::{ANSWER_WAIT, Attempts};

/// A download is handed over in blocks of this size.
const BLOCK_BYTES: usize = 64 * KIB;
/// What the HTTP client buffers for a busy connection, and for an idle one.
const BUSY_CONNECTION_BYTES: usize = MIB / 2;
const IDLE_CONNECTION_BYTES: usize = 64 * KIB;
/// The least memory that a long download works in: one block is filled, one waits, and one is read.
pub const MIN_DOWNLOAD_BYTES: usize = BUSY_CONNECTION_BYTES + 3 * BLOCK_BYTES;

/// An object, and the version of it that reads insist on.
#[derive(Clone)]
pub(super) struct PinnedObject {
    pub bucket: Bucket,
    pub key: String,
    pub etag: Option<String>,
}

impl Bucket {
    /// Starts to fetch `range` of an object that never changes, within `memory_bytes`.
    pub fn download(&self, key: &str, range: Range<u64>, memory_bytes: usize) -> Download {
        PinnedObject { bucket: self.clone(), key: key.into(), etag: None }
            .fetch(range, memory_bytes)
    }
}

impl PinnedObject {
    /// Starts to fetch `range` within `memory_bytes`, or [`MIN_DOWNLOAD_BYTES`] if that is more.
    pub fn fetch(self, range: Range<u64>, memory_bytes: usize) -> Download {
        let blocks = 1 + memory_bytes.saturating_sub(MIN_DOWNLOAD_BYTES) / BLOCK_BYTES;
        let ((sender, queue), runtime) = (mpsc::channel(blocks), self.bucket.runtime);
        let pump = Some(runtime.spawn(self.pump(range, sender)));
        Download { runtime, queue, current: io::Cursor::default(), pump, failure: None }
    }

    async fn request(
        &self,
        range: Range<u64>,
    ) -> io::Result<BoxStream<'static, object_store::Result<impl AsRef<[u8]> + use<>>>> {
        // No object has a tag that does not fit into a header, and object_store panics on one.
        if self.etag.as_ref().is_some_and(|etag| HeaderValue::from_str(etag).is_err()) {
            return Err(changed());
        }
        let options = GetOptions::new().with_range(Some(range)).with_if_match(self.etag.clone());
        let answer = self.bucket.store.get_opts(&path(&self.key)?, options).await;
        let answer = answer.map_err(explain)?;
        // Not every store honours If-Match.
        if let (Some(wanted), Some(found)) = (&self.etag, &answer.meta.e_tag)
            && wanted.trim_matches('"') != found.trim_matches('"')
        {
            return Err(changed());
        }
        Ok(answer.into_stream().boxed())
    }

    /// Sends the `unread` range to `queue`, and asks for the rest of it whenever the answer breaks off.
    async fn pump(self, mut unread: Range<u64>, queue: mpsc::Sender<Vec<u8>>) -> io::Result<()> {
        let (mut block, mut attempts) = (Vec::new(), Attempts::new(&self.bucket.server));
        while !unread.is_empty() {
            let mut body = self.request(unread.clone()).await?;
            let failure = loop {
                let piece = match timeout(attempts.wait(ANSWER_WAIT), body.try_next()).await {
                    Ok(Ok(Some(piece))) => piece,
                    Ok(Ok(None)) if unread.is_empty() => return Ok(()),
                    Ok(Ok(None)) => return Err(too_short()),
                    Ok(Err(error)) => {
                        break Failure::behind(&error).ok_or_else(|| explain(error))?;
                    }
                    Err(silence) => break silence.into(),
                };
                let mut rest = piece.as_ref();
                if rest.len() as u64 > unread.end - unread.start {
                    return Err(io::Error::other("S3 sent more bytes than were asked for"));
                }
                while !rest.is_empty() {
                    let room = ((BLOCK_BYTES - block.len()) as u64).min(unread.end - unread.start);
                    block.reserve_exact(room as usize);
                    let (taken, later) = rest.split_at(rest.len().min(room as usize));
                    block.extend_from_slice(taken);
                    (rest, unread.start) = (later, unread.start + taken.len() as u64);
                    if taken.len() as u64 == room
                        && queue.send(mem::take(&mut block)).await.is_err()
                    {
                        return Ok(());
                    }
                }
                attempts = Attempts::new(&self.bucket.server);
            };
            attempts.pause_after(failure).await?;
        }
        Ok(())
    }
}

/// A range that is on its way from the moment that it is made.
///
/// A missing object is [`io::ErrorKind::NotFound`]; a short one, [`io::ErrorKind::UnexpectedEof`].
pub struct Download {
    runtime: &'static Handle,
    queue: mpsc::Receiver<Vec<u8>>,
    current: io::Cursor<Vec<u8>>,
    /// `None` once the task has been joined.
    pump: Option<JoinHandle<io::Result<()>>>,
    /// Kept, so that no later read takes it for the end.
    failure: Option<io::Error>,
}

impl Download {
    /// The most memory that a download of `bytes` can use.
    pub fn most_bytes(bytes: u64) -> u64 {
        bytes + bytes.clamp(IDLE_CONNECTION_BYTES as u64, BUSY_CONNECTION_BYTES as u64)
    }
}

impl Read for Download {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.current.position() == self.current.get_ref().len() as u64 {
            self.current = io::Cursor::default();
            if let Some(block) = self.runtime.block_on(self.queue.recv()) {
                self.current = io::Cursor::new(block);
            } else if let Some(pump) = self.pump.take() {
                self.failure =
                    self.runtime.block_on(pump).unwrap_or_else(|it| Err(it.into())).err();
            }
        }
        match &self.failure {
            Some(error) => Err(io::Error::new(error.kind(), error.to_string())),
            None => self.current.read(buffer),
        }
    }
}

impl Drop for Download {
    fn drop(&mut self) {
        if let Some(pump) = self.pump.take() {
            pump.abort();
            // The caller is about to use its memory for something else.
            let _ = self.runtime.block_on(pump);
        }
    }
}
