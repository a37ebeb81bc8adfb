//! An `--output-dir`: numbered parts, and the empty `_SUCCESS` that commits them.

use dupmill_common::error::{Error, Result};
use dupmill_common::files::HIDDEN_PREFIX;
use dupmill_common::threads::map_in_parallel;
use dupmill_storage::{
    ClosedDraft, Draft, FolderLock, Location, MIN_UPLOAD_BYTES, Storage, Visible, is_lock,
};
use serde::{Deserialize, Serialize};

use crate::input::FileKind;
use crate::options::Compression;

pub(super) const SUCCESS: &str = "_SUCCESS";
/// The list of a mirror's files.
pub(super) const LISTING: &str = ".dupmill-mirror";

/// How many threads look at small files at once. Only requests to S3 are worth overlapping.
pub(super) fn threads_for(is_remote: bool) -> usize {
    if is_remote { 8 } else { 1 }
}

/// A part that is whole, and not yet in its place.
pub enum FinishedPart {
    /// This process wrote it.
    Own(Draft),
    /// A task of a staged job wrote it.
    ClosedDraft(ClosedDraft),
}

/// A folder of parts.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct OutputFolder {
    pub location: Location,
    pub compression: Option<Compression>,
    #[serde(flatten)]
    pub kind: FileKind,
}

impl OutputFolder {
    /// Locks it for a job, which has a `job_dir` if it is staged. Fails if it holds anything but an
    /// earlier output, since that will be replaced, or if that cannot be removed.
    pub fn prepare(&self, job_dir: Option<&Location>, storage: &Storage) -> Result<FolderLock> {
        let lock = FolderLock::take(&self.location, job_dir, storage)?;
        let is_ours = |name: &str| {
            name == SUCCESS || number_of(name).is_some() || name.starts_with(HIDDEN_PREFIX)
        };
        let names = storage.names(&self.location)?;
        if let Some(name) = names.iter().find(|name| !is_ours(name)) {
            let problem = format!(
                "it holds {name}, which is not part of an output; name an empty or new folder"
            );
            return Err(Error::data(&self.location, problem));
        }
        check_removable(&self.location, !names.iter().all(is_lock), storage).map(|()| lock)
    }

    /// Where a part goes.
    pub fn part(&self, index: usize) -> Location {
        self.location.join(self.part_name(index))
    }

    /// The one list of what makes up an output of this many `parts`. `_SUCCESS` is second, since job
    /// directories may have recorded only the first two.
    pub(super) fn files(&self, parts: usize) -> Vec<Location> {
        let mut files: Vec<_> = (0..parts).map(|index| self.part(index)).collect();
        files.insert(parts.min(1), self.location.join(SUCCESS));
        files
    }

    /// Replaces the old output by `parts`. `_SUCCESS` is absent from the first change until the last.
    pub(super) fn replace(
        &self,
        parts: Vec<FinishedPart>,
        lock: &FolderLock,
        storage: &Storage,
    ) -> Result<Visible> {
        with_success(&self.location, lock, storage, || {
            let count = parts.len();
            let mut closed = Vec::new();
            for part in parts {
                match part {
                    FinishedPart::Own(draft) => {
                        lock.check().and_then(|()| draft.reveal()?.sync())?
                    }
                    FinishedPart::ClosedDraft(draft) => closed.push(draft),
                }
            }
            map_in_parallel(closed.len(), threads_for(self.location.is_remote()), |index| {
                lock.check().and_then(|()| closed[index].commit(storage))
            })?;
            let mut stale = storage.names(&self.location)?;
            stale.retain(|name| {
                self.is_stray_part(name, count) || is_closed_draft(name) || name == LISTING
            });
            lock.check()?;
            storage.remove(&self.location, &stale)
        })
    }

    /// Whether `name` is that of a part, but of none in an output of this many `parts`.
    pub(super) fn is_stray_part(&self, name: &str, parts: usize) -> bool {
        number_of(name).is_some_and(|index| index >= parts || name != self.part_name(index))
    }

    fn part_name(&self, index: usize) -> String {
        let ending = self.compression.map_or(self.kind.ending(), Compression::extension);
        format!("part-{index:05}{ending}")
    }
}

/// Fails if `folder` `holds_files` that could not be removed.
pub(super) fn check_removable(
    folder: &Location,
    holds_files: bool,
    storage: &Storage,
) -> Result<()> {
    if !folder.is_remote() || !holds_files {
        return Ok(());
    }
    // Removing what is not there takes the same right.
    storage.remove(folder, &[format!("{HIDDEN_PREFIX}absent")]).map_err(|error| {
        Error::Other(format!(
            "{error}; replacing the output there needs s3:DeleteObject, so allow that, or name an empty prefix"
        ))
    })
}

/// Makes a `change` to `folder`, which has no `_SUCCESS` from before that until after it.
pub(super) fn with_success(
    folder: &Location,
    lock: &FolderLock,
    storage: &Storage,
    change: impl FnOnce() -> Result<()>,
) -> Result<Visible> {
    let success = Draft::new(storage, None, &folder.join(SUCCESS), MIN_UPLOAD_BYTES)?;
    success.sync()?;
    lock.check()?;
    // A new output needs no right to delete.
    if storage.stamp(&folder.join(SUCCESS))?.is_some() {
        storage.remove(folder, &[SUCCESS])?;
        storage.sync_folder(folder)?;
    }
    change()?;
    lock.check()?;
    success.reveal()
}

/// Whether `name` is that of a part that waits to be published.
pub(super) fn is_closed_draft(name: &str) -> bool {
    name.strip_prefix(HIDDEN_PREFIX).is_some_and(|name| name.starts_with("part-"))
}

/// The number of the part that has this `name`, if it is that of a part.
fn number_of(name: &str) -> Option<usize> {
    let ending = Compression::of_name(name)
        .map_or(FileKind::of_name(name.as_ref()).ending(), Compression::extension);
    let digits = name.strip_suffix(ending)?.strip_prefix("part-")?;
    digits.parse().ok().filter(|_| digits.len() >= 5)
}
