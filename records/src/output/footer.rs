//! The footer of a Parquet file whose row groups were encoded elsewhere.

use std::io::Write;

use dupmill_common::error::{Error, Result};
use parquet::errors::ParquetError;
use parquet::file::FOOTER_SIZE;
use parquet::file::metadata::{
    FileMetaData, ParquetMetaData, ParquetMetaDataReader, ParquetMetaDataWriter, RowGroupMetaData,
};
use parquet::file::properties::DEFAULT_CREATED_BY;

use super::encoder::PARQUET_MAGIC;
use crate::input::{EncodedGroup, ParquetFile};

/// Something that the footer of a Parquet output must say.
#[derive(Clone, Copy)]
pub enum FooterPart<'a> {
    /// The file whose schema and metadata it has.
    Model(&'a ParquetFile),
    /// The row group whose bytes it has just been given.
    RowGroup(&'a EncodedGroup),
    /// The footer of a file, all of whose row groups it has just been given.
    Joined(&'a [u8]),
}

/// Gathers the parts.
#[derive(Default)]
pub(super) struct FooterWriter {
    model: Option<FileMetaData>,
    row_groups: Vec<RowGroupMetaData>,
    /// The length of those.
    bytes: i64,
}

impl FooterWriter {
    pub fn add(&mut self, part: FooterPart) -> Result<()> {
        match part {
            FooterPart::Model(file) => self.model = Some(file.description().clone()),
            FooterPart::RowGroup(EncodedGroup(group)) => {
                self.add_row_group(group).map_err(failed)?
            }
            FooterPart::Joined(footer) => {
                let footer = &footer[..footer.len().saturating_sub(FOOTER_SIZE)];
                let joined = ParquetMetaDataReader::decode_metadata(footer).map_err(failed)?;
                self.model = Some(joined.file_metadata().clone());
                joined
                    .row_groups()
                    .iter()
                    .try_for_each(|it| self.add_row_group(it))
                    .map_err(failed)?;
            }
        }
        Ok(())
    }

    /// Moves the offsets of `group` to where it lies now.
    fn add_row_group(&mut self, group: &RowGroupMetaData) -> Result<(), ParquetError> {
        let start = PARQUET_MAGIC.len() as i64 + self.bytes;
        let shift = start - group.columns().first().map_or(0, |first| first.byte_range().0 as i64);
        let mut moved = group.clone();
        for column in moved.columns_mut() {
            *column = (column.clone().into_builder())
                .set_data_page_offset(column.data_page_offset() + shift)
                .set_dictionary_page_offset(column.dictionary_page_offset().map(|at| at + shift))
                .build()?;
        }
        self.bytes += group.compressed_size();
        let moved =
            moved.into_builder().set_file_offset(start).set_ordinal(self.row_groups.len() as i32);
        self.row_groups.push(moved.build()?);
        Ok(())
    }

    /// Writes the footer. It must have been given a model.
    pub fn finish(self, stream: impl Write) -> Result<()> {
        let model = self.model.expect("every Parquet output is given a schema");
        let description = FileMetaData::new(
            model.version(),
            self.row_groups.iter().map(RowGroupMetaData::num_rows).sum(),
            Some(DEFAULT_CREATED_BY.into()),
            model.key_value_metadata().cloned(),
            model.schema_descr_ptr(),
            None,
        );
        // The library would drop a failure of its last write.
        let (metadata, mut footer) =
            (ParquetMetaData::new(description, self.row_groups), Vec::new());
        ParquetMetaDataWriter::new(&mut footer, &metadata).finish().map_err(failed)?;
        { stream }.write_all(&footer).map_err(Error::io("write", "the output"))
    }
}

fn failed(cause: ParquetError) -> Error {
    Error::Other(format!("cannot write the footer of the output: {cause}"))
}
