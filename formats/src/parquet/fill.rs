//! Writes a column whose values the input does not store in the output's type: nulls, added values, or narrower integers.

use parquet::column::writer::ColumnWriter;
use parquet::data_type::ByteArray;
use parquet::errors::Result as ParquetResult;

use super::value::Stored;

/// Some rows of such a column.
#[derive(Default)]
pub(super) struct FilledBatch {
    /// One level for each row, since a value is in no list.
    definitions: Vec<i16>,
    integers: Vec<i64>,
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
            Some(Stored::Bytes(text)) => {
                let same = self.texts.last().filter(|last| last.data() == text).cloned();
                self.texts.push(same.unwrap_or_else(|| text.into()))
            }
            _ => {}
        }
    }

    /// Empties itself into `writer`, which overlooks any levels that its column lacks.
    pub fn write(&mut self, writer: &mut ColumnWriter) -> ParquetResult<()> {
        let Self { definitions, integers, texts } = std::mem::take(self);
        let repetitions = vec![0; definitions.len()];
        let (definitions, repetitions) = (Some(&definitions[..]), Some(&repetitions[..]));
        let written = match writer {
            ColumnWriter::Int32ColumnWriter(writer) => {
                let narrow: Vec<_> = integers.iter().map(|&number| number as i32).collect();
                writer.write_batch(&narrow, definitions, repetitions)
            }
            ColumnWriter::Int64ColumnWriter(writer) => {
                writer.write_batch(&integers, definitions, repetitions)
            }
            ColumnWriter::ByteArrayColumnWriter(writer) => {
                writer.write_batch(&texts, definitions, repetitions)
            }
            ColumnWriter::BoolColumnWriter(writer) => {
                writer.write_batch(&[], definitions, repetitions)
            }
            ColumnWriter::Int96ColumnWriter(writer) => {
                writer.write_batch(&[], definitions, repetitions)
            }
            ColumnWriter::FloatColumnWriter(writer) => {
                writer.write_batch(&[], definitions, repetitions)
            }
            ColumnWriter::DoubleColumnWriter(writer) => {
                writer.write_batch(&[], definitions, repetitions)
            }
            ColumnWriter::FixedLenByteArrayColumnWriter(writer) => {
                writer.write_batch(&[], definitions, repetitions)
            }
        };
        written.map(drop)
    }
}
