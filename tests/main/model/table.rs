//! Random tables, written as CSV or JSON Lines in many spellings. The model is given their cells, and parses nothing.

use rand::RngExt;
use rand::rngs::StdRng;

use super::text::BOM;
use crate::seeds::pick;

pub const COLUMNS: [&str; 3] = ["k", "l", "v"];
const PIECES: [&str; 12] = ["a", "A", "b", "0", "12345678", " ", ",", "\"", "\n", "\\", "é", "É"];

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum TableFormat {
    Csv,
    Json,
}

/// One record of a file.
pub struct Row {
    pub line: usize,
    pub text: Vec<u8>,
    /// `None` for a JSON member that is absent or null.
    pub cells: [Option<String>; 3],
}

/// The values that the cells of one job draw from.
pub struct Table {
    format: TableFormat,
    values: Vec<String>,
}

impl Table {
    pub fn random(random: &mut StdRng, format: TableFormat) -> Self {
        let count = pick(random, &[2, 10, 100, 3000]);
        let mut values: Vec<String> = (0..count)
            .map(|_| (0..random.random_range(0..7)).map(|_| pick(random, &PIECES)).collect())
            .collect();
        for _ in 0..pick(random, &[0, 0, 0, 2]) {
            values[random.random_range(0..count)] +=
                &"x".repeat(pick(random, &[5000, 30_000, 70_000]));
        }
        Self { format, values }
    }

    /// The text of a file, and its rows.
    pub fn file(&self, random: &mut StdRng) -> (Vec<u8>, Vec<Row>) {
        let end = pick(random, &["\n", "\n", "\r\n"]);
        let mut text = if random.random_bool(0.2) { BOM.to_vec() } else { Vec::new() };
        let (mut rows, mut line) = (Vec::new(), 1);
        if self.format == TableFormat::Csv {
            text.extend((COLUMNS.join(",") + end).bytes());
            line += 1;
        }
        for _ in 0..pick(random, &[0, 1, 5, 40, 40, 400, 2000]) {
            if random.random_bool(0.02) {
                text.extend(end.bytes());
                line += 1;
            }
            let is_present =
                |random: &mut StdRng| self.format == TableFormat::Csv || random.random_bool(0.97);
            let cells = [(); 3].map(|()| {
                is_present(random)
                    .then(|| self.values[random.random_range(0..self.values.len())].clone())
            });
            let record = self.spell(&cells, random);
            text.extend(record.bytes().chain(end.bytes()));
            let lines = 1 + record.matches('\n').count();
            rows.push(Row { line, text: record.into(), cells });
            line += lines;
            if text.len() > 300_000 {
                break;
            }
        }
        if random.random_bool(0.3) && text.ends_with(end.as_bytes()) {
            text.truncate(text.len() - end.len());
        }
        (text, rows)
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

impl TableFormat {
    /// How `count` prints a cell.
    pub fn printed(self, cell: &str) -> String {
        match self {
            Self::Csv => cell.replace('\\', "\\\\").replace('\n', "\\n"),
            Self::Json => serde_json::to_string(cell).unwrap(),
        }
    }
}
