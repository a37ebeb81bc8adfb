//! A finished job's figures.

use dupmill_common::entries::KeyStats;
use dupmill_common::error::Result;
use dupmill_records::input::{Dataset, ScanStats, SplitSummary};
use dupmill_records::output::{Finished, Output};
use serde::{Deserialize, Serialize};

/// What a job read, found and used. `--report` writes it as JSON.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Report {
    /// False if the job was only planned, for an external engine. All figures are then zero.
    pub complete: bool,
    /// The records of the inputs, lists not included.
    pub lines: u64,
    /// The length of their text, after decoding.
    pub bytes: u64,
    /// The different keys among them.
    pub distinct: u64,
    /// The keys that occur more than once.
    pub repeated: u64,
    /// The records or keys in the output.
    pub printed: u64,
    /// The records that had no key.
    pub missing: u64,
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
        dataset: &Dataset,
        summaries: &[SplitSummary],
        stats: &ScanStats,
        key_stats: &KeyStats,
        printed: u64,
    ) -> Self {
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
            printed,
            missing: stats.groups[0].missing,
            keys_by_count,
            ..Self::default()
        }
    }

    /// Writes it as the whole of `file`.
    pub(crate) fn write(&self, mut file: Output) -> Result<Finished> {
        let json = serde_json::to_string_pretty(self).expect("it is plain data") + "\n";
        file.write_text(json.as_bytes())?;
        file.finish()
    }
}
