//! A job whose stages run in its own threads.

use std::sync::{Arc, Mutex};

use dupmill_common::entries::KeyStats;
use dupmill_common::error::Result;
use dupmill_common::memory::Demand;
use dupmill_common::observer::Phase;
use dupmill_common::threads::lock;
use dupmill_dataflow::{Exit, Inbox, Store};
use dupmill_formats::input::{Block, InputSet, SplitSummary};
use dupmill_operators::context::Context;
use dupmill_operators::outputs::{LocalExchange, StageOutputs};
use dupmill_operators::plan::Stage;
use dupmill_operators::scan::{Scan, Scanned};
use dupmill_seen::KeySet;

use crate::delivery::{Delivery, DeliveryCheck};
use crate::direct::{DirectJob, Executor};
use crate::mark_table;
use crate::report::Report;
use crate::request::Request;
use crate::seen::{LineWatch, ReplacedOutput, SeenUpdate, Sighting, finish_commit, uncommitted};

/// Runs the job in this process, with any `seen` store.
pub fn run(
    request: &Request,
    files: InputSet,
    delivery: Delivery,
    seen: Option<KeySet>,
) -> Result<Report> {
    let of_delivery = seen.as_ref().map(|_| DeliveryCheck::of(&delivery)).transpose()?;
    let output = seen.as_ref().and_then(|_| ReplacedOutput::of(request, &files));
    let watch = seen.as_ref().map(|store| LineWatch::new(store, request));
    let mut update = seen.map(|keys| SeenUpdate::new(keys, request)).transpose()?;
    let demand = update.as_ref().map_or_else(Demand::default, SeenUpdate::demand);
    let mut direct = DirectJob::open(request, files, delivery, None, move |_| demand)?;
    if let Some(report) = mark_table::answer(&direct, request.options)? {
        return direct.publish(report);
    }
    direct.keep_texts();
    let check = match (of_delivery, &request.publication.output) {
        (Some(_), Some(output)) => output.device().map(DeliveryCheck::of_device).transpose()?,
        (check, _) => check,
    };
    let mut scan = direct.prepare_scan(true)?;
    scan.takes_checksums = scan.settings.rereads(scan.job) || output.is_some();
    let (dataset, sightings) = (scan.dataset, &Mutex::new(Vec::new()));
    let see = watch.map(|watch| {
        move |block: &Block| {
            let found = watch.see(block, dataset);
            lock(sightings).extend(found);
        }
    });
    scan.on_block = see.as_ref().map(|see| see as _);
    let mut threads =
        Threads { context: scan.context, scanned: None, update: update.as_mut(), sightings };
    let report = direct.answer(scan, &mut threads)?;
    let Some(update) = update else { return direct.publish(report) };
    let new_input =
        output.as_ref().map(|output| update.check_output(output)).transpose()?.flatten();

    // All that takes time or space comes before the output is published, and the commit comes last.
    let mut keys = update.finish(request, &direct.context)?;
    let mut commit = keys.prepare_commit()?;
    let report = direct.publish(report)?;
    if let Some(check) = check {
        check.wait_until_read(&*request.observer)?;
        check.confirm()?;
    }
    if let (Some(output), Some(input)) = (output, new_input) {
        // The output has its stamp only now. The first manifest has kept the space for the second.
        drop(commit);
        output.record(&mut keys.history, input).map_err(uncommitted)?;
        commit = keys.prepare_commit().map_err(uncommitted)?;
    }
    finish_commit(commit, &*request.observer).map(|()| report)
}

/// Runs each stage as one task.
struct Threads<'a> {
    context: &'a Context,
    /// The entries of the scan, until the first stage takes them.
    scanned: Option<Arc<Store>>,
    update: Option<&'a mut SeenUpdate>,
    /// What the scan finds of last lines, for the update.
    sightings: &'a Mutex<Vec<Sighting>>,
}

impl Threads<'_> {
    /// Reads the inputs, as any `earlier` read found them, and stores the entries of the partitions of one `round`.
    fn scan_round(
        &self,
        scan: &Scan,
        first: &Stage,
        round: usize,
        earlier: Option<&[SplitSummary]>,
    ) -> Result<(Arc<Store>, Scanned)> {
        let store = first.input.new_store(&self.context.workspace, scan.partitions, Self::EXIT);
        store.expect_bytes(scan.passed_on_bytes());
        if round + 1 < scan.rounds {
            store.free_space_when_drained();
        }
        let partitions = scan.partitions_of(round);
        let scanned = scan.run(earlier, &|batch| {
            if partitions.contains(&batch.partition) { store.append(batch) } else { Ok(()) }
        })?;
        Ok((store, scanned))
    }

    fn run_stage(&self, stage: &Stage, inbox: Inbox, outputs: &StageOutputs) -> Result<KeyStats> {
        match &self.update {
            Some(update) => update.run(stage, &mut LocalExchange { inbox, outputs }, self.context),
            None => outputs.run_here(stage, inbox, &*self.context.io.observer),
        }
    }
}

impl Executor for Threads<'_> {
    const EXIT: Exit = Exit::Drain;

    fn scan(&mut self, scan: &Scan, first: &Stage) -> Result<Scanned> {
        let (store, scanned) = self.scan_round(scan, first, 0, None)?;
        self.scanned = Some(store);
        if let Some(update) = &mut self.update {
            update.end_scan(scan, &scanned, std::mem::take(&mut lock(self.sightings)))?;
        }
        Ok(scanned)
    }

    fn run_first(
        &mut self,
        stage: &Stage,
        (scan, scanned): (&Scan, &Scanned),
        outputs: &StageOutputs,
    ) -> Result<KeyStats> {
        let (io, store) = (&self.context.io, self.scanned.take().expect("the scan has filled it"));
        let inbox = |store, round| Inbox {
            partitions: scan.partitions_of(round).collect(),
            ..Inbox::whole(store, Some(scanned.checksum.clone()))
        };
        let mut key_stats = self.run_stage(stage, inbox(store, 0), outputs)?;
        for round in 1..scan.rounds {
            let (store, _) = self.scan_round(scan, stage, round, Some(&scanned.summaries))?;
            io.observer.start(Phase::Reduce, Some(scan.partitions_of(round).len() as u64));
            key_stats += self.run_stage(stage, inbox(store, round), outputs)?;
        }
        Ok(key_stats)
    }

    fn run_later(
        &mut self,
        stage: &Stage,
        store: Arc<Store>,
        outputs: &StageOutputs,
    ) -> Result<KeyStats> {
        self.run_stage(stage, Inbox::whole(store, None), outputs)
    }
}
