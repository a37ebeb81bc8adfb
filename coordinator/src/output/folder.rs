//! An `--output-dir`: numbered parts, and the empty `_SUCCESS` that commits them.

use dupmill_common::error::{Error, Result};
use dupmill_common::hidden::HIDDEN_PREFIX;
use serde::{Deserialize, Serialize};

use crate::options::Compression;
use crate::storage::{Location, Storage};

const SUCCESS: &str = "_SUCCESS";

/// A folder of parts.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct OutputFolder {
    pub location: Location,
    pub compression: Option<Compression>,
}

impl OutputFolder {
    /// Fails if it holds anything but an earlier output, since that will be replaced.
    pub fn check(&self, storage: &Storage) -> Result<()> {
        let is_ours =
            |name: &String| name == SUCCESS || is_part(name) || name.starts_with(HIDDEN_PREFIX);
        match storage.names(&self.location)?.into_iter().find(|name| !is_ours(name)) {
            None => Ok(()),
            Some(name) => Err(Error::data(
                &self.location,
                format!(
                    "it holds {name}, which is no part of an output; name an empty or new folder"
                ),
            )),
        }
    }

    /// Where a part goes.
    pub fn part(&self, index: usize) -> Location {
        self.location.join(&self.part_name(index))
    }

    /// The file whose presence says that the parts are whole.
    pub fn success(&self) -> Location {
        self.location.join(SUCCESS)
    }

    /// Replaces the old output by the `parts` that `commit_parts` puts in place.
    pub fn publish(
        &self,
        storage: &Storage,
        parts: usize,
        commit_parts: impl FnOnce() -> Result<()>,
    ) -> Result<()> {
        storage.remove(&self.location, &[SUCCESS.into()])?;
        commit_parts()?;
        let is_new = |name: &str| {
            number_of(name).is_some_and(|index| index < parts && name == self.part_name(index))
        };
        let mut stale = storage.names(&self.location)?;
        stale.retain(|name| {
            (is_part(name) && !is_new(name)) || name.starts_with(&format!("{HIDDEN_PREFIX}part-"))
        });
        storage.remove(&self.location, &stale)?;
        storage.write(&self.success(), &[])
    }

    fn part_name(&self, index: usize) -> String {
        format!("part-{index:05}{}", self.compression.map_or("", Compression::extension))
    }
}

fn is_part(name: &str) -> bool {
    number_of(name).is_some()
}

fn number_of(name: &str) -> Option<usize> {
    let extension = Compression::of_name(name).map_or("", Compression::extension);
    let digits = name.strip_prefix("part-")?.strip_suffix(extension)?;
    digits.parse().ok().filter(|_| digits.len() >= 5)
}
