//! A job's options as they were given, before they are checked.

use std::ffi::OsString;
use std::path::PathBuf;
use std::time::{Duration, SystemTime};

use dupmill_common::entries::{HashKey, HashKind};
use dupmill_common::error::{Error, Result};
use dupmill_common::memory::{Resources, Squeeze};
use dupmill_common::size::Size;
use dupmill_common::threads::Cancellation;
use dupmill_formats::options::{ReadOptions, WriteOptions};

pub use dupmill_operators::scan::Prefilter;
pub use dupmill_operators::spec::{Kind, OutputOrder};

/// What runs the tasks of a staged job.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Engine {
    /// This process.
    #[default]
    Local,
    /// Slurm, through `sbatch`.
    Slurm,
    /// Spark, through `spark-submit`.
    Spark,
    /// Some other scheduler: the job is only planned.
    External,
}

/// What one process may use. Each field is the command-line option of that name.
#[derive(Clone, Debug, Default)]
#[allow(missing_docs, reason = "docs/reference.md explains the options")]
pub struct ResourceOptions {
    pub memory: Option<Size>,
    pub threads: Option<usize>,
    pub temp_dir: Option<PathBuf>,
    /// For tests only.
    pub squeeze: Option<Squeeze>,
}

impl ResourceOptions {
    /// Checks them, and fills in the defaults.
    pub fn resolve(&self) -> Result<Resources> {
        let resources = Resources::new(self.memory, self.threads, self.temp_dir.clone())?;
        Ok(Resources { squeeze: self.squeeze, ..resources })
    }
}

/// A job. Each field is the command-line option of that name.
#[derive(Clone, Debug, Default)]
#[allow(missing_docs, reason = "docs/reference.md explains the options")]
pub struct Options {
    pub kind: Kind,
    pub read: ReadOptions,

    pub with_count: bool,
    pub min_count: Option<u64>,
    pub max_count: Option<u64>,
    pub top: Option<u64>,
    pub exclude: Vec<PathBuf>,
    pub intersect: Vec<PathBuf>,
    pub plain_lists: bool,
    pub list_key: Option<String>,
    pub locate: bool,
    pub all: bool,
    pub digest: bool,
    pub check: bool,
    pub keep: Vec<String>,
    pub similar: Option<f64>,
    pub shingle: Option<String>,
    pub contains: Option<f64>,
    pub passage: Option<String>,
    pub drop_above: Option<f64>,
    pub order: Option<OutputOrder>,

    pub stream: bool,
    pub forget_after: Option<Duration>,
    pub once_per: Option<Duration>,
    pub as_of: Option<SystemTime>,

    pub write: WriteOptions,

    pub resources: ResourceOptions,
    pub hash: HashKind,
    /// For tests only, so that a run can be replayed.
    pub hash_seed: Option<[u64; 2]>,
    pub prefilter: Prefilter,
    /// Set if nobody reads the report's figures on keys and on dropped records. The job then need not count every key.
    pub ignores_key_figures: bool,
    /// Lets another thread stop the job.
    pub cancellation: Cancellation,

    pub workers: Option<usize>,
    pub connect: Vec<String>,
    pub secret_file: Option<PathBuf>,
    pub worker_timeout: Option<Duration>,

    pub job_dir: Option<PathBuf>,
    pub engine: Option<Engine>,
    pub engine_args: Vec<OsString>,
    pub split_size: Option<Size>,
    pub restart: bool,
}

impl Options {
    /// The job's hash, with a fresh key, so that no prepared input fills one partition.
    pub(crate) fn hash_key(&self) -> HashKey {
        HashKey { kind: self.hash, seed: self.hash_seed.unwrap_or_else(rand::random) }
    }

    pub(crate) fn is_fleet(&self) -> bool {
        self.workers.is_some() || !self.connect.is_empty()
    }

    pub(crate) fn selects_by_count(&self) -> bool {
        self.top.or(self.min_count).or(self.max_count).is_some() || self.keeps_none()
    }

    /// `--keep none` is `--max-count 1`.
    pub(crate) fn keeps_none(&self) -> bool {
        matches!(&self.keep[..], [only] if only.eq_ignore_ascii_case("none"))
    }

    /// What was given to `--keep`, if that chooses a record.
    pub(crate) fn keep_rules(&self) -> &[String] {
        if self.keeps_none() || self.kind == Kind::Strip { &[] } else { &self.keep }
    }
}

/// This binary, which `--workers` and the tasks of engines run too. Only the command has those options.
pub(crate) fn program() -> Result<PathBuf> {
    std::env::current_exe().map_err(Error::io("find", "this program"))
}
