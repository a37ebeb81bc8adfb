//! What must be undone if a signal ends the process.
//!
//! Threads are not asked to stop, since one may be blocked on a pipe for ever. Instead, whatever
//! would outlive the process is registered here, and the program's signal thread undoes it and exits.

use std::collections::BTreeMap;
use std::sync::Mutex;

use crate::threads::lock;

type Action = Box<dyn FnOnce() + Send>;
type Actions = Mutex<BTreeMap<u64, Action>>;

static LAST_STEPS: Actions = Mutex::new(BTreeMap::new());
static ACTIONS: Actions = Mutex::new(BTreeMap::new());

/// Withdraws its action when dropped.
pub struct Guard(&'static Actions, u64);

/// Has `action` run by [`interrupt`], for as long as the guard lives.
pub fn on_interrupt(action: impl FnOnce() + Send + 'static) -> Guard {
    add(&ACTIONS, Box::new(action))
}

/// Has [`interrupt`] run a `step` that saves work. Steps run before anything is undone, and so may still make files.
pub fn before_interrupt(step: impl FnOnce() + Send + 'static) -> Guard {
    add(&LAST_STEPS, Box::new(step))
}

fn add(list: &'static Actions, action: Action) -> Guard {
    let mut actions = lock(list);
    let key = actions.last_key_value().map_or(0, |(last, _)| last + 1);
    actions.insert(key, action);
    Guard(list, key)
}

/// Runs all steps and then all actions, newest first, and then `exit`. Meanwhile none can be added or withdrawn.
pub fn interrupt(exit: impl FnOnce()) {
    let _locked = [&LAST_STEPS, &ACTIONS].map(|list| {
        let mut actions = lock(list);
        while let Some((_, action)) = actions.pop_last() {
            action();
        }
        actions
    });
    exit();
}

/// Runs `step`, which must not touch a [`Guard`], wholly before an interruption or not at all.
pub fn uninterrupted<T>(step: impl FnOnce() -> T) -> T {
    let _actions = lock(&ACTIONS);
    step()
}

impl Drop for Guard {
    fn drop(&mut self) {
        let action = lock(self.0).remove(&self.1);
        drop(action);
    }
}
