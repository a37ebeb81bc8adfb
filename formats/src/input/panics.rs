//! Catches the panics of a library that decodes a damaged file.

use std::cell::Cell;
use std::panic::{AssertUnwindSafe, catch_unwind};

thread_local! {
    static IS_CATCHING: Cell<bool> = const { Cell::new(false) };
}

/// Whether a panic of this thread would become an error, so that a program need not print it.
pub fn is_panic_expected() -> bool {
    IS_CATCHING.get()
}

/// What `call` returns, unless it panics.
pub(crate) fn catch_panic<T>(call: impl FnOnce() -> T) -> Option<T> {
    IS_CATCHING.set(true);
    let outcome = catch_unwind(AssertUnwindSafe(call));
    IS_CATCHING.set(false);
    outcome.ok()
}
