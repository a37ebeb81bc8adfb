//! Runs the scan on all threads, and adds up what they found.

use dupmill_common::entries::{Batch, Batcher, KeyHasher, PartitionChecksum};
use dupmill_common::error::Result;
use dupmill_common::observer::Phase;
use dupmill_formats::input::{ScanStats, SplitSummary};

use super::Scan;
use super::emitter::make_entries;
use super::long_keys::LongKeys;
use super::pass::Pass;
use super::router::Router;
use crate::contain::{Findings, ItemIndex};

/// What a scan found.
pub struct Scanned {
    /// The scanned side of each partition's checksum.
    pub checksum: Vec<PartitionChecksum>,
    pub stats: ScanStats,
    /// One for each split.
    pub summaries: Vec<SplitSummary>,
    pub findings: Findings,
}

impl Scan<'_> {
    /// Sends the entries of all threads to `sink`. The splits must be as any `earlier` read found them.
    pub fn run(
        &self,
        earlier: Option<&[SplitSummary]>,
        sink: &(dyn Fn(Batch<'_>) -> Result<()> + Sync),
    ) -> Result<Scanned> {
        let Self { dataset, context, partitions, .. } = *self;
        let share_bytes = context.layout().share_bytes;
        let load = |containment| {
            let hasher = KeyHasher::new(self.hash.unstored());
            ItemIndex::load(containment, self.job.html_report, hasher, (dataset, context))
        };
        let items = self.job.containment.map(load).transpose()?;
        context.io.observer.start(Phase::Scan, dataset.stored_bytes(self.splits.clone()));
        let mut pass = Pass::of(self, self.splits.clone(), self.takes_checksums)?;
        pass.items = items.as_ref();
        let long_keys =
            self.least_repeated_long_keys.map(|least| LongKeys::new(self, least)).transpose()?;
        let new_router = || {
            Router::new(
                self,
                Batcher::new(Box::new(sink), partitions, share_bytes),
                earlier.is_none(),
            )
        };
        let mut parts = context.workspace.in_parallel(|thread| {
            let mut router = new_router();
            router.long_keys = long_keys.as_ref().map(LongKeys::for_thread);
            let stats = make_entries(self, &pass, thread, &mut router)?;
            let (checksum, set_aside) = router.finish()?;
            Ok((checksum, ScanStats { set_aside, ..stats }))
        })?;
        pass.check()?;
        if let Some(long_keys) = &long_keys {
            parts.extend(context.workspace.in_parallel(|thread| {
                let mut router = new_router();
                let set_aside = long_keys.pass_on(thread, &mut router)?;
                Ok((router.finish()?.0, ScanStats { set_aside, ..ScanStats::new(dataset) }))
            })?);
        }
        let (mut checksum, mut stats) =
            (vec![PartitionChecksum::default(); partitions], ScanStats::new(dataset));
        for (part_checksums, part_stats) in parts {
            checksum.iter_mut().zip(part_checksums).for_each(|(checksum, part)| *checksum += part);
            stats.absorb(&part_stats);
        }
        self.candidates.iter().try_for_each(|candidates| candidates.check(dataset))?;
        let summaries = pass.finish(earlier.unwrap_or_default())?;
        let findings = items.map(|items| items.finish(dataset, context)).transpose()?;
        Ok(Scanned { checksum, stats, summaries, findings: findings.unwrap_or_default() })
    }
}
