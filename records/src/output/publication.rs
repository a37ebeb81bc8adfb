//! Every file that a job makes visible, in any mode: one check against what the job reads, one order
//! of commits, and one list of what was published.

use std::collections::HashMap;
use std::fs;
use std::path::{Path, PathBuf};

use dupmill_common::error::{Error, Result, refuse};
use dupmill_common::files::HIDDEN_PREFIX;
use tempfile::TempPath;

use super::overlap::{Overlaps, WrittenPlace};
use super::{Destination, Finished, OutputFolder};
use crate::context::IoContext;
use crate::input::{Finder, InputSet, Role};
use crate::observer::Observer;
use crate::options::{ReadOptions, WriteOptions};
use crate::storage::{Location, Stamp, Storage, Visible};

/// The outputs of one job.
#[derive(Clone, Debug, Default)]
pub struct Publication {
    /// The main output, unless it goes to the caller.
    pub output: Option<Destination>,
    pub removed: Option<Destination>,
    pub report: Option<Destination>,
    /// The inputs that the main output replaces, as they were before any was read.
    replaced: Vec<(Location, Option<Stamp>)>,
}

impl Publication {
    /// The outputs that `options` name.
    pub fn named(options: &WriteOptions) -> Result<Self> {
        let WriteOptions { output, output_dir, compress, removed, report } = options;
        let is_dash = |name: &PathBuf| name == Path::new("-");
        refuse(&[
            (output.is_some() && output_dir.is_some(), "choose either -o or --output-dir"),
            (
                compress.is_some() && output_dir.is_none(),
                "--compress is for --output-dir; with -o, end the name in .gz or .zst",
            ),
            (
                removed.iter().chain(report).any(is_dash),
                "--removed and --report need a file, not -",
            ),
        ])?;
        let file = |name: Option<&PathBuf>| name.map(|name| Destination::file(name)).transpose();
        let output = match output_dir {
            Some(name) => Some(Destination::Folder(OutputFolder {
                location: Location::parse(name)?,
                compression: *compress,
            })),
            None => file(output.as_ref().filter(|name| !is_dash(name)))?,
        };
        Ok(Self::new(output, file(removed.as_ref())?, file(report.as_ref())?))
    }

    /// Outputs that replace no input.
    pub fn new(
        output: Option<Destination>,
        removed: Option<Destination>,
        report: Option<Destination>,
    ) -> Self {
        Self { output, removed, report, replaced: Vec::new() }
    }

    /// That of a command which writes at most one `file`, by its own means.
    pub(crate) fn of_file(file: Option<&Path>) -> Self {
        let file = file.map(|path| Destination::File {
            location: Location::Path(path.into()),
            compression: None,
        });
        Self::new(file, None, None)
    }

    /// The outputs that hold records.
    pub fn record_outputs(&self) -> impl Iterator<Item = &Destination> {
        self.removed.iter().chain(&self.output)
    }

    /// Finds the job's inputs and `lists`, and refuses the job if it would harm any.
    pub fn find_inputs(
        &mut self,
        options: &ReadOptions,
        lists: &[(Role, &Path)],
        job_dir: Option<&Location>,
        memory_bytes: usize,
        storage: &Storage,
        observer: &dyn Observer,
    ) -> Result<InputSet> {
        let mut written = Vec::new();
        for (flag, destination) in
            [("-o", &self.output), ("--removed", &self.removed), ("--report", &self.report)]
        {
            written.extend(match destination {
                Some(Destination::Folder(folder)) => {
                    Some(WrittenPlace::new("--output-dir", &folder.location, true, true))
                }
                Some(file) if file.device().is_none() => {
                    Some(WrittenPlace::new(flag, file.location(), false, flag == "-o"))
                }
                _ => None,
            });
        }
        written.extend(job_dir.map(|folder| WrittenPlace::new("--job-dir", folder, true, false)));
        let mut overlaps = Overlaps::new(written)?;
        let mut inputs =
            Finder::new(storage, observer, memory_bytes, &options.globs, &mut |wanted| {
                overlaps.admit(wanted)
            })?
            .find(options, lists)?;
        let replaced = overlaps.finish()?;
        let Some(first) = replaced.iter().next() else { return Ok(inputs) };
        if job_dir.is_some() {
            return Err(Error::Usage(format!(
                "a staged job cannot replace its input {first}; write elsewhere"
            )));
        }
        inputs
            .inputs
            .iter_mut()
            .for_each(|input| input.is_replaced = replaced.contains(&input.resolved()));
        // A file is read up to the length that it was listed with, so that is what must not change.
        let listed = inputs
            .inputs
            .iter()
            .filter_map(|input| Some((input.location.resolved(), input.stamp.as_ref()?)));
        let listed: HashMap<_, _> =
            listed.rev().filter(|(location, _)| replaced.contains(location)).collect();
        for input in replaced {
            let stamp = listed
                .get(&input)
                .map_or_else(|| storage.stamp(&input), |&stamp| Ok(Some(stamp.clone())))?;
            self.replaced.push((input, stamp));
        }
        Ok(inputs)
    }

    /// Makes the `side` outputs visible, and then the `main` one. If this fails, the old main output
    /// is as it was, except that a folder may have lost its `_SUCCESS` and any parts that were not inputs.
    pub fn commit(&self, side: Vec<Finished>, main: Finished, context: &IoContext) -> Result<()> {
        let storage = &*context.storage;
        self.check_replaced(storage)?;
        for output in side {
            reveal(output, storage)?.map(Visible::sync).transpose()?;
        }
        // A folder is replaced in several steps, any of which may fail.
        let is_folder = matches!(main, Finished::Folder(..));
        let backups: Vec<_> = self
            .replaced
            .iter()
            .filter(|_| is_folder)
            .filter_map(|(input, _)| back_up(input))
            .collect();
        self.check_replaced(storage)?;
        let visible = reveal(main, storage).inspect_err(|_| {
            backups.iter().for_each(|(backup, input)| drop(fs::rename(backup, input)));
        })?;
        // The job has succeeded, whatever happens now.
        if let Some(Err(error)) = visible.map(Visible::sync) {
            context
                .observer
                .warn(&format!("{error}; the output is complete, but a power cut could undo it"));
        }
        Ok(())
    }

    /// The length of each file of the outputs that hold records, if it is there. A folder has so many `parts`.
    pub fn lengths(&self, parts: usize, storage: &Storage) -> Result<Vec<Option<u64>>> {
        let files = self.record_outputs().flat_map(|destination| match destination {
            Destination::File { location, .. } => vec![location.clone()],
            Destination::Folder(folder) => folder.files(parts),
        });
        files.map(|file| Ok(storage.stamp(&file)?.map(|stamp| stamp.bytes))).collect()
    }

    /// Whether the main output is a folder that holds a part beyond its own `parts`.
    pub fn has_stray_part(&self, parts: usize, storage: &Storage) -> Result<bool> {
        let Some(Destination::Folder(folder)) = &self.output else { return Ok(false) };
        Ok(storage.names(&folder.location)?.iter().any(|name| folder.is_stray_part(name, parts)))
    }

    /// Fails if replacing an input would lose what has been written to it since it was listed.
    fn check_replaced(&self, storage: &Storage) -> Result<()> {
        for (input, stamp) in &self.replaced {
            if storage.stamp(input)? != *stamp {
                let problem = "it changed while the job ran, so it was not replaced; run the job again once nothing writes to it";
                return Err(Error::data(input, problem));
            }
        }
        Ok(())
    }
}

fn reveal(output: Finished, storage: &Storage) -> Result<Option<Visible>> {
    match output {
        Finished::Delivered => Ok(None),
        Finished::File(draft) => draft.reveal().map(Some),
        Finished::Folder(folder, parts, _new) => folder.replace(parts, storage).map(Some),
    }
}

/// A second, hidden name for `input`, where the storage has hard links.
fn back_up(input: &Location) -> Option<(TempPath, &Path)> {
    let Location::Path(path) = input else { return None };
    let backup = tempfile::Builder::new()
        .prefix(HIDDEN_PREFIX)
        .make_in(path.parent()?, |name| fs::hard_link(path, name));
    Some((backup.ok()?.into_temp_path(), path))
}
