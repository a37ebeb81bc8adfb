//! A connection as plain threads see it: a bounded stream of bytes each way.
//!
//! A task on the runtime moves the frames. It sends heartbeats whenever it has no data to send, and
//! its timeout runs only while it waits on the socket. So a side that is slow, or is being slowed,
//! is never taken for a dead one.

use std::io::{self, Read, Write};
use std::pin::pin;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use dupmill_common::error::Error;
use dupmill_common::threads::{Cancellation, lock};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::tcp::{OwnedReadHalf, OwnedWriteHalf};
use tokio::sync::mpsc;
use tokio::time::timeout;

use super::frame::{Codec, Frame, MAX_FRAME_BYTES, MAX_PAYLOAD_BYTES, set_length};
use super::handshake::{Greeted, describe};

/// The frames that a link holds beside its queues: filling, sealing, opening and draining.
const FRAMES_IN_HAND: usize = 7;
/// The largest frame before [`Link::widen`], so that connections in a queue cost next to nothing.
const NARROW_FRAME_BYTES: usize = 512;
/// How many heartbeats fit the timeout.
const BEATS: u32 = 4;
/// How long a closing side waits for its last words to be read.
const LINGER: Duration = Duration::from_secs(1);

/// The memory of a link whose queues hold `depth` frames.
pub fn memory_bytes(depth: usize) -> usize {
    // Bulk data flows one way at a time.
    (depth + FRAMES_IN_HAND) * MAX_PAYLOAD_BYTES
}

/// The state of a connection, and the means to end it.
#[derive(Default)]
pub struct Link {
    /// Cancelling this ends the connection, and the end of the connection cancels this.
    pub cancellation: Cancellation,
    wide: AtomicBool,
    patient: AtomicBool,
    sent_bytes: AtomicU64,
    /// The buffers of past frames. Freed, they would go back to the kernel, and cost page faults anew.
    spares: Mutex<Vec<Vec<u8>>>,
}

/// Starts moving the frames of `greeted`, until `cancellation`. Must be called on a runtime.
pub fn open(
    greeted: Greeted,
    depth: usize,
    cancellation: Cancellation,
) -> (Arc<Link>, Inbox, Outbox) {
    let link = Arc::new(Link { cancellation, ..Link::default() });
    let (received, frames) = mpsc::channel(depth);
    let inbox = Inbox { link: Arc::clone(&link), frames, frame: io::Cursor::default() };
    let (frames, unsent) = mpsc::channel(depth);
    let outbox = Outbox { link: Arc::clone(&link), frames, frame: Vec::new() };
    let Greeted { stream, codec, timeout } = greeted;
    let (reader, writer) = stream.into_split();
    tokio::spawn(Arc::clone(&link).receive(reader, codec.clone(), timeout, received));
    tokio::spawn(Arc::clone(&link).send(writer, codec, timeout / BEATS, unsent));
    (link, inbox, outbox)
}

impl Link {
    /// Lets the peer send frames of the full size.
    pub fn widen(&self) {
        self.wide.store(true, Relaxed);
    }

    /// Lets the peer be silent for any time, since its death would show in some other way.
    pub fn never_time_out(&self) {
        self.patient.store(true, Relaxed);
    }

    /// Ends the connection, telling the peer why if it still listens. Blocked threads wake with an error.
    pub fn close(&self, reason: impl ToString) {
        self.cancellation.cancel(reason);
    }

    /// Waits until the connection has ended.
    pub async fn closed(&self) {
        self.cancellation.cancelled().await;
    }

    /// Why the connection ended.
    pub fn error(&self) -> Error {
        Error::Link(self.cancellation.reason())
    }

    /// How much has been written to the socket.
    pub fn sent_bytes(&self) -> u64 {
        self.sent_bytes.load(Relaxed)
    }

    fn take_spare(&self) -> Vec<u8> {
        lock(&self.spares).pop().unwrap_or_default()
    }

    fn keep_spare(&self, buffer: Vec<u8>) {
        if buffer.capacity() > NARROW_FRAME_BYTES {
            lock(&self.spares).push(buffer);
        }
    }

    async fn receive(
        self: Arc<Self>,
        mut reader: OwnedReadHalf,
        mut codec: Codec,
        silence: Duration,
        received: mpsc::Sender<Vec<u8>>,
    ) {
        let mut sealed = Vec::new();
        let frames = async {
            loop {
                let Some(read) =
                    self.within(silence, self.read_frame(&mut reader, &mut sealed)).await
                else {
                    return format!("it was silent for {} seconds", silence.as_secs_f64());
                };
                match read
                    .map_err(|cause| Error::Link(describe(&cause)))
                    .and_then(|()| codec.open(&sealed, self.take_spare()))
                {
                    Ok(Frame::Data(bytes)) => drop(received.send(bytes).await),
                    Ok(Frame::Heartbeat) => {}
                    Ok(Frame::Abort(reason)) => return reason,
                    Err(error) => return error.to_string(),
                }
            }
        };
        tokio::select! {
            reason = frames => self.close(reason),
            () = self.closed() => {}
        }
        drop(received);
        // Closing a socket with unread data resets it, which could discard our last words.
        let _ = timeout(LINGER, tokio::io::copy(&mut reader, &mut tokio::io::sink())).await;
    }

    /// Waits beat by beat. A pause of this process then costs one beat however long it was, and is
    /// not blamed on the peer.
    async fn within<T>(&self, silence: Duration, work: impl Future<Output = T>) -> Option<T> {
        let (mut work, mut missed) = (pin!(work), 0);
        while missed < BEATS {
            match timeout(silence / BEATS, &mut work).await {
                Ok(done) => return Some(done),
                Err(_) => missed += u32::from(!self.patient.load(Relaxed)),
            }
        }
        None
    }

    /// Reads the next frame, less its length, into `sealed`.
    async fn read_frame(&self, reader: &mut OwnedReadHalf, sealed: &mut Vec<u8>) -> io::Result<()> {
        let length = usize::from(reader.read_u16_le().await?);
        if length > NARROW_FRAME_BYTES && !self.wide.load(Relaxed) {
            return Err(io::Error::other("it sent data before its job had started"));
        }
        set_length(sealed, length);
        reader.read_exact(sealed).await.map(drop)
    }

    async fn send(
        self: Arc<Self>,
        mut writer: OwnedWriteHalf,
        mut codec: Codec,
        heartbeat: Duration,
        mut unsent: mpsc::Receiver<Vec<u8>>,
    ) {
        let (mut sealed, mut written) = (Vec::new(), 0);
        let frames = async {
            loop {
                let frame = match timeout(heartbeat, unsent.recv()).await {
                    Ok(Some(bytes)) => Frame::Data(bytes),
                    Ok(None) => return self.close("the connection was closed"),
                    Err(_) => Frame::Heartbeat,
                };
                sealed.clear();
                written = 0;
                self.keep_spare(codec.seal(frame, &mut sealed));
                while written < sealed.len() {
                    let Ok(count) = writer.write(&sealed[written..]).await else {
                        // The receiving half is about to learn why, perhaps in the peer's own words.
                        tokio::time::sleep(LINGER).await;
                        return self.close("the connection was closed");
                    };
                    written += count;
                }
                self.sent_bytes.fetch_add(written as u64, Relaxed);
            }
        };
        tokio::select! {
            () = frames => {}
            () = self.closed() => {}
        }
        drop(unsent);
        codec.seal(Frame::Abort(self.error().to_string()), &mut sealed);
        let _ = timeout(LINGER, writer.write_all(&sealed[written..])).await;
    }
}

/// The bytes from the peer. Their end is an error, since every exchange ends with a message.
pub struct Inbox {
    link: Arc<Link>,
    frames: mpsc::Receiver<Vec<u8>>,
    frame: io::Cursor<Vec<u8>>,
}

impl Read for Inbox {
    #[inline]
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while self.frame.position() == self.frame.get_ref().len() as u64 {
            self.link.keep_spare(std::mem::take(&mut self.frame).into_inner());
            *self.frame.get_mut() = self.frames.blocking_recv().ok_or_else(|| self.link.error())?;
        }
        Read::read(&mut self.frame, buffer)
    }
}

/// The bytes for the peer. Writing waits while the queue is full; dropping it ends the connection.
pub struct Outbox {
    link: Arc<Link>,
    frames: mpsc::Sender<Vec<u8>>,
    frame: Vec<u8>,
}

impl Write for Outbox {
    #[inline]
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        if self.frame.len() == MAX_PAYLOAD_BYTES {
            self.flush()?;
        }
        if self.frame.is_empty() {
            self.frame = self.link.take_spare();
            self.frame.clear();
            self.frame.reserve_exact(MAX_FRAME_BYTES);
        }
        let count = bytes.len().min(MAX_PAYLOAD_BYTES - self.frame.len());
        self.frame.extend_from_slice(&bytes[..count]);
        Ok(count)
    }

    fn flush(&mut self) -> io::Result<()> {
        if !self.frame.is_empty() {
            self.frames
                .blocking_send(std::mem::take(&mut self.frame))
                .map_err(|_| self.link.error())?;
        }
        Ok(())
    }
}
