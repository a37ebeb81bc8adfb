//! One input, and the way to its bytes as they are stored.

use std::fs::File;
use std::io::{self, Read};
use std::ops::Range;
use std::os::fd::AsFd;
use std::os::unix::fs::{FileExt, MetadataExt};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use dupmill_common::error::{Error, Result};
use dupmill_common::files::{ReadAt, TempDir};
use dupmill_common::observer::Observer;
use dupmill_keys::format_ending;
use dupmill_storage::{Location, Stamp, Storage};
use serde::{Deserialize, Serialize};

use super::added_columns::AddedValue;
use super::bytes::{Bytes, slice_of, stream_of};
use super::spool::Spool;
use crate::caller_reader::CallerReader;
use crate::options::Compression;

/// The name of standard input.
pub const STANDARD_INPUT: &str = "-";

/// A file, object or pipe.
#[derive(Clone, Serialize, Deserialize)]
pub struct Input {
    /// As the user would write it.
    pub name: PathBuf,
    pub location: Location,
    /// The index of its group in [`super::InputSet::groups`].
    pub group: usize,
    /// How it was when the job began. A pipe has none.
    pub stamp: Option<Stamp>,
    /// When a local file or its attributes last changed, in nanoseconds since 1970. No program can set that back.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub change_time: Option<i64>,
    /// What it becomes under `--mirror`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub mirrored: Option<Box<Mirrored>>,
    /// Only a columnar file has a footer.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) footer: Option<Box<Footer>>,
    /// How many steps of its name lie below the folder that was named; 1 if it was named itself.
    #[serde(default)]
    pub(super) depth: u32,
    /// Whether the job's output takes its place.
    #[serde(skip)]
    pub is_replaced: bool,
    /// Tells a file from one that has taken its name since, as log rotation does.
    #[serde(skip)]
    inode: Option<u64>,
    #[serde(skip)]
    spool: Option<Spool>,
    /// What is read in place of a pipe of this name.
    #[serde(skip)]
    reader: Option<CallerReader>,
}

/// The output that mirrors an input.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Mirrored {
    /// In the mirror's folder.
    pub name: PathBuf,
    pub compression: Option<Compression>,
}

/// What a job keeps of the footer of a Parquet file.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Footer {
    /// The number of its key's type. Those of the inputs are numbered from 0.
    pub key_type: usize,
    /// What the footer takes once it is decoded.
    pub memory_bytes: usize,
    /// The name and the values of pandas' `RangeIndex`, if that is a column of its rows.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub range_index: Option<Box<(String, AddedValue)>>,
    /// The rows and the stored bytes of each row group, until they are cut into splits.
    #[serde(skip)]
    pub row_groups: Vec<(u64, u64)>,
}

impl PartialEq for Input {
    fn eq(&self, other: &Self) -> bool {
        (&self.location, self.group, &self.stamp) == (&other.location, other.group, &other.stamp)
    }
}

impl Input {
    pub(crate) fn pipe(name: &Path, group: usize) -> Self {
        let location = Location::Path(name.into());
        Self {
            name: name.into(),
            location,
            group,
            stamp: None,
            change_time: None,
            mirrored: None,
            footer: None,
            depth: 1,
            is_replaced: false,
            inode: None,
            spool: None,
            reader: None,
        }
    }

    /// Fails if an earlier job has had the `reader`.
    pub(crate) fn of_reader(name: &Path, reader: &CallerReader) -> Result<Self> {
        let problem = "an earlier run has read it; give each run a reader of its own";
        let reader = reader.claim().ok_or_else(|| Error::data(name.display(), problem))?;
        Ok(Self { reader: Some(reader), ..Self::pipe(name, 0) })
    }

    /// The file or pipe at `path`, if it is there and may be read.
    pub(crate) fn at(path: &Path, group: usize) -> Result<Self> {
        let failed = || Error::io("read", path.display());
        let file = path.metadata().map_err(failed())?;
        rustix::fs::access(path, rustix::fs::Access::READ_OK)
            .map_err(|cause| failed()(cause.into()))?;
        // The files of /proc claim to be empty.
        let hides_size = || {
            file.len() == 0
                && File::open(path).and_then(|mut file| file.read_exact(&mut [0])).is_ok()
        };
        let pipe = Self::pipe(path, group);
        Ok(match file.is_file() && !hides_size() {
            true => Self {
                stamp: Some((&file).into()),
                change_time: Some(
                    file.ctime().wrapping_mul(1_000_000_000).wrapping_add(file.ctime_nsec()),
                ),
                inode: Some(file.ino()),
                ..pipe
            },
            false => pipe,
        })
    }

    pub(crate) fn object(location: Location, stamp: Stamp, group: usize) -> Self {
        let named = Self::pipe(location.to_string().as_ref(), group);
        Self { location, stamp: Some(stamp), ..named }
    }

    /// Where it is, past links. Standard input may well be a file.
    pub fn resolved(&self) -> Location {
        match self.name == Path::new(STANDARD_INPUT) {
            true => Location::Path("/dev/stdin".into()).resolved(),
            false => self.location.resolved(),
        }
    }

    /// What messages call it.
    pub fn title(&self) -> String {
        match self.name == Path::new(STANDARD_INPUT) {
            true => "standard input".into(),
            false => self.name.display().to_string(),
        }
    }

    /// Its path below the folder that was named, or its own name if it was named itself.
    pub(crate) fn name_in_folder(&self) -> PathBuf {
        let above = self.name.iter().count().saturating_sub(self.depth as usize);
        self.name.iter().skip(above).collect()
    }

    /// What it becomes, in a job that mirrors it.
    pub fn mirrored(&self) -> &Mirrored {
        self.mirrored.as_ref().expect("the job mirrors its inputs")
    }

    /// What its footer takes in memory, if it is Parquet.
    pub fn footer_bytes(&self) -> usize {
        self.footer.as_ref().map_or(0, |footer| footer.memory_bytes)
    }

    /// Its length as stored, unless it is a pipe.
    pub fn bytes(&self) -> Option<u64> {
        self.stamp.as_ref().map(|stamp| stamp.bytes)
    }

    /// The error for finding it other than it was.
    pub fn changed(&self) -> Error {
        Error::data(
            self.title(),
            "the input changed while the job ran; run the job again when nothing is writing to it",
        )
    }

    /// The error for a `.json` file that is one array, if its `start` is that of an array.
    pub(crate) fn as_one_array(&self, start: &[u8]) -> Option<Error> {
        let is_array =
            start.trim_ascii_start().starts_with(b"[") && format_ending(&self.name)? == "json";
        let problem = "it is one JSON array, and not JSON Lines; convert it with `jq -c '.[]' < in.json > out.jsonl`, \
            or read it as plain lines with --lines";
        is_array.then(|| Error::data(self.title(), problem))
    }

    /// Fails unless it has the size and time that it had. Reads of an object are pinned to its version anyway.
    pub fn check_unchanged(&self, storage: &Storage) -> Result<()> {
        let is_same = self.location.is_remote() || storage.stamp(&self.location)? == self.stamp;
        if is_same { Ok(()) } else { Err(self.changed()) }
    }

    /// If it is a pipe, has its first read keep a copy in the temp folder.
    pub fn spool(&mut self, temp_dir: &TempDir) -> Result<()> {
        self.spool = self.stamp.is_none().then(|| Spool::new(temp_dir)).transpose()?;
        Ok(())
    }

    /// Whether it can be read again.
    pub fn is_rereadable(&self) -> bool {
        self.stamp.is_some() || self.spool.is_some()
    }

    /// Opens a file for reads at any offset. Pipes and objects give `None`.
    pub(crate) fn open_file(&self) -> Result<Option<Arc<dyn ReadAt>>> {
        let (Location::Path(path), Some(_)) = (&self.location, &self.stamp) else {
            return Ok(None);
        };
        let opened = File::open(path).and_then(|file| Ok((file.metadata()?.ino(), file)));
        let (inode, file) = opened.map_err(Error::io("read", self.title()))?;
        if self.inode.is_some_and(|known| known != inode) {
            return Err(self.changed());
        }
        Ok(Some(Arc::new(OpenFile { file, title: self.title() })))
    }

    /// Its bytes from `range.start` to the end that it had at first. Little is read past `range.end`.
    pub(crate) fn open(
        &self,
        range: Range<u64>,
        storage: &Storage,
        read_ahead_bytes: usize,
    ) -> Result<Bytes> {
        Ok(match (self.open_file()?, &self.location, &self.stamp) {
            (Some(file), _, Some(stamp)) => slice_of(file, range.start..stamp.bytes),
            (_, Location::S3 { bucket, key }, Some(stamp)) => {
                let bucket = storage.bucket(bucket)?;
                Box::new(bucket.reader(
                    key,
                    stamp,
                    range.start..stamp.bytes,
                    range.end,
                    read_ahead_bytes,
                ))
            }
            _ => match self.spool.as_ref().map(|spool| (spool, spool.whole())) {
                Some((_, Some((file, bytes)))) => slice_of(file, 0..bytes),
                Some((spool, None)) => spool.tee(self.open_pipe()?),
                None => self.open_pipe()?,
            },
        })
    }

    /// Has `bytes` report progress, and name this input when they fail.
    pub(crate) fn watched(&self, mut bytes: Bytes, observer: &Arc<dyn Observer>) -> Bytes {
        let (title, observer) = (self.title(), Arc::clone(observer));
        stream_of(move |buffer| {
            loop {
                match bytes.read(buffer) {
                    Ok(count) => {
                        observer.advance(count as u64);
                        return Ok(count);
                    }
                    Err(cause) if cause.kind() == io::ErrorKind::Interrupted => {}
                    Err(cause) => return Err(Error::io("read", &title)(cause).into()),
                }
            }
        })
    }

    fn open_pipe(&self) -> Result<Bytes> {
        if let Some(reader) = &self.reader {
            return Ok(Box::new(reader.clone()));
        }
        let file = match self.name == Path::new(STANDARD_INPUT) {
            // `Stdin` itself would pass off a descriptor that cannot be read as an empty input.
            true => io::stdin().as_fd().try_clone_to_owned().map(File::from),
            false => File::open(&self.name),
        };
        Ok(Box::new(file.map_err(Error::io("read", self.title()))?))
    }
}

struct OpenFile {
    file: File,
    title: String,
}

impl ReadAt for OpenFile {
    fn read_exact_at(&self, buffer: &mut [u8], offset: u64) -> io::Result<()> {
        self.file.read_exact_at(buffer, offset).map_err(|cause| match cause.kind() {
            io::ErrorKind::UnexpectedEof => {
                io::Error::other("the input changed: it shrank while the job ran; run the job again when nothing is writing to it")
            }
            _ => cause,
        })
    }

    fn place(&self) -> String {
        self.title.clone()
    }
}
