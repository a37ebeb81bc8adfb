//! Where output goes, and how it appears there: whole, or not at all.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use dupmill_common::cleanup::{self, Guard};
use dupmill_common::error::{Error, Result};
use serde::{Deserialize, Serialize};

use super::{Encoder, OutputFolder};
use crate::context::Context;
use crate::options::Compression;
use crate::storage::{Draft, Location};

/// A named place for output.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Destination {
    /// One file, object or device, compressed as its name says.
    File {
        location: Location,
        compression: Option<Compression>,
    },
    Folder(OutputFolder),
}

impl Destination {
    /// The file that the user means by `name`.
    pub fn file(name: &Path) -> Result<Self> {
        let text = name.to_string_lossy();
        if text.ends_with('/') || name.is_dir() {
            return Err(Error::Usage(format!(
                "{text} is a folder; name a file, or use --output-dir"
            )));
        }
        if let Some(ending) = [".xz", ".bz2"].iter().find(|ending| text.ends_with(*ending)) {
            return Err(Error::Usage(format!(
                "cannot write {ending} files such as {text}; use .gz or .zst"
            )));
        }
        Ok(Self::File {
            location: Location::parse(name)?,
            compression: Compression::of_name(&text),
        })
    }

    /// The file or folder.
    pub fn location(&self) -> &Location {
        match self {
            Self::File { location, .. } | Self::Folder(OutputFolder { location, .. }) => location,
        }
    }

    /// How what is written there is compressed.
    pub fn compression(&self) -> Option<Compression> {
        match self {
            Self::File { compression, .. } | Self::Folder(OutputFolder { compression, .. }) => {
                *compression
            }
        }
    }

    /// The same place, as any process on any machine can find it.
    pub fn resolved(mut self) -> Self {
        let (Self::File { location, .. } | Self::Folder(OutputFolder { location, .. })) = &mut self;
        *location = location.resolved();
        self
    }

    /// Its path, if it is a device, a pipe or an open descriptor, which can only be written in place.
    pub fn device(&self) -> Option<&Path> {
        let Self::File { location: Location::Path(path), .. } = self else { return None };
        let is_descriptor = ["/dev/stdout", "/dev/stderr", "/dev/fd", "/proc"]
            .iter()
            .any(|name| path.starts_with(name));
        (is_descriptor || path.metadata().is_ok_and(|file| !file.is_file())).then_some(path)
    }
}

/// The step that makes a finished output visible.
pub type Commit<'a> = Box<dyn FnOnce() -> Result<()> + 'a>;

/// One output of a job that runs in one process.
pub struct Output<'a> {
    /// Takes the text.
    pub stream: Encoder<Body<'a>>,
    folder: Option<(OutputFolder, Option<NewFolder>)>,
}

/// What an [`Output`] writes to.
pub enum Body<'a> {
    /// Something that is written in place, and its name.
    Stream(Box<dyn Write + Send + 'a>, String),
    Draft(Draft),
}

impl<'a> Output<'a> {
    /// Output to a stream that messages call `name`.
    pub fn stream(stream: impl Write + Send + 'a, name: &str) -> Self {
        Self { stream: Encoder::Plain(Body::Stream(Box::new(stream), name.into())), folder: None }
    }

    /// Starts output to `destination`, so that a wrong one is found before any work is done.
    pub fn open(
        destination: &Destination,
        compression: Option<Compression>,
        context: &Context,
    ) -> Result<Self> {
        let draft = |location: &Location| context.draft(location)?.probed();
        let mut folder = None;
        let body = match (destination, destination.device()) {
            (_, Some(path)) => {
                let device = File::options()
                    .append(true)
                    .open(path)
                    .map_err(Error::io("write", path.display()))?;
                Body::Stream(Box::new(device), path.display().to_string())
            }
            (Destination::File { location, .. }, None) => Body::Draft(draft(location)?),
            (Destination::Folder(parts), None) => {
                parts.check(&context.storage)?;
                folder = Some((parts.clone(), NewFolder::make(&parts.location)?));
                Body::Draft(draft(&parts.part(0))?)
            }
        };
        Ok(Self { stream: Encoder::new(body, compression)?, folder })
    }

    /// Appends `text`.
    pub fn write_text(&mut self, text: &[u8]) -> Result<()> {
        self.stream.write_all(text).map_err(Error::io("write", "the output"))
    }

    /// Completes it, and in a file system does all that can fail for want of space.
    pub fn finish(self, context: &Context) -> Result<Commit<'_>> {
        let draft = match self.stream.finish()? {
            Body::Stream(..) => None,
            Body::Draft(draft) => Some(draft),
        };
        draft.as_ref().map(Draft::sync).transpose()?;
        let folder = self.folder;
        Ok(Box::new(move || match (draft, folder) {
            (Some(draft), Some((folder, _new))) => {
                folder.publish(&context.storage, 1, || draft.commit())
            }
            (draft, _) => draft.map_or(Ok(()), Draft::commit),
        }))
    }
}

impl Write for Body<'_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        match self {
            Self::Stream(stream, name) => Ok(stream
                .write_all(bytes)
                .map(|()| bytes.len())
                .map_err(Error::io("write", name))?),
            Self::Draft(draft) => draft.write(bytes),
        }
    }

    fn flush(&mut self) -> io::Result<()> {
        match self {
            Self::Stream(stream, name) => Ok(stream.flush().map_err(Error::io("write", name))?),
            Self::Draft(draft) => draft.flush(),
        }
    }
}

/// A folder that the job made, which goes again if nothing is published in it.
struct NewFolder {
    path: PathBuf,
    _removal: Guard,
}

impl NewFolder {
    fn make(location: &Location) -> Result<Option<Self>> {
        let Location::Path(path) = location else { return Ok(None) };
        if path.exists() {
            return Ok(None);
        }
        fs::create_dir_all(path).map_err(Error::io("create", location))?;
        let doomed = path.clone();
        Ok(Some(Self {
            path: path.clone(),
            _removal: cleanup::on_interrupt(move || drop(fs::remove_dir(doomed))),
        }))
    }
}

impl Drop for NewFolder {
    fn drop(&mut self) {
        let _unless_it_holds_files = fs::remove_dir(&self.path);
    }
}
