//! A client for one bucket, and the requests that need no streaming.

use std::borrow::Cow;
use std::sync::{Arc, LazyLock};
use std::time::{Duration, SystemTime};
use std::{env, io, thread};

use dupmill_common::observer::Observer;
use futures_util::{StreamExt, TryStreamExt, stream};
use object_store::aws::AmazonS3;
use object_store::path::Path;
use object_store::{
    Attribute, Attributes, GetOptions, ObjectMeta, ObjectStore, ObjectStoreExt, PutMode,
    PutOptions, PutPayload,
};
use tokio::runtime::{self, Handle, Runtime};

use super::error::{Refusal, UNUSABLE_KEY, explain, unless_absent};
use super::retry::Server;
use super::settings::{S3Auth, Settings};
use crate::stamp::Stamp;

const MAX_KEY_BYTES: usize = 1024;
const MAX_RUNTIME_THREADS: usize = 4;
/// How often a conditional write is tried while other writers of the key get in its way.
const CONFLICT_ATTEMPTS: u32 = 5;

/// The metadata that tells one attempt's object from any other's.
pub(super) const WRITER: Attribute = Attribute::Metadata(Cow::Borrowed("dupmill-writer"));

/// One runtime for all buckets, started by the first. It is never dropped, so no thread waits for it.
static RUNTIME: LazyLock<io::Result<Runtime>> = LazyLock::new(|| {
    let cores = thread::available_parallelism().map_or(1, usize::from);
    runtime::Builder::new_multi_thread()
        .worker_threads(cores.min(MAX_RUNTIME_THREADS))
        .thread_name("s3")
        .enable_all()
        .build()
});

/// A client for one bucket. Clones share its connections.
#[derive(Clone)]
pub struct Bucket {
    pub(super) runtime: &'static Handle,
    pub(super) store: AmazonS3,
    pub(super) server: Arc<Server>,
    /// Whether the endpoint is this bucket's own address, and so leads to no other.
    pub(crate) is_named_by_endpoint: bool,
}

impl Bucket {
    /// Sets up a client from the `AWS_*` variables. No request is made yet.
    pub fn connect(name: &str, auth: S3Auth, observer: Arc<dyn Observer>) -> io::Result<Self> {
        let variables = env::vars_os().filter_map(|(name, value)| {
            Some((name.into_string().ok()?, value.into_string().ok()?))
        });
        let settings = Settings::choose(name, auth, variables)?;
        // This fails only if a provider is installed already, and that one will do.
        #[allow(deprecated, reason = "post-quantum key exchange would need a second library")]
        let _ = rustls::crypto::ring::default_provider().install_default();
        let runtime = RUNTIME.as_ref().map(Runtime::handle).map_err(|error| {
            io::Error::new(error.kind(), format!("cannot start the threads for S3: {error}"))
        })?;
        let server = Arc::new(Server::new(observer));
        let store = settings.client(&server).map_err(explain)?;
        Ok(Self { runtime, store, server, is_named_by_endpoint: settings.bucket_url().is_some() })
    }

    /// Describes an object, if there is one.
    pub fn stat(&self, key: &str) -> io::Result<Option<Stamp>> {
        let path = path(key)?;
        let mut meta = self.runtime.block_on(self.store.head(&path));
        // A refusal of HEAD has no body to give its cause, but a refusal of GET has.
        if meta.as_ref().is_err_and(|error| Refusal::has_status(error, &[400, 403]))
            && let Err(error) = self.runtime.block_on(self.store.get_range(&path, 0..1))
        {
            meta = Err(error);
        }
        Ok(unless_absent(meta)?.as_ref().map(Stamp::from))
    }

    /// Every object under `prefix/`, at any depth, in byte order of their full keys. Objects whose
    /// keys `keeps` refuses are never held in memory.
    ///
    /// The prefix has no trailing slash; an empty one is the whole bucket.
    pub fn list(
        &self,
        prefix: &str,
        mut keeps: impl FnMut(&str) -> bool,
    ) -> io::Result<Vec<(String, Stamp)>> {
        let folder = if prefix.is_empty() { None } else { Some(path(prefix)?) };
        let (mut listing, mut objects) = (self.store.list(folder.as_ref()), Vec::new());
        while let Some(meta) = self.runtime.block_on(listing.try_next()).map_err(explain)? {
            // An object with the prefix for its key is the marker of the folder itself.
            let key = meta.location.as_ref();
            if key != prefix && keeps(key) {
                objects.push((key.to_owned(), Stamp::from(&meta)));
            }
        }
        Ok(without_folder_markers(objects))
    }

    /// Whether there is any object under `prefix/`.
    pub fn has_objects_below(&self, prefix: &str) -> io::Result<bool> {
        let mut listing = self.store.list(Some(&path(prefix)?));
        Ok(self.runtime.block_on(listing.try_next()).map_err(explain)?.is_some())
    }

    /// The few objects under `prefix/`, each with the time, by the store's clock, at which it was written.
    pub fn list_with_times(&self, prefix: &str) -> io::Result<Vec<(String, Stamp, SystemTime)>> {
        let describe = |meta: ObjectMeta| {
            (meta.location.to_string(), (&meta).into(), meta.last_modified.into())
        };
        let listing = self.store.list(Some(&path(prefix)?)).map_ok(describe);
        self.runtime.block_on(listing.try_collect()).map_err(explain)
    }

    /// Reads the whole of each small object that there is, with up to `at_once` requests under way.
    pub fn read(&self, keys: &[String], at_once: usize) -> Vec<io::Result<Option<Vec<u8>>>> {
        let read = async |key| {
            let path = path(key)?;
            let body = async { self.store.get(&path).await?.bytes().await };
            Ok(unless_absent(body.await)?.map(Vec::from))
        };
        let reads = stream::iter(keys).map(|key| read(key)).buffered(at_once);
        self.runtime.block_on(reads.collect())
    }

    /// Creates or replaces a small object.
    pub fn write(&self, key: &str, bytes: &[u8]) -> io::Result<()> {
        self.put(key, bytes.to_vec().into())
    }

    /// Creates a small object unless it exists. Of any number of rivals, exactly one gets `true`.
    pub fn write_new(&self, key: &str, bytes: &[u8]) -> io::Result<bool> {
        let path = path(key)?;
        let payload = PutPayload::from(bytes.to_vec());
        // A request that succeeded but lost its answer is sent again, and is refused because of
        // its own object. The token tells its own object from a rival's.
        let token = new_token();
        let options = PutOptions {
            mode: PutMode::Create,
            attributes: Attributes::from_iter([(WRITER, token.clone())]),
            ..PutOptions::default()
        };
        for attempt in 1..=CONFLICT_ATTEMPTS {
            let put = self.store.put_opts(&path, payload.clone(), options.clone());
            match self.runtime.block_on(put) {
                Ok(_) => return Ok(true),
                Err(error) if Refusal::has_status(&error, &[304, 409, 412]) => {}
                Err(error) => return Err(explain(error)),
            }
            if let Some(is_own) = self.has_token(&path, &token)? {
                return Ok(is_own);
            }
            // S3 also refuses while a rival's write is under way, and that write may yet fail.
            thread::sleep(Duration::from_millis(100) * attempt);
        }
        Err(io::Error::other(
            "other programs keep writing it at the same time; run the command again",
        ))
    }

    /// Deletes the objects. Some may be missing.
    pub fn delete(&self, keys: &[String]) -> io::Result<()> {
        let paths = keys.iter().map(|key| path(key)).collect::<io::Result<Vec<_>>>()?;
        let mut outcomes = self.store.delete_stream(stream::iter(paths).map(Ok).boxed());
        while let Some(outcome) = self.runtime.block_on(outcomes.next()) {
            unless_absent(outcome)?;
        }
        Ok(())
    }

    /// Whether the object, if there is one, is the one that was given `token`.
    pub(super) fn has_token(&self, path: &Path, token: &str) -> io::Result<Option<bool>> {
        let head = self.store.get_opts(path, GetOptions::new().with_head(true));
        let found = unless_absent(self.runtime.block_on(head))?;
        Ok(found.map(|found| found.attributes.get(&WRITER).is_some_and(|it| it.as_ref() == token)))
    }

    pub(super) fn put(&self, key: &str, payload: PutPayload) -> io::Result<()> {
        self.runtime.block_on(self.store.put(&path(key)?, payload)).map(drop).map_err(explain)
    }
}

pub(super) fn new_token() -> String {
    format!("{:032x}", rand::random::<u128>())
}

/// The key exactly as it is: `Path::from` would escape it, and `Path::parse` trims slashes.
pub(super) fn path(key: &str) -> io::Result<Path> {
    Path::parse(key)
        .ok()
        .filter(|path| path.as_ref() == key && (1..=MAX_KEY_BYTES).contains(&key.len()))
        .ok_or_else(|| io::Error::new(io::ErrorKind::InvalidInput, UNUSABLE_KEY))
}

/// Sorts a listing, and leaves out each empty object that has others below it, by which some stores show a folder.
fn without_folder_markers(mut objects: Vec<(String, Stamp)>) -> Vec<(String, Stamp)> {
    objects.sort_unstable_by(|a, b| a.0.cmp(&b.0));
    let is_marker = |(key, stat): &(String, Stamp)| {
        stat.bytes == 0 && {
            let folder = format!("{key}/");
            let first = objects.partition_point(|(other, _)| *other < folder);
            objects.get(first).is_some_and(|(other, _)| other.starts_with(&folder))
        }
    };
    let markers: Vec<bool> = objects.iter().map(is_marker).collect();
    objects.into_iter().zip(markers).filter_map(|(it, marker)| (!marker).then_some(it)).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_key_is_used_as_it_is_or_refused() {
        for key in ["a", "a b/'c\" $d;%20", "größe/日本"] {
            assert_eq!(path(key).unwrap().as_ref(), key);
        }
        for key in ["", "/a", "a/", "a//b", "a/../b", "a\nb", &"k".repeat(MAX_KEY_BYTES + 1)] {
            assert_eq!(path(key).unwrap_err().kind(), io::ErrorKind::InvalidInput, "{key:?}");
        }
    }

    #[test]
    fn folder_markers_are_left_out_but_empty_objects_are_not() {
        let listing = [("in/a.txt", 0), ("in/a", 0), ("in/a/x", 1), ("in/b", 1), ("in/b/y", 0)]
            .map(|(key, bytes)| (key.to_owned(), Stamp { bytes, version: String::new() }));
        let keys: Vec<_> =
            without_folder_markers(listing.into()).into_iter().map(|it| it.0).collect();
        assert_eq!(keys, ["in/a.txt", "in/a/x", "in/b", "in/b/y"]);
    }
}
