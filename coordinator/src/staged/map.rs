//! A map task: scans and counts its splits, and publishes a run for each partition.

use dupmill_common::books::Books;
use dupmill_common::entry::Entry;
use dupmill_common::error::Result;
use dupmill_common::hash::{KeyHasher, partition_of};
use dupmill_common::order::Order;
use dupmill_worker::Store;
use serde::{Deserialize, Serialize};

use super::plan::{PARTITIONS_PER_TASK, Plan, Stage};
use super::run_file::{Contents, RunFile};
use super::task::{Done, Task};
use crate::context::Needs;
use crate::input::Facts;
use crate::scan::{Figures, Scan, Scanned};

/// What a map task leaves.
#[derive(Serialize, Deserialize)]
pub struct Mapped {
    pub file: RunFile,
    /// The scanned side, of all partitions together.
    pub books: Books,
    figures: Figures,
    facts: Vec<Facts>,
}

/// Runs the task.
pub fn run(task: &mut Task) -> Result<Mapped> {
    let plan = &task.runner.plan;
    let (corpus, splits) = (&plan.corpus, plan.map_splits(task.index));
    let context =
        &*task.context(Needs { downloads: corpus.found.is_remote(), ..task.needs() }, 0)?;
    let check_inputs = || {
        splits.clone().map(|split| corpus.input(split)).try_for_each(|input| {
            // Reads of an object are pinned to its version.
            let is_same = input.location.is_remote()
                || context.storage.stamp(&input.location)? == input.stamp;
            if is_same { Ok(()) } else { Err(input.changed()) }
        })
    };
    let (hasher, partitions) =
        (KeyHasher::new(plan.hash), context.plan().partitions(corpus.stored_bytes(splits.clone())));
    let order = &Order::Hash(hasher);
    let store = &*Store::new(&context.workspace, *order, partitions);
    let scan = Scan {
        corpus,
        context,
        spec: &plan.question.spec,
        splits: splits.clone(),
        hasher,
        partitions,
    };
    check_inputs()?;
    let Scanned { books, figures, facts } = scan.run(None, None, || store)?;
    check_inputs()?;

    let runs = plan.tasks(Stage::Reduce) * PARTITIONS_PER_TASK;
    let contents =
        Contents { store, order, runs, run_of: |hash, _: &Entry, _| partition_of(hash, runs) };
    let (file, counted) = RunFile::write(contents, &task.work(), task.name_file("run"), context)?;
    for (partition, (scanned, counted)) in books.iter().zip(counted).enumerate() {
        scanned
            .balance(counted, format_args!("partition {partition} of map task {}", task.index))?;
    }
    Ok(Mapped { file, books: books.into_iter().sum(), figures, facts })
}

/// What all map tasks together found: the job's figures, and the facts of every split.
pub fn findings(plan: &Plan, maps: &mut [Done<Mapped>]) -> (Figures, Vec<Facts>) {
    let (mut figures, mut facts) = (Figures::new(&plan.corpus), Vec::new());
    for Done { result, .. } in maps {
        figures.absorb(&result.figures);
        facts.append(&mut result.facts);
    }
    (figures, facts)
}
