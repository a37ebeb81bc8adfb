//! A file or object that is being written, and that nobody sees yet.

use std::fs;
use std::io::{self, Write};
use std::path::PathBuf;

use dupmill_common::error::{Error, Result};
use dupmill_common::files::cleanup::{self, Guard};
use dupmill_common::files::{HIDDEN_PREFIX, HiddenFile, NewName};
use serde::{Deserialize, Serialize};

use crate::location::Location;
use crate::s3::{ClosedUpload, Upload};
use crate::stamp::Stamp;
use crate::storage::Storage;

/// Takes its location's place when committed. Dropped, or on a signal, it leaves nothing.
pub struct Draft {
    location: Location,
    body: Body,
    /// How much has been written.
    pub bytes: u64,
}

enum Body {
    File(HiddenFile),
    Object { upload: Upload, _abort: Guard },
}

/// A file or object that has just taken its place.
#[must_use = "it is not durable until it is synced"]
pub struct Visible {
    location: Location,
    name: Option<NewName>,
}

impl Visible {
    /// Makes sure that a power cut does not undo the rename.
    pub fn sync(self) -> Result<()> {
        self.name
            .map_or(Ok(()), NewName::sync)
            .map_err(Error::io("sync the folder of", self.location))
    }
}

/// A whole draft that waits, closed, for any process to commit it.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ClosedDraft {
    location: Location,
    place: ClosedPlace,
    /// The draft's length. Format 1 of job directories has none.
    #[serde(default)]
    pub bytes: u64,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
enum ClosedPlace {
    /// A dot file, by its path or else beside the location. Its stamp stays the same when it is renamed.
    File(PathBuf, Stamp),
    Upload(ClosedUpload),
}

impl Draft {
    /// Starts an empty draft, which will replace even a link at `location`. An upload holds up to `upload_bytes` in memory.
    /// With a `folder`, the draft is to be [closed](Self::park) there, though `location` may lie deeper.
    pub fn new(
        storage: &Storage,
        folder: Option<&Location>,
        location: &Location,
        upload_bytes: usize,
    ) -> Result<Self> {
        let body = match location {
            Location::Path(path) => {
                let start = match folder {
                    Some(Location::Path(top)) => &top.join(path.file_name().unwrap_or_default()),
                    _ => path,
                };
                let hidden = HiddenFile::replacing(start, path, storage.audience());
                Body::File(hidden.map_err(Error::io("write", location))?)
            }
            Location::S3 { bucket, key } => {
                let upload = storage.bucket(bucket)?.upload(key, upload_bytes);
                Body::Object { _abort: cleanup::on_interrupt(upload.aborter()), upload }
            }
        };
        Ok(Self { location: location.clone(), body, bytes: 0 })
    }

    /// Fails now if the draft could not be stored. An upload would otherwise fail only with its first part.
    pub fn probed(self) -> Result<Self> {
        if let Body::Object { upload, .. } = &self.body {
            upload.probe().map_err(Error::io("write", &self.location))?;
        }
        Ok(self)
    }

    /// Makes a file durable, so that little is left to fail in [`Draft::reveal`].
    pub fn sync(&self) -> Result<()> {
        match &self.body {
            Body::File(hidden) => hidden.sync().map_err(Error::io("write", &self.location)),
            Body::Object { .. } => Ok(()),
        }
    }

    /// Puts the synced draft in place, in one step. If this fails, the earlier file is unchanged.
    pub fn reveal(self) -> Result<Visible> {
        let revealed = match self.body {
            Body::File(hidden) => hidden.replace().map(Some),
            Body::Object { upload, .. } => upload.finish().map(|()| None),
        };
        let name = revealed.map_err(Error::io("write", &self.location))?;
        Ok(Visible { location: self.location, name })
    }

    /// Puts the draft in place, durably.
    pub fn commit(self) -> Result<()> {
        self.sync()?;
        self.reveal()?.sync()
    }

    /// Closes the draft for a later commit. A file gets a name that holds `tag`, which is durable once its folder is synced.
    pub fn park(self, tag: &str) -> Result<ClosedDraft> {
        self.sync()?;
        let place = match self.body {
            Body::File(mut hidden) => hidden.file.metadata().and_then(|file| {
                let path = hidden.rename(&format!("{HIDDEN_PREFIX}{tag}"));
                hidden.create_new().map(|_unsynced| ClosedPlace::File(path, (&file).into()))
            }),
            Body::Object { upload, .. } => upload.close().map(ClosedPlace::Upload),
        };
        let place = place.map_err(Error::io("write", &self.location))?;
        Ok(ClosedDraft { location: self.location, place, bytes: self.bytes })
    }
}

impl Write for Draft {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let written = match &mut self.body {
            Body::File(hidden) => hidden.write_behind(bytes),
            Body::Object { upload, .. } => upload.write_all(bytes),
        };
        written.map_err(Error::io("write", &self.location))?;
        self.bytes += bytes.len() as u64;
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl ClosedDraft {
    /// Where the draft is to go.
    pub fn location(&self) -> &Location {
        &self.location
    }

    /// Fails if a closed file has been lost or cut, so that publishing does not start in vain.
    pub fn check(&self) -> Result<()> {
        let (Location::Path(path), ClosedPlace::File(name, stamp)) = (&self.location, &self.place)
        else {
            return Ok(());
        };
        match path.with_file_name(name).metadata().or_else(|_| path.metadata()) {
            Ok(file) if Stamp::from(&file) == *stamp => Ok(()),
            _ => Err(self.lost()),
        }
    }

    /// The draft's name in messages.
    pub fn place(&self) -> String {
        match (&self.location, &self.place) {
            (Location::Path(path), ClosedPlace::File(name, _)) => {
                path.with_file_name(name).display().to_string()
            }
            _ => format!("the upload of {}", self.location),
        }
    }

    fn lost(&self) -> Error {
        Error::damaged(self.place(), "it is missing or has been changed")
    }

    /// Puts the draft in place. Doing so again, or twice at once, is harmless.
    pub fn commit(&self, storage: &Storage) -> Result<()> {
        let committed = match (&self.location, &self.place) {
            (Location::Path(path), ClosedPlace::File(name, _)) => {
                fs::rename(path.with_file_name(name), path)
            }
            (Location::S3 { bucket, key }, ClosedPlace::Upload(upload)) => {
                storage.bucket(bucket)?.complete(key, upload)
            }
            _ => Err(io::ErrorKind::InvalidData.into()),
        };
        match committed {
            Err(cause) if cause.kind() == io::ErrorKind::NotFound => match self.place {
                ClosedPlace::File(..) => self.check(),
                ClosedPlace::Upload(_) => Err(self.lost()),
            },
            committed => committed.map_err(Error::io("write", &self.location)),
        }
    }

    /// Frees the draft, as far as can be done. What stays behind is invisible.
    pub fn abandon(&self, storage: &Storage) {
        match (&self.location, &self.place) {
            (Location::Path(path), ClosedPlace::File(name, _)) => {
                drop(fs::remove_file(path.with_file_name(name)))
            }
            (Location::S3 { bucket, key }, ClosedPlace::Upload(upload)) => {
                drop(storage.bucket(bucket).map(|bucket| bucket.abandon(key, upload)));
            }
            _ => {}
        }
    }
}
