//! `dups`, `uniq` and `count`.

use std::ffi::OsString;
use std::io::{self, Write};
use std::path::PathBuf;
use std::process::ExitCode;
use std::sync::Arc;
use std::time::Duration;

use clap::Args;
use dupmill::{Job, Order};
use dupmill_common::hash::HashKind;
use dupmill_common::size::Size;
use dupmill_coordinator::options::{Compression, Engine, Kind, Options, Prefilter};

use super::flags::{ReadFlags, ResourceFlags, choice};
use super::terminal::Terminal;
use super::{Outcome, stats};

/// Print each line that occurs more than once, once
#[derive(Args)]
#[command(after_help = "\
Examples:
  dupmill dups big.txt                       the lines that repeat
  dupmill dups --all --locate src/           every copy, with file and line
  dupmill dups --csv -k id --check crm.csv   exit 1 if two rows share an id
  dupmill dups --workers 4 -S 8G big.txt     count in four worker processes")]
pub struct Dups {
    #[command(flatten)]
    common: Common,

    #[command(flatten)]
    columns: Columns,

    /// Print every occurrence of each selected key
    #[arg(long, help_heading = "Selection")]
    all: bool,

    /// Exit 1 if anything is selected
    #[arg(long, help_heading = "Selection")]
    check: bool,
}

impl Dups {
    pub fn run(self, terminal: &Arc<Terminal>) -> Outcome {
        let Columns { count: with_count, locate } = self.columns;
        let own =
            Options { kind: Kind::Dups, with_count, locate, all: self.all, ..Options::default() };
        self.common.run(own, self.check, terminal)
    }
}

/// Print each distinct line once
#[derive(Args)]
#[command(after_help = "\
Examples:
  dupmill uniq words.txt -o words.txt           drop repeats in place
  dupmill uniq --max-count 1 a.txt              the lines that never repeat
  dupmill uniq today.txt --exclude seen/        lines in no earlier file
  dupmill uniq --jsonl -k text in/ -o out.zst   one document for each text")]
pub struct Uniq {
    #[command(flatten)]
    common: Common,

    #[command(flatten)]
    columns: Columns,

    /// Also write every record that is not printed to FILE
    #[arg(long, value_name = "FILE", help_heading = "Output")]
    removed: Option<PathBuf>,
}

impl Uniq {
    pub fn run(self, terminal: &Arc<Terminal>) -> Outcome {
        let Columns { count: with_count, locate } = self.columns;
        let own = Options {
            kind: Kind::Uniq,
            with_count,
            locate,
            removed: self.removed,
            ..Options::default()
        };
        self.common.run(own, false, terminal)
    }
}

/// Print COUNT<TAB>KEY for each distinct key, most frequent first
#[derive(Args)]
#[command(after_help = "\
Examples:
  dupmill count words.txt                      how often each line occurs
  dupmill count -k 1 --top 10 access.log*      the ten busiest clients
  dupmill count --regex 'user=(\\w+)' app.log   how often each user appears")]
pub struct Count {
    #[command(flatten)]
    common: Common,
}

impl Count {
    pub fn run(self, terminal: &Arc<Terminal>) -> Outcome {
        self.common.run(Options { kind: Kind::Count, ..Options::default() }, false, terminal)
    }
}

/// What can be put before a record.
#[derive(Args)]
struct Columns {
    /// Put COUNT<TAB> before each line
    #[arg(short, long, help_heading = "Output")]
    count: bool,

    /// Put FILE:LINE<TAB> before each record
    #[arg(long, help_heading = "Output")]
    locate: bool,
}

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

/// The flags of all three jobs.
#[derive(Args)]
struct Common {
    #[command(flatten)]
    read: ReadFlags,

    /// Only keys that occur at least N times
    #[arg(long, value_name = "N", help_heading = "Selection")]
    min_count: Option<u64>,

    /// Only keys that occur at most N times
    #[arg(long, value_name = "N", help_heading = "Selection")]
    max_count: Option<u64>,

    /// Only the N most frequent keys; implies --order count
    #[arg(long, value_name = "N", help_heading = "Selection")]
    top: Option<u64>,

    /// Leave out keys that this list holds; repeatable
    #[arg(long, value_name = "INPUT", help_heading = "Selection")]
    exclude: Vec<PathBuf>,

    /// Keep only keys that one of these lists holds; repeatable
    #[arg(long, value_name = "INPUT", help_heading = "Selection")]
    intersect: Vec<PathBuf>,

    /// The lists hold bare keys, one a line; for --jsonl, 17 is a number and "17" a string
    #[arg(long, help_heading = "Selection")]
    plain_lists: bool,

    /// The lists have their key in these fields
    #[arg(long, value_name = "LIST", allow_negative_numbers = true, help_heading = "Selection")]
    list_key: Option<String>,

    /// By first occurrence, by count, by key bytes, or fastest [default: input; for count, count]
    #[arg(long, ignore_case = true, help_heading = "Output", value_parser = choice(ORDERS))]
    order: Option<Order>,

    /// Replace FILE, which may be an input, in one step; .gz and .zst compress
    #[arg(short, long, value_name = "FILE", help_heading = "Output")]
    output: Option<PathBuf>,

    /// Write part-00000, ... and then _SUCCESS to DIR
    #[arg(long, value_name = "DIR", help_heading = "Output")]
    output_dir: Option<PathBuf>,

    /// Compress the parts of --output-dir
    #[arg(long, value_name = "FORMAT", ignore_case = true, help_heading = "Output", value_parser = choice(COMPRESSIONS))]
    compress: Option<Compression>,

    /// Print a summary on standard error
    #[arg(long, help_heading = "Output")]
    stats: bool,

    /// Write that summary to FILE, as JSON
    #[arg(long, value_name = "FILE", help_heading = "Output")]
    report: Option<PathBuf>,

    #[command(flatten)]
    resources: ResourceFlags,

    /// sip is SipHash, for input that an adversary writes
    #[arg(long, default_value = "fast", ignore_case = true, help_heading = "Resources", value_parser = choice(HASHES))]
    hash: HashKind,

    /// A hint: read twice, so that lines seen once are never stored or sent
    #[arg(long, value_name = "WHEN", default_value = "auto", ignore_case = true, help_heading = "Resources", value_parser = choice(PREFILTERS))]
    prefilter: Prefilter,

    /// Count in N worker processes, started here
    #[arg(long, value_name = "N", help_heading = "Fleet")]
    workers: Option<usize>,

    /// Count on running workers: HOST:PORT[=WEIGHT],... or @FILE
    #[arg(long, value_name = "WORKERS", help_heading = "Fleet")]
    connect: Vec<String>,

    /// The secret of those workers
    #[arg(long, value_name = "FILE", help_heading = "Fleet")]
    secret_file: Option<PathBuf>,

    /// Drop a worker that is silent for so long [default: 30]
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

    /// How much one map task reads [default: 256M, or more to keep to 4096 tasks]
    #[arg(long, value_name = "SIZE", help_heading = "Staged jobs")]
    split_size: Option<Size>,

    /// Drop the job that DIR holds, and start afresh
    #[arg(long, help_heading = "Staged jobs")]
    restart: bool,
}

fn seconds(text: &str) -> Result<Duration, &'static str> {
    text.parse()
        .ok()
        .and_then(|seconds| Duration::try_from_secs_f64(seconds).ok())
        .ok_or("give a number of seconds")
}

impl Common {
    /// `own` holds the options that only one of the commands has.
    fn run(self, own: Options, check: bool, terminal: &Arc<Terminal>) -> Outcome {
        let options = Options {
            read: self.read.into(),
            min_count: self.min_count,
            max_count: self.max_count,
            top: self.top,
            exclude: self.exclude,
            intersect: self.intersect,
            plain_lists: self.plain_lists,
            list_key: self.list_key,
            order: self.order,
            output: self.output,
            output_dir: self.output_dir,
            compress: self.compress,
            report: self.report,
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
        if options.output.is_none() && options.output_dir.is_none() {
            terminal.expect_output(false);
        }
        let has_removed = options.removed.is_some();
        let found = ExitCode::from(u8::from(check));
        let is_closed_pipe = |cause: &io::Error| cause.kind() == io::ErrorKind::BrokenPipe;
        let report = match Job::from_command_line(options, terminal.clone()).print() {
            Err(error) if error.io_error().is_some_and(is_closed_pipe) => {
                let loss = "so --removed would be incomplete, and was not written; read all of it, or use -o";
                return if has_removed {
                    Err(format!("{error}, {loss}").into())
                } else {
                    Ok(found)
                };
            }
            report => report?,
        };
        if self.stats {
            terminal.clear();
            // With standard error closed there is nobody to tell, and the job is done.
            let _ = io::stderr().write_all(stats::summary(&report).as_bytes());
        }
        Ok(if report.printed > 0 { found } else { ExitCode::SUCCESS })
    }
}
