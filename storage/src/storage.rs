//! Reads, writes, lists and removes files and objects, whichever a location names.

use std::collections::HashMap;
use std::fs::{self, File, TryLockError};
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use dupmill_common::error::{Error, Result};
use dupmill_common::files::{Audience, HiddenFile, sync_folder};
use dupmill_common::observer::Observer;
use dupmill_common::threads::lock;

use crate::location::{Location, key_in};
use crate::s3::{Bucket, S3Auth};
use crate::stamp::Stamp;

/// Access to files and objects. An S3 client is built only when a bucket is first named.
pub struct Storage {
    auth: S3Auth,
    observer: Arc<dyn Observer>,
    buckets: Mutex<HashMap<String, Bucket>>,
    audience: Mutex<Audience>,
}

impl Storage {
    /// Storage that signs S3 requests as `auth` says, and warns `observer` when they keep failing.
    pub fn new(auth: S3Auth, observer: &Arc<dyn Observer>) -> Self {
        let (buckets, audience) = Default::default();
        Self { auth, observer: Arc::clone(observer), buckets, audience }
    }

    /// Who may read new files and folders. Once a job's inputs are found, it is whoever can read all of the inputs.
    pub fn audience(&self) -> Audience {
        *lock(&self.audience)
    }

    /// From now on, only `audience` may read new files and folders.
    pub fn restrict_to(&self, audience: Audience) {
        let mut own = lock(&self.audience);
        *own = own.and(audience);
    }

    /// The client for a bucket.
    pub fn bucket(&self, name: &str) -> Result<Bucket> {
        let mut buckets = lock(&self.buckets);
        if !buckets.contains_key(name) {
            let bucket = Bucket::connect(name, self.auth, Arc::clone(&self.observer))
                .map_err(Error::io("use", format!("s3://{name}")))?;
            if let Some(other) = buckets.keys().next().filter(|_| bucket.is_named_by_endpoint) {
                return Err(Error::Usage(format!(
                    "s3://{name} and s3://{other} would be one bucket, since AWS_VIRTUAL_HOSTED_STYLE_REQUEST makes AWS_ENDPOINT_URL a bucket's own address; unset it, and give the store's address"
                )));
            }
            buckets.insert(name.into(), bucket);
        }
        Ok(buckets[name].clone())
    }

    /// Describes a file, if it is there.
    pub fn stamp(&self, location: &Location) -> Result<Option<Stamp>> {
        self.either(
            "read",
            location,
            |path| Ok(if_found(path.metadata())?.as_ref().map(Stamp::from)),
            |bucket, key| bucket.stat(key),
        )
    }

    /// The names in a folder, or none if it is not there. In S3 they may hold slashes.
    pub fn names(&self, folder: &Location) -> Result<Vec<String>> {
        self.either(
            "list",
            folder,
            |path| {
                let entries = if_found(path.read_dir())?.into_iter().flatten();
                entries.map(|entry| Ok(entry?.file_name().to_string_lossy().into())).collect()
            },
            |bucket, prefix| {
                let relative =
                    |(key, _): (String, _)| key[prefix.len()..].trim_start_matches('/').into();
                Ok(bucket.list(prefix, |_| true)?.into_iter().map(relative).collect())
            },
        )
    }

    /// Whether an object's key is also a prefix. Some tools mark a folder by an empty object of its name.
    pub fn has_objects_below(&self, object: &Location) -> Result<bool> {
        let Location::S3 { bucket, key } = object else { return Ok(false) };
        match self.bucket(bucket)?.has_objects_below(key) {
            // Reading one object needs no right to list.
            Err(cause) if cause.kind() == io::ErrorKind::PermissionDenied => Ok(false),
            found => found.map_err(Error::io("list", object)),
        }
    }

    /// The names of all files in a folder and below it.
    pub fn files_below(&self, folder: &Location) -> Result<Vec<PathBuf>> {
        let Location::Path(top) = folder else {
            return Ok(self.names(folder)?.into_iter().map(PathBuf::from).collect());
        };
        let mut found = Vec::new();
        walk(top, "".as_ref(), &mut found).map_err(Error::io("list", folder)).map(|()| found)
    }

    /// The first bytes of a file that has `file_bytes`, up to `wanted` bytes.
    pub fn read_start(&self, file: &Location, file_bytes: u64, wanted: usize) -> Result<Vec<u8>> {
        let (end, mut start) = (file_bytes.min(wanted as u64), Vec::new());
        let bytes = self.either(
            "read",
            file,
            |path| Ok(Box::new(File::open(path)?) as Box<dyn Read>),
            |bucket, key| Ok(Box::new(bucket.download(key, 0..end, 0))),
        )?;
        bytes.take(end).read_to_end(&mut start).map_err(Error::io("read", file)).map(|_| start)
    }

    /// The whole of a small file, if it is there.
    pub fn read(&self, location: &Location) -> Result<Option<Vec<u8>>> {
        self.either(
            "read",
            location,
            |path| if_found(fs::read(path)),
            |bucket, key| bucket.read(&[key.into()], 1).remove(0),
        )
    }

    /// Reads the small files called `names` in one folder, with up to `at_once` requests under way.
    pub fn read_each(
        &self,
        folder: &Location,
        names: &[String],
        at_once: usize,
    ) -> Result<Vec<Option<Vec<u8>>>> {
        let files = names.iter().map(|name| folder.join(name));
        let Location::S3 { bucket, key: prefix } = folder else {
            return files.map(|file| self.read(&file)).collect();
        };
        let keys: Vec<_> = names.iter().map(|name| key_in(prefix, name)).collect();
        let texts = self.bucket(bucket)?.read(&keys, at_once).into_iter().zip(files);
        texts.map(|(text, file)| text.map_err(Error::io("read", file))).collect()
    }

    /// Replaces a small file, durably and in one step.
    pub fn write(&self, location: &Location, bytes: &[u8]) -> Result<()> {
        self.either(
            "write",
            location,
            |path| self.hidden(path, bytes)?.replace()?.sync(),
            |bucket, key| bucket.write(key, bytes),
        )
    }

    /// Creates a small file, durably and in one step. Returns false if the name is taken by another process.
    pub fn write_new(&self, location: &Location, bytes: &[u8]) -> Result<bool> {
        let create = |path: &Path| match self.hidden(path, bytes)?.create_new() {
            Ok(name) => name.sync().map(|()| true),
            // Over NFS, a link that was made may be reported as failed, since its request was sent twice.
            Err(_) if fs::read(path).is_ok_and(|found| found == bytes) => Ok(true),
            Err(cause) if cause.kind() == io::ErrorKind::AlreadyExists => Ok(false),
            Err(cause) => Err(cause),
        };
        self.either("write", location, create, |bucket, key| bucket.write_new(key, bytes))
    }

    /// Makes a folder and its parents, unless it is in S3.
    pub fn make_folder(&self, folder: &Location) -> Result<()> {
        self.either("create", folder, |path| self.audience().create_folders(path), |_, _| Ok(()))
    }

    /// Makes the names in a folder durable.
    pub fn sync_folder(&self, folder: &Location) -> Result<()> {
        self.either("sync", folder, sync_folder, |_, _| Ok(()))
    }

    /// Removes the files called `names` from `folder`. Some may be missing.
    pub fn remove(&self, folder: &Location, names: &[impl AsRef<Path>]) -> Result<()> {
        let files = |path: &Path| {
            names.iter().try_for_each(|name| if_found(fs::remove_file(path.join(name))).map(drop))
        };
        self.either("remove files from", folder, files, |bucket, prefix| {
            bucket.delete(&Vec::from_iter(names.iter().map(|name| key_in(prefix, name))))
        })
    }

    /// Removes a folder with all that it holds.
    pub fn remove_folder(&self, folder: &Location) -> Result<()> {
        let Location::Path(path) = folder else { return self.remove(folder, &self.names(folder)?) };
        // A straggling task may add a file meanwhile.
        let remove = || if_found(fs::remove_dir_all(path)).map(drop);
        remove().or_else(|_| remove()).or_else(|_| remove()).map_err(Error::io("remove", folder))
    }

    /// Runs `action` under a shared lock on `file`, where the storage has locks.
    pub fn with_shared_lock<T>(&self, file: &Location, action: impl FnOnce() -> T) -> T {
        let _lock = lockable(file).inspect(|file| drop(file.lock_shared()));
        action()
    }

    /// Runs `action` under the only lock on `file`, or not at all if another process keeps the file locked.
    ///
    /// It waits a quarter of a second, which outlasts a rival that is in this same function.
    pub fn with_sole_lock<T>(&self, file: &Location, action: impl FnOnce() -> T) -> Option<T> {
        let lock = lockable(file);
        for _ in 0..10 {
            match lock.as_ref().map(File::try_lock) {
                Some(Err(TryLockError::WouldBlock)) => {
                    std::thread::sleep(Duration::from_millis(25))
                }
                _ => return Some(action()),
            }
        }
        None
    }

    /// The job's own small files tell of its inputs, so they take no permissions from an earlier job's.
    fn hidden(&self, path: &Path, bytes: &[u8]) -> io::Result<HiddenFile> {
        let mut hidden = HiddenFile::for_audience(path, self.audience())?;
        hidden.file.write_all(bytes)?;
        hidden.sync()?;
        Ok(hidden)
    }

    fn either<T>(
        &self,
        action: &'static str,
        location: &Location,
        on_file: impl FnOnce(&Path) -> io::Result<T>,
        on_object: impl FnOnce(&Bucket, &str) -> io::Result<T>,
    ) -> Result<T> {
        let result = match location {
            Location::Path(path) => on_file(path),
            Location::S3 { bucket, key } => on_object(&self.bucket(bucket)?, key),
        };
        result.map_err(Error::io(action, location))
    }
}

/// Adds the files at and below `name` in the folder `top` to `found`. A link is a file.
fn walk(top: &Path, name: &Path, found: &mut Vec<PathBuf>) -> io::Result<()> {
    for entry in if_found(top.join(name).read_dir())?.into_iter().flatten() {
        let entry = entry?;
        match entry.file_type()?.is_dir() {
            true => walk(top, &name.join(entry.file_name()), found)?,
            false => found.push(name.join(entry.file_name())),
        }
    }
    Ok(())
}

/// NFS gives an exclusive lock only on a file that is open for writing.
fn lockable(location: &Location) -> Option<File> {
    let Location::Path(path) = location else { return None };
    File::options().read(true).write(true).open(path).or_else(|_| File::open(path)).ok()
}

pub(crate) fn if_found<T>(result: io::Result<T>) -> io::Result<Option<T>> {
    match result {
        Err(cause) if cause.kind() == io::ErrorKind::NotFound => Ok(None),
        result => result.map(Some),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_creation_that_is_sent_twice_succeeds_and_a_rivals_does_not() {
        let (folder, observer) = (tempfile::tempdir().unwrap(), Arc::new(|_: &str| {}));
        let storage = Storage::new(S3Auth::Env, &(observer as Arc<dyn Observer>));
        let file = Location::Path(folder.path().join("done"));
        let created = [b"own", b"own", b"not"].map(|text| storage.write_new(&file, text).unwrap());
        assert_eq!(created, [true, true, false]);
    }
}
