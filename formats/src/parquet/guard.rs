//! Turns whatever the library does about a damaged file into an error that names the file.

use std::fmt::Display;
use std::io;

use dupmill_common::error::{Error, Result};
use parquet::errors::ParquetError;

use crate::input::panics::catch_panic;

/// Makes a `call` of the library on the file `title`. Some of its decoders panic at bytes that make no sense.
pub(super) fn guarded<T>(title: &str, call: impl FnOnce() -> Result<T, ParquetError>) -> Result<T> {
    let of_read = |cause: io::Error| cause.downcast().unwrap_or_else(|cause| damaged(title, cause));
    catch_panic(call).ok_or_else(|| damaged(title, "it cannot be decoded"))?.map_err(|error| {
        match error {
            ParquetError::External(cause) => match cause.downcast() {
                Ok(cause) => of_read(*cause),
                Err(cause) => damaged(title, cause),
            },
            ParquetError::NYI(feature) => Error::data(
                title,
                format!("it uses a part of Parquet that dupmill does not support ({feature}); write the file again without it"),
            ),
            ParquetError::General(problem) | ParquetError::EOF(problem) => damaged(title, problem),
            other => damaged(title, other),
        }
    })
}

/// The error for the file `title`, which has this `problem`.
pub(super) fn damaged(title: &str, problem: impl Display) -> Error {
    Error::data(
        title,
        format!("the Parquet file is damaged or cut short ({problem}); get a new copy of the file"),
    )
}
