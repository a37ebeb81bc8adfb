//! A job that one coordinator runs from start to end. Local and fleet jobs differ only in their [`Counter`].

use std::sync::{Mutex, OnceLock};
use std::time::Instant;

use dupmill_common::entries::KeyStats;
use dupmill_common::error::{Error, Result};
use dupmill_common::memory::{Demand, peak_memory_bytes};
use dupmill_common::threads::lock;
use dupmill_formats::context::IoNeeds;
use dupmill_formats::input::{Dataset, Input, InputSet};
use dupmill_formats::output::{Destination, Finished, Mirror, MirrorWriter, Output, Unpublished};
use dupmill_operators::context::Context;
use dupmill_operators::order::Sorter;
use dupmill_operators::print::{
    Collector, CollectorInput, Outlet, Outlets, Printing, RecordFormat,
};
use dupmill_operators::scan::{RepeatFilter, Scan, Scanned};
use dupmill_operators::similar::Pairs;
use dupmill_operators::spec::Matching;
use dupmill_operators::strategy::{Printed, Strategy};
use dupmill_storage::{ClosedDraft, FolderLock};
use tracing::info;

use crate::delivery::{Callback, Delivery};
use crate::report::{Gathered, Report};
use crate::request::Request;

/// Counts the entries of a scan.
pub trait Counter {
    /// Reads the inputs, and counts.
    fn scan(&mut self, scan: &Scan) -> Result<Scanned>;

    /// Gives the selected entries of every partition, each once, to one `input` for each thread.
    /// Under `--similar`, it also returns what the report shows of the matches.
    fn reduce<'c>(
        &mut self,
        scan: &Scan,
        scanned: &Scanned,
        input: impl Fn() -> CollectorInput<'c> + Sync,
    ) -> Result<(KeyStats, Pairs)>;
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
    /// Shares out the memory, and opens the outputs. `counter_demand` is what the counter needs under
    /// a given cap, and `peer_memory_bytes` the cap of its smallest worker.
    pub fn open<'d: 'a>(
        request: &'a Request<'a>,
        mut files: InputSet,
        delivery: Delivery<'d>,
        peer_memory_bytes: Option<usize>,
        counter_demand: impl Fn(usize) -> Demand + Send + Sync + 'static,
    ) -> Result<Self> {
        let (Request { job, publication, resources, .. }, started) = (request, Instant::now());
        let settings = Strategy::usual(job).settings(job);
        let mut needs = IoNeeds { peer_memory_bytes, ..request.needs_to_read(&files) };
        publication
            .record_outputs()
            .for_each(|output| output.add_needs(files.counted(), &mut needs));
        let demand = settings.demand(job);
        let context = request.context(needs, move |cap| demand(counter_demand(cap)))?;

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

        for input in
            files.inputs.iter_mut().filter(|input| input.group == 0 && settings.rereads(job))
        {
            input.spool(&resources.temp_dir)?;
        }
        let mut dataset = Dataset::new(files, job.rules.clone(), u64::MAX, &request.storage)?;
        // Under --digest, counting is to take memory for the keys alone.
        if settings.rereads(job) && (job.matching != Matching::Digest) {
            dataset.keep_texts(&context.io);
        }
        Ok(Self { request, started, context, dataset, main, removed, audit, report })
    }

    /// Chooses the plan, after the prefilter's pass where that applies.
    pub fn strategy(&self) -> Result<Scan<'_>> {
        let Self {
            request: Request { job, options, observer, hash, .. }, context, dataset, ..
        } = self;
        let mut strategy = Strategy::usual(job);
        let mut scan = Scan::new(dataset, context, job, strategy, 0..dataset.splits.len(), *hash);
        // The pass sets aside the keys that occur once, so those must be all dropped, or all kept.
        let may_drop = Strategy::can_drop(job) && !self.counts_are_delivered();
        // But of the dropped ones, it cannot tell where they are, nor whether a list holds them.
        let must_see_all = job.has_audit()
            || job.needs_every_key()
            || (job.counts_dropped() && dataset.files.groups.len() > 1);
        if (job.filter.min_count > 1 && !must_see_all) || may_drop {
            scan.repeats = RepeatFilter::find(&scan, options.prefilter)?;
        }
        // Only a whole pass can show that few records repeat: a file may be copies of a long one.
        // But a filter keeps no positions of the keys that it sets aside, so `--all` drops those only without one.
        let drops_singles = Strategy::can_drop_singles(job, dataset)
            && !self.counts_are_delivered()
            && dataset.files.inputs.iter().all(Input::is_rereadable);
        let pays = scan.repeats.is_some() || Strategy::must_list_dropped(job);
        if (may_drop && pays) || (drops_singles && scan.repeats.is_none()) {
            strategy = Strategy::DropPositions;
            scan.settings = strategy.settings(job);
        }
        observer.planned(strategy.name());
        info!(
            "{} inputs, {} partitions, {:?}",
            dataset.files.inputs.len(),
            scan.partitions,
            context.layout()
        );
        Ok(scan)
    }

    /// Scans, counts, orders and prints.
    pub fn answer(&self, mut scan: Scan, counter: &mut impl Counter) -> Result<Report> {
        let Scan { dataset, context, job, settings, .. } = scan;
        let scanned = counter.scan(&scan)?;
        let Scanned { summaries, stats, .. } = &scanned;
        let records = stats.groups[0].records;
        info!("scanned {records} records, and set {} aside", stats.set_aside);
        stats.check(dataset, &context.io.storage)?;
        let format = &RecordFormat::new(job, settings, dataset, summaries)?;
        stats.warn(summaries, dataset, &context.io.storage, &*context.io.observer);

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
            let (key_stats, pairs) = counter.reduce(&scan, &scanned, || {
                collector.input(outlets.kept.map(|kept| (format, kept)))
            })?;
            scan.repeats = None;
            info!("selected {} entries", key_stats.selected);
            let mut printed = Printed { records: key_stats.selected, verdicts: 0 };
            if let Some(ordered) = &collector.ordered {
                let printing =
                    Printing { format, context, summaries, splits: scan.splits.clone(), outlets };
                printed = printing.print(ordered, collector.positions.as_ref())?;
            }
            settings.check_printed(job, records, &key_stats, printed)?;
            let gathered = Gathered { printed_by_bar: collector.printed_by_bar(), pairs };
            Ok(Report::new(job, dataset, summaries, stats, (key_stats, gathered), printed.records))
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
        self.request.publication.commit(side, main, &self.context.io)?;
        Ok(report)
    }

    /// Whether a callback is told each record's count.
    fn counts_are_delivered(&self) -> bool {
        matches!(self.main, Main::Records(_))
    }

    fn with_outlets<T>(&self, print: impl FnOnce(Outlets) -> Result<T>) -> Result<T> {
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
