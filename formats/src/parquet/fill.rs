//! Writes a column whose values the input does not store in the output's type: nulls, added values, or narrower integers.

use parquet::column::writer::{ColumnWriter, ColumnWriterImpl};
use parquet::data_type::{ByteArray, DataType};
use parquet::errors::Result as ParquetResult;

use super::value::Stored;

/// Some rows of such a column.
#[derive(Default)]
pub(super) struct FilledBatch {
    /// One level for each row, since a value is in no list.
    definitions: Vec<i16>,
    integers: Vec<i64>,
    truths: Vec<bool>,
    texts: Vec<ByteArray>,
}

impl FilledBatch {
    pub fn rows(&self) -> usize {
        self.definitions.len()
    }

    pub fn push(&mut self, value: Option<Stored>) {
        self.definitions.push(value.is_some().into());
        match value {
            Some(Stored::Integer(number)) => self.integers.push(number as i64),
            Some(Stored::Boolean(truth)) => self.truths.push(truth),
            Some(Stored::Bytes(text)) => {
                let same = self.texts.last().filter(|last| last.data() == text).cloned();
                self.texts.push(same.unwrap_or_else(|| text.into()))
            }
            _ => {}
        }
    }

    /// Empties itself into `writer`, which overlooks any levels that its column lacks.
    pub fn write(&mut self, writer: &mut ColumnWriter) -> ParquetResult<()> {
        let batch = std::mem::take(self);
        match writer {
            ColumnWriter::Int32ColumnWriter(writer) => {
                let narrow: Vec<_> = batch.integers.iter().map(|&number| number as i32).collect();
                batch.write_values(&narrow, writer)
            }
            ColumnWriter::Int64ColumnWriter(writer) => batch.write_values(&batch.integers, writer),
            ColumnWriter::ByteArrayColumnWriter(writer) => batch.write_values(&batch.texts, writer),
            ColumnWriter::BoolColumnWriter(writer) => batch.write_values(&batch.truths, writer),
            ColumnWriter::Int96ColumnWriter(writer) => batch.write_values(&[], writer),
            ColumnWriter::FloatColumnWriter(writer) => batch.write_values(&[], writer),
            ColumnWriter::DoubleColumnWriter(writer) => batch.write_values(&[], writer),
            ColumnWriter::FixedLenByteArrayColumnWriter(writer) => batch.write_values(&[], writer),
        }
    }

    fn write_values<T: DataType>(
        &self,
        values: &[T::T],
        writer: &mut ColumnWriterImpl<T>,
    ) -> ParquetResult<()> {
        writer.write_batch(values, Some(&self.definitions), Some(&vec![0; self.rows()])).map(drop)
    }
}
