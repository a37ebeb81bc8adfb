//! Why a job stops.

use std::fmt::Display;
use std::io;

use crate::size::Size;

/// The result of anything that can stop a job.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why a job stopped. Each message is one line: the cause, the place and, if there is one, the way out.
#[derive(Debug, thiserror::Error)]
#[allow(missing_docs, reason = "the messages explain the fields")]
pub enum Error {
    /// The options make no sense together.
    #[error("{0}")]
    Usage(String),

    /// A file or object could not be used.
    #[error("cannot {action} {place}: {cause}{}", advice(.cause))]
    Io { action: &'static str, place: String, cause: io::Error },

    /// The reader of the main output went away, as `head` does. Any other broken pipe is an [`Error::Io`].
    #[error("cannot write {place}: {cause}")]
    ReaderGone { place: String, cause: io::Error },

    /// Something is wrong with the contents of an input or a job directory.
    #[error("cannot use {place}: {problem}")]
    Data { place: String, problem: String },

    /// The temp folder could not be used.
    #[error(
        "cannot use the temp folder {folder}: {cause}; free some space, or name another folder with --temp-dir"
    )]
    Temp { folder: String, cause: io::Error },

    /// A run does not hold what was written to it.
    #[error(
        "damaged file in {place}: {problem}; check the disk or storage, then run the job again"
    )]
    DamagedRun { place: String, problem: String },

    /// Entries were lost, repeated or changed on their way.
    #[error(
        "checksums differ for {0}, so the result cannot be trusted; run the job again, and if this recurs, check the machine's memory and disks"
    )]
    Mismatch(String),

    /// The budget is too small for something that cannot be spilled.
    #[error("not enough memory for {need}; raise --memory to at least {memory}")]
    Memory { need: String, memory: Size },

    /// A connection ended early, or its peer broke the protocol.
    #[error("{0}")]
    Link(String),

    /// The fleet, an engine or a Bloom filter has failed. The text is the whole message.
    #[error("{0}")]
    Other(String),

    /// This thread gave up because the job had failed elsewhere, for the reason given.
    #[error("{0}")]
    Cancelled(String),
}

impl Error {
    /// For `map_err`: says what was being done to which file, unless `cause` carries an [`Error`].
    pub fn io(action: &'static str, place: impl Display) -> impl FnOnce(io::Error) -> Self {
        move |cause| match cause.downcast::<Self>() {
            Ok(carried) => carried,
            Err(cause) => Self::Io { action, place: place.to_string(), cause },
        }
    }

    /// An [`Error::Data`].
    pub fn data(place: impl Display, problem: impl Display) -> Self {
        Self::Data { place: place.to_string(), problem: problem.to_string() }
    }

    /// An [`Error::DamagedRun`].
    pub fn damaged(place: impl Display, problem: impl Display) -> Self {
        Self::DamagedRun { place: place.to_string(), problem: problem.to_string() }
    }

    /// For `map_err` on a read of a file that the job wrote, and that must still be whole.
    pub fn reading_run(place: impl Display) -> impl FnOnce(io::Error) -> Self {
        move |cause| match cause.kind() {
            io::ErrorKind::UnexpectedEof => Self::damaged(place, "it is cut short"),
            io::ErrorKind::NotFound => Self::damaged(place, "it is missing"),
            _ => Self::io("read", place)(cause),
        }
    }

    /// For `map_err` on a write to the main output, whose reader is free to go away.
    pub fn main_output(place: impl Display) -> impl FnOnce(io::Error) -> Self {
        move |cause| match cause.kind() {
            io::ErrorKind::BrokenPipe => Self::ReaderGone { place: place.to_string(), cause },
            _ => Self::io("write", place)(cause),
        }
    }
}

/// What to do about a common error of the operating system. Other causes bring their own advice.
fn advice(cause: &io::Error) -> &'static str {
    match cause.kind() {
        _ if cause.raw_os_error().is_none() => "",
        io::ErrorKind::NotFound => "; check the path, and that its folder exists",
        io::ErrorKind::PermissionDenied => "; check the permissions of the file and its folder",
        io::ErrorKind::StorageFull | io::ErrorKind::QuotaExceeded => {
            "; free some space, or write to another disk"
        }
        io::ErrorKind::ReadOnlyFilesystem => "; choose a place that can be written to",
        io::ErrorKind::IsADirectory => "; name a file, not a folder",
        _ => "",
    }
}

/// Fails with the message of the first conflict between options that holds.
pub fn refuse(conflicts: &[(bool, &str)]) -> Result<()> {
    match conflicts.iter().find(|(holds, _)| *holds) {
        Some((_, message)) => Err(Error::Usage((*message).into())),
        None => Ok(()),
    }
}

/// Lets an [`Error`] pass through a `Read` or `Write`; [`Error::io`] unwraps it again.
impl From<Error> for io::Error {
    fn from(error: Error) -> Self {
        Self::other(error)
    }
}
