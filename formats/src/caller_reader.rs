//! An input that a Rust program gives as a `Read`.

use std::fmt;
use std::io::{self, Read};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Mutex};

use dupmill_common::threads::lock;

/// A reader that is read as a pipe is. Clones share it.
#[derive(Clone)]
pub struct CallerReader {
    reader: Arc<Mutex<Box<dyn Read + Send>>>,
    is_claimed: Arc<AtomicBool>,
}

impl CallerReader {
    pub fn new(reader: impl Read + Send + 'static) -> Self {
        Self { reader: Arc::new(Mutex::new(Box::new(reader))), is_claimed: Arc::default() }
    }

    /// Gives the reader to the first job that asks. A later job would take what is left for the whole input.
    pub(crate) fn claim(&self) -> Option<Self> {
        (!self.is_claimed.swap(true, Relaxed)).then(|| self.clone())
    }
}

impl Read for CallerReader {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        lock(&self.reader).read(buffer)
    }
}

impl fmt::Debug for CallerReader {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("CallerReader").finish_non_exhaustive()
    }
}
