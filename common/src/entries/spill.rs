//! Runs in the temp folder.

use std::sync::Mutex;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use super::run::{Run, RunWriter};
use crate::error::Result;
use crate::files::{TempDir, TempWriter};
use crate::threads::lock;

/// Keeps runs in the temp folder. All runs share a few files: one for each thread that writes at once.
pub struct Spill {
    /// The temp folder.
    pub folder: TempDir,
    idle: Mutex<Vec<RunWriter<TempWriter>>>,
    written_bytes: AtomicU64,
}

impl Spill {
    /// Nothing is made in `folder` until a run is written.
    pub fn new(folder: &TempDir) -> Self {
        Self { folder: folder.clone(), idle: Mutex::default(), written_bytes: AtomicU64::new(0) }
    }

    /// Stores what `fill` writes as one run.
    pub fn write_run(
        &self,
        fill: impl FnOnce(&mut RunWriter<TempWriter>) -> Result<()>,
    ) -> Result<Run> {
        let idle = lock(&self.idle).pop();
        let mut writer = idle.map_or_else(|| self.new_writer(), Ok)?;
        let run = self.fill(&mut writer, fill)?;
        lock(&self.idle).push(writer);
        Ok(run)
    }

    /// Starts a file.
    pub(super) fn new_writer(&self) -> Result<RunWriter<TempWriter>> {
        self.folder.create_file().map(RunWriter::new)
    }

    /// Adds what `fill` writes to the file of `writer`, as one run.
    pub(super) fn fill(
        &self,
        writer: &mut RunWriter<TempWriter>,
        fill: impl FnOnce(&mut RunWriter<TempWriter>) -> Result<()>,
    ) -> Result<Run> {
        let offset = writer.stream.bytes;
        fill(writer)?;
        let run = Run { extent: writer.end()?, file: writer.stream.file.clone(), offset };
        self.written_bytes.fetch_add(run.extent.bytes, Relaxed);
        Ok(run)
    }

    /// How much has been written.
    pub fn written_bytes(&self) -> u64 {
        self.written_bytes.load(Relaxed)
    }
}
