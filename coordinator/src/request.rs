//! Checks a job's options and finds its inputs, before any is read.

use std::sync::Arc;

use dupmill_common::error::{Error, Result, refuse};
use dupmill_common::memory::{Demand, MIN_MEMORY_BYTES, Resources};
use dupmill_common::size::Size;
use dupmill_common::threads::Cancellation;
use dupmill_records::context::{IoContext, IoNeeds};
use dupmill_records::input::{InputSet, Role};
use dupmill_records::key::Pattern;
use dupmill_records::observer::Observer;
use dupmill_records::output::Publication;
use dupmill_records::storage::{Location, Storage};

use crate::context::Context;
use crate::options::{Engine, Kind, Options};
use crate::question::Question;

/// A job whose options are sound.
pub struct Request<'a> {
    pub options: &'a Options,
    pub question: Question,
    pub publication: Publication,
    pub job_dir: Option<Location>,
    /// Those of this process. Each child of `--workers` has as much memory.
    pub resources: Resources,
    pub storage: Arc<Storage>,
    pub observer: Arc<dyn Observer>,
    pub cancellation: Cancellation,
    pattern: Option<Pattern>,
}

impl<'a> Request<'a> {
    /// Refuses any `options` that make no sense.
    pub fn new(options: &'a Options, observer: Arc<dyn Observer>) -> Result<Self> {
        check_modes(options)?;
        let (publication, question) =
            (Publication::named(&options.write)?, Question::new(options)?);
        let mut resources = options.resources.resolve()?;
        resources.memory_bytes /= options.workers.unwrap_or(0).saturating_add(1);
        if resources.memory_bytes < MIN_MEMORY_BYTES {
            let need = format!("{} workers and their coordinator", options.workers.unwrap_or(0));
            return Err(Error::Memory { need, memory: Size::of(MIN_MEMORY_BYTES) });
        }
        if let (Kind::Dups, Some(least @ ..2)) = (options.kind, options.min_count) {
            observer.warn(&format!(
                "--min-count {least} is ignored, since dups prints only keys that repeat; to count every key, use `uniq -c`"
            ));
        }
        Ok(Self {
            options,
            pattern: question.rules.key.compile(resources.memory_bytes)?,
            question,
            publication,
            job_dir: options.job_dir.as_deref().map(Location::parse).transpose()?,
            resources,
            storage: Arc::new(Storage::new(options.read.s3_auth, &observer)),
            observer,
            cancellation: Cancellation::default(),
        })
    }

    /// Lists the inputs, and refuses the job if it would harm any.
    pub fn find_inputs(&mut self) -> Result<InputSet> {
        let Options { exclude, intersect, read, .. } = self.options;
        let excluded = exclude.iter().map(|list| (Role::Exclude, list.as_path()));
        let lists: Vec<_> = excluded
            .chain(intersect.iter().map(|list| (Role::Intersect, list.as_path())))
            .collect();
        let Self { publication, job_dir, resources, storage, observer, .. } = self;
        publication.find_inputs(
            read,
            &lists,
            job_dir.as_ref(),
            resources.memory_bytes,
            storage,
            &**observer,
        )
    }

    /// What this process needs in order to read `files`.
    pub fn needs_to_read(&self, files: &InputSet) -> IoNeeds {
        IoNeeds {
            max_line: self.options.read.max_line,
            pattern: self.pattern.clone(),
            by_value: self.question.rules.key.by_value,
            listed_bytes: files.listed_bytes(),
            downloads: files.is_remote(),
            ..IoNeeds::default()
        }
    }

    /// A context for this process. See [`IoContext::new`].
    pub fn context(
        &self,
        needs: IoNeeds,
        own_demand: impl Fn(usize) -> Demand + Send + Sync + 'static,
    ) -> Result<Context> {
        let io = IoContext::new(&self.resources, needs, own_demand, &self.storage, &self.observer)?;
        Ok(Context::new(io, &self.resources, self.cancellation.clone()))
    }
}

fn check_modes(options: &Options) -> Result<()> {
    let is_fleet = options.workers.is_some() || !options.connect.is_empty();
    let is_staged = options.job_dir.is_some();
    refuse(&[
        (
            options.workers.is_some() && !options.connect.is_empty(),
            "choose either --workers or --connect",
        ),
        (options.workers == Some(0), "--workers must be at least 1"),
        (
            options.secret_file.is_some() && options.connect.is_empty(),
            "--secret-file is for --connect",
        ),
        (
            options.worker_timeout.is_some() && !is_fleet,
            "--worker-timeout is for --workers or --connect",
        ),
        (
            is_staged && is_fleet,
            "a staged job has tasks, not workers; leave out --workers and --connect",
        ),
        (
            !is_staged
                && (options.engine.is_some() || options.split_size.is_some() || options.restart),
            "--engine, --split-size and --restart need --job-dir",
        ),
        (
            !options.engine_args.is_empty()
                && !matches!(options.engine, Some(Engine::Slurm | Engine::Spark)),
            "--engine-arg is for --engine slurm or spark",
        ),
    ])
}
