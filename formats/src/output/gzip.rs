//! Writes one gzip member on several threads.
//!
//! The text is cut into pieces of a fixed size. Each is deflated on its own, with the end of the one
//! before as its dictionary, and flushed to a whole byte, so that the results simply join. The bytes
//! are the same for any number of threads, and a reader that stops after one member reads them all.

use std::collections::VecDeque;
use std::io::{self, Write};
use std::sync::{Arc, Mutex};
use std::thread::{self, JoinHandle};

use dupmill_common::size::KIB;
use dupmill_common::threads::lock;
use flate2::{Compress, FlushCompress, Status};

const PIECE_BYTES: usize = 256 * KIB;
/// How far back deflate looks.
const DICTIONARY_BYTES: usize = 32 * KIB;
/// What a thread takes: two pieces, each with its text, its output and deflate's tables.
pub const THREAD_BYTES: usize = 2 * (2 * PIECE_BYTES + 448 * KIB);
/// The magic number and deflate; no flags, no time, no hint, and an unknown system (RFC 1952).
const HEADER: [u8; 10] = [0x1f, 0x8b, 8, 0, 0, 0, 0, 0, 0, 255];

/// Compresses what it is given into `stream`.
pub struct GzipWriter<W> {
    stream: W,
    threads: usize,
    filling: Piece,
    /// Oldest first.
    pending: VecDeque<PendingPiece>,
    /// The checksum of the pieces that have been written.
    checksum: crc32fast::Hasher,
    text_bytes: u64,
}

/// A piece that is full, and not written yet.
struct PendingPiece {
    piece: Arc<Mutex<Piece>>,
    /// Deflates the piece. Without a thread, the writer deflates it.
    thread: Option<JoinHandle<()>>,
}

#[derive(Default)]
struct Piece {
    /// Empty in the first piece.
    dictionary: Vec<u8>,
    text: Vec<u8>,
    is_last: bool,
    deflated: Vec<u8>,
    checksum: crc32fast::Hasher,
}

impl Piece {
    fn deflate(&mut self) {
        // A new deflater: after a reset, what a deflater saw before can still change the bytes it writes.
        let mut deflater = Compress::new(flate2::Compression::default(), false);
        self.deflated.clear();
        if self.dictionary.is_empty() {
            self.deflated.extend(HEADER);
        } else {
            deflater.set_dictionary(&self.dictionary).expect("a fresh stream takes a dictionary");
        }
        // More than even text that does not shrink needs, so that one call does it all.
        self.deflated.reserve_exact(self.text.len() + self.text.len() / 4 + KIB);
        let flush = if self.is_last { FlushCompress::Finish } else { FlushCompress::Sync };
        let status = deflater
            .compress_vec(&self.text, &mut self.deflated, flush)
            .expect("any text deflates");
        assert!(
            self.deflated.len() < self.deflated.capacity()
                && (status == Status::StreamEnd) == self.is_last
        );
        self.checksum.reset();
        self.checksum.update(&self.text);
    }
}

impl<W: Write> GzipWriter<W> {
    /// Uses up to `threads` threads. With one, the caller's thread does the work.
    pub fn new(stream: W, threads: usize) -> Self {
        let (filling, pending, checksum, text_bytes) = Default::default();
        Self { stream, threads, filling, pending, checksum, text_bytes }
    }

    /// Ends the member, and gives the stream back.
    pub fn finish(mut self) -> io::Result<W> {
        self.filling.is_last = true;
        self.start_piece()?;
        while self.write_oldest()?.is_some() {}
        let trailer = [self.checksum.finalize(), self.text_bytes as u32].map(u32::to_le_bytes);
        self.stream.write_all(trailer.as_flattened())?;
        Ok(self.stream)
    }

    /// Starts to deflate the piece that was being filled, and begins another.
    fn start_piece(&mut self) -> io::Result<()> {
        let full = std::mem::take(&mut self.filling);
        let dictionary = full.text[full.text.len().saturating_sub(DICTIONARY_BYTES)..].to_vec();
        let piece = Arc::new(Mutex::new(full));
        let shared = Arc::clone(&piece);
        let spawn = || thread::Builder::new().spawn(move || lock(&shared).deflate()).ok();
        self.pending
            .push_back(PendingPiece { piece, thread: (self.threads > 1).then(spawn).flatten() });
        // One more than the threads is under way, so that none is idle while the oldest is written.
        let is_full = self.threads == 1 || self.pending.len() > self.threads + 1;
        let spare = if is_full { self.write_oldest()? } else { None };
        self.filling = Piece { dictionary, ..spare.unwrap_or_default() };
        self.filling.text.clear();
        Ok(())
    }

    /// Waits for the oldest piece, if there is one, writes it, and returns it for use again.
    fn write_oldest(&mut self) -> io::Result<Option<Piece>> {
        let Some(PendingPiece { piece, thread }) = self.pending.pop_front() else {
            return Ok(None);
        };
        match thread {
            Some(thread) => thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)),
            None => lock(&piece).deflate(),
        }
        let piece = std::mem::take(&mut *lock(&piece));
        self.stream.write_all(&piece.deflated)?;
        self.checksum.combine(&piece.checksum);
        self.text_bytes += piece.text.len() as u64;
        Ok(Some(piece))
    }
}

impl<W: Write> Write for GzipWriter<W> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        if self.filling.text.len() == PIECE_BYTES {
            self.start_piece()?;
        }
        let (text, room) = (&mut self.filling.text, PIECE_BYTES);
        let count = bytes.len().min(room - text.len());
        text.reserve_exact(room - text.len());
        text.extend_from_slice(&bytes[..count]);
        Ok(count)
    }

    /// Does nothing, since the pieces' sizes are fixed.
    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use std::io::Read;

    use rand::rngs::SmallRng;
    use rand::{RngExt, SeedableRng};

    use super::*;

    #[test]
    fn any_number_of_threads_write_the_same_single_member() {
        let random = &mut SmallRng::seed_from_u64(1);
        for (bytes, letters) in
            [(0, 1), (PIECE_BYTES, 4), (2 * PIECE_BYTES + 1, 255), (7 * PIECE_BYTES - 1, 4)]
        {
            let text: Vec<u8> = (0..bytes).map(|_| random.random_range(0..=letters)).collect();
            let [one, three] = [1, 3].map(|threads| {
                let mut writer = GzipWriter::new(Vec::new(), threads);
                text.chunks(random.random_range(1000..400_000))
                    .for_each(|chunk| writer.write_all(chunk).unwrap());
                writer.finish().unwrap()
            });
            let mut read = Vec::new();
            flate2::read::GzDecoder::new(&one[..]).read_to_end(&mut read).unwrap();
            assert!(read == text && one == three, "{bytes} bytes");
        }
    }
}
