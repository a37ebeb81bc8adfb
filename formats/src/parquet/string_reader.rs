//! Reads a column of strings straight from its pages, a window of rows at a time.
//!
//! The library makes an object of each value, which costs more than counting or copying the value. Here a value is a span
//! of its page or dictionary. Only the usual columns are read so: those in no list, with plain or dictionary pages.

use bytes::Bytes;
use dupmill_common::error::Result;
use dupmill_common::index_list::WINDOW;
use dupmill_keys::Span;
use parquet::basic::{Encoding, Type};
use parquet::column::page::{Page, PageMetadata, PageReader};
use parquet::errors::ParquetError;
use parquet::file::metadata::ColumnChunkMetaData;

use super::chunk::Source;
use super::column::{decoder_bytes, unfit};
use super::group::RowGroup;
use super::guard::guarded;
use super::hybrid::HybridDecoder;
use super::pages::Pages;
use super::room::{Charge, Room};

/// Stands in a window for a row without a value.
pub(super) const NULL: u32 = u32::MAX;

/// Consecutive rows of one page.
#[derive(Clone, Copy)]
pub(super) struct StringWindow<'a> {
    /// The number of the first row among those that are read.
    pub first_row: usize,
    /// For each row, the index of its value in `values`, or [`NULL`].
    pub rows: &'a [u32],
    pub values: &'a [Span],
    pub text: &'a [u8],
    /// Whether `values` are the column's dictionary, and so are the same for other windows.
    pub is_dictionary: bool,
}

impl<'a> StringWindow<'a> {
    /// The value with this `index`, unless that is [`NULL`].
    #[inline(always)]
    pub fn value(&self, index: u32) -> Option<&'a [u8]> {
        self.values.get(index as usize).map(|value| value.of(self.text))
    }
}

/// A column, and the page of it that is being read.
pub(super) struct StringReader<'a> {
    metadata: &'a ColumnChunkMetaData,
    source: Source,
    /// How many of the column's rows come before those that are wanted, how many are wanted, and how many have been given.
    skipped_rows: usize,
    rows: usize,
    read_rows: usize,
    /// `None` before the first page, and while the column is being opened again.
    pages: Option<Pages>,
    read_pages: usize,
    dictionary: (Bytes, Vec<Span>),
    page: Option<DataPage>,
    window_rows: [u32; WINDOW],
    window_values: [Span; WINDOW],
    _decoder: Charge,
}

impl RowGroup<'_> {
    /// Opens the column at `index`, if it is a usual column of strings. There must be rows.
    pub(super) fn strings(
        &self,
        index: usize,
        room: &mut Room,
    ) -> Result<Option<StringReader<'_>>> {
        let metadata = self.metadata().expect("it has rows").column(index);
        let column = metadata.column_descr();
        let is_delta =
            |it| matches!(it, Encoding::DELTA_BYTE_ARRAY | Encoding::DELTA_LENGTH_BYTE_ARRAY);
        let is_flat = column.max_rep_level() == 0 && column.max_def_level() <= 1;
        if column.physical_type() != Type::BYTE_ARRAY
            || !is_flat
            || metadata.encodings().any(is_delta)
        {
            return Ok(None);
        }
        let mut reader = StringReader {
            metadata,
            source: self.source(1, room),
            skipped_rows: self.due.in_group().start,
            rows: self.due.rows(),
            read_rows: 0,
            pages: None,
            read_pages: 0,
            dictionary: Default::default(),
            page: None,
            window_rows: [0; WINDOW],
            window_values: [Span::NONE; WINDOW],
            _decoder: room.charge(decoder_bytes(metadata))?,
        };
        reader.next_page(room)?;
        Ok(reader.page.is_some().then_some(reader))
    }
}

impl StringReader<'_> {
    /// The next rows, if there are any.
    pub fn next_window(&mut self, room: &mut Room) -> Result<Option<StringWindow<'_>>> {
        if self.read_rows == self.rows {
            return Ok(None);
        }
        while self.page.as_ref().is_some_and(|page| page.rows_left == 0) {
            self.next_page(room)?;
        }
        let Self { metadata, source, window_rows, window_values, dictionary, .. } = self;
        let damage = || unfit(&source.ledger.title, metadata);
        let page = self.page.as_mut().ok_or_else(damage)?;
        let first_row = self.read_rows;
        let rows = &mut window_rows[..WINDOW.min(page.rows_left).min(self.rows - first_row)];
        page.read(rows, window_values, dictionary.1.len()).ok_or_else(damage)?;
        self.read_rows += rows.len();
        let (text, values, is_dictionary) = match &page.values {
            Values::Plain { text, .. } => (text, &window_values[..], false),
            Values::Indexes(_) => (&dictionary.0, &dictionary.1[..], true),
        };
        Ok(Some(StringWindow { first_row, rows, values, text, is_dictionary }))
    }

    /// The value with this `index` in the dictionary.
    pub fn dictionary_value(&self, index: usize) -> &[u8] {
        self.dictionary.1[index].of(&self.dictionary.0)
    }

    /// Loads the next data page. There is none afterwards if the column has ended, or if the page is unusual.
    /// If memory is short, it starts again with more.
    fn next_page(&mut self, room: &mut Room) -> Result<()> {
        let (title, wanted_pages) = (self.source.ledger.title.clone(), self.read_pages + 1);
        while self.read_pages < wanted_pages {
            match guarded(&title, || self.load_page()) {
                Ok(()) => self.read_pages += 1,
                Err(error) => {
                    (self.pages, self.dictionary, self.read_pages) = Default::default();
                    if !(room.was_short() && room.widen()?) {
                        return Err(error);
                    }
                }
            }
        }
        Ok(())
    }

    fn load_page(&mut self) -> parquet::errors::Result<()> {
        self.page = None;
        let mut may_be_dictionary = self.pages.is_none();
        let mut unwanted = if self.pages.is_none() { self.skipped_rows } else { 0 };
        let pages = match &mut self.pages {
            Some(pages) => pages,
            closed => closed.insert(Pages::new(self.source.clone(), self.metadata)?),
        };
        let too_short = |what| ParquetError::EOF(format!("a {what} ends too soon"));
        loop {
            if unwanted > 0
                && let Some(PageMetadata { num_levels: Some(rows), .. }) = pages.peek_next_page()?
                && rows <= unwanted
            {
                pages.skip_next_page()?;
                unwanted -= rows;
                continue;
            }
            let page = pages.get_next_page()?;
            if std::mem::take(&mut may_be_dictionary)
                && let Some(Page::DictionaryPage { buf, num_values, .. }) = &page
            {
                let mut values = vec![Span::NONE; *num_values as usize];
                find_values(buf, &mut 0, &mut values).ok_or_else(|| too_short("dictionary"))?;
                self.dictionary = (buf.clone(), values);
                continue;
            }
            let has_levels = self.metadata.column_descr().max_def_level() > 0;
            let Some(mut page) = page.and_then(|page| DataPage::new(page, has_levels)) else {
                return Ok(());
            };
            while let rows @ 1.. = unwanted.min(page.rows_left).min(WINDOW) {
                page.read(
                    &mut [0; WINDOW][..rows],
                    &mut [Span::NONE; WINDOW],
                    self.dictionary.1.len(),
                )
                .ok_or_else(|| too_short("page"))?;
                unwanted -= rows;
            }
            if unwanted == 0 {
                self.page = Some(page);
                return Ok(());
            }
        }
    }
}

struct DataPage {
    rows_left: usize,
    /// How many of the rows left are null, if the page's header says.
    nulls_left: Option<usize>,
    /// 1 for each row that has a value, and 0 for each null. A column that cannot be null has none.
    levels: Option<HybridDecoder>,
    values: Values,
}

enum Values {
    /// The next value's length starts `at` this byte of `text`.
    Plain {
        text: Bytes,
        at: usize,
    },
    Indexes(HybridDecoder),
}

impl DataPage {
    fn new(page: Page, has_levels: bool) -> Option<Self> {
        let bytes = page.buffer();
        let levels = match page {
            Page::DataPage { .. } if !has_levels => 0..0,
            Page::DataPage { def_level_encoding: Encoding::RLE, .. } => {
                4..4 + u32::from_le_bytes(*bytes.first_chunk()?) as usize
            }
            Page::DataPageV2 {
                rep_levels_byte_len: start, def_levels_byte_len: length, ..
            } => start as usize..start as usize + length as usize,
            _ => return None,
        };
        let values = match (page.encoding(), bytes.get(levels.end..)?) {
            (Encoding::PLAIN, _) | (_, []) => Values::Plain { text: bytes.clone(), at: levels.end },
            (Encoding::PLAIN_DICTIONARY | Encoding::RLE_DICTIONARY, &[index_bits, ..]) => {
                Values::Indexes(HybridDecoder::new(bytes.slice(levels.end + 1..), index_bits)?)
            }
            _ => return None,
        };
        let levels = HybridDecoder::new(bytes.slice(levels), 1).filter(|_| has_levels);
        let nulls_left = match page {
            Page::DataPageV2 { num_nulls, .. } => Some(num_nulls as usize),
            _ => None,
        };
        Some(Self { rows_left: page.num_values() as usize, nulls_left, levels, values })
    }

    /// Fills `rows`, and `plain_values` if the page has its own values. Returns `None` if the page is damaged.
    fn read(
        &mut self,
        rows: &mut [u32],
        plain_values: &mut [Span],
        dictionary_values: usize,
    ) -> Option<()> {
        self.rows_left -= rows.len();
        let levels = &mut [1; WINDOW][..rows.len()];
        self.levels.iter_mut().try_for_each(|decoder| decoder.read(levels))?;
        let mut values = levels.iter().sum::<u32>() as usize;
        if let Some(nulls_left) = &mut self.nulls_left {
            // As in the library's reader, a page may have more nulls than its header says, but not fewer.
            *nulls_left = nulls_left.saturating_sub(rows.len() - values);
            if *nulls_left > self.rows_left {
                return None;
            }
        }
        match &mut self.values {
            Values::Plain { text, at } => {
                find_values(text, at, &mut plain_values[..values])?;
                rows.iter_mut().zip(0..).for_each(|(row, index)| *row = index);
            }
            Values::Indexes(decoder) => {
                decoder.read(&mut rows[..values])?;
                let limit = dictionary_values as u32;
                if rows[..values]
                    .iter()
                    .fold(false, |is_beyond, &index| is_beyond | (index >= limit))
                {
                    return None;
                }
            }
        }
        // The indexes are at the start. From the last one down, each moves to its row.
        let mut row = rows.len();
        while row > values {
            row -= 1;
            values -= levels[row] as usize;
            rows[row] = if levels[row] == 1 { rows[values] } else { NULL };
        }
        Some(())
    }
}

/// Finds the `values` that start `at` a byte of `text`, each after its length, and moves past them.
fn find_values(text: &[u8], at: &mut usize, values: &mut [Span]) -> Option<()> {
    let mut end = *at;
    for value in values {
        let start = end + 4;
        end = start + u32::from_le_bytes(*text.get(end..)?.first_chunk()?) as usize;
        *value = Span { start: start as u32, end: end as u32 };
    }
    *at = end;
    (end <= text.len()).then_some(())
}
