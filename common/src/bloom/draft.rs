//! A new filter's file, which gets its name only when it is complete.

use std::fmt;
use std::fs::{self, File, Permissions};
use std::io;
use std::ops::{Deref, DerefMut};
use std::os::unix::fs::PermissionsExt;
use std::path::{self, Path, PathBuf};

use tempfile::TempPath;

use super::file::FilterFile;
use super::mapping::Access;
use super::{BloomError, BloomFilter, BloomSpec};

/// Less the umask, as for any new file.
const FILE_MODE: u32 = 0o666;
const TEMP_PREFIX: &str = ".dupmill-";

/// A [`BloomFilter`] in a file that nobody sees until it is [published](Self::publish).
///
/// Fill it through the filter's own methods. A draft that is dropped leaves nothing behind; on
/// Linux's local file systems, neither does one whose process is killed.
///
/// ```
/// # use dupmill_common as dupmill;
/// use dupmill::{BloomDraft, BloomSpec};
/// # let folder = tempfile::tempdir()?;
/// # let path = folder.path().join("blocked.bloom");
///
/// let mut draft = BloomDraft::replacing(&path, BloomSpec::new(1_000_000, 0.0001)?)?;
/// draft.insert_batch(["spam.example", "scam.example"])?;
/// assert!(!path.exists());
/// draft.publish()?;
/// assert!(path.exists());
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub struct BloomDraft {
    filter: BloomFilter,
    hidden: HiddenFile,
    /// As the caller spelled it, for errors.
    path: PathBuf,
    /// Absolute, and past any symbolic link.
    target: PathBuf,
    old_file: OldFile,
}

/// What becomes of a file that already has the draft's name.
enum OldFile {
    Keep,
    /// Holds the writer's lock on it, if it is there, so that nobody adds keys that would be lost.
    Replace(Option<FilterFile>),
}

impl BloomDraft {
    /// Starts an empty filter. Fails, now or when publishing, if `path` exists.
    pub fn new(path: impl AsRef<Path>, spec: BloomSpec) -> Result<Self, BloomError> {
        let path = path.as_ref();
        if path.symlink_metadata().is_ok() {
            return Err(BloomError::Exists(path.to_owned()));
        }
        Self::start(path, spec, OldFile::Keep)
    }

    /// Starts an empty filter that will replace any file at `path`, keeping its permissions.
    ///
    /// The draft counts as that file's one writer. Its readers go on seeing the old filter.
    pub fn replacing(path: impl AsRef<Path>, spec: BloomSpec) -> Result<Self, BloomError> {
        let path = path.as_ref();
        Self::start(path, spec, OldFile::Replace(lock_if_present(path)?))
    }

    fn start(path: &Path, spec: BloomSpec, old_file: OldFile) -> Result<Self, BloomError> {
        let target = fs::canonicalize(path).or_else(|_| path::absolute(path));
        let target = target.map_err(BloomError::at(path))?;
        let hidden = HiddenFile::beside(&target).map_err(BloomError::at(path))?;
        let file = hidden.file.try_clone().map_err(BloomError::at(path))?;
        let filter = BloomFilter::in_file(FilterFile::format(file, path, &spec)?, spec)?;
        Ok(Self { filter, hidden, path: path.to_owned(), target, old_file })
    }

    /// Writes the filter to the disk and gives it its name, in one step as others see it.
    /// Returns the filter, still open for writing.
    pub fn publish(self) -> Result<BloomFilter, BloomError> {
        let Self { filter, hidden, path, target, mut old_file } = self;
        filter.sync()?;
        if let OldFile::Replace(lock @ None) = &mut old_file {
            *lock = lock_if_present(&path)?;
        }
        hidden.reveal(&target, &old_file).map_err(BloomError::at(&path))?;
        Ok(filter)
    }
}

impl Deref for BloomDraft {
    type Target = BloomFilter;

    fn deref(&self) -> &BloomFilter {
        &self.filter
    }
}

impl DerefMut for BloomDraft {
    fn deref_mut(&mut self) -> &mut BloomFilter {
        &mut self.filter
    }
}

impl fmt::Debug for BloomDraft {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_tuple("BloomDraft").field(&self.path).field(&self.filter).finish()
    }
}

fn lock_if_present(path: &Path) -> Result<Option<FilterFile>, BloomError> {
    path.exists().then(|| FilterFile::open(path, Access::Write)).transpose()
}

/// A file without a name where the system allows that, and otherwise with a temporary one.
struct HiddenFile {
    file: File,
    name: Option<TempPath>,
}

impl HiddenFile {
    fn beside(target: &Path) -> io::Result<Self> {
        let folder = folder_of(target);
        match nameless::create(folder) {
            Ok(file) => return Ok(Self { file, name: None }),
            Err(error) if error.kind() == io::ErrorKind::NotFound => return Err(error),
            Err(_) => {}
        }
        let (file, name) = tempfile::Builder::new()
            .prefix(TEMP_PREFIX)
            .permissions(Permissions::from_mode(FILE_MODE))
            .tempfile_in(folder)?
            .into_parts();
        Ok(Self { file, name: Some(name) })
    }

    fn reveal(self, target: &Path, old_file: &OldFile) -> io::Result<()> {
        let folder = folder_of(target);
        let name = match self.name {
            Some(name) => name,
            None => tempfile::Builder::new()
                .prefix(TEMP_PREFIX)
                .make_in(folder, |name| nameless::link(&self.file, name))?
                .into_temp_path(),
        };
        match old_file {
            OldFile::Keep => name.persist_noclobber(target)?,
            OldFile::Replace(None) => name.persist(target)?,
            OldFile::Replace(Some(_)) => {
                self.file.set_permissions(fs::metadata(target)?.permissions())?;
                name.persist(target)?;
            }
        }
        File::open(folder)?.sync_all()
    }
}

fn folder_of(absolute: &Path) -> &Path {
    absolute.parent().unwrap_or(absolute)
}

#[cfg(target_os = "linux")]
mod nameless {
    use std::os::fd::AsRawFd;

    use rustix::fs::{AtFlags, CWD, Mode, OFlags};

    use super::{FILE_MODE, File, Path, io};

    const DESCRIPTORS: &str = "/proc/self/fd";

    pub fn create(folder: &Path) -> io::Result<File> {
        if !Path::new(DESCRIPTORS).is_dir() {
            return Err(io::ErrorKind::Unsupported.into());
        }
        let flags = OFlags::TMPFILE | OFlags::RDWR | OFlags::CLOEXEC;
        Ok(rustix::fs::open(folder, flags, Mode::from_raw_mode(FILE_MODE))?.into())
    }

    pub fn link(file: &File, name: &Path) -> io::Result<()> {
        let descriptor = format!("{DESCRIPTORS}/{}", file.as_raw_fd());
        Ok(rustix::fs::linkat(CWD, descriptor, CWD, name, AtFlags::SYMLINK_FOLLOW)?)
    }
}

#[cfg(not(target_os = "linux"))]
mod nameless {
    use super::{File, Path, io};

    pub fn create(_folder: &Path) -> io::Result<File> {
        Err(io::ErrorKind::Unsupported.into())
    }

    pub fn link(_file: &File, _name: &Path) -> io::Result<()> {
        Err(io::ErrorKind::Unsupported.into())
    }
}
