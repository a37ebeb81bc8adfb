//! Lists of sketches in the temp folder, with a cache. Memory decides only how fast a list is read.
//!
//! A list is a chain of blocks, newest first, and is known by the place of its newest block. A new sketch starts
//! a block, and two blocks of one length are merged, until they are full.

use std::collections::BTreeMap;

use dupmill_common::entries::{Entry, Shelf};
use dupmill_common::error::{Error, Result};
use dupmill_common::memory::Reservation;
use dupmill_common::size::MIB;
use dupmill_dataflow::Workspace;
use dupmill_keys::similarity::Sketch;

/// A sketch, and the place of its document.
pub(super) type Member = (Sketch, u64);

/// This is a power of two, and so many members fit one block of a run.
const BLOCK_MEMBERS: usize = 64;
/// What a block takes in the cache beside its members.
const BLOCK_OVERHEAD_BYTES: usize = 128;
const MAX_CACHE_BYTES: usize = 64 * MIB;

struct Block {
    members: Vec<Member>,
    older: Option<u64>,
}

impl Block {
    fn bytes(&self) -> usize {
        self.members.capacity() * size_of::<Member>() + BLOCK_OVERHEAD_BYTES
    }
}

pub(super) struct SketchLists<'a> {
    workspace: &'a Workspace,
    shelf: Shelf<'a>,
    cache: BTreeMap<u64, Block>,
    cached_bytes: usize,
    /// The memory of a cache that has outgrown its part of a share, and its size.
    room: Option<(Reservation, usize)>,
}

impl<'a> SketchLists<'a> {
    pub fn new(workspace: &'a Workspace) -> Self {
        let shelf = Shelf::new(&workspace.spill);
        Self { workspace, shelf, cache: BTreeMap::new(), cached_bytes: 0, room: None }
    }

    /// Adds `member` to `list`, or starts a list. Returns the longer list.
    pub fn push(&mut self, list: Option<u64>, member: Member) -> Result<u64> {
        let mut block = Block { members: vec![member], older: list };
        while let Some(place) = block.older
            && block.members.len() < BLOCK_MEMBERS
            && self.block(place)?.members.len() == block.members.len()
        {
            let older = self.cache.remove(&place).expect("it was just read");
            self.cached_bytes -= older.bytes();
            block = Block { members: [block.members, older.members].concat(), ..older };
        }
        let mut bytes = Vec::with_capacity(size_of_val(&block.members[..]));
        for (sketch, place) in &block.members {
            bytes.extend_from_slice(sketch.0.map(u64::to_le_bytes).as_flattened());
            bytes.extend(place.to_le_bytes());
        }
        let entry = Entry::new(&bytes, block.older.map_or(0, |place| place + 1));
        let place = self.shelf.put(|run| run.push(&entry))?;
        self.remember(place, block)?;
        Ok(place)
    }

    /// Gives `take` up to `limit` members of `list`, newest first. Returns how many that were.
    pub fn read(
        &mut self,
        list: u64,
        limit: usize,
        mut take: impl FnMut(&[Member]),
    ) -> Result<usize> {
        let (mut next, mut taken) = (Some(list), 0);
        while let Some(place) = next.filter(|_| taken < limit) {
            let block = self.block(place)?;
            let members = &block.members[..block.members.len().min(limit - taken)];
            take(members);
            (next, taken) = (block.older, taken + members.len());
        }
        Ok(taken)
    }

    /// Gives back what it has of the pool.
    pub fn release_memory(&mut self) {
        if self.room.is_some() {
            self.empty_cache();
            self.room = None;
        }
    }

    fn block(&mut self, place: u64) -> Result<&Block> {
        if !self.cache.contains_key(&place) {
            let mut block = Block { members: Vec::new(), older: None };
            self.shelf.read(place, |entry| {
                let members = entry.key.as_chunks().0.as_chunks::<{ Sketch::NUMBERS + 1 }>().0;
                block.members = Vec::from_iter(members.iter().map(|numbers| {
                    let [sketch @ .., place] = numbers.map(u64::from_le_bytes);
                    (Sketch(sketch), place)
                }));
                block.older = entry.position.checked_sub(1);
                Ok(false)
            })?;
            self.remember(place, block)?;
        }
        Ok(&self.cache[&place])
    }

    fn remember(&mut self, place: u64, block: Block) -> Result<()> {
        let layout = self.workspace.layout();
        let max_bytes = self.room.as_ref().map_or(layout.share_bytes / 4, |(_, bytes)| *bytes);
        if self.cached_bytes + block.bytes() > max_bytes {
            self.empty_cache();
            let bytes = (layout.pool_bytes / 3).min(MAX_CACHE_BYTES);
            if bytes > max_bytes.max(MIB / 4) {
                // If the pool cannot spare so much, the cache stays small.
                let room = self.workspace.budget.reserve_at_once(bytes, "sketches, which take");
                self.room = match room {
                    Err(Error::Memory { .. }) => None,
                    room => Some((room?, bytes)),
                };
            }
        }
        self.cached_bytes += block.bytes();
        self.cache.insert(place, block);
        Ok(())
    }

    fn empty_cache(&mut self) {
        self.cache.clear();
        self.cached_bytes = 0;
    }
}
