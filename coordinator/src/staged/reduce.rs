//! A reduce task: merges its partitions from all map runs, selects, and publishes a run for each write task.

use dupmill_common::entries::{Books, Entry, KeyHasher, KeyStats, Order};
use dupmill_common::error::Result;
use dupmill_worker::Reducer;
use serde::{Deserialize, Serialize};

use super::map::{self, Mapped};
use super::run_file::RunFile;
use super::schedule::PARTITIONS_PER_TASK;
use super::stage::Stage;
use super::task::{Task, TaskSetting};
use crate::context::Context;
use crate::order::{Bounds, Sorter};
use crate::plan::Listed;
use crate::print::Collector;

const BOUNDS: &str = "bounds.json";
/// Keys that agree this far go to one write task.
const BOUND_KEY_BYTES: usize = 256;

/// What a reduce task leaves.
#[derive(Serialize, Deserialize)]
pub struct Reduced {
    /// The entries to print, in output order. Of this and `dropped`, the plan gives it exactly one.
    #[serde(rename = "file", skip_serializing_if = "Option::is_none")]
    printed: Option<RunFile>,
    /// The positions to drop. They have a name of their own, so that no task can take them for those to print.
    #[serde(skip_serializing_if = "Option::is_none")]
    dropped: Option<RunFile>,
    /// The positions of the entries to print, if `--removed` needs them apart.
    pub positions: Option<RunFile>,
    /// The counted side, of all its partitions together.
    pub books: Books,
    #[serde(rename = "tally")]
    pub key_stats: KeyStats,
}

impl Reduced {
    /// Its selected entries, if they stand for what is `listed`.
    pub fn selected(&self, listed: Listed) -> Option<&RunFile> {
        if listed == Listed::Dropped { self.dropped.as_ref() } else { self.printed.as_ref() }
    }
}

/// Runs the task.
pub fn run(task: &mut Task) -> Result<Reduced> {
    let TaskSetting { directory, schedule, .. } = task.setting;
    let (question, steps, work) = (&schedule.definition.question, schedule.steps(), task.work());
    let mut maps = task.done::<Mapped>(Stage::Map)?;
    let block_bytes = maps.iter().map(|map| map.result.file.block_bytes).max().unwrap_or(0);
    let context = &*task.context(task.needs(), 3 * maps.len(), block_bytes)?;
    let (storage, workspace) = (&context.io.storage, &context.workspace);
    map::findings(schedule, &mut maps).0.check(&schedule.dataset, storage)?;
    let own = task.index * PARTITIONS_PER_TASK..(task.index + 1) * PARTITIONS_PER_TASK;
    let slices = directory
        .fetch_each(maps.len(), |map| maps[map].result.file.runs(own.clone(), &work, storage))?;

    let stored_bytes = slices.iter().flatten().map(|(run, _)| run.extent.bytes).sum();
    let ranges = context.layout().partitions(Some(stored_bytes));
    let collector = Collector::new(question, steps, question.with_count, workspace, ranges);
    let order = Order::Hash(KeyHasher::new(schedule.hash), steps.selection.losers());
    let key_stats = workspace.in_parallel(|thread| {
        let (mut input, mut key_stats) = (collector.input(None), KeyStats::default());
        while let Some(partition) = thread.next_item(PARTITIONS_PER_TASK)? {
            let (runs, written): (Vec<_>, Vec<Books>) =
                slices.iter().map(|slice| slice[partition].clone()).unzip();
            let (mut reducer, turn) = (Reducer::new(steps.selection), thread.turn());
            workspace.merge(&order, runs, &turn, |hash, entry| {
                reducer.take(hash, entry, &mut |entry| input.push(entry, &turn))
            })?;
            let (books, more_stats) = reducer.finish()?;
            written
                .into_iter()
                .sum::<Books>()
                .balance(books, format_args!("partition {}", own.start + partition))?;
            input.end_partition(turn)?;
            key_stats += more_stats;
        }
        input.finish().map(|()| key_stats)
    })?;

    let selected = write_runs(
        task,
        collector.ordered.as_ref().expect("a staged job has an order"),
        "run",
        context,
    )?;
    let (printed, dropped) = if steps.listed == Listed::Dropped {
        (None, Some(selected))
    } else {
        (Some(selected), None)
    };
    Ok(Reduced {
        printed,
        dropped,
        positions: collector
            .positions
            .as_ref()
            .map(|sorter| write_runs(task, sorter, "positions", context))
            .transpose()?,
        books: slices.iter().flatten().map(|(_, books)| *books).sum(),
        key_stats: key_stats.into_iter().sum(),
    })
}

fn write_runs(
    task: &mut Task,
    sorter: &Sorter,
    extension: &str,
    context: &Context,
) -> Result<RunFile> {
    let (bounds, runs) = (bounds(task, sorter)?, task.setting.schedule.tasks(Stage::Write));
    let run_of = |rank, entry: &Entry, guess| bounds.range_of(&sorter.order, rank, entry, guess);
    Ok(RunFile::write(
        &sorter.store,
        runs,
        run_of,
        &task.work(),
        task.name_file(extension),
        context,
    )?
    .0)
}

/// Where one write task's range ends and the next begins. Every reduce task must use the same.
fn bounds(task: &Task, sorter: &Sorter) -> Result<Bounds> {
    let TaskSetting { directory, schedule, .. } = task.setting;
    let ranges = schedule.tasks(Stage::Write);
    if let Order::Position = sorter.order {
        let first_splits = (1..ranges)
            .filter_map(|range| schedule.dataset.splits.get(schedule.write_splits(range).start));
        return Ok(Bounds::new(
            &sorter.order,
            first_splits.map(|split| Entry::new(&[], split.base + split.start)),
        ));
    }
    // Only one task can know which keys are the top ones. A task without entries needs no bounds.
    let Some(own) = sorter.bounds().filter(|_| schedule.definition.question.top.is_none()) else {
        return Ok(Bounds::default());
    };
    // Each task's keys are a fair sample of all, so the first to get here decides.
    let (file, own) =
        (task.work().join(BOUNDS), own.coarser(&sorter.order, ranges, BOUND_KEY_BYTES));
    loop {
        if let Some(agreed) = directory.read(&file)? {
            return Ok(agreed);
        }
        directory.write_new(&file, &own)?;
    }
}
