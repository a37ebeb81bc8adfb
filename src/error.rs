//! The error of a [`Job`](crate::Job).

use std::io;

use dupmill_common::error::Error as Cause;

/// Why a job stopped. Its message names the cause, the file or worker, and the way out.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct Error(pub(crate) Cause);

impl Error {
    /// What the system, or your writer or callback, reported; `None` if the cause was something else.
    ///
    /// ```
    /// let error = dupmill::Job::uniq().input("no/such/file").write_to(std::io::sink()).unwrap_err();
    /// assert_eq!(error.io_error().map(|cause| cause.kind()), Some(std::io::ErrorKind::NotFound));
    /// ```
    pub fn io_error(&self) -> Option<&io::Error> {
        match &self.0 {
            Cause::Io { cause, .. }
            | Cause::ReaderGone { cause, .. }
            | Cause::Temp { cause, .. } => Some(cause),
            _ => None,
        }
    }
}
