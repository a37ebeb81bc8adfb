//! Lets many threads fill one stream, each with whole stretches of it.

use std::io::{self, Write};
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Condvar, Mutex, PoisonError};

use crate::entry::copy_key;
use crate::error::{Error, Result};
use crate::threads::lock;

/// A stream whose stretches are made in parallel and written in turn.
///
/// Either every stretch is given a number with [`Turn::number`], or none is, and then they are
/// written as they become ready.
pub struct Turnstile<W> {
    stream: Mutex<W>,
    /// The number of the stretch that may write. `None` once a thread has failed.
    current: Mutex<Option<usize>>,
    changed: Condvar,
    unnumbered: AtomicUsize,
}

impl<W: Write> Turnstile<W> {
    /// Wraps `stream`, whose failures must carry an [`Error`] that names it.
    pub fn new(stream: W) -> Self {
        Self {
            stream: Mutex::new(stream),
            current: Mutex::new(Some(0)),
            changed: Condvar::new(),
            unnumbered: AtomicUsize::new(0),
        }
    }

    /// One thread's way in. It works ahead of its turn by up to `buffer_bytes`.
    pub fn turn(&self, buffer_bytes: usize) -> Turn<'_, W> {
        Turn { turnstile: self, number: None, buffer: vec![0; buffer_bytes], filled: 0 }
    }

    fn set_current(&self, number: Option<usize>) {
        let mut current = lock(&self.current);
        *current = current.and(number);
        self.changed.notify_all();
    }
}

/// Writes one stretch after another. Dropping it within a stretch stops the other threads.
pub struct Turn<'a, W: Write> {
    turnstile: &'a Turnstile<W>,
    number: Option<usize>,
    buffer: Vec<u8>,
    filled: usize,
}

impl<W: Write> Turn<'_, W> {
    /// Starts the stretch that has `number` others before it.
    pub fn number(&mut self, number: usize) {
        self.number = Some(number);
    }

    /// Adds to the stretch.
    #[inline(always)]
    pub fn put(&mut self, bytes: &[u8]) -> Result<()> {
        match self.buffer.get_mut(self.filled..self.filled + bytes.len()) {
            Some(room) => {
                copy_key(room, bytes);
                self.filled += bytes.len();
                Ok(())
            }
            None => self.write_through(bytes),
        }
    }

    /// Waits for the turn. Do so before taking anything that an earlier stretch may need.
    pub fn wait(&mut self) -> Result<()> {
        let Turnstile { current, changed, unnumbered, .. } = self.turnstile;
        let number = *self.number.get_or_insert_with(|| unnumbered.fetch_add(1, Relaxed));
        let current = changed
            .wait_while(lock(current), |current| current.is_some_and(|current| current != number))
            .unwrap_or_else(PoisonError::into_inner);
        current.map(drop).ok_or(Error::Stopped)
    }

    /// Ends the stretch, once it is written.
    pub fn end(&mut self) -> Result<()> {
        if self.number.is_some() || self.filled > 0 {
            self.write_through(&[])?;
            self.turnstile.set_current(self.number.take().map(|number| number + 1));
        }
        Ok(())
    }

    #[cold]
    fn write_through(&mut self, more: &[u8]) -> Result<()> {
        self.wait()?;
        let buffered = &self.buffer[..std::mem::take(&mut self.filled)];
        let mut stream = lock(&self.turnstile.stream);
        [buffered, more]
            .iter()
            .try_for_each(|bytes| stream.write_all(bytes))
            .map_err(Error::io("write", "the output"))
    }
}

impl<W: Write> Write for Turn<'_, W> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.put(bytes)?;
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(self.write_through(&[])?)
    }
}

impl<W: Write> Drop for Turn<'_, W> {
    fn drop(&mut self) {
        if self.number.is_some() {
            self.turnstile.set_current(None);
        }
    }
}
