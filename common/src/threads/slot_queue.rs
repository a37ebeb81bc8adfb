//! Lets threads prepare pieces of one output at the same time, and write them one after another.
//!
//! A thread may have to wait for two things: its write slot, and the long-record buffer. If one thread held the slot
//! and wanted the buffer, while another held the buffer and wanted the slot, both would wait for ever. The types rule
//! that out. The buffer is given only to a [`Waiter`] whose slot has come, and the buffer borrows that waiter. So the
//! buffer cannot outlive the slot, and the thread cannot take a new slot while it holds the buffer.

use std::cell::Cell;
use std::io::{self, Write};
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Condvar, Mutex, PoisonError};

use super::lock;
use crate::error::{Error, Result};

const CONDVARS: usize = 32;

/// A thread that asks for the long-record buffer: a [`WriteSlot`] if it has one, and otherwise its `JobThread`.
pub trait Waiter {
    /// Returns once no write slot comes before this thread's.
    fn wait_for_slot(&self) -> Result<()>;
}

/// The queue of write slots.
#[derive(Default)]
pub(super) struct SlotQueue {
    state: Mutex<State>,
    /// A slot waits on the one that its place leads to, so that a turn wakes few threads beside the next.
    changed: [Condvar; CONDVARS],
    next_place: AtomicUsize,
}

#[derive(Default)]
struct State {
    /// The place in the queue of the slot that may write now.
    current: usize,
    /// How many slots have passed [`WriteSlot::pass_barrier`].
    passed: usize,
    /// Set when a write slot is dropped without having ended. All later slots then fail.
    is_broken: bool,
}

impl SlotQueue {
    pub fn slot(&self, place: Option<usize>) -> WriteSlot<'_> {
        WriteSlot { slot_queue: self, place: Cell::new(place) }
    }

    /// Moves one of the state's counters on, and wakes the slot that it then points at.
    fn advance(&self, counter: fn(&mut State) -> &mut usize) {
        let mut state = lock(&self.state);
        *counter(&mut state) += 1;
        let next = *counter(&mut state);
        drop(state);
        self.changed[next % CONDVARS].notify_all();
    }

    /// Waits until one of the state's counters points at `place`.
    fn wait(&self, place: usize, counter: fn(&mut State) -> &mut usize) -> Result<()> {
        let state = self.changed[place % CONDVARS]
            .wait_while(lock(&self.state), |state| *counter(state) != place && !state.is_broken)
            .unwrap_or_else(PoisonError::into_inner);
        match state.is_broken {
            true => Err(Error::Cancelled("another thread has failed".into())),
            false => Ok(()),
        }
    }
}

/// The right to write one piece of the output. Dropping a slot without ending it fails all later slots.
pub struct WriteSlot<'a> {
    slot_queue: &'a SlotQueue,
    /// `None` until the slot joins the queue.
    place: Cell<Option<usize>>,
}

impl WriteSlot<'_> {
    /// Joins the end of the queue, unless the slot is queued already, and returns the slot's place.
    pub fn queue(&self) -> usize {
        let next_place = || self.slot_queue.next_place.fetch_add(1, Relaxed);
        let place = self.place.get().unwrap_or_else(next_place);
        self.place.set(Some(place));
        place
    }

    /// Waits until all earlier slots have called this too. Either every slot of a queue calls it once, or none does.
    pub fn pass_barrier(&self) -> Result<()> {
        self.slot_queue.wait(self.queue(), |state| &mut state.passed)?;
        self.slot_queue.advance(|state| &mut state.passed);
        Ok(())
    }

    /// Waits until this slot has come, and then lets the next slot write.
    pub fn end(self) -> Result<()> {
        if self.place.get().is_some() {
            self.wait_for_slot()?;
            self.place.set(None);
            self.slot_queue.advance(|state| &mut state.current);
        }
        Ok(())
    }
}

impl Waiter for WriteSlot<'_> {
    fn wait_for_slot(&self) -> Result<()> {
        self.slot_queue.wait(self.queue(), |state| &mut state.current)
    }
}

impl Drop for WriteSlot<'_> {
    fn drop(&mut self) {
        if self.place.get().is_some() {
            lock(&self.slot_queue.state).is_broken = true;
            self.slot_queue.changed.iter().for_each(Condvar::notify_all);
        }
    }
}

/// Writes to a shared stream during one write slot. Until the slot comes, the bytes gather in a buffer.
pub struct OrderedWriter<'a, W> {
    /// The shared stream. A failure must carry an [`Error`] that names the stream.
    pub stream: &'a Mutex<W>,
    /// The write slot. Flush the writer before ending the slot.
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
