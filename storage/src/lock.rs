//! Keeps all other jobs from writing a folder.
//!
//! A process puts a lock file with a name of its own in the folder, and then lists the folder. Of two
//! that do so, at least one sees the other. That needs no conditional write, which some stores lack.
//! A lock file counts only while its process lives: a local one has an `flock`, and an object is
//! [renewed](super::lease).

use std::fs::{self, File, TryLockError};
use std::io;
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use dupmill_common::error::{Error, Result};
use dupmill_common::files::Audience;
use dupmill_common::files::cleanup::{self, Guard};

use crate::lease::Lease;
use crate::location::Location;
use crate::lock_names::{LOCK_PREFIX, LockNames, is_lock, taken};
use crate::storage::{Storage, if_found};

/// How often a process steps back for another that asks for the lock at the same moment.
const MAX_ATTEMPTS: usize = 20;
const MAX_PAUSE: Duration = Duration::from_millis(20);

/// One job's sole right to write a folder, until this is dropped or the process ends.
pub struct FolderLock {
    folder: Location,
    held: Held,
}

enum Held {
    File { file: LockFile, _new_folder: Option<Removal> },
    Object(Lease),
}

impl FolderLock {
    /// Makes `folder` if need be, and locks it, unless another job has the lock. The processes of a staged
    /// job share the lock, and are known by their `job_dir`. A refusal has the kind `ResourceBusy`.
    pub fn take(folder: &Location, job_dir: Option<&Location>, storage: &Storage) -> Result<Self> {
        let job = job_dir.map_or_else(rand::random, |job_dir| {
            rapidhash::v3::rapidhash_v3(job_dir.resolved().to_string().as_bytes())
        });
        let names = LockNames(format!("{LOCK_PREFIX}{job:016x}-"));
        let held = match &folder.resolved() {
            Location::Path(path) => lock_locally(path, &names, storage.audience()),
            Location::S3 { bucket, key } => {
                let bucket = storage.bucket(bucket)?;
                with_attempts(|| Lease::attempt(&bucket, key, &names)).map(Held::Object)
            }
        };
        let held = held.map_err(Error::io("write", folder))?;
        // A name such as `new/../out` needs more folders than the place that it stands for.
        storage.make_folder(folder).map(|()| Self { folder: folder.clone(), held })
    }

    /// Fails if another job has taken this job for dead. Call it before each change to the folder.
    pub fn check(&self) -> Result<()> {
        let is_held = match &self.held {
            Held::File { file, .. } => file.removal.path.try_exists(),
            Held::Object(lease) => lease.is_held(),
        };
        if is_held.map_err(Error::io("write", &self.folder))? {
            return Ok(());
        }
        let problem = "another job has taken this folder over, or its lock file was removed; run one job at a time on a folder";
        Err(Error::data(&self.folder, problem))
    }
}

fn with_attempts<T>(mut attempt: impl FnMut() -> io::Result<Option<T>>) -> io::Result<T> {
    for _ in 0..MAX_ATTEMPTS {
        if let Some(lock) = attempt()? {
            return Ok(lock);
        }
        std::thread::sleep(MAX_PAUSE.mul_f64(rand::random()));
    }
    Err(taken())
}

fn lock_locally(folder: &Path, names: &LockNames, audience: Audience) -> io::Result<Held> {
    let mut new_folder = None;
    let file = with_attempts(|| {
        if !folder.is_dir() {
            new_folder = None;
            audience.create_folders(folder)?;
            // The folder goes again, unless something is published in it.
            new_folder = Some(Removal::new(folder, |path| fs::remove_dir(path)));
        }
        let path = folder.join(names.new_name());
        let own = match LockFile::create(&path, audience) {
            // A job that made the folder has failed, and removed it again.
            Err(cause) if cause.kind() == io::ErrorKind::NotFound => return Ok(None),
            own => own?,
        };
        // Between its creation and its flock, the file looks like a dead job's and may be removed.
        if !has_live_rival(folder, names, &path)? && path.try_exists()? {
            return Ok(Some(own));
        }
        // The rival may have stepped back too. Whichever of the two looks last finds the folder free.
        drop(own);
        if has_live_rival(folder, names, &path)? { Err(taken()) } else { Ok(None) }
    })?;
    Ok(Held::File { file, _new_folder: new_folder })
}

/// Also removes the lock files of processes that have ended, and never the `own` one.
///
/// Where `flock` does not work, every process seems to have ended. The earlier job then fails its next check.
fn has_live_rival(folder: &Path, names: &LockNames, own: &Path) -> io::Result<bool> {
    for entry in if_found(folder.read_dir())?.into_iter().flatten() {
        let entry = entry?;
        let (name, path) = (entry.file_name(), entry.path());
        if !is_lock(&name) || path == own {
            continue;
        }
        let is_rival = names.is_rival(&name.to_string_lossy());
        let file = File::open(&path);
        match file.as_ref().map(File::try_lock_shared) {
            Ok(Err(TryLockError::WouldBlock)) if is_rival => return Ok(true),
            Ok(Err(_)) if !is_rival => {}
            _ => drop(if_found(fs::remove_file(&path))?),
        }
    }
    Ok(false)
}

/// The file is removed first, and then closed, which ends its `flock`.
struct LockFile {
    removal: Removal,
    _file: File,
}

impl LockFile {
    fn create(path: &Path, audience: Audience) -> io::Result<Self> {
        let removal = Removal::new(path, |path| fs::remove_file(path));
        let mut options = File::options();
        options.write(true).create_new(true).mode(audience.file_mode());
        let file = cleanup::uninterrupted(|| options.open(path))?;
        let _where_there_are_locks = file.lock();
        let admitted = audience.admit(&file);
        let own = Self { removal, _file: file };
        admitted.map(|()| own)
    }
}

/// Removes a file or a folder if it can, when this is dropped or on a signal.
struct Removal {
    path: PathBuf,
    remove: fn(&Path) -> io::Result<()>,
    _on_signal: Guard,
}

impl Removal {
    fn new(path: &Path, remove: fn(&Path) -> io::Result<()>) -> Self {
        let doomed = path.to_owned();
        let guard = cleanup::on_interrupt(move || drop(remove(&doomed)));
        Self { path: path.into(), remove, _on_signal: guard }
    }
}

impl Drop for Removal {
    fn drop(&mut self) {
        let _ = (self.remove)(&self.path);
    }
}
