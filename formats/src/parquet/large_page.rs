//! Gives a large page of plain strings as small pages, which are decompressed as they are needed.
//!
//! So the page need not fit the memory, and its text passes through the cache and not through fresh pages.

use std::io::{self, Read};
use std::sync::{Arc, Mutex};

use bytes::Bytes;
use dupmill_common::index_list::WINDOW;
use dupmill_common::size::KIB;
use dupmill_common::threads::lock;
use parquet::basic::{Compression, Encoding};
use parquet::column::page::Page;

use super::chunk::{Charged, Chunk};
use super::hybrid::{HybridDecoder, push_hybrid};
use super::page_header::{PageHeader, PlainLayout};
use super::room::Charge;
use super::snappy::{SnappyReader, USUAL_HISTORY_BYTES};
use crate::input::decode::{ZSTD_HEAD_BYTES, zstd_memory_bytes};

const GZIP_BYTES: usize = 128 * KIB;
const MAX_PIECE_ROWS: usize = 16 << 10;

/// A large page as it is stored.
#[derive(Clone)]
pub(super) struct StoredPage {
    pub chunk: Chunk,
    /// Where its bytes start, after its header.
    pub start: u64,
    pub header: PageHeader,
    pub compression: Compression,
    /// The definition level of a row that has a value.
    pub max_level: u32,
}

impl StoredPage {
    pub fn can_be_split(&self) -> bool {
        use Compression::{GZIP, SNAPPY, UNCOMPRESSED, ZSTD};
        matches!(self.compression, UNCOMPRESSED | SNAPPY | GZIP(_) | ZSTD(_))
            && self.header.plain.is_some()
            && self.header.slots > 0
    }

    fn level_bits(&self) -> u8 {
        (u32::BITS - self.max_level.leading_zeros()) as u8
    }
}

/// A page that is being given out.
pub(super) struct LargePage {
    page: StoredPage,
    /// `None` before the first piece.
    cursor: Option<Cursor>,
    given_pieces: usize,
}

impl LargePage {
    pub fn new(page: StoredPage) -> Self {
        Self { page, cursor: None, given_pieces: 0 }
    }

    pub fn has_ended(&self) -> bool {
        self.cursor.as_ref().is_some_and(|cursor| cursor.rows_left == 0)
    }

    /// The next rows as a page of their own. There must be some.
    pub fn next_piece(&mut self) -> io::Result<Page> {
        let piece = match self.advance(USUAL_HISTORY_BYTES) {
            // Some writers of Snappy copy from anywhere in the page. So start again, and keep all of it.
            Err(cause) if cause.kind() == io::ErrorKind::Unsupported => {
                self.cursor = None;
                let page_bytes = self.page.header.decompressed_bytes;
                (0..self.given_pieces).try_for_each(|_| self.advance(page_bytes).map(drop))?;
                self.advance(page_bytes)
            }
            piece => piece,
        };
        self.given_pieces += 1;
        piece
    }

    fn advance(&mut self, history_bytes: usize) -> io::Result<Page> {
        match &mut self.cursor {
            Some(cursor) => cursor,
            none => none.insert(Cursor::new(&self.page, history_bytes)?),
        }
        .next_piece(&self.page)
    }
}

/// How far a page has been decompressed.
struct Cursor {
    /// The rest of the values, and how many bytes the header says that they have.
    values: Box<dyn Read + Send>,
    unread_bytes: usize,
    /// What has been read of the values, and is in no piece yet.
    text: Vec<u8>,
    levels: Option<HybridDecoder>,
    /// The levels of the next rows, last first.
    next_levels: Vec<u32>,
    rows_left: usize,
    checksum: Arc<Mutex<crc32fast::Hasher>>,
    _memory: Vec<Charge>,
}

impl Cursor {
    fn new(page: &StoredPage, history_bytes: usize) -> io::Result<Self> {
        let StoredPage { chunk, start, header, .. } = page;
        let ledger = &chunk.source.ledger;
        let checksum = Arc::<Mutex<crc32fast::Hasher>>::default();
        let hasher = header.checksum.map(|_| Arc::clone(&checksum));
        let mut stored = Hashed(chunk.read_from(*start).take(header.stored_bytes as u64), hasher);
        let piece_bytes = chunk.source.piece_bytes + 2 * MAX_PIECE_ROWS * size_of::<u32>();
        let (mut memory, mut unread_bytes) =
            (vec![ledger.charge(piece_bytes)?], header.decompressed_bytes);
        let mut read_levels = |input: &mut dyn Read, bytes: usize, skipped_bytes: usize| {
            unread_bytes = unread_bytes.checked_sub(bytes + skipped_bytes).ok_or_else(too_short)?;
            memory.push(ledger.charge(bytes)?);
            let mut levels = vec![0; bytes];
            input
                .read_exact(&mut levels)
                .map(|()| HybridDecoder::new(levels.into(), page.level_bits()))
        };

        let (levels, (values, decoder)) = match header.plain.expect("the page can be split") {
            PlainLayout::Apart { level_bytes, is_compressed } => {
                let levels = read_levels(&mut stored, level_bytes, 0)?;
                let compression =
                    if is_compressed { page.compression } else { Compression::UNCOMPRESSED };
                (levels, decompress(stored, compression, history_bytes, chunk)?)
            }
            PlainLayout::Joined if page.max_level == 0 => {
                (None, decompress(stored, page.compression, history_bytes, chunk)?)
            }
            PlainLayout::Joined => {
                let (mut text, decoder) =
                    decompress(stored, page.compression, history_bytes, chunk)?;
                let mut length = [0; 4];
                text.read_exact(&mut length)?;
                let levels =
                    read_levels(&mut text, u32::from_le_bytes(length) as usize, length.len())?;
                (levels, (text, decoder))
            }
        };
        memory.push(decoder);
        Ok(Self {
            values,
            unread_bytes,
            text: Vec::new(),
            levels: levels.filter(|_| page.max_level > 0),
            next_levels: Vec::new(),
            rows_left: header.slots,
            checksum,
            _memory: memory,
        })
    }

    fn next_piece(&mut self, page: &StoredPage) -> io::Result<Page> {
        let source = &page.chunk.source;
        self.read_up_to(source.piece_bytes.max(size_of::<u32>()))?;
        let (mut levels, mut end, mut _long_value) = (Vec::new(), 0, None);
        while self.rows_left > 0 && levels.len() < MAX_PIECE_ROWS {
            let level = self.next_level()?;
            if level == page.max_level {
                let length = self.text[end..].first_chunk().copied().map_or(0, u32::from_le_bytes);
                let value_end = end + 4 + length as usize;
                if value_end > self.text.len() {
                    if !levels.is_empty() {
                        break;
                    } else if value_end > self.text.len() + self.unread_bytes {
                        return Err(too_short());
                    }
                    _long_value = Some(source.ledger.charge(value_end)?);
                    self.read_up_to(value_end)?;
                }
                end = value_end;
            }
            levels.extend(self.next_levels.pop());
            self.rows_left -= 1;
        }

        let charge = source.ledger.charge(end + levels.len() + 16)?;
        let mut bytes = Vec::with_capacity(end + levels.len() + 16);
        if self.levels.is_some() {
            push_hybrid(&levels, page.level_bits(), &mut bytes);
        }
        let level_bytes = bytes.len();
        bytes.extend(self.text.drain(..end).as_slice());
        self.text.shrink_to(source.piece_bytes);
        if self.rows_left == 0 {
            self.check_end(page.header)?;
        }
        Ok(Page::DataPageV2 {
            buf: Bytes::from_owner(Charged { bytes, _charge: charge }),
            num_values: levels.len() as u32,
            encoding: Encoding::PLAIN,
            num_nulls: levels.iter().filter(|&&level| level != page.max_level).count() as u32,
            num_rows: levels.len() as u32,
            def_levels_byte_len: level_bytes as u32,
            rep_levels_byte_len: 0,
            is_compressed: false,
            statistics: None,
        })
    }

    /// Makes the text this many `bytes` long, as far as the page has them.
    fn read_up_to(&mut self, bytes: usize) -> io::Result<()> {
        let (start, count) =
            (self.text.len(), bytes.saturating_sub(self.text.len()).min(self.unread_bytes));
        self.text.reserve_exact(count);
        self.text.resize(start + count, 0);
        self.unread_bytes -= count;
        self.values.read_exact(&mut self.text[start..])
    }

    /// The level of the next row, which must be there.
    #[inline]
    fn next_level(&mut self) -> io::Result<u32> {
        if self.next_levels.is_empty() {
            self.next_levels.resize(WINDOW.min(self.rows_left), 0);
            if let Some(levels) = &mut self.levels {
                levels.read(&mut self.next_levels).ok_or_else(too_short)?;
            }
            self.next_levels.reverse();
        }
        Ok(self.next_levels[self.next_levels.len() - 1])
    }

    /// Fails unless the page has the length and the checksum that its `header` says.
    fn check_end(&mut self, header: PageHeader) -> io::Result<()> {
        let mut rest = (&mut self.values).take(self.unread_bytes as u64 + 1);
        if io::copy(&mut rest, &mut io::sink())? != self.unread_bytes as u64 {
            return Err(io::Error::other("a page's length differs from that in its header"));
        }
        match header
            .checksum
            .is_none_or(|checksum| checksum == lock(&self.checksum).clone().finalize())
        {
            true => Ok(()),
            false => Err(io::Error::other("a page does not match its CRC checksum")),
        }
    }
}

/// The text in `stored`, and the memory of its decoder.
fn decompress(
    mut stored: impl Read + Send + 'static,
    compression: Compression,
    history_bytes: usize,
    chunk: &Chunk,
) -> io::Result<(Box<dyn Read + Send>, Charge)> {
    let ledger = &chunk.source.ledger;
    Ok(match compression {
        Compression::SNAPPY => {
            let memory = ledger.charge(SnappyReader::<io::Empty>::memory_bytes(history_bytes))?;
            (Box::new(SnappyReader::new(stored, history_bytes)?), memory)
        }
        Compression::ZSTD(_) => {
            let mut head = Vec::new();
            (&mut stored).take(ZSTD_HEAD_BYTES as u64).read_to_end(&mut head)?;
            let bytes = zstd_memory_bytes(&head);
            let memory = ledger.charge(bytes)?;
            let mut decoder = zstd::Decoder::new(io::Cursor::new(head).chain(stored))?;
            decoder.window_log_max((bytes.ilog2() + 1).min(31))?;
            (Box::new(decoder), memory)
        }
        Compression::GZIP(_) => {
            (Box::new(flate2::read::MultiGzDecoder::new(stored)), ledger.charge(GZIP_BYTES)?)
        }
        _ => (Box::new(stored), ledger.charge(0)?),
    })
}

/// Gives any hasher what is read.
struct Hashed<R>(R, Option<Arc<Mutex<crc32fast::Hasher>>>);

impl<R: Read> Read for Hashed<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.0.read(buffer)?;
        self.1.iter().for_each(|hasher| lock(hasher).update(&buffer[..count]));
        Ok(count)
    }
}

fn too_short() -> io::Error {
    io::Error::other("a page ends too soon")
}
