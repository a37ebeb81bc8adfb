//! Runs one piece of work on several threads.

use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::thread;

use crate::error::{Error, Result};

/// What the threads of one [`in_parallel`] share.
#[derive(Default)]
pub struct Crew {
    failed: AtomicBool,
    next: AtomicUsize,
}

impl Crew {
    /// Fails once another thread has.
    pub fn check(&self) -> Result<()> {
        if self.failed.load(Relaxed) { Err(Error::Stopped) } else { Ok(()) }
    }

    /// Hands out the numbers below `end`, each once and in order.
    pub fn next(&self, end: usize) -> Result<Option<usize>> {
        self.check()?;
        Ok(Some(self.next.fetch_add(1, Relaxed)).filter(|&index| index < end))
    }
}

/// Runs `work` on `threads` threads, the caller's among them, and returns their results or the real error.
pub fn in_parallel<T: Send>(
    threads: usize,
    work: impl Fn(&Crew) -> Result<T> + Sync,
) -> Result<Vec<T>> {
    let crew = Crew::default();
    let member = || work(&crew).inspect_err(|_| crew.failed.store(true, Relaxed));
    let mut results: Vec<Result<T>> = thread::scope(|scope| {
        // Work is shared out on demand, so a thread that cannot be started only costs time.
        let spawn = |_| thread::Builder::new().spawn_scoped(scope, member).ok();
        let others: Vec<_> = (1..threads).map_while(spawn).collect();
        let own = member();
        others.into_iter().map(join).chain([own]).collect()
    });
    results.sort_by_key(|result| matches!(result, Err(Error::Stopped)));
    results.into_iter().collect()
}

/// Waits for a thread, passing its panic on.
pub fn join<T>(thread: thread::ScopedJoinHandle<'_, T>) -> T {
    thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
}

/// Locks `mutex`. A panic is passed on when its thread is joined, so poisoning adds nothing.
#[inline]
pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
