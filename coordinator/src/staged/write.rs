//! A write task: merges one range of all reduce runs into one part of the output.

use std::io::{self, Write};

use dupmill_common::error::{Error, Result};
use dupmill_common::order::Order;
use serde::{Deserialize, Serialize};

use super::map::{self, Mapped};
use super::plan::Stage;
use super::reduce::Reduced;
use super::run_file::RunFile;
use super::task::{Runner, Task};
use crate::context::{Context, Needs};
use crate::output::{Destination, Encoder, Framing, Printer, Sorted, Stream, Streams, Writing};
use crate::storage::{Draft, Parked};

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
    let Runner { directory, plan, .. } = task.runner;
    let (question, corpus, index, work) = (&plan.question, &plan.corpus, task.index, task.work());
    let spec = &question.spec;
    let reduces = task.done::<Reduced>(Stage::Reduce)?;
    let (_, facts) = map::findings(plan, &mut task.done::<Mapped>(Stage::Map)?);
    let mut needs =
        Needs { downloads: spec.rereads() && corpus.found.is_remote(), ..Needs::default() }
            .writing(question.destinations());
    needs.listed = plan.tasks(Stage::Map) + 2 * reduces.len();
    needs.uploads = needs.uploads.max(task.needs().uploads * question.destinations().count());
    let block_bytes =
        reduces.iter().map(|reduce| reduce.result.file.block_bytes).max().unwrap_or(0);
    let context = &*task.context(needs, block_bytes)?;

    let sorted = |order: Order, range: usize, files: Vec<&RunFile>| {
        let slices = directory.fetch_each(files.len(), |file| {
            files[file].runs(range..range + 1, &work, &context.storage)
        })?;
        let books = slices.iter().flatten().map(|(_, books)| *books).sum();
        Ok::<_, Error>(Sorted::Runs(
            order,
            slices.into_iter().flatten().map(|(run, _)| run).collect(),
            books,
        ))
    };
    // Under --top, task 0 prints everything. The others need to see it only to tell what was removed.
    let prints = spec.top.is_none() || index == 0;
    let range = if spec.top.is_some() && spec.removed { 0 } else { index };
    let order = spec.sort_order().expect("a staged job has an order");
    let ordered = sorted(order, range, reduces.iter().map(|reduce| &reduce.result.file).collect())?;
    let positions: Option<Vec<_>> =
        reduces.iter().map(|reduce| reduce.result.positions.as_ref()).collect();
    let positions = positions.map(|files| sorted(Order::Position, index, files)).transpose()?;

    let printer = &Printer::new(spec, corpus, &facts, Framing::Text)?;
    let mut kept =
        PartWriter::open(task, &question.output, "part", &printer.header(true), context)?;
    let open_removed =
        |file| PartWriter::open(task, file, "removed", &printer.header(false), context);
    let mut removed = question.removed.as_ref().map(open_removed).transpose()?;
    let streams = Streams {
        kept: prints.then_some(&mut kept.stream as Stream),
        removed: removed.as_mut().map(|removed| &mut removed.stream as Stream),
    };
    let writing = Writing { spec, corpus, context, facts: &facts, printer };
    let printed = writing.write(&ordered, positions.as_ref(), plan.write_splits(index), streams)?;
    Ok(Written {
        kept: kept.finish(task)?,
        removed: removed.map(|removed| removed.finish(task)).transpose()?,
        printed,
    })
}

struct PartWriter {
    stream: Encoder<Summed>,
    /// Its name, if it is a piece.
    piece: Option<String>,
}

impl PartWriter {
    fn open(
        task: &mut Task,
        destination: &Destination,
        extension: &str,
        header: &[u8],
        context: &Context,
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
        let summed = Summed {
            draft: context.draft(&location)?,
            bytes: 0,
            checksum: crc32fast::Hasher::new(),
        };
        let mut stream = Encoder::new(summed, destination.compression())?;
        if piece.is_none() || task.index == 0 {
            stream.write_all(header).map_err(Error::io("write", &location))?;
        }
        Ok(Self { stream, piece })
    }

    fn finish(self, task: &mut Task) -> Result<Part> {
        let Summed { draft, bytes, checksum } = self.stream.finish()?;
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

/// Keeps the length and checksum of what passes.
struct Summed {
    draft: Draft,
    bytes: u64,
    checksum: crc32fast::Hasher,
}

impl Write for Summed {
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
