//! Where a direct job's entries are counted: in this process, or on a fleet.

use std::sync::Arc;

use dupmill_common::error::Result;
use dupmill_common::selection::Tally;
use dupmill_common::threads::in_parallel;
use dupmill_worker::{Reducer, Store};

use crate::observer::Phase;
use crate::output::Funnel;
use crate::scan::{Repeats, Scan, Scanned};

/// Counts a scan's entries. The two places to do so differ in nothing else.
pub trait Counter {
    /// Reads the inputs, and counts.
    fn scan(&mut self, scan: &Scan, repeats: Option<&Repeats>) -> Result<Scanned>;

    /// Gives the selected entries of every partition, each once, to one `funnel` for each thread.
    fn reduce<'a, 's: 'a>(
        &mut self,
        scan: &Scan,
        repeats: Option<&Repeats>,
        scanned: &Scanned,
        funnel: impl Fn() -> Funnel<'a, 's> + Sync,
    ) -> Result<Tally>;
}

/// Counts in this process.
pub struct Local(pub Arc<Store>);

impl Counter for Local {
    fn scan(&mut self, scan: &Scan, repeats: Option<&Repeats>) -> Result<Scanned> {
        scan.run(repeats, None, || &*self.0)
    }

    fn reduce<'a, 's: 'a>(
        &mut self,
        scan: &Scan,
        _: Option<&Repeats>,
        scanned: &Scanned,
        funnel: impl Fn() -> Funnel<'a, 's> + Sync,
    ) -> Result<Tally> {
        let Scan { context, spec, partitions, .. } = *scan;
        context.observer.start(Phase::Reduce, Some(partitions as u64));
        let tallies = in_parallel(context.plan().threads, |crew| {
            let (mut funnel, mut tally) = (funnel(), Tally::default());
            while let Some(partition) = crew.next(partitions)? {
                let reducer = Reducer::drain(
                    spec.selection(),
                    &self.0,
                    partition,
                    #[inline(always)]
                    |entry| funnel.push(entry),
                )?;
                scanned.books[partition]
                    .balance(reducer.books, format_args!("partition {partition}"))?;
                funnel.end_partition()?;
                tally += reducer.tally;
                context.observer.advance(1);
            }
            funnel.finish().map(|()| tally)
        })?;
        Ok(tallies.into_iter().sum())
    }
}
