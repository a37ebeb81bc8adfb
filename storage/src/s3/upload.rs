//! Writes an object of unknown size in bounded memory.

use std::collections::VecDeque;
use std::io::{self, Write};
use std::mem;
use std::sync::{Arc, mpsc};
use std::time::Duration;

use dupmill_common::size::MIB;
use object_store::multipart::{MultipartStore, PartId};
use object_store::{Attributes, MultipartId, PutMultipartOptions, PutPayload, PutPayloadMut};
use serde::{Deserialize, Serialize};
use tokio::sync::Mutex;
use tokio::task::JoinHandle;

use super::bucket::{Bucket, WRITER, new_token, path};
use super::error::explain;

/// The least memory that an [`Upload`] works in: S3's smallest part.
pub const MIN_UPLOAD_BYTES: usize = 5 * MIB;

const MAX_PARTS: usize = 10_000;
/// Enough for an object of 5 TB.
const MAX_PART_BYTES: usize = 512 * MIB;
const MAX_BUFFERS: usize = 8;
/// A part is gathered in blocks, so that a small object takes little memory.
const BLOCK_BYTES: usize = 64 << 10;
const INTERRUPT_WAIT: Duration = Duration::from_millis(900);
const DROP_WAIT: Duration = Duration::from_secs(5);

/// An object being written. Nothing is visible before [`finish`](Self::finish); dropping it, or
/// any failure, discards what was sent.
pub struct Upload {
    target: Arc<SharedUpload>,
    part_bytes: usize,
    /// How many parts may be in memory, counting `filling`.
    max_buffers: usize,
    filling: PutPayloadMut,
    /// The parts that follow `sent`, in order.
    sending: VecDeque<JoinHandle<io::Result<PartId>>>,
    sent: Vec<PartId>,
}

/// What an upload shares with the thread that may abort it.
struct SharedUpload {
    bucket: Bucket,
    key: String,
    token: String,
    /// Locked for the whole of a request that changes it, so that an abort misses nothing.
    state: Mutex<State>,
}

enum State {
    /// The server knows nothing yet.
    Unsent,
    Multipart(MultipartId),
    /// Finished or aborted.
    Closed,
}

impl Upload {
    /// Starts and drops a second upload, which needs the same bucket and the same rights.
    pub fn probe(&self) -> io::Result<()> {
        let SharedUpload { bucket, key, .. } = &*self.target;
        bucket.upload(key, MIN_UPLOAD_BYTES).target.multipart_id().map(drop)
    }

    /// Makes the object visible, whole, in place of any older one.
    pub fn finish(mut self) -> io::Result<()> {
        if self.parts() == 0 {
            let whole = self.take_part();
            return self.target.close_after(|bucket, key| bucket.put(key, whole));
        }
        let whole = self.send_rest()?;
        self.target.close_after(|bucket, key| bucket.complete(key, &whole))
    }

    /// Sends all that is left, but leaves the object invisible until [`Bucket::complete`].
    pub fn close(mut self) -> io::Result<ClosedUpload> {
        let whole = self.send_rest()?;
        self.target.close_after(|_, _| Ok(whole))
    }

    /// An action for another thread that discards the upload, unless it has finished. It returns
    /// within a second, whether or not the server has answered.
    pub fn aborter(&self) -> impl FnOnce() + Send + use<> {
        let target = Arc::clone(&self.target);
        move || target.abort_within(INTERRUPT_WAIT)
    }

    fn parts(&self) -> usize {
        self.sent.len() + self.sending.len()
    }

    fn take_part(&mut self) -> PutPayload {
        mem::replace(&mut self.filling, empty_part()).freeze()
    }

    /// Sends the last part, and waits for all parts.
    fn send_rest(&mut self) -> io::Result<ClosedUpload> {
        if self.parts() == 0 || !self.filling.is_empty() {
            self.send_part()?;
        }
        self.wait_until_sending(0)?;
        let parts = self.sent.drain(..).map(|part| part.content_id).collect();
        Ok(ClosedUpload {
            id: self.target.multipart_id()?,
            parts,
            token: self.target.token.clone(),
        })
    }

    /// Starts sending the part that is being filled, and waits until there is room for another.
    fn send_part(&mut self) -> io::Result<()> {
        let index = self.parts();
        if index == MAX_PARTS {
            return Err(io::Error::other(format!(
                "the object needs more than S3's 10,000 parts, at {} MiB each; \
                 raise --memory, or write several objects with --output-dir",
                self.part_bytes / MIB
            )));
        }
        let id = self.target.multipart_id()?;
        let (target, part) = (Arc::clone(&self.target), self.take_part());
        self.sending.push_back(self.target.bucket.runtime.spawn(async move {
            let path = path(&target.key)?;
            target.bucket.store.put_part(&path, &id, index, part).await.map_err(explain)
        }));
        self.wait_until_sending(self.max_buffers - 1)
    }

    fn wait_until_sending(&mut self, at_most: usize) -> io::Result<()> {
        while self.sending.len() > at_most
            && let Some(oldest) = self.sending.pop_front()
        {
            self.sent.push(self.target.bucket.runtime.block_on(oldest)??);
        }
        Ok(())
    }

    fn discard(&mut self) {
        self.sending.drain(..).for_each(|part| part.abort());
        self.target.abort_within(DROP_WAIT);
    }
}

/// An upload that is whole on the server, and that any process can complete.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ClosedUpload {
    id: MultipartId,
    parts: Vec<String>,
    #[serde(rename = "mark")]
    token: String,
}

impl Bucket {
    /// Begins an object of any size, to be sent within `memory_bytes`, which is at least [`MIN_UPLOAD_BYTES`].
    pub fn upload(&self, key: &str, memory_bytes: usize) -> Upload {
        let (max_buffers, part_bytes) = divide(memory_bytes);
        let (bucket, state) = (self.clone(), Mutex::new(State::Unsent));
        let target = Arc::new(SharedUpload { bucket, key: key.into(), token: new_token(), state });
        let (sending, sent) = Default::default();
        Upload { target, part_bytes, max_buffers, filling: empty_part(), sending, sent }
    }

    /// Makes a closed upload visible, in place of any older object, unless that has been done.
    pub fn complete(&self, key: &str, upload: &ClosedUpload) -> io::Result<()> {
        let parts = upload.parts.iter().map(|id| PartId { content_id: id.clone() }).collect();
        let path = path(key)?;
        match self.runtime.block_on(self.store.complete_multipart(&path, &upload.id, parts)) {
            // A completed upload is as unknown to the server as an aborted one. Another process may have
            // completed it, or an attempt whose answer was lost.
            Err(error) if !matches!(self.has_token(&path, &upload.token), Ok(Some(true))) => {
                Err(explain(error))
            }
            _ => Ok(()),
        }
    }

    /// Frees the parts of a closed upload.
    pub fn abandon(&self, key: &str, upload: &ClosedUpload) -> io::Result<()> {
        self.runtime.block_on(self.store.abort_multipart(&path(key)?, &upload.id)).map_err(explain)
    }
}

impl Write for Upload {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        if self.filling.content_length() == self.part_bytes {
            // With a part lost, nothing must be able to finish the object.
            self.send_part().inspect_err(|_| self.discard())?;
        }
        let taken = bytes.len().min(self.part_bytes - self.filling.content_length());
        // Given more than a block at once, the payload would allocate a larger one.
        bytes[..taken].chunks(BLOCK_BYTES).for_each(|block| self.filling.extend_from_slice(block));
        Ok(taken)
    }

    /// Does nothing: only the last part may be short.
    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl Drop for Upload {
    fn drop(&mut self) {
        self.discard();
    }
}

impl SharedUpload {
    /// Takes the `last` step for the bucket and the key, unless the upload has been aborted.
    fn close_after<T>(&self, last: impl FnOnce(&Bucket, &str) -> io::Result<T>) -> io::Result<T> {
        let mut state = self.state.blocking_lock();
        if let State::Closed = *state {
            return Err(aborted());
        }
        last(&self.bucket, &self.key).inspect(|_| *state = State::Closed)
    }

    /// The multipart upload's id. The first call creates it.
    fn multipart_id(&self) -> io::Result<MultipartId> {
        let mut state = self.state.blocking_lock();
        match &*state {
            State::Unsent => {
                let path = path(&self.key)?;
                let attributes = Attributes::from_iter([(WRITER, self.token.clone())]);
                let options = PutMultipartOptions { attributes, ..PutMultipartOptions::default() };
                let created = self.bucket.store.create_multipart_opts(&path, options);
                let id = self.bucket.runtime.block_on(created).map_err(explain)?;
                *state = State::Multipart(id.clone());
                Ok(id)
            }
            State::Multipart(id) => Ok(id.clone()),
            State::Closed => Err(aborted()),
        }
    }

    /// Closes the upload and asks the server to free its parts. If the server does not, they stay
    /// invisible, so a failure here is no failure of the job.
    fn abort_within(self: &Arc<Self>, wait: Duration) {
        // Closing at once where possible leaves no moment in which `finish` could slip through.
        let closed = self.state.try_lock().ok().map(|mut it| mem::replace(&mut *it, State::Closed));
        if matches!(closed, Some(State::Unsent | State::Closed)) {
            return;
        }
        let target = Arc::clone(self);
        let (done, finished) = mpsc::channel();
        self.bucket.runtime.spawn(async move {
            let state = match closed {
                Some(state) => state,
                None => mem::replace(&mut *target.state.lock().await, State::Closed),
            };
            if let (State::Multipart(id), Ok(path)) = (state, path(&target.key))
                && let Err(error) = target.bucket.store.abort_multipart(&path, &id).await
            {
                tracing::info!("cannot abort the upload of {path}: {}", explain(error));
            }
            let _ = done.send(());
        });
        let _ = finished.recv_timeout(wait);
    }
}

fn aborted() -> io::Error {
    io::Error::other("the upload was aborted")
}

fn empty_part() -> PutPayloadMut {
    PutPayloadMut::new().with_block_size(BLOCK_BYTES)
}

/// How many parts fit into `memory_bytes`, and how large they are.
///
/// The part size limits the object's, so memory goes first to two large parts, one filling while
/// the other is sent, and only then to more connections. Some stores insist on equal parts, so they
/// cannot start small and grow.
fn divide(memory_bytes: usize) -> (usize, usize) {
    let wanted = (memory_bytes / 2).min(64 * MIB).max(memory_bytes / MAX_BUFFERS);
    let part_bytes = wanted.clamp(MIN_UPLOAD_BYTES, MAX_PART_BYTES) / MIB * MIB;
    ((memory_bytes / part_bytes).clamp(1, MAX_BUFFERS), part_bytes)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn parts_fit_the_memory_and_never_shrink_as_it_grows() {
        let mut previous_bytes = MIN_UPLOAD_BYTES;
        for memory_bytes in (MIN_UPLOAD_BYTES..6000 * MIB).step_by(700_001) {
            let (buffers, part_bytes) = divide(memory_bytes);
            assert!(buffers * part_bytes <= memory_bytes && part_bytes >= previous_bytes);
            assert!(buffers > 1 || memory_bytes < 2 * MIN_UPLOAD_BYTES);
            previous_bytes = part_bytes;
        }
    }
}
