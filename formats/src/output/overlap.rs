//! The one check of what a job writes against what it reads.
//!
//! Only the main output may replace something that is read, and only a counted input that was named.

use std::collections::HashSet;

use dupmill_common::error::{Error, Result};
use dupmill_storage::Location;

use crate::input::{Purpose, Wanted};

/// How near a written place may be to what is read.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Leeway {
    None,
    /// It may be new in a list's folder.
    InListFolder,
    /// It may lie in a list's folder, and what it holds is no part of the list.
    PassedOver,
    /// It may be new in a list's folder, or replace inputs that were named.
    OverInputs,
}

/// A file or folder that the job writes.
pub(super) struct WrittenPlace {
    /// The option that names it.
    flag: &'static str,
    /// Resolved.
    location: Location,
    is_folder: bool,
    leeway: Leeway,
    /// The counted inputs that were named, and that it replaces.
    replaced: Vec<Location>,
    /// What is wrong, if it overlaps an input folder, or one holds a link to it.
    folder_clash: Option<String>,
}

impl WrittenPlace {
    pub fn new(flag: &'static str, location: &Location, is_folder: bool, leeway: Leeway) -> Self {
        let location = location.resolved();
        Self { flag, location, is_folder, leeway, replaced: Vec::new(), folder_clash: None }
    }

    /// Whether writing it may replace or remove `other`.
    fn covers(&self, other: &Location) -> bool {
        if self.is_folder { other.is_within(&self.location) } else { *other == self.location }
    }

    /// Whether `wanted` is to be read, unless the job must be refused because of it.
    pub fn admits(&mut self, wanted: Wanted) -> Result<bool> {
        let Wanted { purpose, location, link, folder, pattern } = wanted;
        let covered = [Some(location), link].into_iter().flatten().find(|place| self.covers(place));
        let is_in = |folder: &Location| self.location.is_within(folder);
        match (purpose, folder, covered) {
            (_, Some((name, folder)), _)
                if (purpose == Purpose::Counted || self.leeway == Leeway::None)
                    && (covered.is_some() || is_in(folder)) =>
            {
                let (name, holds_folder) = (name.display(), self.covers(folder) && !is_in(folder));
                self.folder_clash.get_or_insert_with(|| match holds_folder {
                    true => format!("holds the input folder {name}"),
                    false => {
                        format!("is inside the input folder {name}, so the next run would read it")
                    }
                });
            }
            (_, _, None) => {}
            (Purpose::Counted, _, Some(_)) if let Some(pattern) = pattern => {
                self.folder_clash.get_or_insert_with(|| {
                    format!("would be read as part of the input {}", pattern.display())
                });
            }
            (Purpose::Counted, _, Some(input)) if self.leeway == Leeway::OverInputs => {
                self.replaced.push(input.clone())
            }
            (Purpose::List, Some((name, folder)), Some(entry))
                if is_in(folder) && *folder != self.location =>
            {
                if self.leeway == Leeway::PassedOver {
                    return Ok(false);
                }
                // A folder is judged by the files in it.
                if !matches!(entry, Location::Path(path) if path.is_dir() && link.is_none()) {
                    let (flag, name) = (self.flag, name.display());
                    return Err(Error::Usage(format!(
                        "{flag} would replace {entry}, which is part of the list {name}; choose a new name"
                    )));
                }
            }
            (_, _, Some(input)) => {
                let (flag, what) = (self.flag, if self.is_folder { "folder" } else { "file" });
                return Err(Error::Usage(format!(
                    "{flag} would replace the input {input}; name another {what}"
                )));
            }
        }
        Ok(true)
    }
}

/// Refuses outputs that overlap each other.
pub(super) fn refuse_overlaps(written: &[WrittenPlace]) -> Result<()> {
    for (index, WrittenPlace { location: one, .. }) in written.iter().enumerate() {
        let mut earlier = written[..index].iter().map(|other| &other.location);
        if let Some(other) = earlier.find(|other| one.is_within(other) || other.is_within(one)) {
            return Err(Error::Usage(format!(
                "{one} and {other} would both be written, and overlap; give each a place outside the other"
            )));
        }
    }
    Ok(())
}

/// Ends the check, and returns the inputs that the main output will replace.
pub(super) fn replaced_inputs(written: Vec<WrittenPlace>) -> Result<HashSet<Location>> {
    let mut all_replaced = HashSet::new();
    for WrittenPlace { location, is_folder, replaced, folder_clash, .. } in written {
        // A file that is also named as an input is meant to be read again by the next run.
        if let Some(clash) = folder_clash.filter(|_| is_folder || replaced.is_empty()) {
            return Err(Error::Usage(format!("{location} {clash}; write it elsewhere")));
        }
        all_replaced.extend(replaced);
    }
    Ok(all_replaced)
}
