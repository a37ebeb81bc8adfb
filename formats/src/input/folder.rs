//! Which of a folder's files are data.

use std::fs::DirEntry;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use dupmill_common::error::{Error, Result, refuse};
use ignore::gitignore::{Gitignore, GitignoreBuilder};

use super::logged_tables;

/// Chooses among the files of folders and S3 prefixes.
pub struct FolderFilter {
    /// `--glob` has the syntax of `.gitignore`, but what such a file would ignore is read.
    globs: Gitignore,
}

impl FolderFilter {
    /// Checks the `--glob` patterns.
    pub fn new(patterns: &[String]) -> Result<Self> {
        let usage = |error: ignore::Error| Error::Usage(format!("--glob: {error}"));
        let mut builder = GitignoreBuilder::new("");
        builder.allow_unclosed_class(false);
        for pattern in patterns {
            let (sign, glob) = pattern.split_at(usize::from(pattern.starts_with('!')));
            refuse(&[(glob.trim().is_empty(), "--glob needs a pattern, such as '*.log'")])?;
            // There, `./` matches nothing and `#` starts a comment.
            let glob = glob.strip_prefix("./").unwrap_or(glob);
            let escape = if glob.starts_with('#') { "\\" } else { "" };
            builder.add_line(None, &format!("{sign}{escape}{glob}")).map_err(usage)?;
        }
        Ok(Self { globs: builder.build().map_err(usage)? })
    }

    /// Whether there is any `--glob`.
    pub fn has_globs(&self) -> bool {
        !self.globs.is_empty()
    }

    /// Whether to read the file, or enter the folder, that is at `below` in the named `folder`.
    pub fn admits(&self, folder: &Path, below: &Path, is_folder: bool) -> Result<bool> {
        let (name, path) = (below.file_name().unwrap_or_default().as_bytes(), folder.join(below));
        logged_tables::check_entry(path.parent().unwrap_or(folder), name)?;
        if is_file_of_store(name) {
            let problem = "it is a seen store, which can only be a list of its own in a local folder, as in --exclude DIR";
            return Err(Error::data(path.parent().unwrap_or(folder).display(), problem));
        }
        if name.starts_with(b".") || name == b"_SUCCESS" || is_bookkeeping(name) {
            return Ok(false);
        }
        // A pattern with a slash may start in the folder, or where the folder's name does.
        let verdict = self.globs.matched(below, is_folder).or(self.globs.matched(&path, is_folder));
        let reads_the_rest = is_folder || self.globs.num_ignores() == 0;
        Ok(verdict.is_ignore() || (verdict.is_none() && reads_the_rest))
    }

    /// Whether to read an object. It is in no folder that could be passed over as a whole.
    pub fn admits_object(&self, prefix: &Path, below: &str) -> Result<bool> {
        for (end, _) in below.match_indices('/') {
            if !self.admits(prefix, below[..end].as_ref(), true)? {
                return Ok(false);
            }
        }
        self.admits(prefix, below.as_ref(), false)
    }
}

/// The manifest of the seen store in `folder` and the size of its keys, if the folder is a store.
pub fn find_store(folder: &Path) -> Option<(PathBuf, u64)> {
    let entries =
        folder.join("manifest.json").is_file().then(|| folder.read_dir().ok())??.flatten();
    let (runs, others): (Vec<_>, Vec<_>) =
        entries.partition(|entry| is_file_of_store(entry.file_name().as_bytes()));
    let is_own = |entry: &DirEntry| {
        matches!(
            entry.file_name().as_bytes(),
            b"manifest.json" | b"lock" | b"lost+found" | [b'.', ..]
        )
    };
    let is_store = !runs.is_empty() || (folder.join("lock").exists() && others.iter().all(is_own));
    let bytes = runs.iter().filter_map(|run| run.metadata().ok()).map(|run| run.len()).sum();
    is_store.then(|| (folder.join("manifest.json"), bytes))
}

/// Whether a seen store gives this name to a file of keys.
fn is_file_of_store(name: &[u8]) -> bool {
    let id = name.strip_prefix(b"keys-").and_then(|rest| rest.strip_suffix(b".run"));
    id.is_some_and(|id| id.len() == 16 && id.iter().all(u8::is_ascii_hexdigit))
}

/// Whether Spark or Hadoop gives this name to a file or folder that holds no finished data.
pub fn is_bookkeeping(name: &[u8]) -> bool {
    matches!(name, b"_temporary" | b"_spark_metadata" | b"_metadata" | b"_common_metadata")
        || name.starts_with(b"_committed_")
        || name.starts_with(b"_started_")
        || name.ends_with(b"._COPYING_")
        || name.ends_with(b"_$folder$")
}
