//! The nodes of a run's tree. A node is a checksummed block of items, sorted by the hash prefix that each starts with.

use std::ops::Range;

use dupmill_common::entries::{BLOCK_HEAD_BYTES, block_entries};
use dupmill_common::error::{Error, Result};
use dupmill_common::files::ReadAt;

pub const POINTER_BYTES: usize = 20;
pub const INDEX_ITEM_BYTES: usize = 40;
/// The most blocks that a segment has, and the most segments that a page has.
pub const NODE_ITEMS: usize = 128;

/// The part of a hash that the tree goes by.
#[inline(always)]
pub fn prefix_of(hash: u64) -> u32 {
    (hash >> 32) as u32
}

/// The least prefix below an item.
#[inline(always)]
pub fn prefix_of_item<const N: usize>(item: &[u8; N]) -> u32 {
    u32::from_le_bytes(field(item, 0))
}

#[inline(always)]
fn field<const N: usize>(item: &[u8], at: usize) -> [u8; N] {
    *item[at..].first_chunk().expect("an item has all its fields")
}

/// An item of the root or of a page: where a node of the next level is.
#[derive(Clone, Copy, Debug)]
pub struct Pointer {
    pub prefix: u32,
    pub offset: u64,
    pub bytes: u32,
    /// If the node is an index, the length of its segment's blocks, which lie right before the index.
    pub blocks_bytes: u32,
}

impl Pointer {
    #[inline(always)]
    pub fn decode(item: &[u8; POINTER_BYTES]) -> Self {
        let [prefix, bytes, blocks_bytes] =
            [0, 12, 16].map(|at| u32::from_le_bytes(field(item, at)));
        Self { prefix, offset: u64::from_le_bytes(field(item, 4)), bytes, blocks_bytes }
    }

    pub fn encode(self) -> [u8; POINTER_BYTES] {
        let mut item = [0; POINTER_BYTES];
        item[..4].copy_from_slice(&self.prefix.to_le_bytes());
        item[4..12].copy_from_slice(&self.offset.to_le_bytes());
        item[12..16].copy_from_slice(&self.bytes.to_le_bytes());
        item[16..].copy_from_slice(&self.blocks_bytes.to_le_bytes());
        item
    }

    pub fn blocks_offset(self) -> u64 {
        self.offset.saturating_sub(self.blocks_bytes.into())
    }
}

/// An item of an index: a block's least prefix, where it ends in its segment, and a Bloom filter of its keys.
pub struct IndexItem(pub [u8; INDEX_ITEM_BYTES]);

impl IndexItem {
    /// The item of a block whose first key has `hash`. That key must still be added.
    #[inline(always)]
    pub fn new(hash: u64) -> Self {
        let mut item = [0; INDEX_ITEM_BYTES];
        item[..4].copy_from_slice(&prefix_of(hash).to_le_bytes());
        Self(item)
    }

    #[inline(always)]
    pub fn add(&mut self, hash: u64) {
        filter_bits(hash).into_iter().for_each(|(at, bit)| self.0[at] |= bit);
    }

    pub fn ending_at(mut self, end: usize) -> [u8; INDEX_ITEM_BYTES] {
        self.0[4..8].copy_from_slice(&(end as u32).to_le_bytes());
        self.0
    }

    #[inline(always)]
    pub fn may_hold(item: &[u8; INDEX_ITEM_BYTES], hash: u64) -> bool {
        filter_bits(hash).into_iter().fold(true, |all, (at, bit)| all & (item[at] & bit != 0))
    }

    /// Where the block with this `number` lies in its segment.
    pub fn span(index: &[[u8; INDEX_ITEM_BYTES]], number: usize) -> Range<u64> {
        let end = |number: usize| u32::from_le_bytes(field(&index[number], 4)).into();
        number.checked_sub(1).map_or(0, end)..end(number)
    }
}

/// A key has one bit in each of the filter's four words, chosen by six of its hash's lowest bits.
#[inline(always)]
fn filter_bits(hash: u64) -> [(usize, u8); 4] {
    std::array::from_fn(|word| {
        let bit = (hash >> (6 * word)) as usize % 64;
        (8 + 8 * word + bit / 8, 1 << (bit % 8))
    })
}

/// The node that was last read at one level. Its items have `N` bytes.
#[derive(Default)]
pub struct Node<const N: usize> {
    block: Vec<u8>,
    offset: Option<u64>,
    /// Where the last search stopped; see [`candidates`].
    pub cursor: usize,
}

impl<const N: usize> Node<N> {
    /// Reads the node of length `bytes` at `offset`, unless that node is loaded already.
    #[inline(always)]
    pub fn load(&mut self, file: &dyn ReadAt, offset: u64, bytes: u32) -> Result<()> {
        if self.offset == Some(offset) { Ok(()) } else { self.read(file, offset, bytes) }
    }

    fn read(&mut self, file: &dyn ReadAt, offset: u64, bytes: u32) -> Result<()> {
        (self.offset, self.cursor) = (None, 0);
        self.block.resize(bytes as usize, 0);
        read(file, &mut self.block, offset)?;
        block_entries(&self.block, || file.place())?;
        self.offset = Some(offset);
        Ok(())
    }

    #[inline(always)]
    pub fn items(&self) -> &[[u8; N]] {
        self.block[BLOCK_HEAD_BYTES..].as_chunks().0
    }

    /// The numbers of the items that may lead to `prefix`.
    #[inline(always)]
    pub fn candidates(&mut self, prefix: u32) -> Range<usize> {
        candidates::<N>(self.block[BLOCK_HEAD_BYTES..].as_chunks().0, &mut self.cursor, prefix)
    }
}

/// Fills `buffer` from `offset`.
pub fn read(file: &dyn ReadAt, buffer: &mut [u8], offset: u64) -> Result<()> {
    file.read_exact_at(buffer, offset).map_err(|cause| Error::reading_run(file.place())(cause))
}

/// The numbers of the `items` that may lead to `prefix`: the last item with a lower prefix, and all items with that
/// prefix. The search continues from `cursor`, so it is quick while the prefixes rise.
#[inline(always)]
pub fn candidates<const N: usize>(
    items: &[[u8; N]],
    cursor: &mut usize,
    prefix: u32,
) -> Range<usize> {
    let start_of =
        |number: usize| items.get(number).map_or(u64::MAX, |it| prefix_of_item(it).into());
    let prefix = u64::from(prefix);
    if start_of(*cursor) >= prefix {
        *cursor = 0;
    }
    while start_of(*cursor + 1) < prefix {
        *cursor += 1;
    }
    let mut end = *cursor;
    while start_of(end) <= prefix {
        end += 1;
    }
    *cursor..end
}
