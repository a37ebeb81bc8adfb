//! One column of a row group, a row at a time.
//!
//! A row has one or more *slots* in each column. A slot's definition level says how much of the path to
//! its value is there, and its repetition level which list it goes on; 0 starts a row. Only a slot that is
//! fully defined has a value.

use std::any::Any;
use std::ops::Range;

use dupmill_common::error::{Error, Result};
use dupmill_common::size::KIB;
use dupmill_keys::Span;
use parquet::basic::{Compression, Encoding, Type};
use parquet::column::reader::{ColumnReader, ColumnReaderImpl, get_column_reader};
use parquet::column::writer::{ColumnWriter, get_typed_column_writer_mut};
use parquet::data_type::{ByteArray, DataType};
use parquet::errors::Result as ParquetResult;
use parquet::file::metadata::ColumnChunkMetaData;

use super::chunk::Source;
use super::cuts::RowCuts;
use super::guard::{damaged, guarded};
use super::pages::{Pages, SLOT_BYTES, VALUE_BYTES};
use super::room::{Charge, Room};
use super::value::Stored;

/// A batch holds about so much, and no more rows than this.
const BATCH_BYTES: usize = 128 * KIB;
const MAX_BATCH_ROWS: usize = 1024;
const USUAL_PAGE_BYTES: usize = 1024 * KIB;
const ZSTD_DECODER_BYTES: usize = 128 * KIB;

/// A slot of a batch, and the first value from there on.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Cursor {
    pub slot: usize,
    pub value: usize,
}

/// The levels of some slots. Those that can only be 0 are left out.
#[derive(Default)]
pub(super) struct Levels {
    pub definitions: Vec<i16>,
    pub repetitions: Vec<i16>,
}

/// A column, and the batch of its rows that has been decoded.
pub(super) struct Column<'a> {
    metadata: &'a ColumnChunkMetaData,
    source: Source,
    /// The rows that are still to be decoded, and how many make a batch.
    undecoded: Range<usize>,
    batch_rows: usize,
    /// Where a batch ends early, if a row can take far more once it is decoded than the mean row does.
    max_batch_bytes: Option<usize>,
    max_definition: i16,
    /// `None` before the first batch, and while it is being opened again.
    values: Option<Box<dyn Values>>,
    pub levels: Levels,
    slots: usize,
    /// Where the current row starts and ends.
    pub row: Range<Cursor>,
    /// If this is set, each value loses its cuts when its row is reached.
    pub cuts: Option<RowCuts<'a>>,
    _batch: Charge,
}

impl<'a> Column<'a> {
    /// A column of this many `rows`, which is not 0, before the first that is `wanted`. It is one of this many that are read `side_by_side`.
    pub fn new(
        metadata: &'a ColumnChunkMetaData,
        wanted: Range<usize>,
        rows: usize,
        side_by_side: usize,
        source: Source,
        room: &mut Room,
    ) -> Result<Self> {
        let slots_per_row = (metadata.num_values().max(1) as usize).div_ceil(rows);
        let batch_bytes_per_row = slots_per_row.saturating_mul(SLOT_BYTES);
        let row_bytes = batch_bytes_per_row.max(metadata.uncompressed_size() as usize / rows);
        let batch_bytes = BATCH_BYTES.min(room.own_bytes() / 2 / side_by_side);
        let batch_rows = (batch_bytes / row_bytes).clamp(1, MAX_BATCH_ROWS.min(rows));
        let rows_vary = metadata.column_descr().max_rep_level() > 0
            || metadata.encodings().any(|it| it == Encoding::DELTA_BYTE_ARRAY);
        let max_batch_bytes = rows_vary.then_some(batch_bytes);
        Ok(Self {
            metadata,
            source,
            undecoded: wanted,
            batch_rows,
            max_batch_bytes,
            max_definition: metadata.column_descr().max_def_level(),
            values: None,
            levels: Levels::default(),
            slots: 0,
            row: Range::default(),
            cuts: None,
            _batch: room.charge(
                max_batch_bytes.unwrap_or(batch_rows * batch_bytes_per_row)
                    + decoder_bytes(metadata),
            )?,
        })
    }

    /// Moves to the next row, which must be there.
    #[inline]
    pub fn next_row(&mut self, room: &mut Room) -> Result<()> {
        if self.ends_batch() {
            self.refill(room)?;
        }
        let mut end = self.row.end;
        self.row.start = end;
        self.step(&mut end);
        while self.repetition(end) > 0 {
            self.step(&mut end);
        }
        self.row.end = end;
        match self.cuts.as_mut().map(RowCuts::next_row) {
            None | Some([] | [Span { end: 0, .. }]) => Ok(()),
            Some(cuts) => self.cut_value(cuts),
        }
    }

    /// The text of the current row, if the column is of strings and in no list.
    pub fn text(&self) -> Result<&[u8]> {
        match self.value(self.row.start)? {
            Stored::Bytes(text) => Ok(text),
            _ => Err(self.unfit()),
        }
    }

    #[inline(never)]
    fn cut_value(&mut self, cuts: &[Span]) -> Result<()> {
        let text = self.text()?;
        if cuts.last().is_some_and(|last| last.end as usize > text.len()) {
            return Err(self.unfit());
        }
        let kept = Vec::from_iter(Span::around(cuts, text).map(|kept| kept.of(text))).concat();
        self.values.as_mut().expect("it has a batch").replace(self.row.start.value, kept);
        Ok(())
    }

    pub fn is_int96(&self) -> bool {
        self.metadata.column_type() == Type::INT96
    }

    /// Whether the current row is the last of its batch.
    #[inline]
    pub fn ends_batch(&self) -> bool {
        self.row.end.slot >= self.slots
    }

    /// Moves `cursor` past its slot.
    #[inline]
    pub fn step(&self, cursor: &mut Cursor) {
        cursor.value += usize::from(self.definition(*cursor) == self.max_definition);
        cursor.slot += 1;
    }

    #[inline]
    pub fn definition(&self, cursor: Cursor) -> i16 {
        self.levels.definitions.get(cursor.slot).copied().unwrap_or(0)
    }

    #[inline]
    pub fn repetition(&self, cursor: Cursor) -> i16 {
        self.levels.repetitions.get(cursor.slot).copied().unwrap_or(0)
    }

    /// The value at `cursor`, which its levels have promised.
    #[inline]
    pub fn value(&self, cursor: Cursor) -> Result<Stored<'_>> {
        let values = self.values.as_ref().filter(|_| cursor.value < self.row.end.value);
        values.and_then(|values| values.get(cursor.value)).ok_or_else(|| self.unfit())
    }

    /// The length of the current row's values, where that has no small bound.
    #[inline]
    pub fn row_bytes(&self) -> Result<usize> {
        if !matches!(self.metadata.column_type(), Type::BYTE_ARRAY | Type::FIXED_LEN_BYTE_ARRAY) {
            return Ok(0);
        }
        let Range { start, end } = self.row;
        (start.value..end.value)
            .map(|value| self.value(Cursor { value, ..start }).map(Stored::bytes))
            .sum()
    }

    /// Gives `writer` some of the batch's `values`, in rising order, with the `levels` of their rows. That spoils the batch.
    pub fn write(
        &mut self,
        values: &[usize],
        levels: &Levels,
        writer: &mut ColumnWriter,
    ) -> Result<()> {
        let batch = self.values.as_mut().expect("it has a batch");
        guarded(&self.source.ledger.title, || batch.write(values, levels, writer))
    }

    fn unfit(&self) -> Error {
        unfit(&self.source.ledger.title, self.metadata)
    }

    /// Decodes the next batch. If memory is short, it starts again with more, or with smaller batches.
    #[inline(never)]
    fn refill(&mut self, room: &mut Room) -> Result<()> {
        let title = self.source.ledger.title.clone();
        let rows = loop {
            let error = match guarded(&title, || self.decode()) {
                Ok(rows) => break rows,
                Err(error) => error,
            };
            self.values = None;
            if !room.was_short() {
                return Err(error);
            }
            if !room.widen()? {
                if self.batch_rows == 1 {
                    return Err(error);
                }
                self.batch_rows = self.batch_rows.div_ceil(32);
            }
        };
        (self.undecoded.start, self.row) = (self.undecoded.start + rows, Range::default());
        let is_level = |level: &i16| (0..=self.max_definition).contains(level);
        let is_sound =
            self.repetition(self.row.start) == 0 && self.levels.definitions.iter().all(is_level);
        if rows > 0 && is_sound { Ok(()) } else { Err(self.unfit()) }
    }

    /// Returns how many rows it has decoded.
    fn decode(&mut self) -> ParquetResult<usize> {
        let values = match &mut self.values {
            Some(values) => values,
            closed => {
                let pages = Pages::new(self.source.clone(), self.metadata)?;
                let values = closed.insert(open(self.metadata, pages));
                values.skip(self.undecoded.start)?;
                values
            }
        };
        self.levels.definitions.clear();
        self.levels.repetitions.clear();
        let wanted = self.batch_rows.min(self.undecoded.len());
        values.clear();
        let Some(max_bytes) = self.max_batch_bytes else {
            let (rows, slots, _) = values.read(wanted, &mut self.levels)?;
            self.slots = slots;
            return Ok(rows);
        };
        let (mut rows, mut bytes) = (0, 0);
        self.slots = 0;
        while rows < wanted && bytes <= max_bytes {
            let (1, slots, new_values) = values.read(1, &mut self.levels)? else { break };
            bytes += slots * SLOT_BYTES
                + new_values.filter_map(|at| values.get(at)).map(Stored::bytes).sum::<usize>();
            (rows, self.slots) = (rows + 1, self.slots + slots);
        }
        Ok(rows)
    }
}

/// About the most that reading `column` takes, if its pages are of the usual size.
pub(super) fn expected_bytes(column: &ColumnChunkMetaData) -> usize {
    let page_bytes = (column.uncompressed_size() as usize).min(USUAL_PAGE_BYTES);
    let dictionary_values = column
        .dictionary_page_offset()
        .map_or(0, |_| (column.num_values().max(0) as usize).min(page_bytes / 4));
    3 * page_bytes + dictionary_values * VALUE_BYTES + decoder_bytes(column)
}

/// The error for a `column` of the file `title`, whose pages do not give the rows that the footer promises.
pub(super) fn unfit(title: &str, column: &ColumnChunkMetaData) -> Error {
    damaged(title, format!("the column {} does not fit its rows", column.column_path()))
}

pub(super) fn decoder_bytes(column: &ColumnChunkMetaData) -> usize {
    if matches!(column.compression(), Compression::ZSTD(_)) { ZSTD_DECODER_BYTES } else { 4 * KIB }
}

/// A column's reader and a batch of its values, whatever their type.
trait Values {
    fn clear(&mut self);
    /// Adds up to this many `rows` to the batch. Returns their number, the number of their slots, and the indexes of their values.
    fn read(
        &mut self,
        rows: usize,
        levels: &mut Levels,
    ) -> ParquetResult<(usize, usize, Range<usize>)>;
    fn skip(&mut self, rows: usize) -> ParquetResult<usize>;
    fn get(&self, index: usize) -> Option<Stored<'_>>;
    /// Puts `text` in place of a value, if the values are strings.
    fn replace(&mut self, index: usize, text: Vec<u8>);
    fn write(
        &mut self,
        indexes: &[usize],
        levels: &Levels,
        writer: &mut ColumnWriter,
    ) -> ParquetResult<()>;
}

struct Typed<T: DataType, F> {
    reader: ColumnReaderImpl<T>,
    values: Vec<T::T>,
    as_stored: F,
}

fn open(metadata: &ColumnChunkMetaData, pages: Pages) -> Box<dyn Values> {
    fn typed<T: DataType>(
        reader: ColumnReaderImpl<T>,
        as_stored: impl Fn(&T::T) -> Stored<'_> + 'static,
    ) -> Box<dyn Values> {
        Box::new(Typed { reader, values: Vec::new(), as_stored })
    }
    match get_column_reader(metadata.column_descr_ptr(), Box::new(pages)) {
        ColumnReader::BoolColumnReader(reader) => typed(reader, |&it| Stored::Boolean(it)),
        ColumnReader::Int32ColumnReader(reader) => typed(reader, |&it| Stored::Integer(it.into())),
        ColumnReader::Int64ColumnReader(reader) => typed(reader, |&it| Stored::Integer(it.into())),
        ColumnReader::Int96ColumnReader(reader) => typed(reader, Stored::of_int96),
        ColumnReader::FloatColumnReader(reader) => typed(reader, |&it| Stored::Float(it)),
        ColumnReader::DoubleColumnReader(reader) => typed(reader, |&it| Stored::Double(it)),
        ColumnReader::ByteArrayColumnReader(reader) => typed(reader, |it| Stored::Bytes(it.data())),
        ColumnReader::FixedLenByteArrayColumnReader(reader) => {
            typed(reader, |it| Stored::Bytes(it.data()))
        }
    }
}

impl<T: DataType, F: Fn(&T::T) -> Stored<'_>> Values for Typed<T, F> {
    fn read(
        &mut self,
        rows: usize,
        levels: &mut Levels,
    ) -> ParquetResult<(usize, usize, Range<usize>)> {
        let before = self.values.len();
        let Levels { definitions, repetitions } = levels;
        let (rows, _, slots) = self.reader.read_records(
            rows,
            Some(definitions),
            Some(repetitions),
            &mut self.values,
        )?;
        Ok((rows, slots, before..self.values.len()))
    }

    fn clear(&mut self) {
        self.values.clear();
    }

    fn skip(&mut self, rows: usize) -> ParquetResult<usize> {
        self.reader.skip_records(rows)
    }

    fn get(&self, index: usize) -> Option<Stored<'_>> {
        self.values.get(index).map(&self.as_stored)
    }

    fn replace(&mut self, index: usize, text: Vec<u8>) {
        if let Some(value) = (&mut self.values[index] as &mut dyn Any).downcast_mut::<ByteArray>() {
            *value = text.into();
        }
    }

    fn write(
        &mut self,
        indexes: &[usize],
        levels: &Levels,
        writer: &mut ColumnWriter,
    ) -> ParquetResult<()> {
        indexes.iter().enumerate().for_each(|(to, &from)| self.values.swap(to, from));
        let [definitions, repetitions] = [&levels.definitions, &levels.repetitions]
            .map(|levels| Some(&levels[..]).filter(|levels| !levels.is_empty()));
        let values = &self.values[..indexes.len()];
        get_typed_column_writer_mut::<T>(writer)
            .write_batch(values, definitions, repetitions)
            .map(drop)
    }
}
