//! Runs on their way to another task. Their blocks are compressed where that pays, and are read as a stream.

use std::io::{self, Read, Write};
use std::sync::Arc;

use lz4_flex::block::{compress_into, decompress_into, get_maximum_output_size};

use super::entry::Entry;
use super::run::{BLOCK_HEAD_BYTES, BlockStream, MAX_WRITE_BYTES, check_block, split_head};
use crate::error::{Error, Result};
use crate::memory::Budget;
use crate::threads::Waiter;

/// Less than this is not worth compressing.
const MIN_PACK_BYTES: usize = 1 << 10;
/// While compression does not pay, the packer skips this many stretches of blocks between trials.
const STRETCHES_PER_TRIAL: usize = 64;

/// Compresses stretches of blocks into packs, for as long as the stretches shrink enough.
pub struct Packer {
    /// The largest share of its size that a stretch may keep.
    worthwhile_share: f64,
    stretches_to_skip: usize,
    buffer: Vec<u8>,
}

impl Packer {
    /// A packer for stretches that shrink to `worthwhile_share` of their size, or less.
    pub fn new(worthwhile_share: f64) -> Self {
        let buffer = vec![0; BLOCK_HEAD_BYTES + get_maximum_output_size(MAX_WRITE_BYTES)];
        Self { worthwhile_share, stretches_to_skip: 0, buffer }
    }

    fn pack(&mut self, blocks: &[u8]) -> Option<&[u8]> {
        if blocks.len() < MIN_PACK_BYTES || self.stretches_to_skip > 0 {
            self.stretches_to_skip = self.stretches_to_skip.saturating_sub(1);
            return None;
        }
        let (head, room) = self.buffer.split_at_mut(BLOCK_HEAD_BYTES);
        let length = compress_into(blocks, room).expect("there is room for the worst case");
        if length as f64 > self.worthwhile_share * blocks.len() as f64 {
            self.stretches_to_skip = STRETCHES_PER_TRIAL;
            return None;
        }
        // No block is empty, so a length of 0 marks a pack.
        head.copy_from_slice(&((length as u64) << 32).to_le_bytes());
        Some(&self.buffer[..BLOCK_HEAD_BYTES + length])
    }
}

/// A stream whose blocks go through a [`Packer`].
pub struct PackingStream<'a, W> {
    /// Receives the blocks and packs.
    pub stream: W,
    /// The thread's packer.
    pub packer: &'a mut Packer,
    /// How much `stream` has been given.
    pub stored_bytes: u64,
}

impl<W: Write> BlockStream for PackingStream<'_, W> {
    fn write_piece(&mut self, bytes: &[u8]) -> io::Result<()> {
        self.stored_bytes += bytes.len() as u64;
        self.stream.write_all(bytes)
    }

    fn write_blocks(&mut self, blocks: &[u8]) -> io::Result<()> {
        let stored = self.packer.pack(blocks).unwrap_or(blocks);
        self.stored_bytes += stored.len() as u64;
        self.stream.write_all(stored)
    }
}

/// One thread's buffers for reading runs once, from start to end.
#[derive(Default)]
pub struct Unpacker {
    stored: Vec<u8>,
    unpacked: Vec<u8>,
}

impl Unpacker {
    /// Gives `emit` every entry of the `run` in the file `place`. No block is longer than `block_bytes`.
    /// A long entry is held in the long-record buffer of `budget`.
    pub fn read(
        &mut self,
        mut run: io::Take<Box<dyn Read + Send>>,
        (place, block_bytes): (&str, u32),
        (budget, waiter): (&Arc<Budget>, &dyn Waiter),
        mut emit: impl FnMut(&Entry<'_>) -> Result<()>,
    ) -> Result<()> {
        self.stored.resize(MAX_WRITE_BYTES, 0);
        self.unpacked.resize(MAX_WRITE_BYTES, 0);
        let mut head = [0; BLOCK_HEAD_BYTES];
        let impossible = || Error::damaged(place, "a block has an impossible length");
        while run.limit() > 0 {
            run.read_exact(&mut head).map_err(Error::reading_run(place))?;
            let (length, checksum) = split_head(head);
            if length == 0 {
                // A pack has its length where a block has its checksum.
                let pack = self.stored.get_mut(..checksum as usize).ok_or_else(impossible)?;
                run.read_exact(pack).map_err(Error::reading_run(place))?;
                let length = decompress_into(pack, &mut self.unpacked).map_err(|_| {
                    Error::damaged(place, "a group of blocks cannot be decompressed")
                })?;
                let mut blocks = &self.unpacked[..length];
                while !blocks.is_empty() {
                    let (head, rest) = blocks.split_first_chunk().ok_or_else(impossible)?;
                    let (length, _) = split_head(*head);
                    let (entries, rest) = rest.split_at_checked(length).ok_or_else(impossible)?;
                    emit_block(*head, entries, place, &mut emit)?;
                    blocks = rest;
                }
                continue;
            }
            if BLOCK_HEAD_BYTES + length > block_bytes as usize {
                return Err(impossible());
            }
            let is_long = length > self.stored.len();
            let _long_record_buffer =
                is_long.then(|| budget.long_record_buffer(waiter)).transpose()?;
            let mut long = vec![0; if is_long { length } else { 0 }];
            let entries = if is_long { &mut long[..] } else { &mut self.stored[..length] };
            run.read_exact(entries).map_err(Error::reading_run(place))?;
            emit_block(head, entries, place, &mut emit)?;
        }
        Ok(())
    }
}

#[inline(never)]
fn emit_block(
    head: [u8; BLOCK_HEAD_BYTES],
    mut entries: &[u8],
    place: &str,
    emit: &mut impl FnMut(&Entry<'_>) -> Result<()>,
) -> Result<()> {
    check_block(head, entries, || place)?;
    while !entries.is_empty() {
        let entry = Entry::decode(&mut entries);
        emit(&entry.ok_or_else(|| Error::damaged(place, "an entry is cut short"))?)?;
    }
    Ok(())
}
