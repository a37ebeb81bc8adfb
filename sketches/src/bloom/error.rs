//! What can go wrong with a filter.

use std::io;
use std::path::{Path, PathBuf};

use super::spec::{BloomSpec, ERROR_RATES};

/// Why a [`BloomFilter`](crate::BloomFilter) could not be sized, made, opened or changed.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum BloomError {
    /// The capacity is zero.
    #[error("a filter's capacity must be at least 1")]
    ZeroCapacity,
    /// The error rate is not from 1e-15 to 0.5.
    #[error(
        "the error rate must be from {min:e} to {max}, not {0:?}; 0.01 means one in a hundred",
        min = ERROR_RATES.start(),
        max = ERROR_RATES.end()
    )]
    BadErrorRate(f64),
    /// The filter would have more than 2^46 bits.
    #[error("the filter would be over 8 TiB; lower its capacity or allow a higher error rate")]
    TooLarge,
    /// The system refused this many bytes for a filter in memory.
    #[error("there is not enough memory for a filter of {0} bytes; keep it in a file")]
    OutOfMemory(u64),
    /// There is already a file where a new filter was to be.
    #[error("{} already exists; remove it, or choose another name", .0.display())]
    Exists(PathBuf),
    /// Another writer has the file open.
    #[error("{} is being written by another process or thread; try again when that has finished", .0.display())]
    Locked(PathBuf),
    /// The filter was opened for reading, and then asked to change.
    #[error("{} was opened for reading only", .0.display())]
    ReadOnly(PathBuf),
    /// The file is of another kind.
    #[error("{} is not a dupmill Bloom filter", .0.display())]
    NotAFilter(PathBuf),
    /// The file is in a format that this version cannot read.
    #[error("{} is a filter of format {version}, which needs a newer dupmill", path.display())]
    #[non_exhaustive]
    UnknownVersion {
        /// The file.
        path: PathBuf,
        /// The version of its format.
        version: u32,
    },
    /// The file was cut, lengthened, or altered in its header.
    #[error("{} is damaged: {reason}; restore it from a copy, or create it again", path.display())]
    #[non_exhaustive]
    Damaged {
        /// The file.
        path: PathBuf,
        /// What is wrong with it, in words.
        reason: String,
    },
    /// Filters with different specs cannot be merged.
    #[error("only filters made alike can be merged, and these differ in {}", difference(.0, .1))]
    Unlike(BloomSpec, BloomSpec),
    /// The operating system refused. On a full disk the kind is [`io::ErrorKind::StorageFull`].
    #[error("{}: {error}", path.display())]
    #[non_exhaustive]
    Io {
        /// The filter's file.
        path: PathBuf,
        /// What the system said.
        error: io::Error,
    },
}

impl BloomError {
    /// For `map_err`: names the file in an error from the system.
    pub(super) fn at(path: &Path) -> impl FnOnce(io::Error) -> Self {
        |error| match error.kind() {
            io::ErrorKind::AlreadyExists => Self::Exists(path.to_owned()),
            _ => Self::Io { path: path.to_owned(), error },
        }
    }
}

fn difference(ours: &BloomSpec, theirs: &BloomSpec) -> String {
    if ours.capacity != theirs.capacity {
        format!("capacity: {} and {}", ours.capacity, theirs.capacity)
    } else if ours.error_rate != theirs.error_rate {
        format!("error rate: {} and {}", ours.error_rate, theirs.error_rate)
    } else if ours.tag != theirs.tag {
        format!("their tags: {} and {}", ours.tag, theirs.tag)
    } else {
        "their layout".to_owned()
    }
}
