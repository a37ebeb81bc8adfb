//! What must be undone if a signal ends the process.
//!
//! Threads are not asked to stop, since one may be blocked on a pipe for ever. Instead, whatever
//! would outlive the process is registered here, and the program's signal thread undoes it and exits.

use std::collections::BTreeMap;
use std::sync::Mutex;

use crate::threads::lock;

type Action = Box<dyn FnOnce() + Send>;

static ACTIONS: Mutex<BTreeMap<u64, Action>> = Mutex::new(BTreeMap::new());

/// Withdraws its action when dropped.
pub struct Guard(u64);

/// Has `action` run by [`interrupt`], for as long as the guard lives.
pub fn on_interrupt(action: impl FnOnce() + Send + 'static) -> Guard {
    let mut actions = lock(&ACTIONS);
    let key = actions.last_key_value().map_or(0, |(last, _)| last + 1);
    actions.insert(key, Box::new(action));
    Guard(key)
}

/// Runs all actions, newest first, and then `exit`. No other can be added or withdrawn meanwhile.
pub fn interrupt(exit: impl FnOnce()) {
    let mut actions = lock(&ACTIONS);
    while let Some((_, action)) = actions.pop_last() {
        action();
    }
    exit();
}

/// Runs `step`, which must not touch a [`Guard`], wholly before an interruption or not at all.
pub fn uninterrupted<T>(step: impl FnOnce() -> T) -> T {
    let _actions = lock(&ACTIONS);
    step()
}

impl Drop for Guard {
    fn drop(&mut self) {
        let action = lock(&ACTIONS).remove(&self.0);
        drop(action);
    }
}
