//! A map task: scans its splits, and writes a slice of their entries for each reduce task.

use dupmill_common::entries::PartitionChecksum;
use dupmill_common::error::Result;
use dupmill_common::stored::is_default;
use dupmill_dataflow::Exit;
use dupmill_formats::context::IoNeeds;
use dupmill_formats::input::{ScanStats, SplitSummary};
use dupmill_operators::contain::Findings;
use dupmill_operators::scan::{Scan, Scanned};
use serde::{Deserialize, Serialize};

use super::plan::StagedPlan;
use super::records::Done;
use super::shuffle::ShuffleFile;
use super::stage::Stage;
use super::task::{Task, TaskSetting};

/// What a map task leaves.
#[derive(Serialize, Deserialize)]
pub struct Mapped {
    pub file: ShuffleFile,
    /// The scanned side, of all partitions together.
    #[serde(rename = "books")]
    pub checksum: PartitionChecksum,
    #[serde(rename = "figures")]
    pub stats: ScanStats,
    #[serde(rename = "facts")]
    summaries: Vec<SplitSummary>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub found_items: Findings,
}

/// Runs the task.
pub fn run(task: &mut Task) -> Result<Mapped> {
    let TaskSetting { plan, resources, .. } = task.setting;
    let (dataset, job, splits) = (&plan.dataset, &plan.definition.job, plan.map_splits(task.index));
    let pattern = job.rules.key.compile(resources.memory_bytes)?;
    let needs =
        IoNeeds { uploads: task.needs().uploads, ..job.rules.needs(&dataset.files, pattern) };
    let context = &*task.context(needs, 0, 0)?;
    let check_inputs = || {
        splits
            .clone()
            .try_for_each(|split| dataset.input(split).check_unchanged(&context.io.storage))
    };
    let mut scan = Scan::new(dataset, context, job, plan.strategy(), splits.clone(), plan.hash);
    let readers = plan.tasks(Stage::REDUCE);
    scan.partitions = readers * (scan.partitions / readers).max(1);
    let store =
        &*scan.plan().stages[0].input.new_store(&context.workspace, scan.partitions, Exit::Unload);
    check_inputs()?;
    dataset.find_table(&context.io)?;
    let Scanned { checksum, stats, summaries, findings: found_items } =
        scan.run(None, &|batch| store.append(batch))?;
    check_inputs()?;

    task.effort.read_bytes = dataset.stored_bytes(splits).unwrap_or(0);
    let file = ShuffleFile::write(store, Some(&checksum), readers, task, "run", context)?;
    Ok(Mapped { file, checksum: checksum.into_iter().sum(), stats, summaries, found_items })
}

/// What all map tasks together found: the job's figures, and the summary of every split.
pub fn findings(plan: &StagedPlan, maps: &mut [Done<Mapped>]) -> (ScanStats, Vec<SplitSummary>) {
    let (mut stats, mut summaries) = (ScanStats::new(&plan.dataset), Vec::new());
    for Done { result, .. } in maps {
        stats.absorb(&result.stats);
        summaries.append(&mut result.summaries);
    }
    (stats, summaries)
}
