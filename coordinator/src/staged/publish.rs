//! The last task: checks the checksum, makes the outputs visible, records completion, and cleans up.
//!
//! Every step before the record can be done again, so it too may be killed or run twice at once.

use std::sync::Mutex;

use dupmill_common::entries::{KeyStats, PartitionChecksum};
use dupmill_common::error::Result;
use dupmill_common::memory::peak_memory_bytes;
use dupmill_common::observer::Observer;
use dupmill_common::threads::lock;
use dupmill_formats::context::IoNeeds;
use dupmill_formats::output::{Destination, Output};
use dupmill_formats::print::Printed;

use super::cost::StageCost;
use super::directory::{Completion, Directory, versions_checksum};
use super::map::{self, Mapped};
use super::part::gather;
use super::plan::{StagedPlan, now};
use super::records::Done;
use super::reduce::Reduced;
use super::stage::Stage;
use super::task::{Task, TaskSetting};
use super::write::Written;
use crate::report::{Gathered, Report};

/// In the work folder: where the report is to go, if the command that planned the job does not wait for it.
const REPORT_DESTINATION: &str = "report-destination.json";

/// Has the publish task write the report to `file`, in whichever process it runs. Without a
/// `file`, it withdraws what an earlier command asked for.
pub fn ask_for_report(
    directory: &Directory,
    plan: &StagedPlan,
    file: Option<&Destination>,
) -> Result<()> {
    let work = directory.work(plan);
    let request = work.join(REPORT_DESTINATION);
    match file.filter(|file| file.device().is_none()) {
        Some(file) => directory.write(&request, &file.clone().resolved()),
        None if directory.storage.stamp(&request)?.is_none() => Ok(()),
        None => directory.storage.remove(&work, &[REPORT_DESTINATION]),
    }
}

/// Makes a warning of a failure that comes when the output is in place, since status 2 would say that it is not.
pub fn after_publishing(result: Result<()>, observer: &dyn Observer) {
    if let Err(error) = result {
        observer.warn(&format!(
            "the output is complete, but a later step failed: {error}; run the same command again to finish"
        ));
    }
}

/// Runs the task, which also takes and writes `report_file`. Returns the job's completion if it was this attempt that published.
pub fn run(task: &mut Task, report_file: &mut Option<Output>) -> Result<Option<Completion>> {
    let TaskSetting { directory, plan, observer, .. } = task.setting;
    let (definition, dataset, publication) =
        (&plan.definition, &plan.dataset, plan.definition.publication());
    let writes = task.done::<Written>(Stage::Write)?;
    let reducing = plan.reducing_stages().map(|stage| task.done::<Reduced>(stage));
    let mut reducing = reducing.collect::<Result<Vec<_>>>()?;
    let mut maps = task.done::<Mapped>(Stage::Map)?;
    let mut needs = IoNeeds { uploads: 0, ..task.needs_to_shuffle() };
    for output in publication.record_outputs() {
        needs.uploads += usize::from(output.location().is_remote());
        needs.listed_bytes += output.listed_bytes(dataset.files.counted());
    }
    let mirrored = if definition.job.is_mirror() { dataset.files.inputs.len() } else { 0 };
    let context = &task
        .context(needs, maps.len() + (1 + reducing.len()) * writes.len() + 3 * mirrored, 0)?
        .io;

    let mut bounds = writes.iter().filter_map(|write| write.result.bounds);
    if bounds.next().is_some_and(|first| bounds.any(|other| other != first)) {
        return Err(task.unfit_records());
    }
    let scanned: PartitionChecksum = maps.iter().map(|map| map.result.checksum).sum();
    scanned.balance(reducing[0].iter().map(|reduce| reduce.result.checksum).sum(), "the job")?;
    let (mut key_stats, mut gathered) = (KeyStats::default(), Gathered::default());
    for Done { result, .. } in reducing.iter_mut().flatten() {
        key_stats += std::mem::take(&mut result.key_stats);
        gathered.absorb(result.gathered.take().unwrap_or_default());
    }
    let printed = writes.iter().map(|write| &write.result);
    let printed: Printed =
        printed.map(|it| Printed { records: it.printed, notes: it.verdicts, cuts: it.cuts }).sum();
    let (stats, summaries) = map::findings(plan, &mut maps);
    plan.settings().check_printed(&definition.job, stats.groups[0].records, &key_stats, printed)?;
    let warnings = Mutex::new(Vec::new());
    let warn = |warning: &str| lock(&warnings).push(warning.to_owned());
    stats.warn(&summaries, dataset, &context.storage, &warn);
    for map in &mut maps {
        gathered.notes.findings.absorb(std::mem::take(&mut map.result.found_items));
    }
    gathered.notes.findings.warn(&warn);

    let mut side = Vec::new();
    let removed = Vec::from_iter(writes.iter().flat_map(|write| &write.result.removed));
    let audit = Vec::from_iter(writes.iter().flat_map(|write| &write.result.audit));
    for (file, parts) in [(&definition.removed, removed), (&definition.audit, audit)] {
        if let Some(file) = file {
            side.push(gather(task, file, parts.into_iter(), context)?);
        }
    }
    let main =
        gather(task, &definition.output, writes.iter().map(|write| &write.result.kept), context)?;

    let mut report =
        Report::new(&definition.job, dataset, &summaries, &stats, (key_stats, gathered), printed);
    if plan.has_first_reading_rules() {
        // The tasks of that release did not count reasons.
        report.dropped.clear();
    }
    let costs = maps
        .iter()
        .map(cost)
        .chain(reducing.iter().flatten().map(cost))
        .chain(writes.iter().map(cost));
    for (spilled_bytes, peak_bytes) in costs.chain([(0, peak_memory_bytes(std::process::id()))]) {
        report.spilled_bytes += spilled_bytes;
        report.peak_memory_bytes = report.peak_memory_bytes.max(peak_bytes);
    }
    report.seconds = (now() - plan.planned_at).max(0.0);
    let asked_for: Option<Destination> = directory.read(&task.work().join(REPORT_DESTINATION))?;
    for file in asked_for
        .map(|file| Output::side(&file, context))
        .transpose()?
        .into_iter()
        .chain(report_file.take())
    {
        side.push(report.write(file, &definition.job)?);
    }

    let mut published = None;
    directory.while_open(plan, || {
        publication.commit(side, main, context)?;
        let warnings = std::mem::take(&mut *lock(&warnings));
        let completion = published.insert(Completion {
            id: plan.id.clone(),
            page: report.page.clone(),
            report,
            warnings,
            output_bytes: Vec::new(),
            output_versions: None,
            costs: std::iter::once(stage_cost(&maps))
                .chain(reducing.iter().map(|tasks| stage_cost(tasks)))
                .chain([stage_cost(&writes), StageCost::of([Some(task.final_effort())])])
                .collect(),
        });
        let recorded =
            publication.stamps(writes.len(), &dataset.files, &context.storage).and_then(|stamps| {
                completion.output_bytes =
                    stamps.iter().map(|file| Some(file.as_ref()?.bytes)).collect();
                completion.output_versions = Some(versions_checksum(&stamps));
                directory.complete(plan, completion)
            });
        after_publishing(recorded, &**observer);
        Ok(())
    })?;
    Ok(published)
}

fn cost<T>(done: &Done<T>) -> (u64, u64) {
    (done.spilled_bytes, done.peak_memory_bytes)
}

fn stage_cost<T>(tasks: &[Done<T>]) -> Option<StageCost> {
    StageCost::of(tasks.iter().map(|done| done.effort))
}
