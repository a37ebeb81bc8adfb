//! The schema of an output: the columns of its inputs, matched by name, and any that are added.

use dupmill_common::error::Error;
use dupmill_keys::{excerpt, pair_by_name};
use parquet::file::metadata::FileMetaData;
use parquet::schema::types::{SchemaDescriptor, Type};

use super::arrow::{self, ArrowColumn, ArrowType};
use super::column_types::Column;
use super::metadata::{ARROW_SCHEMA, Metadata};
use super::value::Kind;
use crate::input::added_columns::{AddedType, AddedValue};
use crate::print::{MARK_FIELDS, NewColumns};

/// The schema and metadata that a Parquet output is written with.
#[derive(Clone)]
pub struct OutputSchema(pub(crate) FileMetaData);

/// The columns of `-c` and `--locate`.
pub(super) const COUNT: &str = "count";
pub(super) const LOCATION: &str = "location";
/// The columns of `mark`.
pub(super) const DUP_GROUP: &str = MARK_FIELDS[0];
pub(super) const DUP_COUNT: &str = MARK_FIELDS[1];
pub(super) const DUP_KEPT: &str = MARK_FIELDS[2];

impl OutputSchema {
    /// The schema with the `new` columns at its end. `title` names a file that has this schema.
    pub fn with_added_columns(&self, new: NewColumns, title: &str) -> Result<Self, Error> {
        if new == NewColumns::default() {
            return Ok(self.clone());
        }
        let mut builder = SchemaBuilder::new(&self.0, &[]);
        let notes = [
            (new.count, COUNT, AddedType::Integer),
            (new.location, LOCATION, AddedType::Text),
            (new.marks, DUP_GROUP, AddedType::Integer),
            (new.marks, DUP_COUNT, AddedType::Integer),
            (new.marks, DUP_KEPT, AddedType::Boolean),
        ];
        for (_, name, kind) in notes.into_iter().filter(|(is_wanted, ..)| *is_wanted) {
            if builder.names().any(|own| own.eq_ignore_ascii_case(name)) {
                let problem = format!(
                    "it has a column `{name}` already; print to standard output, where the added columns go in front"
                );
                return Err(Error::data(title, problem));
            }
            builder.add(name, kind);
        }
        builder.finish().map_err(|problem| Error::data(title, problem))
    }

    /// The names of the columns that Arrow reads as dictionaries.
    pub(super) fn categorical_columns(&self) -> Vec<String> {
        let columns = arrow::decode(&Metadata::of(&self.0)).into_iter();
        columns
            .filter(|it| it.field.as_ref().is_some_and(|field| field.dictionary.is_some()))
            .map(|it| it.name)
            .collect()
    }
}

/// Why `column` cannot be written, if only some files have the metadata of the `tool` that gives it its type.
fn described_by_some(column: &Column, tool: &str) -> String {
    format!(
        "the type of the column {} is in {tool}'s metadata, which only some files have",
        excerpt(column.stored.name().as_bytes())
    )
}

/// Gathers the columns of one or more files.
#[derive(Clone)]
pub(super) struct SchemaBuilder {
    first: FileMetaData,
    columns: Vec<Column>,
    metadata: Metadata,
    /// Whether any column differs from those of the first file.
    has_other_columns: bool,
}

impl SchemaBuilder {
    /// Starts with the columns of one file, and its index if that is among the `added` columns.
    pub fn new(file: &FileMetaData, added: &[(String, AddedValue)]) -> Self {
        let metadata = Metadata::of(file);
        let (stored, in_arrow) = (file.schema().get_fields(), arrow::decode(&metadata));
        let places =
            pair_by_name(stored.iter().map(|it| it.name()), in_arrow.iter().map(|it| &*it.name));
        let (mut in_pandas, mut in_spark) = (metadata.pandas_columns(), metadata.spark_columns());
        let columns = stored.iter().zip(places).map(|(stored, place)| Column {
            stored: stored.clone(),
            arrow: place.map(|at| in_arrow[at].clone()).unwrap_or_default(),
            pandas: in_pandas.remove(stored.name()),
            spark: in_spark.remove(stored.name()),
            has_gaps: false,
        });
        let mut builder = Self {
            first: file.clone(),
            columns: columns.collect(),
            metadata,
            has_other_columns: false,
        };
        for (name, _) in
            added.iter().filter(|(_, value)| matches!(value, AddedValue::Counter { .. }))
        {
            builder.columns.push(Column::added(name, AddedType::Integer).typed_for_pandas());
            builder.has_other_columns = true;
            builder.metadata.store_index(name);
        }
        builder
    }

    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.columns.iter().map(|column| column.stored.name())
    }

    /// The units that Arrow gives to the values in the column `name`.
    pub fn units_of(&self, name: &str) -> &[String] {
        let column = self.columns.iter().find(|column| column.stored.name() == name);
        column.map_or(&[], |column| &column.arrow.kind.units)
    }

    /// Whether the column `name` is, or has, an enum of Polars.
    pub fn has_enum(&self, name: &str) -> bool {
        self.columns.iter().any(|column| column.stored.name() == name && column.arrow.kind.is_enum)
    }

    /// Appends a column.
    pub fn add(&mut self, name: &str, kind: AddedType) {
        self.columns.push(Column::added(name, kind));
        self.metadata.label_columns_as_text();
        self.has_other_columns = true;
    }

    /// Whether the column `name` is stored so that it can take the values of a partition of this `kind`.
    pub fn can_hold(&self, name: &str, kind: AddedType) -> bool {
        let wanted = Column::added(name, kind).kind().map(Kind::name);
        self.columns
            .iter()
            .any(|column| column.stored.name() == name && column.kind().map(Kind::name) == wanted)
    }

    /// Takes in the columns of `other`. If the rows of both cannot be written as one file, it says why, but has all names anyway.
    pub fn merge(&mut self, other: &Self) -> Result<(), String> {
        let mut verdict = self.metadata.merge(&other.metadata);
        let places = pair_by_name(other.names(), self.names());
        let mut is_shared = vec![false; self.columns.len()];
        for (theirs, place) in other.columns.iter().zip(places) {
            let Some(at) = place else {
                self.columns.push(theirs.clone());
                is_shared.push(false);
                self.has_other_columns = true;
                continue;
            };
            is_shared[at] = true;
            match self.columns[at].merged_with(theirs) {
                Ok(mut merged) => {
                    merged.has_gaps |= self.columns[at].needs_gaps() || theirs.needs_gaps();
                    self.replace(at, merged);
                }
                Err(difference) => {
                    verdict = verdict.and(Err(format!(
                        "the column {} {difference}",
                        excerpt(theirs.stored.name().as_bytes())
                    )))
                }
            }
        }
        for at in (0..is_shared.len()).filter(|&at| !is_shared[at]) {
            let column = self.columns[at].with_gaps();
            // Polars 1.30 crashes on a row group without the labels of its enum.
            if column.arrow.kind.is_enum {
                verdict = verdict.and(Err(format!(
                    "only one of them has the enum {}",
                    excerpt(column.stored.name().as_bytes())
                )));
            }
            self.replace(at, column);
        }
        verdict
    }

    fn replace(&mut self, at: usize, column: Column) {
        self.has_other_columns |= column.stored != self.columns[at].stored
            || column.needs_gaps() != self.columns[at].needs_gaps();
        self.columns[at] = column;
    }

    /// Fails if what Arrow or Spark says of one column would be lost, since it says nothing of another.
    pub fn finish(self) -> Result<OutputSchema, String> {
        let Self { first, columns, mut metadata, has_other_columns } = self;
        let mut schema = first.schema_descr_ptr();
        let is_nested = |arrow: &ArrowColumn| {
            arrow.field.as_ref().is_none_or(|field| field.dictionary.is_none())
        };
        if let Some(column) =
            columns.iter().find(|it| it.arrow.kind.is_ordered && is_nested(&it.arrow))
        {
            return Err(format!(
                "the column {} has ordered categories within a struct or list, whose order cannot be kept; print its rows as JSON Lines",
                excerpt(column.stored.name().as_bytes())
            ));
        }
        if has_other_columns {
            metadata.set_pandas_columns(
                columns.iter().filter_map(Column::described_for_pandas).collect(),
            );
            let in_spark: Option<Vec<_>> = columns.iter().map(|it| it.spark.clone()).collect();
            if in_spark.is_none()
                && let Some(column) = columns.iter().find(|it| !it.spark_meanings().is_empty())
            {
                return Err(described_by_some(column, "Spark"));
            }
            metadata.set_spark_columns(in_spark);
            let root = Type::group_type_builder(first.schema().name())
                .with_fields(columns.iter().map(|it| it.stored.clone()).collect());
            schema = SchemaDescriptor::new(root.build().map_err(|error| error.to_string())?.into())
                .into();
        }
        if has_other_columns || first.key_value_metadata().is_some_and(|pairs| *pairs != metadata.0)
        {
            let fields: Option<Vec<_>> =
                columns.iter().map(|column| column.arrow.field.clone()).collect();
            if fields.is_none()
                && let Some(column) =
                    columns.iter().find(|it| it.arrow.kind != ArrowType::default())
            {
                return Err(described_by_some(column, "Arrow"));
            }
            metadata.set(ARROW_SCHEMA, fields.map(|fields| arrow::encode(fields, &metadata)));
        }
        let pairs = Some(metadata.0).filter(|pairs| !pairs.is_empty());
        Ok(OutputSchema(FileMetaData::new(
            first.version(),
            0,
            first.created_by().map(String::from),
            pairs,
            schema,
            None,
        )))
    }
}
