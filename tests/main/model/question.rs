//! A random job: its files, and the options that its output depends on.

use std::path::PathBuf;

use dupmill_coordinator::options::{Kind, Options, OutputOrder};
use dupmill_formats::options::{Missing, ReadOptions, WriteOptions};
use dupmill_keys::{Fold, KeyOptions};
use rand::RngExt;
use rand::rngs::StdRng;

use super::table::{COLUMNS, Row, Table, TableFormat};
use super::text::Vocabulary;
use crate::sandbox::Sandbox;
use crate::seeds::pick;

pub struct File {
    pub path: PathBuf,
    pub text: Vec<u8>,
    /// If it is a table.
    pub rows: Vec<Row>,
    /// What the report gives for its length.
    pub bytes: u64,
}

/// `--keep`. The field is a line's second, or a table's last.
#[derive(Clone, Copy, PartialEq)]
pub enum Keep {
    First,
    Last,
    Longest,
    Field { greatest: bool, as_numbers: bool },
}

/// A `-k` list, and the same as ranges from 0, where `None` is the record's end.
pub type Fields = (&'static str, &'static [(usize, Option<usize>)]);

const FIELDS: [Fields; 5] = [
    ("1", &[(0, Some(0))]),
    ("2", &[(1, Some(1))]),
    ("2,1", &[(1, Some(1)), (0, Some(0))]),
    ("1-2", &[(0, Some(1))]),
    ("2-", &[(1, None)]),
];

pub struct Question {
    pub kind: Kind,
    pub inputs: Vec<File>,
    pub exclude: Vec<File>,
    pub intersect: Vec<File>,
    /// The format of a table, and the columns of its key.
    pub table: Option<(TableFormat, &'static [usize])>,
    pub raw: bool,
    pub zero_terminated: bool,
    pub skip_empty: bool,
    pub fields: Option<Fields>,
    pub on_commas: bool,
    pub ignore_case: bool,
    pub trim: bool,
    pub missing: Missing,
    pub min_count: Option<u64>,
    pub max_count: Option<u64>,
    pub top: Option<u64>,
    pub order: Option<OutputOrder>,
    pub with_count: bool,
    pub locate: bool,
    pub all: bool,
    pub removed: bool,
    pub audit: bool,
    pub mirror: bool,
    pub keep: Keep,
}

impl Question {
    /// Its files, of at most `most_records` each, are named, but not written yet.
    /// The same without the options that rule out a table of keys.
    pub fn for_key_table(self) -> Self {
        let plain = Self { keep: Keep::First, audit: false, all: false, ..self };
        match plain.kind {
            Kind::Dups => plain,
            Kind::Count => Self { top: plain.top.or(Some(3)), order: None, ..plain },
            Kind::Uniq | Kind::Filter | Kind::Strip | Kind::Mark => {
                let missing =
                    if plain.missing == Missing::Skip { Missing::Keep } else { plain.missing };
                let plain = Self { missing, skip_empty: false, with_count: false, ..plain };
                // Without a list, `filter` needs its limits.
                match plain.kind == Kind::Uniq || plain.exclude.len() + plain.intersect.len() > 0 {
                    true => {
                        Self { top: None, order: None, min_count: None, max_count: None, ..plain }
                    }
                    false => plain,
                }
            }
        }
    }

    pub fn random(random: &mut StdRng, sandbox: &Sandbox, most_records: usize) -> Self {
        use Missing::{Empty, Error, Skip};
        use OutputOrder::*;
        let kind = pick(
            random,
            &[
                Kind::Dups,
                Kind::Dups,
                Kind::Uniq,
                Kind::Uniq,
                Kind::Uniq,
                Kind::Count,
                Kind::Filter,
            ],
        );
        let format = pick(
            random,
            &[
                None,
                None,
                None,
                None,
                Some(TableFormat::Csv),
                Some(TableFormat::Json),
                Some(TableFormat::Parquet),
            ],
        );
        let (table, is_lines) =
            (format.map(|format| Table::random(random, format, most_records)), format.is_none());
        let zero_terminated = is_lines && random.random_bool(0.1);
        let vocabulary =
            Vocabulary::random(random, if zero_terminated { 0 } else { b'\n' }, most_records);
        let mut files = |role: &str, numbers: &[usize]| -> Vec<File> {
            let count = pick(random, numbers);
            let file = |index| {
                let (text, rows, bytes) = match &table {
                    Some(table) => table.file(random),
                    None => {
                        let text = vocabulary.file(random);
                        let bytes = text.len() as u64;
                        (text, Vec::new(), bytes)
                    }
                };
                File { path: sandbox.path(&format!("{role}-{index}")), text, rows, bytes }
            };
            (0..count).map(file).collect()
        };
        let inputs = files("input", &[1, 1, 2, 4]);
        let exclude = files("exclude", &[0, 0, 0, 0, 0, 0, 1, 2]);
        let intersect = files("intersect", &[0, 0, 0, 0, 0, 0, 1, 2]);
        let fields = (is_lines && random.random_bool(0.35)).then(|| pick(random, &FIELDS));
        let usual = Missing::Keep;
        let has_key = fields.is_some() || !is_lines;
        let has_orders = kind != Kind::Filter;
        let top =
            (has_orders && random.random_bool(0.15)).then(|| pick(random, &[1, 3, 50, 100_000]));
        let order = pick(random, &[None, Some(Input), Some(Count), Some(Bytes), Some(Any)]);
        let min_count = random.random_bool(0.2).then(|| pick(random, &[1, 2, 3, 10]));
        let min_count = min_count.filter(|&count| count > 1 || kind != Kind::Dups);
        let least = min_count.unwrap_or(1).max(if kind == Kind::Dups { 2 } else { 1 });
        let (all, drops) = (
            kind == Kind::Dups && random.random_bool(0.35),
            matches!(kind, Kind::Uniq | Kind::Filter),
        );
        let field = Keep::Field {
            greatest: random.random(),
            as_numbers: table.as_ref().is_some_and(|it| it.has_numbers),
        };
        let keep = pick(
            random,
            &[Keep::First, Keep::First, Keep::First, Keep::Last, Keep::Longest, field, field],
        );
        let question = Self {
            kind,
            table: format.map(|format| (format, pick(random, &[&[0][..], &[1, 0]]))),
            inputs,
            exclude,
            intersect,
            raw: is_lines && random.random_bool(0.15),
            zero_terminated,
            skip_empty: is_lines && random.random_bool(0.1),
            fields,
            on_commas: fields.is_some() && random.random(),
            ignore_case: random.random_bool(0.15),
            trim: random.random_bool(0.15),
            missing: if has_key {
                pick(random, &[usual, usual, usual, Skip, Skip, Empty, Empty, Error])
            } else {
                usual
            },
            min_count,
            max_count: random.random_bool(0.2).then(|| least + pick(random, &[0, 1, 20])),
            top,
            order: order.filter(|_| has_orders && top.is_none()),
            with_count: kind != Kind::Count && random.random_bool(0.3),
            locate: kind != Kind::Count && random.random_bool(0.25),
            all,
            removed: drops && random.random_bool(0.35),
            audit: drops && top.is_none() && random.random_bool(0.4),
            mirror: false,
            keep: if all || matches!(kind, Kind::Count | Kind::Filter) {
                Keep::First
            } else {
                keep
            },
        };
        // A plain `uniq` and a plain `dups --all` are common jobs, and have a plan of their own.
        let question = match (kind == Kind::Uniq || question.all) && random.random() {
            true => Self {
                top: None,
                order: None,
                min_count: None,
                max_count: None,
                with_count: false,
                exclude: if question.all { Vec::new() } else { question.exclude },
                intersect: Vec::new(),
                ..question
            },
            false => question,
        };
        let may_mirror = if question.is_parquet() {
            question.may_write_parquet()
        } else {
            question.is_in_place()
        };
        Self { mirror: may_mirror && random.random_bool(0.3), ..question }
    }

    /// Whether it prints records, in input order.
    fn is_in_place(&self) -> bool {
        self.kind != Kind::Count
            && self.top.is_none()
            && matches!(self.order, None | Some(OutputOrder::Input))
    }

    pub fn may_write_parquet(&self) -> bool {
        self.is_parquet() && self.is_in_place() && !self.with_count && !self.locate
    }

    pub fn is_parquet(&self) -> bool {
        matches!(self.table, Some((TableFormat::Parquet, _)))
    }

    pub fn terminator(&self) -> u8 {
        if self.zero_terminated { 0 } else { b'\n' }
    }

    pub fn is_ordered(&self) -> bool {
        self.order != Some(OutputOrder::Any)
    }

    pub fn is_csv(&self) -> bool {
        matches!(self.table, Some((TableFormat::Csv, _)))
    }

    /// Its inputs and lists.
    pub fn files(&self) -> impl Iterator<Item = &File> {
        self.inputs.iter().chain(&self.exclude).chain(&self.intersect)
    }

    pub fn options(&self, sandbox: &Sandbox) -> Options {
        let paths = |files: &[File]| files.iter().map(|file| file.path.clone()).collect();
        let names = |columns: &[usize]| {
            columns.iter().map(|&column| COLUMNS[column]).collect::<Vec<_>>().join(",")
        };
        let key = KeyOptions {
            key: self
                .fields
                .map(|(list, _)| list.into())
                .or(self.table.map(|(_, columns)| names(columns))),
            csv: self.is_csv(),
            jsonl: matches!(self.table, Some((TableFormat::Json, _))),
            separator: self.on_commas.then(|| ",".into()),
            fold: Fold { ignore_case: self.ignore_case, trim: self.trim, normalize: false },
            ..KeyOptions::default()
        };
        let read = ReadOptions {
            inputs: paths(&self.inputs),
            raw: self.raw,
            zero_terminated: self.zero_terminated,
            skip_empty: self.skip_empty,
            key,
            missing: Some(self.missing),
            ..ReadOptions::default()
        };
        let keep = match self.keep {
            Keep::First => None,
            Keep::Last => Some("last".into()),
            Keep::Longest => Some("longest".into()),
            Keep::Field { greatest, as_numbers } => Some(format!(
                "{}:{}{}",
                if greatest { "max" } else { "min" },
                if self.table.is_some() { COLUMNS[2] } else { "2" },
                if as_numbers { "" } else { ":text" },
            )),
        };
        Options {
            kind: self.kind,
            keep: Vec::from_iter(keep),
            read,
            with_count: self.with_count,
            min_count: self.min_count,
            max_count: self.max_count,
            top: self.top,
            exclude: paths(&self.exclude),
            intersect: paths(&self.intersect),
            locate: self.locate,
            all: self.all,
            order: self.order,
            write: WriteOptions {
                removed: self.removed.then(|| sandbox.path("removed")),
                audit: self.audit.then(|| sandbox.path("audit")),
                mirror: self.mirror,
                output_dir: self.mirror.then(|| sandbox.path("parts")),
                ..Default::default()
            },
            ..Options::default()
        }
    }
}
