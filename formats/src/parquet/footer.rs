//! The footer of a Parquet file whose row groups were encoded elsewhere.

use dupmill_common::error::{Error, Result};
use parquet::basic::Type;
use parquet::errors::ParquetError;
use parquet::file::FOOTER_SIZE;
use parquet::file::metadata::{
    FileMetaData, ParquetMetaData, ParquetMetaDataReader, ParquetMetaDataWriter, RowGroupMetaData,
};
use parquet::file::properties::DEFAULT_CREATED_BY;

use super::schema::OutputSchema;
use crate::input::FileKind;
use crate::print::{FooterPart, FooterWriter};

/// Gathers an [`OutputSchema`], and the [`RowGroupMetaData`] of each row group right after its bytes.
#[derive(Default)]
pub struct Footer {
    model: Option<FileMetaData>,
    row_groups: Vec<RowGroupMetaData>,
    /// The length of the row groups.
    bytes: i64,
}

impl FooterWriter for Footer {
    fn add(&mut self, part: FooterPart) -> Result<()> {
        match part {
            FooterPart::Own(part) if let Some(OutputSchema(model)) = part.downcast_ref() => {
                self.model = Some(model.clone())
            }
            FooterPart::Own(part) => {
                let group = part.downcast_ref().expect("there is no other part");
                self.add_row_group(group).map_err(failed)?
            }
            FooterPart::Joined(footer) => {
                let footer = &footer[..footer.len().saturating_sub(FOOTER_SIZE)];
                let joined = ParquetMetaDataReader::decode_metadata(footer).map_err(failed)?;
                self.model = Some(joined.file_metadata().clone());
                for group in joined.row_groups() {
                    self.add_row_group(group).map_err(failed)?;
                }
            }
        }
        Ok(())
    }

    fn finish(self: Box<Self>) -> Result<Vec<u8>> {
        let model = self.model.expect("every Parquet output is given a schema");
        // Spark and Hive shift INT96 times by hours, or not, depending on which program wrote them.
        let has_int96 = model
            .schema_descr()
            .columns()
            .iter()
            .any(|column| column.physical_type() == Type::INT96);
        let created_by = if has_int96 { model.created_by() } else { Some(DEFAULT_CREATED_BY) };
        let description = FileMetaData::new(
            model.version(),
            self.row_groups.iter().map(RowGroupMetaData::num_rows).sum(),
            created_by.map(String::from),
            model.key_value_metadata().cloned(),
            model.schema_descr_ptr(),
            None,
        );
        let (metadata, mut footer) =
            (ParquetMetaData::new(description, self.row_groups), Vec::new());
        ParquetMetaDataWriter::new(&mut footer, &metadata).finish().map_err(failed)?;
        declare_type_order(&mut footer, model.schema_descr().num_columns()).map(|()| footer)
    }
}

impl Footer {
    /// Moves the offsets of `group` to where it lies now.
    fn add_row_group(&mut self, group: &RowGroupMetaData) -> Result<(), ParquetError> {
        let start = FileKind::Parquet.magic().len() as i64 + self.bytes;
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
}

/// Gives each of this many `columns` the order `TYPE_ORDER`. The library has no setting for that, and gives floats
/// and INT96 newer orders, with which Polars up to 1.41 and DataFusion 46 cannot open a file.
///
/// The orders end the `footer`. In Thrift's compact form, each is the header of a union's field and two stops.
fn declare_type_order(footer: &mut [u8], columns: usize) -> Result<()> {
    const TYPE_ORDER: [u8; 3] = [0x1c, 0, 0];
    let end = footer.len() - FOOTER_SIZE - 1;
    for order in footer[end - columns * TYPE_ORDER.len()..end].as_chunks_mut().0 {
        let [0x1c | 0x2c | 0x3c, 0, 0] = order else {
            return Err(failed(ParquetError::General(
                "it does not end with the orders of its columns".into(),
            )));
        };
        *order = TYPE_ORDER;
    }
    Ok(())
}

fn failed(cause: ParquetError) -> Error {
    Error::Other(format!("cannot write the footer of the output: {cause}"))
}
