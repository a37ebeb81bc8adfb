//! Every file that a job makes visible, in any mode: one check against what the job reads, one order
//! of commits, and one list of what was published.

use std::collections::HashMap;
use std::fs;
use std::path::{Path, PathBuf};

use dupmill_common::error::{Error, Result, refuse};
use dupmill_common::files::{Audience, HIDDEN_PREFIX};
use dupmill_common::observer::Observer;
use dupmill_common::threads::map_in_parallel;
use dupmill_storage::{Location, Stamp, Storage, Visible};
use tempfile::TempPath;

use super::folder::threads_for;
use super::overlap::{Leeway, WrittenPlace, refuse_overlaps, replaced_inputs};
use super::{Destination, Finished, Mirror, OutputFolder, Unpublished};
use crate::context::IoContext;
use crate::input::{FileKind, Finder, InputSet, Role, Wanted};
use crate::options::{ReadOptions, WriteOptions};

/// The outputs of one job.
#[derive(Clone, Debug, Default)]
pub struct Publication {
    /// The main output, unless it goes to the caller.
    pub output: Option<Destination>,
    pub removed: Option<Destination>,
    pub audit: Option<Destination>,
    pub report: Option<Destination>,
    /// The folder of a seen store, which is committed after all of those.
    seen: Option<Location>,
    /// The inputs that the main output replaces, as they were before any was read.
    replaced: Vec<(Location, Option<Stamp>)>,
}

impl Publication {
    /// The outputs that `options` name.
    pub fn named(options: &WriteOptions) -> Result<Self> {
        let WriteOptions { output, output_dir, compress, mirror, removed, audit, report, seen } =
            options;
        let seen = seen.as_deref().map(Location::parse).transpose()?;
        let is_dash = |name: &PathBuf| name == Path::new("-");
        refuse(&[
            (output.is_some() && output_dir.is_some(), "choose either -o or --output-dir"),
            (*mirror && output_dir.is_none(), "--mirror needs --output-dir"),
            (
                compress.is_some() && output_dir.is_none(),
                "--compress is for --output-dir; with -o, end the name in .gz or .zst",
            ),
            (
                *mirror && compress.is_some(),
                "--mirror compresses each file as its input is; leave out --compress",
            ),
            (
                removed.iter().chain(report).any(is_dash),
                "--removed and --report need a file, not -",
            ),
            (audit.iter().any(is_dash), "--audit needs a file, not -"),
            (
                seen.iter().any(Location::is_remote) || options.seen.iter().any(is_dash),
                "--seen needs a local folder",
            ),
        ])?;
        let file = |name: Option<&PathBuf>, holds_records| {
            name.map(|name| Destination::file(name, holds_records)).transpose()
        };
        let output = match output_dir.as_deref().map(Location::parse).transpose()? {
            Some(location) if *mirror => Some(Destination::Mirror(Mirror { location })),
            Some(location) => Some(Destination::Folder(OutputFolder {
                location,
                compression: *compress,
                kind: FileKind::Text,
            })),
            None => file(output.as_ref().filter(|name| !is_dash(name)), true)?,
        };
        let own = Self::new(output, file(removed.as_ref(), true)?, file(audit.as_ref(), false)?);
        Ok(Self { report: file(report.as_ref(), false)?, seen, ..own })
    }

    /// Outputs that replace no input, without a report.
    pub fn new(
        output: Option<Destination>,
        removed: Option<Destination>,
        audit: Option<Destination>,
    ) -> Self {
        Self { output, removed, audit, ..Self::default() }
    }

    /// The outputs that hold records, or a line for each of some, the main one last.
    pub fn record_outputs(&self) -> impl Iterator<Item = &Destination> {
        self.removed.iter().chain(&self.audit).chain(&self.output)
    }

    /// Decides what kind of file each output is, now that the job's `files` are known. It `prints_records`, or else keys.
    pub fn fit_to(
        &mut self,
        files: &mut InputSet,
        prints_records: bool,
        storage: &Storage,
    ) -> Result<()> {
        let (input_kind, is_columnar) = (files.groups[0].kind, files.groups[0].kind.is_columnar());
        if let Some(Destination::Mirror(mirror)) = &self.output {
            mirror.name_files(files, storage)?;
        }
        for destination in self.removed.iter_mut().chain(&mut self.output).filter(|_| is_columnar) {
            match destination {
                _ if destination.device().is_some() => {}
                Destination::File { location, compression, kind } => {
                    // Whoever may write a file but not read it has not asked to keep its kind.
                    let old = storage.stamp(location).ok().flatten();
                    let old_kind =
                        old.and_then(|old| FileKind::of_file(location, old.bytes, storage).ok());
                    if old_kind == Some(input_kind) {
                        (*compression, *kind) = (None, input_kind);
                    }
                }
                // Parts that replace the inputs must be of their kind, so `count` is then refused below.
                Destination::Folder(folder) if prints_records || !self.replaced.is_empty() => {
                    folder.kind = input_kind
                }
                Destination::Folder(_) | Destination::Mirror(_) => {}
            }
        }
        for destination in self.record_outputs() {
            let kind = destination.packing().kind;
            let problem = match destination {
                _ if !kind.is_columnar() => continue,
                _ if kind != input_kind => {
                    &format!("{input_kind} is never converted to {kind}; use any other name")
                }
                _ if !prints_records => "count prints text; write it elsewhere, under another name",
                Destination::Folder(OutputFolder { compression: Some(_), .. }) => {
                    "they are compressed as the input is; leave out --compress"
                }
                _ => continue,
            };
            let place = destination.location();
            let action = if is_columnar { "write or replace" } else { "write" };
            let link =
                if matches!(destination, Destination::File { .. }) { "such as" } else { "in" };
            let message =
                format!("cannot {action} {} files {link} {place}: {problem}", kind.ending());
            return Err(Error::Usage(message));
        }
        Ok(())
    }

    /// Finds the job's inputs and `lists`, and refuses the job if it would harm any.
    /// From then on, `storage` makes nothing that is more readable than the least readable of them.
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
        let side =
            [("--removed", &self.removed), ("--audit", &self.audit), ("--report", &self.report)];
        for (flag, destination) in [("-o", &self.output)].into_iter().chain(side) {
            let Some(destination) = destination.as_ref().filter(|it| it.device().is_none()) else {
                continue;
            };
            let (flag, is_folder, leeway) = match destination {
                Destination::Mirror(_) => ("--mirror", true, Leeway::None),
                Destination::Folder(_) => ("--output-dir", true, Leeway::OverInputs),
                Destination::File { .. } if flag == "-o" => (flag, false, Leeway::OverInputs),
                Destination::File { .. } => (flag, false, Leeway::InListFolder),
            };
            written.push(WrittenPlace::new(flag, destination.location(), is_folder, leeway));
        }
        written.extend(
            job_dir.map(|folder| WrittenPlace::new("--job-dir", folder, true, Leeway::PassedOver)),
        );
        written.extend(
            self.seen.iter().map(|folder| WrittenPlace::new("--seen", folder, true, Leeway::None)),
        );
        refuse_overlaps(&written)?;
        let mut check = |wanted: Wanted| {
            let mut is_read = true;
            for place in &mut written {
                is_read &= place.admits(wanted)?;
            }
            if let (true, Location::Path(path)) = (is_read, wanted.location) {
                storage.restrict_to(Audience::of(path));
            }
            Ok(is_read)
        };
        let finder = Finder::new(storage, observer, memory_bytes, &options.globs, &mut check)?;
        let mut inputs = finder.find(options, lists)?;
        let replaced = replaced_inputs(written)?;
        let Some(first) = replaced.iter().next() else { return Ok(inputs) };
        if job_dir.is_some() {
            return Err(Error::Usage(format!(
                "a staged job cannot replace its input {first}; write elsewhere"
            )));
        }
        for input in &mut inputs.inputs {
            input.is_replaced = replaced.contains(&input.resolved());
        }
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
        if let Some(Err(error)) = visible.map(Visible::sync) {
            let problem = format!("{error}; the output is complete, but a power cut could undo it");
            // The job has succeeded, unless a store would go on to remember what may yet be lost.
            if self.seen.is_some() {
                return Err(Error::Other(format!(
                    "{problem}, so the seen store was left as it was"
                )));
            }
            context.observer.warn(&problem);
        }
        Ok(())
    }

    /// Describes each file of the outputs that hold records, if it is there. A folder has this many `parts`, and a mirror one for each of the `inputs`.
    pub fn stamps(
        &self,
        parts: usize,
        inputs: &InputSet,
        storage: &Storage,
    ) -> Result<Vec<Option<Stamp>>> {
        let files = self.record_outputs().flat_map(|destination| match destination {
            Destination::File { location, .. } => vec![location.clone()],
            Destination::Folder(folder) => folder.files(parts),
            Destination::Mirror(mirror) => mirror.files(inputs),
        });
        let files: Vec<_> = files.collect();
        let threads = threads_for(files.iter().any(Location::is_remote));
        map_in_parallel(files.len(), threads, |at| storage.stamp(&files[at]))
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
        Finished::Folder(folder, parts, lock) => folder.replace(parts, &lock, storage).map(Some),
        Finished::Mirror(mirror, files, unpublished, lock) => {
            // The files go before the lock does, so that a new folder is empty again.
            let (lock, unpublished) = (lock, unpublished);
            let visible = mirror.replace(&files, &lock, storage)?;
            unpublished.map(Unpublished::release);
            Ok(Some(visible))
        }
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
