//! A random table of texts and scopes, in files of any format, and a way to run jobs on it.

use std::sync::Arc;

use dupmill_coordinator::{Delivery, run};
use parquet::file::properties::WriterProperties;
use rand::RngExt;
use rand::rngs::StdRng;
use serde_json::{Value, json};

use crate::jobs::archives::gzip;
use crate::jobs::squeezed;
use crate::model::strategy::Mode;
use crate::parquet::table;
use crate::passages::random_job::vary;
use crate::sandbox::Sandbox;
use crate::seeds::{Clue, pick};
use crate::similar::texts::{LATIN, families};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Format {
    /// Fields with a `|` between them.
    Lines,
    Csv,
    Json,
    Parquet,
}

#[derive(Clone, Debug)]
pub struct Row {
    pub id: usize,
    pub scope: &'static str,
    /// An empty text is no key.
    pub text: String,
    pub score: usize,
}

const HEADER: &str = "id,scope,text,score";

/// Near and exact copies, spread over a few scopes.
pub fn rows(format: Format, random: &mut StdRng) -> Vec<Row> {
    let texts = families(random.random(), random.random_range(8..30), 30, LATIN);
    let rows = texts.iter().enumerate().map(|(id, text)| {
        let text = if id > 0 && random.random_bool(0.3) {
            &texts[random.random_range(0..id)]
        } else {
            text
        };
        let text = if format == Format::Lines { text.clone() } else { text.replace(", ", "\n") };
        Row {
            id,
            scope: pick(random, &["a", "b", "c d", ""]),
            text,
            score: random.random_range(0..5),
        }
    });
    rows.collect()
}

impl Format {
    pub const ALL: [Self; 4] = [Self::Lines, Self::Csv, Self::Json, Self::Parquet];

    /// A row as it is printed, without its line end.
    pub fn record(self, Row { id, scope, text, score }: &Row) -> String {
        match self {
            Self::Lines => format!("{id}|{scope}|{text}|{score}"),
            Self::Csv => format!("{id},{scope},\"{}\",{score}", text.replace('"', "\"\"")),
            Self::Json | Self::Parquet => {
                format!(r#"{{"id":{id},"scope":"{scope}","text":{},"score":{score}}}"#, json!(text))
            }
        }
    }

    /// How options name the scope, the text and the score.
    pub fn fields(self) -> [&'static str; 3] {
        if self == Self::Lines { ["2", "3 -t |", "4"] } else { ["scope", "text", "score"] }
    }

    fn ending(self) -> &'static str {
        ["txt", "csv", "jsonl", "parquet"][self as usize]
    }
}

/// Rows in one or more files.
pub struct Files {
    format: Format,
    pub names: Vec<String>,
    /// The file and line of each row, as an audit gives them.
    pub places: Vec<Value>,
    bytes: usize,
}

impl Files {
    /// Among the records go lines that are none.
    pub fn write(
        name: &str,
        rows: &[Row],
        format: Format,
        random: &mut StdRng,
        sandbox: &Sandbox,
    ) -> Self {
        let mut files = Self { format, names: Vec::new(), places: Vec::new(), bytes: 0 };
        for (number, rows) in
            rows.chunks(rows.len().div_ceil(random.random_range(1..=3))).enumerate()
        {
            let is_packed = format != Format::Parquet && random.random_bool(0.2);
            let name =
                format!("{name}{number}.{}{}", format.ending(), if is_packed { ".gz" } else { "" });
            let (mut text, end) = (String::new(), pick(random, &["\n", "\n", "\r\n"]));
            text.extend((format == Format::Csv).then(|| format!("{HEADER}{end}")));
            for row in rows {
                match (format, random.random_range(0..12)) {
                    (Format::Csv | Format::Json, 0) => text += end,
                    (Format::Csv, 1) => text += &format!("{HEADER}{end}"),
                    _ => {}
                }
                let line = text.matches('\n').count() + 1;
                files.places.push(json!({"file": sandbox.path(&name), "line": line}));
                text += &(format.record(row) + end);
            }
            text.truncate(text.len() - pick(random, &[0, 0, end.len()]));
            let bytes = match format {
                Format::Parquet => {
                    let cells = |it: &Row| {
                        vec![json!(it.id), json!(it.scope), json!(it.text), json!(it.score)]
                    };
                    let columns = [
                        "int64 id",
                        "binary scope (STRING)",
                        "binary text (STRING)",
                        "int64 score",
                    ];
                    let rows = Vec::from_iter(rows.iter().map(cells));
                    table::write(
                        &columns,
                        &rows,
                        pick(random, &[1, 7, 1000]),
                        WriterProperties::new(),
                    )
                    .0
                }
                _ if is_packed => gzip(text.as_bytes()),
                _ => text.into(),
            };
            sandbox.write(&name, &bytes);
            files.bytes += bytes.len();
            files.names.push(name);
        }
        files
    }

    /// What the job of `arguments` prints of them, without a header.
    pub fn run(
        &self,
        arguments: &str,
        mode: Mode,
        random: &mut StdRng,
        sandbox: &Sandbox,
    ) -> String {
        let mut options =
            squeezed::options(sandbox, &format!("{arguments} {}", self.names.join(" ")));
        vary(&mut options, self.bytes, mode, random, sandbox);
        options.restart = options.job_dir.is_some();
        let ending = match self.format {
            _ if arguments.starts_with("count") => "txt",
            Format::Parquet => pick(random, &["parquet", "jsonl"]),
            format => format.ending(),
        };
        let output = sandbox.path(&format!("out.{ending}"));
        options.write.output = Some(output.clone());
        let _clue = Clue(format!("{arguments}\n{options:?}"));
        let report =
            run(&options, Delivery::Text(&mut Vec::new(), "nothing"), Arc::new(|_: &str| {}));
        report.unwrap_or_else(|error| panic!("{error}"));
        match ending {
            "parquet" => table::read(&output),
            "csv" => std::fs::read_to_string(output).unwrap().split_once('\n').unwrap().1.into(),
            _ => std::fs::read_to_string(output).unwrap(),
        }
    }
}
