//! Gives the library the pages of one column of a row group, and charges each before it is decompressed.

use std::io::{self, Read};
use std::ops::Range;
use std::sync::{Arc, Mutex};

use bytes::{Buf, Bytes};
use dupmill_common::error::Error;
use dupmill_common::files::ReadAt;
use dupmill_common::threads::lock;
use parquet::basic::{Compression, Encoding};
use parquet::column::page::{Page, PageMetadata, PageReader};
use parquet::errors::{ParquetError, Result};
use parquet::file::metadata::ColumnChunkMetaData;
use parquet::file::reader::{ChunkReader, Length};
use parquet::file::serialized_reader::SerializedPageReader;

use super::hybrid::split_varint;
use super::list_lengths::ListLengths;
use super::room::{Charge, Ledger};

/// The most that a decoded value takes beside its bytes.
pub(super) const VALUE_BYTES: usize = 32;
/// What a slot takes in a batch, whose vectors grow by doubling.
pub(super) const SLOT_BYTES: usize = 2 * (VALUE_BYTES + 2 * size_of::<i16>());
/// A page's header starts with its type and its decompressed size, in no more than this.
const HEADER_START_BYTES: usize = 8;

/// Where a column's bytes come from, and how.
#[derive(Clone)]
pub(super) struct Source {
    pub file: Arc<dyn ReadAt>,
    /// The least that is read at once.
    pub window_bytes: usize,
    pub ledger: Arc<Ledger>,
}

/// The pages of a column.
pub(super) struct Pages {
    pages: SerializedPageReader<Chunk>,
    chunk: Chunk,
    /// For the decoded dictionary.
    dictionary: Option<Charge>,
    /// Only a column of lists has lengths.
    lists: Option<ListLengths>,
    /// For what decoding takes beyond the pages, as the worst page so far showed it, and its amount.
    decoding: (Option<Charge>, usize),
}

impl Pages {
    pub fn new(source: Source, metadata: &ColumnChunkMetaData, rows: usize) -> Result<Self> {
        let (start, length) = metadata.byte_range();
        let is_compressed = metadata.compression() != Compression::UNCOMPRESSED;
        let (range, state) = (start..start + length, Arc::default());
        let chunk = Chunk { source, range, is_compressed, state };
        let pages = SerializedPageReader::new(Arc::new(chunk.clone()), metadata, rows, None)?;
        let max_repetition = metadata.column_descr().max_rep_level();
        let lists = (max_repetition > 0).then(|| ListLengths::new(max_repetition));
        Ok(Self { pages, chunk, dictionary: None, lists, decoding: (None, 0) })
    }

    /// Charges for a dictionary, for the longest row of lists, and for values that are put together from their differences.
    fn charge_decoding(&mut self, page: &Page) -> io::Result<()> {
        let (values, page_bytes) = (page.num_values() as usize, page.buffer().len());
        if page.is_dictionary_page() {
            self.dictionary = Some(self.chunk.source.ledger.charge(values * VALUE_BYTES)?);
        }
        self.lists.iter_mut().for_each(|lists| lists.add(page));
        let slots = self.lists.as_ref().map_or(0, |lists| lists.longest_slots);
        let bytes = slots * SLOT_BYTES
            + match page.encoding() {
                Encoding::DELTA_LENGTH_BYTE_ARRAY => values * size_of::<i32>(),
                // No value is longer than its page, and the decoder keeps the last one.
                Encoding::DELTA_BYTE_ARRAY => 2 * (values * size_of::<i32>() + page_bytes),
                _ => 0,
            };
        if bytes > self.decoding.1 {
            self.decoding = (None, 0);
            self.decoding = (Some(self.chunk.source.ledger.charge(bytes)?), bytes);
        }
        Ok(())
    }
}

impl PageReader for Pages {
    fn get_next_page(&mut self) -> Result<Option<Page>> {
        let Some(mut page) = self.pages.get_next_page()? else { return Ok(None) };
        self.charge_decoding(&page)?;
        let (Page::DataPage { buf, .. }
        | Page::DataPageV2 { buf, .. }
        | Page::DictionaryPage { buf, .. }) = &mut page;
        if let Some(charge) = lock(&self.chunk.state).page_charge.take() {
            *buf = Bytes::from_owner(Charged { bytes: std::mem::take(buf), _charge: charge });
        }
        Ok(Some(page))
    }

    fn peek_next_page(&mut self) -> Result<Option<PageMetadata>> {
        self.pages.peek_next_page()
    }

    fn skip_next_page(&mut self) -> Result<()> {
        self.pages.skip_next_page()
    }
}

impl Iterator for Pages {
    type Item = Result<Page>;

    fn next(&mut self) -> Option<Self::Item> {
        self.get_next_page().transpose()
    }
}

/// Bytes that are paid for as long as any value points into them.
struct Charged<B> {
    bytes: B,
    _charge: Charge,
}

impl<B: AsRef<[u8]>> AsRef<[u8]> for Charged<B> {
    fn as_ref(&self) -> &[u8] {
        self.bytes.as_ref()
    }
}

/// A column as it is stored.
#[derive(Clone)]
struct Chunk {
    source: Source,
    range: Range<u64>,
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
    /// Its bytes from `start` on: `wanted` or more, if it has so many.
    fn bytes_from(&self, start: u64, wanted: usize) -> io::Result<Bytes> {
        let (Source { file, window_bytes, ledger }, mut state) = (&self.source, lock(&self.state));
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
    type T = Header;

    /// The library reads nothing but headers in this way.
    fn get_read(&self, start: u64) -> Result<Header> {
        Ok(Header { chunk: self.clone(), next: start, unread: None })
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

/// The bytes from the start of a page's header on.
struct Header {
    chunk: Chunk,
    /// Where the bytes after the `unread` ones start.
    next: u64,
    /// `None` before the first read, which may never come.
    unread: Option<Bytes>,
}

impl Read for Header {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.unread.as_ref().is_none_or(Bytes::is_empty) {
            let bytes = self.chunk.bytes_from(self.next, HEADER_START_BYTES)?;
            if self.unread.is_none() {
                let unfit = || io::Error::other("a page's header makes no sense");
                lock(&self.chunk.state).page_bytes =
                    decompressed_bytes(&bytes).ok_or_else(unfit)?;
            }
            self.next += bytes.len() as u64;
            self.unread = Some(bytes);
        }
        self.unread.as_mut().expect("it has just been filled").reader().read(buffer)
    }
}

/// The second field of a page's `header`, which the library does not give out. In Thrift's compact
/// form, 0x15 starts the next field if that is an integer, which follows doubled, as a varint.
fn decompressed_bytes(header: &[u8]) -> Option<usize> {
    let [0x15, _page_type, 0x15, varint @ ..] = header else { return None };
    split_varint(varint).map(|(doubled, _)| doubled / 2)
}
