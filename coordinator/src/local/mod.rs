//! A job that counts in its own threads.

use std::sync::{Arc, Mutex};

use dupmill_common::entries::{Books, KeyStats};
use dupmill_common::error::Result;
use dupmill_common::memory::Demand;
use dupmill_common::threads::lock;
use dupmill_records::input::{Block, InputSet};
use dupmill_records::observer::Phase;
use dupmill_seen::KeySet;
use dupmill_worker::{CountingStore, Exit, Reducer};

use crate::context::Context;
use crate::delivery::{Delivery, DeliveryCheck};
use crate::direct::{Counter, DirectJob};
use crate::plan::Steps;
use crate::print::{CollectorInput, TakesSelected};
use crate::report::Report;
use crate::request::Request;
use crate::scan::{Scan, Scanned};
use crate::seen::{LineWatch, ReplacedOutput, Sighting, Visit, finish_commit, uncommitted};
use crate::similar::{Mail, Pairs, Signer, Step};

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
    let mut visit = seen.map(|keys| Visit::new(keys, request)).transpose()?;
    let demand = visit.as_ref().map_or_else(Demand::default, Visit::demand);
    let job = DirectJob::open(request, files, delivery, None, move |_| demand)?;
    let check = match (of_delivery, &request.publication.output) {
        (Some(_), Some(output)) => output.device().map(DeliveryCheck::of_device).transpose()?,
        (check, _) => check,
    };
    let mut scan = job.plan()?;
    scan.takes_checksums = scan.steps.rereads(scan.question) || output.is_some();
    let (dataset, sightings) = (scan.dataset, &Mutex::new(Vec::new()));
    let see = watch.map(|watch| {
        move |block: &Block| {
            let found = watch.see(block, dataset);
            lock(sightings).extend(found);
        }
    });
    scan.on_block = see.as_ref().map(|see| see as _);
    let store = scan.new_store(Exit::Drain);
    if scan.question.similar.is_some() {
        store.expect_bytes(document_bytes(&scan));
    }
    let report = job.answer(scan, &mut Local { store, visit: visit.as_mut(), sightings })?;
    let Some(visit) = visit else { return job.publish(report) };
    let new_input = output.as_ref().map(|output| visit.check_output(output)).transpose()?.flatten();

    // All that takes time or space comes before the output is published, and the commit comes last.
    let mut keys = visit.finish(request, &job.context)?;
    let mut commit = keys.prepare_commit()?;
    let report = job.publish(report)?;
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
    visit: Option<&'a mut Visit>,
    /// What the scan finds of last lines, for the visit.
    sightings: &'a Mutex<Vec<Sighting>>,
}

impl Counter for Local<'_> {
    fn scan(&mut self, scan: &Scan) -> Result<Scanned> {
        let scanned = scan.run(None, || &*self.store)?;
        if let Some(visit) = &mut self.visit {
            visit.end_scan(scan, &scanned, std::mem::take(&mut lock(self.sightings)))?;
        }
        Ok(scanned)
    }

    fn reduce<'c>(
        &mut self,
        scan: &Scan,
        scanned: &Scanned,
        input: impl Fn() -> CollectorInput<'c> + Sync,
    ) -> Result<(KeyStats, Pairs)> {
        let (&Scan { context, question, steps, partitions, .. }, books) = (scan, &scanned.books);
        let mut pairs = Pairs::default();
        if question.similar.is_none() {
            return Ok((
                select_from(&self.store, books, steps, self.visit.as_deref(), context, input)?,
                pairs,
            ));
        }
        let mut mail = Mail::new(context, question, steps);
        mail.boxes =
            Step::ALL.map(|step| (step, mail.new_box(step, partitions, Exit::Drain))).into();
        mail.boxes.values().for_each(|store| store.expect_bytes(document_bytes(scan)));
        let mut key_stats =
            select_from(&self.store, books, steps, None, context, || Signer::new(&mail))?;
        while let Some((step, inbox)) = mail.boxes.pop_first() {
            let (more_stats, more_pairs) = step.run(&inbox, &mail, &input)?;
            key_stats += more_stats;
            pairs.absorb(more_pairs);
        }
        Ok((key_stats, pairs))
    }
}

/// Counts each partition of `store`, checks it against its `scanned` books, and gives what is selected
/// to one `input` for each thread. The store of a `visit` rules out the keys that it holds.
pub fn select_from<T: TakesSelected>(
    store: &CountingStore,
    scanned: &[Books],
    steps: Steps,
    visit: Option<&Visit>,
    context: &Context,
    input: impl Fn() -> T + Sync,
) -> Result<KeyStats> {
    let partitions = store.partitions();
    context.io.observer.start(Phase::Reduce, Some(partitions as u64));
    let key_stats = context.workspace.in_parallel(|thread| {
        let (mut input, mut key_stats) = (input(), KeyStats::default());
        let mut visitor = visit.map(|visit| visit.visitor(steps.selection));
        while let Some(partition) = thread.next_item(partitions)? {
            let turn = thread.turn();
            let (books, more_stats) = match &mut visitor {
                Some(visitor) => {
                    visitor.drain(store, partition, &turn, |entry| input.push(entry, &turn))
                }
                None => Reducer::drain(
                    steps.selection,
                    store,
                    partition,
                    &turn,
                    #[inline(always)]
                    |entry| input.push(entry, &turn),
                ),
            }?;
            scanned[partition].balance(books, format_args!("partition {partition}"))?;
            input.end_partition(turn)?;
            key_stats += more_stats;
            context.io.observer.advance(1);
        }
        input.finish().map(|()| key_stats)
    })?;
    Ok(key_stats.into_iter().sum())
}
