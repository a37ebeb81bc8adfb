//! Tells whether a file or object has changed.

use std::fs;
use std::os::unix::fs::MetadataExt;

use object_store::ObjectMeta;
use serde::{Deserialize, Serialize};

/// The size and version of a file or object.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Stamp {
    pub bytes: u64,
    /// A file's time of modification, or an object's ETag. Empty if the store gives no ETag.
    pub version: String,
}

impl From<&fs::Metadata> for Stamp {
    fn from(file: &fs::Metadata) -> Self {
        Self { bytes: file.len(), version: format!("{}.{:09}", file.mtime(), file.mtime_nsec()) }
    }
}

impl From<&ObjectMeta> for Stamp {
    fn from(object: &ObjectMeta) -> Self {
        Self { bytes: object.size, version: object.e_tag.clone().unwrap_or_default() }
    }
}
