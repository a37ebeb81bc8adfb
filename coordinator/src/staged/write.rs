//! A write task: sorts its slices of all reduce files, and prints them as one part of the output.

use std::collections::BTreeSet;
use std::io::{self, Write};
use std::sync::Mutex;

use dupmill_common::entries::{Books, Entry, Order};
use dupmill_common::error::{Error, Result};
use dupmill_common::threads::lock;
use dupmill_records::context::{IoContext, IoNeeds};
use dupmill_records::output::{Destination, Encoder};
use dupmill_records::storage::{Draft, Parked};
use serde::{Deserialize, Serialize};

use super::map::{self, Mapped};
use super::reduce::Reduced;
use super::shuffle::{ShuffleFile, Slices};
use super::stage::Stage;
use super::task::Task;
use crate::context::Context;
use crate::order::{Sorter, SorterInput};
use crate::print::{Outlet, Outlets, Printing, RecordFormat, TextOutput};

/// What a write task leaves.
#[derive(Serialize, Deserialize)]
pub struct Written {
    pub kept: Part,
    pub removed: Option<Part>,
    pub printed: u64,
    /// That of the reduce tasks that it read from.
    pub bounds: Option<u32>,
}

/// One task's share of an output.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Part {
    /// A part of an output folder, waiting there unseen, so that publishing copies nothing.
    Parked(Parked),
    /// A piece of a single file, in the work folder.
    Piece { name: String, bytes: u64, checksum: u32 },
}

/// Runs the task.
pub fn run(task: &mut Task) -> Result<Written> {
    let schedule = task.setting.schedule;
    let (definition, dataset, index) = (&schedule.definition, &schedule.dataset, task.index);
    let (question, steps) = (&definition.question, schedule.steps());
    let reduces = task.done::<Reduced>(Stage::Reduce)?;
    let selected: Option<Vec<_>> =
        reduces.iter().map(|reduce| reduce.result.selected(steps.listed)).collect();
    let bounds: BTreeSet<_> = reduces.iter().filter_map(|reduce| reduce.result.bounds).collect();
    let selected = selected.filter(|_| bounds.len() <= 1).ok_or_else(|| task.unfit_records())?;
    let mut maps = task.done::<Mapped>(Stage::Map)?;
    let (_, summaries) = map::findings(schedule, &mut maps);

    let mut needs = IoNeeds {
        downloads: task.needs_to_shuffle().downloads
            || (steps.rereads(question) && dataset.files.is_remote()),
        ..IoNeeds::default()
    };
    let publication = definition.publication();
    publication.record_outputs().for_each(|output| output.add_needs(&mut needs));
    needs.uploads = needs.uploads.max(task.needs().uploads * publication.record_outputs().count());
    // The blocks of the map files tell how long a line that is read again may be.
    let files = selected.iter().copied().chain(maps.iter().map(|map| &map.result.file));
    let block_bytes = files.map(|file| file.block_bytes).max().unwrap_or(0);
    let context = &*task.context(needs, maps.len() + 2 * reduces.len(), block_bytes)?;

    let splits = schedule.write_splits(index);
    if steps.rereads(question) {
        dataset.find_table(&context.io)?;
        task.effort.read_bytes +=
            dataset.stored_bytes(dataset.counted(splits.clone())).unwrap_or(0);
    }

    let mut sorted = |order: Order, range: usize, files: Vec<&ShuffleFile>| {
        let slices = Slices::find(&files, (Stage::Reduce, range), task, context)?;
        let ranges = context.layout().partitions(Some(slices.unpacked_bytes));
        let mut sorter = Sorter::new(&context.workspace, order, ranges);
        sorter.expect_positions(dataset.texts(splits.clone(), &summaries));
        load(&slices, &sorter, context).map(|()| sorter)
    };
    // Under --top, task 0 prints everything. The others need to see it only to tell what was removed.
    let prints = question.top.is_none() || index == 0;
    let range = if question.top.is_some() && question.removed { 0 } else { index };
    let selected = sorted(steps.order.expect("a staged job has an order"), range, selected)?;
    let positions: Option<Vec<_>> =
        reduces.iter().map(|reduce| reduce.result.positions.as_ref()).collect();
    let positions = positions.map(|files| sorted(Order::Position, index, files)).transpose()?;

    let format = &RecordFormat::new(question, steps, dataset, &summaries)?;
    let kept = PartWriter::open(task, &definition.output, "part", &format.header(), &context.io)?;
    let open_removed =
        |file| PartWriter::open(task, file, "removed", &format.bare().header(), &context.io);
    let removed = definition.removed.as_ref().map(open_removed).transpose()?;
    let outlets = Outlets {
        kept: prints.then_some(Outlet::Text(&kept)),
        removed: removed.as_ref().map(|removed| Outlet::Text(removed)),
    };
    let printing = Printing { format, context, summaries: &summaries, splits, outlets };
    let printed = printing.print(&selected, positions.as_ref())?;
    Ok(Written {
        kept: kept.finish(task)?,
        removed: removed.map(|removed| removed.finish(task)).transpose()?,
        printed,
        bounds: bounds.first().copied(),
    })
}

/// Puts the entries of `slices` in `sorter`, and checks their books.
fn load(slices: &Slices, sorter: &Sorter, context: &Context) -> Result<()> {
    let books = slices.read(context, |reader| {
        let (mut input, mut books) = (sorter.input(), Books::default());
        let mut take = |input: &mut SorterInput, entry: &Entry<'_>| {
            books.enter(sorter.order.rank(entry, 0), entry.count);
            input.push(entry)
        };
        // A slice holds the keys of a range of hashes, which are a fair sample.
        while reader.read_slice(|entry| take(&mut input, entry))? {
            input.end_partition()?;
        }
        input.finish().map(|()| books)
    })?;
    slices.books.balance(books.into_iter().sum(), "a range of the output")
}

struct PartWriter {
    stream: Mutex<Encoder<Checksummed>>,
    /// Its name, if it is a piece.
    piece: Option<String>,
}

impl PartWriter {
    fn open(
        task: &mut Task,
        destination: &Destination,
        extension: &str,
        header: &[u8],
        context: &IoContext,
    ) -> Result<Self> {
        let (location, piece) = match destination {
            Destination::Folder(folder) => {
                context.storage.make_folder(&folder.location)?;
                (folder.part(task.index), None)
            }
            Destination::File { .. } => {
                let name = task.name_file(extension);
                (task.work().join(&name), Some(name))
            }
        };
        let draft = Checksummed {
            draft: context.draft(&location)?.written_behind(),
            bytes: 0,
            checksum: crc32fast::Hasher::new(),
        };
        let writer =
            Self { stream: Encoder::new(draft, destination.compression(), context)?.into(), piece };
        if writer.piece.is_none() || task.index == 0 {
            writer.append(header)?;
        }
        Ok(writer)
    }

    fn finish(self, task: &mut Task) -> Result<Part> {
        let Checksummed { draft, bytes, checksum } =
            self.stream.into_inner().expect("no thread has panicked").finish()?;
        task.effort.written_bytes += bytes;
        match self.piece {
            Some(name) => {
                draft.commit().map(|()| Part::Piece { name, bytes, checksum: checksum.finalize() })
            }
            None => Ok(Part::Parked(
                task.parked.push_mut(draft.park(&format!("part-{}", task.tag))?).clone(),
            )),
        }
    }
}

impl TextOutput for PartWriter {
    fn append(&self, text: &[u8]) -> Result<()> {
        lock(&self.stream).write_all(text).map_err(Error::io("write", "the output"))
    }
}

/// Keeps the length and checksum of what passes.
struct Checksummed {
    draft: Draft,
    bytes: u64,
    checksum: crc32fast::Hasher,
}

impl Write for Checksummed {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.draft.write_all(bytes)?;
        self.checksum.update(bytes);
        self.bytes += bytes.len() as u64;
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        self.draft.flush()
    }
}
