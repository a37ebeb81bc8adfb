//! Opens a finished run, and reads ranges of its entries.

use std::fs::File;
use std::io;
use std::io::IoSliceMut;
use std::num::NonZero;
use std::ops::Range;
use std::ops::RangeInclusive;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::sync::atomic::AtomicU64;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Mutex};

use dupmill_common::entries::{Extent, Run};
use dupmill_common::error::{Error, Result};
use dupmill_common::files::{HiddenFile, ReadAt};
use dupmill_common::threads::lock;
use rustix::fs::{Advice, fadvise};
use rustix::io::{Errno, ReadWriteFlags, preadv2};
use serde::{Deserialize, Serialize};

use super::node::{INDEX_ITEM_BYTES, Node, POINTER_BYTES, Pointer, prefix_of_item};
use crate::moment::Moment;

/// What a manifest says of a run.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct RunSummary {
    /// The name of the run's file.
    pub name: String,
    pub bytes: u64,
    pub keys: u64,
    pub oldest: Moment,
    pub newest: Moment,
    /// The length of the run's largest block.
    pub block_bytes: u32,
    /// The length of the root, which is at the end of the file.
    pub(super) root_bytes: u32,
    pub(super) root_checksum: u32,
    /// About how many of the run's keys a later run has too, or is about to have. Clones share the count.
    pub renewed: Arc<AtomicU64>,
}

impl RunSummary {
    /// The summary of a run without keys. `oldest` starts at the latest possible time, so that any key lowers it.
    pub fn empty() -> Self {
        Self { oldest: Moment::at_position(0), ..Self::default() }
    }

    /// How many pages the run has: at least one.
    pub fn pages(&self) -> u64 {
        u64::from(self.root_bytes) / POINTER_BYTES as u64
    }
}

/// A run that is whole, and open for reading.
pub struct KeyRun {
    pub(crate) summary: RunSummary,
    pub(super) file: Arc<dyn ReadAt>,
    pub(super) root: Vec<[u8; POINTER_BYTES]>,
    /// The file of a store's run has no name until a commit needs it.
    pub(super) unnamed_file: Mutex<Option<HiddenFile>>,
}

impl KeyRun {
    /// Opens the runs in `folder` that a manifest names.
    pub(crate) fn open_all(folder: &Path, summaries: Vec<RunSummary>) -> Result<Vec<Arc<Self>>> {
        summaries.into_iter().map(|summary| Self::open(folder, summary).map(Arc::new)).collect()
    }

    fn open(folder: &Path, summary: RunSummary) -> Result<Self> {
        let path = folder.join(&summary.name);
        let damaged = |problem| Err(Error::damaged(path.display(), problem));
        let opened = File::open(&path).and_then(|file| Ok((file.metadata()?.len(), file)));
        let (bytes, file) = opened.map_err(Error::reading_run(path.display()))?;
        if bytes != summary.bytes {
            return damaged("its length differs from that in the store's manifest");
        }
        let (file, mut root) = (StoredFile::new(file, path.clone()), Node::default());
        root.load(&file, bytes.saturating_sub(summary.root_bytes.into()), summary.root_bytes)?;
        if crc32fast::hash(root.items().as_flattened()) != summary.root_checksum {
            return damaged("it is not the file that the manifest describes");
        }
        let (file, root) = (Arc::new(file), root.items().to_vec());
        Ok(Self { summary, file, root, unnamed_file: Mutex::default() })
    }

    /// The memory that the run takes.
    pub(crate) fn root_bytes(&self) -> usize {
        self.summary.root_bytes as usize
    }

    /// Syncs the run's file and names it, unless the file has a name already. The caller must sync the folder.
    pub(crate) fn sync_and_name(&self) -> Result<()> {
        let Some(hidden) = lock(&self.unnamed_file).take() else { return Ok(()) };
        let named = hidden.sync().and_then(|()| hidden.create_new());
        named.map(|_unsynced| ()).map_err(Error::io("write", self.file.place()))
    }

    /// Reads every index, and fails if one is damaged. A merge would not notice, since it reads no index.
    pub(crate) fn check_indexes(&self) -> Result<()> {
        let mut index = Node::<INDEX_ITEM_BYTES>::default();
        self.for_each_segment(&(0..=u32::MAX), |segment| {
            index.load(&*self.file, segment.offset, segment.bytes)
        })
    }

    /// Gives `take` the segments that may hold any of `prefixes`, in order.
    fn for_each_segment(
        &self,
        prefixes: &RangeInclusive<u32>,
        mut take: impl FnMut(Pointer) -> Result<()>,
    ) -> Result<()> {
        let mut page = Node::default();
        covering(&self.root, prefixes).try_for_each(|pointer| {
            page.load(&*self.file, pointer.offset, pointer.bytes)?;
            covering(page.items(), prefixes).try_for_each(&mut take)
        })
    }

    /// The entries whose hashes start with one of `prefixes`, and some on either side, as a plain run.
    pub(crate) fn entries_in(&self, prefixes: RangeInclusive<u32>) -> Result<Run> {
        let mut segments = Vec::new();
        self.for_each_segment(&prefixes, |segment| {
            segments.push(segment);
            Ok(())
        })?;
        let lengths = segments.iter().map(|segment| segment.blocks_bytes);
        let extent = Extent {
            bytes: lengths.clone().map(u64::from).sum(),
            block_bytes: lengths.max().unwrap_or(0).min(self.summary.block_bytes),
        };
        Ok(Run {
            file: Arc::new(SegmentChain { file: Arc::clone(&self.file), segments }),
            offset: 0,
            extent,
        })
    }
}

/// The `pointers` to the nodes that may hold any of `prefixes`.
fn covering(
    pointers: &[[u8; POINTER_BYTES]],
    prefixes: &RangeInclusive<u32>,
) -> impl Iterator<Item = Pointer> {
    let start = pointers.partition_point(|item| prefix_of_item(item) < *prefixes.start());
    let end = pointers.partition_point(|item| prefix_of_item(item) <= *prefixes.end());
    pointers[start.saturating_sub(1)..end].iter().map(Pointer::decode)
}

/// A file of a store.
pub(super) struct StoredFile {
    file: File,
    path: PathBuf,
    has_waited: AtomicBool,
}

impl StoredFile {
    pub fn new(file: File, path: PathBuf) -> Self {
        Self { file, path, has_waited: false.into() }
    }
}

impl ReadAt for StoredFile {
    fn read_exact_at(&self, buffer: &mut [u8], offset: u64) -> io::Result<()> {
        if !self.has_waited() {
            let (wanted, buffers) = (buffer.len(), &mut [IoSliceMut::new(buffer)]);
            match preadv2(&self.file, buffers, offset, ReadWriteFlags::NOWAIT) {
                Ok(bytes) if bytes == wanted => return Ok(()),
                Ok(_) | Err(Errno::AGAIN) => self.has_waited.store(true, Relaxed),
                // Some file systems cannot tell. The read below meets any other error again.
                Err(_) => {}
            }
        }
        self.file.read_exact_at(buffer, offset)
    }

    fn announce(&self, range: Range<u64>) {
        if let Some(length) = NonZero::new(range.end.saturating_sub(range.start)) {
            let _ = fadvise(&self.file, range.start, Some(length), Advice::WillNeed);
        }
    }

    fn has_waited(&self) -> bool {
        self.has_waited.load(Relaxed)
    }

    fn place(&self) -> String {
        self.path.display().to_string()
    }
}

/// The blocks of several segments, read as if they were contiguous.
struct SegmentChain {
    file: Arc<dyn ReadAt>,
    segments: Vec<Pointer>,
}

impl ReadAt for SegmentChain {
    fn read_exact_at(&self, mut buffer: &mut [u8], mut offset: u64) -> io::Result<()> {
        for segment in &self.segments {
            let skipped = offset.min(segment.blocks_bytes.into());
            let length = (segment.blocks_bytes as usize - skipped as usize).min(buffer.len());
            let piece = buffer.split_off_mut(..length).expect("it is so long");
            self.file.read_exact_at(piece, segment.blocks_offset() + skipped)?;
            offset -= skipped;
        }
        if buffer.is_empty() { Ok(()) } else { Err(io::ErrorKind::UnexpectedEof.into()) }
    }

    fn place(&self) -> String {
        self.file.place()
    }
}
