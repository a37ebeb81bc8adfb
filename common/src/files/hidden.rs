//! A new file that gets its name only when it is complete.

use crate::threads::lock;
use std::fs::{self, File, Permissions};
use std::io::{self, Write};
use std::num::NonZero;
use std::ops::Range;
use std::os::fd::AsRawFd;
use std::os::unix::fs::PermissionsExt;
use std::path::{self, Path, PathBuf};
use std::sync::{Arc, Mutex};
use std::thread::{self, JoinHandle};

use rustix::fs::{Advice, AtFlags, CWD, Mode, OFlags, fadvise};
use tempfile::TempPath;

use super::access::{Audience, copy_access};
use super::cleanup::{self, Guard};

/// The prefix of the name of a file that is not yet published. Folder walks leave dot files out.
pub const HIDDEN_PREFIX: &str = ".dupmill-";
/// How much [`HiddenFile::write_behind`] sends to the disk at once.
const WRITE_BEHIND_BYTES: u64 = 4 << 20;
/// After so much, it starts to sync, unless it is still syncing.
const SYNC_BEHIND_BYTES: u64 = 16 << 20;
/// A file without a name gets its first name by a link from here.
const DESCRIPTORS: &str = "/proc/self/fd";

/// A file without a name where the system allows that, and otherwise with a temporary one.
pub struct HiddenFile {
    /// The file, open for reading and writing.
    pub file: Arc<File>,
    name: Option<TempPath>,
    /// The absolute path that the file is to get.
    target: PathBuf,
    /// The file whose owner, permissions and ACL are copied, if that file exists.
    model: Option<PathBuf>,
    /// The bytes that have been written, but are not on their way to the disk yet.
    waiting: Range<u64>,
    /// The sync that was started last. A failure shows in only one sync, so its outcome must not be lost.
    syncing: Mutex<Option<JoinHandle<io::Result<()>>>>,
    _removal: Option<Guard>,
}

impl HiddenFile {
    /// Starts a file that is to be named `target`, and is to replace `model` sooner or later. From the start, the new
    /// file has the owner, permissions and ACL of `model`. If `model` does not exist, `audience` may read the new file.
    pub fn replacing(target: &Path, model: &Path, audience: Audience) -> io::Result<Self> {
        let audience = if model.is_file() { Audience::Owner } else { audience };
        let hidden = Self { model: Some(model.into()), ..Self::for_audience(target, audience)? };
        hidden.copy_model_access().map(|()| hidden)
    }

    /// Starts a file that is to be named `target`. `audience` may read the new file, whoever could read an old one.
    pub fn for_audience(target: &Path, audience: Audience) -> io::Result<Self> {
        let (target, mode) = (path::absolute(target)?, audience.file_mode());
        let (file, name) = match create_nameless(folder_of(&target), mode) {
            Ok(file) => (file, None),
            Err(error) if would_fail_with_a_name(&error) => return Err(error),
            Err(_) => {
                let (file, name) = tempfile::Builder::new()
                    .prefix(HIDDEN_PREFIX)
                    .permissions(Permissions::from_mode(mode))
                    .tempfile_in(folder_of(&target))?
                    .into_parts();
                (file, Some(name))
            }
        };
        let path = name.as_deref().map(Path::to_owned);
        let removal = path.map(|path| cleanup::on_interrupt(move || drop(fs::remove_file(path))));
        audience.admit(&file)?;
        let (file, syncing) = (Arc::new(file), Mutex::default());
        Ok(Self { file, name, target, model: None, waiting: 0..0, syncing, _removal: removal })
    }

    fn copy_model_access(&self) -> io::Result<()> {
        match self.model.as_deref().map(|model| (model, model.metadata())) {
            Some((model, Ok(old))) if old.is_file() => copy_access(model, &old, &self.file),
            _ => Ok(()),
        }
    }

    /// Changes the target to `name`, in the same folder, and returns the new target's path.
    pub fn rename(&mut self, name: &str) -> PathBuf {
        self.target.set_file_name(name);
        self.target.clone()
    }

    /// Gives the file its name, replacing any file of that name. Sync the file first.
    pub fn replace(self) -> io::Result<NewName> {
        // The old file's permissions may have changed meanwhile.
        self.copy_model_access()?;
        self.give_name(|name, target| name.persist(target))
    }

    /// Appends `bytes`, and has them go to the disk soon, so that syncing finds little left to do.
    pub fn write_behind(&mut self, bytes: &[u8]) -> io::Result<()> {
        self.file.write_all(bytes)?;
        self.waiting.end += bytes.len() as u64;
        let waiting_bytes = self.waiting.end - self.waiting.start;
        if waiting_bytes >= WRITE_BEHIND_BYTES {
            // Linux starts to write back pages that are marked as not needed, and keeps them while it writes.
            let length = NonZero::new(waiting_bytes);
            let _ = fadvise(&self.file, self.waiting.start, length, Advice::DontNeed);
            let start = std::mem::replace(&mut self.waiting.start, self.waiting.end);
            let is_due = start / SYNC_BEHIND_BYTES < self.waiting.end / SYNC_BEHIND_BYTES;
            if is_due && lock(&self.syncing).as_ref().is_none_or(JoinHandle::is_finished) {
                self.end_syncing()?;
                // A disk's own cache may hold much of the file until it is told to sync.
                let file = Arc::clone(&self.file);
                *lock(&self.syncing) = thread::Builder::new().spawn(move || file.sync_data()).ok();
            }
        }
        Ok(())
    }

    /// Makes the file durable.
    pub fn sync(&self) -> io::Result<()> {
        self.end_syncing().and_then(|()| self.file.sync_all())
    }

    fn end_syncing(&self) -> io::Result<()> {
        lock(&self.syncing)
            .take()
            .map_or(Ok(()), |thread| thread.join().expect("syncing does not panic"))
    }

    /// Gives the file its name, unless the name is taken. Sync the file first.
    pub fn create_new(self) -> io::Result<NewName> {
        self.give_name(|name, target| name.persist_noclobber(target))
    }

    fn give_name(
        mut self,
        rename: impl FnOnce(TempPath, &Path) -> Result<(), tempfile::PathPersistError>,
    ) -> io::Result<NewName> {
        let (folder, name) = (folder_of(&self.target), self.name.take());
        cleanup::uninterrupted(|| {
            let name = match name {
                Some(name) => name,
                // A free name is taken in one step, so that not even SIGKILL leaves a temporary name.
                None if link_nameless(&self.file, &self.target).is_ok() => return Ok(()),
                None => tempfile::Builder::new()
                    .prefix(HIDDEN_PREFIX)
                    .make_in(folder, |name| link_nameless(&self.file, name))?
                    .into_temp_path(),
            };
            rename(name, &self.target).map_err(io::Error::from)
        })?;
        Ok(NewName { folder: folder.into() })
    }
}

/// A name that can be seen, but that a power cut could still take away.
#[must_use = "the name is not durable until it is synced"]
pub struct NewName {
    folder: PathBuf,
}

impl NewName {
    /// Makes the name durable.
    pub fn sync(self) -> io::Result<()> {
        sync_folder(&self.folder)
    }
}

/// Makes the names in `folder` durable. That is left to the system if the folder may be written but
/// not listed, or if its file system cannot sync folders, as some network file systems cannot.
pub fn sync_folder(folder: &Path) -> io::Result<()> {
    use io::ErrorKind::{InvalidInput, PermissionDenied, Unsupported};
    let synced = match File::open(folder) {
        Err(error) if error.kind() == PermissionDenied => Ok(()),
        folder => folder?.sync_all(),
    };
    match synced {
        Err(error) if matches!(error.kind(), InvalidInput | Unsupported) => Ok(()),
        synced => synced,
    }
}

/// Whether creating a named file would fail too, so that it is no use falling back on that.
fn would_fail_with_a_name(error: &io::Error) -> bool {
    use io::ErrorKind::{
        NotADirectory, NotFound, PermissionDenied, ReadOnlyFilesystem, StorageFull,
    };
    matches!(
        error.kind(),
        NotFound | NotADirectory | PermissionDenied | ReadOnlyFilesystem | StorageFull
    )
}

fn folder_of(absolute: &Path) -> &Path {
    absolute.parent().unwrap_or(absolute)
}

fn create_nameless(folder: &Path, mode: u32) -> io::Result<File> {
    if !Path::new(DESCRIPTORS).is_dir() {
        return Err(io::ErrorKind::Unsupported.into());
    }
    let flags = OFlags::TMPFILE | OFlags::RDWR | OFlags::CLOEXEC;
    Ok(rustix::fs::open(folder, flags, Mode::from_raw_mode(mode))?.into())
}

fn link_nameless(file: &File, name: &Path) -> io::Result<()> {
    let descriptor = format!("{DESCRIPTORS}/{}", file.as_raw_fd());
    Ok(rustix::fs::linkat(CWD, descriptor, CWD, name, AtFlags::SYMLINK_FOLLOW)?)
}
