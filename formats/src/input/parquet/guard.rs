//! Turns whatever the library does about a damaged file into an error that names the file.

use std::cell::Cell;
use std::fmt::Display;
use std::io;
use std::panic::{AssertUnwindSafe, catch_unwind};

use dupmill_common::error::{Error, Result};
use parquet::errors::ParquetError;

thread_local! {
    static IS_GUARDED: Cell<bool> = const { Cell::new(false) };
}

/// Whether a panic of this thread would become an error, so that a program need not print it.
pub fn is_panic_expected() -> bool {
    IS_GUARDED.get()
}

/// Makes a `call` of the library on the file `title`. Some of its decoders panic at bytes that make no sense.
pub(super) fn guarded<T>(title: &str, call: impl FnOnce() -> Result<T, ParquetError>) -> Result<T> {
    IS_GUARDED.set(true);
    let outcome = catch_unwind(AssertUnwindSafe(call));
    IS_GUARDED.set(false);
    let of_read = |cause: io::Error| cause.downcast().unwrap_or_else(|cause| damaged(title, cause));
    outcome.map_err(|_| damaged(title, "it cannot be decoded"))?.map_err(|error| match error {
        ParquetError::External(cause) => match cause.downcast() {
            Ok(cause) => of_read(*cause),
            Err(cause) => damaged(title, cause),
        },
        ParquetError::NYI(feature) => {
            Error::data(title, format!("it uses a part of Parquet that cannot be read ({feature})"))
        }
        ParquetError::General(problem) | ParquetError::EOF(problem) => damaged(title, problem),
        other => damaged(title, other),
    })
}

/// The error for the file `title`, which has this `problem`.
pub(super) fn damaged(title: &str, problem: impl Display) -> Error {
    Error::data(title, format!("the Parquet file is damaged or cut short ({problem})"))
}
