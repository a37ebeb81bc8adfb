//! How each column of an output is encoded, and the memory that its writer takes.

use dupmill_common::size::{KIB, MIB};
use parquet::basic::{Compression, Encoding, Type};
use parquet::file::metadata::ColumnChunkMetaData;
use parquet::file::properties::{EnabledStatistics, WriterProperties, WriterPropertiesBuilder};
use parquet::file::statistics::Statistics;
use parquet::schema::types::ColumnDescriptor;

use super::pages::VALUE_BYTES;
use super::room::Room;
use super::value::Kind;

/// Small enough to be encoded and compressed in cache.
pub(super) const PAGE_BYTES: usize = 256 * KIB;
/// A writer holds a page as values, as bytes, compressed, and on its way out.
pub(super) const PAGE_COPIES: usize = 5;
/// The most that a dictionary of 1 MiB takes while it is built.
const DICTIONARY_BYTES: usize = 8 * MIB;
/// Pages wait until their dictionary is written, with up to so much for each value.
pub(super) const WAITING_VALUE_BYTES: usize = 5;
/// The least and greatest value keep their pages in memory, so larger columns of strings go without them.
const MAX_BYTES_WITH_STATISTICS: i64 = 16 * MIB as i64;

/// Under the order that the footer declares, NaN may be no column's least or greatest value.
pub(super) fn without_nan_bounds(
    column: ColumnChunkMetaData,
) -> parquet::errors::Result<ColumnChunkMetaData> {
    let has_nan = match column.statistics() {
        Some(Statistics::Float(it)) => {
            it.min_opt().into_iter().chain(it.max_opt()).any(|it| it.is_nan())
        }
        Some(Statistics::Double(it)) => {
            it.min_opt().into_iter().chain(it.max_opt()).any(|it| it.is_nan())
        }
        _ => false,
    };
    if has_nan { column.into_builder().clear_statistics().build() } else { Ok(column) }
}

/// How to write this many `rows` of an added column, with the codec of a `neighbour`, and the memory that it takes.
pub(super) fn writer_for_added(
    is_constant: bool,
    neighbour: Option<&ColumnChunkMetaData>,
    rows: usize,
) -> (WriterPropertiesBuilder, usize) {
    let codec = neighbour.map_or(Compression::UNCOMPRESSED, ColumnChunkMetaData::compression);
    let properties = common_properties(codec).set_dictionary_enabled(is_constant);
    // Pages wait for their dictionary, but one value takes a few bytes for thousands of rows.
    let page_bytes = if is_constant { PAGE_BYTES.min(KIB + rows) } else { PAGE_BYTES };
    (properties, PAGE_COPIES * page_bytes + codec_bytes(codec, page_bytes) + rows / 64)
}

fn common_properties(codec: Compression) -> WriterPropertiesBuilder {
    WriterProperties::builder()
        .set_compression(codec)
        .set_data_page_size_limit(PAGE_BYTES)
        .set_statistics_enabled(EnabledStatistics::Chunk)
        .set_offset_index_disabled(true)
}

fn codec_bytes(codec: Compression, page_bytes: usize) -> usize {
    match codec {
        Compression::BROTLI(_) => 4 * MIB,
        Compression::GZIP(_) => MIB,
        // Its tables are sized by what it is given.
        Compression::ZSTD(_) => MIB.min(128 * KIB + 16 * page_bytes),
        _ => 64 * KIB,
    }
}

/// How to write the column `new`, which was written as `old` says, and the memory that it takes.
/// `longest_row_bytes` is given for `DELTA_BYTE_ARRAY`, whose encoder holds every value of a page whole, however little the page takes.
pub(super) fn writer_for(
    old: &ColumnChunkMetaData,
    new: &ColumnDescriptor,
    longest_row_bytes: Option<usize>,
    room: &Room,
) -> (WriterPropertiesBuilder, usize) {
    let (bytes, values) = (old.uncompressed_size() as usize, old.num_values().max(0) as usize);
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
    // The order that the footer declares has no rule for INT96, and one for float16 that the library does not follow.
    let has_statistics = match new.physical_type() {
        Type::BYTE_ARRAY => old.uncompressed_size() <= MAX_BYTES_WITH_STATISTICS,
        Type::INT96 => false,
        _ => Kind::of(new) != Kind::Float { bits: 16 },
    };
    let is_compact = |encoding: &Encoding| match encoding {
        Encoding::DELTA_BINARY_PACKED => true,
        Encoding::DELTA_BYTE_ARRAY
        | Encoding::DELTA_LENGTH_BYTE_ARRAY
        | Encoding::BYTE_STREAM_SPLIT => old.column_type() == new.physical_type(),
        _ => false,
    };
    let mut properties = (old.encodings().filter(is_compact))
        .fold(common_properties(old.compression()), WriterPropertiesBuilder::set_encoding)
        .set_dictionary_enabled(has_dictionary);
    if !has_statistics {
        properties = properties.set_statistics_enabled(EnabledStatistics::None);
    }
    // Values that leave their dictionary can take far more than they did.
    let page_bytes = if had_dictionary && !has_dictionary {
        PAGE_BYTES
    } else {
        PAGE_BYTES.min(bytes.saturating_add(values.saturating_mul(16)))
    };
    let mut own_bytes = PAGE_COPIES * page_bytes + codec_bytes(old.compression(), page_bytes);
    if let Some(row_bytes) = longest_row_bytes {
        let rows = (PAGE_BYTES / (row_bytes + VALUE_BYTES)).max(1);
        properties = properties.set_data_page_row_count_limit(rows).set_write_batch_size(rows);
        // A page ends only after a batch, so it may have twice as many rows.
        own_bytes += 2 * PAGE_BYTES;
    }
    (properties, own_bytes + if has_dictionary { dictionary_bytes } else { 0 })
}
