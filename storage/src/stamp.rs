//! Tells whether a file or object has changed.

use std::fs;
use std::os::unix::fs::MetadataExt;

use serde::{Deserialize, Serialize};

use crate::s3::ObjectStat;

/// The size and version of a file or object.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Stamp {
    pub bytes: u64,
    /// A file's time of modification, or an object's ETag.
    pub version: String,
}

impl From<&fs::Metadata> for Stamp {
    fn from(file: &fs::Metadata) -> Self {
        Self { bytes: file.len(), version: format!("{}.{:09}", file.mtime(), file.mtime_nsec()) }
    }
}

impl From<ObjectStat> for Stamp {
    fn from(object: ObjectStat) -> Self {
        Self { bytes: object.bytes, version: object.etag }
    }
}
