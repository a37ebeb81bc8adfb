//! The places that output goes to.

use std::ffi::OsStr;
use std::path::Path;

use dupmill_common::error::{Error, Result};
use serde::{Deserialize, Serialize};

use super::OutputFolder;
use crate::context::IoNeeds;
use crate::options::Compression;
use crate::storage::Location;

/// Endings that promise a format which is not written. Those that text has too, such as `.db` and `.br`, are not among them.
const OTHER_FORMATS: &str = "7z arrow avro brotli bz2 bzip2 feather gzip lz lz4 lzma lzo ods orc parquet rar snappy \
                             sqlite sqlite3 tar tbz tbz2 tgz txz tzst xls xlsx xz zip zstd";

/// A named place for output.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Destination {
    /// One file, object or device, compressed as its name says.
    File {
        location: Location,
        compression: Option<Compression>,
    },
    Folder(OutputFolder),
}

impl Destination {
    /// The file that the user means by `name`.
    pub fn file(name: &Path) -> Result<Self> {
        let text = name.to_string_lossy();
        if text.ends_with('/') || name.is_dir() {
            return Err(Error::Usage(format!(
                "{text} is a folder; name a file, or use --output-dir"
            )));
        }
        let compression = Compression::of_name(&text);
        let stem = if compression.is_some() {
            name.file_stem().unwrap_or_default().as_ref()
        } else {
            name
        };
        if let Some(ending) = stem.extension().map(OsStr::to_string_lossy)
            && (ending == "Z"
                || OTHER_FORMATS.split(' ').any(|other| ending.eq_ignore_ascii_case(other)))
        {
            return Err(Error::Usage(format!(
                "cannot write .{ending} files such as {text}; use .gz or .zst to compress, or any name for text"
            )));
        }
        Ok(Self::File { location: Location::parse(name)?, compression })
    }

    /// The file or folder.
    pub fn location(&self) -> &Location {
        match self {
            Self::File { location, .. } | Self::Folder(OutputFolder { location, .. }) => location,
        }
    }

    /// How what is written there is compressed.
    pub fn compression(&self) -> Option<Compression> {
        match self {
            Self::File { compression, .. } | Self::Folder(OutputFolder { compression, .. }) => {
                *compression
            }
        }
    }

    /// Adds what it takes to write there to `needs`.
    pub fn add_needs(&self, needs: &mut IoNeeds) {
        needs.uploads += usize::from(self.location().is_remote());
        if let Some(compression) = self.compression() {
            needs.encoders += 1;
            needs.encoder_bytes += compression.encoder_bytes();
        }
    }

    /// The same place, as any process on any machine can find it.
    pub fn resolved(mut self) -> Self {
        let (Self::File { location, .. } | Self::Folder(OutputFolder { location, .. })) = &mut self;
        *location = location.resolved();
        self
    }

    /// Its path, if it is a device, a pipe or an open descriptor, which can only be written in place.
    pub fn device(&self) -> Option<&Path> {
        let Self::File { location: Location::Path(path), .. } = self else { return None };
        let is_descriptor = ["/dev/stdout", "/dev/stderr", "/dev/fd", "/proc"]
            .iter()
            .any(|name| path.starts_with(name));
        (is_descriptor || path.metadata().is_ok_and(|file| !file.is_file())).then_some(path)
    }
}
