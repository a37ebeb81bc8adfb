//! Gives the library the pages of one column of a row group, with large pages cut into small ones.

use std::io::{self};
use std::sync::Arc;

use super::chunk::{Charged, Chunk, Source};
use super::large_page::{LargePage, StoredPage};
use super::list_lengths::ListLengths;
use super::page_header::PageHeader;
use super::room::Charge;
use bytes::Bytes;
use parquet::basic::Type;
use parquet::basic::{Compression, Encoding};
use parquet::column::page::{Page, PageMetadata, PageReader};
use parquet::errors::Result;
use parquet::file::metadata::ColumnChunkMetaData;
use parquet::file::serialized_reader::SerializedPageReader;

/// The most that a decoded value takes beside its bytes.
pub(super) const VALUE_BYTES: usize = 32;
/// What a slot takes in a batch, whose vectors grow by doubling.
pub(super) const SLOT_BYTES: usize = 2 * (VALUE_BYTES + 2 * size_of::<i16>());
/// A page is large if it has more than this many pieces.
const LARGE_PAGE_PIECES: usize = 16;

/// The pages of a column.
pub(super) struct Pages {
    pages: SerializedPageReader<Chunk>,
    chunk: Chunk,
    /// Where the next header is, while the column may have large pages that can be split.
    next_header: Option<u64>,
    compression: Compression,
    max_level: u32,
    /// The page that is being given out in pieces.
    large: Option<LargePage>,
    /// For the decoded dictionary.
    dictionary: Option<Charge>,
    /// Only a column of lists has lengths.
    lists: Option<ListLengths>,
    /// For what decoding takes beyond the pages, as the worst page so far showed it, and its amount.
    decoding: (Option<Charge>, usize),
}

impl Pages {
    pub fn new(source: Source, metadata: &ColumnChunkMetaData) -> Result<Self> {
        let (chunk, column) = (Chunk::new(source, metadata), metadata.column_descr());
        // The number of rows matters only with an index of the pages.
        let pages = SerializedPageReader::new(Arc::new(chunk.clone()), metadata, 0, None)?;
        let max_repetition = column.max_rep_level();
        let may_be_split = column.physical_type() == Type::BYTE_ARRAY
            && max_repetition == 0
            && metadata.uncompressed_size() as usize > LARGE_PAGE_PIECES * chunk.source.piece_bytes;
        Ok(Self {
            pages,
            next_header: may_be_split.then_some(chunk.range.start),
            chunk,
            compression: metadata.compression(),
            max_level: column.max_def_level() as u32,
            large: None,
            dictionary: None,
            lists: (max_repetition > 0).then(|| ListLengths::new(max_repetition)),
            decoding: (None, 0),
        })
    }

    /// Passes the page that the library takes next, and returns that page if it is to be split.
    fn pass_header(&mut self) -> io::Result<Option<StoredPage>> {
        while let Some(offset) = self.next_header.take().filter(|&at| at < self.chunk.range.end) {
            let mut bytes = self.chunk.read_from(offset);
            let Some(header) = PageHeader::read(&mut bytes)? else { break };
            self.next_header = Some(bytes.offset() + header.stored_bytes as u64);
            if !header.is_index {
                let Self { compression, max_level, .. } = *self;
                let page = StoredPage {
                    chunk: self.chunk.clone(),
                    start: bytes.offset(),
                    header,
                    compression,
                    max_level,
                };
                let is_large =
                    header.decompressed_bytes > LARGE_PAGE_PIECES * self.chunk.source.piece_bytes;
                return Ok(Some(page).filter(|page| is_large && page.can_be_split()));
            }
        }
        Ok(None)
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
        if self.large.is_none()
            && let Some(page) = self.pass_header()?
        {
            // Looking first has the library pass over any index pages.
            self.pages.peek_next_page()?;
            self.pages.skip_next_page()?;
            self.large = Some(LargePage::new(page));
        }
        if let Some(large) = &mut self.large {
            let piece = large.next_piece()?;
            self.large.take_if(|large| large.has_ended());
            return Ok(Some(piece));
        }
        let Some(mut page) = self.pages.get_next_page()? else { return Ok(None) };
        self.charge_decoding(&page)?;
        let (Page::DataPage { buf, .. }
        | Page::DataPageV2 { buf, .. }
        | Page::DictionaryPage { buf, .. }) = &mut page;
        if let Some(charge) = self.chunk.take_page_charge() {
            *buf = Bytes::from_owner(Charged { bytes: std::mem::take(buf), _charge: charge });
        }
        Ok(Some(page))
    }

    fn peek_next_page(&mut self) -> Result<Option<PageMetadata>> {
        match self.large {
            // A page of unknown size is never skipped.
            Some(_) => Ok(Some(PageMetadata { num_rows: None, num_levels: None, is_dict: false })),
            None => self.pages.peek_next_page(),
        }
    }

    fn skip_next_page(&mut self) -> Result<()> {
        self.pass_header()?;
        self.pages.skip_next_page()
    }
}

impl Iterator for Pages {
    type Item = Result<Page>;

    fn next(&mut self) -> Option<Self::Item> {
        self.get_next_page().transpose()
    }
}
