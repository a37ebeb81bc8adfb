//! Keeps a column's dictionary as it is, since Arrow's readers take it for the categories and their order.
//!
//! The library builds a dictionary from the values in the order in which they come. So it is first
//! given the old dictionary as rows, and the pages of those rows are left out of the file.

use bytes::{Buf, Bytes};
use parquet::basic::PageType;
use parquet::column::page::{CompressedPage, Page, PageReader, PageWriteSpec, PageWriter};
use parquet::column::writer::{ColumnWriter, get_typed_column_writer_mut};
use parquet::data_type::{ByteArray, ByteArrayType};
use parquet::errors::{ParquetError, Result};
use parquet::file::properties::{EnabledStatistics, WriterPropertiesBuilder};

use super::pages::Pages;

/// A page ends after exactly this many rows, if they are written a batch at a time.
const PAGE_ROWS: usize = 16 * BATCH_ROWS;
const BATCH_ROWS: usize = 1024;

/// The dictionary of a column of strings.
pub(super) struct Categories(Vec<ByteArray>);

impl Categories {
    /// The categories that `pages` start with, if there are any.
    pub fn read(mut pages: Pages) -> Result<Option<Self>> {
        let Some(Page::DictionaryPage { mut buf, num_values: count @ 1.., .. }) =
            pages.get_next_page()?
        else {
            return Ok(None);
        };
        let take = |rest: &mut Bytes| {
            let length = rest.try_get_u32_le().ok()? as usize;
            (length <= rest.len()).then(|| rest.split_to(length).into())
        };
        let values = (0..count).map(|_| take(&mut buf)).collect::<Option<_>>();
        values
            .map(|values| Some(Self(values)))
            .ok_or_else(|| ParquetError::EOF("a dictionary is cut short".into()))
    }

    /// What the writer's copy of them takes.
    pub fn memory_bytes(&self) -> usize {
        self.0.iter().map(|value| 2 * value.len() + 4 * size_of::<ByteArray>()).sum()
    }

    /// Statistics would count the rows that are left out.
    pub fn fit(properties: WriterPropertiesBuilder) -> WriterPropertiesBuilder {
        properties
            .set_dictionary_enabled(true)
            .set_dictionary_page_size_limit(i32::MAX as usize)
            .set_data_page_row_count_limit(PAGE_ROWS)
            .set_write_batch_size(BATCH_ROWS)
            .set_statistics_enabled(EnabledStatistics::None)
    }

    /// `pages`, without the pages of [`Self::write`].
    pub fn leave_out<W: PageWriter>(&self, pages: W) -> impl PageWriter + use<W> {
        LaterPages { pages, rows_to_skip: self.rows(), offset: 0 }
    }

    /// Gives them to a new `writer`, over and over until a page ends.
    pub fn write(&self, writer: &mut ColumnWriter) -> Result<()> {
        let writer = get_typed_column_writer_mut::<ByteArrayType>(writer);
        let (mut values, levels) =
            (self.0.iter().cycle().cloned(), [writer.get_descriptor().max_def_level(); BATCH_ROWS]);
        (0..self.rows() / BATCH_ROWS).try_for_each(|_| {
            writer
                .write_batch(&Vec::from_iter(values.by_ref().take(BATCH_ROWS)), Some(&levels), None)
                .map(drop)
        })
    }

    fn rows(&self) -> usize {
        self.0.len().next_multiple_of(PAGE_ROWS)
    }
}

struct LaterPages<W> {
    pages: W,
    rows_to_skip: usize,
    /// Where the next page starts.
    offset: u64,
}

impl<W: PageWriter> PageWriter for LaterPages<W> {
    fn write_page(&mut self, page: CompressedPage) -> Result<PageWriteSpec> {
        if self.rows_to_skip == 0 || page.page_type() == PageType::DICTIONARY_PAGE {
            return self
                .pages
                .write_page(page)
                .inspect(|it| self.offset = it.offset + it.bytes_written);
        }
        self.rows_to_skip = (self.rows_to_skip.checked_sub(page.num_values() as usize))
            .ok_or_else(|| ParquetError::General("a page holds both categories and rows".into()))?;
        Ok(PageWriteSpec { offset: self.offset, ..PageWriteSpec::new() })
    }

    fn close(&mut self) -> Result<()> {
        self.pages.close()
    }
}
