//! Writes one output of a job, so that nobody sees it before it is published.

use std::fs::File;
use std::io::{self, Write};
use std::sync::Mutex;

use dupmill_common::error::{Error, Result};
use dupmill_common::threads::lock;
use dupmill_storage::{ClosedDraft, Draft, FolderLock, Location};

use super::mirror_writer::Unpublished;
use super::{Destination, Encoder, FinishedPart, Mirror, OutputFolder, Packing};
use crate::context::IoContext;
use crate::input::FileKind;
use crate::print::{Piece, SharedOutput};

/// An output that is being written.
pub struct Output<'a> {
    stream: Encoder<Target<'a>>,
    kind: FileKind,
    /// The folder that it is the one part of.
    folder: Option<(OutputFolder, FolderLock)>,
}

/// An output that is whole, and waits for [`Publication::commit`](super::Publication::commit).
pub enum Finished {
    /// A stream or a device, which has had it all.
    Delivered,
    /// A file or an object.
    File(Draft),
    /// A folder, and its parts in order.
    Folder(OutputFolder, Vec<FinishedPart>, FolderLock),
    /// A mirror, its files, and the guard that removes them again if this process wrote them.
    Mirror(Mirror, Vec<ClosedDraft>, Option<Unpublished>, FolderLock),
}

enum Target<'a> {
    /// Something that is written in place, and its name. Only the main output's reader may go away.
    Stream {
        stream: Box<dyn Write + Send + 'a>,
        name: String,
        is_main: bool,
    },
    Draft(Draft),
}

impl<'a> Output<'a> {
    /// The main output, to a stream that messages call `name`.
    pub fn stream(stream: impl Write + Send + 'a, name: &str) -> Self {
        let target = Target::Stream { stream: Box::new(stream), name: name.into(), is_main: true };
        Self { stream: Encoder::plain(target), kind: FileKind::Text, folder: None }
    }

    /// Starts the main output, so that a wrong `destination` is found before any work is done.
    pub fn main(destination: &Destination, context: &IoContext) -> Result<Self> {
        Self::open(destination, destination.packing(), true, context)
    }

    /// Starts any other output.
    pub fn side(destination: &Destination, context: &IoContext) -> Result<Self> {
        Self::open(destination, destination.packing(), false, context)
    }

    /// Starts a file that is joined from others, and so is given its bytes compressed already.
    pub fn joined(destination: &Destination, context: &IoContext) -> Result<Self> {
        let packing = Packing { compression: None, ..destination.packing() };
        Self::open(destination, packing, false, context)
    }

    fn open(
        destination: &Destination,
        packing: Packing,
        is_main: bool,
        context: &IoContext,
    ) -> Result<Self> {
        let draft = |location: &Location| context.draft(location)?.probed().map(Target::Draft);
        let mut folder = None;
        let target = match (destination, destination.device()) {
            (_, Some(path)) => {
                let device = File::options()
                    .append(true)
                    .open(path)
                    .map_err(Error::io("write", path.display()))?;
                Target::Stream {
                    stream: Box::new(device),
                    name: path.display().to_string(),
                    is_main,
                }
            }
            // The file that a link leads to is replaced, and not the link.
            (Destination::File { location, .. }, None) if location.as_link().is_some() => {
                draft(&location.resolved())?
            }
            (Destination::File { location, .. }, None) => draft(location)?,
            (Destination::Folder(parts), None) => {
                folder = Some((parts.clone(), parts.prepare(None, &context.storage)?));
                draft(&parts.part(0))?
            }
            (Destination::Mirror(_), None) => unreachable!("a mirror has a writer of its own"),
        };
        Ok(Self { stream: Encoder::new(target, packing, context)?, kind: packing.kind, folder })
    }

    /// Adds the next `piece`.
    pub fn put(&mut self, piece: Piece) -> Result<()> {
        self.stream.put(piece)
    }

    /// Completes it, and in a file system does all that can fail for want of space.
    pub fn finish(self) -> Result<Finished> {
        let Target::Draft(draft) = self.stream.finish()? else { return Ok(Finished::Delivered) };
        draft.sync()?;
        Ok(match self.folder {
            Some((folder, lock)) => Finished::Folder(folder, vec![FinishedPart::Own(draft)], lock),
            None => Finished::File(draft),
        })
    }
}

impl SharedOutput for Mutex<Output<'_>> {
    fn put(&self, piece: Piece) -> Result<()> {
        lock(self).put(piece)
    }

    fn kind(&self) -> FileKind {
        lock(self).kind
    }
}

impl Target<'_> {
    /// Does `action` to the stream or draft, and names that if it fails.
    fn apply(&mut self, action: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> io::Result<()> {
        match self {
            Self::Stream { stream, name, is_main: true } => {
                Ok(action(stream).map_err(Error::main_output(name))?)
            }
            Self::Stream { stream, name, .. } => {
                Ok(action(stream).map_err(Error::io("write", name))?)
            }
            Self::Draft(draft) => action(draft),
        }
    }
}

impl Write for Target<'_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.apply(|stream| stream.write_all(bytes)).map(|()| bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        self.apply(|stream| stream.flush())
    }
}
