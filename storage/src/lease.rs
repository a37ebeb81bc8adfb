//! The [lock](super::lock) of a prefix in S3: an object that counts for as long as it is written anew.
//!
//! Ages are differences between the store's own times, so no two clocks are ever compared.

use std::sync::mpsc::{self, Receiver, RecvTimeoutError, Sender};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant, SystemTime};
use std::{io, thread};

use dupmill_common::files::cleanup::{self, Guard};
use dupmill_common::threads::lock;

use crate::location::key_in;
use crate::lock_names::{LOCK_PREFIX, LockNames, taken};
use crate::s3::Bucket;

const RENEWAL_INTERVAL: Duration = Duration::from_secs(4);
/// A lock that has not been renewed for this long belongs to a dead job.
const EXPIRY: Duration = Duration::from_secs(20);
/// For this long after a renewal, its job relies on the lock without asking.
const TRUST: Duration = Duration::from_secs(10);
const POLL_INTERVAL: Duration = Duration::from_millis(500);
/// How long the end of a job, and a signal, wait for the lock to be removed. It expires anyway.
const RELEASE_WAIT: Duration = Duration::from_secs(10);
const INTERRUPT_WAIT: Duration = Duration::from_millis(900);

/// A lock that a thread of its own renews.
pub(super) struct Lease {
    object: Arc<LockObject>,
    renewer: Arc<Renewer>,
    _release: Guard,
}

struct LockObject {
    bucket: Bucket,
    /// The prefix that holds the lock objects of all jobs, and nothing else, so that it is quick to list.
    locks: String,
    key: String,
    names: LockNames,
    /// When the last renewal was sent, unless the lock is lost. Unlike an `Instant`, it counts the time of a suspended machine.
    renewed_at: Mutex<Option<SystemTime>>,
}

/// Another job's lock object.
struct Rival {
    key: String,
    etag: String,
    age: Duration,
}

struct Renewer {
    stop: Sender<()>,
    /// Closes when the thread has released the lock.
    ended: Mutex<Receiver<()>>,
}

impl Lease {
    /// Locks `prefix`. `None` means that another attempt may succeed.
    pub fn attempt(bucket: &Bucket, prefix: &str, names: &LockNames) -> io::Result<Option<Self>> {
        let locks = key_in(prefix, format!("{LOCK_PREFIX}objects"));
        let object = LockObject {
            bucket: bucket.clone(),
            key: key_in(&locks, names.new_name()),
            locks,
            names: names.clone(),
            renewed_at: Some(SystemTime::now()).into(),
        };
        object.write()?;
        let lease = Self::renewing(object.into())?;
        let rivals = lease.object.rivals()?;
        if rivals.is_empty() {
            return Ok(Some(lease));
        }
        // A rival may have stepped back too. Whichever of the two looks last finds the prefix free.
        drop(lease);
        rivals.iter().try_for_each(|rival| rival.await_expiry(bucket)).map(|()| None)
    }

    fn renewing(object: Arc<LockObject>) -> io::Result<Self> {
        let ((stop, stopped), (running, ended)) = (mpsc::channel(), mpsc::channel::<()>());
        let renewed = Arc::clone(&object);
        thread::Builder::new().name("lease".into()).spawn(move || {
            while stopped.recv_timeout(RENEWAL_INTERVAL) == Err(RecvTimeoutError::Timeout) {
                let _or_the_next_check_will = renewed.renew();
            }
            *lock(&renewed.renewed_at) = None;
            let _or_it_expires = release(&renewed.bucket, &renewed.key);
            drop(running);
        })?;
        let renewer = Arc::new(Renewer { stop, ended: ended.into() });
        let interrupted = Arc::clone(&renewer);
        let release = cleanup::on_interrupt(move || interrupted.stop_within(INTERRUPT_WAIT));
        Ok(Self { object, renewer, _release: release })
    }

    /// Whether no other job can have taken the lock.
    pub fn is_held(&self) -> io::Result<bool> {
        let is_trusted = lock(&self.object.renewed_at).is_some_and(is_recent);
        Ok(is_trusted || self.object.renew()?)
    }
}

impl Drop for Lease {
    fn drop(&mut self) {
        self.renewer.stop_within(RELEASE_WAIT);
    }
}

impl Renewer {
    fn stop_within(&self, wait: Duration) {
        let _unless_it_has_ended = self.stop.send(());
        let _ = lock(&self.ended).recv_timeout(wait);
    }
}

impl LockObject {
    /// New bytes give the object a new ETag.
    fn write(&self) -> io::Result<()> {
        self.bucket.write(&self.key, format!("{:016x}\n", rand::random::<u64>()).as_bytes())
    }

    /// Returns false if the lock is lost.
    fn renew(&self) -> io::Result<bool> {
        let mut renewed_at = lock(&self.renewed_at);
        let (Some(before), started) = (*renewed_at, SystemTime::now()) else { return Ok(false) };
        // After a long silence, a rival may have removed the lock, or may be about to.
        let is_there = is_recent(before) || live_etag(&self.bucket, &self.key)?.is_some();
        if is_there {
            self.write()?;
        }
        let is_held = is_there && (is_recent(before) || self.rivals()?.is_empty());
        *renewed_at = is_held.then_some(started);
        Ok(is_held)
    }

    /// The locks of other jobs that may be alive. Expired locks are released.
    fn rivals(&self) -> io::Result<Vec<Rival>> {
        let listed = self.bucket.list_with_times(&self.locks)?;
        let now = listed.iter().find(|(key, ..)| *key == self.key).map(|(.., time)| *time);
        let mut rivals = Vec::new();
        for (key, stat, time) in listed.into_iter().filter(|(_, stat, _)| stat.bytes > 0) {
            let age = now.and_then(|now| now.duration_since(time).ok()).unwrap_or_default();
            if age >= EXPIRY {
                release(&self.bucket, &key)?;
            } else if self.names.is_rival(&key[self.locks.len() + 1..]) {
                rivals.push(Rival { key, etag: stat.version, age });
            }
        }
        Ok(rivals)
    }
}

impl Rival {
    /// Waits until the lock has expired, and releases it. Fails if its job shows a sign of life first.
    fn await_expiry(&self, bucket: &Bucket) -> io::Result<()> {
        let deadline = Instant::now() + (EXPIRY - self.age);
        let mut etag = live_etag(bucket, &self.key)?;
        if etag.is_none() {
            return Ok(());
        }
        while etag.as_ref() == Some(&self.etag) {
            if Instant::now() >= deadline {
                return release(bucket, &self.key);
            }
            thread::sleep(POLL_INTERVAL);
            etag = live_etag(bucket, &self.key)?;
        }
        Err(taken())
    }
}

fn is_recent(time: SystemTime) -> bool {
    time.elapsed().is_ok_and(|elapsed| elapsed < TRUST)
}

/// The ETag of a lock object, unless it has been released.
fn live_etag(bucket: &Bucket, key: &str) -> io::Result<Option<String>> {
    Ok(bucket.stat(key)?.filter(|stat| stat.bytes > 0).map(|stat| stat.version))
}

/// A new output needs no right to delete, so an empty object counts as released too.
fn release(bucket: &Bucket, key: &str) -> io::Result<()> {
    bucket.delete(&[key.into()]).or_else(|_| bucket.write(key, &[]))
}
