//! Runs one piece of work on several threads.

use std::sync::Mutex;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::thread::{self, Scope, ScopedJoinHandle};

use super::cancellation::Cancellation;
use super::lock::lock;
use super::slot_queue::{SlotQueue, Waiter, WriteSlot};
use crate::error::{Error, Result};

/// What the threads of one [`in_parallel`] share.
#[derive(Default)]
struct ThreadGroup {
    next_item: AtomicUsize,
    slot_queue: SlotQueue,
}

/// One thread's handle on the work that it shares with others. Each thread has exactly one.
pub struct JobThread<'a> {
    group: &'a ThreadGroup,
    cancellation: &'a Cancellation,
}

impl JobThread<'_> {
    /// Fails if the job has been cancelled.
    pub fn check(&self) -> Result<()> {
        self.cancellation.check()
    }

    /// Hands out the numbers below `items`, each to one thread, in rising order.
    pub fn next_item(&self, items: usize) -> Result<Option<usize>> {
        self.check()?;
        Ok(Some(self.group.next_item.fetch_add(1, Relaxed)).filter(|&item| item < items))
    }

    /// Like [`JobThread::next_item`], and adds a write slot, which comes when the slots of all lesser items have ended.
    pub fn next_item_in_order(&mut self, items: usize) -> Result<Option<(usize, WriteSlot<'_>)>> {
        Ok(self.next_item(items)?.map(|item| (item, self.group.slot_queue.slot(Some(item)))))
    }

    /// A write slot that has no place in the queue yet. Do not mix such slots with the slots of items.
    pub fn slot(&mut self) -> WriteSlot<'_> {
        self.group.slot_queue.slot(None)
    }
}

/// While the thread can be borrowed, it has no [`WriteSlot`] to wait for.
impl Waiter for JobThread<'_> {
    fn wait_for_slot(&self) -> Result<()> {
        Ok(())
    }
}

/// Runs `work` on `threads` threads, the caller's among them. The first to fail cancels the job.
pub fn in_parallel<T: Send>(
    threads: usize,
    cancellation: &Cancellation,
    work: impl Fn(&mut JobThread) -> Result<T> + Sync,
) -> Result<Vec<T>> {
    let results = Mutex::new(Vec::new());
    run_on(threads, cancellation, &|thread| work(thread).map(|it| lock(&results).push(it)))?;
    Ok(results.into_inner().expect("no thread has panicked"))
}

/// This is not generic, so that starting threads is compiled once.
fn run_on(
    threads: usize,
    cancellation: &Cancellation,
    work: &(dyn Fn(&mut JobThread) -> Result<()> + Sync),
) -> Result<()> {
    let group = ThreadGroup::default();
    let member = || run_in(&group, cancellation, work);
    thread::scope(|scope| {
        // Work is shared out on demand, so a thread that cannot be started only costs time.
        let others: Vec<_> = (1..threads).map_while(|_| spawn(scope, member).ok()).collect();
        join_all(member(), others)
    })
}

/// Calls `look` for each number below `count`, and returns the results in order. Each call may wait on a server, so up
/// to `threads` calls run at once.
pub fn map_in_parallel<T: Send>(
    count: usize,
    threads: usize,
    look: impl Fn(usize) -> Result<T> + Sync,
) -> Result<Vec<T>> {
    let found = Mutex::new(Vec::from_iter((0..count).map(|_| None)));
    run_on(threads.min(count), &Cancellation::default(), &|thread| {
        while let Some(index) = thread.next_item(count)? {
            let value = look(index)?;
            lock(&found)[index] = Some(value);
        }
        Ok(())
    })?;
    Ok(lock(&found).drain(..).flatten().collect())
}

/// Runs `work` on the calling thread alone. A failure cancels the job.
pub fn on_this_thread<T>(
    cancellation: &Cancellation,
    work: impl FnOnce(&mut JobThread) -> Result<T>,
) -> Result<T> {
    run_in(&ThreadGroup::default(), cancellation, work)
}

fn run_in<T>(
    group: &ThreadGroup,
    cancellation: &Cancellation,
    work: impl FnOnce(&mut JobThread) -> Result<T>,
) -> Result<T> {
    work(&mut JobThread { group, cancellation }).inspect_err(|error| {
        if !matches!(error, Error::Cancelled(_)) {
            cancellation.cancel(error);
        }
    })
}

/// Starts a thread, with an error in place of a panic if the system refuses.
pub fn spawn<'scope, T: Send + 'scope>(
    scope: &'scope Scope<'scope, '_>,
    work: impl FnOnce() -> T + Send + 'scope,
) -> Result<ScopedJoinHandle<'scope, T>> {
    thread::Builder::new().spawn_scoped(scope, work).map_err(Error::io("start", "a thread"))
}

/// Waits for the `others`, and returns the caller's `own` result. If several threads failed, the error is
/// the original failure rather than a cancellation that followed.
pub fn join_all<'scope, T>(
    own: Result<T>,
    others: impl IntoIterator<Item = ScopedJoinHandle<'scope, Result<()>>>,
) -> Result<T> {
    others.into_iter().fold(own, |result, thread| {
        match (result, thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))) {
            (Ok(_) | Err(Error::Cancelled(_)), Err(error)) => Err(error),
            (result, _) => result,
        }
    })
}
