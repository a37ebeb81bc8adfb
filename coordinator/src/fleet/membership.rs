//! Which workers are still in the job, as all of its threads see it.

use std::sync::{Mutex, MutexGuard};

use dupmill_common::error::{Error, Result};
use dupmill_common::threads::lock;
use dupmill_operators::context::Context;
use dupmill_operators::scan::Scan;
use dupmill_worker::wire::message::JobSettings;
use tracing::info;

use super::recovery::{Failure, MAX_ROUNDS, Recovery};
use super::workers::{Fleet, Member};

/// The workers that a job has enlisted. Cancelling the job closes every connection.
pub(super) struct Membership<'a> {
    pub fleet: &'a Fleet,
    pub context: &'a Context,
    pub settings: JobSettings,
    /// An input that cannot be read again.
    pipe: Option<String>,
    recovery: Mutex<Recovery>,
}

impl<'a> Membership<'a> {
    /// Waits until every worker is this job's. All jobs take workers in one order, so none deadlock.
    pub fn enlist(fleet: &'a Fleet, settings: JobSettings, scan: &Scan<'a>) -> Result<Self> {
        let inputs = &scan.dataset.files.inputs;
        let pipe = inputs.iter().find(|input| !input.is_rereadable()).map(|input| input.title());
        let weights = fleet.members.iter().map(|member| Some(member.address.weight)).collect();
        let max_rounds = if pipe.is_some() { 1 } else { MAX_ROUNDS };
        let recovery = Recovery::new(weights, settings.partitions, max_rounds);
        let membership =
            Self { fleet, context: scan.context, settings, pipe, recovery: recovery.into() };
        let mut order: Vec<_> = fleet.members.iter().enumerate().collect();
        order.sort_unstable_by_key(|(_, member)| member.id());
        for (worker, Member { connection, address, .. }) in order {
            info!("asking for worker {}", address.name);
            let connection = connection.as_ref().map_err(|reason| Error::Link(reason.clone()));
            if let Err(error) = connection.and_then(|connection| connection.start(settings)) {
                membership.lose(worker, &error)?;
            }
        }
        Ok(membership)
    }

    /// Who owns which partition.
    pub fn recovery(&self) -> MutexGuard<'_, Recovery> {
        lock(&self.recovery)
    }

    /// Each partition's worker in the next round, unless it is committed; `None` if all are.
    pub fn next_round(&self) -> Result<Option<Vec<Option<usize>>>> {
        lock(&self.recovery).next().map_err(|failure| Error::Other(self.explain(failure)))
    }

    /// Drops a worker with a warning, or fails if the job cannot do without it.
    pub fn lose(&self, worker: usize, cause: &Error) -> Result<()> {
        let member = &self.fleet.members[worker];
        let cancellation = &self.context.workspace.cancellation;
        let mut recovery = lock(&self.recovery);
        // If the job has failed, that is why the connection has ended.
        cancellation.check()?;
        if !recovery.lose(worker) {
            return Ok(());
        }
        let loss = format!("lost worker {}: {cause}", member.address.name);
        if let Some(failure) = recovery.failure() {
            cancellation.cancel(format!("{loss}; {}", self.explain(failure)));
            return cancellation.check();
        }
        if let Some(link) = member.link() {
            link.close("the coordinator has dropped this worker");
        }
        self.context.io.observer.warn(&format!("{loss}; going on without it"));
        Ok(())
    }

    fn explain(&self, failure: Failure) -> String {
        match (failure, &self.pipe) {
            (Failure::NoWorkers, _) => {
                "no worker is left, so check the workers and run the job again".into()
            }
            (Failure::NoRounds { rounds: 1 }, Some(pipe)) => {
                format!("{pipe} cannot be read again, so give the job a file")
            }
            (Failure::NoRounds { rounds }, _) => {
                format!(
                    "workers were lost in {rounds} rounds in a row, so check them and run the job again"
                )
            }
        }
    }
}
