//! The type of one column of an output, and how the types that several files give it become one.

use std::sync::Arc;

use dupmill_keys::excerpt;
use parquet::basic::{LogicalType, Repetition, Type as Physical};
use parquet::errors::Result as ParquetResult;
use parquet::schema::types::{BasicTypeInfo, SchemaDescriptor, Type, TypePtr};
use serde_json::{Value, json};

use super::arrow::{ArrowColumn, ArrowType};
use super::fields::{Field, Shape};
use super::metadata::spark_meanings;
use super::value::Kind;
use crate::input::added_columns::AddedType;

/// A column at the top of a schema.
#[derive(Clone)]
pub(super) struct Column {
    pub stored: TypePtr,
    pub arrow: ArrowColumn,
    /// What the metadata of pandas, and of Spark, says of it.
    pub pandas: Option<Value>,
    pub spark: Option<Value>,
    /// Whether pandas must read its integers with a type that has nulls, and not as floats.
    pub has_gaps: bool,
}

impl Column {
    pub fn added(name: &str, kind: AddedType) -> Self {
        let (physical, logical, in_spark) = match kind {
            AddedType::Integer => (Physical::INT64, None, "long"),
            AddedType::Date => (Physical::INT32, Some(LogicalType::Date), "date"),
            AddedType::Boolean => (Physical::BOOLEAN, None, "boolean"),
            AddedType::Text => (Physical::BYTE_ARRAY, Some(LogicalType::String), "string"),
        };
        let stored =
            Type::primitive_type_builder(name, physical).with_logical_type(logical).build();
        Self {
            stored: stored.expect("the types go together").into(),
            arrow: ArrowColumn::added(name, kind),
            pandas: None,
            spark: Some(json!({"name": name, "type": in_spark, "nullable": true, "metadata": {}})),
            has_gaps: false,
        }
    }

    /// The column that holds the values of both, or else how they differ.
    pub fn merged_with(&self, other: &Self) -> Result<Self, String> {
        let is_alike_in_spark = self.spark_meanings() == other.spark_meanings();
        if self.stored == other.stored && self.arrow.kind == other.arrow.kind && is_alike_in_spark {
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
        if !is_alike_in_spark {
            return Err(
                "has another kind of interval, collation or class in Spark's metadata".into()
            );
        }
        if opaque_types(&self.stored) != opaque_types(&other.stored) {
            return Err("has another CRS, or is a geometry or a variant in only one of them".into());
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
    pub fn kind(&self) -> Option<Kind> {
        if let Shape::Value(kind) = self.tree().0.shape { Some(kind) } else { None }
    }

    /// The column as it must be if some files have no values for it.
    pub fn with_gaps(&self) -> Self {
        Self { has_gaps: true, ..self.nullable() }
    }

    pub fn spark_meanings(&self) -> Vec<&Value> {
        self.spark.iter().flat_map(spark_meanings).collect()
    }

    /// Whether it has gaps, or pandas has been told that it may.
    pub fn needs_gaps(&self) -> bool {
        self.has_gaps || self.pandas_allows_gaps()
    }

    fn pandas_allows_gaps(&self) -> bool {
        let numpy_type = self.pandas.as_ref().and_then(|it| it["numpy_type"].as_str());
        numpy_type.is_some_and(|it| {
            it.starts_with("Int") || it.starts_with("UInt") || it.ends_with("[pyarrow]")
        })
    }

    /// What pandas must be told of it.
    pub fn described_for_pandas(&self) -> Option<Value> {
        let needs_other_type = self.has_gaps && !self.pandas_allows_gaps();
        if needs_other_type { self.clone().typed_for_pandas().pandas } else { self.pandas.clone() }
    }

    /// The column with pandas' type for its values if they are integers.
    pub fn typed_for_pandas(self) -> Self {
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

    /// The column, made able to hold nulls. A bare repeated field, as old writers have, takes a null as an empty list.
    fn nullable(&self) -> Self {
        let mut column = self.clone();
        if self.stored.get_basic_info().repetition() == Repetition::REQUIRED {
            column.stored = Arc::new(optional(&self.stored).expect("only its repetition changes"));
            column.arrow.field.iter_mut().for_each(|field| field.nullable = true);
            column.spark.iter_mut().for_each(|field| field["nullable"] = true.into());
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
    parts_of(field).into_iter().filter(|info| info.has_id()).map(BasicTypeInfo::id).collect()
}

/// The logical types within `field` whose values are compared as bytes, but mean more than that.
fn opaque_types(field: &Type) -> Vec<&LogicalType> {
    let is_opaque = |logical: &&LogicalType| {
        matches!(
            logical,
            LogicalType::Geometry { .. }
                | LogicalType::Geography { .. }
                | LogicalType::Variant { .. }
        )
    };
    parts_of(field)
        .into_iter()
        .filter_map(BasicTypeInfo::logical_type_ref)
        .filter(is_opaque)
        .collect()
}

/// `field` and all fields within it.
fn parts_of(field: &Type) -> Vec<&BasicTypeInfo> {
    let inner = if field.is_group() { field.get_fields() } else { &[] };
    [field.get_basic_info()].into_iter().chain(inner.iter().flat_map(|it| parts_of(it))).collect()
}
