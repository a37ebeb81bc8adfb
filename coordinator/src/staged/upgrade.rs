//! Takes over a job that was planned under the first reading rules.
//!
//! The first rules cut lz4 and other binary files into lines, and knew no CR line ends, repeated headers,
//! columns in another order, `NaN`, or paths that start with an index. Work is kept if none of that
//! touched it. Otherwise the job is planned afresh over the same files.

use std::ops::Range;

use dupmill_common::error::Result;
use dupmill_formats::context::IoNeeds;
use dupmill_formats::input::{Dataset, ScanStats};
use dupmill_operators::context::Context;
use dupmill_operators::scan::{Scan, Scanned};
use dupmill_operators::strategy::Strategy;

use super::map::Mapped;
use super::plan::StagedPlan;
use super::records::{Done, Record};
use super::stage::Stage;
use super::task::{Task, TaskSetting};

/// In the work folder: says that the finished tasks hold under today's rules.
const CHECKED: &str = "reading-checked";

/// The plan to go on with in place of the plan in `setting`, if its tasks must be done again.
pub fn successor(setting: TaskSetting) -> Result<Option<StagedPlan>> {
    let TaskSetting { directory, plan, observer, .. } = setting;
    let checked = directory.work(plan).join(CHECKED);
    if !plan.has_first_reading_rules() || directory.storage.stamp(&checked)?.is_some() {
        return Ok(None);
    }
    let needs = IoNeeds { downloads: plan.dataset.files.is_remote(), ..IoNeeds::default() };
    let context = &Task::new(setting, Stage::Map, 0).context(needs, 1, 0)?;
    if plan.has_sound_splits(&directory.storage)? && finished_work_holds(setting, context)? {
        if directory.is_open(plan)? {
            directory.storage.write(&checked, &[])?;
        }
        return Ok(None);
    }
    if directory.adopt(&plan.renewed(&context.io)?, Some(plan))? {
        observer.warn("an earlier dupmill planned this job, and misread one of its files, so all of its tasks must be done again");
    }
    directory.plan()
}

fn finished_work_holds(setting: TaskSetting, context: &Context) -> Result<bool> {
    let TaskSetting { directory, plan, .. } = setting;
    // A copy, since what is found out about the table here must not stay with a plan that is replaced.
    let dataset = &plan.dataset.clone();
    dataset.find_table(&context.io)?;
    if let Some(completion) = directory.completion(plan)? {
        let counts = [(completion.report.lines, completion.report.missing)];
        return reads_alike(plan, dataset, 0..dataset.splits.len(), &counts, context);
    }
    for task in 0..plan.tasks(Stage::Map) {
        // A task whose record is damaged will be run again.
        if let [Record::Whole(body)] = &setting.records(Stage::Map).read(task..task + 1, 1)?[..]
            && let Ok(done) = serde_json::from_str::<Done<Mapped>>(body.get())
            && !reads_alike(
                plan,
                dataset,
                plan.map_splits(task),
                &counts(&done.result.stats),
                context,
            )?
        {
            return Ok(false);
        }
    }
    Ok(true)
}

/// Whether `splits` are read as they were when they gave the `earlier` counts, for some groups from the first on.
fn reads_alike(
    plan: &StagedPlan,
    dataset: &Dataset,
    splits: Range<usize>,
    earlier: &[(u64, u64)],
    context: &Context,
) -> Result<bool> {
    for split in splits.clone().filter(|&split| !dataset.splits[split].plain) {
        if dataset.read_start(split, &context.io)?.was_misread_in_format_1() {
            return Ok(false);
        }
    }
    // The other differences can lie anywhere in a file.
    let (key, lacked_keys) = (&dataset.rules.key, earlier.iter().any(|(_, missing)| *missing > 0));
    if !(key.is_csv() || (key.is_json() && lacked_keys)) {
        return Ok(true);
    }
    let scan =
        Scan::new(dataset, context, &plan.definition.job, plan.strategy(), splits, plan.hash);
    let Scanned { stats, summaries, .. } = scan.run(None, &|_| Ok(()))?;
    let differs = summaries.iter().filter_map(|summary| summary.csv.as_deref()).any(|layout| {
        layout.on_its_own().is_some()
            || layout.keeps_return()
            || (layout.converts_rows() && plan.strategy() == Strategy::CarryRecords)
    });
    Ok(!differs && counts(&stats).starts_with(earlier))
}

/// For each group of inputs, how many records it has, and how many have no key.
fn counts(stats: &ScanStats) -> Vec<(u64, u64)> {
    stats.groups.iter().map(|group| (group.records, group.missing)).collect()
}
