//! The format that a file's name gives.

use std::fmt;
use std::path::Path;

use serde::{Deserialize, Serialize};

const COMPRESSION_ENDINGS: [&str; 8] = ["gz", "gzip", "zst", "zstd", "bz2", "bzip2", "xz", "lz4"];

/// A format of text that has an ending of its own.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum NamedFormat {
    Csv,
    Tsv,
    Jsonl,
}

impl NamedFormat {
    /// The format of the file called `name`, if the name gives one.
    pub fn of(name: &Path) -> Option<Self> {
        match &*format_ending(name)? {
            "csv" => Some(Self::Csv),
            "tsv" => Some(Self::Tsv),
            "jsonl" | "ndjson" | "json" => Some(Self::Jsonl),
            _ => None,
        }
    }

    /// The byte between cells, or `None` for JSON Lines. A `.csv` file that is read may have another separator.
    pub fn separator(self) -> Option<u8> {
        match self {
            Self::Csv => Some(b','),
            Self::Tsv => Some(b'\t'),
            Self::Jsonl => None,
        }
    }
}

impl fmt::Display for NamedFormat {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(["CSV", "TSV", "JSON Lines"][*self as usize])
    }
}

/// Whether the extension of `name` names a compression.
pub fn has_compression_ending(name: &Path) -> bool {
    COMPRESSION_ENDINGS
        .iter()
        .any(|ending| name.extension().is_some_and(|own| own.eq_ignore_ascii_case(ending)))
}

/// The extension of `name` in lower case, ignoring an extension that names a compression.
pub fn format_ending(name: &Path) -> Option<String> {
    let ending = |name: &Path| Some(name.extension()?.to_str()?.to_ascii_lowercase());
    match ending(name)? {
        last if COMPRESSION_ENDINGS.contains(&&*last) => ending(name.file_stem()?.as_ref()),
        last => Some(last),
    }
}
