//! The error of a [`Job`](crate::Job).

use std::io;

use dupmill_common::error::Error as Cause;
use dupmill_common::threads::Cancellation;

/// Why a job stopped. Its message says what went wrong, where, and what to do.
#[derive(Debug, thiserror::Error)]
#[error("{cause}")]
pub struct Error {
    cause: Cause,
    is_cancelled: bool,
}

impl Error {
    /// The error of a job that has the caller's `cancellation`.
    pub(crate) fn new(cause: Cause, cancellation: &Cancellation) -> Self {
        match (cause, cancellation.check()) {
            (Cause::Cancelled(_), Err(cause)) => Self { cause, is_cancelled: true },
            (cause, _) => Self { cause, is_cancelled: false },
        }
    }

    /// Whether a [`Canceller`](crate::Canceller) stopped the job.
    pub fn is_cancelled(&self) -> bool {
        self.is_cancelled
    }
    /// What the system, or your writer or callback, reported; `None` if the cause was something else.
    ///
    /// ```
    /// let error = dupmill::Job::uniq().input("no/such/file").write_to(std::io::sink()).unwrap_err();
    /// assert_eq!(error.io_error().map(|cause| cause.kind()), Some(std::io::ErrorKind::NotFound));
    /// ```
    pub fn io_error(&self) -> Option<&io::Error> {
        match &self.cause {
            Cause::Io { cause, .. }
            | Cause::ReaderGone { cause, .. }
            | Cause::Temp { cause, .. } => Some(cause),
            _ => None,
        }
    }
}
