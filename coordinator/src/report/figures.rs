//! A finished job's figures.

use std::collections::BTreeMap;

use dupmill_common::entries::{KeyStats, Reason};
use dupmill_formats::input::{Dataset, ScanStats, SplitSummary};
use dupmill_formats::options::Missing;
use dupmill_formats::print::Printed;
use dupmill_operators::spec::JobSpec;
use serde::{Deserialize, Serialize};

use super::page::{Gathered, HtmlReport};

/// What a job read, found and used. `--report` writes it as JSON, or as HTML.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Report {
    /// False if the job was only planned, for an external engine. All figures are then zero.
    pub complete: bool,
    /// The records of the inputs, lists not included.
    pub lines: u64,
    /// The length of their text, after decoding. For Parquet, the length of its row groups as they are stored.
    pub bytes: u64,
    /// The different keys among them, or the different passages. A stream and `filter --contains` count no keys, so
    /// they leave this and `repeated` at zero.
    pub distinct: u64,
    /// The keys that occur more than once.
    pub repeated: u64,
    /// The records or keys in the output.
    pub printed: u64,
    /// The records that had no key.
    pub missing: u64,
    /// The records that are not printed, for each reason that `--audit` can give. Only `uniq`,
    /// `filter` and `strip` have these, and not with `--top`.
    #[serde(default)]
    pub dropped: BTreeMap<String, u64>,
    /// The records that `strip` has printed with cuts.
    #[serde(default)]
    pub changed: u64,
    /// The length of all cuts in the decoded text, those of dropped records included.
    #[serde(default)]
    pub bytes_cut: u64,
    /// Under `--contains`, one for each file of the lists.
    #[serde(default)]
    pub lists: Vec<ListReport>,
    /// How many keys occur once, twice, 3 to 4 times, 5 to 8 times, and so on.
    pub keys_by_count: Vec<u64>,
    /// What all processes wrote to their temp folders.
    pub spilled_bytes: u64,
    /// The peak resident memory of this process and the workers that it started, or of the largest task.
    pub peak_memory_bytes: u64,
    /// How long the job took.
    pub seconds: f64,
    /// One for each worker of a fleet.
    pub workers: Vec<WorkerReport>,
    /// What only the HTML report shows, if the job writes one.
    #[serde(skip)]
    pub(crate) page: Option<Box<HtmlReport>>,
}

/// What `--contains` has found of one file of a list.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct ListReport {
    /// Its name, as it was given.
    pub file: String,
    /// How many items it has.
    pub items: u64,
    /// How many of those some record contains.
    pub found: u64,
}

/// One worker's part in a job.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct WorkerReport {
    /// Its host and port.
    pub address: String,
    /// The records in the partitions that it finished.
    pub lines: u64,
    /// How much was sent to it.
    pub sent_bytes: u64,
    /// Whether it was unreachable, or was dropped.
    pub lost: bool,
}

impl Report {
    /// The figures that follow from the data alone.
    pub(crate) fn new(
        job: &JobSpec,
        dataset: &Dataset,
        summaries: &[SplitSummary],
        stats: &ScanStats,
        (key_stats, gathered): (KeyStats, Gathered),
        printed: Printed,
    ) -> Self {
        let lists = dataset.files.inputs[dataset.files.counted().len()..].iter();
        let lists = lists.zip(gathered.notes.findings.by_file()).map(|(list, (items, found))| {
            ListReport { file: list.name.to_string_lossy().into(), items, found }
        });
        let mut keys_by_count = key_stats.keys_by_count.to_vec();
        keys_by_count[0] = (keys_by_count[0] + stats.set_aside).saturating_sub(stats.keyless);
        keys_by_count
            .truncate(keys_by_count.iter().rposition(|&keys| keys > 0).map_or(0, |last| last + 1));
        Self {
            complete: true,
            lines: stats.groups[0].records,
            bytes: summaries[dataset.counted(0..summaries.len())]
                .iter()
                .map(|summary| summary.bytes)
                .sum(),
            distinct: keys_by_count.iter().sum(),
            repeated: keys_by_count.iter().skip(1).sum(),
            printed: printed.records,
            changed: printed.cuts.changed,
            bytes_cut: printed.cuts.bytes,
            lists: lists.collect(),
            missing: stats.groups[0].missing,
            dropped: dropped(job, stats, &key_stats, printed),
            keys_by_count,
            page: job.html_report.then(|| {
                HtmlReport::new(job, dataset, stats, key_stats.most_repeated, gathered).into()
            }),
            ..Self::default()
        }
    }
}

/// The records that were not `printed`, by the names of their reasons.
fn dropped(
    job: &JobSpec,
    stats: &ScanStats,
    key_stats: &KeyStats,
    printed: Printed,
) -> BTreeMap<String, u64> {
    let mut dropped = BTreeMap::new();
    if !job.counts_dropped() {
        return dropped;
    }
    let (rules, inputs, mut records) = (&job.rules, &stats.groups[0], key_stats.unselected);
    records[rules.reason_to_skip_blanks() as usize] += inputs.skipped;
    records[Reason::Missing as usize] +=
        if rules.missing == Missing::Skip { inputs.missing } else { 0 };
    records[Reason::Count as usize] += if job.filter.min_count > 1 { stats.set_aside } else { 0 };
    records[Reason::Stripped as usize] = printed.cuts.stripped;
    records[Reason::Duplicate as usize] = records
        .iter()
        .fold(inputs.records - printed.records, |rest, some| rest.saturating_sub(*some));
    let all = Reason::ALL.into_iter().zip(records).filter(|(reason, _)| job.reports(*reason));
    dropped.extend(all.map(|(reason, records)| (reason.name().into(), records)));
    dropped
}
