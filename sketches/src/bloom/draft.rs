//! A new filter's file, which gets its name only when it is complete.

use std::path::{Path, PathBuf};

use dupmill_common::files::{Audience, HiddenFile, NewName};

use super::bits::Bits;
use super::file::FilterFile;
use super::mapping::Access;
use super::{BloomError, BloomFilter, BloomSpec};

/// A [`BloomFilter`] in a file that nobody sees until it is [published](Self::publish).
///
/// A draft that is dropped leaves nothing behind; on Linux's local file systems, neither does one
/// whose process is killed.
///
/// ```
/// use dupmill_sketches::{BloomDraft, BloomSpec};
/// # let folder = tempfile::tempdir()?;
/// # let path = folder.path().join("blocked.bloom");
///
/// let mut draft = BloomDraft::replacing(&path, BloomSpec::new(1_000_000, 0.0001)?, Default::default())?;
/// draft.filter.insert_batch(["spam.example", "scam.example"])?;
/// assert!(!path.exists());
/// draft.publish()?;
/// assert!(path.exists());
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub struct BloomDraft {
    /// The filter to fill.
    pub filter: BloomFilter,
    hidden: HiddenFile,
    path: PathBuf,
    old_file: OldFile,
}

/// What becomes of a file that already has the draft's name.
enum OldFile {
    Keep,
    /// Holds the writer's lock on the old file, if there is one, so that nobody adds keys that would be lost.
    Replace(Option<FilterFile>),
}

impl BloomDraft {
    /// Starts an empty filter for `audience`. Fails, now or when publishing, if `path` exists.
    pub fn new(path: &Path, spec: BloomSpec, audience: Audience) -> Result<Self, BloomError> {
        if path.symlink_metadata().is_ok() {
            return Err(BloomError::Exists(path.to_owned()));
        }
        Self::start(path, spec, OldFile::Keep, audience)
    }

    /// Starts an empty filter that will replace any file at `path`, keeping its permissions.
    ///
    /// The draft counts as that file's one writer. Its readers go on seeing the old filter.
    pub fn replacing(path: &Path, spec: BloomSpec, audience: Audience) -> Result<Self, BloomError> {
        Self::start(path, spec, OldFile::Replace(lock_if_present(path)?), audience)
    }

    fn start(
        path: &Path,
        spec: BloomSpec,
        old_file: OldFile,
        audience: Audience,
    ) -> Result<Self, BloomError> {
        // The file that a link leads to is replaced, and not the link.
        let target = &path.canonicalize().unwrap_or_else(|_| path.into());
        let hidden =
            HiddenFile::replacing(target, target, audience).map_err(BloomError::at(path))?;
        let file = hidden.file.try_clone().map_err(BloomError::at(path))?;
        let bits = Bits::new(Some(FilterFile::format(file, path, &spec)?), &spec)?;
        Ok(Self { filter: BloomFilter { spec, bits }, hidden, path: path.to_owned(), old_file })
    }

    /// Writes the filter to the disk and gives it its name, in one step as others see it.
    /// Returns the filter, still open for writing.
    pub fn publish(self) -> Result<BloomFilter, BloomError> {
        let Self { filter, hidden, path, mut old_file } = self;
        filter.sync()?;
        if let OldFile::Replace(lock @ None) = &mut old_file {
            *lock = lock_if_present(&path)?;
        }
        let named = match old_file {
            OldFile::Keep => hidden.create_new(),
            OldFile::Replace(_) => hidden.replace(),
        };
        named.and_then(NewName::sync).map_err(BloomError::at(&path))?;
        Ok(filter)
    }
}

impl BloomFilter {
    /// Makes an empty filter in a new file, and opens it for writing. Fails if `path` exists.
    pub fn create(path: impl AsRef<Path>, spec: BloomSpec) -> Result<Self, BloomError> {
        BloomDraft::new(path.as_ref(), spec, Audience::Everyone)?.publish()
    }
}

fn lock_if_present(path: &Path) -> Result<Option<FilterFile>, BloomError> {
    path.exists().then(|| FilterFile::open(path, Access::Write)).transpose()
}
