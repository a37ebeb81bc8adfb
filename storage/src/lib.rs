//! Internal to dupmill. Files and S3 objects behind one interface. Every error names its place.
//!
//! Nothing here is a stable interface. Programs should use the `dupmill` crate.
#![allow(missing_docs, reason = "a field's name says enough within the workspace")]

mod draft;
mod lease;
mod location;
mod lock;
mod lock_names;
mod ranges;
mod s3;
mod stamp;
mod storage;

pub use draft::{ClosedDraft, Draft, Visible};
pub use location::Location;
pub use lock::FolderLock;
pub use lock_names::is_lock;
pub use ranges::{RangeBytes, RangeQueue};
pub use s3::{Bucket, MAX_READ_AHEAD_BYTES, MIN_UPLOAD_BYTES, S3Auth};
pub use stamp::Stamp;
pub use storage::Storage;
