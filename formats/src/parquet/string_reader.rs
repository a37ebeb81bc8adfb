//! Reads a column of strings straight from its pages, a window of rows at a time.
//!
//! The library makes an object of each value, which costs more than counting or copying the value. Here a value is a span
//! of its page or dictionary. Only the usual columns are read so: those in no list, with plain or dictionary pages.
//! A column of numbers, dates or times can be read so too, and then gives the text of each value.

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
use super::value::{Kind, Stored};

/// Stands in a window for a row without a value.
pub(super) const NULL: u32 = u32::MAX;

/// The most that the text of a number, date or time takes.
const NUMBER_TEXT_BYTES: usize = 48;

/// How the values of a column are stored, and what they mean, if they are not strings.
#[derive(Clone, Copy)]
struct Numbers {
    stored_as: Type,
    kind: Kind,
}

impl Numbers {
    fn value_bytes(self) -> usize {
        if matches!(self.stored_as, Type::INT32 | Type::FLOAT) { 4 } else { 8 }
    }

    /// Puts the texts of the `values` of `page` in `text`, and has the values point there.
    fn spell(self, page: &[u8], values: &mut [Span], text: &mut Vec<u8>) {
        text.clear();
        for value in values {
            let mut bytes = [0; 8];
            match value.of(page) {
                narrow @ [_, _, _, _] => bytes[..4].copy_from_slice(narrow),
                wide => bytes.copy_from_slice(wide),
            }
            let (bits, start) = (u64::from_le_bytes(bytes), text.len() as u32);
            let stored = match self.stored_as {
                Type::INT32 => Stored::Integer((bits as i32).into()),
                Type::INT64 => Stored::Integer((bits as i64).into()),
                Type::FLOAT => Stored::Float(f32::from_bits(bits as u32)),
                _ => Stored::Double(f64::from_bits(bits)),
            };
            self.kind.push_key_text(stored, text);
            *value = Span { start, end: text.len() as u32 };
        }
    }
}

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
    numbers: Option<Numbers>,
    dictionary: (Bytes, Vec<Span>),
    /// For the text of a dictionary of numbers.
    dictionary_text: Option<Charge>,
    page: Option<DataPage>,
    window_rows: [u32; WINDOW],
    window_values: [Span; WINDOW],
    /// The text of the window's numbers.
    window_text: Vec<u8>,
    _decoder: Charge,
}

impl RowGroup<'_> {
    /// Opens the column at `index`, if it is a usual column of strings, or of the numbers that `kind` says.
    /// It is one of this many that are read `side_by_side`. There must be rows.
    pub(super) fn strings(
        &self,
        index: usize,
        kind: Option<Kind>,
        side_by_side: usize,
        room: &mut Room,
    ) -> Result<Option<StringReader<'_>>> {
        use Encoding::*;
        let metadata = self.metadata().expect("it has rows").column(index);
        let column = metadata.column_descr();
        let numbers = match (column.physical_type(), kind) {
            (Type::BYTE_ARRAY, None | Some(Kind::String | Kind::Binary)) => None,
            (stored_as @ (Type::INT32 | Type::INT64 | Type::FLOAT | Type::DOUBLE), Some(kind)) => {
                Some(Numbers { stored_as, kind })
            }
            _ => return Ok(None),
        };
        let is_unusual = |it| {
            matches!(
                it,
                DELTA_BYTE_ARRAY
                    | DELTA_LENGTH_BYTE_ARRAY
                    | DELTA_BINARY_PACKED
                    | BYTE_STREAM_SPLIT
            )
        };
        if column.max_rep_level() > 0
            || column.max_def_level() > 1
            || metadata.encodings().any(is_unusual)
        {
            return Ok(None);
        }
        let text_bytes = numbers.map_or(0, |_| WINDOW * NUMBER_TEXT_BYTES);
        let mut reader = StringReader {
            metadata,
            source: self.source(side_by_side, room),
            skipped_rows: self.due.in_group().start,
            rows: self.due.rows(),
            read_rows: 0,
            pages: None,
            read_pages: 0,
            numbers,
            dictionary: Default::default(),
            dictionary_text: None,
            page: None,
            window_rows: [0; WINDOW],
            window_values: [Span::NONE; WINDOW],
            window_text: Vec::new(),
            _decoder: room.charge(decoder_bytes(metadata) + text_bytes)?,
        };
        reader.next_page(room)?;
        Ok(reader.page.is_some().then_some(reader))
    }
}

impl StringReader<'_> {
    /// The most rows that the next window can have. 0 at the end.
    pub fn ready_rows(&mut self, room: &mut Room) -> Result<usize> {
        if self.read_rows == self.rows {
            return Ok(0);
        }
        while self.page.as_ref().is_some_and(|page| page.rows_left == 0) {
            self.next_page(room)?;
        }
        let page =
            self.page.as_ref().ok_or_else(|| unfit(&self.source.ledger.title, self.metadata))?;
        Ok(WINDOW.min(page.rows_left).min(self.rows - self.read_rows))
    }

    /// This many further `rows`, which are [ready](Self::ready_rows).
    pub fn next_window(&mut self, rows: usize) -> Result<StringWindow<'_>> {
        let Self { metadata, source, window_rows, window_values, window_text, dictionary, .. } =
            self;
        let page = self.page.as_mut().expect("rows are ready");
        let (first_row, rows) = (self.read_rows, &mut window_rows[..rows]);
        let found = page.read(rows, window_values, dictionary.1.len());
        let found = found.ok_or_else(|| unfit(&source.ledger.title, metadata))?;
        self.read_rows += rows.len();
        let (text, values, is_dictionary) = match (&page.values, self.numbers) {
            (Values::Plain { text, .. }, None) => (&text[..], &window_values[..], false),
            (Values::Plain { text, .. }, Some(numbers)) => {
                numbers.spell(text, &mut window_values[..found], window_text);
                (&window_text[..], &window_values[..], false)
            }
            (Values::Indexes(_), _) => (&dictionary.0[..], &dictionary.1[..], true),
        };
        Ok(StringWindow { first_row, rows, values, text, is_dictionary })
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
                    (self.pages, self.dictionary, self.dictionary_text, self.read_pages) =
                        Default::default();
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
        let value_bytes = self.numbers.map(Numbers::value_bytes);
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
                find_values(buf, &mut 0, value_bytes, &mut values)
                    .ok_or_else(|| too_short("dictionary"))?;
                let mut text = buf.clone();
                if let Some(numbers) = self.numbers {
                    let charge = self.source.ledger.charge(values.len() * NUMBER_TEXT_BYTES);
                    self.dictionary_text = Some(charge.map_err(std::io::Error::from)?);
                    let mut spelled = Vec::new();
                    numbers.spell(buf, &mut values, &mut spelled);
                    text = spelled.into();
                }
                self.dictionary = (text, values);
                continue;
            }
            let has_levels = self.metadata.column_descr().max_def_level() > 0;
            let Some(mut page) = page.and_then(|page| DataPage::new(page, has_levels, value_bytes))
            else {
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
    /// The length of each plain value, unless each follows its length.
    value_bytes: Option<usize>,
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
    fn new(page: Page, has_levels: bool, value_bytes: Option<usize>) -> Option<Self> {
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
        Some(Self {
            rows_left: page.num_values() as usize,
            nulls_left,
            levels,
            values,
            value_bytes,
        })
    }

    /// Fills `rows`, and `plain_values` if the page has its own values. Returns how many rows have a value, or `None` if
    /// the page is damaged.
    fn read(
        &mut self,
        rows: &mut [u32],
        plain_values: &mut [Span],
        dictionary_values: usize,
    ) -> Option<usize> {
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
                find_values(text, at, self.value_bytes, &mut plain_values[..values])?;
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
        let (mut row, all_values) = (rows.len(), values);
        while row > values {
            row -= 1;
            values -= levels[row] as usize;
            rows[row] = if levels[row] == 1 { rows[values] } else { NULL };
        }
        Some(all_values)
    }
}

/// Finds the `values` that start `at` a byte of `text`, and moves past them.
/// Each has `value_bytes`, or else follows its length.
fn find_values(
    text: &[u8],
    at: &mut usize,
    value_bytes: Option<usize>,
    values: &mut [Span],
) -> Option<()> {
    let mut end = *at;
    for value in values {
        let start = if value_bytes.is_some() { end } else { end + 4 };
        end = start
            + match value_bytes {
                Some(bytes) => bytes,
                None => u32::from_le_bytes(*text.get(end..)?.first_chunk()?) as usize,
            };
        *value = Span { start: start as u32, end: end as u32 };
    }
    *at = end;
    (end <= text.len()).then_some(())
}
