//! Refuses the files of Delta, Hudi and Iceberg tables. Only a table's log says which of their rows are current.

use std::collections::HashSet;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use dupmill_common::error::{Error, Result};
use dupmill_storage::{Location, Storage};

use super::InputSet;

/// The folder that holds the log of each format but Iceberg.
const LOG_FOLDERS: [(&str, &str); 2] = [("_delta_log", "a Delta"), (".hoodie", "a Hudi")];
const ICEBERG: &str = "an Iceberg";

/// Refuses a `folder` that is being read, if its entry `name` shows it to be such a table.
pub fn check_entry(folder: &Path, name: &[u8]) -> Result<()> {
    match LOG_FOLDERS.iter().find(|(log, _)| log.as_bytes() == name) {
        Some((_, format)) => Err(refusal(folder.display(), format)),
        None if is_iceberg_metadata(name) && folder.ends_with("metadata") => {
            Err(refusal(folder.parent().unwrap_or(folder).display(), ICEBERG))
        }
        None => Ok(()),
    }
}

impl InputSet {
    /// Refuses a Parquet file that lies in such a table, however it was named.
    pub fn refuse_logged_tables(&self, storage: &Storage) -> Result<()> {
        let mut checked = HashSet::new();
        for input in self.inputs.iter().filter(|input| self.groups[input.group].kind.is_columnar())
        {
            let (path, bucket) = match input.location.resolved() {
                Location::Path(path) => (path, None),
                Location::S3 { bucket, key } => (PathBuf::from(key), Some(bucket)),
            };
            let locate = |path: &Path| match bucket.clone() {
                Some(bucket) => Location::S3 { bucket, key: path.to_string_lossy().into() },
                None => Location::Path(path.into()),
            };
            let exists = |path: PathBuf| match bucket {
                Some(_) => storage.has_objects_below(&locate(&path)),
                None => Ok(path.is_dir()),
            };
            // A partition has no log of its own, and there may be thousands to ask about.
            let is_partition =
                |folder: &Path| folder.file_name().is_some_and(|it| it.as_bytes().contains(&b'='));
            for folder in path.ancestors().skip(1).filter(|folder| !is_partition(folder)) {
                if !checked.insert(locate(folder)) {
                    break;
                }
                for (log, format) in LOG_FOLDERS {
                    if exists(folder.join(log))? {
                        return Err(refusal(locate(folder), format));
                    }
                }
                if let Some(table) = folder.parent().filter(|_| folder.ends_with("data"))
                    && let metadata = table.join("metadata")
                    && exists(metadata.clone())?
                    && storage.files_below(&locate(&metadata))?.iter().any(|it| {
                        is_iceberg_metadata(it.file_name().unwrap_or_default().as_bytes())
                    })
                {
                    return Err(refusal(locate(table), ICEBERG));
                }
            }
        }
        Ok(())
    }
}

/// Iceberg numbers these files, as in `v1.metadata.json` or `00001-UUID.metadata.json`.
fn is_iceberg_metadata(name: &[u8]) -> bool {
    let is_numbered =
        name.strip_prefix(b"v").unwrap_or(name).first().is_some_and(u8::is_ascii_digit);
    is_numbered && name.strip_suffix(b".gz").unwrap_or(name).ends_with(b".metadata.json")
}

fn refusal(table: impl std::fmt::Display, format: &str) -> Error {
    let problem = format!(
        "it is {format} table, whose files also hold rows that were deleted or replaced; export the table, \
        as with Spark's `spark.table(NAME).write.parquet(FOLDER)`, and name the export"
    );
    Error::data(table, problem)
}
