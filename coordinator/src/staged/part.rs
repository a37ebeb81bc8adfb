//! One write task's share of an output: how it is written, and how the shares are gathered for publishing.

use std::io::Read;
use std::sync::Mutex;

use dupmill_common::error::{Error, Result};
use dupmill_common::threads::lock;
use dupmill_formats::context::IoContext;
use dupmill_formats::input::FileKind;
use dupmill_formats::output::{
    Destination, Encoder, Finished, FinishedPart, FooterPart, MirrorWriter, Output, Piece,
};
use dupmill_operators::print::{Outlet, SharedOutput};
use dupmill_storage::{ClosedDraft, Draft, FolderLock, Location};
use flate2::CrcWriter;
use serde::{Deserialize, Serialize};

use super::stage::Stage;
use super::task::Task;

/// How much of a piece is copied at once.
const COPY_BYTES: usize = 1 << 20;

/// One task's share of an output.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Part {
    /// A part of an output folder, waiting there unseen, so that publishing copies nothing.
    #[serde(rename = "parked")]
    ClosedDraft(ClosedDraft),
    /// Likewise some files of a mirror.
    Mirrored(Vec<ClosedDraft>),
    /// A piece of a single file, in the work folder. A piece of Parquet is a whole file, and says where its footer starts.
    Piece {
        name: String,
        bytes: u64,
        checksum: u32,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        footer_at: Option<u64>,
    },
}

/// Writes a [`Part`].
pub enum PartWriter<'a> {
    File(Box<FileWriter>),
    Mirror(&'a Location, Box<MirrorWriter<'a>>),
}

/// Writes a part of a folder, or a piece.
pub struct FileWriter {
    /// With how many bytes it has been given.
    stream: Mutex<(Encoder<CrcWriter<Draft>>, u64)>,
    kind: FileKind,
    place: Place,
}

enum Place {
    Folder(Location),
    /// Its name in the work folder.
    Piece(String),
}

impl<'a> PartWriter<'a> {
    /// Starts the share of `task` in `destination`. A piece of a file has this `extension`.
    pub fn open<'t: 'a>(
        task: &mut Task<'t>,
        destination: &'a Destination,
        extension: &str,
        context: &'a IoContext,
    ) -> Result<Self> {
        let (plan, packing) = (task.setting.plan, destination.packing());
        let (location, place) = match destination {
            Destination::Mirror(mirror) => {
                context.storage.make_folder(&mirror.location)?;
                let (files, inputs) = (&plan.dataset.files, plan.write_inputs(task.index));
                return Ok(Self::Mirror(
                    &mirror.location,
                    MirrorWriter::new(mirror, files, inputs, context).into(),
                ));
            }
            Destination::Folder(folder) => {
                context.storage.make_folder(&folder.location)?;
                (folder.part(task.index), Place::Folder(folder.location.clone()))
            }
            Destination::File { .. } => {
                let name = task.name_file(extension);
                (task.work().join(&name), Place::Piece(name))
            }
        };
        let draft = context.draft(&location)?;
        let stream = (Encoder::new(CrcWriter::new(draft), packing, context)?, 0).into();
        Ok(Self::File(FileWriter { stream, kind: packing.kind, place }.into()))
    }

    pub fn outlet(&self) -> Outlet<'_> {
        match self {
            Self::File(writer) => Outlet::File(&**writer),
            Self::Mirror(_, writer) => Outlet::File(&**writer),
        }
    }

    /// Makes the part durable. `task` gives it up again unless it commits.
    pub fn finish(self, task: &mut Task, context: &IoContext) -> Result<Part> {
        let FileWriter { stream, kind, place } = match self {
            Self::File(writer) => *writer,
            Self::Mirror(folder, writer) => {
                let (files, unpublished) = writer.finish();
                task.closed.extend_from_slice(&files);
                task.effort.written_bytes += unpublished.release();
                return context.storage.sync_folder(folder).map(|()| Part::Mirrored(files));
            }
        };
        let (encoder, given_bytes) = stream.into_inner().expect("no thread has panicked");
        let summed = encoder.finish()?;
        let (checksum, bytes, draft) =
            (summed.crc().sum(), summed.get_ref().bytes, summed.into_inner());
        task.effort.written_bytes += bytes;
        match place {
            Place::Piece(name) => {
                let footer_at =
                    kind.is_columnar().then_some(kind.magic().len() as u64 + given_bytes);
                draft.commit().map(|()| Part::Piece { name, bytes, checksum, footer_at })
            }
            Place::Folder(folder) => {
                let closed =
                    task.closed.push_mut(draft.park(&format!("part-{}", task.tag))?).clone();
                context.storage.sync_folder(&folder).map(|()| Part::ClosedDraft(closed))
            }
        }
    }
}

impl SharedOutput for FileWriter {
    fn put(&self, piece: Piece) -> Result<()> {
        let (encoder, given_bytes) = &mut *lock(&self.stream);
        *given_bytes += piece.bytes() as u64;
        encoder.put(piece)
    }

    fn kind(&self) -> FileKind {
        self.kind
    }
}

/// Checks an output's `parts`, one of each write task, and joins them if it is one file. A folder is locked.
pub fn gather<'a>(
    task: &mut Task,
    destination: &Destination,
    parts: impl Iterator<Item = &'a Part>,
    context: &IoContext,
) -> Result<Finished> {
    let (job_dir, storage) = (Some(&task.setting.directory.location), &context.storage);
    match destination {
        Destination::File { .. } => join(task, destination, parts, context),
        Destination::Folder(folder) => {
            let lock = folder.prepare(job_dir, storage)?;
            let parts = checked(task, parts)?.into_iter().map(FinishedPart::ClosedDraft);
            Ok(Finished::Folder(folder.clone(), parts.collect(), lock))
        }
        Destination::Mirror(mirror) => {
            let lock = FolderLock::take(&mirror.location, job_dir, storage)?;
            let files = checked(task, parts)?;
            if files.len() != task.setting.plan.dataset.files.counted().len() {
                return Err(task.unfit_records());
            }
            Ok(Finished::Mirror(mirror.clone(), files, None, lock))
        }
    }
}

/// The files of `parts`, if all still wait.
fn checked<'a>(task: &mut Task, parts: impl Iterator<Item = &'a Part>) -> Result<Vec<ClosedDraft>> {
    let mut all = Vec::new();
    for (writer, part) in parts.enumerate() {
        let files = match part {
            Part::ClosedDraft(file) => std::slice::from_ref(file),
            Part::Mirrored(files) => files,
            Part::Piece { .. } => return Err(task.unfit_records()),
        };
        for file in files {
            task.rely_on(file.place(), Stage::Write, writer);
            file.check()?;
            all.push(file.clone());
        }
    }
    Ok(all)
}

/// Pieces of text are compressed already, as members of one archive. Of Parquet, the row groups are joined.
fn join<'a>(
    task: &mut Task,
    destination: &Destination,
    parts: impl Iterator<Item = &'a Part>,
    context: &IoContext,
) -> Result<Finished> {
    let (mut pieces, mut details, kind) = (Vec::new(), Vec::new(), destination.packing().kind);
    for (writer, part) in parts.enumerate() {
        let Part::Piece { name, bytes, checksum, footer_at } = part else {
            return Err(task.unfit_records());
        };
        let (location, _) = pieces.push_mut((task.work().join(name), 0..*bytes));
        task.rely_on(&*location, Stage::Write, writer);
        details
            .push((*checksum, footer_at.map_or(0..*bytes, |end| kind.magic().len() as u64..end)));
        task.effort.read_bytes += bytes;
        task.effort.written_bytes += bytes;
    }
    let mut output = Output::joined(destination, context)?;
    let mut buffer = vec![0; context.layout().share_bytes.min(COPY_BYTES)];
    let queue = context.queue(&pieces);
    while let Some((writer, bytes)) = queue.next()? {
        let ((location, range), (expected, body)) = (&pieces[writer], &details[writer]);
        let mut bytes = bytes.map_err(Error::reading_run(location))?;
        let (mut checksum, mut footer) = (crc32fast::Hasher::new(), Vec::new());
        for offset in range.clone().step_by(buffer.len()) {
            let length = (range.end - offset).min(buffer.len() as u64);
            let chunk = &mut buffer[..length as usize];
            bytes.read_exact(chunk).map_err(Error::reading_run(location))?;
            checksum.update(chunk);
            let [start, end] =
                [body.start, body.end].map(|at| at.saturating_sub(offset).min(length) as usize);
            output.put(Piece::Bytes(&chunk[start..end]))?;
            footer.extend_from_slice(&chunk[end..]);
        }
        if checksum.finalize() != *expected {
            return Err(Error::damaged(location, "it fails its checksum"));
        }
        if kind.is_columnar() {
            output.put(Piece::Footer(FooterPart::Joined(&footer)))?;
        }
    }
    output.finish()
}
