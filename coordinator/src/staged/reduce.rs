//! A reduce task: counts its slices of all map files, selects, and writes a slice for each write task.

use dupmill_common::entries::{
    Batcher, Books, KeyHasher, KeyStats, LANE_BYTES, Order, partition_of,
};
use dupmill_common::error::{Error, Result};
use dupmill_common::threads::on_this_thread;
use dupmill_worker::{CountingStore, Exit};
use serde::{Deserialize, Serialize};

use super::map::{self, Mapped};
use super::ranges::WriteRanges;
use super::shuffle::{ShuffleFile, Slices};
use super::stage::Stage;
use super::task::{Task, TaskSetting};
use crate::context::Context;
use crate::local::select_from;
use crate::order::Sorter;
use crate::plan::Listed;
use crate::print::Collector;

/// What a reduce task leaves.
#[derive(Serialize, Deserialize)]
pub struct Reduced {
    /// The entries to print. Of this and `dropped`, the plan gives it exactly one.
    #[serde(rename = "file", skip_serializing_if = "Option::is_none")]
    printed: Option<ShuffleFile>,
    /// The positions to drop. They have a name of their own, so that no task can take them for those to print.
    #[serde(skip_serializing_if = "Option::is_none")]
    dropped: Option<ShuffleFile>,
    /// The positions of the entries to print, and any verdicts, if the dropped records need them apart.
    pub positions: Option<ShuffleFile>,
    /// The counted side, of all its partitions together.
    pub books: Books,
    #[serde(rename = "tally")]
    pub key_stats: KeyStats,
    /// The checksum of the bounds between write tasks, if it had to agree on any.
    pub bounds: Option<u32>,
}

impl Reduced {
    /// Its selected entries, if they stand for what is `listed`.
    pub fn selected(&self, listed: Listed) -> Option<&ShuffleFile> {
        if listed == Listed::Dropped { self.dropped.as_ref() } else { self.printed.as_ref() }
    }
}

/// Runs the task.
pub fn run(task: &mut Task) -> Result<Reduced> {
    let TaskSetting { directory, schedule, .. } = task.setting;
    let (question, steps) = (&schedule.definition.question, schedule.steps());
    let mut maps = task.done::<Mapped>(Stage::Map)?;
    let block_bytes = maps.iter().map(|map| map.result.file.block_bytes).max().unwrap_or(0);
    let context = &*task.context(task.needs_to_shuffle(), 3 * maps.len(), block_bytes)?;
    map::findings(schedule, &mut maps).0.check(&schedule.dataset, &directory.storage)?;
    let files: Vec<_> = maps.iter().map(|map| &map.result.file).collect();
    let slices = Slices::find(&files, (Stage::Map, task.index), task, context)?;

    let workspace = &context.workspace;
    let partitions = context.layout().partitions(Some(slices.unpacked_bytes));
    let hasher = KeyHasher::new(schedule.hash);
    let store = CountingStore::new(workspace, hasher, steps.selection, partitions, Exit::Drain);
    let books = load(&slices, &store, task, context)?;

    let ranges = WriteRanges::new(task);
    let sorter = |order: Order| match question.top {
        Some(_) => Sorter::new(workspace, order, partitions),
        None => ranges.sorter(workspace, order, partitions),
    };
    let collector = Collector::new(question, steps, question.with_count, workspace, sorter);
    let key_stats = select_from(&store, &books, steps, context, || collector.input(None))?;
    let mut selected = collector.ordered.expect("a staged job has an order");
    if let Some(top) = question.top {
        let first = ranges.sorter(workspace, selected.order, partitions);
        let mut input = first.input();
        on_this_thread(&workspace.cancellation, |thread| {
            selected.drain_top(top, thread, |entry| input.push(entry))
        })?;
        input.finish()?;
        selected = first;
    }

    let mut write = |sorter: &Sorter, extension| {
        let readers = schedule.tasks(Stage::Write);
        ShuffleFile::write(&sorter.store, None, readers, task, extension, context)
    };
    let file = Some(write(&selected, "run")?);
    let (printed, dropped) =
        if steps.listed == Listed::Dropped { (None, file) } else { (file, None) };
    let positions = collector.positions.map(|sorter| write(&sorter, "positions")).transpose()?;
    let (books, bounds) = (slices.books, ranges.checksum());
    Ok(Reduced { printed, dropped, positions, books, key_stats, bounds })
}

/// Puts the entries of `slices` in `store`, whose partitions cut the task's range of hashes. Returns their books.
fn load(
    slices: &Slices,
    store: &CountingStore,
    task: &Task,
    context: &Context,
) -> Result<Vec<Books>> {
    let (schedule, partitions) = (task.setting.schedule, store.partitions());
    let hasher = KeyHasher::new(schedule.hash);
    let (first, all) = (task.index * partitions, schedule.tasks(Stage::Reduce) * partitions);
    let whose = || format!("the slices of reduce task {}", task.index);
    let parts = slices.read(context, |reader| {
        let lanes_bytes = context.layout().share_bytes.min(partitions * LANE_BYTES);
        let mut batcher = Batcher::new(store, partitions, lanes_bytes);
        let mut books = vec![Books::default(); partitions];
        while reader.read_slice(
            #[inline(always)]
            |entry| {
                let hash = hasher.hash(entry.key);
                let partition = partition_of(hash, all).wrapping_sub(first);
                let Some(books) = books.get_mut(partition) else {
                    return Err(Error::Books(whose()));
                };
                books.enter(hash, entry.count);
                batcher.push(partition, entry)
            },
        )? {}
        batcher.flush().map(|()| books)
    })?;
    let books: Vec<Books> =
        (0..partitions).map(|partition| parts.iter().map(|part| part[partition]).sum()).collect();
    slices.books.balance(books.iter().copied().sum(), whose())?;
    Ok(books)
}
