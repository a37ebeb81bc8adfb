//! What the operations of one process work with.

use std::sync::Arc;

use dupmill_common::error::Result;
use dupmill_common::resources::{MemoryPlan, Resources};
use dupmill_common::size::{KIB, MIB};
use dupmill_worker::Workspace;

use crate::observer::Observer;
use crate::output::Destination;
use crate::storage::{Draft, Location, MIN_UPLOAD_BYTES, Storage};

/// An input's name, split and facts.
const INPUT_BYTES: usize = KIB / 2;
/// A zstd encoder's window and tables.
const ENCODER_BYTES: usize = 4 * MIB;
/// The S3 client's code, threads and connections.
const S3_CLIENT_BYTES: usize = 3 * MIB;
const MIN_READ_AHEAD_BYTES: usize = 2 * MIB;

/// What a job needs memory for beside entries.
#[derive(Clone, Copy, Debug, Default)]
pub struct Needs {
    /// The greatest length of an entry's key and record together.
    pub entry_bytes: usize,
    /// The number of splits, and of other things that it keeps a line about.
    pub listed: usize,
    /// Whether it reads from S3.
    pub downloads: bool,
    /// How many objects it writes at once.
    pub uploads: usize,
    /// How many compressed files it writes at once.
    pub encoders: usize,
    /// The buffers of its connections to workers.
    pub link_bytes: usize,
}

impl Needs {
    /// Adds what it takes to write to `destinations` at once.
    pub fn writing<'a>(mut self, destinations: impl IntoIterator<Item = &'a Destination>) -> Self {
        for destination in destinations {
            self.uploads += usize::from(destination.location().is_remote());
            self.encoders += usize::from(destination.compression().is_some());
        }
        self
    }
}

/// Memory, disk, storage and the observer.
pub struct Context {
    pub workspace: Arc<Workspace>,
    pub storage: Arc<Storage>,
    pub observer: Arc<dyn Observer>,
    /// How far each thread may read ahead in S3.
    pub read_ahead_bytes: usize,
    upload_bytes: usize,
}

impl Context {
    /// Shares out `resources`, or says how much memory `needs` take.
    pub fn new(
        resources: &Resources,
        needs: Needs,
        storage: &Arc<Storage>,
        observer: &Arc<dyn Observer>,
    ) -> Result<Self> {
        let mut resources = resources.clone();
        let upload_bytes = (resources.memory_bytes / 8).clamp(MIN_UPLOAD_BYTES, 4096 * MIB);
        let mut download_bytes = 0;
        if needs.downloads {
            download_bytes = (resources.memory_bytes / 16).max(MIN_READ_AHEAD_BYTES);
            resources.threads = resources.threads.min(download_bytes / MIN_READ_AHEAD_BYTES);
        }
        let client_bytes = if needs.downloads || needs.uploads > 0 { S3_CLIENT_BYTES } else { 0 };
        let buffer_bytes = needs.listed * INPUT_BYTES
            + needs.encoders * ENCODER_BYTES
            + needs.uploads * upload_bytes
            + needs.link_bytes
            + download_bytes
            + client_bytes;
        let plan = MemoryPlan::new(&resources, needs.entry_bytes, buffer_bytes)?;
        Ok(Self {
            workspace: Workspace::new(plan, &resources.temp_dir),
            storage: Arc::clone(storage),
            observer: Arc::clone(observer),
            read_ahead_bytes: (download_bytes / plan.threads).min(64 * MIB),
            upload_bytes,
        })
    }

    /// How its memory is shared out.
    pub fn plan(&self) -> &MemoryPlan {
        self.workspace.plan()
    }

    /// Starts a file or object.
    pub fn draft(&self, location: &Location) -> Result<Draft> {
        Draft::new(&self.storage, location, self.upload_bytes)
    }
}
