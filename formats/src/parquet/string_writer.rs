//! Writes the pages of a column of strings, from the windows that a `StringReader` gives.
//!
//! Rows that had a dictionary get one again. It has only the values that are still used, so no dropped value stays in the file.

use dupmill_common::index_list::IndexList;
use std::collections::BTreeMap;

use dupmill_common::error::Result;
use dupmill_common::size::{KIB, MIB};
use parquet::basic::{Compression, Encoding, PageType, SortOrder, Type, ZstdLevel};
use parquet::column::page::{CompressedPage, Page, PageWriter};
use parquet::errors::{ParquetError, Result as ParquetResult};
use parquet::file::metadata::{ColumnChunkMetaData, PageEncodingStats};
use parquet::schema::types::ColumnDescPtr;

use super::guard::guarded;
use super::hybrid::push_hybrid;
use super::properties::{PAGE_BYTES, PAGE_COPIES};
use super::room::Room;
use super::string_bounds::StringBounds;
use super::string_reader::{NULL, StringReader, StringWindow};

const PAGE_ROWS: usize = 20_000;
/// Once a dictionary is so large, the remaining rows are written plainly.
const MAX_DICTIONARY_BYTES: usize = MIB;

/// No page cuts a value, so a value of over this length needs room of its own.
const LONG_VALUE_BYTES: usize = 16 * KIB;

/// The codecs that are usual for strings. The library does not give out its own.
pub(super) enum Codec {
    None,
    Snappy(Box<snap::raw::Encoder>),
    Zstd(zstd::bulk::Compressor<'static>, ZstdLevel),
}

impl Codec {
    /// `None` if the library must write this `column`, or this `compression`.
    pub fn for_column(column: &ColumnDescPtr, compression: Compression) -> Option<Self> {
        let is_usual = column.physical_type() == Type::BYTE_ARRAY
            && column.sort_order() == SortOrder::UNSIGNED
            && column.max_def_level() <= 1;
        Some(match compression {
            _ if !is_usual => return None,
            Compression::UNCOMPRESSED => Self::None,
            Compression::SNAPPY => Self::Snappy(snap::raw::Encoder::new().into()),
            Compression::ZSTD(level) => {
                Self::Zstd(zstd::bulk::Compressor::new(level.compression_level()).ok()?, level)
            }
            _ => return None,
        })
    }

    fn compression(&self) -> Compression {
        match self {
            Self::None => Compression::UNCOMPRESSED,
            Self::Snappy(_) => Compression::SNAPPY,
            Self::Zstd(_, level) => Compression::ZSTD(*level),
        }
    }

    fn compress(&mut self, page: &[u8]) -> ParquetResult<Vec<u8>> {
        match self {
            Self::None => Ok(page.into()),
            Self::Snappy(encoder) => encoder.compress_vec(page).map_err(ParquetError::from),
            Self::Zstd(encoder, _) => encoder.compress(page).map_err(ParquetError::from),
        }
    }
}

/// A dictionary that is being built, and the rows that wait for it.
#[derive(Default)]
struct Dictionary {
    /// For each value of the input's dictionary, its index in this one, or [`NULL`].
    new_indexes: Vec<u32>,
    text: Vec<u8>,
    values: u32,
    rows: Vec<u32>,
}

/// One column of one row group.
pub(super) struct StringWriter<'a> {
    column: ColumnDescPtr,
    pages: Box<dyn PageWriter + 'a>,
    codec: Codec,
    dictionary: Option<Dictionary>,
    /// The rows of the next page: 1 for each value and 0 for each null, and the encoded values.
    levels: Vec<u32>,
    values: Vec<u8>,
    bounds: StringBounds,
    written: Written,
}

/// What the footer says of the pages that have been written.
#[derive(Default)]
struct Written {
    rows: usize,
    nulls: usize,
    stored_bytes: usize,
    decompressed_bytes: usize,
    dictionary_offset: Option<u64>,
    data_offset: Option<u64>,
    pages: BTreeMap<(PageType, Encoding), i32>,
}

impl<'a> StringWriter<'a> {
    /// `dictionary_rows` is the number of rows to come, if they are to have a dictionary.
    pub fn new(
        column: ColumnDescPtr,
        pages: Box<dyn PageWriter + 'a>,
        codec: Codec,
        dictionary_rows: Option<usize>,
    ) -> Self {
        let dictionary = dictionary_rows
            .map(|rows| Dictionary { rows: Vec::with_capacity(rows), ..Dictionary::default() });
        let (levels, values, bounds, written) = Default::default();
        Self { column, pages, codec, dictionary, levels, values, bounds, written }
    }

    /// Writes the `wanted` rows of `reader`, and calls `hand_on` after each page.
    pub fn copy(
        mut self,
        mut reader: StringReader,
        wanted: impl Fn(usize) -> bool,
        room: &mut Room,
        mut hand_on: impl FnMut() -> Result<()>,
    ) -> Result<ColumnChunkMetaData> {
        let title = &room.ledger.title.clone();
        let mut flush =
            |writer: &mut Self| guarded(title, || writer.flush()).and_then(|()| hand_on());
        while let rows @ 1.. = reader.ready_rows(room)? {
            let window = reader.next_window(rows)?;
            match &mut self.dictionary {
                Some(dictionary) if window.is_dictionary => {
                    dictionary.new_indexes.resize(window.values.len(), NULL)
                }
                Some(_) => flush(&mut self)?,
                None => {}
            }
            if self.dictionary.is_none() && self.copy_plainly(&window, &wanted) {
                if self.is_page_full() {
                    flush(&mut self)?;
                }
                continue;
            }
            for (row, &index) in (window.first_row..).zip(window.rows) {
                if !wanted(row) {
                    continue;
                }
                let bytes = window.value(index).map_or(0, <[u8]>::len);
                let is_long = bytes > LONG_VALUE_BYTES;
                let _long_value = is_long.then(|| room.charge(PAGE_COPIES * bytes)).transpose()?;
                if self.push(&window, index) {
                    flush(&mut self)?;
                }
            }
        }
        guarded(title, || self.close())
    }

    /// Adds the `wanted` rows of `window` quickly, if it is of a plain page and all rows have short values.
    fn copy_plainly(&mut self, window: &StringWindow, wanted: impl Fn(usize) -> bool) -> bool {
        let (StringWindow { first_row, rows, text, .. }, mut kept) = (*window, IndexList::empty());
        if window.is_dictionary || rows.contains(&NULL) {
            return false;
        }
        let values = &window.values[..rows.len()];
        if (values[rows.len() - 1].end - values[0].start) as usize > PAGE_BYTES / 8 {
            return false;
        }
        (0..rows.len()).for_each(|row| kept.push_if(wanted(first_row + row), row));
        self.levels.resize(self.levels.len() + kept.count(), 1);
        for value in kept.iter().map(|row| values[row]) {
            self.bounds.add(value, text);
            // A move of fixed size spares a call, and a branch on the length.
            let (start, end) =
                (value.start as usize - 4, self.values.len() + 4 + value.of(text).len());
            match text[start..].first_chunk::<48>().filter(|it| end - self.values.len() <= it.len())
            {
                Some(with_tail) => self.values.extend_from_slice(with_tail),
                None => self.values.extend_from_slice(&text[start..value.end as usize]),
            }
            self.values.truncate(end);
        }
        true
    }

    fn is_page_full(&self) -> bool {
        self.values.len() >= PAGE_BYTES || self.levels.len() >= PAGE_ROWS
    }

    /// Adds the row of `window` whose value has this `index`. Returns true if [`Self::flush`] is due.
    #[inline(always)]
    fn push(&mut self, window: &StringWindow, index: u32) -> bool {
        let Some(dictionary) = &mut self.dictionary else {
            self.levels.push((index != NULL).into());
            if let Some(&value) = window.values.get(index as usize) {
                self.bounds.add(value, window.text);
                push_value(value.of(window.text), &mut self.values);
            }
            return self.is_page_full();
        };
        let new_index = match dictionary.new_indexes.get_mut(index as usize) {
            None => NULL,
            Some(new_index @ &mut NULL) => {
                let value = window.values[index as usize];
                self.bounds.add(value, window.text);
                push_value(value.of(window.text), &mut dictionary.text);
                *new_index = dictionary.values;
                dictionary.values += 1;
                *new_index
            }
            Some(new_index) => *new_index,
        };
        dictionary.rows.push(new_index);
        dictionary.text.len() >= MAX_DICTIONARY_BYTES
    }

    /// Writes all rows that it holds. That ends the dictionary.
    fn flush(&mut self) -> ParquetResult<()> {
        let Some(Dictionary { text, values, rows, .. }) = self.dictionary.take() else {
            return self.write_data_page(Encoding::PLAIN);
        };
        if values > 0 {
            let (buf, encoding) = (self.codec.compress(&text)?.into(), Encoding::PLAIN);
            let page = Page::DictionaryPage { buf, num_values: values, encoding, is_sorted: false };
            self.write_page(page, text.len())?;
        }
        let index_bits = (values.max(2) - 1).ilog2() as u8 + 1;
        for rows in rows.chunks(PAGE_ROWS) {
            self.levels.extend(rows.iter().map(|&index| u32::from(index != NULL)));
            if values == 0 {
                self.write_data_page(Encoding::PLAIN)?;
                continue;
            }
            let indexes: Vec<_> = rows.iter().copied().filter(|&index| index != NULL).collect();
            self.values.push(index_bits);
            push_hybrid(&indexes, index_bits, &mut self.values);
            self.write_data_page(Encoding::RLE_DICTIONARY)?;
        }
        Ok(())
    }

    fn close(mut self) -> ParquetResult<ColumnChunkMetaData> {
        self.flush()?;
        self.pages.close()?;
        let written = self.written;
        let encodings = written.pages.keys().map(|&(_, encoding)| encoding).chain([Encoding::RLE]);
        let pages = written.pages.iter().map(|(&(page_type, encoding), &count)| {
            PageEncodingStats { page_type, encoding, count }
        });
        ColumnChunkMetaData::builder(self.column)
            .set_compression(self.codec.compression())
            .set_encodings(encodings.collect())
            .set_page_encoding_stats(pages.collect())
            .set_num_values(written.rows as i64)
            .set_total_compressed_size(written.stored_bytes as i64)
            .set_total_uncompressed_size(written.decompressed_bytes as i64)
            .set_dictionary_page_offset(written.dictionary_offset.map(|offset| offset as i64))
            .set_data_page_offset(written.data_offset.unwrap_or(0) as i64)
            .set_statistics(self.bounds.statistics(written.nulls as u64))
            .build()
    }

    fn write_data_page(&mut self, encoding: Encoding) -> ParquetResult<()> {
        let rows = self.levels.len();
        if rows == 0 {
            return Ok(());
        }
        self.written.rows += rows;
        self.written.nulls += rows - self.levels.iter().sum::<u32>() as usize;
        if self.column.max_def_level() > 0 {
            let mut levels = Vec::new();
            push_hybrid(&self.levels, 1, &mut levels);
            let mut prefix = Vec::new();
            push_value(&levels, &mut prefix);
            self.values.splice(..0, prefix);
        }
        let page = Page::DataPage {
            buf: self.codec.compress(&self.values)?.into(),
            num_values: rows as u32,
            encoding,
            def_level_encoding: Encoding::RLE,
            rep_level_encoding: Encoding::RLE,
            statistics: None,
        };
        self.write_page(page, self.values.len())?;
        self.levels.clear();
        self.values.clear();
        self.values.shrink_to(2 * PAGE_BYTES);
        Ok(())
    }

    fn write_page(&mut self, page: Page, decompressed_bytes: usize) -> ParquetResult<()> {
        let (written, is_dictionary) = (&mut self.written, page.is_dictionary_page());
        *written.pages.entry((page.page_type(), page.encoding())).or_default() += 1;
        let page = self.pages.write_page(CompressedPage::new(page, decompressed_bytes))?;
        written.stored_bytes += page.compressed_size;
        written.decompressed_bytes += page.uncompressed_size;
        let offset =
            if is_dictionary { &mut written.dictionary_offset } else { &mut written.data_offset };
        offset.get_or_insert(page.offset);
        Ok(())
    }
}

/// Appends `value` after its length.
#[inline(always)]
fn push_value(value: &[u8], out: &mut Vec<u8>) {
    out.extend((value.len() as u32).to_le_bytes());
    out.extend_from_slice(value);
}
