//! Where a file, folder or object is.

use std::fmt;
use std::path::{Component, Path, PathBuf};

use dupmill_common::error::{Error, Result};
use serde::{Deserialize, Serialize};

/// A path, or a key in S3. Either may name a folder.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Location {
    /// In a file system.
    Path(PathBuf),
    /// In S3. The key has no slash at its end.
    S3 { bucket: String, key: String },
}

impl Location {
    /// What the user means by `name`.
    pub fn parse(name: &Path) -> Result<Self> {
        let text = name.to_string_lossy();
        let Some((scheme, rest)) = text.split_once("://").filter(|(scheme, _)| is_scheme(scheme))
        else {
            return Ok(Self::Path(name.into()));
        };
        if !["s3", "s3a"].contains(&&*scheme.to_ascii_lowercase()) || name.to_str().is_none() {
            return Err(Error::Usage(format!(
                "{text}: only paths and s3:// or s3a:// addresses can be used; for a file of this name, start with ./"
            )));
        }
        let (bucket, key) = rest.split_once('/').unwrap_or((rest, ""));
        if bucket.is_empty() {
            return Err(Error::Usage(format!(
                "{} names no bucket; write s3://BUCKET/KEY",
                name.display()
            )));
        }
        Ok(Self::S3 { bucket: bucket.into(), key: key.trim_end_matches('/').into() })
    }

    /// Whether it is in S3.
    pub fn is_remote(&self) -> bool {
        matches!(self, Self::S3 { .. })
    }

    /// The place of `name` in this folder.
    pub fn join(&self, name: impl AsRef<Path>) -> Self {
        match self {
            Self::Path(path) => Self::Path(path.join(name)),
            Self::S3 { bucket, key } => Self::S3 { bucket: bucket.clone(), key: key_in(key, name) },
        }
    }

    /// The name that this location was [joined](Self::join) to `folder` with.
    pub fn name_in(&self, folder: &Self) -> &Path {
        self.as_path().strip_prefix(folder.as_path()).expect("it lies in the folder")
    }

    fn as_path(&self) -> &Path {
        match self {
            Self::Path(path) => path,
            Self::S3 { key, .. } => key.as_ref(),
        }
    }

    /// The one spelling of this place, which need not exist: absolute, and past symbolic links.
    pub fn resolved(&self) -> Self {
        fn resolve(path: &Path) -> PathBuf {
            // Step by step, since `new/../old` will be `old` once the folder `new` has been made.
            path.components().fold(PathBuf::new(), |mut resolved, step| {
                match step {
                    Component::ParentDir => drop(resolved.pop()),
                    step => resolved.push(step),
                }
                resolved.canonicalize().unwrap_or(resolved)
            })
        }
        match self {
            Self::Path(path) => {
                let path = std::path::absolute(path).unwrap_or(path.clone());
                Self::Path(path.canonicalize().unwrap_or_else(|_| resolve(&path)))
            }
            Self::S3 { .. } => self.clone(),
        }
    }

    /// Where this name itself is, if it is a symbolic link.
    pub fn as_link(&self) -> Option<Self> {
        let Self::Path(path) = self else { return None };
        let (folder, name) = (path.parent().filter(|_| path.is_symlink())?, path.file_name()?);
        Some(Self::Path(Path::new(".").join(folder).canonicalize().ok()?.join(name)))
    }

    /// Whether this is `folder` or lies in it. Both should be [resolved](Self::resolved).
    pub fn is_within(&self, folder: &Self) -> bool {
        match (self, folder) {
            (Self::Path(path), Self::Path(folder)) => path.starts_with(folder),
            (Self::S3 { bucket, key }, Self::S3 { bucket: other, key: prefix }) => {
                bucket == other && Path::new(key).starts_with(prefix)
            }
            _ => false,
        }
    }
}

/// The key of `name` below `prefix`.
pub(super) fn key_in(prefix: &str, name: impl AsRef<Path>) -> String {
    format!("{prefix}{}{}", if prefix.is_empty() { "" } else { "/" }, name.as_ref().display())
}

/// Whether `text` could come before the `://` of a URL.
fn is_scheme(text: &str) -> bool {
    text.starts_with(|first: char| first.is_ascii_alphabetic())
        && text.chars().all(|letter| letter.is_ascii_alphanumeric() || "+-.".contains(letter))
}

impl fmt::Display for Location {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Path(path) => path.display().fmt(formatter),
            Self::S3 { bucket, key } => write!(formatter, "s3://{bucket}/{key}"),
        }
    }
}
