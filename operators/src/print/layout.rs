//! What a job and its plan ask of the outputs.

use std::collections::HashMap;

use dupmill_common::error::{Error, Result};
use dupmill_formats::input::{Dataset, Role, SplitSummary};
use dupmill_formats::print::{OutputLayout, PrintOptions};

use crate::spec::{JobSpec, Kind};
use crate::strategy::{PlanSettings, Strategy};

/// The layout of a job's main output. Fails if the inputs cannot be printed as one. `summaries` are of every split.
pub fn output_layout<'a>(
    job: &JobSpec,
    settings: PlanSettings,
    dataset: &'a Dataset,
    summaries: &'a [SplitSummary],
) -> Result<OutputLayout<'a>> {
    check_possible_headers(job, dataset, summaries)?;
    OutputLayout::new(options(job, settings), dataset, summaries)
}

/// See [`OutputLayout::live`].
pub fn live_layout<'a>(job: &JobSpec, dataset: &'a Dataset, has_bom: bool) -> OutputLayout<'a> {
    OutputLayout::live(options(job, Strategy::PrintKeys.settings(job)), dataset, has_bom)
}

fn options(job: &JobSpec, settings: PlanSettings) -> PrintOptions {
    PrintOptions {
        with_count: job.columns.count,
        locate: job.columns.location,
        marks: job.kind() == Kind::Mark,
        mirrors: job.is_mirror(),
        is_count: job.kind() == Kind::Count,
        prints_keys: job.prints_keys(),
        carries_records: settings.strategy == Strategy::CarryRecords,
        carries_lines: settings.carries_lines,
        has_audit: job.has_audit(),
        has_removed: job.has_removed(),
        format: job.output_format,
        removed_format: job.removed_format,
    }
}

/// Fails if an input starts with the same cells as another file, and the answer depends on whether those are a header.
fn check_possible_headers(
    job: &JobSpec,
    dataset: &Dataset,
    summaries: &[SplitSummary],
) -> Result<()> {
    let mut first_inputs = HashMap::new();
    for (split, summary) in summaries.iter().enumerate() {
        let Some(row) = summary.csv.as_ref().and_then(|layout| layout.possible_header) else {
            continue;
        };
        let matters = match dataset.role(split) {
            Role::Counted => !job.prints_shared_row_like_header(),
            Role::Exclude => true,
            // The list lets the row through, as if it were a header.
            Role::Intersect => {
                job.kind() == Kind::Count
                    || job.columns.count
                    || job.columns.location
                    || job.is_check()
                    || job.filter.min_count > 1
            }
        };
        // As headers, cells in another order or letter case would make one table of the files.
        let is_unclear = |(_, cells): &&(usize, u32)| matters || *cells != row.cells;
        if let Some(&(first, _)) = first_inputs.get(&row.names).filter(is_unclear) {
            let problem = format!(
                "it starts with the same cells as {}, and the answer depends on whether those are a header; add --csv if they are, or --no-header if not",
                dataset.input(first).title()
            );
            return Err(Error::data(dataset.input(split).title(), problem));
        }
        if dataset.role(split) == Role::Counted {
            first_inputs.entry(row.names).or_insert((split, row.cells));
        }
    }
    Ok(())
}
