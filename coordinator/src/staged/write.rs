//! A write task: merges one range of all reduce runs into one part of the output.

use std::io::{self, Write};
use std::sync::Mutex;

use dupmill_common::entries::Order;
use dupmill_common::error::{Error, Result};
use dupmill_common::threads::lock;
use dupmill_records::context::{IoContext, IoNeeds};
use dupmill_records::output::{Destination, Encoder};
use dupmill_records::storage::{Draft, Parked};
use serde::{Deserialize, Serialize};

use super::map::{self, Mapped};
use super::reduce::Reduced;
use super::run_file::RunFile;
use super::stage::Stage;
use super::task::{Task, TaskSetting};
use crate::order::Sorted;
use crate::print::{Outlet, Outlets, Printing, RecordFormat, TextOutput};

/// What a write task leaves.
#[derive(Serialize, Deserialize)]
pub struct Written {
    pub kept: Part,
    pub removed: Option<Part>,
    pub printed: u64,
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
    let TaskSetting { directory, schedule, .. } = task.setting;
    let (definition, dataset, index, work) =
        (&schedule.definition, &schedule.dataset, task.index, task.work());
    let (question, steps) = (&definition.question, schedule.steps());
    let reduces = task.done::<Reduced>(Stage::Reduce)?;
    let selected: Option<Vec<_>> =
        reduces.iter().map(|reduce| reduce.result.selected(steps.listed)).collect();
    let selected = selected.ok_or_else(|| task.unfit_records())?;
    let mut maps = task.done::<Mapped>(Stage::Map)?;
    let (_, summaries) = map::findings(schedule, &mut maps);

    let mut needs = IoNeeds {
        downloads: steps.rereads(question) && dataset.files.is_remote(),
        ..IoNeeds::default()
    };
    let publication = definition.publication();
    publication.record_outputs().for_each(|output| output.add_needs(&mut needs));
    needs.uploads = needs.uploads.max(task.needs().uploads * publication.record_outputs().count());
    // The blocks of the map runs tell how long a line that is read again may be.
    let files = selected.iter().copied().chain(maps.iter().map(|map| &map.result.file));
    let block_bytes = files.map(|file| file.block_bytes).max().unwrap_or(0);
    let context = &*task.context(needs, maps.len() + 2 * reduces.len(), block_bytes)?;

    if steps.rereads(question) {
        dataset.find_table(&context.io)?;
    }

    let sorted = |order: Order, range: usize, files: Vec<&RunFile>| {
        let slices = directory.fetch_each(files.len(), |file| {
            files[file].runs(range..range + 1, &work, &context.io.storage)
        })?;
        let books = slices.iter().flatten().map(|(_, books)| *books).sum();
        Ok::<_, Error>(Sorted::Runs(
            order,
            slices.into_iter().flatten().map(|(run, _)| run).collect(),
            books,
        ))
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
    let printing = Printing {
        format,
        context,
        summaries: &summaries,
        splits: schedule.write_splits(index),
        outlets,
    };
    let printed = printing.print(&selected, positions.as_ref())?;
    Ok(Written {
        kept: kept.finish(task)?,
        removed: removed.map(|removed| removed.finish(task)).transpose()?,
        printed,
    })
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
            draft: context.draft(&location)?,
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
