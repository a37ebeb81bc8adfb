//! The kinds of file that hold records, and what each kind can do.

use std::fmt;
use std::path::Path;

use dupmill_common::error::{Error, Result};
use dupmill_common::stored::is_default;
use dupmill_storage::{Location, Storage};
use serde::{Deserialize, Serialize};

/// How a file stores its records.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(from = "StoredKind", into = "StoredKind")]
pub enum FileKind {
    /// Lines, CSV or JSON Lines, compressed or not.
    #[default]
    Text,
    Parquet,
}

impl FileKind {
    /// The kind that the ending of `name` asks for, in any letter case.
    pub fn of_name(name: &Path) -> Self {
        let is_named = name.extension().is_some_and(|it| it.eq_ignore_ascii_case("parquet"));
        if is_named { Self::Parquet } else { Self::Text }
    }

    /// The kind that the start of a `file` of this many `bytes` shows.
    pub(crate) fn of_file(file: &Location, bytes: u64, storage: &Storage) -> Result<Self> {
        let start = storage.read_start(file, bytes, 5)?;
        // Text may start with the same letters, but no control character follows them.
        match start.strip_prefix(Self::Parquet.magic()) {
            Some([next @ ..b' ']) if !next.is_ascii_whitespace() => {}
            _ => return Ok(Self::Text),
        }
        let problem = "it is Parquet, and this dupmill was built without the feature `parquet`; install a build that has it";
        if cfg!(feature = "parquet") { Ok(Self::Parquet) } else { Err(Error::data(file, problem)) }
    }

    /// Whether such a file has row groups and a footer. It then compresses its own pages, and can only be written in input order.
    pub fn is_columnar(self) -> bool {
        self != Self::Text
    }

    /// What such a file has before its first record.
    pub fn magic(self) -> &'static [u8] {
        match self {
            Self::Text => b"",
            Self::Parquet => b"PAR1",
        }
    }

    /// The ending of such a file's name, with its dot.
    pub(crate) fn ending(self) -> &'static str {
        match self {
            Self::Text => "",
            Self::Parquet => ".parquet",
        }
    }
}

impl fmt::Display for FileKind {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(["text", "Parquet"][*self as usize])
    }
}

/// The field that job directories store for a kind. It is flattened into its owner.
#[derive(Serialize, Deserialize)]
struct StoredKind {
    #[serde(default, skip_serializing_if = "is_default")]
    is_parquet: bool,
}

impl From<StoredKind> for FileKind {
    fn from(stored: StoredKind) -> Self {
        if stored.is_parquet { Self::Parquet } else { Self::Text }
    }
}

impl From<FileKind> for StoredKind {
    fn from(kind: FileKind) -> Self {
        Self { is_parquet: kind == FileKind::Parquet }
    }
}
