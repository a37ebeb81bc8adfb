//! Checks a job's options, before any input is read, and starts it in the mode that they name.

use std::io::Write;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use dupmill_common::error::{Error, Result};
use dupmill_common::resources::Resources;

use crate::context::{Context, Needs};
use crate::fleet::Roster;
use crate::input::{Found, Role, find};
use crate::observer::Observer;
use crate::options::{Engine, Options};
use crate::output::{Callback, Commit, Destination, Output, OutputFolder};
use crate::report::Report;
use crate::spec::{Spec, refuse};
use crate::storage::{Location, Storage};
use crate::{direct, staged};

/// Where the output goes, unless the options name a place for it.
pub enum Delivery<'a> {
    /// To a stream, with the name that messages give it.
    Text(&'a mut (dyn Write + Send), &'a str),
    /// To a function, record by record.
    Records(Callback<'a>),
}

/// A job whose options are sound and whose inputs are there.
pub struct Request<'a> {
    pub options: &'a Options,
    pub spec: Spec,
    pub output: Option<Destination>,
    pub removed: Option<Destination>,
    pub report: Option<Destination>,
    pub resources: Resources,
    pub storage: Arc<Storage>,
    pub observer: Arc<dyn Observer>,
}

/// Runs one of the three jobs.
pub fn run(options: &Options, delivery: Delivery, observer: Arc<dyn Observer>) -> Result<Report> {
    check_modes(options)?;
    let folder = |name: &PathBuf| {
        Location::parse(name).map(|location| {
            Destination::Folder(OutputFolder { location, compression: options.compress })
        })
    };
    let file = |name: &Option<PathBuf>| name.as_deref().map(Destination::file).transpose();
    let named_output = options.output.clone().filter(|name| name != Path::new("-"));
    let request = Request {
        options,
        spec: Spec::new(options)?,
        output: file(&named_output)?.or(options.output_dir.as_ref().map(folder).transpose()?),
        removed: file(&options.removed)?,
        report: file(&options.report)?,
        resources: options.resources.resolve()?,
        storage: Arc::new(Storage::new(options.read.s3_auth)),
        observer,
    };
    let roster = Roster::new(options)?;
    let job_dir = options.job_dir.as_deref().map(Location::parse).transpose()?;
    let found = request.find_inputs(job_dir.as_ref())?;
    match job_dir {
        Some(job_dir) => staged::run(&request, found, &job_dir),
        None => direct::run(&request, found, roster, delivery),
    }
}

fn check_modes(options: &Options) -> Result<()> {
    let is_fleet = options.workers.is_some() || !options.connect.is_empty();
    let is_staged = options.job_dir.is_some();
    let is_dash = |name: &Option<PathBuf>| name.as_deref() == Some(Path::new("-"));
    refuse(&[
        (
            options.output.is_some() && options.output_dir.is_some(),
            "choose either -o or --output-dir",
        ),
        (
            options.compress.is_some() && options.output_dir.is_none(),
            "--compress is for --output-dir; with -o, end the name in .gz or .zst",
        ),
        (
            is_dash(&options.removed) || is_dash(&options.report),
            "--removed and --report need a file, not -",
        ),
        (
            options.workers.is_some() && !options.connect.is_empty(),
            "choose either --workers or --connect",
        ),
        (options.workers == Some(0), "--workers must be at least 1"),
        (
            options.secret_file.is_some() && options.connect.is_empty(),
            "--secret-file is for --connect",
        ),
        (
            options.worker_timeout.is_some() && !is_fleet,
            "--worker-timeout is for --workers or --connect",
        ),
        (
            is_staged && is_fleet,
            "a staged job has tasks, not workers; leave out --workers and --connect",
        ),
        (
            !is_staged
                && (options.engine.is_some() || options.split_size.is_some() || options.restart),
            "--engine, --split-size and --restart need --job-dir",
        ),
        (
            !options.engine_args.is_empty()
                && !matches!(options.engine, Some(Engine::Slurm | Engine::Spark)),
            "--engine-arg is for --engine slurm or spark",
        ),
    ])
}

impl Request<'_> {
    /// The files and folders that the job publishes.
    pub fn destinations(&self) -> impl Iterator<Item = &Destination> {
        self.output.iter().chain(&self.removed)
    }

    /// Starts the file of `--report`, so that a wrong name is found before any work is done.
    pub fn open_report(&self, context: &Context) -> Result<Option<Output<'static>>> {
        let open = |file: &Destination| Output::open(file, file.compression(), context);
        self.report.as_ref().map(open).transpose()
    }

    /// A context for this process.
    pub fn context(&self, resources: &Resources, needs: Needs) -> Result<Context> {
        Context::new(resources, needs, &self.storage, &self.observer)
    }

    fn find_inputs(&self, job_dir: Option<&Location>) -> Result<Found> {
        let files = self.destinations().chain(&self.report).filter(|file| file.device().is_none());
        let written: Vec<_> =
            files.map(Destination::location).chain(job_dir).map(Location::resolved).collect();
        for (index, one) in written.iter().enumerate() {
            if let Some(other) =
                written[..index].iter().find(|other| one.is_within(other) || other.is_within(one))
            {
                return Err(Error::Usage(format!(
                    "{one} and {other} would both be written; give each a place of its own"
                )));
            }
        }
        let Options { exclude, intersect, read, .. } = self.options;
        let excluded = exclude.iter().map(|list| (Role::Exclude, list.as_path()));
        let lists: Vec<_> = excluded
            .chain(intersect.iter().map(|list| (Role::Intersect, list.as_path())))
            .collect();
        let found = find(read, &lists, &written, &self.storage, &*self.observer)?;
        self.protect_sources(&found).map(|()| found)
    }

    /// Only the output may replace something that the job reads, and only a counted input.
    fn protect_sources(&self, found: &Found) -> Result<()> {
        let names = self.options.read.files_from.clone().map(Location::Path);
        let files =
            [("-o", &self.output), ("--removed", &self.removed), ("--report", &self.report)];
        for (flag, file) in files {
            let Some(file) = file.as_ref().filter(|file| file.device().is_none()) else { continue };
            let inputs = found.inputs.iter().filter(|input| input.group > 0 || flag != "-o");
            let mut sources = inputs.map(|input| &input.location).chain(&names);
            let file = file.location().resolved();
            if sources.any(|source| source.resolved() == file) {
                return Err(Error::Usage(format!(
                    "{flag} would replace the input {file}; name another file"
                )));
            }
        }
        Ok(())
    }
}

/// Writes `report` to the file that [`Request::open_report`] started, and returns the step that shows it.
pub fn write_report<'a>(
    report: &Report,
    mut file: Output<'static>,
    context: &'a Context,
) -> Result<Commit<'a>> {
    let json = serde_json::to_string_pretty(report).expect("it is plain data") + "\n";
    file.write_text(json.as_bytes())?;
    file.finish(context)
}
