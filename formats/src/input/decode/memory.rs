//! A decoder's share of the budget.

use std::io;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use dupmill_common::memory::{Budget, Reservation};

use crate::input::Input;

/// How much memory one input's decoder may take, and has taken.
#[derive(Clone)]
pub struct DecoderSize {
    /// What earlier reads showed to be enough. If the decoder wants more, the input has changed.
    pub most_bytes: usize,
    taken_bytes: Arc<AtomicUsize>,
}

impl DecoderSize {
    /// The most that the decoder has taken so far.
    pub fn taken_bytes(&self) -> usize {
        self.taken_bytes.load(Relaxed)
    }
}

impl Default for DecoderSize {
    fn default() -> Self {
        Self { most_bytes: usize::MAX, taken_bytes: Arc::default() }
    }
}

/// The memory that a decoder holds.
pub struct DecoderMemory {
    budget: Arc<Budget>,
    pub input: Input,
    size: DecoderSize,
    pub bytes: usize,
    _held: Option<Reservation>,
}

impl DecoderMemory {
    pub fn new(input: &Input, size: &DecoderSize, budget: &Arc<Budget>) -> Self {
        let (budget, input, size) = (Arc::clone(budget), input.clone(), size.clone());
        Self { budget, input, size, bytes: 0, _held: None }
    }

    /// Reserves at least `bytes`.
    pub fn grow(&mut self, bytes: usize) -> io::Result<()> {
        if bytes <= self.bytes {
            return Ok(());
        }
        if bytes > self.size.most_bytes {
            return Err(self.input.changed().into());
        }
        // Give up the old share first: waiting while holding memory could wait for ever.
        self._held = None;
        let need = format!("the decoder of {}, which takes", self.input.title());
        self._held = Some(self.budget.reserve(bytes, &need)?);
        self.bytes = bytes;
        self.size.taken_bytes.fetch_max(bytes, Relaxed);
        Ok(())
    }
}
