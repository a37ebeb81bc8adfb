//! A job that one coordinator runs from start to end. Local and fleet jobs differ only in their [`Executor`].

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, OnceLock};
use std::time::Instant;

use dupmill_common::entries::KeyStats;
use dupmill_common::error::{Error, Result};
use dupmill_common::memory::{Demand, MemoryLayout, peak_memory_bytes};
use dupmill_common::observer::Phase;
use dupmill_common::size::Size;
use dupmill_common::threads::lock;
use dupmill_dataflow::{Exit, Store};
use dupmill_formats::context::IoNeeds;
use dupmill_formats::input::{Dataset, InputSet};
use dupmill_formats::output::{Destination, Finished, Mirror, MirrorWriter, Output, Unpublished};
use dupmill_formats::print::{OutputLayout, Printed};
use dupmill_operators::context::Context;
use dupmill_operators::order::Sorter;
use dupmill_operators::outputs::StageOutputs;
use dupmill_operators::plan::Stage;
use dupmill_operators::print::{Collector, Outlet, Outlets, Printing, output_layout};
use dupmill_operators::report_notes::ReportNotes;
use dupmill_operators::scan::{Prefilter, Scan, Scanned};
use dupmill_operators::spec::Matching;
use dupmill_operators::strategy::Strategy;
use dupmill_storage::{ClosedDraft, FolderLock};
use tracing::info;

use crate::delivery::{Callback, Delivery};
use crate::planner::{Probe, choose_strategy};
use crate::report::{Gathered, Report};
use crate::request::Request;

/// Decides where the tasks of each stage run.
pub trait Executor {
    /// How it takes the entries out of the store of a later stage.
    const EXIT: Exit;

    /// Reads the inputs, and passes their entries to the plan's `first` stage.
    fn scan(&mut self, scan: &Scan, first: &Stage) -> Result<Scanned>;

    /// Runs that stage. The results of each partition reach `outputs` exactly once.
    fn run_first(
        &mut self,
        stage: &Stage,
        scanned: (&Scan, &Scanned),
        outputs: &StageOutputs,
    ) -> Result<KeyStats>;

    /// Runs a later stage in the same way, on the entries of `store`.
    fn run_later(
        &mut self,
        stage: &Stage,
        store: Arc<Store>,
        outputs: &StageOutputs,
    ) -> Result<KeyStats>;

    /// Learns that the last stage is done.
    fn finish(&mut self) {}
}

/// A job whose outputs are open.
pub struct DirectJob<'a> {
    request: &'a Request<'a>,
    started: Instant,
    pub context: Context,
    dataset: Dataset,
    main: Main<'a>,
    removed: Option<Mutex<Output<'a>>>,
    audit: Option<Mutex<Output<'a>>>,
    report: Option<Output<'a>>,
}

enum Main<'a> {
    File(Box<Mutex<Output<'a>>>),
    Records(Mutex<Callback<'a>>),
    /// Its files once they are written.
    Mirror(&'a Mirror, OnceLock<(Vec<ClosedDraft>, Unpublished)>, FolderLock),
}

impl<'a> DirectJob<'a> {
    /// Shares out the memory, and opens the outputs. `executor_demand` is what the executor needs under
    /// a given cap, and `peer_memory_bytes` the cap of its smallest worker.
    pub fn open<'d: 'a>(
        request: &'a Request<'a>,
        mut files: InputSet,
        delivery: Delivery<'d>,
        peer_memory_bytes: Option<usize>,
        executor_demand: impl Fn(usize) -> Demand + Send + Sync + 'static,
    ) -> Result<Self> {
        let (Request { job, publication, resources, .. }, started) = (request, Instant::now());
        let settings = Strategy::usual(job).settings(job);
        let mut needs = IoNeeds { peer_memory_bytes, ..request.needs_to_read(&files) };
        publication
            .record_outputs()
            .for_each(|output| output.add_needs(files.counted(), &mut needs));
        let demand = settings.demand(job);
        let context = request.context(needs, move |cap| demand(executor_demand(cap)))?;

        let file = |output| Main::File(Box::new(Mutex::new(output)));
        let main = match (&publication.output, delivery) {
            (Some(Destination::Mirror(mirror)), _) => {
                Main::Mirror(mirror, OnceLock::new(), mirror.prepare(&files, None, &context.io)?)
            }
            (Some(destination), _) => file(Output::main(destination, &context.io)?),
            (None, Delivery::Text(stream, name)) => file(Output::stream(stream, name)),
            (None, Delivery::File(stream, name)) => file(Output::stream(stream, name)),
            (None, Delivery::Records(callback)) => Main::Records(Mutex::new(callback)),
        };
        let side = |destination| Output::side(destination, &context.io);
        let removed = publication.removed.as_ref().map(side).transpose()?.map(Mutex::new);
        let audit = publication.audit.as_ref().map(side).transpose()?.map(Mutex::new);
        let report = publication.report.as_ref().map(side).transpose()?;

        let is_reread =
            |group| if group == 0 { settings.rereads(job) } else { job.containment.is_some() };
        for input in files.inputs.iter_mut().filter(|input| is_reread(input.group)) {
            input.spool(&resources.temp_dir)?;
        }
        let dataset = Dataset::new(files, job.rules.clone(), u64::MAX, &request.storage)?;
        Ok(Self { request, started, context, dataset, main, removed, audit, report })
    }

    /// Has the scan keep decoded text, if the job may read its inputs again.
    pub fn keep_texts(&mut self) {
        let Request { job, options, .. } = self.request;
        let may_drop_listed = options.ignores_key_figures
            && options.prefilter != Prefilter::Off
            && Strategy::can_drop_listed(job, &self.dataset.files);
        let rereads = Strategy::usual(job).settings(job).rereads(job);
        // Under --digest, counting is to take memory for the keys alone.
        if (rereads || may_drop_listed) && job.matching != Matching::Digest {
            self.dataset.keep_texts(&self.context.io);
        }
    }

    /// A scan of all inputs, by the job's usual strategy.
    pub fn usual_scan(&self) -> Scan<'_> {
        let Self { request: Request { job, hash, .. }, context, dataset, .. } = self;
        Scan::new(dataset, context, job, Strategy::usual(job), 0..dataset.splits.len(), *hash)
    }

    /// Chooses the strategy, after the prefilter's pass where that applies.
    pub fn prepare_scan(&self, scans_once: bool) -> Result<Scan<'_>> {
        let Self { request: Request { options, observer, .. }, context, dataset, .. } = self;
        let mut scan = self.usual_scan();
        let strategy = choose_strategy(
            &mut scan,
            Probe::Prefilter {
                choice: options.prefilter,
                ignores_key_figures: options.ignores_key_figures,
                scans_once,
            },
            self.counts_are_delivered(),
        )?;
        observer.planned(strategy.name());
        let MemoryLayout { memory_bytes, threads, pool_bytes, record_bytes, .. } =
            *context.layout();
        let [memory, pool, record] = [memory_bytes, pool_bytes, record_bytes].map(Size::of);
        let (inputs, partitions) = (dataset.files.inputs.len(), scan.partitions);
        info!(
            "the job reads {inputs} input(s) on {threads} thread(s), into {partitions} partitions"
        );
        info!("of {memory} of memory, {pool} is for keys; a record may be up to {record} long");
        Ok(scan)
    }

    /// Scans, counts, orders and prints.
    pub fn answer(&self, mut scan: Scan, executor: &mut impl Executor) -> Result<Report> {
        let Scan { dataset, context, job, settings, .. } = scan;
        let scanned = executor.scan(&scan, &scan.plan().stages[0])?;
        let Scanned { summaries, stats, findings, .. } = &scanned;
        let records = stats.groups[0].records;
        info!("read {records} records, of which {} needed no place in a table", stats.set_aside);
        stats.check(dataset, &context.io.storage)?;
        let format = &output_layout(job, settings, dataset, summaries)?;
        stats.warn(summaries, dataset, &context.io.storage, &*context.io.observer);
        findings.warn(&*context.io.observer);

        self.with_outlets(|outlets| {
            // Under --check, a reader that has gone must not pass for a record that was found.
            match outlets.print_headers(format) {
                Err(Error::ReaderGone { .. }) => {}
                printed => printed?,
            }
            let counts = job.columns.count || self.counts_are_delivered();
            let sorter = |order| Sorter::new(&context.workspace, order, scan.partitions);
            let mut collector =
                Collector::new(job, settings, counts, dataset, &context.workspace, sorter);
            let texts = dataset.texts(scan.splits.clone(), summaries);
            for sorter in collector.ordered.iter_mut().chain(&mut collector.positions) {
                sorter.expect_positions(texts.clone());
            }
            let main_output = outlets.kept.map(|kept| (format, kept));
            let (key_stats, notes) =
                run_plan(executor, (&scan, &scanned), &collector, main_output)?;
            scan.candidates = None;
            info!("selected {} keys", key_stats.selected);
            let mut printed = Printed::only(key_stats.selected);
            if let Some(ordered) = &collector.ordered {
                let printing =
                    Printing { format, context, summaries, splits: scan.splits.clone(), outlets };
                printed = printing.print(job, settings, ordered, collector.positions.as_ref())?;
            }
            settings.check_printed(job, records, &key_stats, printed)?;
            let gathered = Gathered { printed_by_bar: collector.printed_by_bar(), notes };
            Ok(Report::new(job, dataset, summaries, stats, (key_stats, gathered), printed))
        })
    }

    /// Completes `report` and the outputs, and makes them visible.
    pub fn publish(self, mut report: Report) -> Result<Report> {
        let finish =
            |output: Mutex<Output>| output.into_inner().expect("no thread has panicked").finish();
        let main = match self.main {
            Main::File(output) => finish(*output)?,
            Main::Records(_) => Finished::Delivered,
            Main::Mirror(mirror, written, lock) => {
                let (files, unpublished) = written.into_inner().expect("the job has been answered");
                Finished::Mirror(mirror.clone(), files, Some(unpublished), lock)
            }
        };
        let mut side: Vec<_> =
            self.removed.into_iter().chain(self.audit).map(finish).collect::<Result<_>>()?;
        report.spilled_bytes += self.context.workspace.spill.written_bytes();
        report.peak_memory_bytes += peak_memory_bytes(std::process::id());
        report.seconds = self.started.elapsed().as_secs_f64();
        side.extend(self.report.map(|file| report.write(file, &self.request.job)).transpose()?);
        self.request.options.cancellation.check()?;
        self.request.publication.commit(side, main, &self.context.io)?;
        Ok(report)
    }

    /// Whether a callback is told each record's count.
    fn counts_are_delivered(&self) -> bool {
        matches!(self.main, Main::Records(_))
    }

    /// Gives `print` the job's outputs.
    pub fn with_outlets<T>(&self, print: impl FnOnce(Outlets) -> Result<T>) -> Result<T> {
        let print = |kept: Outlet<'_>| {
            let [removed, audit] =
                [&self.removed, &self.audit].map(|side| Some(Outlet::File(side.as_ref()?)));
            print(Outlets { kept: Some(kept), removed, audit })
        };
        match &self.main {
            Main::File(output) => print(Outlet::File(&**output)),
            Main::Records(callback) => print(Outlet::Records(&|record, count| {
                lock(callback)(record, count).map_err(Error::io("write", "a record"))
            })),
            Main::Mirror(mirror, written, _) => {
                let files = &self.dataset.files;
                let writer =
                    MirrorWriter::new(mirror, files, 0..files.counted().len(), &self.context.io);
                let printed = print(Outlet::File(&writer))?;
                written.get_or_init(|| writer.finish());
                Ok(printed)
            }
        }
    }
}

/// Runs the stages that follow `scan`, one after another. The entries between two stages wait in this process.
fn run_plan<'a, E: Executor>(
    executor: &mut E,
    (scan, scanned): (&Scan, &Scanned),
    collector: &'a Collector,
    main_output: Option<(&'a OutputLayout<'a>, Outlet<'a>)>,
) -> Result<(KeyStats, ReportNotes)> {
    let (Context { io, workspace }, plan) = (scan.context, scan.plan());
    let new_store = |(number, stage): (usize, &Stage)| {
        workspace.budget.prefer_largest_holder();
        let store = stage.input.new_store(workspace, scan.partitions, E::EXIT);
        store.expect_bytes(scan.passed_on_bytes());
        (number, store)
    };
    let mut stores: BTreeMap<_, _> =
        plan.stages.iter().enumerate().skip(1).map(new_store).collect();
    let notes =
        Mutex::new(ReportNotes { findings: scanned.findings.clone(), ..ReportNotes::default() });
    let mut key_stats = KeyStats::default();
    for (number, stage) in plan.stages.iter().enumerate() {
        let inbox = stores.remove(&number);
        let outputs = &StageOutputs {
            workspace,
            stores: stage
                .later_stages()
                .map(|later| (later, Arc::clone(&stores[&later])))
                .collect(),
            collector: stage.prints().then_some(collector),
            main_output,
            notes: &notes,
        };
        let phase = if number == 0 { Phase::Reduce } else { Phase::Stage(stage.name) };
        io.observer.start(phase, Some(stage.input.width(scan.partitions) as u64));
        info!("the stage {} begins", stage.name);
        key_stats += match inbox {
            None => executor.run_first(stage, (scan, scanned), outputs)?,
            Some(store) => executor.run_later(stage, store, outputs)?,
        };
    }
    executor.finish();
    Ok((key_stats, std::mem::take(&mut lock(&notes))))
}
