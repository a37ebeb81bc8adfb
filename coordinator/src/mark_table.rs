//! Answers a local `mark` from one table of its keys, where that fits.

use dupmill_common::entries::KeyStats;
use dupmill_common::error::{Error, Result};
use dupmill_operators::print::output_layout;
use dupmill_operators::scan::{MarkTable, Scan};
use tracing::info;

use crate::direct::DirectJob;
use crate::options::Options;
use crate::report::{Gathered, Report};

/// Prints the whole answer. Returns `None`, and has printed nothing, if the job must be answered by its plan.
pub fn answer(direct: &DirectJob, options: &Options) -> Result<Option<Report>> {
    let scan = &direct.usual_scan();
    let Some(table) = MarkTable::new(scan, options.prefilter)? else { return Ok(None) };
    let (Scan { dataset, job, settings, .. }, io) = (scan, &scan.context.io);
    let Some((stats, summaries)) = table.fill()? else {
        info!("starting again, since the keys do not fit one table");
        return Ok(None);
    };
    io.observer.planned(MarkTable::NAME);
    stats.check(dataset, &io.storage)?;
    let layout = &output_layout(job, *settings, dataset, &summaries)?;
    stats.warn(&summaries, dataset, &io.storage, &*io.observer);
    let printed = direct.with_outlets(|outlets| {
        outlets.print_headers(layout)?;
        table.print(layout, &summaries, outlets)
    })?;
    let records = stats.groups[0].records;
    if printed.records != records {
        return Err(Error::Mismatch(format!(
            "the output ({records} read, {} printed)",
            printed.records
        )));
    }
    let key_stats =
        if options.ignores_key_figures { KeyStats::default() } else { table.key_stats()? };
    Ok(Some(Report::new(
        job,
        dataset,
        &summaries,
        &stats,
        (key_stats, Gathered::default()),
        printed,
    )))
}
