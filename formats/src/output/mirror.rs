//! An `--output-dir` under `--mirror`: a file for each input, the list of those files, and `_SUCCESS`.

use std::collections::{BTreeSet, HashSet};
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use dupmill_common::error::{Error, Result};
use dupmill_common::files::HIDDEN_PREFIX;
use dupmill_common::threads::map_in_parallel;
use dupmill_storage::{ClosedDraft, FolderLock, Location, Storage, Visible, is_lock};
use serde::{Deserialize, Serialize};

use super::folder::{
    LISTING, SUCCESS, check_removable, is_closed_draft, threads_for, with_success,
};
use crate::context::IoContext;
use crate::input::decode::{Codec, MAGIC_BYTES};
use crate::input::{Input, InputSet, Mirrored};
use crate::options::Compression;

/// The first line of the list, which holds its version.
const LISTING_HEAD: &str = "# dupmill mirror ";
const LISTING_VERSION: &str = "1";
/// How many outputs without an input an error names.
const NAMED_ORPHANS: usize = 5;
/// The endings that give way to `.zst`.
const OTHER_ENDINGS: [&str; 4] = ["bz2", "bzip2", "xz", "lz4"];

/// A folder that mirrors the inputs.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Mirror {
    pub location: Location,
}

impl Mirror {
    /// Gives each counted input its name here, unless two would clash.
    pub(super) fn name_files(&self, files: &mut InputSet, storage: &Storage) -> Result<()> {
        let (counted, threads) = (files.counted(), threads_for(files.is_remote()));
        let names =
            map_in_parallel(counted.len(), threads, |index| self.name(&counted[index], storage))?;
        // In this order, a file comes right before any that would need it to be a folder.
        let mut sorted: Vec<_> = names.iter().map(|it| &it.name).zip(0usize..).collect();
        sorted.sort_unstable();
        if let Some(&[(name, one), (_, other)]) =
            sorted.array_windows().find(|[(one, _), (other, _)]| other.starts_with(one))
        {
            let (one, other) = (&counted[one], &counted[other]);
            let is_same = one.resolved() == other.resolved();
            let (mirrored, one, other) = (self.location.join(name), one.title(), other.title());
            return Err(Error::Usage(if is_same {
                format!(
                    "--mirror writes one file for each input, but {one} is named twice; name it once"
                )
            } else {
                format!(
                    "--mirror would need {mirrored} for both {one} and {other}; name a folder above both, or give each a job of its own"
                )
            }));
        }
        for (input, name) in files.inputs.iter_mut().zip(names) {
            input.mirrored = Some(name.into());
        }
        Ok(())
    }

    fn name(&self, input: &Input, storage: &Storage) -> Result<Mirrored> {
        let refuse = |problem| {
            Err(Error::Usage(format!("--mirror cannot take {}, {problem}", input.title())))
        };
        if input.stamp.is_none() {
            return refuse("which is a pipe, or is read as one; name a file instead");
        }
        let start = storage.read_start(&input.location, input.bytes().unwrap_or(0), MAGIC_BYTES)?;
        let (mut name, codec) = (input.name_in_folder(), Codec::of_start(&start));
        // Only gzip and zstd can be written.
        let compression =
            codec.map(|it| if it == Codec::Gzip { Compression::Gzip } else { Compression::Zstd });
        if codec.is_some_and(|it| !matches!(it, Codec::Gzip | Codec::Zstd)) {
            let ending = name.extension().unwrap_or_default();
            match OTHER_ENDINGS.iter().any(|other| ending.eq_ignore_ascii_case(other)) {
                true => name.set_extension("zst"),
                false => name.add_extension("zst"),
            };
        }
        if is_reserved(&name) {
            return refuse("whose name it needs for itself; leave that file out");
        }
        if self.location.is_remote() && name.to_str().is_none() {
            return refuse("whose name is not UTF-8, as S3 needs; rename it");
        }
        Ok(Mirrored { name, compression })
    }

    /// Locks it for the mirror of `files`, and fails now if that could not be written. A staged job has a `job_dir`.
    pub fn prepare(
        &self,
        files: &InputSet,
        job_dir: Option<&Location>,
        context: &IoContext,
    ) -> Result<FolderLock> {
        let lock = FolderLock::take(&self.location, job_dir, &context.storage)?;
        let names = files.counted().iter().map(|input| &*input.mirrored().name);
        self.check(&names.collect(), &context.storage)?;
        context.draft(&self.location.join(SUCCESS))?.probed().map(|_| lock)
    }

    /// Fails unless all that it holds is an earlier output that one of the `new` files will replace.
    fn check(&self, new: &BTreeSet<&Path>, storage: &Storage) -> Result<()> {
        let mut found = storage.files_below(&self.location)?;
        check_removable(&self.location, !found.iter().all(is_lock), storage)?;
        found.retain(|name| !is_reserved(name));
        found.sort_unstable();
        // Read second, since a twin of this job lists a file before it appears.
        let listed = self.read_listing(storage)?;
        if let Some(name) = found.iter().find(|name| !listed.contains(&listed_form(name))) {
            let problem = format!(
                "it holds {}, which no --mirror wrote; name an empty or new folder",
                name.display()
            );
            return Err(Error::data(&self.location, problem));
        }
        found.retain(|name| !new.contains(name.as_path()));
        if found.is_empty() {
            return Ok(());
        }
        let named = found.iter().take(NAMED_ORPHANS).map(|name| name.display().to_string());
        let mut orphans = named.collect::<Vec<_>>().join(", ");
        if found.len() > NAMED_ORPHANS {
            orphans += &format!(" and {} more", found.len() - NAMED_ORPHANS);
        }
        let problem = format!(
            "it holds outputs that no input of this job has: {orphans}; remove them, or name another folder"
        );
        Err(Error::data(&self.location, problem))
    }

    /// The files that make up the mirror of `files`.
    pub(super) fn files(&self, files: &InputSet) -> Vec<Location> {
        let names = files.counted().iter().map(|input| &*input.mirrored().name);
        names.chain([SUCCESS.as_ref()]).map(|name| self.location.join(name)).collect()
    }

    /// Replaces the old output by `files`. `_SUCCESS` is absent from the first change until the last.
    pub(super) fn replace(
        &self,
        files: &[ClosedDraft],
        lock: &FolderLock,
        storage: &Storage,
    ) -> Result<Visible> {
        let new: BTreeSet<_> =
            files.iter().map(|file| file.location().name_in(&self.location)).collect();
        self.check(&new, storage)?;
        lock.check()?;
        self.write_listing(&new, storage)?;
        with_success(&self.location, lock, storage, || {
            let above: BTreeSet<_> = new.iter().flat_map(|name| name.ancestors().skip(1)).collect();
            let folders = || above.iter().map(|folder| self.location.join(folder));
            if let Location::Path(top) = &self.location {
                // Whoever removed earlier outputs may have left their folder where a file must go.
                new.iter().for_each(|name| remove_empty_folders(&top.join(name)));
            }
            folders().try_for_each(|folder| storage.make_folder(&folder))?;
            let threads = threads_for(self.location.is_remote());
            map_in_parallel(files.len(), threads, |index| {
                lock.check().and_then(|()| files[index].commit(storage))
            })?;
            folders().try_for_each(|folder| storage.sync_folder(&folder))?;
            if self.location.is_remote() {
                return Ok(());
            }
            // What killed runs have left.
            let mut abandoned = storage.names(&self.location)?;
            abandoned.retain(|name| is_closed_draft(name));
            storage.remove(&self.location, &abandoned)
        })
    }

    fn read_listing(&self, storage: &Storage) -> Result<HashSet<Vec<u8>>> {
        let file = self.location.join(LISTING);
        let Some(text) = storage.read(&file)? else { return Ok(HashSet::new()) };
        let mut lines = text.split(|&byte| byte == b'\n');
        match lines.next().and_then(|head| head.strip_prefix(LISTING_HEAD.as_bytes())) {
            Some(version) if version == LISTING_VERSION.as_bytes() => {
                Ok(lines.map(Vec::from).collect())
            }
            Some(_) => {
                Err(Error::data(file, "this release cannot read its format; use a newer dupmill"))
            }
            None => Err(Error::data(file, "it is damaged; name an empty or new folder")),
        }
    }

    fn write_listing(&self, names: &BTreeSet<&Path>, storage: &Storage) -> Result<()> {
        let mut text = format!("{LISTING_HEAD}{LISTING_VERSION}\n").into_bytes();
        names.iter().for_each(|name| text.extend(listed_form(name).into_iter().chain([b'\n'])));
        storage.write(&self.location.join(LISTING), &text)
    }
}

/// Removes `path` if it is a folder with nothing but folders below it.
fn remove_empty_folders(path: &Path) {
    if path.symlink_metadata().is_ok_and(|it| it.is_dir()) {
        let below = fs::read_dir(path).into_iter().flatten().flatten();
        below.for_each(|entry| remove_empty_folders(&entry.path()));
        let _unless_it_holds_files = fs::remove_dir(path);
    }
}

/// Whether a file of this `name` is the mirror's own.
fn is_reserved(name: &Path) -> bool {
    name == Path::new(SUCCESS) || name.as_os_str().as_bytes().starts_with(HIDDEN_PREFIX.as_bytes())
}

/// `name` as one line, with `\n` for a line end and `\\` for a backslash.
fn listed_form(name: &Path) -> Vec<u8> {
    let spell = |byte| match byte {
        &b'\n' => br"\n",
        &b'\\' => br"\\",
        other => std::slice::from_ref(other),
    };
    name.as_os_str().as_bytes().iter().flat_map(spell).copied().collect()
}
