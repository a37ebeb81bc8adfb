//! The names of lock files, which tell one job's locks from another's.

use std::io;
use std::path::Path;

/// The ids of the job and of the process follow, each as 16 hexadecimal digits.
pub(super) const LOCK_PREFIX: &str = ".dupmill-lock-";

/// Whether `name`, in an output folder, is a lock file.
pub fn is_lock(name: impl AsRef<Path>) -> bool {
    name.as_ref().as_os_str().as_encoded_bytes().starts_with(LOCK_PREFIX.as_bytes())
}

/// How the names of one job's lock files start.
#[derive(Clone)]
pub(super) struct LockNames(pub String);

impl LockNames {
    pub fn new_name(&self) -> String {
        format!("{}{:016x}", self.0, rand::random::<u64>())
    }

    /// Whether the lock file `name` is another job's.
    pub fn is_rival(&self, name: &str) -> bool {
        !name.starts_with(&self.0)
    }
}

/// The error for a folder that another job has locked.
pub(super) fn taken() -> io::Error {
    let message = "another job is writing this folder; wait until it ends, or name another";
    io::Error::new(io::ErrorKind::ResourceBusy, message)
}
