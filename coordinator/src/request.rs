//! Checks a job's options and finds its inputs, before any is read.

use std::path::Path;
use std::sync::Arc;

use dupmill_common::entries::HashKey;
use dupmill_common::error::{Error, Result, refuse};
use dupmill_common::memory::{Demand, MIN_MEMORY_BYTES, Resources};
use dupmill_common::observer::Observer;
use dupmill_common::size::Size;
use dupmill_common::threads::Cancellation;
use dupmill_formats::any_format::AnyFormat;
use dupmill_formats::context::{IoContext, IoNeeds};
use dupmill_formats::format::{Format, RowUse, Survey};
use dupmill_formats::input::{Formats, InputSet, Role};
use dupmill_formats::output::{Destination, Publication};
use dupmill_formats::print::NewColumns;
use dupmill_keys::{KeyVersion, Pattern};
use dupmill_operators::context::Context;
use dupmill_operators::spec::JobSpec;
use dupmill_seen::MergeRoom;
use dupmill_storage::{Location, Storage};

use crate::options::{Kind, Options, OutputOrder};
use crate::parse;
use crate::stored_key_rules::StoredKeyRules;

/// A job whose options are sound.
pub struct Request<'a> {
    pub options: &'a Options,
    pub job: JobSpec,
    pub publication: Publication,
    pub job_dir: Option<Location>,
    /// The resources of this process. Each child of `--workers` has as much memory.
    pub resources: Resources,
    /// The hash of a job that stores no hashes. A seen store puts its own in its place.
    pub hash: HashKey,
    /// The hash for a new job directory or seen store.
    pub stored_hash: HashKey,
    formats: Formats,
    pub storage: Arc<Storage>,
    pub observer: Arc<dyn Observer>,
    pub cancellation: Cancellation,
    pattern: Option<Pattern>,
}

impl<'a> Request<'a> {
    /// Refuses any `options` that make no sense, lists the files that they name, and refuses the job if it does not fit those.
    pub fn new(options: &'a Options, observer: Arc<dyn Observer>) -> Result<(Self, InputSet)> {
        options.cancellation.check()?;
        let mut publication = Publication::named(&options.write)?;
        parse::check(options)?;
        options.read.check()?;
        let mut resources = options.resources.resolve()?;
        resources.memory_bytes /= options.workers.unwrap_or(0).saturating_add(1);
        if resources.memory_bytes < MIN_MEMORY_BYTES {
            let need = format!("{} workers and their coordinator", options.workers.unwrap_or(0));
            return Err(Error::Memory { need, memory: Size::of(MIN_MEMORY_BYTES) });
        }
        let (job_dir, memory_bytes) =
            (options.job_dir.as_deref().map(Location::parse).transpose()?, resources.memory_bytes);
        let storage = Arc::new(Storage::new(options.read.s3_auth, &observer));
        let mut files = publication.find_inputs(
            &options.read,
            &lists(options),
            job_dir.as_ref(),
            memory_bytes,
            &storage,
            &*observer,
        )?;
        if !options.read.is_raw() {
            files.detect_kinds(&storage)?;
            files.refuse_logged_tables(&storage)?;
        }
        let (formats, stores) = (files.formats(), StoredKeyRules::read(options, &files)?);
        let filled_in = stores.fill_in(options);
        let (mut job, stored_hash) = (parse::job(&filled_in, &formats)?, filled_in.hash_key());
        stores.fit(&mut job.rules, options, &formats)?;
        let (pattern, prints_records) =
            (job.rules.key.compile(memory_bytes)?, job.kind() != Kind::Count);
        publication.fit_to(&mut files, prints_records, &storage)?;
        let row_use = row_use(&publication, &job, &formats)?;
        let survey = Survey {
            rules: &job.rules,
            row_use,
            memory_bytes,
            storage: &storage,
            observer: &*observer,
        };
        AnyFormat::survey(&mut files, &survey)?;
        let request = Self {
            options,
            job,
            publication,
            job_dir,
            resources,
            hash: stored_hash.unstored(),
            stored_hash,
            formats,
            storage,
            observer,
            cancellation: options.cancellation.child(),
            pattern,
        };
        Ok((request, files))
    }

    /// The job that its options made under the key rules of version 1, as older job directories store it.
    pub fn job_of_version_1(&self) -> Option<JobSpec> {
        let mut options = self.options.clone();
        options.read.key.version = KeyVersion::V1;
        parse::job(&options, &self.formats).ok().map(JobSpec::without_newer_checks)
    }

    /// What this process needs in order to read `files`.
    pub fn needs_to_read(&self, files: &InputSet) -> IoNeeds {
        let (max_line, listed_bytes) = (self.options.read.max_line, files.listed_bytes());
        IoNeeds { max_line, listed_bytes, ..self.job.rules.needs(files, self.pattern.clone()) }
    }

    /// What a merge of a set's runs on this many `threads` works with.
    pub fn merge_room(&self, threads: usize) -> MergeRoom {
        MergeRoom {
            threads,
            temp_dir: self.resources.temp_dir.clone(),
            cancellation: self.cancellation.clone(),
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

fn lists(options: &Options) -> Vec<(Role, &Path)> {
    let excluded = options.exclude.iter().map(|list| (Role::Exclude, list.as_path()));
    excluded.chain(options.intersect.iter().map(|list| (Role::Intersect, list.as_path()))).collect()
}

/// What `job` does with columnar rows. Fails if it would write them out of order, since they are copied a row group at a time.
fn row_use(publication: &Publication, job: &JobSpec, formats: &Formats) -> Result<RowUse> {
    let is_columnar =
        |output: &Option<Destination>| output.iter().any(|it| it.packing().kind.is_columnar());
    let (kind, removes_columns) = (formats.input_kind, is_columnar(&publication.removed));
    let writes_columns =
        (job.is_mirror() && kind.is_columnar()) || is_columnar(&publication.output);
    refuse(&[(
        writes_columns && job.order() != OutputOrder::Input,
        &format!(
            "{kind} is written in input order; leave out --order and --top, or write JSON Lines, as with -o out.jsonl"
        ),
    )])?;
    Ok(RowUse {
        as_one_table: job.kind() != Kind::Count && (!job.is_mirror() || removes_columns),
        as_columns: writes_columns || removes_columns,
        cuts_text: job.cutting().is_some(),
        added: NewColumns {
            count: job.columns.count && writes_columns,
            location: job.columns.location && writes_columns,
            marks: job.kind() == Kind::Mark,
        },
    })
}
