//! How the threads of a job share its work, wait for each other, and stop.

mod cancellation;
mod parallel;
mod turnstile;

use std::sync::{Mutex, MutexGuard, PoisonError};

pub use cancellation::Cancellation;
pub use parallel::{JobThread, in_parallel, join_all, map_in_parallel, on_this_thread, spawn};
pub use turnstile::{OrderedWriter, Waiter, WriteSlot};

/// Locks `mutex`. A panic is passed on when its thread is joined, so poisoning adds nothing.
#[inline]
pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
