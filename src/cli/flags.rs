//! The flags that several commands share.

use std::path::PathBuf;
use std::time::Duration;

use clap::Args;
use clap::builder::{PossibleValuesParser, TypedValueParser};
use dupmill_common::memory::machine_memory_bytes;
use dupmill_common::size::Size;
use dupmill_coordinator::options::ResourceOptions;
use dupmill_formats::options::{Missing, ReadOptions};
use dupmill_keys::{Fold, KeyOptions, Quoting};
use dupmill_storage::S3Auth;

/// A parser for one of `names`, in any letter case.
pub fn choice<T: Copy + Send + Sync + 'static>(
    names: &'static [(&'static str, T)],
) -> impl TypedValueParser<Value = T> {
    PossibleValuesParser::new(names.iter().map(|(name, _)| name)).map(|chosen| {
        let found = names.iter().find(|(name, _)| name.eq_ignore_ascii_case(&chosen));
        found.expect("clap has checked it").1
    })
}

/// Which inputs to read, and what their records and keys are.
#[derive(Args)]
pub struct ReadFlags {
    /// Files, folders, patterns, named pipes, s3:// names, or - for standard input
    #[arg(value_name = "INPUT")]
    inputs: Vec<PathBuf>,

    /// Read the names of more inputs from FILE, one a line
    #[arg(long, value_name = "FILE", help_heading = "Input")]
    files_from: Option<PathBuf>,

    /// In the inputs' folders, read only the files that match; !PATTERN leaves files out; repeatable
    #[arg(long, value_name = "PATTERN", help_heading = "Input")]
    glob: Vec<String>,

    /// Convert inputs and lists to UTF-8 from this encoding, such as windows-1252
    #[arg(long, value_name = "LABEL", help_heading = "Input")]
    encoding: Option<String>,

    /// Treat lines that start with PREFIX as comments, not records
    #[arg(long, value_name = "PREFIX", allow_hyphen_values = true, help_heading = "Input")]
    comment: Option<String>,

    /// Treat CR and byte-order marks as data, and read binary files too
    #[arg(long, help_heading = "Input")]
    raw: bool,

    /// Records end in NUL, in and out; implies --raw
    #[arg(short, long, help_heading = "Input")]
    zero_terminated: bool,

    /// Leave out lines that are empty or all white space
    #[arg(long, help_heading = "Input")]
    skip_empty: bool,

    /// A longer record is an error [default: 64M, or an eighth of the memory]
    #[arg(long, value_name = "SIZE", help_heading = "Input")]
    max_line: Option<Size>,

    #[command(flatten)]
    s3: S3Flags,

    /// Compare these fields (1,3 or 2- or NF), CSV or Parquet columns, or JSON paths, not the line
    #[arg(short, long, value_name = "LIST", allow_negative_numbers = true, help_heading = "Keys")]
    key: Vec<String>,

    /// Compare all CSV or Parquet columns, or all JSON members, except these
    #[arg(long, value_name = "LIST", help_heading = "Keys")]
    ignore: Vec<String>,

    /// Split fields on CHAR (\t is understood), not on runs of blanks
    #[arg(short = 't', long, value_name = "CHAR", help_heading = "Keys")]
    separator: Option<String>,

    /// The key is the groups of the first match, or else the whole match
    #[arg(long, value_name = "PATTERN", allow_hyphen_values = true, help_heading = "Keys")]
    regex: Option<String>,

    /// Read plain lines, even if a file's name ends in .csv, .tsv or .json
    #[arg(long, help_heading = "Keys")]
    lines: bool,
    /// Read CSV records under a header, whatever the file's name
    #[arg(long, help_heading = "Keys")]
    csv: bool,

    /// The CSV has no header
    #[arg(long, help_heading = "Keys")]
    no_header: bool,

    /// How CSV escapes a quote: by doubling it, by a backslash too, or not at all [default: csv]
    #[arg(long, value_name = "STYLE", ignore_case = true, help_heading = "Keys", value_parser = choice(QUOTING))]
    quoting: Option<Quoting>,

    /// Read one JSON value a line, whatever the file's name
    #[arg(long, help_heading = "Keys")]
    jsonl: bool,

    /// Compare JSON numbers, arrays and objects as they are written, so that 2 is not 2.0
    #[arg(long, overrides_with = "by_value", help_heading = "Keys")]
    as_written: bool,
    /// Compare JSON by value, which is the default; undoes an earlier --as-written
    #[arg(long, overrides_with = "as_written", help_heading = "Keys")]
    by_value: bool,

    /// Compare after Unicode case folding
    #[arg(short, long, help_heading = "Keys")]
    ignore_case: bool,

    /// Compare without white space around each field
    #[arg(long, help_heading = "Keys")]
    trim: bool,

    /// Compare in Unicode NFKC
    #[arg(long, help_heading = "Keys")]
    normalize: bool,

    /// What to do with a record that has no key; keep treats it as unlike all others, and empty gives it the empty key [default: keep]
    #[arg(long, value_name = "RULE", ignore_case = true, help_heading = "Keys", value_parser = choice(MISSING))]
    missing: Option<Missing>,
}

const QUOTING: &[(&str, Quoting)] =
    &[("csv", Quoting::Csv), ("backslash", Quoting::Backslash), ("none", Quoting::None)];

const MISSING: &[(&str, Missing)] = &[
    ("keep", Missing::Keep),
    ("skip", Missing::Skip),
    ("error", Missing::Error),
    ("empty", Missing::Empty),
];

impl From<ReadFlags> for ReadOptions {
    fn from(flags: ReadFlags) -> Self {
        let ReadFlags { ignore_case, trim, normalize, .. } = flags;
        Self {
            inputs: flags.inputs,
            names_inputs: false,
            readers: Default::default(),
            files_from: flags.files_from,
            globs: flags.glob,
            encoding: flags.encoding,
            raw: flags.raw,
            zero_terminated: flags.zero_terminated,
            skip_empty: flags.skip_empty,
            max_line: flags.max_line,
            key: KeyOptions {
                key: (!flags.key.is_empty()).then(|| flags.key.join(",")),
                ignore: (!flags.ignore.is_empty()).then(|| flags.ignore.join(",")),
                separator: flags.separator,
                regex: flags.regex,
                csv: flags.csv,
                no_header: flags.no_header,
                quoting: flags.quoting,
                jsonl: flags.jsonl,
                lines: flags.lines,
                by_value: (flags.by_value || flags.as_written).then_some(flags.by_value),
                comment: flags.comment,
                fold: Fold { ignore_case, trim, normalize },
                ..KeyOptions::default()
            },
            missing: flags.missing,
            s3_auth: flags.s3.s3_auth.unwrap_or_default(),
        }
    }
}

/// How to reach S3.
#[derive(Args)]
pub struct S3Flags {
    /// Sign S3 requests with the AWS_* variables, the machine's role, or not at all [default: env]
    #[arg(long, value_name = "HOW", ignore_case = true, help_heading = "Input", value_parser = choice(&S3Auth::NAMES))]
    pub s3_auth: Option<S3Auth>,
}

/// What one process may use.
#[derive(Args)]
pub struct ResourceFlags {
    /// The cap on resident memory, as 512M or 25% [default: half of RAM or of the cgroup's limit]
    #[arg(short = 'S', long, value_name = "SIZE", help_heading = "Resources", value_parser = memory)]
    memory: Option<Size>,

    /// The folder for what does not fit in memory [default: $TMPDIR if it is on a disk, or else /var/tmp]
    #[arg(short = 'T', long, value_name = "DIR", help_heading = "Resources")]
    temp_dir: Option<PathBuf>,

    /// The most threads to use [default: one for each core]
    #[arg(short = 'j', long, value_name = "N", help_heading = "Resources")]
    threads: Option<usize>,
}

impl From<ResourceFlags> for ResourceOptions {
    fn from(ResourceFlags { memory, temp_dir, threads }: ResourceFlags) -> Self {
        Self { memory, threads, temp_dir, squeeze: None }
    }
}

pub fn seconds(text: &str) -> Result<Duration, &'static str> {
    text.parse()
        .ok()
        .and_then(|seconds| Duration::try_from_secs_f64(seconds).ok())
        .ok_or("give a number of seconds")
}

fn memory(text: &str) -> Result<Size, String> {
    let Some(percent) = text.trim().strip_suffix('%') else { return text.parse() };
    let percent =
        percent.trim().parse().ok().filter(|&percent: &f64| percent > 0.0 && percent <= 100.0);
    let percent = percent.ok_or("a share of the memory is above 0% and at most 100%")?;
    Ok(Size((machine_memory_bytes() as f64 * percent / 100.0) as u64))
}
