//! Memory for a thread's buffers that are usually small, but grow with a long record.

use std::sync::Arc;

use super::budget::{Budget, Reservation};
use crate::error::Result;

/// Reserves from the pool whatever some buffers take beyond the room that the layout gives them.
pub struct Overdraft {
    budget: Arc<Budget>,
    /// What the buffers are for, as an error says it.
    need: &'static str,
    own_bytes: usize,
    covered_bytes: usize,
    reservations: Vec<Reservation>,
}

impl Overdraft {
    /// For buffers that have `own_bytes` without a reservation.
    pub fn new(budget: &Arc<Budget>, own_bytes: usize, need: &'static str) -> Self {
        let (budget, reservations) = (Arc::clone(budget), Vec::new());
        Self { budget, need, own_bytes, covered_bytes: own_bytes, reservations }
    }

    /// Allows the buffers to take `bytes` in all. It never waits, so the caller may hold other memory.
    #[inline]
    pub fn cover(&mut self, bytes: usize) -> Result<()> {
        if bytes <= self.covered_bytes { Ok(()) } else { self.reserve(bytes) }
    }

    /// Whether the buffers have outgrown their own room. Free them, and then call [`Self::repay`].
    #[inline]
    pub fn is_used(&self) -> bool {
        !self.reservations.is_empty()
    }

    /// Gives all reserved memory back.
    pub fn repay(&mut self) {
        self.reservations.clear();
        self.covered_bytes = self.own_bytes;
    }

    #[cold]
    fn reserve(&mut self, bytes: usize) -> Result<()> {
        let more_bytes = (bytes - self.covered_bytes).max(self.covered_bytes / 16);
        // The thread may wait for its write slot while it holds this, so no other thread may wait for it.
        let reserved = self.budget.reserve_at_once(more_bytes, self.need);
        let shortage = |_| self.budget.shortage_beside_reserved(self.need.into(), 2 * bytes);
        self.reservations.push(reserved.map_err(shortage)?.standing());
        self.covered_bytes += more_bytes;
        Ok(())
    }
}
