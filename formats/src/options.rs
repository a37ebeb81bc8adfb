//! The options of reading and writing as they were given, before they are checked.

use std::collections::BTreeMap;
use std::path::PathBuf;

use dupmill_common::error::{Error, Result};
use dupmill_common::size::Size;
use dupmill_keys::{KeyOptions, NamedFormat};
use dupmill_storage::S3Auth;
use serde::{Deserialize, Serialize};

use crate::caller_reader::CallerReader;

/// What to do with a record that is malformed, lacks the key, or has only empty key fields.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Missing {
    /// Treat it as unlike any other, with one warning for all.
    #[default]
    Keep,
    /// Leave it out.
    Skip,
    /// Stop, naming its file and line.
    Error,
    /// Give it the empty key.
    Empty,
}

/// How output is compressed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Compression {
    /// gzip.
    Gzip,
    /// Zstandard.
    Zstd,
}

/// How inputs become records and keys. Each field is the command-line option of that name.
#[derive(Clone, Debug, Default)]
pub struct ReadOptions {
    pub inputs: Vec<PathBuf>,
    /// Whether `inputs` was given as a list, so that an empty one does not stand for standard input.
    pub names_inputs: bool,
    /// The readers that stand for some of the `inputs`, by their index. Such an input's name is only for messages.
    pub readers: BTreeMap<usize, CallerReader>,
    pub files_from: Option<PathBuf>,
    pub globs: Vec<String>,
    pub encoding: Option<String>,
    pub raw: bool,
    pub zero_terminated: bool,
    pub skip_empty: bool,
    pub max_line: Option<Size>,
    pub key: KeyOptions,
    pub missing: Option<Missing>,
    pub s3_auth: S3Auth,
}

impl ReadOptions {
    /// Whether files are taken as the bytes that they are.
    pub fn is_raw(&self) -> bool {
        self.raw || self.zero_terminated
    }

    /// Whether a file's name may give its format, since no option asks for lines.
    pub fn heeds_names(&self) -> bool {
        !(self.key.lines || self.key.regex.is_some() || self.is_raw())
    }

    /// What ends a record.
    pub(crate) fn terminator(&self) -> u8 {
        if self.zero_terminated { 0 } else { b'\n' }
    }

    /// Refuses the combinations that make no sense for any file.
    pub fn check(&self) -> Result<()> {
        // The names of the files may yet show them to be CSV.
        let as_table = KeyOptions { named: Some(NamedFormat::Csv), ..self.key.clone() };
        let fits_table = self.heeds_names() && as_table.conflict(self.terminator()).is_none();
        let conflict = self.key.conflict(self.terminator()).filter(|_| !fits_table);
        conflict.map_or(Ok(()), |conflict| Err(Error::Usage(conflict.into())))
    }
}

/// The files that a job writes. Each field is the command-line option of that name.
#[derive(Clone, Debug, Default)]
pub struct WriteOptions {
    pub output: Option<PathBuf>,
    pub output_dir: Option<PathBuf>,
    pub compress: Option<Compression>,
    pub mirror: bool,
    pub removed: Option<PathBuf>,
    pub audit: Option<PathBuf>,
    pub report: Option<PathBuf>,
    pub seen: Option<PathBuf>,
}
