//! Writes some rows of a row group as a new one, a column at a time, each with the codec that it had.

use std::io::{self, Write};
use std::sync::{Arc, Mutex};

use dupmill_common::error::{Error, Result};
use dupmill_common::size::{KIB, MIB};
use dupmill_common::threads::lock;
use parquet::basic::{Compression, Encoding, Type};
use parquet::column::writer::{ColumnWriter, get_column_writer};
use parquet::file::metadata::{ColumnChunkMetaData, RowGroupMetaData};
use parquet::file::properties::{EnabledStatistics, WriterProperties};
use parquet::file::writer::{SerializedPageWriter, TrackedWrite};

use super::column::{Column, Cursor, Levels};
use super::guard::guarded;
use super::room::Room;
use super::{ParquetFile, RowGroup};

/// Small enough to be encoded and compressed in cache.
const PAGE_BYTES: usize = 256 * KIB;
/// A writer holds a page as values, as bytes, compressed, and on its way out.
const PAGE_COPIES: usize = 5;
/// The most that a dictionary of 1 MiB takes while it is built.
const DICTIONARY_BYTES: usize = 8 * MIB;
/// Pages wait until their dictionary is written, with up to so much for each value.
const WAITING_VALUE_BYTES: usize = 5;
/// The least and greatest value keep their pages in memory, so larger columns of strings go without them.
const MAX_BYTES_WITH_STATISTICS: i64 = 16 * MIB as i64;

/// What a footer must say of a row group whose bytes have been written.
#[derive(Debug)]
pub struct EncodedGroup(pub(crate) RowGroupMetaData);

impl EncodedGroup {
    /// How many rows it has.
    pub fn rows(&self) -> u64 {
        self.0.num_rows() as u64
    }
}

impl RowGroup<'_> {
    /// Gives `write` the bytes of a row group that has the rows whose numbers are `wanted`, unless
    /// there are none. It is for a file with the schema of `model`.
    pub fn copy(
        &self,
        room: &mut Room,
        wanted: impl Fn(usize) -> bool,
        model: &ParquetFile,
        mut write: impl FnMut(&[u8]) -> Result<()>,
    ) -> Result<Option<EncodedGroup>> {
        let rows = (0..self.due.rows()).filter(|&number| wanted(number)).count();
        let Some(metadata) = self.metadata().filter(|_| rows > 0) else { return Ok(None) };
        let (schema, title) = (model.description().schema_descr_ptr(), &room.ledger.title.clone());
        let (written, mut columns) = (Mutex::new(Vec::new()), Vec::new());
        let mut stream = TrackedWrite::new(Shared(&written));
        let mut hand_on = || {
            let mut bytes = lock(&written);
            write(&bytes).map(|()| bytes.clear())
        };
        for (index, old) in metadata.columns().iter().enumerate() {
            let (properties, writer_bytes) = writer_for(old, room);
            let _writer = room.charge(writer_bytes)?;
            let mut column = self.column(index, 1, room)?;
            let pages = Box::new(SerializedPageWriter::new(&mut stream));
            let mut writer =
                guarded(title, || Ok(get_column_writer(schema.column(index), properties, pages)))?;
            let mut batch = Batch::default();
            for number in 0..self.due.rows() {
                column.next_row(room)?;
                if wanted(number) {
                    batch.add(&column)?;
                }
                if column.ends_batch() {
                    batch.write(&mut column, &mut writer, room, &mut hand_on)?;
                }
            }
            columns.push(guarded(title, || writer.close())?.metadata);
            stream.flush().map_err(Error::io("write", "a row group"))?;
            hand_on()?;
        }
        let group = RowGroupMetaData::builder(schema)
            .set_num_rows(rows as i64)
            .set_total_byte_size(columns.iter().map(ColumnChunkMetaData::uncompressed_size).sum())
            .set_sorting_columns(metadata.sorting_columns().cloned())
            .set_column_metadata(columns);
        guarded(title, || group.build()).map(|group| Some(EncodedGroup(group)))
    }
}

/// How to write a column that was written as `old` says, and the memory that it takes.
fn writer_for(old: &ColumnChunkMetaData, room: &Room) -> (Arc<WriterProperties>, usize) {
    let (bytes, values) = (old.uncompressed_size() as usize, old.num_values().max(0) as usize);
    let codec_bytes = match old.compression() {
        Compression::BROTLI(_) => 4 * MIB,
        Compression::GZIP(_) | Compression::ZSTD(_) => MIB,
        _ => 64 * KIB,
    };
    // Values in a dictionary keep their pages in memory, so it is for those that were all in one page before.
    let is_index =
        |encoding| matches!(encoding, Encoding::PLAIN_DICTIONARY | Encoding::RLE_DICTIONARY);
    let had_dictionary = match old.page_encoding_stats_mask() {
        Some(encodings) => encodings.encodings().all(is_index),
        None => old.encodings().any(is_index),
    };
    let dictionary_bytes = bytes
        .saturating_mul(8)
        .min(DICTIONARY_BYTES)
        .saturating_add(values.saturating_mul(WAITING_VALUE_BYTES));
    let has_dictionary = had_dictionary && dictionary_bytes <= room.widest_bytes() / 2;
    let has_statistics = old.column_type() != Type::BYTE_ARRAY
        || old.uncompressed_size() <= MAX_BYTES_WITH_STATISTICS;
    let properties = WriterProperties::builder()
        .set_compression(old.compression())
        .set_dictionary_enabled(has_dictionary)
        .set_data_page_size_limit(PAGE_BYTES)
        .set_statistics_enabled(if has_statistics {
            EnabledStatistics::Chunk
        } else {
            EnabledStatistics::None
        })
        .set_offset_index_disabled(true);
    let own_bytes = PAGE_COPIES * PAGE_BYTES + codec_bytes;
    (properties.build().into(), own_bytes + if has_dictionary { dictionary_bytes } else { 0 })
}

/// The wanted rows of a column's batch.
#[derive(Default)]
struct Batch {
    levels: Levels,
    /// The indexes of their values.
    values: Vec<usize>,
    /// The length of the longest row, which no page can cut.
    row_bytes: usize,
}

impl Batch {
    /// Adds the current row of `column`.
    #[inline]
    fn add(&mut self, column: &Column) -> Result<()> {
        let (start, end) = (column.row.start, column.row.end);
        let Levels { definitions, repetitions } = &column.levels;
        self.levels.definitions.extend(definitions.get(start.slot..end.slot).unwrap_or_default());
        self.levels.repetitions.extend(repetitions.get(start.slot..end.slot).unwrap_or_default());
        let mut bytes = 0;
        for value in start.value..end.value {
            self.values.push(value);
            bytes += column.value(Cursor { value, ..start })?.bytes();
        }
        self.row_bytes = self.row_bytes.max(bytes);
        Ok(())
    }

    /// Empties itself into `writer`, whose pages are then handed on.
    fn write(
        &mut self,
        column: &mut Column,
        writer: &mut ColumnWriter,
        room: &mut Room,
        hand_on: impl FnOnce() -> Result<()>,
    ) -> Result<()> {
        let _long_row = room.charge(PAGE_COPIES * std::mem::take(&mut self.row_bytes))?;
        column.write(&self.values, &self.levels, writer)?;
        self.values.clear();
        self.levels.definitions.clear();
        self.levels.repetitions.clear();
        hand_on()
    }
}

/// A buffer that can be emptied while the library holds it.
struct Shared<'a>(&'a Mutex<Vec<u8>>);

impl Write for Shared<'_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        lock(self.0).write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
