//! The memory in which one thread reads one row group.
//!
//! The size of a page is known only when it is met, so memory is reserved bit by bit, while some is
//! held. That could wait for ever. So each thread has a limit, and all limits fit the pool together.
//! Only the holder of the long-record buffer, who has its write slot and waits for nobody, has the rest of the pool too.

use std::sync::{Arc, Mutex};

use dupmill_common::error::Result;
use dupmill_common::memory::{Budget, LongRecordBuffer, Reservation};
use dupmill_common::size::{KIB, Size};
use dupmill_common::threads::{Waiter, lock};

/// Memory is reserved in steps of at least this.
const STEP_BYTES: usize = 256 * KIB;

/// One thread's claim on the pool. Drop what has been charged to it first.
pub struct Room<'w> {
    pub(super) ledger: Arc<Ledger>,
    waiter: &'w dyn Waiter,
    long_record_buffer: Option<LongRecordBuffer<'w>>,
}

/// The part of a room that the library's readers hold.
pub(super) struct Ledger {
    budget: Arc<Budget>,
    /// The file that is being read.
    pub title: String,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    used_bytes: usize,
    reserved_bytes: usize,
    limit_bytes: usize,
    reservations: Vec<Reservation>,
    /// What all columns that are being opened will take together, so that an error can advise enough for them all.
    expected_bytes: usize,
    /// Whether a charge has failed for the limit.
    was_short: bool,
}

/// Memory that is in use until this is dropped.
pub struct Charge {
    ledger: Arc<Ledger>,
    bytes: usize,
}

impl<'w> Room<'w> {
    pub(super) fn new(budget: &Arc<Budget>, title: String, waiter: &'w dyn Waiter) -> Self {
        let state = State { limit_bytes: own_bytes(budget), ..State::default() }.into();
        let ledger = Arc::new(Ledger { budget: Arc::clone(budget), title, state });
        Self { ledger, waiter, long_record_buffer: None }
    }

    /// Takes `bytes`, and the long-record buffer if need be.
    pub fn charge(&mut self, bytes: usize) -> Result<Charge> {
        match self.ledger.charge(bytes) {
            Err(_) if self.was_short() && self.widen()? => self.ledger.charge(bytes),
            charged => charged,
        }
    }

    /// Notes that about this many `bytes` are going to be charged.
    pub(super) fn expect(&self, bytes: usize) {
        lock(&self.ledger.state).expected_bytes = bytes;
    }

    /// Whether a charge has failed for the limit, since this was last asked.
    pub(super) fn was_short(&self) -> bool {
        std::mem::take(&mut lock(&self.ledger.state).was_short)
    }

    /// Waits for the long-record buffer, which raises the limit. Returns false if it had that already.
    pub(super) fn widen(&mut self) -> Result<bool> {
        if self.long_record_buffer.is_some() {
            return Ok(false);
        }
        self.long_record_buffer = Some(self.ledger.budget.long_record_buffer(self.waiter)?);
        lock(&self.ledger.state).limit_bytes = self.widest_bytes();
        Ok(true)
    }

    /// Its limit without the long-record buffer.
    pub(super) fn own_bytes(&self) -> usize {
        own_bytes(&self.ledger.budget)
    }

    /// Its limit with the long-record buffer. An eighth of the pool is left for entries.
    pub(super) fn widest_bytes(&self) -> usize {
        let layout = self.ledger.budget.layout;
        layout.pool_bytes / 8 * 7 - (layout.threads - 1) * self.own_bytes()
    }
}

fn own_bytes(budget: &Budget) -> usize {
    budget.layout.pool_bytes / 4 / budget.layout.threads
}

impl Ledger {
    /// Takes `bytes`, unless that would pass the limit.
    pub fn charge(self: &Arc<Self>, bytes: usize) -> Result<Charge> {
        let mut state = lock(&self.state);
        let used_bytes = state.used_bytes.saturating_add(bytes);
        if used_bytes > state.limit_bytes {
            state.was_short = true;
            let need = match state.expected_bytes > used_bytes {
                true => format!(
                    "the columns of {}, which take about {}",
                    self.title,
                    Size::of(state.expected_bytes)
                ),
                false => format!("a page of {}, which takes {}", self.title, Size::of(bytes)),
            };
            // The next page is decoded while this one is still held, and a room has half of the pool at least beside its batches.
            let pool_bytes =
                (used_bytes.max(state.expected_bytes).saturating_add(bytes.saturating_mul(2)) / 4)
                    .saturating_mul(8);
            return Err(self.budget.shortage(need, pool_bytes));
        }
        if used_bytes > state.reserved_bytes {
            let total_bytes = used_bytes.next_multiple_of(STEP_BYTES).min(state.limit_bytes);
            let more = self.budget.reserve(total_bytes - state.reserved_bytes, "a page of")?;
            state.reservations.push(more);
            state.reserved_bytes = total_bytes;
        }
        state.used_bytes = used_bytes;
        Ok(Charge { ledger: Arc::clone(self), bytes })
    }
}

impl Drop for Charge {
    fn drop(&mut self) {
        lock(&self.ledger.state).used_bytes -= self.bytes;
    }
}
