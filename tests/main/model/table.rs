//! Random tables, written as CSV, JSON Lines or Parquet in many ways. The model is given their cells, and parses nothing.

use parquet::basic::Compression;
use parquet::file::properties::WriterProperties;
use rand::RngExt;
use rand::rngs::StdRng;

use super::text::BOM;
use crate::parquet::table;
use crate::seeds::pick;

pub const COLUMNS: [&str; 3] = ["k", "l", "v"];
const PIECES: [&str; 12] = ["a", "A", "b", "0", "12345678", " ", ",", "\"", "\n", "\\", "é", "É"];
/// What the last column holds in a table of numbers. A float holds each exactly.
const NUMBERS: [&str; 9] = ["", "-10", "-9.5", "0", "-0", "007", "7.0", "1e1", "12"];

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum TableFormat {
    Csv,
    Json,
    Parquet,
}

/// One record of a file.
pub struct Row {
    pub line: usize,
    pub text: Vec<u8>,
    /// Where its file has it, with its line end.
    pub place: std::ops::Range<usize>,
    /// `None` for a JSON member that is absent or null.
    pub cells: [Option<String>; 3],
}

/// The values that the cells of one job draw from.
pub struct Table {
    format: TableFormat,
    values: Vec<String>,
    pub has_numbers: bool,
    most_rows: usize,
}

impl Table {
    pub fn random(random: &mut StdRng, format: TableFormat, most_rows: usize) -> Self {
        let count = pick(random, &[2, 10, 100, 3000]).min(most_rows);
        let mut values: Vec<String> = (0..count)
            .map(|_| (0..random.random_range(0..7)).map(|_| pick(random, &PIECES)).collect())
            .collect();
        for _ in 0..pick(random, &[0, 0, 0, 2]) {
            values[random.random_range(0..count)] +=
                &"x".repeat(pick(random, &[5000, 30_000, 70_000]));
        }
        Self { format, values, has_numbers: random.random(), most_rows }
    }

    /// The text of a file, and its rows, and what the report gives for its length.
    pub fn file(&self, random: &mut StdRng) -> (Vec<u8>, Vec<Row>, u64) {
        let end = pick(random, &["\n", "\n", "\r\n"]);
        let mut text = if random.random_bool(0.2) { BOM.to_vec() } else { Vec::new() };
        let (mut rows, mut line) = (Vec::new(), 1);
        if self.format == TableFormat::Csv {
            text.extend((COLUMNS.join(",") + end).bytes());
            line += 1;
        }
        for _ in 0..pick(random, &[0, 1, 5, 40, 40, 400, 2000]).min(self.most_rows) {
            if self.format != TableFormat::Parquet && random.random_bool(0.02) {
                text.extend(end.bytes());
                line += 1;
            }
            let is_present =
                |random: &mut StdRng| self.format == TableFormat::Csv || random.random_bool(0.97);
            let mut cells = [(); 3].map(|()| {
                is_present(random)
                    .then(|| self.values[random.random_range(0..self.values.len())].clone())
            });
            cells[2]
                .iter_mut()
                .filter(|_| self.has_numbers)
                .for_each(|cell| *cell = pick(random, &NUMBERS).into());
            let record = self.spell(&cells, random);
            let place = text.len()..text.len() + record.len() + end.len();
            text.extend(record.bytes().chain(end.bytes()));
            let lines = 1 + record.matches('\n').count();
            rows.push(Row { line, text: record.into(), place, cells });
            line += lines;
            if text.len() > 300_000 {
                break;
            }
        }
        if random.random_bool(0.3) && text.ends_with(end.as_bytes()) {
            text.truncate(text.len() - end.len());
        }
        let length = text.len() as u64;
        let (bytes, length) = if self.format == TableFormat::Parquet {
            parquet(&rows, random)
        } else {
            (text, length)
        };
        (bytes, rows, length)
    }

    fn spell(&self, cells: &[Option<String>; 3], random: &mut StdRng) -> String {
        if self.format == TableFormat::Csv {
            let cell =
                |cell: &String| match cell.contains([',', '"', '\n']) || random.random_bool(0.2) {
                    true => format!("\"{}\"", cell.replace('"', "\"\"")),
                    false => cell.clone(),
                };
            return cells.iter().flatten().map(cell).collect::<Vec<_>>().join(",");
        }
        if self.format == TableFormat::Parquet {
            let [k, l, v] = cells.each_ref().map(|cell| serde_json::to_string(cell).unwrap());
            return format!(r#"{{"k":{k},"l":{l},"v":{v}}}"#);
        }
        let member = |(name, cell): (&&str, &Option<String>)| {
            let value =
                serde_json::to_string(cell).unwrap().replace('é', pick(random, &["é", "\\u00e9"]));
            (cell.is_some() || random.random())
                .then(|| format!("\"{name}\":{}{value}", pick(random, &["", " "])))
        };
        let mut members: Vec<_> = COLUMNS.iter().zip(cells).filter_map(member).collect();
        if random.random() {
            members.reverse();
        }
        format!("{{{}}}", members.join(","))
    }
}

fn parquet(rows: &[Row], random: &mut StdRng) -> (Vec<u8>, u64) {
    let properties = WriterProperties::builder()
        .set_compression(pick(random, &[Compression::UNCOMPRESSED, Compression::SNAPPY]))
        .set_dictionary_enabled(random.random())
        .set_write_batch_size(10)
        .set_data_page_size_limit(pick(random, &[100, 100_000]));
    let cells: Vec<_> =
        rows.iter().map(|row| row.cells.iter().map(|cell| cell.clone().into()).collect()).collect();
    let columns = COLUMNS.map(|name| format!("binary {name} (STRING)"));
    let group_rows = 1 + rows.len() / pick(random, &[1, 2, 9]);
    table::write(&columns.each_ref().map(String::as_str), &cells, group_rows, properties.build())
}

impl TableFormat {
    /// How `count` prints a cell.
    pub fn printed(self, cell: Option<&str>) -> String {
        match (self, cell) {
            (Self::Json, _) => serde_json::to_string(&cell).unwrap(),
            (_, Some(cell)) => cell.replace('\\', "\\\\").replace('\n', "\\n"),
            (_, None) => "\\N".into(),
        }
    }
}
