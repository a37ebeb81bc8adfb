//! Writes a run. Each thread writes ranges of hashes, so the segments lie in the file in no order.

use std::io::Write;
use std::path::Path;
use std::sync::{Arc, Mutex};

use dupmill_common::entries::{BLOCK_HEAD_BYTES, Entry, MAX_HEAD_BYTES, block_head};
use dupmill_common::error::{Error, Result};
use dupmill_common::files::{Audience, HiddenFile, ReadAt, TempDir, TempWriter};
use dupmill_common::threads::lock;

use super::node::{
    INDEX_ITEM_BYTES, IndexItem, NODE_ITEMS, POINTER_BYTES, Pointer, prefix_of_item,
};
use super::read::{KeyRun, RunSummary, StoredFile};
use crate::moment::Moment;

/// A block of entries ends at this many keys, which keeps its filter sparse.
const BLOCK_KEYS: usize = 32;
/// A block also ends at this many bytes, since finding a key means reading the key's whole block.
const BLOCK_BYTES: usize = 1 << 10;
/// A longer entry has a segment to itself, and is never copied into a writer's buffer.
const LONG_ENTRY_BYTES: usize = (16 << 10) - BLOCK_BYTES - BLOCK_HEAD_BYTES;
/// A segment also ends when its blocks have this many bytes.
const SEGMENT_BYTES: usize = 128 << 10;
/// The most that a segment takes, with its index.
pub const WRITER_BYTES: usize =
    SEGMENT_BYTES + 2 * BLOCK_BYTES + LONG_ENTRY_BYTES + NODE_ITEMS * INDEX_ITEM_BYTES;

/// A run that is being written. A dropped draft leaves no file.
pub struct RunDraft {
    file: Arc<dyn ReadAt>,
    written: Mutex<Written>,
}

struct Written {
    target: Target,
    root: Vec<[u8; POINTER_BYTES]>,
    summary: RunSummary,
}

enum Target {
    Stored(HiddenFile),
    Temp(TempWriter),
}

impl RunDraft {
    /// Starts a run that is to become the file `name` in `folder`.
    pub(crate) fn stored(folder: &Path, name: String, audience: Audience) -> Result<Self> {
        let path = folder.join(&name);
        let opened = HiddenFile::for_audience(&path, audience)
            .and_then(|hidden| Ok((hidden.file.try_clone()?, hidden)));
        let (file, hidden) = opened.map_err(Error::io("write", path.display()))?;
        Ok(Self::new(Arc::new(StoredFile::new(file, path)), Target::Stored(hidden), name))
    }

    /// Starts a run in the temp folder.
    pub(crate) fn temporary(temp_dir: &TempDir) -> Result<Self> {
        let writer = temp_dir.create_file()?;
        Ok(Self::new(writer.file.clone(), Target::Temp(writer), String::new()))
    }

    fn new(file: Arc<dyn ReadAt>, target: Target, name: String) -> Self {
        let summary = RunSummary { name, ..RunSummary::empty() };
        Self { file, written: Mutex::new(Written { target, root: Vec::new(), summary }) }
    }

    /// How much has been written.
    pub fn bytes(&self) -> u64 {
        lock(&self.written).summary.bytes
    }

    /// The length of the largest block in the ranges that have ended.
    pub fn block_bytes(&self) -> usize {
        lock(&self.written).summary.block_bytes as usize
    }

    /// A writer for one thread.
    pub fn part(&self) -> RunPart<'_> {
        let (segment, filled, block, index, page) = Default::default();
        RunPart { draft: self, segment, filled, block, index, page, added: RunSummary::empty() }
    }

    /// The run, unless it has no key. Every part must have ended its last range.
    pub fn finish(self) -> Result<Option<KeyRun>> {
        let mut root = std::mem::take(&mut lock(&self.written).root);
        if root.is_empty() {
            return Ok(None);
        }
        // Pages with the same prefix are from one range, and so are in order already.
        root.sort_by_key(prefix_of_item);
        let Pointer { bytes: root_bytes, .. } = self.append(&[], &root)?;
        let root_checksum = crc32fast::hash(root.as_flattened());
        let Written { target, summary, .. } =
            self.written.into_inner().expect("no thread has panicked");
        let unnamed_file = if let Target::Stored(hidden) = target { Some(hidden) } else { None };
        let summary = RunSummary { root_bytes, root_checksum, ..summary };
        Ok(Some(KeyRun { summary, file: self.file, root, unnamed_file: Mutex::new(unnamed_file) }))
    }

    /// Appends `blocks`, and then a node of `items`. Returns a pointer to the node.
    fn append<const N: usize>(&self, blocks: &[&[u8]], items: &[[u8; N]]) -> Result<Pointer> {
        let node = [&block_head(&[items.as_flattened()]), items.as_flattened()].concat();
        let blocks_bytes: usize = blocks.iter().map(|piece| piece.len()).sum();
        let Written { target, summary, .. } = &mut *lock(&self.written);
        let offset = summary.bytes + blocks_bytes as u64;
        summary.bytes = offset + node.len() as u64;
        let written = blocks.iter().chain(&[&node[..]]).try_for_each(|piece| match target {
            Target::Stored(hidden) => hidden.write_behind(piece),
            Target::Temp(writer) => writer.write_all(piece),
        });
        written.map_err(|cause| Error::io("write", self.file.place())(cause))?;
        let (prefix, bytes) = (prefix_of_item(&items[0]), node.len() as u32);
        Ok(Pointer { prefix, offset, bytes, blocks_bytes: blocks_bytes as u32 })
    }
}

/// One thread's writer. No two parts may write hashes of the same range.
pub struct RunPart<'a> {
    draft: &'a RunDraft,
    /// The blocks of the open segment, up to `filled`.
    segment: Vec<u8>,
    filled: usize,
    block: Option<OpenBlock>,
    index: Vec<[u8; INDEX_ITEM_BYTES]>,
    page: Vec<[u8; POINTER_BYTES]>,
    /// Figures that are still to be added to the run's summary.
    added: RunSummary,
}

struct OpenBlock {
    start: usize,
    keys: usize,
    item: IndexItem,
}

impl RunPart<'_> {
    /// Adds the next key of the range. Keys must come sorted by hash, and then by their bytes.
    #[inline]
    pub fn push(&mut self, hash: u64, key: &[u8], met: Moment) -> Result<()> {
        let entry = Entry::new(key, met.position());
        let met = Moment::at_position(entry.position);
        let RunSummary { keys, oldest, newest, .. } = &mut self.added;
        (*keys, *oldest, *newest) = (*keys + 1, met.min(*oldest), met.max(*newest));
        if entry.room_bytes() > LONG_ENTRY_BYTES {
            return self.push_long(hash, &entry);
        }
        let block = self.block.get_or_insert_with(|| {
            self.segment.resize(WRITER_BYTES, 0);
            self.filled += BLOCK_HEAD_BYTES;
            OpenBlock { start: self.filled - BLOCK_HEAD_BYTES, keys: 0, item: IndexItem::new(hash) }
        });
        self.filled += entry.encode(&mut self.segment[self.filled..]);
        block.item.add(hash);
        block.keys += 1;
        if block.keys == BLOCK_KEYS || self.filled - block.start >= BLOCK_BYTES {
            self.end_block();
            if self.index.len() == NODE_ITEMS || self.filled >= SEGMENT_BYTES {
                self.end_segment()?;
            }
        }
        Ok(())
    }

    /// Ends the range. The next key starts another.
    pub fn end_range(&mut self) -> Result<()> {
        self.end_segment()?;
        self.end_page()
    }

    #[cold]
    fn push_long(&mut self, hash: u64, entry: &Entry<'_>) -> Result<()> {
        self.end_segment()?;
        let (mut entry_head, mut item) = ([0; MAX_HEAD_BYTES], IndexItem::new(hash));
        let [entry_head, key, ..] = entry.pieces(&mut entry_head);
        let bytes = BLOCK_HEAD_BYTES + entry_head.len() + key.len();
        item.add(hash);
        self.added.block_bytes = self.added.block_bytes.max(bytes as u32);
        let block = [&block_head(&[entry_head, key]), entry_head, key];
        self.add_to_page(self.draft.append(&block, &[item.ending_at(bytes)])?)
    }

    fn end_block(&mut self) {
        let Some(OpenBlock { start, item, .. }) = self.block.take() else { return };
        let (head, entries) = self.segment[start..self.filled].split_at_mut(BLOCK_HEAD_BYTES);
        head.copy_from_slice(&block_head(&[entries]));
        self.index.push(item.ending_at(self.filled));
        self.added.block_bytes = self.added.block_bytes.max((self.filled - start) as u32);
    }

    fn end_segment(&mut self) -> Result<()> {
        self.end_block();
        if self.index.is_empty() {
            return Ok(());
        }
        let blocks = &self.segment[..std::mem::take(&mut self.filled)];
        let segment = self.draft.append(&[blocks], &self.index)?;
        self.index.clear();
        self.add_to_page(segment)
    }

    fn add_to_page(&mut self, segment: Pointer) -> Result<()> {
        self.page.push(segment.encode());
        if self.page.len() == NODE_ITEMS { self.end_page() } else { Ok(()) }
    }

    fn end_page(&mut self) -> Result<()> {
        if self.page.is_empty() {
            return Ok(());
        }
        let page = self.draft.append(&[], &self.page)?;
        self.page.clear();
        let Written { root, summary, .. } = &mut *lock(&self.draft.written);
        root.push(page.encode());
        summary.keys += std::mem::take(&mut self.added.keys);
        summary.oldest = summary.oldest.min(self.added.oldest);
        summary.newest = summary.newest.max(self.added.newest);
        summary.block_bytes = summary.block_bytes.max(self.added.block_bytes);
        Ok(())
    }
}
