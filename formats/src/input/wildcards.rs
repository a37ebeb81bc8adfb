//! Names with `*`, `?` or `[`, which are expanded as a shell would, for callers that have no shell.

use std::collections::BTreeSet;
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use dupmill_common::error::{Error, Result};
use globset::{Glob, GlobMatcher};

use super::folder::is_bookkeeping;

/// Whether `name` has a wildcard.
pub(super) fn has_wildcard(name: &Path) -> bool {
    name.as_os_str().as_bytes().iter().any(|byte| matches!(byte, b'*' | b'?' | b'['))
}

/// A name with wildcards.
pub(super) struct NamePattern {
    /// The part before the first step that has a wildcard. It may be empty.
    pub folder: PathBuf,
    steps: Vec<Step>,
}

enum Step {
    /// `**`: any number of folders.
    AnyFolders,
    Literal(PathBuf),
    Wildcard(GlobMatcher),
}

impl NamePattern {
    pub fn new(name: &Path) -> Result<Self> {
        let bytes = name.as_os_str().as_bytes();
        let first = bytes.iter().position(|byte| b"*?[".contains(byte)).unwrap_or(bytes.len());
        let (folder, rest) =
            bytes.split_at(memchr::memrchr(b'/', &bytes[..first]).map_or(0, |slash| slash + 1));
        let step = |step: &OsStr| match step.to_string_lossy() {
            text if text == "**" => Ok(Step::AnyFolders),
            text if has_wildcard(step.as_ref()) => {
                Glob::new(&text).map(|glob| Step::Wildcard(glob.compile_matcher()))
            }
            _ => Ok(Step::Literal(step.into())),
        };
        let steps = Path::new(OsStr::from_bytes(rest)).iter().map(step).collect::<Result<_, _>>();
        let steps = steps.map_err(|error| {
            Error::data(
                name.display(),
                format!(
                    "there is no such file, and the name is not a valid pattern: {}",
                    error.kind()
                ),
            )
        })?;
        Ok(Self { folder: OsStr::from_bytes(folder).into(), steps })
    }

    /// The local files and folders that match, in order, as paths below [`Self::folder`]. None lies in another.
    pub fn expand(&self) -> Result<Vec<PathBuf>> {
        let mut found = BTreeSet::new();
        self.search(PathBuf::new(), &self.steps, &mut found)?;
        let is_outermost =
            |path: &&PathBuf| !path.ancestors().skip(1).any(|above| found.contains(above));
        Ok(found.iter().filter(is_outermost).cloned().collect())
    }

    /// Whether the object at `below` in the folder matches, or lies in a folder that does.
    pub fn covers(&self, below: &Path) -> bool {
        fn covers(steps: &[Step], mut path: std::path::Iter) -> bool {
            let Some((step, rest)) = steps.split_first() else { return true };
            match step {
                Step::AnyFolders => {
                    covers(rest, path.clone()) || (path.next().is_some() && covers(steps, path))
                }
                step => path.next().is_some_and(|name| step.matches(name)) && covers(rest, path),
            }
        }
        covers(&self.steps, below.iter())
    }

    fn search(&self, below: PathBuf, steps: &[Step], found: &mut BTreeSet<PathBuf>) -> Result<()> {
        let path = Path::new(".").join(&self.folder).join(&below);
        match steps {
            [] | [Step::AnyFolders] => {
                found.extend(path.symlink_metadata().is_ok().then_some(below))
            }
            [Step::Literal(name), rest @ ..] => self.search(below.join(name), rest, found)?,
            _ if !path.is_dir() => {}
            [step, rest @ ..] => {
                let is_any_depth = matches!(step, Step::AnyFolders);
                if is_any_depth {
                    self.search(below.clone(), rest, found)?;
                }
                let failed = || Error::io("list", path.display());
                for entry in path.read_dir().map_err(failed())? {
                    let entry = entry.map_err(failed())?;
                    // `**` follows no links, which could lead in a circle.
                    let is_passable =
                        !is_any_depth || entry.file_type().is_ok_and(|kind| kind.is_dir());
                    if is_passable && step.matches(&entry.file_name()) {
                        self.search(
                            below.join(entry.file_name()),
                            if is_any_depth { steps } else { rest },
                            found,
                        )?;
                    }
                }
            }
        }
        Ok(())
    }
}

impl Step {
    /// A wildcard passes over the same names as the reading of a folder does, unless it starts with a dot itself.
    fn matches(&self, name: &OsStr) -> bool {
        let is_hidden = name.as_bytes().starts_with(b".");
        let is_data = name != "_SUCCESS" && !is_bookkeeping(name.as_bytes());
        match self {
            Self::AnyFolders => is_data && !is_hidden,
            Self::Literal(literal) => literal == name,
            Self::Wildcard(glob) => {
                is_data
                    && (!is_hidden || glob.glob().glob().starts_with('.'))
                    && glob.is_match(name)
            }
        }
    }
}
