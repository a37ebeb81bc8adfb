//! Takes over a job that was planned under the first reading rules.
//!
//! Those cut lz4 and other binary files into lines, and knew no CR line ends, repeated headers,
//! columns in another order, `NaN`, or paths that start with an index. Work is kept if none of that
//! touched it. Otherwise the job is planned afresh over the same files.

use dupmill_common::error::Result;
use dupmill_common::threads::on_this_thread;
use dupmill_records::context::{IoContext, IoNeeds};
use dupmill_records::input::{
    Block, Dataset, KeyReader, ReadMode, Reader, ScanStats, SplitSummary,
};

use super::map::Mapped;
use super::schedule::Schedule;
use super::stage::Stage;
use super::task::{Task, TaskSetting};

/// In the work folder: says that the finished tasks hold under today's rules.
const CHECKED: &str = "reading-checked";

/// The schedule to go on with in place of that of `setting`, if its tasks must be done again.
pub fn successor(setting: TaskSetting) -> Result<Option<Schedule>> {
    let TaskSetting { directory, schedule, observer, .. } = setting;
    let checked = directory.work(schedule).join(CHECKED);
    if !schedule.has_first_reading_rules()
        || !directory.is_open(schedule)?
        || directory.storage.stamp(&checked)?.is_some()
    {
        return Ok(None);
    }
    let fresh = schedule.renewed(&directory.storage)?;
    if fresh.dataset.splits == schedule.dataset.splits
        && finished_maps_hold(setting, &fresh.dataset)?
    {
        return directory.storage.write(&checked, &[]).map(|()| None);
    }
    if directory.adopt(&fresh, Some(schedule))? {
        observer.warn("an earlier dupmill planned this job, and misread one of its files, so its tasks are done again");
    }
    directory.schedule()
}

fn finished_maps_hold(setting: TaskSetting, dataset: &Dataset) -> Result<bool> {
    let TaskSetting { directory, schedule, .. } = setting;
    let needs = IoNeeds { downloads: dataset.files.is_remote(), ..IoNeeds::default() };
    let context = &Task::new(setting, Stage::Map, 0).context(needs, 1, 0)?.io;
    dataset.find_table(context)?;
    for task in 0..schedule.tasks(Stage::Map) {
        let Some(done) = directory.done_record::<Mapped>(schedule, Stage::Map, task)? else {
            continue;
        };
        let (Mapped { stats, summaries, .. }, splits) = (&done.result, schedule.map_splits(task));
        for split in splits.clone().filter(|&split| !dataset.splits[split].plain) {
            if dataset.read_start(split, context)?.was_misread_in_format_1() {
                return Ok(false);
            }
        }
        // The other differences can lie anywhere in a file.
        let (key, lacked_keys) =
            (&dataset.rules.key, stats.groups.iter().any(|group| group.missing > 0));
        if key.is_csv() || (key.is_json() && lacked_keys) {
            let (stats_now, summaries_now) = read_keys(dataset, splits, context)?;
            let counts = |stats: &ScanStats| {
                stats.groups.iter().map(|group| (group.records, group.missing)).collect::<Vec<_>>()
            };
            let is_alike = |(now, then): (&SplitSummary, &SplitSummary)| match (&now.csv, &then.csv)
            {
                (Some(now), Some(then)) => {
                    now.has_keys_and_header_of(then)
                        && !(now.converts_rows() && schedule.steps().carries_records)
                }
                _ => true,
            };
            if counts(&stats_now) != counts(stats)
                || !summaries_now.iter().zip(summaries).all(is_alike)
            {
                return Ok(false);
            }
        }
    }
    Ok(true)
}

/// Takes the key of every record of `splits`, only for what that shows.
fn read_keys(
    dataset: &Dataset,
    splits: std::ops::Range<usize>,
    context: &IoContext,
) -> Result<(ScanStats, Vec<SplitSummary>)> {
    let (reader, mut keys) = (
        Reader::new(dataset, context, splits, ReadMode::Sequential),
        KeyReader::new(dataset, context),
    );
    on_this_thread(&Default::default(), |thread| {
        let (mut blocks, mut block) = (reader.blocks(), Block::new(thread, Vec::new()));
        while blocks.refill(&mut block)? {
            let mut records = block.records(dataset);
            while let Some(spans) = records.next_window() {
                spans.iter().try_for_each(|&span| keys.take(&block, span).map(drop))?;
            }
        }
        Ok(())
    })?;
    Ok((keys.stats, reader.finish(&[])?))
}
