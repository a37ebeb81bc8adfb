//! Lets threads prepare pieces of one output at the same time, and write them one after another.
//!
//! A thread may have to wait for two things: its write slot, and the long-record buffer for long records. If one
//! thread had the write slot and wanted the long-record buffer while another had the reverse, both would wait for
//! ever. The types rule that out. The long-record buffer is given only to a [`Waiter`], after its write slot has
//! come, and it borrows that waiter. So it cannot outlive the write slot, and no write slot can begin while it is held.

use std::cell::Cell;
use std::io::{self, Write};
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Condvar, Mutex, PoisonError};

use super::lock;
use crate::error::{Error, Result};

/// A thread that asks for the long-record buffer: a [`WriteSlot`] if it has one, and otherwise its `JobThread`.
pub trait Waiter {
    /// Returns once no write slot comes before this thread's.
    fn wait_for_slot(&self) -> Result<()>;
}

/// The queue of turns.
#[derive(Default)]
pub(super) struct Turnstile {
    state: Mutex<State>,
    changed: Condvar,
    next_place: AtomicUsize,
}

#[derive(Default)]
struct State {
    /// The place whose write slot it is.
    current: usize,
    /// Set when a write slot is dropped without having ended. No later one can come.
    is_broken: bool,
}

impl Turnstile {
    pub fn slot(&self, place: Option<usize>) -> WriteSlot<'_> {
        WriteSlot { turnstile: self, place: Cell::new(place) }
    }

    fn change(&self, change: impl FnOnce(&mut State)) {
        change(&mut lock(&self.state));
        self.changed.notify_all();
    }
}

/// The right to write one piece of the output. Dropping it before its end fails all later turns.
pub struct WriteSlot<'a> {
    turnstile: &'a Turnstile,
    /// `None` until it joins the queue.
    place: Cell<Option<usize>>,
}

impl WriteSlot<'_> {
    /// Joins the end of the queue, unless it is in it already, and returns its place.
    pub fn queue(&self) -> usize {
        let next_place = || self.turnstile.next_place.fetch_add(1, Relaxed);
        let place = self.place.get().unwrap_or_else(next_place);
        self.place.set(Some(place));
        place
    }

    /// Lets the next turn come, once this one has.
    pub fn end(self) -> Result<()> {
        if self.place.get().is_some() {
            self.wait_for_slot()?;
            self.place.set(None);
            self.turnstile.change(|state| state.current += 1);
        }
        Ok(())
    }
}

impl Waiter for WriteSlot<'_> {
    fn wait_for_slot(&self) -> Result<()> {
        let (place, Turnstile { state, changed, .. }) = (self.queue(), self.turnstile);
        let state = changed
            .wait_while(lock(state), |state| state.current != place && !state.is_broken)
            .unwrap_or_else(PoisonError::into_inner);
        match state.is_broken {
            true => Err(Error::Cancelled("another thread has failed".into())),
            false => Ok(()),
        }
    }
}

impl Drop for WriteSlot<'_> {
    fn drop(&mut self) {
        if self.place.get().is_some() {
            self.turnstile.change(|state| state.is_broken = true);
        }
    }
}

/// Writes to a shared stream in one write slot, and gathers what it is given ahead of that write slot.
pub struct OrderedWriter<'a, W> {
    /// Its failures must carry an [`Error`] that names it.
    pub stream: &'a Mutex<W>,
    /// The turn. Flush before ending it.
    pub slot: &'a WriteSlot<'a>,
    /// An empty buffer, whose capacity is how far the writer may work ahead.
    pub buffer: &'a mut Vec<u8>,
}

impl<W: Write> OrderedWriter<'_, W> {
    #[cold]
    fn write_through(&mut self, more: &[u8]) -> io::Result<()> {
        self.slot.wait_for_slot()?;
        let mut stream = lock(self.stream);
        stream.write_all(self.buffer)?;
        self.buffer.clear();
        stream.write_all(more)
    }
}

impl<W: Write> Write for OrderedWriter<'_, W> {
    #[inline]
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        match bytes.len() <= self.buffer.capacity() - self.buffer.len() {
            true => self.buffer.extend_from_slice(bytes),
            false => self.write_through(bytes)?,
        }
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        self.write_through(&[])
    }
}
