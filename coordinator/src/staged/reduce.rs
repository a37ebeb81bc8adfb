//! The tasks between map and write. Each fills a store from its slices, empties it, and writes slices for later stages.
//!
//! In an exact job that is the reduce task alone, which counts and selects. Under `--similar` it counts, and the last of the steps selects.

use std::collections::BTreeMap;

use dupmill_common::entries::{KeyHasher, KeyStats, Order, PartitionChecksum};
use dupmill_common::error::Result;
use dupmill_common::threads::on_this_thread;
use dupmill_dataflow::{CountingStore, Exit};
use dupmill_operators::context::Context;
use dupmill_operators::order::Sorter;
use dupmill_operators::print::Collector;
use dupmill_operators::similar::{Mail, Signer, Step};
use dupmill_operators::strategy::ResultKind;
use serde::{Deserialize, Serialize};

use super::map::{self, Mapped};
use super::ranges::WriteRanges;
use super::shuffle::{ShuffleFile, Slices};
use super::stage::Stage;
use super::task::{Task, TaskSetting};
use crate::local::select_from;
use crate::report::Gathered;

/// What such a task leaves.
#[derive(Default, Serialize, Deserialize)]
pub struct Reduced {
    /// The entries to print. Of this and `dropped`, the plan gives a task that selects exactly one.
    #[serde(rename = "file", skip_serializing_if = "Option::is_none")]
    printed: Option<ShuffleFile>,
    /// The positions to drop. They have a name of their own, so that no task can take them for those to print.
    #[serde(skip_serializing_if = "Option::is_none")]
    dropped: Option<ShuffleFile>,
    /// The positions of the entries to print, and any verdicts, if the dropped records need them apart.
    pub positions: Option<ShuffleFile>,
    /// Its messages for later steps.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    messages: BTreeMap<Step, ShuffleFile>,
    /// The counted side, of all its partitions together.
    #[serde(rename = "books")]
    pub checksum: PartitionChecksum,
    #[serde(rename = "tally")]
    pub key_stats: KeyStats,
    /// The checksum of the bounds between write tasks, if it had to agree on any.
    pub bounds: Option<u32>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub gathered: Option<Gathered>,
}

impl Reduced {
    /// Its selected entries, if they stand for what is `result_kind`.
    pub fn selected(&self, result_kind: ResultKind) -> Option<&ShuffleFile> {
        if result_kind == ResultKind::Dropped {
            self.dropped.as_ref()
        } else {
            self.printed.as_ref()
        }
    }
}

/// Runs a reduce task.
pub fn run(task: &mut Task) -> Result<Reduced> {
    let TaskSetting { directory, plan, .. } = task.setting;
    let (job, settings) = (&plan.definition.job, plan.settings());
    let mut maps = task.done::<Mapped>(Stage::Map)?;
    let block_bytes = maps.iter().map(|map| map.result.file.block_bytes).max().unwrap_or(0);
    let context = &*task.context(task.needs_to_shuffle(), 3 * maps.len(), block_bytes)?;
    map::findings(plan, &mut maps).0.check(&plan.dataset, &directory.storage)?;
    let files: Vec<_> = maps.iter().map(|map| &map.result.file).collect();
    let slices = Slices::find(&files, (Stage::Map, task.index), task, context)?;

    let partitions = context.layout().partitions(Some(slices.unpacked_bytes));
    let hasher = KeyHasher::new(plan.hash);
    let store =
        CountingStore::new(&context.workspace, hasher, settings.selection, partitions, Exit::Drain);
    let checksum = &slices.load_by_hash(&store, task, context)?;
    let reduced = match job.matching.has_own_stages() {
        false => select(task, context, partitions, |collector| {
            select_from(&store, checksum, settings, None, context, || collector.input(None))
        }),
        true => send(
            task,
            Mail::new(context, job, settings),
            partitions,
            Step::AFTER_COUNTING,
            |mail| {
                let key_stats =
                    select_from(&store, checksum, settings, None, context, || Signer::new(mail))?;
                Ok(Reduced { key_stats, ..Reduced::default() })
            },
        ),
    };
    Ok(Reduced { checksum: slices.checksum, ..reduced? })
}

/// Runs a task of a `step` after counting.
pub fn run_step(task: &mut Task, step: Step) -> Result<Reduced> {
    let plan = task.setting.plan;
    let (job, mut senders) = (&plan.definition.job, Vec::new());
    for stage in plan.stages().filter(|stage| stage.addressees().contains(&step)) {
        let done = task.done::<Reduced>(stage)?.into_iter();
        let files: Option<Vec<_>> = done.map(|mut it| it.result.messages.remove(&step)).collect();
        senders.push((stage, files.ok_or_else(|| task.unfit_records())?));
    }
    let all_files = senders.iter().flat_map(|(_, files)| files);
    let block_bytes = all_files.clone().map(|file| file.block_bytes).max().unwrap_or(0);
    let context = &*task.context(task.needs_to_shuffle(), 3 * all_files.count(), block_bytes)?;
    let mut slices = Slices::default();
    for (stage, files) in &senders {
        slices.append(Slices::find(&Vec::from_iter(files), (*stage, task.index), task, context)?);
    }

    let partitions = context.layout().partitions(Some(slices.unpacked_bytes));
    let mail = Mail::new(context, job, plan.settings());
    let inbox = mail.new_box(step, partitions, Exit::Drain);
    slices.load_by_hash(&inbox, task, context)?;
    if step == Step::Group {
        let run = |collector: &Collector| Ok(step.run(&inbox, &mail, || collector.input(None))?.0);
        return select(task, context, partitions, run);
    }
    send(task, mail, partitions, step.addressees(), |mail| {
        let (_, pairs) = step.run(&inbox, mail, || unreachable!("only the last step selects"))?;
        let has_pairs = job.html_report && step == Step::Decide;
        let gathered = has_pairs.then(|| Gathered { pairs, ..Gathered::default() });
        Ok(Reduced { gathered, ..Reduced::default() })
    })
}

/// Has `work` fill mailboxes of about so many `partitions`, and writes one for each of the `addressees`.
fn send(
    task: &mut Task,
    mut mail: Mail,
    partitions: usize,
    addressees: &[Step],
    work: impl FnOnce(&Mail) -> Result<Reduced>,
) -> Result<Reduced> {
    let plan = task.setting.plan;
    let readers = |step| plan.tasks(Stage::Similar(step));
    for &step in addressees {
        let partitions = readers(step) * (partitions / readers(step)).max(1);
        mail.boxes.insert(step, mail.new_box(step, partitions, Exit::Unload));
    }
    let mut reduced = work(&mail)?;
    for (&step, store) in &mail.boxes {
        let file = ShuffleFile::write(store, None, readers(step), task, step.name(), mail.context)?;
        reduced.messages.insert(step, file);
    }
    Ok(reduced)
}

/// Has `work` fill a collector of about so many `partitions`, and writes a slice for each write task.
fn select(
    task: &mut Task,
    context: &Context,
    partitions: usize,
    work: impl FnOnce(&Collector) -> Result<KeyStats>,
) -> Result<Reduced> {
    let (plan, workspace) = (task.setting.plan, &context.workspace);
    let (job, settings) = (&plan.definition.job, plan.settings());
    let ranges = WriteRanges::new(task);
    let sorter = |order: Order| match job.top() {
        Some(_) => Sorter::new(workspace, order, partitions),
        None => ranges.sorter(workspace, order, partitions),
    };
    let collector =
        Collector::new(job, settings, job.columns.count, &plan.dataset, workspace, sorter);
    let key_stats = work(&collector)?;
    let printed_by_bar = collector.printed_by_bar();
    let gathered = job.html_report.then(|| Gathered { printed_by_bar, ..Gathered::default() });
    let mut selected = collector.ordered.expect("a staged job has an order");
    if let Some(top) = job.top() {
        let first = ranges.sorter(workspace, selected.order, partitions);
        let mut input = first.input();
        on_this_thread(&workspace.cancellation, |thread| {
            selected.drain_top(top, thread, |entry| input.push(entry))
        })?;
        input.finish()?;
        selected = first;
    }

    let mut write = |sorter: &Sorter, extension| {
        let readers = plan.tasks(Stage::Write);
        ShuffleFile::write(&sorter.store, None, readers, task, extension, context)
    };
    let file = Some(write(&selected, "run")?);
    let (printed, dropped) =
        if settings.result_kind == ResultKind::Dropped { (None, file) } else { (file, None) };
    let positions = collector.positions.map(|sorter| write(&sorter, "positions")).transpose()?;
    let bounds = ranges.checksum();
    Ok(Reduced { printed, dropped, positions, key_stats, bounds, gathered, ..Reduced::default() })
}
