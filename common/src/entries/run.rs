//! Runs: entries in checksummed blocks. The format is in `docs/internals/formats.md`.

use std::fmt::Display;
use std::io::{self, Write};
use std::sync::Arc;

use super::entry::{Entry, MAX_HEAD_BYTES};
use crate::error::{Error, Result};
use crate::files::ReadAt;

/// The size of a block, unless it holds one larger entry. A merge needs a block of each run.
pub const BLOCK_BYTES: usize = 8 << 10;
/// A block's length and checksum.
pub const BLOCK_HEAD_BYTES: usize = 8;
/// How much a [`RunWriter`] gathers before it writes.
const WRITE_BYTES: usize = 64 << 10;
/// The most that a [`RunWriter`] gives [`BlockStream::write_blocks`] at once.
pub(super) const MAX_WRITE_BYTES: usize = WRITE_BYTES + BLOCK_BYTES;

/// How large a run is.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Extent {
    /// The length of all the run's blocks.
    pub bytes: u64,
    /// The length of the largest block, head included.
    pub block_bytes: u32,
}

impl Extent {
    /// Counts a block that holds `pieces`, and returns the block's head.
    fn add_block(&mut self, pieces: &[&[u8]]) -> [u8; BLOCK_HEAD_BYTES] {
        let head = block_head(pieces);
        let bytes = BLOCK_HEAD_BYTES + split_head(head).0;
        self.bytes += bytes as u64;
        self.block_bytes = self.block_bytes.max(bytes as u32);
        head
    }
}

/// Where a run is.
#[derive(Clone)]
pub struct Run {
    /// The file that holds the run.
    pub file: Arc<dyn ReadAt>,
    /// Where the run starts in the file.
    pub offset: u64,
    /// The run's size.
    pub extent: Extent,
}

impl Run {
    /// Fills `buffer` from `offset`, which counts from the start of the run.
    pub fn read_exact_at(&self, buffer: &mut [u8], offset: u64) -> Result<()> {
        let read = self.file.read_exact_at(buffer, self.offset + offset);
        read.map_err(|cause| Error::reading_run(self.file.place())(cause))
    }

    /// Appends the entries of a run of one block to `out`.
    pub fn read_block(&self, out: &mut Vec<u8>) -> Result<()> {
        let (mut head, at) = ([0; BLOCK_HEAD_BYTES], out.len());
        out.resize(at + self.extent.bytes as usize - BLOCK_HEAD_BYTES, 0);
        self.read_exact_at(&mut head, 0)?;
        self.read_exact_at(&mut out[at..], BLOCK_HEAD_BYTES as u64)?;
        check_block(head, &out[at..], || self.file.place())
    }

    /// Hints that the run will soon be read.
    pub fn announce(&self) {
        self.file.announce(self.offset..self.offset + self.extent.bytes);
    }

    /// Frees the run's disk space, now or later. The run must not be read again.
    pub fn discard(&self) {
        self.file.discard(self.offset..self.offset + self.extent.bytes);
    }

    /// The error for a run that no longer holds what was written.
    pub fn damaged(&self, problem: &str) -> Error {
        Error::damaged(self.file.place(), problem)
    }
}

/// Where a [`RunWriter`] puts blocks. A failure must carry an [`Error`] that names the stream.
pub trait BlockStream {
    /// Takes part of a block.
    fn write_piece(&mut self, bytes: &[u8]) -> io::Result<()>;

    /// Takes whole blocks.
    fn write_blocks(&mut self, blocks: &[u8]) -> io::Result<()>;
}

impl<W: Write> BlockStream for W {
    fn write_piece(&mut self, bytes: &[u8]) -> io::Result<()> {
        self.write_all(bytes)
    }

    fn write_blocks(&mut self, blocks: &[u8]) -> io::Result<()> {
        self.write_all(blocks)
    }
}

/// Writes runs to a stream, one after another.
pub struct RunWriter<W> {
    /// Use it only between runs.
    pub stream: W,
    /// Sealed blocks up to `block_at`; then the open block's head and entries, up to `filled`.
    buffer: Vec<u8>,
    block_at: usize,
    filled: usize,
    extent: Extent,
}

impl<W: BlockStream> RunWriter<W> {
    /// Wraps `stream`.
    pub fn new(stream: W) -> Self {
        let buffer = vec![0; MAX_WRITE_BYTES + BLOCK_HEAD_BYTES];
        Self { stream, buffer, block_at: 0, filled: BLOCK_HEAD_BYTES, extent: Extent::default() }
    }

    /// Adds the next entry.
    #[inline(always)]
    pub fn push(&mut self, entry: &Entry<'_>) -> Result<()> {
        if self.filled - self.block_at + entry.room_bytes() > BLOCK_BYTES {
            if BLOCK_HEAD_BYTES + entry.room_bytes() > BLOCK_BYTES {
                return self.push_block(&entry.pieces(&mut [0; MAX_HEAD_BYTES]));
            }
            self.seal(WRITE_BYTES)?;
        }
        self.filled += entry.encode(&mut self.buffer[self.filled..]);
        Ok(())
    }

    /// Adds `entries` that are already encoded, and shows each to `inspect`. Returns `None` if an entry is cut short. The
    /// blocks have up to 64 KiB, which is too large for a run that is to be merged.
    #[inline(always)]
    pub fn push_encoded(
        &mut self,
        mut entries: &[u8],
        mut inspect: impl FnMut(&Entry<'_>),
    ) -> Result<Option<()>> {
        self.seal(0)?;
        while !entries.is_empty() {
            let mut length = 0;
            while length < entries.len() {
                let mut rest = &entries[length..];
                let Some(entry) = Entry::decode(&mut rest) else { return Ok(None) };
                if length > 0 && entries.len() - rest.len() > WRITE_BYTES {
                    break;
                }
                inspect(&entry);
                length = entries.len() - rest.len();
            }
            let block = entries.split_off(..length).expect("it is so long");
            if block.len() > WRITE_BYTES {
                self.push_block(&[block])?;
            } else {
                self.buffer[self.filled..][..block.len()].copy_from_slice(block);
                self.filled += block.len();
                self.seal(0)?;
            }
        }
        Ok(Some(()))
    }

    /// Adds entries that are already encoded, as a block of their own.
    pub fn push_block(&mut self, pieces: &[&[u8]]) -> Result<()> {
        self.seal(0)?;
        let head = self.extent.add_block(pieces);
        let written =
            [&head[..]].iter().chain(pieces).try_for_each(|it| self.stream.write_piece(it));
        written.map_err(Error::io("write", "a run"))
    }

    /// Ends the run. The next entry starts another.
    pub fn end(&mut self) -> Result<Extent> {
        self.seal(0)?;
        Ok(std::mem::take(&mut self.extent))
    }

    /// Closes the open block, and writes if `write_bytes` have gathered.
    fn seal(&mut self, write_bytes: usize) -> Result<()> {
        let block = &mut self.buffer[self.block_at..self.filled];
        let (head, entries) = block.split_at_mut(BLOCK_HEAD_BYTES);
        if !entries.is_empty() {
            head.copy_from_slice(&self.extent.add_block(&[entries]));
            self.block_at = self.filled;
        }
        if self.block_at >= write_bytes {
            let blocks = &self.buffer[..std::mem::take(&mut self.block_at)];
            self.stream.write_blocks(blocks).map_err(Error::io("write", "a run"))?;
        }
        self.filled = self.block_at + BLOCK_HEAD_BYTES;
        Ok(())
    }
}

/// A block's length and checksum.
pub(super) fn split_head(head: [u8; BLOCK_HEAD_BYTES]) -> (usize, u32) {
    let head = u64::from_le_bytes(head);
    (head as u32 as usize, (head >> 32) as u32)
}

/// Fails unless `head` matches `entries`. The error names `place`.
pub(super) fn check_block<P: Display>(
    head: [u8; BLOCK_HEAD_BYTES],
    entries: &[u8],
    place: impl FnOnce() -> P,
) -> Result<()> {
    if split_head(head) == (entries.len(), crc32fast::hash(entries)) {
        return Ok(());
    }
    Err(Error::damaged(place(), "a block fails its checksum"))
}

/// Checks a whole `block` against its checksum, and returns its encoded entries. An error names `place`.
pub fn block_entries<P: Display>(block: &[u8], place: impl FnOnce() -> P) -> Result<&[u8]> {
    let Some((head, entries)) = block.split_first_chunk() else {
        return Err(Error::damaged(place(), "a block has an impossible length"));
    };
    check_block(*head, entries, place).map(|()| entries)
}

/// The head of a block that holds `pieces`.
pub fn block_head(pieces: &[&[u8]]) -> [u8; BLOCK_HEAD_BYTES] {
    let mut checksum = crc32fast::Hasher::new();
    pieces.iter().for_each(|piece| checksum.update(piece));
    let length: usize = pieces.iter().map(|piece| piece.len()).sum();
    (length as u64 | u64::from(checksum.finalize()) << 32).to_le_bytes()
}

/// Reads one run through a buffer that holds its largest block.
pub struct Cursor<'a> {
    run: &'a Run,
    read_bytes: u64,
    buffer: &'a mut [u8],
    /// Offsets in `buffer`, in this order: the current entry, the next, the next block, the end.
    entry_at: usize,
    next_at: usize,
    block_end: usize,
    filled: usize,
}

impl<'a> Cursor<'a> {
    /// A cursor before the first entry.
    pub fn new(run: &'a Run, buffer: &'a mut [u8]) -> Self {
        Self { run, read_bytes: 0, buffer, entry_at: 0, next_at: 0, block_end: 0, filled: 0 }
    }

    /// Moves to the next entry.
    #[inline(always)]
    pub fn advance(&mut self) -> Result<Option<Entry<'_>>> {
        if self.next_at == self.block_end && !self.open_block()? {
            return Ok(None);
        }
        let mut rest = &self.buffer[self.next_at..self.block_end];
        let Some(entry) = Entry::decode(&mut rest) else {
            return Err(self.run.damaged("an entry is cut short"));
        };
        (self.entry_at, self.next_at) = (self.next_at, self.block_end - rest.len());
        Ok(Some(entry))
    }

    /// The entry that [`Cursor::advance`] last returned.
    #[inline(always)]
    pub fn entry(&self) -> Entry<'_> {
        Entry::decode(&mut &self.buffer[self.entry_at..self.next_at])
            .expect("it was decoded before")
    }

    /// The length of the blocks that the cursor has entered so far.
    pub(super) fn opened_bytes(&self) -> u64 {
        self.read_bytes - (self.filled - self.block_end) as u64
    }

    fn open_block(&mut self) -> Result<bool> {
        if self.block_end == self.filled && self.read_bytes == self.run.extent.bytes {
            return Ok(false);
        }
        let head = self.peek(BLOCK_HEAD_BYTES)?.try_into().expect("a head has eight bytes");
        let (run, (length, _)) = (self.run, split_head(head));
        if length == 0 {
            return Err(run.damaged("a block has an impossible length"));
        }
        let entries = &self.peek(BLOCK_HEAD_BYTES + length)?[BLOCK_HEAD_BYTES..];
        check_block(head, entries, || run.file.place())?;
        self.next_at = self.block_end + BLOCK_HEAD_BYTES;
        self.block_end = self.next_at + length;
        Ok(true)
    }

    /// The `length` bytes after the current block.
    fn peek(&mut self, length: usize) -> Result<&[u8]> {
        if self.filled - self.block_end < length {
            self.buffer.copy_within(self.block_end..self.filled, 0);
            (self.filled, self.block_end) = (self.filled - self.block_end, 0);
            let unread = self.run.extent.bytes - self.read_bytes;
            let more = unread.min((self.buffer.len() - self.filled) as u64);
            let room = &mut self.buffer[self.filled..][..more as usize];
            self.run.read_exact_at(room, self.read_bytes)?;
            self.filled += more as usize;
            self.read_bytes += more;
        }
        let held = &self.buffer[self.block_end..self.filled];
        held.get(..length).ok_or_else(|| self.run.damaged("a block has an impossible length"))
    }
}
