//! The places that output goes to.

use std::ffi::OsStr;
use std::path::Path;

use dupmill_common::error::{Error, Result};
use dupmill_storage::Location;
use serde::{Deserialize, Serialize};

use super::{Mirror, OutputFolder, Packing};
use crate::context::IoNeeds;
use crate::input::{FileKind, Input};
use crate::options::Compression;

/// Endings that promise a format which is not written. Those that text has too, such as `.db` and `.br`, are not among them.
const OTHER_FORMATS: &str = "7z arrow avro brotli bz2 bzip2 feather gzip lz lz4 lzma lzo ods orc rar snappy \
                             sqlite sqlite3 tar tbz tbz2 tgz txz tzst xls xlsx xz zip zstd";

/// A footer that is being written has statistics, is copied once, and is then encoded.
const FOOTER_COPIES: usize = 4;

/// A named place for output.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Destination {
    /// One file, object or device, compressed as its name says.
    File {
        location: Location,
        compression: Option<Compression>,
        #[serde(flatten)]
        kind: FileKind,
    },
    Folder(OutputFolder),
    Mirror(Mirror),
}

impl Destination {
    /// The file that the user means by `name`. Only one that `holds_records` may be columnar.
    pub fn file(name: &Path, holds_records: bool) -> Result<Self> {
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
        let kind = if holds_records { FileKind::of_name(name) } else { FileKind::Text };
        if let Some(ending) =
            stem.extension().filter(|_| !kind.is_columnar()).map(OsStr::to_string_lossy)
            && (ending == "Z"
                || FileKind::of_name(stem).is_columnar()
                || OTHER_FORMATS.split(' ').any(|other| ending.eq_ignore_ascii_case(other)))
        {
            return Err(Error::Usage(format!(
                "cannot write .{ending} files such as {text}; use .gz or .zst to compress, or any name for text"
            )));
        }
        Ok(Self::File { location: Location::parse(name)?, compression, kind })
    }

    /// The file or folder.
    pub fn location(&self) -> &Location {
        let (Self::File { location, .. }
        | Self::Folder(OutputFolder { location, .. })
        | Self::Mirror(Mirror { location })) = self;
        location
    }

    /// What kind of file is written there. A mirror's files go by their inputs instead.
    pub fn packing(&self) -> Packing {
        match *self {
            Self::File { kind, compression, .. }
            | Self::Folder(OutputFolder { kind, compression, .. }) => Packing { kind, compression },
            Self::Mirror(_) => Packing::default(),
        }
    }

    /// Adds what it takes to write the records of `inputs` there to `needs`.
    pub fn add_needs(&self, inputs: &[Input], needs: &mut IoNeeds) {
        needs.uploads += usize::from(self.location().is_remote());
        needs.listed_bytes += self.listed_bytes(inputs);
        let compressions: Vec<_> = match self {
            Self::Mirror(_) => {
                needs.threads_write_apart = true;
                needs.footer_bytes +=
                    FOOTER_COPIES * inputs.iter().map(Input::footer_bytes).max().unwrap_or(0);
                inputs.iter().filter_map(|input| input.mirrored().compression).collect()
            }
            Self::File { .. } | Self::Folder(_) => Vec::from_iter(self.packing().compression),
        };
        if let Some(bytes) = compressions.into_iter().map(Compression::encoder_bytes).max() {
            needs.encoders += 1;
            needs.encoder_bytes += bytes;
        }
    }

    /// What the footer takes, if it is one columnar file with the row groups of `inputs`.
    pub fn listed_bytes(&self, inputs: &[Input]) -> usize {
        let has_footer = self.packing().kind.is_columnar();
        inputs.iter().filter(|_| has_footer).map(|input| FOOTER_COPIES * input.footer_bytes()).sum()
    }

    /// The destination as any process on any machine can find it.
    pub fn resolved(mut self) -> Self {
        let (Self::File { location, .. }
        | Self::Folder(OutputFolder { location, .. })
        | Self::Mirror(Mirror { location })) = &mut self;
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
