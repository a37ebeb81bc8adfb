//! Reads the footer of each Parquet file before a job starts, and refuses the job if they do not fit it.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Mutex;

use dupmill_common::error::{Error, Result};
use dupmill_common::size::{MIB, Size};
use dupmill_common::threads::{lock, map_in_parallel};
use dupmill_keys::{KeyVersion, excerpt};
use parquet::basic::{ConvertedType, Type};

use super::column_types::has_only_nulls;
use super::fields::{Field, InKey, Shape};
use super::file::ParquetFile;
use super::key_types::{FieldTypes, KeyTypes};
use super::metadata::Metadata;
use super::schema::SchemaBuilder;
use super::value::Kind;
use crate::format::{RowUse, Survey};
use crate::input::added_columns::AddedValue;
use crate::input::dataset::MAX_THREADS;
use crate::input::file::Footer;
use crate::input::partitions::Partitions;
use crate::input::set::Table;
use crate::input::{Input, InputSet};
use crate::print::{MARK_FIELDS, already_marked};

/// The most memory that a byte of a footer takes once it is decoded.
const MEMORY_PER_BYTE: usize = 16;

impl InputSet {
    /// Notes each Parquet file's row groups, added columns and type of key, and the table that the inputs make together.
    pub(super) fn survey_footers(&mut self, survey: &Survey) -> Result<()> {
        let (Survey { rules, row_use, observer, .. }, large_footer) = (*survey, Mutex::default());
        let threads = if self.is_remote() { MAX_THREADS } else { 1 };
        let mut key_types =
            KeyTypes::new(self.inputs[0].title(), rules.key.column_paths().is_empty());
        for group in 0..self.groups.len() {
            if !self.groups[group].kind.is_columnar() {
                continue;
            }
            let indexes: Vec<_> =
                (0..self.inputs.len()).filter(|&index| self.inputs[index].group == group).collect();

            let mut table = TableBuilder::default();
            // Only a few schemas are held at a time.
            for indexes in indexes.chunks(4 * threads) {
                let found = map_in_parallel(indexes.len(), threads, |at| {
                    survey.look_at(&self.inputs[indexes[at]], self, &large_footer)
                })?;
                for (&index, Found { mut footer, key, schema, added, absent }) in
                    indexes.iter().zip(found)
                {
                    let input = &self.inputs[index];
                    if group == 0 {
                        table.add(input, schema, &added, absent, row_use)?;
                        footer.key_type = key_types.of_input(input, key);
                    } else {
                        absent.into_values().next().map_or(Ok(()), Err)?;
                        key_types.check_list(input, &key)?;
                    }
                    self.inputs[index].footer = Some(footer.into());
                }
            }
            if group == 0 {
                self.table = table.finish(&self.groups[0].partitions, row_use)?;
                key_types.columns = self.table.key_columns(&rules.key).map_err(Error::Usage)?;
            }
        }
        self.key_types = key_types.count();
        if rules.key.is_whole_record() {
            self.table.key_columns = key_types.columns;
            let names = self.table.key_columns.iter().map(String::as_str);
            self.check_store_lists(&rules.key, names).map_err(Error::Usage)?;
        }
        match key_types.conflict {
            Some(conflict) if !rules.key.version.is_current() => observer.warn(&conflict),
            conflict => self.table.key_type_conflict = conflict,
        }
        Ok(())
    }
}

/// What the footer of one file says.
struct Found {
    footer: Footer,
    key: FieldTypes,
    schema: SchemaBuilder,
    added: Vec<(String, AddedValue)>,
    /// The error for each path of the options that leads to none of its columns.
    absent: BTreeMap<String, Error>,
}

impl Survey<'_> {
    /// `large_footer` is held while a footer is decoded that leaves no room for one on every thread.
    fn look_at(&self, input: &Input, files: &InputSet, large_footer: &Mutex<()>) -> Result<Found> {
        let mut _admission = None;
        let mut file = ParquetFile::read(input, self.storage, &mut |footer_bytes| {
            let needed_bytes = 4 * MEMORY_PER_BYTE * footer_bytes;
            if needed_bytes > self.memory_bytes {
                let need = format!("the footer of {}", input.title());
                return Err(Error::Memory {
                    need,
                    memory: Size::of(needed_bytes.next_multiple_of(MIB)),
                });
            }
            _admission =
                (needed_bytes * MAX_THREADS > self.memory_bytes).then(|| lock(large_footer));
            Ok(())
        })?;
        let refusal = |problem: String| Error::data(input.title(), problem);
        let rows = (0..file.metadata.num_row_groups()).map(|group| file.rows_in(group)).sum();
        let range_index = Metadata::of(file.description()).range_index(rows).map(Box::new);
        file.join_table(input, range_index.as_deref(), files);
        let schema = SchemaBuilder::new(file.description(), &file.added);

        let spec = self.rules.parquet_key_for(input.group);
        let fields = file.key_fields(spec, &files.table).map_err(refusal)?;
        if spec.column_paths().is_empty() && fields.len() > 1 && !self.rules.key.has_fields() {
            return Err(refusal(
                "it has several columns, and the inputs are lines; name one with --list-key".into(),
            ));
        }
        if let Some(field) = fields.last().filter(|_| self.row_use.cuts_text && input.group == 0)
            && let Some(problem) = why_not_cut(&file, &schema, field, spec.version)
        {
            let name = excerpt(field.name.as_bytes());
            return Err(refusal(format!(
                "{name} {problem}; name a stored column of strings with -k"
            )));
        }
        let mut key: FieldTypes = fields
            .iter()
            .map(|field| (field.name.clone(), type_name(&file, &schema, field, spec.version)))
            .collect();
        // Under key rules 1 a row has its file's own columns, so rows are comparable only if those agree.
        if !spec.version.is_current() && spec.column_paths().is_empty() && input.group == 0 {
            let names = Vec::from_iter(fields.iter().map(|field| &*field.name));
            key.push((
                String::new(),
                Some(if names.len() > 1 { names.join(", ") } else { "one column".into() }),
            ));
        }
        let ranked: Vec<_> = spec.of_ranked_fields().collect();
        let mut absent = BTreeMap::new();
        // A list need not have the columns that are ignored.
        let ignored = spec.ignored().iter().filter(|_| input.group == 0);
        for path in ranked.iter().chain([spec]).flat_map(|spec| spec.column_paths()).chain(ignored)
        {
            if file.row.find_key(path).map_err(refusal)?.is_none() {
                absent.insert(path.clone(), refusal(file.row.lack_of(path)));
            }
        }
        for name in MARK_FIELDS.into_iter().filter(|_| input.group == 0 && self.row_use.added.marks)
        {
            if file.row.members().iter().any(|column| column.name.eq_ignore_ascii_case(name)) {
                return Err(refusal(already_marked(name)));
            }
        }
        if input.group == 0 && self.row_use.as_columns {
            let mut own = schema.clone();
            files.groups[0].partitions.columns().for_each(|(name, kind)| own.add(name, kind));
            let own = own.finish().map_err(refusal)?;
            own.with_added_columns(self.row_use.added, &input.title())?.encode(&input.title())?;
        }

        let groups = file.metadata.row_groups().iter();
        let row_groups =
            groups.map(|it| (it.num_rows() as u64, it.compressed_size() as u64)).collect();
        let footer = Footer {
            key_type: 0,
            memory_bytes: file.metadata.memory_size(),
            range_index,
            row_groups,
        };
        Ok(Found { footer, key, schema, added: file.added, absent })
    }
}

/// The name of the type of a `field` of `file`, unless it can match values of any type.
fn type_name(
    file: &ParquetFile,
    schema: &SchemaBuilder,
    field: &Field,
    version: KeyVersion,
) -> Option<String> {
    let stored = file.description().schema_descr();
    if field.in_key != InKey::All {
        return None;
    }
    if let Shape::Added(value) = &field.shape {
        return value.in_row(0).map(|(kind, _)| kind.name());
    }
    if let Shape::Value(_) = field.shape {
        let column = stored.column(field.columns.start);
        if has_only_nulls(column.self_type()) {
            return None;
        }
        if column.physical_type() == Type::INT96 && version.is_current() {
            return Some(Kind::INT96_KEY.name());
        }
    }
    let units = schema.units_of(stored.get_column_root(field.columns.start).name());
    Some([&[field.type_name()], units].concat().join(" "))
}

/// Why `strip` cannot cut `field`.
fn why_not_cut(
    file: &ParquetFile,
    schema: &SchemaBuilder,
    field: &Field,
    version: KeyVersion,
) -> Option<String> {
    if field.in_key != InKey::All {
        return Some("is a list, whose elements cannot be cut".into());
    }
    let type_name = type_name(file, schema, field, version)?;
    let stored = file.description().schema_descr();
    let column = || stored.column(field.columns.start);
    match field.shape {
        Shape::Added(_) => Some("is not stored in the file".into()),
        _ if schema.has_enum(stored.get_column_root(field.columns.start).name()) => {
            Some("is in a column with an enum, where Polars would read a cut text as null".into())
        }
        Shape::Value(Kind::String) => (column().converted_type() == ConvertedType::JSON)
            .then(|| "is a column of JSON, which a cut would break".into()),
        _ => Some(format!("is a column of type {type_name}")),
    }
}

/// Gathers the table that the counted inputs make.
#[derive(Default)]
struct TableBuilder {
    /// The title of the first file, and the columns so far.
    schema: Option<(String, SchemaBuilder)>,
    /// Each column, and whether it is a `RangeIndex` in every file that has it.
    is_index: BTreeMap<String, bool>,
    /// The partitions that some file does not store as a column.
    unstored: BTreeSet<String>,
    /// The errors for the paths that no file has so far.
    absent: BTreeMap<String, Error>,
}

impl TableBuilder {
    fn add(
        &mut self,
        input: &Input,
        schema: SchemaBuilder,
        added: &[(String, AddedValue)],
        absent: BTreeMap<String, Error>,
        row_use: RowUse,
    ) -> Result<()> {
        let is_counter = |value: &AddedValue| matches!(value, AddedValue::Counter { .. });
        for name in schema.names() {
            *self.is_index.entry(name.into()).or_insert(true) &=
                added.iter().any(|(own, value)| own == name && is_counter(value));
        }
        self.unstored.extend(
            added.iter().filter(|(_, value)| !is_counter(value)).map(|(name, _)| name.clone()),
        );
        let Some((first, columns)) = &mut self.schema else {
            (self.schema, self.absent) = (Some((input.title(), schema)), absent);
            return Ok(());
        };
        self.absent.retain(|path, _| absent.contains_key(path));
        match columns.merge(&schema) {
            Err(difference) if row_use.as_one_table => Err(Error::data(
                input.title(),
                format!(
                    "its schema differs from that of {first}, so they cannot be written as one: {difference}; --output-dir with --mirror writes each on its own"
                ),
            )),
            _ => Ok(()),
        }
    }

    fn finish(self, partitions: &Partitions, row_use: RowUse) -> Result<Table> {
        self.absent.into_values().next().map_or(Ok(()), Err)?;
        let (first, mut schema) = self.schema.expect("a job has an input");
        let writes_schema = row_use.as_one_table && row_use.as_columns;
        for (name, kind) in partitions.columns().filter(|(name, _)| self.unstored.contains(*name)) {
            if schema.names().all(|stored| stored != name) {
                schema.add(name, kind);
            } else if writes_schema && !schema.can_hold(name, kind) {
                let problem = format!(
                    "some files store the column {} with another type than its folders have; --output-dir with --mirror writes each on its own",
                    excerpt(name.as_bytes())
                );
                return Err(Error::data(first, problem));
            }
        }
        let columns = schema.names().map(String::from).collect();
        let encoded =
            || schema.finish().map_err(|problem| Error::data(&first, problem))?.encode(&first);
        Ok(Table {
            columns,
            indexes: self
                .is_index
                .into_iter()
                .filter_map(|(name, is_index)| is_index.then_some(name))
                .collect(),
            schema: writes_schema.then(encoded).transpose()?,
            ..Table::default()
        })
    }
}
