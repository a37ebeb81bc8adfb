//! What pandas, Spark and GeoParquet say of a file's rows in its key-value metadata.

use std::collections::HashMap;

use parquet::file::metadata::{FileMetaData, KeyValue};
use serde_json::{Value, json};

use crate::input::added_columns::AddedValue;

pub(super) const ARROW_SCHEMA: &str = "ARROW:schema";
const PANDAS: &str = "pandas";
const GEO: &str = "geo";
/// Spark reads only the columns that this names, with the types that it gives them.
const SPARK_SCHEMA: &str = "org.apache.spark.sql.parquet.row.metadata";
/// Spark shifts the dates and times of a file that has one of these, by that file's time zone.
const SPARK_CALENDARS: [&str; 2] =
    ["org.apache.spark.legacyDateTime", "org.apache.spark.legacyINT96"];
const SPARK_ZONE: &str = "org.apache.spark.timeZone";

/// A file's key-value metadata.
#[derive(Clone, Debug, Default, PartialEq)]
pub(super) struct Metadata(pub Vec<KeyValue>);

impl Metadata {
    pub fn of(file: &FileMetaData) -> Self {
        Self(file.key_value_metadata().cloned().unwrap_or_default())
    }
    pub fn get(&self, key: &str) -> Option<&str> {
        self.0
            .iter()
            .find(|pair| pair.key == key)
            .map(|pair| pair.value.as_deref().unwrap_or_default())
    }

    /// Replaces the value of `key`, or removes the key.
    pub fn set(&mut self, key: &str, value: Option<String>) {
        self.0.retain(|pair| pair.key != key);
        self.0.extend(value.map(|value| KeyValue::new(key.into(), value)));
    }

    fn json(&self, key: &str) -> Option<Value> {
        serde_json::from_str(self.get(key)?).ok()
    }

    /// The name and the values of pandas' index, if that is a range with a name. pandas stores no column for a range.
    /// Each shard of one frame has the range of the whole frame, which is true only of a file with as many `rows`.
    pub fn range_index(&self, rows: u64) -> Option<(String, AddedValue)> {
        let pandas = self.json(PANDAS)?;
        let [index] = &pandas["index_columns"].as_array()?[..] else { return None };
        let (start, step) = (index["start"].as_i64()?, index["step"].as_i64()?);
        let span = i128::from(index["stop"].as_i64()?) - i128::from(start);
        let length =
            (span + i128::from(step) - i128::from(step.signum())).checked_div(step.into())?.max(0);
        Some((index["name"].as_str()?.into(), AddedValue::Counter { start, step }))
            .filter(|_| length == rows.into())
    }

    /// Tells pandas that its index is now stored, in the column `name`.
    pub fn store_index(&mut self, name: &str) {
        self.change_pandas(|pandas| pandas["index_columns"] = json!([name]));
    }

    /// What pandas says of each column, by the column's name.
    pub fn pandas_columns(&self) -> HashMap<String, Value> {
        self.columns_by_name(PANDAS, "columns", "field_name")
    }

    pub fn set_pandas_columns(&mut self, columns: Vec<Value>) {
        self.change_pandas(|pandas| pandas["columns"] = columns.into());
    }

    /// Has pandas read the labels of the columns as text, since an added label fits no numbers or tuples.
    pub fn label_columns_as_text(&mut self) {
        self.change_pandas(|pandas| {
            if !matches!(pandas["column_indexes"].as_array().map(Vec::as_slice), Some([level]) if level["pandas_type"] == "unicode") {
                pandas["column_indexes"] = json!([]);
            }
        });
    }

    fn change_pandas(&mut self, change: impl FnOnce(&mut Value)) {
        if let Some(mut pandas) = self.json(PANDAS).filter(Value::is_object) {
            change(&mut pandas);
            self.set(PANDAS, Some(pandas.to_string()));
        }
    }

    /// What Spark says of each column, by the column's name.
    pub fn spark_columns(&self) -> HashMap<String, Value> {
        self.columns_by_name(SPARK_SCHEMA, "fields", "name")
    }

    /// The objects in the array `list` of the JSON at `key`, by their member `name`.
    fn columns_by_name(&self, key: &str, list: &str, name: &str) -> HashMap<String, Value> {
        let columns = self.json(key).and_then(|json| json[list].as_array().cloned());
        let with_name = |column: Value| Some((column[name].as_str()?.into(), column));
        columns.into_iter().flatten().filter_map(with_name).collect()
    }

    /// Without `columns`, Spark goes by the Parquet schema.
    pub fn set_spark_columns(&mut self, columns: Option<Vec<Value>>) {
        self.set(
            SPARK_SCHEMA,
            columns.map(|fields| json!({"type": "struct", "fields": fields}).to_string()),
        );
    }

    /// Makes it true of the rows of `other` too, or says how the two differ.
    pub fn merge(&mut self, other: &Self) -> Result<(), String> {
        for key in SPARK_CALENDARS {
            if self.get(key).map(|_| self.get(SPARK_ZONE))
                != other.get(key).map(|_| other.get(SPARK_ZONE))
            {
                return Err(format!(
                    "Spark wrote their dates and times in different calendars or zones (see `{key}`)"
                ));
            }
        }
        let (mut ours, mut theirs) = (self.json(GEO), other.json(GEO));
        if ours == theirs {
            return Ok(());
        }
        for geo in ours.iter_mut().chain(&mut theirs) {
            let columns = geo.get_mut("columns").and_then(Value::as_object_mut).into_iter();
            for column in columns.flat_map(|it| it.values_mut()).filter_map(Value::as_object_mut) {
                // An empty list of types says that they are not known.
                column.remove("bbox");
                column.insert("geometry_types".into(), json!([]));
            }
        }
        if ours.as_ref().map(|geo| &geo["columns"]) != theirs.as_ref().map(|geo| &geo["columns"]) {
            return Err("their geometries differ in their CRS or their encoding (see `geo`)".into());
        }
        self.set(GEO, ours.map(|geo| geo.to_string()));
        Ok(())
    }
}

/// What a Parquet type cannot say of the values in a `part` of Spark's schema: that they are intervals, have a
/// collation, or belong to a class, as the vectors of MLlib do.
pub(super) fn spark_meanings(part: &Value) -> Vec<&Value> {
    match part {
        Value::String(name) if name.starts_with("interval") => vec![part],
        Value::Array(fields) => fields.iter().flat_map(spark_meanings).collect(),
        Value::Object(object) => {
            let inner = ["type", "fields", "elementType", "keyType", "valueType"];
            let inner = inner.iter().filter_map(|key| object.get(*key)).flat_map(spark_meanings);
            inner.chain(object.get("class")).chain(part["metadata"].get("__COLLATIONS")).collect()
        }
        _ => Vec::new(),
    }
}

/// Whether pandas gives this `name` to the column of an index that has none.
pub(super) fn is_unnamed_index(name: &str) -> bool {
    let level = name.strip_prefix("__index_level_").and_then(|rest| rest.strip_suffix("__"));
    level.is_some_and(|level| level.parse::<u32>().is_ok())
}
