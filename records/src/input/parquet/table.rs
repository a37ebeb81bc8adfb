//! Shows each Parquet file as part of the job's table: with the table's columns, in the table's order.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use dupmill_common::error::{Error, Result};
use parquet::file::FOOTER_SIZE;
use parquet::file::metadata::{ParquetMetaData, ParquetMetaDataReader, ParquetMetaDataWriter};

use super::fields::{Field, NO_COLUMN, Shape, pair_by_name};
use super::guard::guarded;
use super::metadata::is_unnamed_index;
use super::schema::{OutputSchema, SchemaBuilder};
use super::{ParquetFile, RowGroup};
use crate::context::IoContext;
use crate::input::Dataset;
use crate::input::added_columns::AddedValue;
use crate::input::set::Table;
use crate::key::KeySpec;

impl OutputSchema {
    /// As a job stores it: the footer of a file without rows, in Base64.
    pub(super) fn encode(&self, title: &str) -> Result<String> {
        let (metadata, mut footer) = (ParquetMetaData::new(self.0.clone(), Vec::new()), Vec::new());
        ParquetMetaDataWriter::new(&mut footer, &metadata).finish().map_err(|cause| {
            Error::data(title, format!("its schema cannot be written again ({cause}); print its rows as JSON Lines or CSV"))
        })?;
        Ok(BASE64_STANDARD.encode(&footer[..footer.len() - FOOTER_SIZE]))
    }
}

impl Dataset {
    /// The schema of an output that has the rows of all inputs.
    pub fn output_schema(&self, context: &IoContext) -> Result<OutputSchema> {
        let Some(stored) = &self.files.table.schema else {
            return ParquetFile::open(self.input(0), &self.files, context)
                .map(|first| OutputSchema(first.description().clone()));
        };
        let footer = BASE64_STANDARD.decode(stored).unwrap_or_default();
        let metadata =
            guarded("the job's schema", || ParquetMetaDataReader::decode_metadata(&footer))?;
        Ok(OutputSchema(metadata.file_metadata().clone()))
    }
}

impl RowGroup<'_> {
    /// The schema of the file that mirrors its file. Partitions stay folders there.
    pub fn mirror_schema(&self, with_count: bool, with_location: bool) -> Result<OutputSchema> {
        let input = self.due.dataset.input(self.due.split);
        let builder = SchemaBuilder::new(self.file.description(), input.added_columns());
        let own = builder.finish().map_err(|problem| Error::data(input.title(), problem))?;
        own.with_notes(with_count, with_location, &input.title())
    }
}

impl ParquetFile {
    /// Gives its rows the `added` columns, and the order of the table's `names`. Unless it `is_list`, it has null in each of the table's columns that it lacks.
    pub(super) fn join_table(
        &mut self,
        added: &[(String, AddedValue)],
        is_list: bool,
        names: &[String],
    ) {
        if let Shape::Struct(members) = &mut self.row.shape {
            members.extend(added.iter().map(|(name, value)| Field::added(name, value.clone())));
        }
        let own = self.row.members();
        let places =
            pair_by_name(names.iter().map(|name| &**name), own.iter().map(|member| &*member.name));
        let mut members: Vec<_> = (names.iter().zip(&places))
            .filter(|(_, place)| place.is_some() || !is_list)
            .map(|(name, place)| {
                place.map_or_else(|| Field::added(name, AddedValue::Null), |at| own[at].clone())
            })
            .collect();
        let mut is_placed = vec![false; own.len()];
        places.into_iter().flatten().for_each(|at| is_placed[at] = true);
        members.extend(
            own.iter()
                .zip(is_placed)
                .filter(|(_, is_placed)| !is_placed)
                .map(|(member, _)| member.clone()),
        );
        self.table_row = Field {
            name: String::new(),
            defined: 0,
            columns: self.row.columns.clone(),
            shape: Shape::Struct(members),
        };
    }

    /// The fields of the key of `spec`. One that the file lacks is null.
    pub(super) fn key_fields(&self, spec: &KeySpec, table: &Table) -> Result<Vec<&Field>, String> {
        match spec.parquet_paths() {
            [] if !spec.version.is_current() => {
                Ok(self.row.members().iter().filter(|it| !it.columns.is_empty()).collect())
            }
            [] => {
                let is_index = |field: &Field| {
                    is_unnamed_index(&field.name)
                        || table.indexes.contains(&field.name)
                        || (matches!(field.shape, Shape::Added(AddedValue::Counter { .. }))
                            && !table.columns.contains(&field.name))
                };
                Ok(self.table_row.members().iter().filter(|member| !is_index(member)).collect())
            }
            paths => {
                paths.iter().map(|path| Ok(self.row.find(path)?.unwrap_or(&NO_COLUMN))).collect()
            }
        }
    }
}
