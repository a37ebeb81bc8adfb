//! The schema of an output: the columns of its inputs, matched by name, and any that are added.

use std::sync::Arc;

use dupmill_common::error::Error;
use parquet::basic::{LogicalType, Repetition, Type as Physical};
use parquet::errors::Result as ParquetResult;
use parquet::file::metadata::FileMetaData;
use parquet::schema::types::{SchemaDescriptor, Type, TypePtr};

use serde_json::{Value, json};

use super::arrow::{self, ArrowColumn, ArrowType};
use super::fields::{Field, Shape, pair_by_name};
use super::metadata::{ARROW_SCHEMA, Metadata};
use super::partitions::AddedType;
use super::value::Kind;
use crate::input::added_columns::AddedValue;
use crate::key::excerpt;

/// The schema and metadata that a Parquet output is written with.
#[derive(Clone)]
pub struct OutputSchema(pub(crate) FileMetaData);

/// The columns of `-c` and `--locate`.
pub(super) const COUNT: &str = "count";
pub(super) const LOCATION: &str = "location";

impl OutputSchema {
    /// The same with a last column for each row's count, or its location, or both. `title` names a file that has this schema.
    pub fn with_notes(
        &self,
        with_count: bool,
        with_location: bool,
        title: &str,
    ) -> Result<Self, Error> {
        if !with_count && !with_location {
            return Ok(self.clone());
        }
        let mut builder = SchemaBuilder::new(&self.0, &[]);
        let notes =
            [(with_count, COUNT, AddedType::Integer), (with_location, LOCATION, AddedType::Text)];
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

/// Gathers the columns of one or more files.
pub(super) struct SchemaBuilder {
    first: FileMetaData,
    columns: Vec<Column>,
    metadata: Metadata,
    /// Whether any column differs from those of the first file.
    has_other_columns: bool,
}

/// A column at the top of a schema.
#[derive(Clone)]
struct Column {
    stored: TypePtr,
    arrow: ArrowColumn,
    /// What pandas' metadata says of it.
    pandas: Option<Value>,
    /// Whether pandas must read its integers with a type that has nulls, and not as floats.
    has_gaps: bool,
}

impl SchemaBuilder {
    /// Starts with the columns of one file, and its index if that is among the `added` columns.
    pub fn new(file: &FileMetaData, added: &[(String, AddedValue)]) -> Self {
        let metadata = Metadata::of(file);
        let (stored, in_arrow) = (file.schema().get_fields(), arrow::decode(&metadata));
        let places =
            pair_by_name(stored.iter().map(|it| it.name()), in_arrow.iter().map(|it| &*it.name));
        let mut in_pandas = metadata.pandas_columns();
        let columns = stored.iter().zip(places).map(|(stored, place)| Column {
            stored: stored.clone(),
            arrow: place.map(|at| in_arrow[at].clone()).unwrap_or_default(),
            pandas: in_pandas.remove(stored.name()),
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

    /// What Arrow adds to the type of the column `name`.
    pub fn arrow_type(&self, name: &str) -> Option<&ArrowType> {
        self.columns
            .iter()
            .find(|column| column.stored.name() == name)
            .map(|column| &column.arrow.kind)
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
                Ok(merged) => self.replace(
                    at,
                    Column {
                        has_gaps: merged.has_gaps
                            || self.columns[at].needs_gaps()
                            || theirs.needs_gaps(),
                        ..merged
                    },
                ),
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

    /// Fails if what Arrow says of one column would be lost, since it says nothing of another.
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
            let described = |column: &Column| {
                if column.has_gaps {
                    column.clone().typed_for_pandas().pandas
                } else {
                    column.pandas.clone()
                }
            };
            metadata.set_pandas_columns(columns.iter().filter_map(described).collect());
            metadata.forget_spark_schema();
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
                return Err(format!(
                    "the type of the column {} is in Arrow's metadata, which only some files have",
                    excerpt(column.stored.name().as_bytes())
                ));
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

impl Column {
    fn added(name: &str, kind: AddedType) -> Self {
        let (physical, logical) = match kind {
            AddedType::Integer => (Physical::INT64, None),
            AddedType::Date => (Physical::INT32, Some(LogicalType::Date)),
            AddedType::Text => (Physical::BYTE_ARRAY, Some(LogicalType::String)),
        };
        let stored =
            Type::primitive_type_builder(name, physical).with_logical_type(logical).build();
        Self {
            stored: stored.expect("the types go together").into(),
            arrow: ArrowColumn::added(name, kind),
            pandas: None,
            has_gaps: false,
        }
    }

    /// The column that holds the values of both, or else how they differ.
    fn merged_with(&self, other: &Self) -> Result<Self, String> {
        if self.stored == other.stored && self.arrow.kind == other.arrow.kind {
            return Ok(self.clone());
        }
        if let Some((_, typed)) =
            [(other, self), (self, other)].into_iter().find(|(it, _)| has_only_nulls(&it.stored))
        {
            return Ok(typed.with_gaps());
        }
        let (ours, theirs) = (field_ids(&self.stored), field_ids(&other.stored));
        if ours != theirs && !ours.is_empty() && !theirs.is_empty() {
            return Err("has other field ids".into());
        }
        if self.arrow.kind != other.arrow.kind {
            return Err("has another unit, order, length or meaning in Arrow's metadata".into());
        }
        let ((ours, our_schema), (theirs, their_schema)) = (self.tree(), other.tree());
        let merged = match (self.kind(), other.kind()) {
            _ if ours.signature(&our_schema) == theirs.signature(&their_schema) => self.clone(),
            (
                Some(Kind::Integer { bits, is_signed }),
                Some(Kind::Integer { bits: other_bits, is_signed: other_is_signed }),
            ) => {
                let (wider, wider_is_signed) =
                    if bits >= other_bits { (self, is_signed) } else { (other, other_is_signed) };
                match () {
                    _ if is_signed == other_is_signed || (wider_is_signed && bits != other_bits) => wider.clone(),
                    _ if bits.max(other_bits) < 64 => Self::added(self.stored.name(), AddedType::Integer),
                    _ => return Err("has signed integers in one file, and unsigned ones of 64 bits in the other".into()),
                }
            }
            _ if ours.type_name() == theirs.type_name() => {
                return Err(format!(
                    "has the type `{}` in both, but is stored in another way",
                    ours.type_name()
                ));
            }
            _ => {
                return Err(format!(
                    "has the type {}, and in that file {}",
                    excerpt(theirs.type_name().as_bytes()),
                    excerpt(ours.type_name().as_bytes())
                ));
            }
        };
        Ok(if self.stored.is_optional() || other.stored.is_optional() {
            merged.nullable()
        } else {
            merged
        })
    }

    /// Its tree, as if it could be null, and the schema that has only this column.
    fn tree(&self) -> (Field, SchemaDescriptor) {
        let root = Type::group_type_builder("").with_fields(vec![self.nullable().stored]).build();
        let schema = SchemaDescriptor::new(root.expect("any field makes a schema").into());
        let row = Field::row(&schema);
        (row.members().first().cloned().unwrap_or(row), schema)
    }

    /// What its values mean, unless it is a struct or a list.
    fn kind(&self) -> Option<Kind> {
        if let Shape::Value(kind) = self.tree().0.shape { Some(kind) } else { None }
    }

    /// The same, where some files have no values for it.
    fn with_gaps(&self) -> Self {
        Self { has_gaps: true, ..self.nullable() }
    }

    /// Whether it has gaps, or pandas has been told that it may.
    fn needs_gaps(&self) -> bool {
        let numpy_type = self.pandas.as_ref().and_then(|it| it["numpy_type"].as_str());
        self.has_gaps
            || numpy_type.is_some_and(|it| {
                it.starts_with("Int") || it.starts_with("UInt") || it.ends_with("[pyarrow]")
            })
    }

    /// The same, with pandas' type for its values if they are integers.
    fn typed_for_pandas(self) -> Self {
        let Some(Kind::Integer { bits, is_signed }) =
            self.kind().filter(|_| self.arrow.kind == ArrowType::default())
        else {
            return self;
        };
        let (name, with_nulls) =
            (self.stored.name(), format!("{}Int{bits}", if is_signed { "" } else { "U" }));
        let plain = with_nulls.to_lowercase();
        let numpy_type = if self.has_gaps { &with_nulls } else { &plain };
        let label = self.pandas.as_ref().map_or(name.into(), |it| it["name"].clone());
        let pandas = json!({"name": label, "field_name": name, "pandas_type": plain, "numpy_type": numpy_type, "metadata": null});
        Self { pandas: Some(pandas), ..self }
    }

    /// The same, but able to hold nulls. A bare repeated field, as old writers have, takes a null as an empty list.
    fn nullable(&self) -> Self {
        let mut column = self.clone();
        if self.stored.get_basic_info().repetition() == Repetition::REQUIRED {
            column.stored = Arc::new(optional(&self.stored).expect("only its repetition changes"));
            column.arrow.field.iter_mut().for_each(|field| field.nullable = true);
        }
        column
    }
}

fn optional(field: &Type) -> ParquetResult<Type> {
    let info = field.get_basic_info();
    let (id, logical) = (info.has_id().then(|| info.id()), info.logical_type_ref().cloned());
    match field {
        &Type::PrimitiveType { physical_type, type_length, scale, precision, .. } => {
            Type::primitive_type_builder(info.name(), physical_type)
                .with_converted_type(info.converted_type())
                .with_logical_type(logical)
                .with_length(type_length)
                .with_precision(precision)
                .with_scale(scale)
                .with_id(id)
                .build()
        }
        Type::GroupType { fields, .. } => Type::group_type_builder(info.name())
            .with_repetition(Repetition::OPTIONAL)
            .with_converted_type(info.converted_type())
            .with_logical_type(logical)
            .with_fields(fields.clone())
            .with_id(id)
            .build(),
    }
}

/// Whether it has the type that writers give to a column without any value.
pub(super) fn has_only_nulls(field: &Type) -> bool {
    field.get_basic_info().logical_type_ref() == Some(&LogicalType::Unknown)
}

fn field_ids(field: &Type) -> Vec<i32> {
    let (info, inner) =
        (field.get_basic_info(), if field.is_group() { field.get_fields() } else { &[] });
    info.has_id()
        .then(|| info.id())
        .into_iter()
        .chain(inner.iter().flat_map(|it| field_ids(it)))
        .collect()
}
