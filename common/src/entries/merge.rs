//! Merges any number of runs, in any order, through a fixed buffer.

use std::collections::VecDeque;

use super::entry::Entry;
use super::order::{DuplicatePositions, Order};
use super::run::{Cursor, Run};
use super::spill::Spill;
use crate::error::Result;

/// Reading more than this at once gains nothing, and overflows the cache.
const AMPLE_READ_BYTES: usize = 256 << 10;

/// Takes an entry with its rank. It is dynamic, so that the large loop of a merge is compiled once.
pub type RankedSink<'a> = dyn FnMut(u64, &Entry<'_>) -> Result<()> + 'a;

/// Calls `emit` with the rank of each entry of `runs`, and the entry, in `order`.
///
/// `buffer` grows to at most `buffer_bytes`, which must hold two of the largest blocks. If the buffer cannot hold a
/// block of every run, some runs are first merged into `spill`.
pub fn merge(
    order: &Order,
    runs: Vec<Run>,
    buffer: &mut Vec<u8>,
    buffer_bytes: usize,
    spill: &Spill,
    emit: &mut RankedSink,
) -> Result<()> {
    if let Some(run) = runs.iter().find(|run| run.extent.block_bytes as usize > buffer_bytes / 2) {
        return Err(run.damaged("a block is larger than any record"));
    }
    let mut needed: usize = runs.iter().map(min_share_bytes).sum();
    let mut runs = VecDeque::from(runs);
    while needed > buffer_bytes {
        // Merge only as many runs as will let the rest fit.
        let (mut group, mut group_needs, mut largest) = (Vec::new(), 0, 0);
        while let Some(run) = runs.pop_front_if(|run| {
            group_needs + min_share_bytes(run) <= buffer_bytes
                && needed - group_needs + largest > buffer_bytes
        }) {
            (group_needs, largest) =
                (group_needs + min_share_bytes(&run), largest.max(min_share_bytes(&run)));
            group.push(run);
        }
        let merged = merge_into_run(order, &group, buffer, buffer_bytes, spill)?;
        needed = needed - group_needs + min_share_bytes(&merged);
        runs.push_back(merged);
    }
    merge_once(order, runs.make_contiguous(), buffer, buffer_bytes, emit)
}

/// Merges `runs` into one run, and discards them. A block of each must fit `buffer_bytes` together.
pub fn merge_into_run(
    order: &Order,
    runs: &[Run],
    buffer: &mut Vec<u8>,
    buffer_bytes: usize,
    spill: &Spill,
) -> Result<Run> {
    let merged = spill.write_run(|writer| {
        merge_once(order, runs, buffer, buffer_bytes, &mut |_, entry| writer.push(entry))
    })?;
    runs.iter().for_each(Run::discard);
    Ok(merged)
}

/// The least share of the buffer that `run` can be read through.
fn min_share_bytes(run: &Run) -> usize {
    run.extent.block_bytes as usize
}

fn merge_once(
    order: &Order,
    runs: &[Run],
    buffer: &mut Vec<u8>,
    buffer_bytes: usize,
    emit: &mut RankedSink,
) -> Result<()> {
    let needed: usize = runs.iter().map(min_share_bytes).sum();
    let spare = ((buffer_bytes - needed) / runs.len().max(1)).min(AMPLE_READ_BYTES);
    let share = |run: &Run| run.extent.bytes.min((min_share_bytes(run) + spare) as u64) as usize;
    buffer.resize(runs.iter().map(share).sum(), 0);
    let mut rest = buffer.as_mut_slice();
    let cursor =
        |run| Cursor::new(run, rest.split_off_mut(..share(run)).expect("it holds every share"));
    let mut heap = Heap { order, cursors: runs.iter().map(cursor).collect(), heads: Vec::new() };
    (0..runs.len()).try_for_each(|cursor| heap.insert(cursor))?;

    let combining = matches!(order, Order::Hash(..));
    let keeps_losers = matches!(order, Order::Hash(_, DuplicatePositions::Keep));
    // The cursors that have been taken out of the heap, since their entries combine with the top entry.
    let mut equals = Vec::new();
    while let Some(&Head { rank, cursor }) = heap.heads.first() {
        // Any other entry of this key is next in line, so it is a child of the top.
        while combining && heap.heads.iter().skip(1).take(2).any(|head| head.rank == rank) {
            let second = heap.lesser_child(0);
            let other = heap.heads[second].cursor;
            if !heap.cursors[cursor].entry().combines_with(&heap.cursors[other].entry()) {
                break;
            }
            heap.remove(second);
            equals.push(other);
        }
        let mut entry = heap.cursors[cursor].entry();
        equals.iter().for_each(|&other| entry.combine(&heap.cursors[other].entry()));
        emit(rank, &entry)?;
        if keeps_losers {
            for &other in equals.iter().chain([&cursor]) {
                let position = heap.cursors[other].entry().position;
                let loser =
                    Entry::loser(entry.key, position).filter(|_| position != entry.position);
                loser.map_or(Ok(()), |loser| emit(rank, &loser))?;
            }
        }
        heap.advance_top()?;
        equals.drain(..).try_for_each(|other| heap.insert(other))?;
    }
    Ok(())
}

#[derive(Clone, Copy)]
struct Head {
    rank: u64,
    cursor: usize,
}

/// A binary heap of cursors, least entry on top.
struct Heap<'a> {
    order: &'a Order,
    cursors: Vec<Cursor<'a>>,
    heads: Vec<Head>,
}

impl Heap<'_> {
    #[inline(always)]
    fn next_head(&mut self, cursor: usize) -> Result<Option<Head>> {
        let entry = self.cursors[cursor].advance()?;
        Ok(entry.map(|entry| Head { rank: self.order.rank(&entry, 0), cursor }))
    }

    /// Advances a cursor that is not in the heap, and inserts the cursor.
    #[inline]
    fn insert(&mut self, cursor: usize) -> Result<()> {
        if let Some(head) = self.next_head(cursor)? {
            self.heads.push(head);
            self.sift_up(self.heads.len() - 1, 0, head);
        }
        Ok(())
    }

    #[inline(always)]
    fn advance_top(&mut self) -> Result<()> {
        match self.next_head(self.heads[0].cursor)? {
            Some(head) => self.replace(0, head),
            None => self.remove(0),
        }
        Ok(())
    }

    /// Removes the top or one of its children.
    #[inline]
    fn remove(&mut self, at: usize) {
        if let Some(last) = self.heads.pop().filter(|_| at < self.heads.len()) {
            self.replace(at, last);
        }
    }

    /// Replaces the head at `top`. The hole sinks to the bottom first: the new head mostly belongs near there, and the
    /// way down then needs no branch that could be mispredicted.
    #[inline(always)]
    fn replace(&mut self, top: usize, head: Head) {
        let mut hole = top;
        while 2 * hole + 1 < self.heads.len() {
            let child = self.lesser_child(hole);
            self.heads[hole] = self.heads[child];
            hole = child;
        }
        self.sift_up(hole, top, head);
    }

    #[inline(always)]
    fn sift_up(&mut self, mut hole: usize, top: usize, head: Head) {
        while hole > top && self.is_less(head, self.heads[(hole - 1) / 2]) {
            self.heads[hole] = self.heads[(hole - 1) / 2];
            hole = (hole - 1) / 2;
        }
        self.heads[hole] = head;
    }

    #[inline(always)]
    fn lesser_child(&self, parent: usize) -> usize {
        let left = 2 * parent + 1;
        let right = self.heads.get(left + 1);
        left + usize::from(right.is_some_and(|&right| self.is_less(right, self.heads[left])))
    }

    #[inline(always)]
    fn is_less(&self, a: Head, b: Head) -> bool {
        if a.rank == b.rank { self.wins_tie(a, b) } else { a.rank < b.rank }
    }

    #[inline(never)]
    fn wins_tie(&self, a: Head, b: Head) -> bool {
        let (a, b) = (self.cursors[a.cursor].entry(), self.cursors[b.cursor].entry());
        self.order.break_tie(&a, &b).is_lt()
    }
}
