//! A job that one coordinator runs from start to end. Local and fleet jobs differ only in their [`Counter`].

use std::io::{self, Write};
use std::sync::Mutex;
use std::time::Instant;

use dupmill_common::entries::KeyStats;
use dupmill_common::error::{Error, Result};
use dupmill_common::memory::{Demand, peak_memory_bytes};
use dupmill_common::threads::lock;
use dupmill_records::context::IoNeeds;
use dupmill_records::input::{Dataset, Input, InputSet};
use dupmill_records::output::{Finished, Output};
use tracing::info;

use crate::context::Context;
use crate::order::Sorter;
use crate::plan::Plan;
use crate::print::{Collector, CollectorInput, Outlet, Outlets, Printing, RecordFormat};
use crate::report::Report;
use crate::request::Request;
use crate::scan::{RepeatFilter, Scan, Scanned};

/// Takes a record and its key's count.
type Callback<'a> = &'a mut (dyn FnMut(&[u8], u64) -> io::Result<()> + Send);

/// Where the output goes, unless the options name a place for it.
pub enum Delivery<'a> {
    /// To a stream, with the name that messages give it.
    Text(&'a mut (dyn Write + Send), &'a str),
    /// To a function, record by record.
    Records(Callback<'a>),
}

/// Counts the entries of a scan.
pub trait Counter {
    /// Reads the inputs, and counts.
    fn scan(&mut self, scan: &Scan) -> Result<Scanned>;

    /// Gives the selected entries of every partition, each once, to one `input` for each thread.
    fn reduce<'c>(
        &mut self,
        scan: &Scan,
        scanned: &Scanned,
        input: impl Fn() -> CollectorInput<'c> + Sync,
    ) -> Result<KeyStats>;
}

/// A job whose outputs are open.
pub struct DirectJob<'a> {
    request: &'a Request<'a>,
    started: Instant,
    context: Context,
    dataset: Dataset,
    main: Main<'a>,
    removed: Option<Mutex<Output<'a>>>,
    report: Option<Output<'a>>,
}

enum Main<'a> {
    Text(Box<Mutex<Output<'a>>>),
    Records(Mutex<Callback<'a>>),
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
        let (Request { question, publication, resources, .. }, started) = (request, Instant::now());
        let steps = Plan::usual(question).steps(question);
        let mut needs = IoNeeds { peer_memory_bytes, ..request.needs_to_read(&files) };
        publication.record_outputs().for_each(|output| output.add_needs(&mut needs));
        let context = request.context(needs, move |cap| Demand {
            carries_records: steps.carries_records,
            ..counter_demand(cap)
        })?;

        let text = |output| Main::Text(Box::new(Mutex::new(output)));
        let main = match (&publication.output, delivery) {
            (Some(destination), _) => text(Output::main(destination, &context.io)?),
            (None, Delivery::Text(stream, name)) => text(Output::stream(stream, name)),
            (None, Delivery::Records(callback)) => Main::Records(Mutex::new(callback)),
        };
        let side = |destination| Output::side(destination, &context.io);
        let removed = publication.removed.as_ref().map(side).transpose()?.map(Mutex::new);
        let report = publication.report.as_ref().map(side).transpose()?;

        for input in
            files.inputs.iter_mut().filter(|input| input.group == 0 && steps.rereads(question))
        {
            input.spool(&resources.temp_dir)?;
        }
        let mut dataset = Dataset::new(files, question.rules.clone(), u64::MAX, &request.storage)?;
        // Under --digest, counting is to take memory for the keys alone.
        if steps.rereads(question) && !question.digest {
            dataset.keep_texts(&context.io);
        }
        Ok(Self { request, started, context, dataset, main, removed, report })
    }

    /// Chooses the plan, after the prefilter's pass where that applies.
    pub fn plan(&self) -> Result<Scan<'_>> {
        let Self { request: Request { question, options, observer, .. }, context, dataset, .. } =
            self;
        let mut plan = Plan::usual(question);
        let mut scan = Scan::new(
            dataset,
            context,
            question,
            plan,
            0..dataset.splits.len(),
            options.hash_key().unstored(),
        );
        // The pass sets aside the keys that occur once, so those must be all dropped, or all kept.
        let may_drop = Plan::can_drop(question) && !self.counts_are_delivered();
        if question.min_count > 1 || may_drop {
            scan.repeats = RepeatFilter::find(&scan, options.prefilter)?;
        }
        // Only a whole pass can show that few records repeat: a file may be copies of a long one.
        // But a filter keeps no positions of the keys that it sets aside, so `--all` drops those only without one.
        let drops_singles = Plan::can_drop_singles(question, dataset)
            && !self.counts_are_delivered()
            && dataset.files.inputs.iter().all(Input::is_rereadable);
        if (may_drop && scan.repeats.is_some()) || (drops_singles && scan.repeats.is_none()) {
            plan = Plan::DropPositions;
            scan.steps = plan.steps(question);
        }
        observer.planned(plan.name());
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
        let Scan { dataset, context, question, steps, .. } = scan;
        let scanned = counter.scan(&scan)?;
        let Scanned { summaries, stats, .. } = &scanned;
        let records = stats.groups[0].records;
        info!("scanned {records} records, and set {} aside", stats.set_aside);
        stats.check(dataset, &context.io.storage)?;
        let format = &RecordFormat::new(question, steps, dataset, summaries)?;
        stats.warn(summaries, dataset, &context.io.storage, &*context.io.observer);

        self.with_outlets(|outlets| {
            // Under --check, a reader that has gone must not pass for a record that was found.
            match outlets.print_headers(format) {
                Err(Error::ReaderGone { .. }) => {}
                printed => printed?,
            }
            let counts = question.with_count || self.counts_are_delivered();
            let sorter = |order| Sorter::new(&context.workspace, order, scan.partitions);
            let mut collector = Collector::new(question, steps, counts, &context.workspace, sorter);
            let texts = dataset.texts(scan.splits.clone(), summaries);
            for sorter in collector.ordered.iter_mut().chain(&mut collector.positions) {
                sorter.expect_positions(texts.clone());
            }
            let key_stats = counter.reduce(&scan, &scanned, || {
                collector.input(outlets.kept.map(|kept| (format, kept)))
            })?;
            scan.repeats = None;
            info!("selected {} entries", key_stats.selected);
            let mut printed = key_stats.selected;
            if let Some(ordered) = &collector.ordered {
                let printing =
                    Printing { format, context, summaries, splits: scan.splits.clone(), outlets };
                printed = printing.print(ordered, collector.positions.as_ref())?;
            }
            steps.check_printed(question, records, key_stats.selected, printed)?;
            Ok(Report::new(dataset, summaries, stats, &key_stats, printed))
        })
    }

    /// Completes `report` and the outputs, and makes them visible.
    pub fn publish(self, mut report: Report) -> Result<Report> {
        let finish =
            |output: Mutex<Output>| output.into_inner().expect("no thread has panicked").finish();
        let main = match self.main {
            Main::Text(output) => finish(*output)?,
            Main::Records(_) => Finished::Delivered,
        };
        let mut side = Vec::from_iter(self.removed.map(finish).transpose()?);
        report.spilled_bytes += self.context.workspace.spill.written_bytes();
        report.peak_memory_bytes += peak_memory_bytes(std::process::id());
        report.seconds = self.started.elapsed().as_secs_f64();
        side.extend(self.report.map(|file| report.write(file)).transpose()?);
        self.request.publication.commit(side, main, &self.context.io)?;
        Ok(report)
    }

    /// Whether a callback is told each record's count.
    fn counts_are_delivered(&self) -> bool {
        matches!(self.main, Main::Records(_))
    }

    fn with_outlets<T>(&self, print: impl FnOnce(Outlets) -> T) -> T {
        let call;
        let kept = match &self.main {
            Main::Text(output) => Outlet::Text(&**output),
            Main::Records(callback) => {
                call = |record: &[u8], count| {
                    lock(callback)(record, count).map_err(Error::io("write", "a record"))
                };
                Outlet::Records(&call)
            }
        };
        print(Outlets {
            kept: Some(kept),
            removed: self.removed.as_ref().map(|removed| Outlet::Text(removed)),
        })
    }
}
