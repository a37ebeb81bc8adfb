//! The first operation: read splits, take keys, and route entries to partitions.

mod emitter;
mod entries;
mod hot_keys;
mod pass;
mod prefilter;
mod router;
mod sample;
mod store_list;

use std::ops::Range;

use dupmill_common::entries::{Batcher, HashKey, LANE_BYTES, PartitionChecksum, Sink};
use dupmill_common::error::Result;
use dupmill_common::observer::Phase;
use dupmill_formats::input::{Block, Dataset, ReadMode, ScanStats, SplitSummary};

use crate::context::Context;
use crate::plan::{Plan, plan_of};
use crate::spec::JobSpec;
use crate::strategy::{PlanSettings, Strategy};
use entries::make_entries;
use pass::Pass;
use router::Router;

pub use emitter::is_stand_in;
pub use prefilter::{Prefilter, RepeatFilter};
pub use sample::repeats_are_rare;
pub use store_list::StoreList;

/// What to scan, and how to route it.
pub struct Scan<'a> {
    pub dataset: &'a Dataset,
    pub context: &'a Context,
    pub job: &'a JobSpec,
    pub settings: PlanSettings,
    pub splits: Range<usize>,
    pub hash: HashKey,
    pub partitions: usize,
    /// If there is one, the keys that it rules out are set aside.
    pub repeats: Option<RepeatFilter>,
    /// Whether a later read may be checked against this one.
    pub takes_checksums: bool,
    /// Is shown each block of text, on the thread that has read it.
    pub on_block: Option<&'a (dyn Fn(&Block) + Sync)>,
}

/// What a scan found.
pub struct Scanned {
    /// The scanned side of each partition's checksum.
    pub checksum: Vec<PartitionChecksum>,
    pub stats: ScanStats,
    /// One for each split.
    pub summaries: Vec<SplitSummary>,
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
            repeats: None,
            takes_checksums: true,
            on_block: None,
        }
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

    /// Sends the entries to one `sink` for each thread. The splits must be as any `earlier` read found them.
    pub fn run<S: Sink>(
        &self,
        earlier: Option<&[SplitSummary]>,
        sink: impl Fn() -> S + Sync,
    ) -> Result<Scanned> {
        let Self { dataset, context, partitions, .. } = *self;
        let share_bytes = context.layout().share_bytes;
        context.io.observer.start(Phase::Scan, dataset.stored_bytes(self.splits.clone()));
        let pass = self.pass(self.splits.clone(), self.takes_checksums)?;
        let parts = context.workspace.in_parallel(|thread| {
            let batcher =
                Batcher::new(sink(), partitions, share_bytes.min(partitions * LANE_BYTES));
            let mut router = Router::new(self, batcher, earlier.is_none());
            let stats = make_entries(self, &pass, thread, &mut router)?;
            let (checksum, set_aside) = router.finish()?;
            Ok((checksum, ScanStats { set_aside, ..stats }))
        })?;

        pass.check()?;
        let (mut checksum, mut stats) =
            (vec![PartitionChecksum::default(); partitions], ScanStats::new(dataset));
        for (part_checksums, part_stats) in parts {
            checksum.iter_mut().zip(part_checksums).for_each(|(checksum, part)| *checksum += part);
            stats.absorb(&part_stats);
        }
        self.repeats.iter().try_for_each(|repeats| repeats.check(dataset))?;
        Ok(Scanned { checksum, stats, summaries: pass.finish(earlier.unwrap_or_default())? })
    }

    fn pass(&self, splits: Range<usize>, takes_checksums: bool) -> Result<Pass<'a>> {
        let numbers_lines = self.job.columns.location || self.job.has_audit();
        let mode = if numbers_lines { ReadMode::Sequential } else { ReadMode::Parallel };
        Pass::new(self, splits, mode, takes_checksums)
    }
}
