//! `uniq --stream`: prints each new record as it arrives.
//!
//! One thread reads, and puts records in a batch. This one takes whatever has gathered, has `seen_keys`
//! judge it, and prints. So a lone line is printed at once, and a flood is looked up in large batches.

mod batch;
mod layout;
mod long;
mod seen_keys;
mod sender;
mod shared;
mod tiered;

use std::io::{BufWriter, Write};
use std::sync::Arc;
use std::time::{Duration, Instant};

use dupmill_common::entries::{KeyStats, Reason};
use dupmill_common::error::{Error, Result};
use dupmill_common::memory::peak_memory_bytes;
use dupmill_common::size::Size;
use dupmill_common::threads::Cancellation;
use dupmill_formats::context::IoNeeds;
use dupmill_formats::input::{Dataset, InputSet};
use dupmill_formats::print::Printed;
use dupmill_seen::KeySet;

use crate::delivery::{Delivery, DeliveryCheck};
use crate::report::{Gathered, Report};
use crate::request::Request;
use crate::seen::LineWatch;
use batch::{Batch, Inbox, RowKind};
use layout::{OUTPUT_BYTES, StreamLayout};
use long::LongLines;
use seen_keys::SeenKeys;
use sender::{Reading, WholeRead, read_all};
use shared::SharedKeys;

/// How often a store is committed.
const COMMIT_INTERVAL: Duration = Duration::from_secs(5);

/// How often a stream without input looks whether it has been cancelled, or is due to commit.
const WAKE_INTERVAL: Duration = Duration::from_millis(250);

/// Runs the stream to the end of its inputs.
pub fn run(
    request: &mut Request,
    files: InputSet,
    delivery: Delivery,
    store: Option<KeySet>,
) -> Result<Report> {
    let started = Instant::now();
    request.resources.threads = 1;
    let layout = StreamLayout::new(request, store.as_ref());
    let needs =
        IoNeeds { max_line: Some(Size::of(layout.record_bytes)), ..request.needs_to_read(&files) };
    let context = request
        .context(needs, move |cap| layout.demand(cap))
        .map_err(|error| layout.explain(error))?;
    let dataset = Dataset::new(files, request.job.rules.clone(), u64::MAX, &request.storage)?;
    let check =
        store.as_ref().map(|_| DeliveryCheck::of(&delivery)).transpose()?.unwrap_or_default();
    let line_watch = store.as_ref().map(|store| LineWatch::new(store, request));
    let keys = SharedKeys::new(SeenKeys::new(request, store, layout)?, check);

    let inbox = Arc::new(Inbox::new(layout.batch_bytes()));
    let reading = Reading {
        job: request.job.clone(),
        key_list: request.options.read.key.scoped_key(),
        expects_missing: request.options.read.missing.is_some(),
        hash: request.hash,
        temp_dir: request.resources.temp_dir.clone(),
        line_watch,
        dataset,
        context: context.io,
        inbox: Arc::clone(&inbox),
    };
    let long_lines = LongLines::new(request, &delivery);
    // It may wait on a pipe for ever, so a failure does not wait for it.
    let reader = std::thread::Builder::new()
        .spawn(|| read_all(reading, long_lines))
        .map_err(Error::io("start", "a thread"))?;
    let mut printer = Printer { delivery, printed: 0, key_stats: KeyStats::default() };
    let followed =
        follow(&inbox, || reader.is_finished(), &keys, &mut printer, &request.cancellation);
    inbox.close();
    let read = followed
        .and_then(|()| reader.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)));
    let finished = read.and_then(|read| Ok((read, keys.finish(&*request.observer)?)));
    request.cancellation.cancel("the stream has ended");

    let (WholeRead { dataset, stats, summaries }, spilled_bytes) = finished?;
    let Printer { printed, key_stats, .. } = printer;
    let figures = (key_stats, Gathered::default());
    Ok(Report {
        spilled_bytes,
        peak_memory_bytes: peak_memory_bytes(std::process::id()),
        seconds: started.elapsed().as_secs_f64(),
        ..Report::new(&request.job, &dataset, &summaries, &stats, figures, Printed::only(printed))
    })
}

/// Judges and prints what comes to `inbox`, until the last batch.
fn follow(
    inbox: &Inbox,
    reader_has_ended: impl Fn() -> bool,
    keys: &SharedKeys,
    printer: &mut Printer,
    cancellation: &Cancellation,
) -> Result<()> {
    let (mut batch, mut verdicts) = (Batch::default(), Vec::new());
    let mut commit_at = Instant::now() + COMMIT_INTERVAL;
    loop {
        // A reader that panics does not close the inbox.
        let is_last = reader_has_ended() | inbox.take(&mut batch, Instant::now() + WAKE_INTERVAL);
        cancellation.check()?;
        keys.judge(&batch, &mut verdicts, |verdicts| printer.print(&batch, verdicts))?;
        if is_last {
            return Ok(());
        }
        if Instant::now() >= commit_at {
            commit_at = Instant::now() + COMMIT_INTERVAL;
            keys.tidy()?;
        }
    }
}

/// Delivers the records that are new, and counts the others.
struct Printer<'a> {
    delivery: Delivery<'a>,
    printed: u64,
    key_stats: KeyStats,
}

impl Printer<'_> {
    /// Takes a `batch` with the reason, if any, to drop each of its rows. When it returns, the others have left the process.
    fn print(&mut self, batch: &Batch, verdicts: &[Option<Reason>]) -> Result<()> {
        // The report takes the records that have no other reason for duplicates.
        let reasons = verdicts.iter().flatten().filter(|&&reason| reason != Reason::Duplicate);
        reasons.for_each(|&reason| self.key_stats.enter_unselected(reason, 1));
        let mut kept = batch
            .rows
            .iter()
            .zip(verdicts)
            .filter_map(|(row, verdict)| verdict.is_none().then_some(row));
        let mut records = kept.clone().filter(|row| row.kind != RowKind::Text);
        self.printed += records.clone().count() as u64;
        let (stream, name): (&mut dyn Write, &str) = match &mut self.delivery {
            Delivery::Records(take) => {
                let taken = records.try_for_each(|row| take(batch.record(row), 1));
                return taken.map_err(Error::io("write", "a record"));
            }
            Delivery::Text(stream, name) => (stream, name),
            Delivery::File(file, name) => (file, name),
        };
        let mut stream = BufWriter::with_capacity(OUTPUT_BYTES, stream);
        let written = kept.try_for_each(|row| stream.write_all(batch.line(row)));
        written.and_then(|()| stream.flush()).map_err(Error::main_output(name))
    }
}
