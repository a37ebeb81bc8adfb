//! A map task: scans its splits, and writes a slice of their entries for each reduce task.

use dupmill_common::entries::Books;
use dupmill_common::error::Result;
use dupmill_records::context::IoNeeds;
use dupmill_records::input::{ScanStats, SplitSummary};
use dupmill_worker::Exit;
use serde::{Deserialize, Serialize};

use super::records::Done;
use super::schedule::Schedule;
use super::shuffle::ShuffleFile;
use super::stage::Stage;
use super::task::{Task, TaskSetting};
use crate::scan::{Scan, Scanned};

/// What a map task leaves.
#[derive(Serialize, Deserialize)]
pub struct Mapped {
    pub file: ShuffleFile,
    /// The scanned side, of all partitions together.
    pub books: Books,
    #[serde(rename = "figures")]
    pub stats: ScanStats,
    #[serde(rename = "facts")]
    summaries: Vec<SplitSummary>,
}

/// Runs the task.
pub fn run(task: &mut Task) -> Result<Mapped> {
    let TaskSetting { schedule, resources, .. } = task.setting;
    let (dataset, question, splits) =
        (&schedule.dataset, &schedule.definition.question, schedule.map_splits(task.index));
    let pattern = question.rules.key.compile(resources.memory_bytes)?;
    let context = &*task.context(
        IoNeeds {
            downloads: dataset.files.is_remote(),
            pattern,
            footer_bytes: dataset.files.footer_bytes(),
            sorts_members: question.rules.sorts_members(),
            ..task.needs()
        },
        0,
        0,
    )?;
    let check_inputs = || {
        splits
            .clone()
            .try_for_each(|split| dataset.input(split).check_unchanged(&context.io.storage))
    };
    let mut scan =
        Scan::new(dataset, context, question, schedule.plan(), splits.clone(), schedule.hash);
    let readers = schedule.tasks(Stage::Reduce);
    scan.partitions = readers * (scan.partitions / readers).max(1);
    let store = &*scan.new_store(Exit::Unload);
    check_inputs()?;
    dataset.find_table(&context.io)?;
    let Scanned { books, stats, summaries } = scan.run(None, || store)?;
    check_inputs()?;

    task.effort.read_bytes = dataset.stored_bytes(splits).unwrap_or(0);
    let file = ShuffleFile::write(store, Some(&books), readers, task, "run", context)?;
    Ok(Mapped { file, books: books.into_iter().sum(), stats, summaries })
}

/// What all map tasks together found: the job's figures, and the summary of every split.
pub fn findings(schedule: &Schedule, maps: &mut [Done<Mapped>]) -> (ScanStats, Vec<SplitSummary>) {
    let (mut stats, mut summaries) = (ScanStats::new(&schedule.dataset), Vec::new());
    for Done { result, .. } in maps {
        stats.absorb(&result.stats);
        summaries.append(&mut result.summaries);
    }
    (stats, summaries)
}
