//! A reduce task: merges its partitions from all map runs, selects, and publishes a run for each write task.

use dupmill_common::books::Books;
use dupmill_common::entry::Entry;
use dupmill_common::error::Result;
use dupmill_common::hash::KeyHasher;
use dupmill_common::order::Order;
use dupmill_common::selection::Tally;
use dupmill_common::threads::in_parallel;
use dupmill_worker::Reducer;
use serde::{Deserialize, Serialize};

use super::map::{self, Mapped};
use super::plan::{PARTITIONS_PER_TASK, Stage};
use super::run_file::{Contents, RunFile};
use super::task::{Runner, Task};
use crate::context::{Context, Needs};
use crate::output::{Bounds, Collector, Sorter};

const BOUNDS: &str = "bounds.json";
/// Keys that agree this far go to one write task.
const BOUND_KEY_BYTES: usize = 256;

/// What a reduce task leaves.
#[derive(Serialize, Deserialize)]
pub struct Reduced {
    /// The selected entries, in output order.
    pub file: RunFile,
    /// Their positions, if `--removed` needs them apart.
    pub positions: Option<RunFile>,
    /// The counted side, of all its partitions together.
    pub books: Books,
    pub tally: Tally,
}

/// Runs the task.
pub fn run(task: &mut Task) -> Result<Reduced> {
    let Runner { directory, plan, .. } = task.runner;
    let (spec, work) = (&plan.question.spec, task.work());
    let mut maps = task.done::<Mapped>(Stage::Map)?;
    let block_bytes = maps.iter().map(|map| map.result.file.block_bytes).max().unwrap_or(0);
    let context = &*task.context(Needs { listed: 3 * maps.len(), ..task.needs() }, block_bytes)?;
    map::findings(plan, &mut maps).0.check(&plan.corpus, &context.storage)?;
    let own = task.index * PARTITIONS_PER_TASK..(task.index + 1) * PARTITIONS_PER_TASK;
    let slices = directory.fetch_each(maps.len(), |map| {
        maps[map].result.file.runs(own.clone(), &work, &context.storage)
    })?;

    let stored_bytes = slices.iter().flatten().map(|(run, _)| run.extent.bytes).sum();
    let collector =
        Collector::new(spec, &context.workspace, context.plan().partitions(Some(stored_bytes)));
    let order = Order::Hash(KeyHasher::new(plan.hash));
    let tallies = in_parallel(context.plan().threads, |crew| {
        let (mut funnel, mut tally) = (collector.funnel(None), Tally::default());
        while let Some(partition) = crew.next(PARTITIONS_PER_TASK)? {
            let (runs, written): (Vec<_>, Vec<Books>) =
                slices.iter().map(|slice| slice[partition].clone()).unzip();
            let mut reducer = Reducer::new(spec.selection());
            context.workspace.merge(&order, runs, |hash, entry| {
                reducer.take(hash, entry, &mut |entry| funnel.push(entry))
            })?;
            written
                .into_iter()
                .sum::<Books>()
                .balance(reducer.books, format_args!("partition {}", own.start + partition))?;
            funnel.end_partition()?;
            tally += reducer.tally;
        }
        funnel.finish().map(|()| tally)
    })?;

    let ordered = collector.ordered.as_ref().expect("a staged job has an order");
    Ok(Reduced {
        file: publish(task, ordered, "run", context)?,
        positions: collector
            .positions
            .as_ref()
            .map(|sorter| publish(task, sorter, "positions", context))
            .transpose()?,
        books: slices.iter().flatten().map(|(_, books)| *books).sum(),
        tally: tallies.into_iter().sum(),
    })
}

fn publish(
    task: &mut Task,
    sorter: &Sorter,
    extension: &str,
    context: &Context,
) -> Result<RunFile> {
    let Sorter { order, store, .. } = sorter;
    let bounds = bounds(task, sorter)?;
    let run_of = |rank, entry: &Entry, guess| bounds.range_of(order, rank, entry, guess);
    let contents = Contents { store, order, runs: task.runner.plan.tasks(Stage::Write), run_of };
    Ok(RunFile::write(contents, &task.work(), task.name_file(extension), context)?.0)
}

/// Where one write task's range ends and the next begins. Every reduce task must use the same.
fn bounds(task: &Task, sorter: &Sorter) -> Result<Bounds> {
    let Runner { directory, plan, .. } = task.runner;
    let ranges = plan.tasks(Stage::Write);
    if let Order::Position = sorter.order {
        let first_splits =
            (1..ranges).filter_map(|range| plan.corpus.splits.get(plan.write_splits(range).start));
        return Ok(Bounds::new(
            &sorter.order,
            first_splits.map(|split| Entry::new(&[], split.base + split.start)),
        ));
    }
    // Only one task can know which keys are the top ones. A task without entries needs no bounds.
    let Some(own) = sorter.bounds().filter(|_| plan.question.spec.top.is_none()) else {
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
