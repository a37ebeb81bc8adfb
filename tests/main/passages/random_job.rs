//! Stores texts in a random format, and runs a job on them in this process, in a random way.

use std::path::PathBuf;
use std::sync::Arc;

use dupmill_common::entries::HashKind;
use dupmill_common::memory::Squeeze;
use dupmill_common::size::{KIB, MIB};
use dupmill_coordinator::options::{Options, Prefilter};
use dupmill_coordinator::{Delivery, Report, run};
use parquet::basic::Compression;
use parquet::file::properties::WriterProperties;
use rand::RngExt;
use rand::rngs::StdRng;
use serde_json::{Value, json};

use crate::jobs::archives::{all, gzip, zstd};
use crate::model::strategy::{Mode, choose_place, resources};
use crate::parquet::table;
use crate::sandbox::Sandbox;
use crate::seeds::{Clue, pick};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Format {
    Lines,
    Json,
    /// JSON that escapes all but ASCII, as Python writes it.
    AsciiJson,
    Csv,
    Parquet,
}

const CSV_HEADER: &str = "id,text,rest\n";

impl Format {
    pub fn random(random: &mut StdRng) -> Self {
        pick(random, &[Self::Lines, Self::Json, Self::AsciiJson, Self::Csv, Self::Parquet])
    }

    /// The record with this `id`, which has a `text` in place of its `original` one. A row of Parquet is JSON.
    pub fn record(self, id: usize, original: &str, text: &str) -> String {
        let escape = |unit: u16| {
            if unit < 128 { char::from(unit as u8).into() } else { format!("\\u{unit:04x}") }
        };
        match self {
            Self::Lines => format!("{text}\n"),
            Self::Json => {
                format!("{{ \"id\": {id}.0, \"text\" :{}, \"rest\":\"\\/\"}}\n", json!(text))
            }
            Self::AsciiJson => {
                let string: String = json!(text).to_string().encode_utf16().map(escape).collect();
                format!("{{\"text\": {string}, \"id\": {id}}}\n")
            }
            Self::Csv if original.contains([',', '"', '\n', '\r']) || id.is_multiple_of(3) => {
                format!("{id},\"{}\",\"a\"\n", text.replace('"', "\"\""))
            }
            Self::Csv => format!("{id},{text}, b\n"),
            Self::Parquet => format!("{{\"id\":{id},\"text\":{}}}\n", json!(text)),
        }
    }

    fn ending(self) -> &'static str {
        match self {
            Self::Lines => "txt",
            Self::Json | Self::AsciiJson => "jsonl",
            Self::Csv => "csv",
            Self::Parquet => "parquet",
        }
    }
}

/// Some texts in one or more files.
pub struct Stored {
    pub format: Format,
    pub files: Vec<PathBuf>,
    /// The file and line of each text, as an audit gives them.
    pub places: Vec<Value>,
    bytes: usize,
}

impl Stored {
    pub fn new(
        name: &str,
        texts: &[String],
        format: Format,
        random: &mut StdRng,
        sandbox: &Sandbox,
    ) -> Self {
        let (mut stored, numbered) = (
            Self { format, files: vec![], places: vec![], bytes: 0 },
            Vec::from_iter(texts.iter().enumerate()),
        );
        // A list is refused if no record of it has a text.
        let has_texts = |&size: &usize| texts.chunks(size).all(|it| !it.concat().is_empty());
        let size = Some(texts.len().div_ceil(random.random_range(1..=3))).filter(has_texts);
        for (number, texts) in numbered.chunks(size.unwrap_or(texts.len())).enumerate() {
            type Pack = fn(&[u8]) -> Vec<u8>;
            let (pack, packed): (Pack, _) = match random.random_range(0..8) {
                0 if format != Format::Parquet => (gzip, ".gz"),
                1 if format != Format::Parquet => (zstd, ".zst"),
                _ => (<[u8]>::to_vec, ""),
            };
            let path = sandbox.path(&format!("{name}{number}.{}{packed}", format.ending()));
            let mut file = String::from(if format == Format::Csv { CSV_HEADER } else { "" });
            for &(id, text) in texts {
                stored.places.push(json!({"file": path, "line": file.matches('\n').count() + 1}));
                file += &format.record(id, text, text);
            }
            let bytes = match format {
                Format::Parquet => {
                    let rows =
                        Vec::from_iter(texts.iter().map(|(id, text)| vec![json!(id), json!(text)]));
                    let properties = WriterProperties::builder()
                        .set_dictionary_enabled(random.random())
                        .set_compression(pick(
                            random,
                            &[Compression::UNCOMPRESSED, Compression::SNAPPY],
                        ));
                    let columns = ["int64 id", "binary text (STRING)"];
                    table::write(&columns, &rows, pick(random, &[1, 7, 1000]), properties.build()).0
                }
                _ => pack(file.as_bytes()),
            };
            std::fs::write(&path, &bytes).unwrap();
            stored.files.push(path);
            stored.bytes += bytes.len();
        }
        stored
    }

    /// The option that names the text.
    pub fn key(&self) -> Option<String> {
        (self.format != Format::Lines).then(|| "text".into())
    }
}

/// What a job has left.
pub struct Outcome {
    pub report: Report,
    /// The records, without headers.
    pub printed: String,
    pub removed: Option<String>,
    pub audit: Option<Vec<Value>>,
    pub html: Option<String>,
}

/// Runs the job of `options` on `inputs`. One that `prints_records` gets a mirror, `--removed` and `--audit` by chance.
pub fn run_somehow(
    mut options: Options,
    (inputs, prints_records): (&Stored, bool),
    mode: Mode,
    random: &mut StdRng,
    sandbox: &Sandbox,
) -> Outcome {
    (options.read.inputs, options.read.key.key) = (inputs.files.clone(), inputs.key());
    vary(&mut options, inputs.bytes, mode, random, sandbox);

    let ending = match inputs.format {
        _ if !prints_records => "txt",
        Format::Parquet => pick(random, &["parquet", "jsonl"]),
        format => format.ending(),
    };
    let write = &mut options.write;
    let mut chance =
        |name: String| (prints_records && random.random()).then(|| sandbox.path(&name));
    (write.removed, write.audit) = (chance(format!("removed.{ending}")), chance("audit".into()));
    (write.report, write.output_dir) = (chance("report.html".into()), chance("mirror".into()));
    write.mirror = write.output_dir.is_some();
    write.output = (!write.mirror).then(|| sandbox.path(&format!("out.{ending}")));

    let _clue = Clue(format!("{options:?}"));
    let report = run(&options, Delivery::Text(&mut Vec::new(), "nothing"), Arc::new(|_: &str| {}));
    let report = report.unwrap_or_else(|error| panic!("{error}"));
    let read = |path: &PathBuf| match path.extension().and_then(|it| it.to_str()) {
        Some("parquet") => table::read(path),
        _ => String::from_utf8(unpacked(path)).unwrap().trim_start_matches(CSV_HEADER).into(),
    };
    let mirrored =
        inputs.files.iter().map(|file| sandbox.path("mirror").join(file.file_name().unwrap()));
    let write = &options.write;
    let parse =
        |audit: String| audit.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    Outcome {
        report,
        printed: write.output.as_ref().map_or_else(|| mirrored.map(|it| read(&it)).collect(), read),
        removed: write.removed.as_ref().map(read),
        audit: write.audit.as_ref().map(read).map(parse),
        html: write.report.as_ref().map(read),
    }
}

/// Chooses all that must not change the answer of a job whose inputs have this many `bytes`.
pub fn vary(
    options: &mut Options,
    bytes: usize,
    mode: Mode,
    random: &mut StdRng,
    sandbox: &Sandbox,
) {
    let needs_pool = options.contains.is_some()
        || (options.read.inputs.iter().chain(&options.exclude)).any(|it| {
            it.extension()
                .is_some_and(|it| ["parquet", "gz", "zst"].contains(&it.to_str().unwrap()))
        });
    let squeeze = Squeeze {
        share_bytes: pick(random, &[16 * KIB, 16 * KIB, 64 * KIB]),
        pool_bytes: if needs_pool { 16 * MIB } else { pick(random, &[200 * KIB, 8 * MIB]) },
        chunk_bytes: pick(random, &[7, 64, 1000, 8 * KIB]).max(bytes / 2000),
    };
    let squeeze = random.random_bool(0.9).then_some(squeeze);
    options.resources = resources(pick(random, &[1, 2, 3, 7]), squeeze, sandbox.temp.path());
    options.hash =
        pick(random, &[HashKind::Fast, HashKind::Fast, HashKind::Sip, HashKind::EightBits]);
    options.hash_seed = Some(random.random());
    options.prefilter = pick(random, &[Prefilter::Auto, Prefilter::On, Prefilter::Off]);
    choose_place(mode, bytes, options, random, sandbox);
}

fn unpacked(path: &PathBuf) -> Vec<u8> {
    let bytes = std::fs::read(path).unwrap();
    match path.extension().and_then(|it| it.to_str()) {
        Some("gz") => all(flate2::read::MultiGzDecoder::new(&bytes[..])),
        Some("zst") => all(zstd::Decoder::new(&bytes[..]).unwrap()),
        _ => bytes,
    }
}
