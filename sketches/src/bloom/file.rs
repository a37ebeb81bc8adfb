//! A filter's open file: one writer at a time, and disk space for every page before it is written.

use std::fs::{self, File, TryLockError};
use std::io;
use std::os::unix::fs::{FileExt, MetadataExt};
use std::path::{Path, PathBuf};

use super::layout::{PAGE_BYTES, front_pages};
use super::mapping::{Access, Mapping};
use super::{BloomError, BloomSpec, header};

pub struct FilterFile {
    /// Locked while this value lives, if `access` is `Write`. The system unlocks the file if the process dies.
    file: File,
    path: PathBuf,
    access: Access,
    /// A bit for each page of the file, set once this writer has made sure of its disk space. The
    /// ledger's marks cannot tell: in a cloned file, a marked page has no space of its own.
    reserved: Vec<u64>,
}

impl FilterFile {
    /// Opens a regular file, whatever it holds.
    pub fn open(path: &Path, access: Access) -> Result<Self, BloomError> {
        // Asked first, since opening a named pipe would wait for its other end.
        if !fs::metadata(path).map_err(BloomError::at(path))?.is_file() {
            return Err(BloomError::NotAFilter(path.to_owned()));
        }
        let file = File::options().read(true).write(access == Access::Write).open(path);
        let opened = Self::new(file.map_err(BloomError::at(path))?, path, access)?;
        // Another writer may have replaced the file just before the lock was taken.
        if access == Access::Write && !opened.is_at_its_path().map_err(BloomError::at(path))? {
            return Err(BloomError::Locked(path.to_owned()));
        }
        Ok(opened)
    }

    /// Turns an empty file into an empty filter. Errors name the file as `path`.
    pub fn format(file: File, path: &Path, spec: &BloomSpec) -> Result<Self, BloomError> {
        file.write_all_at(&header::encode(spec), 0).map_err(BloomError::at(path))?;
        file.set_len(spec.bytes()).map_err(BloomError::at(path))?;
        Self::new(file, path, Access::Write)
    }

    fn new(file: File, path: &Path, access: Access) -> Result<Self, BloomError> {
        if access == Access::Write {
            file.try_lock().map_err(|error| match error {
                TryLockError::WouldBlock => BloomError::Locked(path.to_owned()),
                TryLockError::Error(error) => BloomError::at(path)(error),
            })?;
        }
        Ok(Self { file, path: path.to_owned(), access, reserved: Vec::new() })
    }

    fn is_at_its_path(&self) -> io::Result<bool> {
        let (opened, named) = (self.file.metadata()?, fs::metadata(&self.path)?);
        Ok((opened.dev(), opened.ino()) == (named.dev(), named.ino()))
    }

    pub fn read_spec(&self) -> Result<BloomSpec, BloomError> {
        header::read(&self.file, &self.path)
    }

    pub fn map(&mut self, spec: &BloomSpec) -> Result<Mapping, BloomError> {
        let mapping = Mapping::of_file(&self.file, spec.bytes(), self.access)
            .map_err(BloomError::at(&self.path))?;
        // On tmpfs even reading a hole takes space, and any lookup may read any part of the ledger.
        let front_bytes = front_pages(spec.pages) as usize * PAGE_BYTES;
        mapping.populate(0..front_bytes, Access::Read).map_err(BloomError::at(&self.path))?;
        if self.access == Access::Write {
            self.reserved = vec![0; (spec.bytes() as usize / PAGE_BYTES).div_ceil(64)];
        }
        Ok(mapping)
    }

    pub fn check_writable(&self) -> Result<(), BloomError> {
        match self.access {
            Access::Read => Err(BloomError::ReadOnly(self.path.clone())),
            Access::Write => Ok(()),
        }
    }

    /// Makes sure that a page of the file can be written through its mapping.
    #[inline]
    pub fn reserve(&mut self, mapping: &Mapping, file_page: usize) -> Result<(), BloomError> {
        let (index, flag) = (file_page / 64, 1 << (file_page % 64));
        if self.reserved[index] & flag == 0 {
            self.allocate(mapping, file_page * PAGE_BYTES).map_err(BloomError::at(&self.path))?;
            self.reserved[index] |= flag;
        }
        Ok(())
    }

    #[cold]
    fn allocate(&self, mapping: &Mapping, offset: usize) -> io::Result<()> {
        if mapping.populate(offset..offset + PAGE_BYTES, Access::Write)? {
            return Ok(());
        }
        // Writing the page over itself claims its space too, and nobody else is writing.
        let mut page = [0; PAGE_BYTES];
        self.file.read_exact_at(&mut page, offset as u64)?;
        self.file.write_all_at(&page, offset as u64)
    }

    pub fn sync(&self, mapping: &Mapping) -> Result<(), BloomError> {
        if self.access == Access::Read {
            return Ok(());
        }
        mapping.flush().and_then(|()| self.file.sync_all()).map_err(BloomError::at(&self.path))
    }
}

impl Drop for FilterFile {
    fn drop(&mut self) {
        // Closing is not enough while a child process that is just starting shares the descriptor.
        let _ = self.file.unlock();
    }
}
