//! What a scan reads, and how it routes entries.

use std::ops::Range;

use dupmill_common::entries::HashKey;
use dupmill_formats::input::{Block, Dataset};

use super::candidate_filter::CandidateFilter;
use crate::context::Context;
use crate::plan::{Plan, plan_of};
use crate::spec::JobSpec;
use crate::strategy::{PlanSettings, Strategy};

/// What to scan, and how to route it.
pub struct Scan<'a> {
    pub dataset: &'a Dataset,
    pub context: &'a Context,
    pub job: &'a JobSpec,
    pub settings: PlanSettings,
    pub splits: Range<usize>,
    pub hash: HashKey,
    pub partitions: usize,
    /// A job in one process reads its inputs this many times, and each time stores only some partitions, to save temp space.
    pub rounds: usize,
    /// If there is one, the keys that it rules out are set aside.
    pub candidates: Option<CandidateFilter>,
    /// If this is set, long keys are counted in a shared table. Those that occur once are set aside, if this many others repeat.
    pub least_repeated_long_keys: Option<u64>,
    /// Whether a later read may be checked against this one.
    pub takes_checksums: bool,
    /// Is shown each block of text, on the thread that has read it.
    pub on_block: Option<&'a (dyn Fn(&Block) + Sync)>,
}

impl<'a> Scan<'a> {
    /// A scan of `splits` without a prefilter, into as many partitions as suit this process.
    pub fn new(
        dataset: &'a Dataset,
        context: &'a Context,
        job: &'a JobSpec,
        strategy: Strategy,
        splits: Range<usize>,
        hash: HashKey,
    ) -> Self {
        let partitions = context.layout().partitions(dataset.stored_bytes(splits.clone()));
        Self {
            dataset,
            context,
            job,
            settings: strategy.settings(job),
            splits,
            hash,
            partitions,
            rounds: 1,
            candidates: None,
            least_repeated_long_keys: None,
            takes_checksums: true,
            on_block: None,
        }
    }

    /// The partitions of one of the `rounds`.
    pub fn partitions_of(&self, round: usize) -> Range<usize> {
        round * self.partitions / self.rounds..(round + 1) * self.partitions / self.rounds
    }

    /// The plan that the scan feeds.
    pub fn plan(&self) -> Plan {
        plan_of(self.job, self.settings.selection, self.hash)
    }

    /// About how much passes from stage to stage, if the plan has several. Such stages move whole keys, which make up most of their records.
    pub fn passed_on_bytes(&self) -> u64 {
        let bytes = self.dataset.stored_bytes(self.splits.clone());
        bytes.filter(|_| self.job.matching.has_own_stages()).unwrap_or(0)
    }
}
