//! A job that one coordinator runs from start to end, counting in its own threads or on a fleet.

use std::time::Instant;

use dupmill_common::error::Result;
use dupmill_common::hash::{HashKey, KeyHasher};
use dupmill_common::order::Order;
use dupmill_common::resources::peak_memory_bytes;
use dupmill_common::turnstile::Turnstile;
use dupmill_common::wire::message::Terms;
use dupmill_worker::Store;
use tracing::info;

use crate::context::{Context, Needs};
use crate::counter::{Counter, Local};
use crate::fleet::{Fleet, Roster};
use crate::input::{Corpus, Found, max_line_bytes};
use crate::output::{
    Collector, Commit, Destination, Framing, Output, Printer, Sorted, Stream, Streams, Unframer,
    Writing,
};
use crate::report::Report;
use crate::request::{Delivery, Request, write_report};
use crate::scan::{Repeats, Scan, Scanned};

/// A thread is not worth starting for less input than this.
const BYTES_PER_THREAD: u64 = 16 << 10;

/// Runs the job, on the workers of `roster` if there is one.
pub fn run(
    request: &Request,
    mut found: Found,
    roster: Option<Roster>,
    delivery: Delivery,
) -> Result<Report> {
    let Request { options, spec, .. } = request;
    let started = Instant::now();
    let mut resources = request.resources.clone();
    resources.check_temp_dir()?;
    if let Some(bytes) = found.stored_bytes().filter(|_| resources.squeeze.is_none()) {
        resources.threads = resources.threads.min((1 + bytes / BYTES_PER_THREAD) as usize);
    }
    let fleet = roster
        .map(|roster| Fleet::gather(roster, &mut resources, &request.observer))
        .transpose()?;
    let least_memory_bytes =
        fleet.iter().map(Fleet::least_memory_bytes).fold(resources.memory_bytes, usize::min);
    let max_line_bytes = max_line_bytes(options.read.max_line, least_memory_bytes)?;
    let needs = Needs {
        entry_bytes: spec.entry_bytes(max_line_bytes),
        listed: found.inputs.len(),
        downloads: found.is_remote(),
        link_bytes: fleet.as_ref().map_or(0, Fleet::memory_bytes),
        ..Needs::default()
    };
    let context = &request.context(&resources, needs.writing(request.destinations()))?;
    let mut outputs = Outputs::open(request, delivery, context)?;
    let report_file = request.open_report(context)?;

    for input in found.inputs.iter_mut().filter(|input| input.group == 0 && spec.rereads()) {
        input.spool(&resources.temp_dir)?;
    }
    let partitions = context.plan().partitions(found.stored_bytes());
    let corpus =
        &Corpus::new(found, spec.rules.clone(), max_line_bytes, u64::MAX, &context.storage)?;
    let (hash, splits) = (HashKey::random(options.hash), 0..corpus.splits.len());
    let mut scan = Scan { corpus, context, spec, splits, hasher: KeyHasher::new(hash), partitions };
    info!("{} inputs, {partitions} partitions, {:?}", corpus.found.inputs.len(), context.plan());

    let inverse =
        spec.inverse(corpus.found.groups.len() > 1).filter(|_| outputs.framing == Framing::Text);
    let inverse_scan = Scan { spec: inverse.as_ref().unwrap_or(spec), ..scan.clone() };
    let repeats = Repeats::find(&inverse_scan, options.prefilter)?;
    if repeats.is_some() {
        scan = inverse_scan;
    }
    let mut report = match fleet {
        None => {
            let store = Store::new(&context.workspace, Order::Hash(scan.hasher), partitions);
            answer(&scan, repeats, &mut Local(store), &mut outputs)?
        }
        Some(fleet) => {
            scan.partitions = fleet.partitions(partitions);
            let selection = scan.spec.selection();
            let terms = Terms {
                hash,
                partitions: scan.partitions,
                entry_bytes: needs.entry_bytes,
                selection,
            };
            let mut rounds = fleet.enlist(terms, corpus)?;
            let report = answer(&scan, repeats, &mut rounds, &mut outputs)?;
            fleet.add_figures(report, |worker| rounds.is_lost(worker))
        }
    };
    let mut commits = outputs.finish(context)?;
    report.spilled_bytes += context.workspace.spill.written_bytes();
    report.peak_memory_bytes += peak_memory_bytes(std::process::id());
    report.seconds = started.elapsed().as_secs_f64();
    commits.extend(report_file.map(|file| write_report(&report, file, context)).transpose()?);
    // Nothing becomes visible until all is complete.
    commits.into_iter().try_for_each(|commit| commit())?;
    Ok(report)
}

/// The four operations, one after another.
fn answer(
    scan: &Scan,
    repeats: Option<Repeats>,
    counter: &mut impl Counter,
    outputs: &mut Outputs,
) -> Result<Report> {
    let Scan { corpus, context, spec, .. } = *scan;
    let scanned = counter.scan(scan, repeats.as_ref())?;
    let Scanned { facts, figures, .. } = &scanned;
    info!("scanned {} records, and set {} aside", figures.groups[0].records, figures.set_aside);
    figures.check(corpus, &context.storage)?;
    let printer = &Printer::new(spec, corpus, facts, outputs.framing)?;
    figures.warn(facts, corpus, &context.storage, &*context.observer);
    // Under --check, a reader that has gone must not pass for a record that was found.
    let header = outputs.kept.write_text(&printer.header(true));
    header.or_else(|error| if error.is_closed_pipe() { Ok(()) } else { Err(error) })?;
    outputs
        .removed
        .as_mut()
        .map(|removed| removed.write_text(&printer.header(false)))
        .transpose()?;

    let collector = Collector::new(spec, &context.workspace, scan.partitions);
    let turnstile = Turnstile::new(&mut outputs.kept.stream as Stream);
    let tally = counter.reduce(scan, repeats.as_ref(), &scanned, || {
        collector.funnel(Some((printer, &turnstile)))
    })?;
    drop(repeats);
    info!("selected {} entries", tally.selected);
    let Some(ordered) = &collector.ordered else {
        return Ok(Report::new(corpus, facts, figures, &tally, tally.selected));
    };
    let removed = outputs.removed.as_mut().map(|removed| &mut removed.stream as Stream);
    let kept = Some(&mut outputs.kept.stream as Stream);
    let streams = if spec.is_inverse {
        Streams { kept: None, removed: kept }
    } else {
        Streams { kept, removed }
    };
    let positions = collector.positions.as_ref().map(Sorted::Held);
    let writing = Writing { spec, corpus, context, facts, printer };
    let printed =
        writing.write(&Sorted::Held(ordered), positions.as_ref(), scan.splits.clone(), streams)?;
    let report = Report::new(corpus, facts, figures, &tally, printed);
    if spec.is_inverse {
        spec.check_printed(report.lines - report.distinct, printed)?;
        return Ok(Report { printed: report.distinct, ..report });
    }
    spec.check_printed(tally.selected, printed).map(|()| report)
}

/// The output, and that of `--removed`.
struct Outputs<'a> {
    kept: Output<'a>,
    removed: Option<Output<'a>>,
    framing: Framing,
}

impl<'a> Outputs<'a> {
    fn open(request: &Request, delivery: Delivery<'a>, context: &Context) -> Result<Self> {
        let open = |file: &Destination| Output::open(file, file.compression(), context);
        let (kept, framing) = match (&request.output, delivery) {
            (Some(destination), _) => (open(destination)?, Framing::Text),
            (None, Delivery::Text(stream, name)) => (Output::stream(stream, name), Framing::Text),
            (None, Delivery::Records(callback)) => {
                (Output::stream(Unframer::new(callback), "a record"), Framing::Counted)
            }
        };
        Ok(Self { kept, removed: request.removed.as_ref().map(open).transpose()?, framing })
    }

    /// The output may replace an input, so it is committed last.
    fn finish(self, context: &Context) -> Result<Vec<Commit<'_>>> {
        self.removed.into_iter().chain([self.kept]).map(|output| output.finish(context)).collect()
    }
}
