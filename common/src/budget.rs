//! The one budget that all of a job's memory comes from.

use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError, Weak};
use std::thread::{self, ThreadId};

use crate::error::{Error, Result};
use crate::pages::Pool;
use crate::resources::MemoryPlan;
use crate::size::{MIB, Size};
use crate::threads::lock;

/// Something that holds pages and can spill them.
pub trait Tenant: Send + Sync {
    /// Frees some pages. Returns false if it has none to free just now.
    fn make_room(&self) -> Result<bool>;
}

/// Holds a process to its [`MemoryPlan`].
pub struct Budget {
    /// The plan.
    pub plan: MemoryPlan,
    /// The pages.
    pub pool: Arc<Pool>,
    tenants: Mutex<Vec<Weak<dyn Tenant>>>,
    claims: Mutex<Claims>,
    released: Condvar,
}

#[derive(Default)]
struct Claims {
    reserved_bytes: usize,
    /// The part of `reserved_bytes` that it is no use waiting for.
    standing_bytes: usize,
    /// The thread that took the allowance.
    allowance_holder: Option<ThreadId>,
}

impl Budget {
    /// A budget with nothing in use.
    pub fn new(plan: MemoryPlan) -> Arc<Self> {
        let pool = Pool::new(plan.pool_bytes);
        let (tenants, claims, released) = Default::default();
        Arc::new(Self { plan, pool, tenants, claims, released })
    }

    /// Names one more to ask when pages are short.
    pub fn add_tenant(&self, tenant: Weak<dyn Tenant>) {
        lock(&self.tenants).push(tenant);
    }

    /// Has the oldest tenant that can do so free some pages. Returns false if none can just now.
    pub fn make_room(&self) -> Result<bool> {
        let tenants: Vec<_> = lock(&self.tenants).iter().filter_map(Weak::upgrade).collect();
        for tenant in tenants {
            if tenant.make_room()? {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// Takes `bytes` from the pool for `need`, forcing a spill if the pages are in use.
    ///
    /// It waits for other reservations to end if it must, so the caller should hold none itself.
    /// The holder of the allowance fails instead, since the others may be waiting for that.
    pub fn reserve(self: &Arc<Self>, bytes: usize, need: &str) -> Result<Reservation> {
        let claims = lock(&self.claims);
        let may_wait = claims.allowance_holder != Some(thread::current().id());
        let standing_bytes = if may_wait { claims.standing_bytes } else { claims.reserved_bytes };
        let Some(others_bytes) =
            self.plan.pool_bytes.checked_sub(bytes).filter(|&rest| rest >= standing_bytes)
        else {
            // The pool gets about half of any memory that is added.
            let memory =
                self.plan.memory_bytes + 2 * (bytes + standing_bytes - self.plan.pool_bytes);
            let need = format!("{need} {}", Size::of(bytes));
            return Err(Error::Memory { need, memory: Size::of(memory.next_multiple_of(8 * MIB)) });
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

    /// Waits for the right to use [`MemoryPlan::long_bytes`].
    pub fn allowance(self: &Arc<Self>) -> Allowance {
        let mut claims =
            self.wait_until(lock(&self.claims), |claims| claims.allowance_holder.is_none());
        claims.allowance_holder = Some(thread::current().id());
        Allowance { budget: Arc::clone(self) }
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
        self.pool.set_limit(self.plan.pool_bytes - claims.reserved_bytes)
    }
}

/// Memory set aside for something that is not made of pages, such as a decoder's window.
pub struct Reservation {
    budget: Arc<Budget>,
    bytes: usize,
    standing_bytes: usize,
}

impl Reservation {
    /// Says that it lasts while other reservations are made, so that they fail rather than wait for it.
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

/// The right to allocate for long records. Free the memory before dropping it.
pub struct Allowance {
    budget: Arc<Budget>,
}

impl Drop for Allowance {
    fn drop(&mut self) {
        lock(&self.budget.claims).allowance_holder = None;
        self.budget.released.notify_all();
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::resources::Resources;

    #[test]
    fn the_holder_of_the_allowance_is_refused_rather_than_left_waiting() {
        let resources = Resources::new(Some(Size::of(64 * MIB)), Some(2), None).unwrap();
        let budget = Budget::new(MemoryPlan::new(&resources, MIB, 0).unwrap());
        let most_bytes = budget.plan.pool_bytes * 2 / 3;
        let _other = budget.reserve(most_bytes, "a window of").unwrap();
        let _allowance = budget.allowance();
        assert!(matches!(budget.reserve(most_bytes, "a window of"), Err(Error::Memory { .. })));
        assert!(budget.reserve(MIB, "a window of").is_ok());
    }
}
