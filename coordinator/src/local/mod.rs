//! A job that counts in its own threads.

use std::sync::{Arc, Mutex};

use dupmill_common::entries::{KeyStats, PartitionChecksum};
use dupmill_common::error::Result;
use dupmill_common::memory::Demand;
use dupmill_common::observer::Phase;
use dupmill_common::threads::lock;
use dupmill_dataflow::{CountingStore, Exit};
use dupmill_formats::input::{Block, InputSet};
use dupmill_operators::context::Context;
use dupmill_operators::print::{CollectorInput, TakesSelected};
use dupmill_operators::scan::{Scan, Scanned};
use dupmill_operators::select::Reducer;
use dupmill_operators::similar::{Mail, Pairs, Signer, Step};
use dupmill_operators::strategy::PlanSettings;
use dupmill_seen::KeySet;

use crate::delivery::{Delivery, DeliveryCheck};
use crate::direct::{Counter, DirectJob};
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
    let direct = DirectJob::open(request, files, delivery, None, move |_| demand)?;
    let check = match (of_delivery, &request.publication.output) {
        (Some(_), Some(output)) => output.device().map(DeliveryCheck::of_device).transpose()?,
        (check, _) => check,
    };
    let mut scan = direct.strategy()?;
    scan.takes_checksums = scan.settings.rereads(scan.job) || output.is_some();
    let (dataset, sightings) = (scan.dataset, &Mutex::new(Vec::new()));
    let see = watch.map(|watch| {
        move |block: &Block| {
            let found = watch.see(block, dataset);
            lock(sightings).extend(found);
        }
    });
    scan.on_block = see.as_ref().map(|see| see as _);
    let store = scan.new_store(Exit::Drain);
    if scan.job.matching.has_own_stages() {
        store.expect_bytes(document_bytes(&scan));
    }
    let report = direct.answer(scan, &mut Local { store, update: update.as_mut(), sightings })?;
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

/// About how much a store of `--similar` may be given, since documents make up most of their records.
fn document_bytes(scan: &Scan) -> u64 {
    scan.dataset.stored_bytes(scan.splits.clone()).unwrap_or(0)
}

struct Local<'a> {
    store: Arc<CountingStore>,
    update: Option<&'a mut SeenUpdate>,
    /// What the scan finds of last lines, for the visit.
    sightings: &'a Mutex<Vec<Sighting>>,
}

impl Counter for Local<'_> {
    fn scan(&mut self, scan: &Scan) -> Result<Scanned> {
        let scanned = scan.run(None, || &*self.store)?;
        if let Some(update) = &mut self.update {
            update.end_scan(scan, &scanned, std::mem::take(&mut lock(self.sightings)))?;
        }
        Ok(scanned)
    }

    fn reduce<'c>(
        &mut self,
        scan: &Scan,
        scanned: &Scanned,
        input: impl Fn() -> CollectorInput<'c> + Sync,
    ) -> Result<(KeyStats, Pairs)> {
        let (&Scan { context, job, settings, partitions, .. }, checksum) =
            (scan, &scanned.checksum);
        let mut pairs = Pairs::default();
        if !job.matching.has_own_stages() {
            return Ok((
                select_from(
                    &self.store,
                    checksum,
                    settings,
                    self.update.as_deref(),
                    context,
                    input,
                )?,
                pairs,
            ));
        }
        let mut mail = Mail::new(context, job, settings);
        mail.boxes =
            Step::ALL.map(|step| (step, mail.new_box(step, partitions, Exit::Drain))).into();
        mail.boxes.values().for_each(|store| store.expect_bytes(document_bytes(scan)));
        let mut key_stats =
            select_from(&self.store, checksum, settings, None, context, || Signer::new(&mail))?;
        while let Some((step, inbox)) = mail.boxes.pop_first() {
            let (more_stats, more_pairs) = step.run(&inbox, &mail, &input)?;
            key_stats += more_stats;
            pairs.absorb(more_pairs);
        }
        Ok((key_stats, pairs))
    }
}

/// Counts each partition of `store`, checks it against its `scanned` checksum, and gives what is selected
/// to one `input` for each thread. The store of a `update` rules out the keys that it holds.
pub fn select_from<T: TakesSelected>(
    store: &CountingStore,
    scanned: &[PartitionChecksum],
    settings: PlanSettings,
    update: Option<&SeenUpdate>,
    context: &Context,
    input: impl Fn() -> T + Sync,
) -> Result<KeyStats> {
    let partitions = store.partitions();
    context.io.observer.start(Phase::Reduce, Some(partitions as u64));
    let key_stats = context.workspace.in_parallel(|thread| {
        let (mut input, mut key_stats) = (input(), KeyStats::default());
        let mut lookup = update.map(|update| update.lookup(settings.selection));
        while let Some(partition) = thread.next_item(partitions)? {
            let slot = thread.slot();
            let (checksum, more_stats) = match &mut lookup {
                Some(lookup) => {
                    lookup.drain(store, partition, &slot, |entry| input.push(entry, &slot))
                }
                None => Reducer::drain(
                    settings.selection,
                    store,
                    partition,
                    &slot,
                    #[inline(always)]
                    |entry| input.push(entry, &slot),
                ),
            }?;
            scanned[partition].balance(checksum, format_args!("partition {partition}"))?;
            input.end_partition(slot)?;
            key_stats += more_stats;
            context.io.observer.advance(1);
        }
        input.finish().map(|()| key_stats)
    })?;
    Ok(key_stats.into_iter().sum())
}
