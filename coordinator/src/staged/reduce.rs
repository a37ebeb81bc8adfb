//! A task of one of the plan's stages. Its exchange is the job directory: it reads slices, and writes slices for later stages.

use std::collections::BTreeMap;
use std::sync::Mutex;

use dupmill_common::entries::{KeyStats, Order, PartitionChecksum};
use dupmill_common::error::Result;
use dupmill_common::threads::{lock, on_this_thread};
use dupmill_dataflow::{Exit, Inbox};
use dupmill_operators::order::Sorter;
use dupmill_operators::outputs::StageOutputs;
use dupmill_operators::plan::Plan;
use dupmill_operators::print::Collector;
use dupmill_operators::strategy::Strategy;
use serde::{Deserialize, Serialize};

use super::map::{self, Mapped};
use super::ranges::WriteRanges;
use super::shuffle::{ShuffleFile, Slices};
use super::stage::Stage;
use super::task::{Task, TaskSetting};
use crate::report::Gathered;

/// What such a task leaves.
#[derive(Default, Serialize, Deserialize)]
pub struct Reduced {
    /// The entries to print. A task of the stage that prints has either these or `dropped`.
    #[serde(rename = "file", skip_serializing_if = "Option::is_none")]
    printed: Option<ShuffleFile>,
    /// The positions to drop. They have a name of their own, so that no task can take them for positions to print.
    #[serde(skip_serializing_if = "Option::is_none")]
    dropped: Option<ShuffleFile>,
    /// The positions of the entries to print, and any verdicts, if the dropped records need them apart.
    pub positions: Option<ShuffleFile>,
    /// Its entries for later stages of the plan.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    messages: BTreeMap<Stage, ShuffleFile>,
    /// The checksum of all entries that it read.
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
    /// Its selected entries, if they are what `strategy` returns.
    pub fn selected(&self, strategy: Strategy) -> Option<&ShuffleFile> {
        if strategy == Strategy::DropPositions {
            self.dropped.as_ref()
        } else {
            self.printed.as_ref()
        }
    }
}

/// Runs the task.
pub fn run(task: &mut Task) -> Result<Reduced> {
    let staged = task.setting.plan;
    let (job, settings, plan) = (&staged.definition.job, staged.settings(), &staged.dataflow());
    let number = plan.stages.iter().position(|stage| stage.name == task.stage.name());
    let number = number.ok_or_else(|| task.unfit_records())?;
    let (stage, senders) = (&plan.stages[number], sent_files(task, plan, number)?);
    let all_files = senders.iter().flat_map(|(_, files)| files);
    let block_bytes = all_files.clone().map(|file| file.block_bytes).max().unwrap_or(0);
    let context = &*task.context(task.needs_to_shuffle(), 3 * all_files.count(), block_bytes)?;
    let mut slices = Slices::default();
    for (sender, files) in &senders {
        slices.add(&Vec::from_iter(files), (*sender, task.index), task, context)?;
    }

    let (workspace, partitions) =
        (&context.workspace, context.layout().partitions(Some(slices.unpacked_bytes)));
    let store = stage.input.new_store(workspace, partitions, Exit::Drain);
    let new_store = |later: usize| {
        let reader = &plan.stages[later];
        let tasks = staged.tasks(Stage::Planned(reader.name));
        let partitions = tasks * (partitions / tasks).max(1);
        (later, reader.input.new_store(workspace, partitions, Exit::Unload))
    };
    let ranges = WriteRanges::new(task);
    let sorter = |order: Order| match job.top() {
        Some(_) => Sorter::new(workspace, order, partitions),
        None => ranges.sorter(workspace, order, partitions),
    };
    let collector = stage.prints().then(|| {
        Collector::new(job, settings, job.columns.count, &staged.dataset, workspace, sorter)
    });
    let (stores, notes) = (stage.later_stages().map(new_store).collect(), &Mutex::default());
    let outputs =
        StageOutputs { workspace, stores, collector: collector.as_ref(), main_output: None, notes };
    let checksums = slices.load_by_hash(&store, task, context)?;
    let inbox = Inbox::whole(store, Some(checksums));
    let key_stats = outputs.run_here(stage, inbox, &*context.io.observer)?;

    let printed_by_bar = collector.iter().flat_map(Collector::printed_by_bar).collect();
    let gathered = Some(Gathered { printed_by_bar, notes: std::mem::take(&mut lock(notes)) });
    let gathered = gathered.filter(|gathered| *gathered != Gathered::default());
    let mut reduced =
        Reduced { checksum: slices.checksum, key_stats, gathered, ..Reduced::default() };
    for (later, store) in outputs.stores {
        let reader = Stage::Planned(plan.stages[later].name);
        let file =
            ShuffleFile::write(&store, None, staged.tasks(reader), task, reader.name(), context)?;
        reduced.messages.insert(reader, file);
    }
    let Some(Collector { ordered: Some(mut selected), positions, .. }) = collector else {
        return Ok(reduced);
    };
    if let Some(top) = job.top() {
        let first = ranges.sorter(workspace, selected.order, partitions);
        on_this_thread(&workspace.cancellation, |thread| {
            let mut input = first.input();
            selected.drain_top(top, thread, &mut |entry| input.push(entry))?;
            input.finish()
        })?;
        selected = first;
    }
    let readers = staged.tasks(Stage::Write);
    let mut write = |sorter: &Sorter, extension| {
        ShuffleFile::write(&sorter.store, None, readers, task, extension, context)
    };
    let is_dropped = settings.strategy == Strategy::DropPositions;
    *if is_dropped { &mut reduced.dropped } else { &mut reduced.printed } =
        Some(write(&selected, "run")?);
    reduced.positions = positions.map(|sorter| write(&sorter, "positions")).transpose()?;
    Ok(Reduced { bounds: ranges.checksum(), ..reduced })
}

/// Each stage that sends entries to the stage of `plan` with this `number`, with a file for each of its tasks.
fn sent_files(
    task: &mut Task,
    plan: &Plan,
    number: usize,
) -> Result<Vec<(Stage, Vec<ShuffleFile>)>> {
    if number == 0 {
        let (TaskSetting { directory, plan, .. }, mut maps) =
            (task.setting, task.done::<Mapped>(Stage::Map)?);
        map::findings(plan, &mut maps).0.check(&plan.dataset, &directory.storage)?;
        return Ok(vec![(Stage::Map, maps.into_iter().map(|map| map.result.file).collect())]);
    }
    let mut senders = Vec::new();
    for sender in
        plan.stages.iter().filter(|stage| stage.later_stages().any(|later| later == number))
    {
        let done = task.done::<Reduced>(Stage::Planned(sender.name))?.into_iter();
        let files: Option<Vec<_>> =
            done.map(|mut it| it.result.messages.remove(&task.stage)).collect();
        senders.push((Stage::Planned(sender.name), files.ok_or_else(|| task.unfit_records())?));
    }
    Ok(senders)
}
