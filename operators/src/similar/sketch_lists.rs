//! Lists of sketches in the temp folder.
//!
//! A list is a chain of blocks, newest first. New sketches take in the newest blocks that are no longer than they are,
//! so a sketch is written only a few times.

use dupmill_common::entries::{Entry, Shelf, Spill};
use dupmill_common::error::Result;
use dupmill_keys::similarity::Sketch;

/// A sketch, and the place of its document.
pub(super) type Member = (Sketch, u64);

/// This many members fit one block of a run.
const BLOCK_MEMBERS: usize = 64;

/// The default is the empty list.
#[derive(Clone, Copy, Default)]
pub(super) struct List {
    newest_block: Option<u64>,
    pub members: usize,
}

pub(super) struct SketchLists<'a>(Shelf<'a>);

impl<'a> SketchLists<'a> {
    pub fn new(spill: &'a Spill) -> Self {
        Self(Shelf::new(spill))
    }

    /// Returns `list` with these further `members`, which come newest first.
    pub fn extend(&mut self, list: List, mut members: Vec<Member>) -> Result<List> {
        let (all_members, mut newest_block) = (list.members + members.len(), list.newest_block);
        let (mut block, mut bytes) = (Vec::new(), Vec::new());
        while let Some(place) = newest_block {
            let older = self.read_block(place, &mut bytes, &mut block)?;
            if block.len() > members.len() || block.len() == BLOCK_MEMBERS {
                break;
            }
            members.append(&mut block);
            newest_block = older;
        }
        for block in members.rchunks(BLOCK_MEMBERS) {
            bytes.clear();
            for (sketch, place) in block {
                bytes.extend_from_slice(sketch.0.map(u64::to_le_bytes).as_flattened());
                bytes.extend(place.to_le_bytes());
            }
            let entry = Entry::new(&bytes, newest_block.map_or(0, |place| place + 1));
            newest_block = Some(self.0.put(|run| run.push(&entry))?);
        }
        Ok(List { newest_block, members: all_members })
    }

    /// Gives `take` the blocks that have the newest `limit` members of `list`, each with the number of newer members.
    pub fn read(
        &self,
        list: List,
        limit: usize,
        mut take: impl FnMut(&[Member], usize),
    ) -> Result<()> {
        let (mut next, mut taken, mut block, mut bytes) =
            (list.newest_block, 0, Vec::new(), Vec::new());
        while let Some(place) = next.filter(|_| taken < limit) {
            next = self.read_block(place, &mut bytes, &mut block)?;
            take(&block, taken);
            taken += block.len();
        }
        Ok(())
    }

    /// Fills `members`, and returns the place of the next older block.
    fn read_block(
        &self,
        place: u64,
        buffer: &mut Vec<u8>,
        members: &mut Vec<Member>,
    ) -> Result<Option<u64>> {
        let mut older = None;
        self.0.read(place, buffer, |entry| {
            let stored = entry.key.as_chunks().0.as_chunks::<{ Sketch::NUMBERS + 1 }>().0;
            members.clear();
            members.extend(stored.iter().map(|numbers| {
                let [sketch @ .., place] = numbers.map(u64::from_le_bytes);
                (Sketch(sketch), place)
            }));
            older = entry.position.checked_sub(1);
            Ok(false)
        })?;
        Ok(older)
    }
}
