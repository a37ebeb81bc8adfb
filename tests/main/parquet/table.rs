//! Writes and reads flat Parquet files through the library's own file interfaces, which dupmill does not use.

use std::sync::Arc;

use parquet::data_type::{ByteArray, ByteArrayType, DoubleType, Int32Type, Int64Type};
use parquet::file::properties::WriterProperties;
use parquet::file::reader::{FileReader, SerializedFileReader};
use parquet::file::writer::{SerializedColumnWriter, SerializedFileWriter};
use parquet::record::Field;
use parquet::schema::parser::parse_message_type;
use serde_json::Value;

/// A file and the length of its row groups. Each of its `columns` is declared as in `binary k (STRING)`, and may hold nulls.
pub fn write(
    columns: &[&str],
    rows: &[Vec<Value>],
    group_rows: usize,
    properties: WriterProperties,
) -> (Vec<u8>, u64) {
    let fields: String = columns.iter().map(|column| format!("optional {column};")).collect();
    let schema = Arc::new(parse_message_type(&format!("message table {{ {fields} }}")).unwrap());
    let mut file = Vec::new();
    let mut writer = SerializedFileWriter::new(&mut file, schema, properties.into()).unwrap();
    for rows in rows.chunks(group_rows) {
        let mut group = writer.next_row_group().unwrap();
        for (index, declared) in columns.iter().enumerate() {
            let cells: Vec<_> = rows.iter().map(|row| &row[index]).collect();
            write_column(group.next_column().unwrap().unwrap(), declared, &cells);
        }
        group.close().unwrap();
    }
    let groups = writer.close().unwrap();
    (file, groups.row_groups().iter().map(|group| group.compressed_size() as u64).sum())
}

fn write_column(mut column: SerializedColumnWriter, declared: &str, cells: &[&Value]) {
    let levels: Vec<_> = cells.iter().map(|cell| i16::from(!cell.is_null())).collect();
    let (values, levels) = (cells.iter().filter(|cell| !cell.is_null()), Some(&levels[..]));
    match declared.split(' ').next().unwrap() {
        "int32" => {
            let values: Vec<_> = values.map(|cell| cell.as_i64().unwrap() as i32).collect();
            column.typed::<Int32Type>().write_batch(&values, levels, None)
        }
        "int64" => {
            let values: Vec<_> = values.map(|cell| cell.as_i64().unwrap()).collect();
            column.typed::<Int64Type>().write_batch(&values, levels, None)
        }
        // JSON has no NaN, so these are given as text.
        "double" => {
            let values: Vec<f64> =
                values.map(|cell| cell.as_str().unwrap().parse().unwrap()).collect();
            column.typed::<DoubleType>().write_batch(&values, levels, None)
        }
        _ => {
            let values: Vec<ByteArray> = values.map(|cell| cell.as_str().unwrap().into()).collect();
            column.typed::<ByteArrayType>().write_batch(&values, levels, None)
        }
    }
    .unwrap();
    column.close().unwrap();
}

/// The rows of a file of strings and numbers, as JSON Lines.
pub fn read(path: &std::path::Path) -> String {
    let reader = SerializedFileReader::new(std::fs::File::open(path).unwrap()).unwrap();
    let member = |(name, field): (&String, &Field)| {
        let value = match field {
            Field::Str(text) => Value::from(text.as_str()),
            Field::Long(number) => Value::from(*number),
            Field::Double(number) => Value::from(*number),
            Field::Bool(truth) => Value::from(*truth),
            Field::Null => Value::Null,
            other => panic!("{other:?}"),
        };
        format!("\"{name}\":{value}")
    };
    let rows = reader.get_row_iter(None).unwrap().map(Result::unwrap);
    rows.map(|row| format!("{{{}}}\n", Vec::from_iter(row.get_column_iter().map(member)).join(",")))
        .collect()
}
