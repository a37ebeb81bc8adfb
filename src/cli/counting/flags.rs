//! The flags that the jobs share, and how a job is run.

use std::ffi::OsString;
use std::io::{self, Write};
use std::path::PathBuf;
use std::process::ExitCode;
use std::sync::Arc;
use std::time::Duration;

use clap::Args;
use dupmill::Order;
use dupmill_common::entries::HashKind;
use dupmill_common::error::Error;
use dupmill_common::observer::Observer;
use dupmill_common::size::Size;
use dupmill_coordinator::options::{Engine, Options, Prefilter};
use dupmill_coordinator::{Delivery, run};
use dupmill_formats::options::{Compression, ReadOptions, WriteOptions};

use crate::cli::flags::{ReadFlags, ResourceFlags, choice, seconds};
use crate::cli::outcome::Outcome;
use crate::cli::progress_lines::ProgressLines;
use crate::cli::stats;
use crate::cli::terminal::Terminal;

/// What can be put before a record.
#[derive(Args)]
pub struct ColumnFlags {
    /// Put COUNT<TAB> before each record
    #[arg(short, long, help_heading = "Output")]
    pub count: bool,

    /// Put FILE:LINE<TAB> before each record
    #[arg(long, help_heading = "Output")]
    pub locate: bool,
}

/// Which keys come first, for the jobs that print each once.
#[derive(Args)]
pub struct OrderFlags {
    /// Only the N most frequent keys; implies --order count
    #[arg(long, value_name = "N", help_heading = "Selection")]
    pub top: Option<u64>,

    /// The order of the output; any is fastest [default: input, but count orders by count]
    #[arg(long, ignore_case = true, help_heading = "Output", value_parser = choice(ORDERS))]
    pub order: Option<Order>,
}

/// The flags of `dups` and `uniq`, which print one record for each key.
#[derive(Args)]
pub struct OnePerKeyFlags {
    #[command(flatten)]
    order: OrderFlags,

    #[command(flatten)]
    group: GroupFlags,

    #[command(flatten)]
    columns: ColumnFlags,
}

impl From<OnePerKeyFlags> for Options {
    fn from(OnePerKeyFlags { order, group, columns }: OnePerKeyFlags) -> Self {
        let OrderFlags { top, order } = order;
        let ColumnFlags { count: with_count, locate } = columns;
        Self { with_count, locate, top, order, ..group.into() }
    }
}

/// Which records make a group, and which of them stands for it.
#[derive(Args)]
pub struct GroupFlags {
    /// Which record of a key is kept: first, last, none, longest[:FIELD], min:FIELD or max:FIELD; repeat it to break ties [default: first]
    #[arg(long, value_name = "WHICH", help_heading = "Selection", long_help = KEEP_HELP)]
    keep: Vec<String>,

    /// Also match keys whose similarity is at least T, from 0.5 to 1
    #[arg(long, value_name = "T", allow_negative_numbers = true, help_heading = "Keys", value_parser = threshold)]
    similar: Option<f64>,

    /// Compare by runs of N words, or with Nc of N characters [default: 5, but 8 for --contains]
    #[arg(long, value_name = "N", help_heading = "Keys")]
    shingle: Option<String>,
}

impl From<GroupFlags> for Options {
    fn from(GroupFlags { keep, similar, shingle }: GroupFlags) -> Self {
        Self { keep, similar, shingle, ..Self::default() }
    }
}

/// How the jobs that drop records can match a list.
#[derive(Args)]
pub struct ContainsFlag {
    /// A record matches a list if its key holds the share T of one of the list's items: above 0, up to 1
    #[arg(long, value_name = "T", allow_negative_numbers = true, help_heading = "Selection", value_parser = share)]
    pub contains: Option<f64>,
}

/// Where the records that are not printed go.
#[derive(Args)]
pub struct DropFlags {
    /// Also write every record that is not printed to FILE
    #[arg(long, value_name = "FILE", help_heading = "Output")]
    removed: Option<PathBuf>,

    /// Write a line of JSON to FILE for each dropped record: where it was, and why it was dropped
    #[arg(long, value_name = "FILE", help_heading = "Output")]
    audit: Option<PathBuf>,
}

impl From<DropFlags> for WriteOptions {
    fn from(DropFlags { removed, audit }: DropFlags) -> Self {
        Self { removed, audit, ..Self::default() }
    }
}

const KEEP_HELP: &str = "Which record of a key is kept: first, last, none, longest[:FIELD], min:FIELD or max:FIELD; \
    repeat it to break ties. min and max compare numbers or ISO 8601 times. For other values add a format, as in \
    max:day:%d.%m.%Y, max:price:1,234.5, max:price:1.234,5, max:tag:version or max:name:text [default: first]";

const ORDERS: &[(&str, Order)] = &[
    ("input", Order::Input),
    ("count", Order::Count),
    ("bytes", Order::Bytes),
    ("any", Order::Any),
];
const COMPRESSIONS: &[(&str, Compression)] =
    &[("gz", Compression::Gzip), ("zst", Compression::Zstd)];
const HASHES: &[(&str, HashKind)] = &[("fast", HashKind::Fast), ("sip", HashKind::Sip)];
const PREFILTERS: &[(&str, Prefilter)] =
    &[("auto", Prefilter::Auto), ("on", Prefilter::On), ("off", Prefilter::Off)];
const ENGINES: &[(&str, Engine)] = &[
    ("local", Engine::Local),
    ("slurm", Engine::Slurm),
    ("spark", Engine::Spark),
    ("external", Engine::External),
];

/// The flags of all jobs.
#[derive(Args)]
pub struct JobFlags {
    #[command(flatten)]
    read: ReadFlags,

    /// Compare two records only if these fields are equal
    #[arg(long, value_name = "LIST", allow_negative_numbers = true, help_heading = "Keys")]
    within: Vec<String>,

    /// Compare keys by a 128-bit digest, so that long ones need little memory
    #[arg(long, help_heading = "Keys")]
    digest: bool,

    /// Only keys that occur at least N times
    #[arg(long, value_name = "N", help_heading = "Selection")]
    min_count: Option<u64>,

    /// Only keys that occur at most N times
    #[arg(long, value_name = "N", help_heading = "Selection")]
    max_count: Option<u64>,

    /// Drop the keys that are in the list INPUT; repeatable
    #[arg(long, value_name = "INPUT", help_heading = "Selection")]
    exclude: Vec<PathBuf>,

    /// Keep only the keys that are in the list INPUT; repeatable
    #[arg(long, value_name = "INPUT", help_heading = "Selection")]
    intersect: Vec<PathBuf>,

    /// Read each line of a list as a bare key, whatever the file's name
    #[arg(long, help_heading = "Selection")]
    plain_lists: bool,

    /// Take the lists' keys from these fields, in place of those of -k
    #[arg(long, value_name = "LIST", allow_negative_numbers = true, help_heading = "Selection")]
    list_key: Option<String>,

    /// Replace FILE, which may be an input, in one step; an ending such as .csv, .jsonl, .parquet, .gz or .zst sets its format
    #[arg(short, long, value_name = "FILE", help_heading = "Output")]
    output: Option<PathBuf>,

    /// Write part-00000, ... and then _SUCCESS to DIR
    #[arg(long, value_name = "DIR", help_heading = "Output")]
    output_dir: Option<PathBuf>,

    /// With --output-dir: write a file for each input, with its name, format and compression
    #[arg(long, help_heading = "Output")]
    mirror: bool,

    /// Compress the parts of --output-dir
    #[arg(long, value_name = "FORMAT", ignore_case = true, help_heading = "Output", value_parser = choice(COMPRESSIONS))]
    compress: Option<Compression>,

    /// Print a summary on standard error
    #[arg(long, help_heading = "Output")]
    stats: bool,

    /// Write the job's figures to FILE as JSON, or with charts if FILE ends in .html
    #[arg(long, value_name = "FILE", help_heading = "Output")]
    report: Option<PathBuf>,

    /// For the Python module: end with the report on standard error, as one line of JSON
    #[arg(long, hide = true)]
    report_to_stderr: bool,

    /// For the Python module: write the progress to standard error, as lines
    #[arg(long, hide = true)]
    progress_to_stderr: bool,

    #[command(flatten)]
    resources: ResourceFlags,

    /// The hash function; choose sip if someone could craft colliding keys to slow the job down
    #[arg(long, default_value = "fast", ignore_case = true, help_heading = "Resources", value_parser = choice(HASHES))]
    hash: HashKind,

    /// Whether to take shortcuts that store fewer keys; they never change the answer
    #[arg(long, value_name = "WHEN", default_value = "auto", ignore_case = true, help_heading = "Resources", value_parser = choice(PREFILTERS))]
    prefilter: Prefilter,

    /// Share the work among N processes on this machine
    #[arg(long, value_name = "N", help_heading = "Fleet")]
    workers: Option<usize>,

    /// Use workers that are running: HOST:PORT[=WEIGHT],... or @FILE
    #[arg(long, value_name = "WORKERS", help_heading = "Fleet")]
    connect: Vec<String>,

    /// The secret of those workers
    #[arg(long, value_name = "FILE", help_heading = "Fleet")]
    secret_file: Option<PathBuf>,

    /// Go on without a worker that is silent for this long [default: 30]
    #[arg(long, value_name = "SECONDS", help_heading = "Fleet", value_parser = seconds)]
    worker_timeout: Option<Duration>,

    /// Run in stages, keeping finished tasks in DIR; run again to resume
    #[arg(long, value_name = "DIR", help_heading = "Staged jobs")]
    job_dir: Option<PathBuf>,

    /// What runs the tasks; external only plans them [default: local]
    #[arg(long, ignore_case = true, help_heading = "Staged jobs", value_parser = choice(ENGINES))]
    engine: Option<Engine>,

    /// One more argument for sbatch or spark-submit; repeatable
    #[arg(long, value_name = "ARG", allow_hyphen_values = true, help_heading = "Staged jobs")]
    engine_arg: Vec<OsString>,

    /// How much one map task reads [default: 256M, or more to keep to 1000 tasks]
    #[arg(long, value_name = "SIZE", help_heading = "Staged jobs")]
    split_size: Option<Size>,

    /// Discard the job in --job-dir, and start from scratch
    #[arg(long, help_heading = "Staged jobs")]
    restart: bool,
}

pub fn threshold(text: &str) -> Result<f64, &'static str> {
    text.parse().map_err(|_| "give a number from 0.5 to 1, such as 0.8")
}

pub fn share(text: &str) -> Result<f64, &'static str> {
    text.parse().map_err(|_| "give a share as a number up to 1, such as 0.5")
}

impl JobFlags {
    /// `own` holds the options that only one of the commands has.
    pub fn run(self, own: Options, terminal: &Arc<Terminal>) -> Outcome<ExitCode> {
        let mut read = ReadOptions::from(self.read);
        read.key.within = (!self.within.is_empty()).then(|| self.within.join(","));
        let options = Options {
            read,
            min_count: self.min_count,
            max_count: self.max_count,
            digest: self.digest,
            exclude: self.exclude,
            intersect: self.intersect,
            plain_lists: self.plain_lists,
            list_key: self.list_key,
            ignores_key_figures: !self.stats && !self.report_to_stderr && self.report.is_none(),
            write: WriteOptions {
                output: self.output,
                output_dir: self.output_dir,
                compress: self.compress,
                mirror: self.mirror,
                report: self.report,
                ..own.write
            },
            resources: self.resources.into(),
            hash: self.hash,
            prefilter: self.prefilter,
            workers: self.workers,
            connect: self.connect,
            secret_file: self.secret_file,
            worker_timeout: self.worker_timeout,
            job_dir: self.job_dir,
            engine: self.engine,
            engine_args: self.engine_arg,
            split_size: self.split_size,
            restart: self.restart,
            ..own
        };
        let WriteOptions { output, output_dir, removed, audit, report, seen, .. } = &options.write;
        if output.is_none() && output_dir.is_none() {
            terminal.expect_output(options.stream);
        }
        let found = ExitCode::from(u8::from(options.check));
        let observer: Arc<dyn Observer> = match self.progress_to_stderr {
            true => Arc::new(ProgressLines::new(terminal)),
            false => terminal.clone(),
        };
        let report = match run(&options, Delivery::stdout()?, observer) {
            Err(error @ Error::ReaderGone { .. }) if seen.is_some() => {
                let loss = "so what it may have missed was not added to the seen store; read all of the output";
                return Err(format!("{error}; the reader went away, {loss}").into());
            }
            Err(error @ Error::ReaderGone { .. }) if removed.is_some() || audit.is_some() => {
                let flag = if removed.is_some() { "--removed" } else { "--audit" };
                let loss = "would be incomplete, and was not written; read all of it, or use -o";
                return Err(format!("{error}, so {flag} {loss}").into());
            }
            Err(Error::ReaderGone { .. }) => {
                if report.is_some() {
                    terminal
                        .warn("the reader of the output went away, so --report was not written");
                }
                return Ok(found);
            }
            report => report?,
        };
        if let Some(job_dir) = options.job_dir.as_ref().filter(|_| !report.complete) {
            terminal.hint(&format!(
                "the job is planned in {}; list its stages with `dupmill job status`, and run their tasks with `dupmill job task`",
                job_dir.display()
            ));
        }
        if self.stats {
            terminal.clear();
            // With standard error closed there is nobody to tell, and the job is done.
            let _ = io::stderr().write_all(stats::summary(&report, &options).as_bytes());
        }
        if self.report_to_stderr {
            let _ = writeln!(io::stderr(), "report: {}", serde_json::to_string(&report)?);
        }
        Ok(if report.printed > 0 { found } else { ExitCode::SUCCESS })
    }
}
