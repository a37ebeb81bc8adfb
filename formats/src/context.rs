//! What reading and writing work with in one process, and the memory that they take.

use std::ops::Range;
use std::sync::Arc;

use dupmill_common::error::Result;
use dupmill_common::memory::{Budget, Demand, MemoryLayout, Resources, keep_freed_bytes};
use dupmill_common::observer::Observer;
use dupmill_common::size::{MIB, Size};
use dupmill_keys::{Extractor, KeySpec, Pattern, SHORT_VALUE_BYTES, SORTING_PER_BYTE, SortRoom};
use dupmill_storage::{
    Draft, Location, MAX_READ_AHEAD_BYTES, MIN_UPLOAD_BYTES, RangeQueue, Storage,
};

/// The default `--max-line`, unless an eighth of the memory is less.
const DEFAULT_MAX_LINE_BYTES: usize = 64 * MIB;
/// The S3 client's code, threads and connections.
const S3_CLIENT_BYTES: usize = 3 * MIB;
const MIN_READ_AHEAD_BYTES: usize = 2 * MIB;
/// The most connections that one download or upload has.
const TRANSFER_DESCRIPTORS: usize = 8;
/// The most requests for small files that are under way at once.
const MAX_WAITING_DOWNLOADS: usize = 64;

/// What a process needs memory for in order to read and write.
#[derive(Clone, Debug, Default)]
pub struct IoNeeds {
    /// `--max-line`, if it was given.
    pub max_line: Option<Size>,
    /// The cap of the smallest other process that must hold a record.
    pub peer_memory_bytes: Option<usize>,
    /// The compiled `--regex`, if it takes keys by one.
    pub pattern: Option<Pattern>,
    /// Whether its keys may hold JSON objects, whose members are sorted.
    pub sorts_members: bool,
    /// Its lists of inputs, splits and tasks.
    pub listed_bytes: usize,
    /// Whether it reads from S3.
    pub downloads: bool,
    /// How many objects it writes at once.
    pub uploads: usize,
    /// How many compressed files it writes at once, and what their encoders take on one thread.
    pub encoders: usize,
    pub encoder_bytes: usize,
    /// Whether each thread has all of those, as under `--mirror`.
    pub threads_write_apart: bool,
    /// The largest footer of Parquet that each thread may hold.
    pub footer_bytes: usize,
}

impl IoNeeds {
    /// Adds these needs to a job's `own`, under a cap of `memory_bytes`.
    fn added_to(&self, own: Demand, memory_bytes: usize, threads: usize) -> Demand {
        let smallest_bytes = memory_bytes.min(self.peer_memory_bytes.unwrap_or(usize::MAX));
        let default_line_bytes = (smallest_bytes / 8).min(DEFAULT_MAX_LINE_BYTES);
        let record_bytes = self.max_line.map_or(default_line_bytes, |size| size.0 as usize);
        let sorting_bytes =
            if self.sorts_members { SORTING_PER_BYTE * SHORT_VALUE_BYTES } else { 0 };
        let download_bytes = if self.downloads { download_bytes(memory_bytes) } else { 0 };
        let client_bytes = if self.downloads || self.uploads > 0 { S3_CLIENT_BYTES } else { 0 };
        let pattern = self.pattern.as_ref();
        let writing_bytes =
            self.encoder_bytes + self.uploads * self.upload_bytes(memory_bytes, threads);
        let (apart, descriptors) =
            (usize::from(self.threads_write_apart), self.uploads * TRANSFER_DESCRIPTORS);
        Demand {
            record_bytes,
            record_is_default: self.max_line.is_none(),
            fixed_bytes: own.fixed_bytes
                + self.listed_bytes
                + (1 - apart) * writing_bytes
                + download_bytes
                + client_bytes
                + pattern.map_or(0, Pattern::shared_bytes),
            thread_bytes: own.thread_bytes
                + sorting_bytes
                + apart * writing_bytes
                + self.footer_bytes
                + self.freed_bytes(memory_bytes, threads)
                + pattern.map_or(0, Pattern::thread_bytes),
            // Enough for encoders to work on all threads, in large pieces.
            optional_bytes: self.encoder_bytes.saturating_mul(threads.saturating_mul(8)),
            fixed_descriptors: own.fixed_descriptors + (1 - apart) * descriptors,
            thread_descriptors: usize::from(self.downloads) * TRANSFER_DESCRIPTORS
                + apart * descriptors.max(1),
            max_threads: self.downloads.then_some(download_bytes / MIN_READ_AHEAD_BYTES),
            ..own
        }
    }

    /// What the allocator may keep for each thread. The library of Parquet allocates every page anew.
    fn freed_bytes(&self, memory_bytes: usize, threads: usize) -> usize {
        if self.footer_bytes > 0 { (memory_bytes / 16 / threads).min(32 * MIB) } else { 0 }
    }

    /// What one upload may hold.
    fn upload_bytes(&self, memory_bytes: usize, threads: usize) -> usize {
        let writers = if self.threads_write_apart { threads } else { 1 };
        (memory_bytes / 8 / writers).clamp(MIN_UPLOAD_BYTES, 4096 * MIB)
    }
}

/// How many requests for small files a process with `resources` may have under way at once.
pub fn requests_at_once(resources: &Resources) -> usize {
    (resources.descriptors / 8).min(resources.memory_bytes / MIB).clamp(1, MAX_WAITING_DOWNLOADS)
}

fn download_bytes(memory_bytes: usize) -> usize {
    (memory_bytes / 16).max(MIN_READ_AHEAD_BYTES)
}

/// Memory, storage and the observer.
pub struct IoContext {
    pub budget: Arc<Budget>,
    pub storage: Arc<Storage>,
    pub observer: Arc<dyn Observer>,
    /// The compiled `--regex`, if keys are taken by one.
    pub pattern: Option<Pattern>,
    sort_room: Arc<SortRoom>,
    /// How far each thread may read ahead in S3.
    pub(crate) read_ahead_bytes: usize,
    waiting_downloads: usize,
    pub(crate) upload_bytes: usize,
    /// What each encoder may take beyond its least.
    pub(crate) spare_encoder_bytes: usize,
}

impl IoContext {
    /// Shares out `resources` between `needs` and what the job demands for itself under a given cap,
    /// or says how much memory would be enough.
    pub fn new(
        resources: &Resources,
        needs: IoNeeds,
        own_demand: impl Fn(usize) -> Demand + Send + Sync + 'static,
        storage: &Arc<Storage>,
        observer: &Arc<dyn Observer>,
    ) -> Result<Self> {
        let blamed = match needs.max_line {
            Some(size) if size.0 > MIB as u64 => "records as long as --max-line allows",
            _ if needs.pattern.is_some() => "this job's --regex, list of inputs and buffers",
            _ => "this job's list of inputs, connections and output buffers",
        };
        let (pattern, threads) = (needs.pattern.clone(), resources.threads);
        let (encoders, write_apart) = (needs.encoders.max(1), needs.threads_write_apart);
        let upload_bytes = needs.upload_bytes(resources.memory_bytes, threads);
        keep_freed_bytes(needs.freed_bytes(resources.memory_bytes, threads));
        let budget = Budget::new(resources, blamed, move |cap| {
            needs.added_to(own_demand(cap), cap, threads)
        })?;
        let (layout, waiting_downloads) = (budget.layout, requests_at_once(resources));
        Ok(Self {
            sort_room: SortRoom::new(&budget).into(),
            budget,
            storage: Arc::clone(storage),
            observer: Arc::clone(observer),
            pattern,
            read_ahead_bytes: (download_bytes(layout.memory_bytes) / layout.threads)
                .min(MAX_READ_AHEAD_BYTES),
            waiting_downloads,
            upload_bytes,
            spare_encoder_bytes: layout.optional_bytes
                / encoders
                / if write_apart { layout.threads } else { 1 },
        })
    }

    /// How the memory is shared out.
    pub fn layout(&self) -> &MemoryLayout {
        &self.budget.layout
    }

    /// The longest record that may be read.
    #[inline]
    pub fn max_line_bytes(&self) -> usize {
        self.layout().record_bytes
    }

    /// An extractor for the keys of `spec`, which stays within this context's memory.
    pub fn extractor(&self, spec: &KeySpec) -> Extractor {
        Extractor::new(spec, self.pattern.as_ref(), self.max_line_bytes())
            .sorting_in(&self.sort_room)
    }

    /// Starts to read `ranges` of files, on up to all threads. Objects need [`IoNeeds::downloads`].
    pub fn queue<'a>(&'a self, ranges: &'a [(Location, Range<u64>)]) -> RangeQueue<'a> {
        let threads = self.layout().threads;
        let bytes = self.read_ahead_bytes * threads;
        RangeQueue::new(&self.storage, ranges, bytes, threads, self.waiting_downloads)
    }

    /// Starts a file or object.
    pub fn draft(&self, location: &Location) -> Result<Draft> {
        Draft::new(&self.storage, None, location, self.upload_bytes)
    }
}
