//! A Parquet file whose footer has been read and checked.

use std::io::{self, Read};
use std::sync::Arc;

use dupmill_common::error::{Error, Result};
use dupmill_common::files::ReadAt;
use dupmill_common::size::KIB;
use dupmill_storage::{Bucket, Location, Stamp, Storage};
use parquet::file::FOOTER_SIZE;
use parquet::file::metadata::{
    ColumnChunkMetaData, FileMetaData, ParquetMetaData, ParquetMetaDataOptions,
    ParquetMetaDataReader, ParquetStatisticsPolicy, RowGroupMetaData,
};

use super::fields::Field;
use super::guard::{damaged, guarded};
use crate::context::IoContext;
use crate::input::added_columns::AddedValue;
use crate::input::{Input, InputSet};

/// Most footers are read with the first request.
const TAIL_BYTES: u64 = 64 * KIB as u64;
/// Writing a row as JSON recurses once for each level.
const MAX_DEPTH: usize = 200;

/// An open file.
pub struct ParquetFile {
    pub(super) bytes: Arc<dyn ReadAt>,
    pub(super) metadata: ParquetMetaData,
    /// Its own columns, and after them any that are added.
    pub(super) row: Field,
    /// The row with the columns of the job's table.
    pub(super) table_row: Field,
    /// The columns that its rows have, though it does not store them.
    pub(super) added: Vec<(String, AddedValue)>,
}

impl ParquetFile {
    /// Opens an `input` that has been surveyed, and must not have changed since.
    pub fn open(input: &Input, files: &InputSet, context: &IoContext) -> Result<Arc<Self>> {
        input.check_unchanged(&context.storage)?;
        let mut file = Self::read(input, &context.storage, &mut |_| Ok(()))?;
        let range_index = input.footer.as_ref().and_then(|footer| footer.range_index.as_deref());
        file.join_table(input, range_index, files);
        Ok(Arc::new(file))
    }

    /// Opens `input`, if `admit` allows a footer of its length.
    pub(super) fn read(
        input: &Input,
        storage: &Storage,
        admit: &mut dyn FnMut(usize) -> Result<()>,
    ) -> Result<Self> {
        let title = &input.title();
        let (Some(bytes), Some(length)) = (open_at(input, storage)?, input.bytes()) else {
            return Err(Error::data(
                title,
                "a job that reads Parquet cannot read a pipe; save it to a file first",
            ));
        };
        let read = |start: u64, end: u64| {
            let mut buffer = vec![0; (end - start) as usize];
            bytes
                .read_exact_at(&mut buffer, start)
                .map_err(Error::io("read", title))
                .map(|()| buffer)
        };
        let tail = read(length.saturating_sub(TAIL_BYTES), length)?;
        let Some((rest, &[a, b, c, d, b'P', b'A', b'R', b'1'])) = tail.split_last_chunk() else {
            if length == 0 || read(0, length.min(4))? == b"PAR1" {
                return Err(damaged(title, "it has no footer"));
            }
            let problem = "it is not Parquet, as the files with it are, and the two do not mix; \
                           leave it out, with --glob if it is in a folder";
            return Err(Error::data(title, problem));
        };
        let (footer_bytes, end) = (u32::from_le_bytes([a, b, c, d]), length - FOOTER_SIZE as u64);
        let start = end.checked_sub(footer_bytes.into());
        let start = start.ok_or_else(|| damaged(title, "its footer is longer than the file"))?;
        admit(footer_bytes as usize)?;
        let footer = match rest.len().checked_sub(footer_bytes as usize) {
            Some(at) => &rest[at..],
            None => &read(start, end)?,
        };

        let options = ParquetMetaDataOptions::new()
            .with_column_stats_policy(ParquetStatisticsPolicy::SkipAll)
            .with_size_stats_policy(ParquetStatisticsPolicy::SkipAll);
        let metadata = guarded(title, || {
            ParquetMetaDataReader::decode_metadata_with_options(footer, Some(&options))
                .and_then(without_false_dictionaries)
        })?;
        if !is_sound(&metadata, start) {
            return Err(damaged(title, "its footer does not fit it"));
        }
        let schema = metadata.file_metadata().schema_descr();
        if schema.columns().iter().any(|column| column.path().parts().len() > MAX_DEPTH) {
            return Err(Error::data(
                title,
                format!("its columns are nested over {MAX_DEPTH} deep"),
            ));
        }
        let row = guarded(title, || Ok(Field::row(schema)))?;
        Ok(Self { bytes, metadata, table_row: row.clone(), row, added: Vec::new() })
    }

    /// Its schema, and what else its footer says of all of it.
    pub(crate) fn description(&self) -> &FileMetaData {
        self.metadata.file_metadata()
    }

    /// How many rows the row group at `index` has, if there is one.
    pub(super) fn rows_in(&self, index: usize) -> u64 {
        self.metadata.row_groups().get(index).map_or(0, |group| group.num_rows() as u64)
    }
}

/// Opens a file or an object for reads at any offset. A pipe gives `None`.
fn open_at(input: &Input, storage: &Storage) -> Result<Option<Arc<dyn ReadAt>>> {
    let (Location::S3 { bucket, key }, Some(stamp)) = (&input.location, &input.stamp) else {
        return input.open_file();
    };
    let (bucket, key, title) = (storage.bucket(bucket)?, key.clone(), input.title());
    Ok(Some(Arc::new(Object { bucket, key, version: stamp.clone(), title })))
}

/// Each read of it is a request.
struct Object {
    bucket: Bucket,
    key: String,
    version: Stamp,
    title: String,
}

impl ReadAt for Object {
    fn read_exact_at(&self, buffer: &mut [u8], offset: u64) -> io::Result<()> {
        let end = offset + buffer.len() as u64;
        self.bucket.reader(&self.key, &self.version, offset..end, end, 0).read_exact(buffer)
    }

    fn place(&self) -> String {
        self.title.clone()
    }
}

/// Some writers give a column that has no dictionary the offset 0 for one.
fn without_false_dictionaries(
    metadata: ParquetMetaData,
) -> parquet::errors::Result<ParquetMetaData> {
    let mut builder = metadata.into_builder();
    let mut groups = builder.take_row_groups();
    for column in groups.iter_mut().flat_map(RowGroupMetaData::columns_mut) {
        if column.dictionary_page_offset() == Some(0) {
            *column = column.clone().into_builder().set_dictionary_page_offset(None).build()?;
        }
    }
    Ok(builder.set_row_groups(groups).build())
}

/// Whether the rows add up, unless the writer left their sum at 0, and all columns lie before `end`.
fn is_sound(metadata: &ParquetMetaData, end: u64) -> bool {
    let is_inside = |column: &ColumnChunkMetaData| {
        let start = column.dictionary_page_offset().unwrap_or(column.data_page_offset());
        let bytes = column.compressed_size();
        start.min(bytes).min(column.uncompressed_size()) >= 0 && start as u64 + bytes as u64 <= end
    };
    let add_rows = |sum: i64, group: &RowGroupMetaData| {
        let is_whole = group.num_rows() >= 0 && group.columns().iter().all(is_inside);
        sum.checked_add(group.num_rows()).filter(|_| is_whole)
    };
    let stated_rows = metadata.file_metadata().num_rows();
    metadata
        .row_groups()
        .iter()
        .try_fold(0, add_rows)
        .is_some_and(|rows| stated_rows == rows || stated_rows == 0)
}
