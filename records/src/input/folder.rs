//! Which of a folder's files are data.

use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use dupmill_common::error::{Error, Result, refuse};
use ignore::gitignore::{Gitignore, GitignoreBuilder};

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
        if name == b"_delta_log" {
            let problem = "it is a Delta table, whose files also hold rows that were deleted; export the table, and name the export";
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

    /// Likewise for an object, which is in no folder that could be passed over as a whole.
    pub fn admits_object(&self, prefix: &Path, below: &str) -> Result<bool> {
        for (end, _) in below.match_indices('/') {
            if !self.admits(prefix, below[..end].as_ref(), true)? {
                return Ok(false);
            }
        }
        self.admits(prefix, below.as_ref(), false)
    }
}

/// Whether Spark or Hadoop gives this name to a file or folder that holds no finished data.
pub fn is_bookkeeping(name: &[u8]) -> bool {
    matches!(name, b"_temporary" | b"_spark_metadata" | b"_metadata" | b"_common_metadata")
        || name.starts_with(b"_committed_")
        || name.starts_with(b"_started_")
        || name.ends_with(b"._COPYING_")
        || name.ends_with(b"_$folder$")
}
