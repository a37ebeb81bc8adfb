//! A local job's attempt to print as it reads.
//!
//! The attempt can fail late: the keys may outgrow their table, or a record may be bad. The job then starts again in
//! the usual way, so it ends just as it would have without the attempt. That needs outputs which can be taken back.

use std::io;

use dupmill_common::error::{Error, Result};
use dupmill_common::memory::{CHUNK_BYTES, Demand};
use dupmill_formats::input::InputSet;
use dupmill_formats::output::Destination;
use dupmill_formats::print::Printed;
use dupmill_operators::scan::{OnePass, OnePassOutcome, Prefilter, are_large_files};
use dupmill_operators::spec::{Arrangement, OutputOrder};
use dupmill_operators::strategy::Strategy;
use tracing::info;

use crate::delivery::Delivery;
use crate::direct::DirectJob;
use crate::file_tail::FileTail;
use crate::local;
use crate::report::{Gathered, Report};
use crate::request::Request;

/// Runs a local job that has no seen store: in one pass where that is possible and pays, and otherwise in the usual way.
pub fn run(request: &mut Request, files: InputSet, delivery: Delivery) -> Result<Report> {
    if !is_possible(request, &files) {
        return local::run(request, files, delivery, None);
    }
    if request.publication.output.is_some() {
        return match attempt(request, &files, Delivery::Text(&mut io::sink(), "nothing"))? {
            Some(report) => Ok(report),
            None => local::run(request, files, delivery, None),
        };
    }
    let tail = if let Delivery::File(file, name) = &delivery {
        FileTail::of(file).zip(Some(*name))
    } else {
        None
    };
    let Some((mut tail, name)) = tail else { return local::run(request, files, delivery, None) };
    let outcome =
        attempt(request, &files, Delivery::Text(&mut tail, name)).and_then(|report| match report {
            Some(report) => Ok(report),
            None => {
                tail.start_again();
                local::run(request, files, Delivery::Text(&mut tail, name), None)
            }
        });
    if outcome.is_err() {
        tail.take_back();
    }
    outcome
}

fn is_possible(
    Request { job, options, publication, resources, .. }: &Request,
    files: &InputSet,
) -> bool {
    let chunk_bytes = resources.squeeze.map_or(CHUNK_BYTES, |squeeze| squeeze.chunk_bytes);
    let is_draft =
        |output: &Destination| output.device().is_none() && !output.location().is_remote();
    Strategy::can_print_in_one_pass(job)
        && options.prefilter != Prefilter::Off
        && !files.groups[0].kind.is_columnar()
        && are_large_files(files, chunk_bytes)
        && publication.record_outputs().chain(&publication.report).all(is_draft)
}

/// Returns `None` if the job must be answered in the usual way. `request` is then ready for that.
fn attempt(request: &mut Request, files: &InputSet, delivery: Delivery) -> Result<Option<Report>> {
    let cause = match print(request, files, delivery) {
        Ok(Some((direct, report))) => return direct.publish(report).map(Some),
        Ok(None) => return Ok(None),
        Err(cause @ (Error::Data { .. } | Error::Memory { .. })) => cause,
        Err(error) => return Err(error),
    };
    info!("starting again, since one pass has failed: {cause}");
    request.cancellation = request.options.cancellation.child();
    if request.job.order() == OutputOrder::Any {
        // The output must start with what has been printed.
        request.job.arrangement = Arrangement::Ordered(OutputOrder::Input);
    }
    Ok(None)
}

/// Prints the whole answer, unless one pass is unlikely to pay.
fn print<'a, 'd: 'a>(
    request: &'a Request,
    files: &InputSet,
    delivery: Delivery<'d>,
) -> Result<Option<(DirectJob<'a>, Report)>> {
    let Request { job, options, observer, .. } = request;
    let direct = DirectJob::open(request, files.clone(), delivery, None, |_| Demand::default())?;
    let scan = direct.usual_scan();
    let dataset = scan.dataset;
    let Some(pass) = OnePass::new(scan, options.prefilter, !options.ignores_key_figures)? else {
        return Ok(None);
    };
    observer.planned(OnePass::NAME);
    let OnePassOutcome { summaries, stats, key_stats, printed } =
        direct.with_outlets(|outlets| pass.run(outlets))?;
    let printed = Printed::only(printed);
    let report =
        Report::new(job, dataset, &summaries, &stats, (key_stats, Gathered::default()), printed);
    drop(pass);
    Ok(Some((direct, report)))
}
