//! Looks keys up in one run. A probe keeps what it last read, so lookups are quickest in the order of their hashes.

use std::ops::Range;
use std::sync::Mutex;

use dupmill_common::entries::{BLOCK_HEAD_BYTES, Entry, block_entries, same_key};
use dupmill_common::error::{Error, Result};
use dupmill_common::files::ReadAt;
use dupmill_common::threads::lock;

use super::node::{
    INDEX_ITEM_BYTES, IndexItem, NODE_ITEMS, Node, POINTER_BYTES, Pointer, candidates, prefix_of,
    read,
};
use super::read::KeyRun;
use crate::moment::Moment;

/// The most that a probe reads at once, unless a block is longer.
const READ_BYTES: u64 = 32 << 10;
/// A block this near the last searched block is a sign that its neighbours will be wanted too.
const NEAR_BYTES: u64 = 4 << 10;
/// What a probe takes in memory.
pub const PROBE_BYTES: usize = READ_BYTES as usize + 2 * NODE_ITEMS * INDEX_ITEM_BYTES;

/// One thread's place in a run.
pub struct Probe<'a> {
    run: &'a KeyRun,
    /// Held while a block longer than `READ_BYTES` is in memory, since there is room for only one such block.
    long_block: &'a Mutex<()>,
    root_cursor: usize,
    page: Node<POINTER_BYTES>,
    index: Node<INDEX_ITEM_BYTES>,
    /// The buffer starts with the bytes of the file in the range `held`.
    buffer: Vec<u8>,
    held: Range<u64>,
    /// The block that was searched last, and so has been checked.
    searched: Range<u64>,
}

impl<'a> Probe<'a> {
    pub fn new(run: &'a KeyRun, long_block: &'a Mutex<()>) -> Self {
        let (root_cursor, page, index, buffer, held, searched) = Default::default();
        Self { run, long_block, root_cursor, page, index, buffer, held, searched }
    }

    /// The time that the run has for `key`.
    #[inline]
    pub fn find(&mut self, hash: u64, key: &[u8]) -> Result<Option<Moment>> {
        self.find_where(hash, |entry| Ok(same_key(entry.key, key)))
    }

    /// Shows `is_wanted` the entries that have `hash`, and some others, until it wants one. Returns the time of that entry.
    #[inline]
    pub fn find_where(
        &mut self,
        hash: u64,
        mut is_wanted: impl FnMut(&Entry<'_>) -> Result<bool>,
    ) -> Result<Option<Moment>> {
        self.find_in_blocks(hash, |probe, segment, block| {
            probe.search(segment, block, &mut is_wanted)
        })
    }

    /// Has the disk fetch at once what the lookups of `hashes` will read: first the indexes, and then the blocks.
    pub fn announce(&mut self, hashes: &[u64]) -> Result<()> {
        let file = &*self.run.file;
        if !file.has_waited() {
            return Ok(());
        }
        let mut last_start = None;
        let mut announce = |range: Range<u64>| {
            if last_start.replace(range.start) != Some(range.start) {
                file.announce(range);
            }
            Ok(None)
        };
        for &hash in hashes {
            self.find_in_segments(hash, |_, segment| {
                announce(segment.offset..segment.offset + u64::from(segment.bytes))
            })?;
        }
        hashes.iter().try_for_each(|&hash| {
            self.find_in_blocks(hash, |_, _, block| announce(block)).map(drop)
        })
    }

    /// Gives `look` each segment that may hold `hash`, until it finds a time.
    #[inline(always)]
    fn find_in_segments(
        &mut self,
        hash: u64,
        mut look: impl FnMut(&mut Self, Pointer) -> Result<Option<Moment>>,
    ) -> Result<Option<Moment>> {
        let (KeyRun { file, root, .. }, prefix) = (self.run, prefix_of(hash));
        for page in candidates(root, &mut self.root_cursor, prefix) {
            let page = Pointer::decode(&root[page]);
            self.page.load(&**file, page.offset, page.bytes)?;
            for segment in self.page.candidates(prefix) {
                if let Some(met) = look(self, Pointer::decode(&self.page.items()[segment]))? {
                    return Ok(Some(met));
                }
            }
        }
        Ok(None)
    }

    /// The same for each block, which is given as its segment and its range in the file.
    #[inline(always)]
    fn find_in_blocks(
        &mut self,
        hash: u64,
        mut look: impl FnMut(&mut Self, Pointer, Range<u64>) -> Result<Option<Moment>>,
    ) -> Result<Option<Moment>> {
        self.find_in_segments(
            hash,
            #[inline(always)]
            |probe, segment| {
                probe.index.load(&*probe.run.file, segment.offset, segment.bytes)?;
                for number in probe.index.candidates(prefix_of(hash)) {
                    if !IndexItem::may_hold(&probe.index.items()[number], hash) {
                        continue;
                    }
                    let (start, span) =
                        (segment.blocks_offset(), IndexItem::span(probe.index.items(), number));
                    if let Some(met) = look(probe, segment, start + span.start..start + span.end)? {
                        return Ok(Some(met));
                    }
                }
                Ok(None)
            },
        )
    }

    /// Looks for an entry that `is_wanted` in a `block` of `segment`.
    #[inline(never)]
    fn search(
        &mut self,
        segment: Pointer,
        block: Range<u64>,
        is_wanted: impl FnMut(&Entry<'_>) -> Result<bool>,
    ) -> Result<Option<Moment>> {
        let (file, length) = (&*self.run.file, block.end.saturating_sub(block.start));
        if length > READ_BYTES {
            let (_one_at_a_time, mut long) = (lock(self.long_block), vec![0; length as usize]);
            read(file, &mut long, block.start)?;
            return time_of(is_wanted, block_entries(&long, || file.place())?, file);
        }
        if block.start < self.held.start || block.end > self.held.end {
            let is_near = block.start.abs_diff(self.searched.end) < NEAR_BYTES;
            let end = if is_near { segment.offset.min(block.start + READ_BYTES) } else { 0 };
            let bytes = end.saturating_sub(block.start).max(length);
            self.buffer.resize(self.buffer.len().max(bytes as usize), 0);
            (self.held, self.searched) = Default::default();
            read(file, &mut self.buffer[..bytes as usize], block.start)?;
            self.held = block.start..block.start + bytes;
        }
        let text = &self.buffer[(block.start - self.held.start) as usize..][..length as usize];
        let entries = match self.searched == block {
            true => &text[BLOCK_HEAD_BYTES..],
            false => block_entries(text, || file.place())?,
        };
        self.searched = block;
        time_of(is_wanted, entries, file)
    }
}

/// The time of the first of `entries` that `is_wanted`. They are from `file`.
fn time_of(
    mut is_wanted: impl FnMut(&Entry<'_>) -> Result<bool>,
    mut entries: &[u8],
    file: &dyn ReadAt,
) -> Result<Option<Moment>> {
    while !entries.is_empty() {
        let Some(entry) = Entry::decode(&mut entries) else {
            return Err(Error::damaged(file.place(), "an entry is cut short"));
        };
        if is_wanted(&entry)? {
            return Ok(Some(Moment::at_position(entry.position)));
        }
    }
    Ok(None)
}
