//! Checks a job's options and finds its inputs, before any is read.

use std::path::Path;
use std::sync::Arc;

use dupmill_common::entries::HashKey;
use dupmill_common::error::{Error, Result, refuse};
use dupmill_common::memory::{Demand, MIN_MEMORY_BYTES, Resources};
use dupmill_common::size::Size;
use dupmill_common::threads::Cancellation;
use dupmill_records::context::{IoContext, IoNeeds};
use dupmill_records::input::{Formats, InputSet, Role};
use dupmill_records::key::{KeyVersion, Pattern};
use dupmill_records::observer::Observer;
use dupmill_records::output::{Destination, Packing, Publication};
use dupmill_records::storage::{Location, Storage};
use dupmill_seen::MergeRoom;

use crate::conflicts;
use crate::context::Context;
use crate::options::{Kind, Options, OutputOrder};
use crate::question::Question;
use crate::stored_key_rules::StoredKeyRules;

/// A job whose options are sound.
pub struct Request<'a> {
    pub options: &'a Options,
    pub question: Question,
    pub publication: Publication,
    pub job_dir: Option<Location>,
    /// Those of this process. Each child of `--workers` has as much memory.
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
        conflicts::check_modes(options)?;
        let mut publication = Publication::named(&options.write)?;
        conflicts::check_question(options)?;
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
            files.detect_parquet(&storage)?;
            files.refuse_logged_tables(&storage)?;
        }
        let (formats, stores) = (files.formats(), StoredKeyRules::read(options, &files)?);
        let filled_in = stores.fill_in(options);
        let (mut question, stored_hash) =
            (Question::new(&filled_in, &formats)?, filled_in.hash_key());
        stores.fit(&mut question.rules, options, &formats)?;
        let (pattern, prints_records) =
            (question.rules.key.compile(memory_bytes)?, question.kind != Kind::Count);
        publication.fit_to(&mut files, prints_records, &storage)?;
        check_parquet_output(&publication, &question)?;
        #[cfg(feature = "parquet")]
        {
            let row_use = dupmill_records::input::RowUse {
                as_one_table: prints_records
                    && (!question.mirror || publication.removed.iter().any(is_parquet)),
                with_count: question.with_count && writes_parquet(&publication, &question),
                with_location: question.locate && writes_parquet(&publication, &question),
                as_parquet: question.mirror
                    || publication.output.iter().chain(&publication.removed).any(is_parquet),
            };
            files.survey_parquet(&question.rules, row_use, memory_bytes, &storage, &*observer)?;
        }
        let cancellation = Cancellation::default();
        Ok((
            Self {
                options,
                question,
                publication,
                job_dir,
                resources,
                hash: stored_hash.unstored(),
                stored_hash,
                formats,
                storage,
                observer,
                cancellation,
                pattern,
            },
            files,
        ))
    }

    /// The question that its options made under the key rules of version 1, as older job directories store it.
    pub fn question_of_version_1(&self) -> Option<Question> {
        let mut options = self.options.clone();
        options.read.key.version = KeyVersion::V1;
        Question::new(&options, &self.formats).ok().map(Question::without_newer_checks)
    }

    /// What this process needs in order to read `files`.
    pub fn needs_to_read(&self, files: &InputSet) -> IoNeeds {
        IoNeeds {
            max_line: self.options.read.max_line,
            pattern: self.pattern.clone(),
            sorts_members: self.question.rules.sorts_members(),
            listed_bytes: files.listed_bytes(),
            downloads: files.is_remote(),
            footer_bytes: files.footer_bytes(),
            ..IoNeeds::default()
        }
    }

    /// What a merge of a set's runs on so many `threads` works with.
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

fn is_parquet(output: &Destination) -> bool {
    output.packing() == Packing::Parquet
}

/// Whether the main output is Parquet.
fn writes_parquet(publication: &Publication, question: &Question) -> bool {
    (question.mirror && question.rules.key.is_parquet())
        || publication.output.iter().any(is_parquet)
}

/// Parquet is written a row group at a time.
fn check_parquet_output(publication: &Publication, question: &Question) -> Result<()> {
    refuse(&[(
        writes_parquet(publication, question) && question.order != OutputOrder::Input,
        "Parquet is written in input order; leave out --order and --top, or write JSON Lines, as with -o out.jsonl",
    )])
}
