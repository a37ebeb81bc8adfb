//! The temp folder. Its files have no name from birth, so even SIGKILL leaves none behind.

use std::fs::File;
use std::io::{self, Write};
use std::num::NonZero;
use std::ops::Range;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex};

use rustix::fs::{Access, Advice, FallocateFlags, fadvise, fallocate};

use super::dead_ranges::DeadRanges;
use super::read_at::ReadAt;
use crate::error::{Error, Result};
use crate::threads::lock;

/// Not `/tmp`, which is often memory.
const USUAL_FOLDER: &str = "/var/tmp";

/// The temp folder. Calls on its files are counted, so that a stalled disk can be noticed.
#[derive(Clone, Debug)]
pub struct TempDir(Arc<Shared>);

#[derive(Debug)]
struct Shared {
    path: PathBuf,
    started_calls: AtomicU64,
    finished_calls: AtomicU64,
}

impl TempDir {
    /// The folder at `path`, which is not touched yet.
    pub fn new(path: PathBuf) -> Self {
        Self(Arc::new(Shared { path, started_calls: 0.into(), finished_calls: 0.into() }))
    }

    /// The folder's path.
    pub fn path(&self) -> &Path {
        &self.0.path
    }

    /// Fails if the folder is missing. Without this check, that would show only once the data has grown enough to spill.
    pub fn check(&self) -> Result<()> {
        self.path().join(".").metadata().map(drop).map_err(|cause| self.failed(cause))
    }

    /// The free space of the folder's file system, unless the folder is missing.
    pub fn free_bytes(&self) -> Option<u64> {
        let system = rustix::fs::statvfs(self.path()).ok()?;
        Some(system.f_bavail.saturating_mul(system.f_frsize))
    }

    /// Makes an empty file.
    pub fn create_file(&self) -> Result<TempWriter> {
        let made = self.counted(|| tempfile::tempfile_in(self.path()));
        // The message of `tempfile` would name a file that never existed.
        let file = made.map_err(|cause| self.failed(cause.kind().into()))?;
        let file = TempFile { file, folder: self.clone(), dead_ranges: Mutex::default() };
        Ok(TempWriter { file: Arc::new(file), bytes: 0 })
    }

    /// How many calls have returned, if another is under way. If that number stays the same, the disk has stalled.
    pub fn progress(&self) -> Option<u64> {
        let finished_calls = self.0.finished_calls.load(Relaxed);
        (self.0.started_calls.load(Relaxed) > finished_calls).then_some(finished_calls)
    }

    fn counted<T>(&self, call: impl FnOnce() -> T) -> T {
        self.0.started_calls.fetch_add(1, Relaxed);
        let result = call();
        self.0.finished_calls.fetch_add(1, Relaxed);
        result
    }

    fn failed(&self, cause: io::Error) -> Error {
        Error::Temp { folder: self.path().display().to_string(), cause }
    }
}

/// `$TMPDIR`, unless that folder is in memory, where spilled data would still count against the memory limit.
pub(crate) fn default_temp_folder() -> PathBuf {
    let named = std::env::var_os("TMPDIR").filter(|name| !name.is_empty()).map(PathBuf::from);
    let has_better = |folder: &PathBuf| is_memory(folder) && is_on_disk(USUAL_FOLDER.as_ref());
    named.filter(|folder| !has_better(folder)).unwrap_or(USUAL_FOLDER.into())
}

/// Whether `folder` is writable, and is not a file system in memory.
pub fn is_on_disk(folder: &Path) -> bool {
    rustix::fs::access(folder, Access::WRITE_OK).is_ok() && !is_memory(folder)
}

fn is_memory(folder: &Path) -> bool {
    const TMPFS: u32 = 0x0102_1994;
    const RAMFS: u32 = 0x8584_58f6;
    rustix::fs::statfs(folder).is_ok_and(|system| matches!(system.f_type as u32, TMPFS | RAMFS))
}

/// A nameless file in the temp folder.
pub struct TempFile {
    file: File,
    folder: TempDir,
    dead_ranges: Mutex<DeadRanges>,
}

/// Appends to a [`TempFile`].
pub struct TempWriter {
    /// The file, which can be read meanwhile.
    pub file: Arc<TempFile>,
    /// The file's length.
    pub bytes: u64,
}

impl Write for TempWriter {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let TempFile { file, folder, .. } = &*self.file;
        folder
            .counted(|| file.write_all_at(bytes, self.bytes))
            .map_err(|cause| folder.failed(cause))?;
        self.bytes += bytes.len() as u64;
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl ReadAt for TempFile {
    fn read_exact_at(&self, buffer: &mut [u8], offset: u64) -> io::Result<()> {
        self.folder.counted(|| self.file.read_exact_at(buffer, offset))
    }

    fn place(&self) -> String {
        format!("the temp folder {}", self.folder.path().display())
    }

    fn announce(&self, range: Range<u64>) {
        let length = NonZero::new(range.end - range.start);
        let _ = self.folder.counted(|| fadvise(&self.file, range.start, length, Advice::WillNeed));
    }

    fn discard(&self, range: Range<u64>) {
        // If the length is unknown, a length of 0 causes the holes to be made at once.
        let file_bytes = self.folder.counted(|| self.file.metadata()).map_or(0, |meta| meta.len());
        let holes = lock(&self.dead_ranges).add(range, file_bytes);
        let flags = FallocateFlags::PUNCH_HOLE | FallocateFlags::KEEP_SIZE;
        for hole in holes {
            let punch = || fallocate(&self.file, flags, hole.start, hole.end - hole.start);
            // Where holes cannot be made, the space comes back when the job ends.
            let _ = self.folder.counted(punch);
        }
    }
}
