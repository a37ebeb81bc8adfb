//! One column of a row group as it is stored, from which the library reads pages. Each page is charged before it is decompressed.

use std::io::{self, Read};
use std::ops::Range;
use std::sync::{Arc, Mutex};

use bytes::{Buf, Bytes};
use dupmill_common::error::Error;
use dupmill_common::files::ReadAt;
use dupmill_common::threads::lock;
use parquet::basic::Compression;
use parquet::errors::{ParquetError, Result};
use parquet::file::metadata::ColumnChunkMetaData;
use parquet::file::reader::{ChunkReader, Length};

use super::page_header::decompressed_bytes;
use super::room::{Charge, Ledger};

/// A page's header starts with its type and its decompressed size, in no more than this.
const HEADER_START_BYTES: usize = 8;

/// Where a column's bytes come from, and how.
#[derive(Clone)]
pub(super) struct Source {
    pub file: Arc<dyn ReadAt>,
    /// The least that is read at once.
    pub window_bytes: usize,
    /// How much of a large page is given out at a time.
    pub piece_bytes: usize,
    pub ledger: Arc<Ledger>,
}

/// Bytes that are paid for as long as any value points into them.
pub(super) struct Charged<B> {
    pub bytes: B,
    pub _charge: Charge,
}

impl<B: AsRef<[u8]>> AsRef<[u8]> for Charged<B> {
    fn as_ref(&self) -> &[u8] {
        self.bytes.as_ref()
    }
}

/// A column as it is stored.
#[derive(Clone)]
pub(super) struct Chunk {
    pub source: Source,
    pub range: Range<u64>,
    is_compressed: bool,
    state: Arc<Mutex<State>>,
}

#[derive(Default)]
struct State {
    /// What was read last, and where.
    window: Bytes,
    window_at: u64,
    /// The decompressed size of the page whose header was read last, and then its charge.
    page_bytes: usize,
    page_charge: Option<Charge>,
}

impl Chunk {
    pub fn new(source: Source, metadata: &ColumnChunkMetaData) -> Self {
        let (start, length) = metadata.byte_range();
        let is_compressed = metadata.compression() != Compression::UNCOMPRESSED;
        Self { source, range: start..start + length, is_compressed, state: Arc::default() }
    }

    /// Its bytes from `start` on, as a stream.
    pub fn read_from(&self, start: u64) -> ChunkBytes {
        ChunkBytes {
            chunk: self.clone(),
            next: start,
            unread: Bytes::new(),
            notes_page_size: false,
        }
    }

    /// The charge for the page that the library has just decompressed.
    pub fn take_page_charge(&self) -> Option<Charge> {
        lock(&self.state).page_charge.take()
    }
    /// Its bytes from `start` on: `wanted` or more, if it has this many.
    fn bytes_from(&self, start: u64, wanted: usize) -> io::Result<Bytes> {
        let (Source { file, window_bytes, ledger, .. }, mut state) =
            (&self.source, lock(&self.state));
        let left = self.range.end.saturating_sub(start) as usize;
        let skipped = start.wrapping_sub(state.window_at) as usize;
        if skipped.saturating_add(wanted.min(left)) <= state.window.len() {
            return Ok(state.window.slice(skipped..));
        }
        state.window = Bytes::new();
        let length = wanted.max(*window_bytes).min(left);
        let mut read = Charged { _charge: ledger.charge(length)?, bytes: vec![0; length] };
        file.read_exact_at(&mut read.bytes, start).map_err(Error::io("read", file.place()))?;
        let bytes = Bytes::from_owner(read);
        if length > wanted {
            (state.window, state.window_at) = (bytes.clone(), start);
        }
        Ok(bytes)
    }
}

impl Length for Chunk {
    fn len(&self) -> u64 {
        self.range.end
    }
}

impl ChunkReader for Chunk {
    type T = ChunkBytes;

    /// The library reads nothing but headers in this way.
    fn get_read(&self, start: u64) -> Result<ChunkBytes> {
        Ok(ChunkBytes { notes_page_size: true, ..self.read_from(start) })
    }

    /// And nothing but the page of the last header in this way.
    fn get_bytes(&self, start: u64, length: usize) -> Result<Bytes> {
        if self.is_compressed {
            let mut state = lock(&self.state);
            let charge = self.source.ledger.charge(state.page_bytes).map_err(io::Error::from)?;
            state.page_charge = Some(charge);
        }
        let mut bytes = self.bytes_from(start, length)?;
        if bytes.len() < length {
            return Err(ParquetError::EOF("a page ends beyond its column".into()));
        }
        Ok(bytes.split_to(length))
    }
}

/// The bytes of a column from some place on.
pub(super) struct ChunkBytes {
    chunk: Chunk,
    /// Where the bytes after the `unread` ones start.
    next: u64,
    unread: Bytes,
    /// Whether the first read, which may never come, is the library's read of a header.
    notes_page_size: bool,
}

impl ChunkBytes {
    /// Where the next read starts.
    pub fn offset(&self) -> u64 {
        self.next - self.unread.len() as u64
    }
}

impl Read for ChunkBytes {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.unread.is_empty() {
            // An empty slice still keeps its window alive.
            self.unread = Bytes::new();
            self.unread = self.chunk.bytes_from(self.next, HEADER_START_BYTES)?;
            self.next += self.unread.len() as u64;
        }
        if std::mem::take(&mut self.notes_page_size) {
            let unfit = || io::Error::other("a page's header makes no sense");
            lock(&self.chunk.state).page_bytes =
                decompressed_bytes(&self.unread).ok_or_else(unfit)?;
        }
        (&mut self.unread).reader().read(buffer)
    }
}
