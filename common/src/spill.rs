//! The temp folder. Its files have no name from birth, so even SIGKILL leaves none behind.

use std::fs::File;
use std::io::{self, Write};
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex};

use crate::error::{Error, Result};
use crate::run::{ReadAt, Run, RunWriter};
use crate::threads::lock;

/// Keeps runs in the temp folder. All runs share a few files: one for each thread that writes at once.
pub struct Spill {
    folder: PathBuf,
    idle: Mutex<Vec<RunWriter<TempWriter>>>,
    written_bytes: AtomicU64,
}

impl Spill {
    /// Nothing is made in `folder` until a run is written.
    pub fn new(folder: &Path) -> Self {
        Self { folder: folder.into(), idle: Mutex::default(), written_bytes: AtomicU64::new(0) }
    }

    /// Stores what `fill` writes as one run.
    pub fn write_run(
        &self,
        fill: impl FnOnce(&mut RunWriter<TempWriter>) -> Result<()>,
    ) -> Result<Run> {
        let idle = lock(&self.idle).pop();
        let mut writer = match idle {
            Some(writer) => writer,
            None => RunWriter::new(TempWriter::new(&self.folder)?),
        };
        let offset = writer.stream().bytes;
        fill(&mut writer)?;
        let run = Run { extent: writer.end()?, file: writer.stream().file.clone(), offset };
        self.written_bytes.fetch_add(run.extent.bytes, Relaxed);
        lock(&self.idle).push(writer);
        Ok(run)
    }

    /// How much has been written.
    pub fn written_bytes(&self) -> u64 {
        self.written_bytes.load(Relaxed)
    }
}

/// A nameless file in the temp folder.
pub struct TempFile {
    file: File,
    folder: String,
}

/// Appends to a [`TempFile`].
pub struct TempWriter {
    /// The file, which can be read meanwhile.
    pub file: Arc<TempFile>,
    /// Its length.
    pub bytes: u64,
}

impl TempWriter {
    /// Makes an empty file in `folder`.
    pub fn new(folder: &Path) -> Result<Self> {
        let made = tempfile::tempfile_in(folder);
        let folder = folder.display().to_string();
        match made {
            Ok(file) => Ok(Self { file: Arc::new(TempFile { file, folder }), bytes: 0 }),
            Err(cause) => Err(Error::Temp { folder, cause: cause.kind().into() }),
        }
    }
}

impl Write for TempWriter {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let TempFile { file, folder } = &*self.file;
        file.write_all_at(bytes, self.bytes)
            .map_err(|cause| Error::Temp { folder: folder.clone(), cause })?;
        self.bytes += bytes.len() as u64;
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl ReadAt for TempFile {
    fn read_exact_at(&self, buffer: &mut [u8], offset: u64) -> io::Result<()> {
        self.file.read_exact_at(buffer, offset)
    }

    fn place(&self) -> String {
        format!("the temp folder {}", self.folder)
    }

    #[cfg(target_os = "linux")]
    fn discard(&self, range: std::ops::Range<u64>) {
        use rustix::fs::{FallocateFlags, fallocate};
        // Where holes cannot be made, the space comes back when the job ends.
        let flags = FallocateFlags::PUNCH_HOLE | FallocateFlags::KEEP_SIZE;
        let _ = fallocate(&self.file, flags, range.start, range.end - range.start);
    }
}
