//! Shows each Parquet file as part of the job's table: with the table's columns, in the table's order.

use std::collections::HashSet;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use dupmill_common::error::{Error, Result};
use dupmill_keys::{KeySpec, pair_by_name};
use parquet::file::FOOTER_SIZE;
use parquet::file::metadata::{ParquetMetaData, ParquetMetaDataReader, ParquetMetaDataWriter};

use super::fields::{Field, NO_COLUMN, Shape};
use super::file::ParquetFile;
use super::group::RowGroup;
use super::guard::guarded;
use super::metadata::is_unnamed_index;
use super::schema::{OutputSchema, SchemaBuilder};
use crate::context::IoContext;
use crate::input::added_columns::AddedValue;
use crate::input::set::Table;
use crate::input::{Dataset, Input, InputSet};
use crate::print::NewColumns;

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
    pub(super) fn output_schema(&self, context: &IoContext) -> Result<OutputSchema> {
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
    pub fn mirror_schema(&self, new: NewColumns) -> Result<OutputSchema> {
        let input = self.due.dataset.input(self.due.split);
        let builder = SchemaBuilder::new(self.file.description(), &self.file.added);
        let own = builder.finish().map_err(|problem| Error::data(input.title(), problem))?;
        own.with_added_columns(new, &input.title())
    }
}

impl ParquetFile {
    /// Gives the rows of this `input` its `range_index` and partitions, and the order of the table's columns.
    /// Unless it is a list, it has null in each of the table's columns that it lacks.
    pub(super) fn join_table(
        &mut self,
        input: &Input,
        range_index: Option<&(String, AddedValue)>,
        files: &InputSet,
    ) {
        let (names, is_list) = (&files.table.columns, input.group > 0);
        let added = range_index
            .cloned()
            .into_iter()
            .chain(files.groups[input.group].partitions.values_of(input));
        self.added = added
            .filter(|(name, _)| self.row.members().iter().all(|it| it.name != *name))
            .collect();
        if let Shape::Struct(members) = &mut self.row.shape {
            members
                .extend(self.added.iter().map(|(name, value)| Field::added(name, value.clone())));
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
        let placed: HashSet<_> = places.into_iter().flatten().collect();
        members.extend((0..own.len()).filter(|at| !placed.contains(at)).map(|at| own[at].clone()));
        let columns = self.row.columns.clone();
        self.table_row = Field { columns, shape: Shape::Struct(members), ..NO_COLUMN.clone() };
    }

    /// The fields of the key of `spec`. One that the file lacks is null.
    pub(super) fn key_fields(&self, spec: &KeySpec, table: &Table) -> Result<Vec<Field>, String> {
        if let paths @ [_, ..] = spec.column_paths() {
            return paths
                .iter()
                .map(|path| Ok(self.row.find_key(path)?.unwrap_or_else(|| NO_COLUMN.clone())))
                .collect();
        }
        let is_current = spec.version.is_current();
        let mut row = if is_current { self.table_row.clone() } else { self.row.clone() };
        spec.ignored().iter().try_for_each(|path| row.remove(path))?;
        spec.ignored().iter().for_each(|path| row.leave_out_of_list(path));
        let is_in_key = |field: &&Field| match field.shape {
            _ if !is_current => !field.columns.is_empty(),
            Shape::Added(AddedValue::Counter { .. }) if !table.columns.contains(&field.name) => {
                false
            }
            _ => !table.is_index(&field.name),
        };
        let fields = Vec::from_iter(row.members().iter().filter(is_in_key));
        let stored_order = spec.column_order().filter(|_| is_current);
        Ok(match stored_order.and_then(|it| it.places_among(fields.iter().map(|it| &*it.name))) {
            Some(order) => order.into_iter().map(|at| fields[at].clone()).collect(),
            None => fields.into_iter().cloned().collect(),
        })
    }
}

impl RowGroup<'_> {
    /// The fields of the key of `spec`. Those of a list's whole rows are the columns of the inputs' key, if the inputs are CSV.
    pub(super) fn key_fields(&self, spec: &KeySpec) -> Result<Vec<Field>> {
        let (dataset, input) = (self.due.dataset, self.due.dataset.input(self.due.split));
        let fields =
            self.file.key_fields(spec, &dataset.files.table).map_err(|_| input.changed())?;
        let inputs = &dataset.rules.key;
        let Some(table) =
            dataset.table().filter(|_| spec.is_whole_record() && inputs.is_whole_record())
        else {
            return Ok(fields);
        };
        let mut ordered = table.clone();
        inputs.join_table(&mut ordered, table);
        let find = |name: &String| {
            self.file.row.find(name)?.cloned().ok_or_else(|| self.file.row.lack_of(name))
        };
        let matched = match &ordered.key_titles()[..] {
            [] if fields.len() == table.key_width() => Ok(fields),
            [] => Err(format!(
                "it has {} columns, and the input has {}",
                fields.len(),
                table.key_width()
            )),
            names => names.iter().map(find).collect(),
        };
        matched.map_err(|problem| {
            Error::data(input.title(), format!("whole rows are compared, but {problem}; choose the columns to compare with -k or --ignore"))
        })
    }
}

impl Table {
    /// Whether the column `name` is pandas' index, and so no part of a whole-row key.
    fn is_index(&self, name: &String) -> bool {
        is_unnamed_index(name) || self.indexes.contains(name)
    }

    /// The columns of a key that is the whole row, less those that `spec` ignores.
    pub(super) fn key_columns(&self, spec: &KeySpec) -> Result<Vec<String>, String> {
        let columns = self.columns.iter().filter(|name| !self.is_index(name));
        let members = columns.map(|name| Field::added(name, AddedValue::Null)).collect();
        let mut row = Field { shape: Shape::Struct(members), ..NO_COLUMN.clone() };
        spec.ignored().iter().try_for_each(|path| row.remove(path))?;
        if row.members().is_empty() && !spec.ignored().is_empty() {
            return Err("--ignore leaves no column for the key".into());
        }
        Ok(row.members().iter().map(|member| member.name.clone()).collect())
    }
}
