//! The one budget that all of a job's memory comes from.

use std::cmp::Reverse;
use std::marker::PhantomData;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError, Weak};
use std::thread::{self, ThreadId};

use super::layout::{Demand, MemoryLayout};
use super::pages::{PageBuffer, Pool};
use super::resources::Resources;
use crate::error::{Error, Result};
use crate::size::{MIB, Size};
use crate::threads::{Waiter, lock};

/// Something that holds pages and can spill them.
pub trait PageHolder: Send + Sync {
    /// Frees some pages. Returns false if no page can be freed just now.
    fn make_room(&self) -> Result<bool>;

    /// About how much the holder has. A holder that does not override this is asked to spill first.
    fn held_bytes(&self) -> usize {
        usize::MAX
    }
}

/// Gives a job's demand under a given cap, since some of the job's buffers grow with the cap.
type DemandAt = dyn Fn(usize) -> Demand + Send + Sync;

/// Holds a process to its [`MemoryLayout`].
pub struct Budget {
    /// How the cap is divided.
    pub layout: MemoryLayout,
    pool: Arc<Pool>,
    /// `resources` and `demand` are kept to work out how much memory would have been enough.
    resources: Resources,
    demand: Box<DemandAt>,
    holders: Mutex<Vec<Weak<dyn PageHolder>>>,
    prefers_largest: AtomicBool,
    claims: Mutex<Claims>,
    released: Condvar,
}

#[derive(Default)]
struct Claims {
    reserved_bytes: usize,
    /// The part of `reserved_bytes` that is held for long, so that waiting for it is no use.
    standing_bytes: usize,
    /// The thread that took the long-record buffer.
    long_buffer_holder: Option<ThreadId>,
}

impl Budget {
    /// A budget with nothing in use, for a job whose `demand` depends on its cap. If the demand does not fit, the error
    /// blames `need`, and names a cap that is enough.
    pub fn new(
        resources: &Resources,
        need: &str,
        demand: impl Fn(usize) -> Demand + Send + Sync + 'static,
    ) -> Result<Arc<Self>> {
        let Some(layout) = MemoryLayout::new(resources, demand(resources.memory_bytes)) else {
            return Err(shortage_error(resources, &demand, need.into(), 0));
        };
        Ok(Arc::new(Self {
            layout,
            pool: Pool::new(layout.pool_bytes),
            resources: resources.clone(),
            demand: Box::new(demand),
            holders: Mutex::default(),
            prefers_largest: AtomicBool::new(false),
            claims: Mutex::default(),
            released: Condvar::new(),
        }))
    }

    /// An empty buffer that grows by pages of the pool.
    pub fn page_buffer(&self) -> PageBuffer {
        PageBuffer::new(&self.pool)
    }

    /// How much of the pool is neither in pages nor reserved.
    pub fn unused_bytes(&self) -> usize {
        self.pool.unused_bytes()
    }

    /// Registers a holder, which is asked to spill when pages are short.
    pub fn add_holder(&self, holder: Weak<dyn PageHolder>) {
        lock(&self.holders).push(holder);
    }

    /// From now on, asks the largest holder to spill first, and not the oldest. If several holders fill at once, the
    /// oldest would spill many tiny runs.
    pub fn prefer_largest_holder(&self) {
        self.prefers_largest.store(true, Relaxed);
    }

    /// Asks the holders in order, until one frees some pages. Returns false if none can just now.
    pub fn make_room(&self) -> Result<bool> {
        let mut holders: Vec<_> = lock(&self.holders).iter().filter_map(Weak::upgrade).collect();
        if self.prefers_largest.load(Relaxed) {
            holders.sort_by_cached_key(|holder| Reverse(holder.held_bytes()));
        }
        for holder in holders {
            if holder.make_room()? {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// Takes `bytes` from the pool for `need`, forcing a spill if the pages are in use.
    ///
    /// This may wait for other reservations to end, so the caller should hold no reservation. A caller that holds the
    /// long-record buffer gets an error instead of waiting, since other threads may be waiting for that buffer.
    pub fn reserve(self: &Arc<Self>, bytes: usize, need: &str) -> Result<Reservation> {
        self.reserve_or_wait(true, bytes, need)
    }

    /// Like [`Budget::reserve`], but fails rather than wait. So the caller may hold another reservation.
    pub fn reserve_at_once(self: &Arc<Self>, bytes: usize, need: &str) -> Result<Reservation> {
        self.reserve_or_wait(false, bytes, need)
    }

    /// The error for `need`, which wants `bytes` beside all that is reserved now.
    pub fn shortage_beside_reserved(&self, need: String, bytes: usize) -> Error {
        let reserved_bytes = lock(&self.claims).reserved_bytes;
        self.shortage(need, bytes + reserved_bytes)
    }

    fn reserve_or_wait(
        self: &Arc<Self>,
        may_wait: bool,
        bytes: usize,
        need: &str,
    ) -> Result<Reservation> {
        let claims = lock(&self.claims);
        let may_wait = may_wait && claims.long_buffer_holder != Some(thread::current().id());
        let standing_bytes = if may_wait { claims.standing_bytes } else { claims.reserved_bytes };
        let Some(others_bytes) =
            self.layout.pool_bytes.checked_sub(bytes).filter(|&rest| rest >= standing_bytes)
        else {
            let need = format!("{need} {}", Size::of(bytes));
            return Err(self.shortage(need, bytes + standing_bytes));
        };
        self.wait_until(claims, |claims| claims.reserved_bytes <= others_bytes).reserved_bytes +=
            bytes;
        let reservation = Reservation { budget: Arc::clone(self), bytes, standing_bytes: 0 };
        while !self.update_pool(&lock(&self.claims)) {
            if !self.make_room()? {
                // The last pages are with threads that are about to free them.
                thread::yield_now();
            }
        }
        Ok(reservation)
    }

    /// The error for `need`, which would fit a pool of `pool_bytes`.
    pub fn shortage(&self, need: String, pool_bytes: usize) -> Error {
        shortage_error(&self.resources, &self.demand, need, pool_bytes)
    }

    /// Waits for the write slot of `waiter`, and then for the right to use [`MemoryLayout::long_bytes`].
    pub fn long_record_buffer<'w>(
        self: &Arc<Self>,
        waiter: &'w dyn Waiter,
    ) -> Result<LongRecordBuffer<'w>> {
        waiter.wait_for_slot()?;
        let mut claims =
            self.wait_until(lock(&self.claims), |claims| claims.long_buffer_holder.is_none());
        claims.long_buffer_holder = Some(thread::current().id());
        Ok(LongRecordBuffer { budget: Arc::clone(self), waiter: PhantomData })
    }

    fn wait_until<'a>(
        &self,
        claims: MutexGuard<'a, Claims>,
        is_free: impl Fn(&Claims) -> bool,
    ) -> MutexGuard<'a, Claims> {
        let claims = self.released.wait_while(claims, |claims| !is_free(claims));
        claims.unwrap_or_else(PoisonError::into_inner)
    }

    fn update_pool(&self, claims: &Claims) -> bool {
        self.pool.set_limit(self.layout.pool_bytes - claims.reserved_bytes)
    }
}

/// The error for `need`. It names a cap under which the job fits and has a pool of `pool_bytes`. That cap is found by
/// trial, not by a formula, so that the advice is sure to work.
fn shortage_error(
    resources: &Resources,
    demand: &DemandAt,
    need: String,
    pool_bytes: usize,
) -> Error {
    let is_enough = |&memory_bytes: &usize| {
        let larger =
            Resources { memory_bytes, address_bytes: None, squeeze: None, ..resources.clone() };
        MemoryLayout::new(&larger, demand(memory_bytes))
            .is_some_and(|layout| layout.pool_bytes >= pool_bytes)
    };
    if resources.address_bytes.is_some() && is_enough(&resources.memory_bytes) {
        return Error::Other(format!(
            "not enough memory for {need}; raise `ulimit -v` or `ulimit -d`"
        ));
    }
    let next = |bytes: &usize| bytes.checked_add(bytes / 32)?.checked_next_multiple_of(MIB);
    let enough = std::iter::successors(next(&resources.memory_bytes), next).find(is_enough);
    Error::Memory { need, memory: Size::of(enough.unwrap_or(usize::MAX)) }
}

/// Memory set aside for something that is not made of pages, such as a decoder's window.
pub struct Reservation {
    budget: Arc<Budget>,
    bytes: usize,
    standing_bytes: usize,
}

impl Reservation {
    /// Marks the reservation as long-lived, so that other reservations fail rather than wait for it to end.
    pub fn standing(mut self) -> Self {
        lock(&self.budget.claims).standing_bytes += self.bytes - self.standing_bytes;
        self.standing_bytes = self.bytes;
        self
    }
}

impl Drop for Reservation {
    fn drop(&mut self) {
        let mut claims = lock(&self.budget.claims);
        claims.reserved_bytes -= self.bytes;
        claims.standing_bytes -= self.standing_bytes;
        self.budget.update_pool(&claims);
        self.budget.released.notify_all();
    }
}

/// The right to allocate memory for long records. Free that memory before dropping this guard.
///
/// The guard borrows its thread's write slot, so the slot cannot end while the guard lives:
///
/// ```compile_fail,E0505
/// # use dupmill_common::{error::Result, memory::Budget, threads::JobThread};
/// fn print(thread: &mut JobThread, budget: &std::sync::Arc<Budget>) -> Result<()> {
///     let slot = thread.slot();
///     let _buffer = budget.long_record_buffer(&slot)?;
///     slot.end()
/// }
/// ```
///
/// Nor can a thread that holds the guard start to wait for a write slot:
///
/// ```compile_fail,E0502
/// # use dupmill_common::{error::Result, memory::Budget, threads::JobThread};
/// fn print(thread: &mut JobThread, budget: &std::sync::Arc<Budget>) -> Result<()> {
///     let _buffer = budget.long_record_buffer(thread)?;
///     thread.slot().end()
/// }
/// ```
pub struct LongRecordBuffer<'w> {
    budget: Arc<Budget>,
    waiter: PhantomData<&'w dyn Waiter>,
}

impl Drop for LongRecordBuffer<'_> {
    fn drop(&mut self) {
        lock(&self.budget.claims).long_buffer_holder = None;
        self.budget.released.notify_all();
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::threads::{Cancellation, on_this_thread};

    fn budget(memory: Size) -> Result<Arc<Budget>> {
        let demand = |cap| Demand {
            record_bytes: cap / 8,
            fixed_bytes: 16 * MIB + cap / 4,
            ..Demand::default()
        };
        Budget::new(&Resources::new(Some(memory), Some(2), None)?, "buffers", demand)
    }

    #[test]
    fn the_holder_of_the_long_record_buffer_is_refused_rather_than_left_waiting() {
        let budget = budget(Size::of(128 * MIB)).unwrap();
        let most_bytes = budget.layout.pool_bytes * 2 / 3;
        let _other = budget.reserve(most_bytes, "a window of").unwrap();
        let held = on_this_thread(&Cancellation::default(), |thread| {
            let _long_record_buffer = budget.long_record_buffer(thread)?;
            assert!(matches!(budget.reserve(most_bytes, "a window of"), Err(Error::Memory { .. })));
            budget.reserve(MIB, "a window of")
        });
        assert!(held.is_ok());
    }

    #[test]
    fn the_cap_that_an_error_names_is_enough() {
        let Err(Error::Memory { memory, .. }) = budget(Size::of(32 * MIB)) else {
            panic!("it fits")
        };
        let refused = budget(memory).unwrap().reserve(100 * MIB, "a window of");
        let Err(Error::Memory { memory, .. }) = refused else { panic!("it fits") };
        assert!(budget(memory).unwrap().reserve(100 * MIB, "a window of").is_ok());
    }
}
