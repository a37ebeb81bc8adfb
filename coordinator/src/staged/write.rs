//! A write task: sorts its slices of all reduce files, and prints them as one part of the output.

use std::collections::BTreeSet;

use dupmill_common::entries::{Entry, Order, PartitionChecksum};
use dupmill_common::error::Result;
use dupmill_common::stored::is_default;
use dupmill_formats::context::IoNeeds;
use dupmill_formats::output::Destination;
use dupmill_formats::print::CutTotals;
use dupmill_operators::context::Context;
use dupmill_operators::order::{Sorter, SorterInput};
use dupmill_operators::print::{Outlets, Printing, output_layout};
use serde::{Deserialize, Serialize};

use super::map::{self, Mapped};
use super::part::{Part, PartWriter};
use super::reduce::Reduced;
use super::shuffle::{ShuffleFile, Slices};
use super::stage::Stage;
use super::task::Task;

/// What a write task leaves.
#[derive(Serialize, Deserialize)]
pub struct Written {
    pub kept: Part,
    pub removed: Option<Part>,
    pub audit: Option<Part>,
    pub printed: u64,
    #[serde(default)]
    pub verdicts: u64,
    #[serde(default, skip_serializing_if = "is_default")]
    pub cuts: CutTotals,
    /// The checksum of the bounds that the reduce tasks used.
    pub bounds: Option<u32>,
}

/// Runs the task.
pub fn run(task: &mut Task) -> Result<Written> {
    let plan = task.setting.plan;
    let (definition, dataset, index) = (&plan.definition, &plan.dataset, task.index);
    let (job, settings) = (&definition.job, plan.settings());
    let selecting = plan.reducing_stages().last().unwrap_or(Stage::REDUCE);
    let reduces = task.done::<Reduced>(selecting)?;
    let selected: Option<Vec<_>> =
        reduces.iter().map(|reduce| reduce.result.selected(settings.strategy)).collect();
    let bounds: BTreeSet<_> = reduces.iter().filter_map(|reduce| reduce.result.bounds).collect();
    let selected = selected.filter(|_| bounds.len() <= 1).ok_or_else(|| task.unfit_records())?;
    let mut maps = task.done::<Mapped>(Stage::Map)?;
    let (_, summaries) = map::findings(plan, &mut maps);

    let mut needs = IoNeeds {
        downloads: task.needs_to_shuffle().downloads
            || (settings.rereads(job) && dataset.files.is_remote()),
        footer_bytes: 2 * dataset.files.footer_bytes(),
        // To cut a key, it must be found again.
        pattern: job
            .cutting()
            .map_or(Ok(None), |_| job.rules.key.compile(task.setting.resources.memory_bytes))?,
        ..IoNeeds::default()
    };
    let publication = definition.publication();
    let inputs = &dataset.files.inputs[plan.write_inputs(index)];
    publication.record_outputs().for_each(|output| output.add_needs(inputs, &mut needs));
    needs.uploads = needs.uploads.max(task.needs().uploads * publication.record_outputs().count());
    // The blocks of the map files tell how long a line that is read again may be.
    let files = selected.iter().copied().chain(maps.iter().map(|map| &map.result.file));
    let block_bytes = files.map(|file| file.block_bytes).max().unwrap_or(0);
    let context = &*task.context(needs, maps.len() + 2 * reduces.len(), block_bytes)?;

    let splits = plan.write_splits(index);
    if settings.rereads(job) {
        dataset.find_table(&context.io)?;
        task.effort.read_bytes +=
            dataset.stored_bytes(dataset.counted(splits.clone())).unwrap_or(0);
    }

    let mut sorted = |order: Order, range: usize, files: Vec<&ShuffleFile>| {
        let mut slices = Slices::default();
        slices.add(&files, (selecting, range), task, context)?;
        let ranges = context.layout().partitions(Some(slices.unpacked_bytes));
        let mut sorter = Sorter::new(&context.workspace, order, ranges);
        sorter.expect_positions(dataset.texts(splits.clone(), &summaries));
        load(&slices, &sorter, context).map(|()| sorter)
    };
    // Under --top, task 0 prints everything. The others need to see it only to tell what was removed.
    let prints = job.top().is_none() || index == 0;
    let range = if job.top().is_some() && job.has_removed() { 0 } else { index };
    let selected = sorted(settings.order.expect("a staged job has an order"), range, selected)?;
    let positions: Option<Vec<_>> =
        reduces.iter().map(|reduce| reduce.result.positions.as_ref()).collect();
    let positions = positions.map(|files| sorted(Order::Position, index, files)).transpose()?;

    let format = &output_layout(job, settings, dataset, &summaries)?;
    let mut open = |output, extension| PartWriter::open(task, output, extension, &context.io);
    let kept = open(&definition.output, "part")?;
    let removed = definition.removed.as_ref().map(|file| open(file, "removed")).transpose()?;
    let audit = definition.audit.as_ref().map(|file| open(file, "audit")).transpose()?;
    let mut outlets = Outlets {
        kept: Some(kept.outlet()),
        removed: removed.as_ref().map(PartWriter::outlet),
        audit: audit.as_ref().map(PartWriter::outlet),
    };
    // Every part of a folder has a header, but only the first piece of a file.
    let is_folder = matches!(definition.output, Destination::Folder(_));
    let (first_kept, first_removed) =
        (outlets.kept.filter(|_| index == 0 || is_folder), outlets.removed.filter(|_| index == 0));
    Outlets { kept: first_kept, removed: first_removed, audit: None }.print_headers(format)?;
    outlets.kept.take_if(|_| !prints);
    let printing = Printing { format, context, summaries: &summaries, splits, outlets };
    let printed = printing.print(job, settings, &selected, positions.as_ref())?;
    Ok(Written {
        kept: kept.finish(task, &context.io)?,
        removed: removed.map(|removed| removed.finish(task, &context.io)).transpose()?,
        audit: audit.map(|audit| audit.finish(task, &context.io)).transpose()?,
        printed: printed.records,
        verdicts: printed.notes,
        cuts: printed.cuts,
        bounds: bounds.first().copied(),
    })
}

/// Puts the entries of `slices` in `sorter`, and checks their checksum.
fn load(slices: &Slices, sorter: &Sorter, context: &Context) -> Result<()> {
    let checksum = slices.read(context, |reader| {
        let (mut input, mut checksum) = (sorter.input(), PartitionChecksum::default());
        let mut take = |input: &mut SorterInput, entry: &Entry<'_>| {
            checksum.enter(sorter.order.rank(entry, 0), entry.count);
            input.push(entry)
        };
        // A slice holds the keys of a range of hashes, which are a fair sample.
        while reader.read_slice(|entry| take(&mut input, entry))? {
            input.end_partition()?;
        }
        input.finish().map(|()| checksum)
    })?;
    slices.checksum.balance(checksum.into_iter().sum(), "a range of the output")
}
