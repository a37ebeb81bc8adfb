//! The folder of a store: its lock, and the order in which its files change.
//!
//! Runs are synced and named first, and then the manifest is replaced in one step. Whatever the
//! manifest does not name is left over, and goes at the next commit.

use std::fs::{self, File, TryLockError};
use std::io::{self, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};

use dupmill_common::error::{Error, Result};
use dupmill_common::files::sealed::{seal, unseal, version_of};
use dupmill_common::files::{Audience, HIDDEN_PREFIX, HiddenFile, sync_folder};

use crate::manifest::{Manifest, VERSION};
use crate::run::RunDraft;

const MANIFEST: &str = "manifest.json";
const LOCK: &str = "lock";
const RUN_PREFIX: &str = "keys-";
const RUN_ENDING: &str = ".run";

/// A store's folder, which no other process may change while this value lives.
pub struct Folder {
    pub path: PathBuf,
    lock: File,
    /// Who may read new files in the folder.
    audience: Audience,
}

impl Folder {
    /// Locks the store at `path`, and reads its manifest. An empty or absent folder becomes a store. At most `audience`
    /// may read new files. New files hold earlier keys too, so they are never more readable than the old manifest.
    pub fn open(path: &Path, audience: Audience) -> Result<(Self, Manifest)> {
        let failed = || Error::io("use the seen store", path.display());
        let new_folders = path.ancestors().take_while(|folder| !folder.join(".").exists()).count();
        audience.create_folders(path).map_err(failed())?;
        let is_new = !path.join(LOCK).exists();
        if is_new {
            // Refuses a folder that is not a store, before the lock file is put there.
            read_manifest(path)?;
        }
        let lock = File::options()
            .append(true)
            .create(true)
            .mode(audience.file_mode())
            .open(path.join(LOCK))
            .map_err(failed())?;
        if is_new {
            audience.admit(&lock).map_err(failed())?;
        }
        lock.try_lock().map_err(|error| match error {
            TryLockError::Error(cause) => failed()(cause),
            TryLockError::WouldBlock => Error::data(
                path.display(),
                "the seen store is busy: another run is using it; try again when that has ended",
            ),
        })?;
        let folder = Self {
            path: path.into(),
            lock,
            audience: audience.and(Audience::of(&path.join(MANIFEST))),
        };
        if let Some(manifest) = read_manifest(path)? {
            return Ok((folder, manifest));
        }
        // From now on, runs without a manifest can only mean that the manifest was lost.
        folder.prepare(&Manifest::default())?.finish(drop)?;
        let absolute = path.canonicalize().map_err(failed())?;
        let mut parents = absolute.ancestors().skip(1).take(new_folders);
        parents.try_for_each(sync_folder).map_err(failed())?;
        Ok((folder, Manifest::default()))
    }

    /// Starts a run with a name of its own.
    pub fn draft(&self) -> Result<RunDraft> {
        let name = format!("{RUN_PREFIX}{:016x}{RUN_ENDING}", rand::random::<u64>());
        RunDraft::stored(&self.path, name, self.audience)
    }

    /// Does the steps of a commit that need disk space. The runs of `manifest` must have been synced and named.
    pub fn prepare(&self, manifest: &Manifest) -> Result<Commit<'_>> {
        let (path, text) =
            (self.path.join(MANIFEST), seal(manifest, VERSION).expect("it is plain data"));
        let runs: Vec<_> = manifest.file_names();
        for run in runs.iter().map(|name| self.path.join(name)) {
            run.metadata().map_err(Error::reading_run(run.display()))?;
        }
        let written = sync_folder(&self.path).and_then(|()| {
            let mut hidden = HiddenFile::for_audience(&path, self.audience)?;
            hidden.file.write_all(&text)?;
            hidden.sync().map(|()| hidden)
        });
        Ok(Commit {
            folder: &self.path,
            manifest: written.map_err(Error::io("write", path.display()))?,
            runs,
        })
    }
}

impl Drop for Folder {
    fn drop(&mut self) {
        // A process that another thread is starting has a copy of the descriptor, which would keep the lock.
        let _closing_also_unlocks = self.lock.unlock();
    }
}

/// A new manifest that is whole, and not in place yet.
pub struct Commit<'a> {
    folder: &'a Path,
    manifest: HiddenFile,
    runs: Vec<String>,
}

impl Commit<'_> {
    /// Puts the manifest in place. A failure leaves the store unchanged. If only the sync fails, `warn` is told why.
    pub fn finish(self, warn: impl FnOnce(Error)) -> Result<()> {
        // The next commit removes any old files that are left.
        self.replace_manifest(warn).map(drop)
    }

    /// The same, but it fails unless the change is synced, and all files that the store no longer needs are gone.
    pub fn finish_completely(self) -> Result<()> {
        let (folder, mut unsynced) = (self.folder, None);
        let unremoved = self.replace_manifest(|error| unsynced = Some(error))?;
        unsynced.or(unremoved).map_or(Ok(()), Err)?;
        sync_folder(folder).map_err(Error::io("write", folder.display()))
    }

    /// Returns the reason why an old file could not be removed, if there is one.
    fn replace_manifest(self, warn: impl FnOnce(Error)) -> Result<Option<Error>> {
        let Self { folder, manifest, runs } = self;
        let failed = || Error::io("write", folder.join(MANIFEST).display().to_string());
        if let Err(cause) = manifest.replace().map_err(failed())?.sync() {
            // The old manifest may come back, so its runs stay.
            warn(failed()(cause));
            return Ok(None);
        }
        let is_left_over = |name: &String| {
            (is_run(name) && !runs.contains(name)) || name.starts_with(HIDDEN_PREFIX)
        };
        let remove = |name: String| {
            let path = folder.join(name);
            fs::remove_file(&path).map_err(Error::io("remove", path.display()))
        };
        let names = names(folder).map_err(Error::io("read", folder.display()));
        let removal = names.and_then(|names| {
            names.into_iter().filter(is_left_over).map(remove).fold(Ok(()), Result::and)
        });
        Ok(removal.err())
    }
}

/// The manifest in `folder`, or `None` if the folder is yet to become a store.
pub fn read_manifest(folder: &Path) -> Result<Option<Manifest>> {
    // Listed first, since a store that is being made gets its manifest before any run.
    let names = names(folder).map_err(Error::io("use the seen store", folder.display()))?;
    let path = folder.join(MANIFEST);
    match fs::read(&path) {
        Ok(text) => match unseal(&text, VERSION, path.display())?.zip(version_of(&text)) {
            Some((manifest, version)) => Ok(Some(Manifest { version, ..manifest })),
            None => Err(Error::damaged(path.display(), "it fails its checksum")),
        },
        Err(cause) if cause.kind() == io::ErrorKind::NotFound => {
            let is_harmless =
                |name: &str| name.starts_with('.') || [LOCK, "lost+found"].contains(&name);
            match names.iter().find(|name| !is_harmless(name)) {
                _ if names.iter().any(|name| is_run(name)) => {
                    Err(Error::damaged(path.display(), "it is missing"))
                }
                Some(name) => Err(Error::data(
                    folder.display(),
                    format!(
                        "it holds {name}, and is not a seen store; name a store, or for a new one an empty folder"
                    ),
                )),
                None => Ok(None),
            }
        }
        Err(cause) => Err(Error::io("read", path.display())(cause)),
    }
}

/// Rewords an `error` about a damaged file of the store in `folder`, since trying again would not help.
pub fn explain_damage(error: Error, folder: &Path) -> Error {
    match error {
        Error::DamagedRun { place, problem } if Path::new(&place).starts_with(folder) => {
            Error::data(
                place,
                format!(
                    "this file of the seen store is damaged ({problem}); restore the whole folder from a backup, or remove it to start with an empty store"
                ),
            )
        }
        other => other,
    }
}

fn names(folder: &Path) -> io::Result<Vec<String>> {
    folder.read_dir()?.map(|entry| Ok(entry?.file_name().to_string_lossy().into())).collect()
}

fn is_run(name: &str) -> bool {
    name.starts_with(RUN_PREFIX) && name.ends_with(RUN_ENDING)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_store_is_free_once_closed_even_if_its_descriptor_has_been_copied() {
        let backing = tempfile::tempdir().unwrap();
        let (folder, _) = Folder::open(backing.path(), Audience::Everyone).unwrap();
        let _copy = folder.lock.try_clone().unwrap();
        assert!(Folder::open(backing.path(), Audience::Everyone).is_err());
        drop(folder);
        assert!(Folder::open(backing.path(), Audience::Everyone).is_ok());
    }
}
