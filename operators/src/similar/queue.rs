//! A priority queue that spills.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use dupmill_common::entries::{Entry, Shelf, Spill};
use dupmill_common::error::Result;

/// This many items are written, and read back, at once.
const BLOCK_ITEMS: usize = 128;
/// This many runs of one level are merged into one of the next. An item is thus rewritten a logarithmic number of times.
const FAN_IN: usize = 8;

/// Gives back items of `N` numbers, least first.
pub(super) struct Queue<'a, const N: usize> {
    fresh: BinaryHeap<Reverse<[u64; N]>>,
    max_fresh: usize,
    /// Their levels fall from first to last. None is empty.
    runs: Vec<SortedRun<N>>,
    shelf: Shelf<'a>,
}

/// Rising items, in blocks that follow each other on the shelf.
struct SortedRun<const N: usize> {
    level: usize,
    /// What is left of the current block, least last.
    block: Vec<[u64; N]>,
    /// The places of the next block, and of the end.
    unread: std::ops::Range<u64>,
}

impl<'a, const N: usize> Queue<'a, N> {
    /// One that holds up to `memory_bytes` of fresh items.
    pub fn new(spill: &'a Spill, memory_bytes: usize) -> Self {
        let max_fresh = (memory_bytes / size_of::<[u64; N]>()).max(1);
        Self {
            fresh: BinaryHeap::with_capacity(max_fresh),
            max_fresh,
            runs: Vec::new(),
            shelf: Shelf::new(spill),
        }
    }

    pub fn push(&mut self, item: [u64; N]) -> Result<()> {
        self.fresh.push(Reverse(item));
        if self.fresh.len() < self.max_fresh {
            return Ok(());
        }
        let run = SortedRun::write(0, &mut self.shelf, |_| Ok(self.fresh.pop().map(|it| it.0)))?;
        self.runs.push(run);
        while let Some(group) = self.runs.last_chunk::<FAN_IN>()
            && let level = group[0].level
            && level == group[FAN_IN - 1].level
        {
            let mut group = self.runs.split_off(self.runs.len() - FAN_IN);
            let merged =
                SortedRun::write(level + 1, &mut self.shelf, |shelf| pop_least(&mut group, shelf))?;
            self.runs.push(merged);
        }
        Ok(())
    }

    /// Takes the least item, if there is one and it is `wanted`.
    pub fn pop_if(&mut self, wanted: impl FnOnce(&[u64; N]) -> bool) -> Result<Option<[u64; N]>> {
        let fresh = self.fresh.peek().map(|least| &least.0);
        let least = self.runs.iter().map(SortedRun::least).chain(fresh).min();
        match least {
            Some(least) if !wanted(least) => Ok(None),
            _ if least == fresh => Ok(self.fresh.pop().map(|least| least.0)),
            _ => pop_least(&mut self.runs, &mut self.shelf),
        }
    }
}

fn pop_least<const N: usize>(
    runs: &mut Vec<SortedRun<N>>,
    shelf: &mut Shelf,
) -> Result<Option<[u64; N]>> {
    let Some(at) = (0..runs.len()).min_by_key(|&at| runs[at].least()) else { return Ok(None) };
    let least = runs[at].block.pop();
    if !runs[at].refill(shelf)? {
        runs.remove(at);
    }
    Ok(least)
}

impl<const N: usize> SortedRun<N> {
    /// Stores the items that `next` gives, which are at least one.
    fn write(
        level: usize,
        shelf: &mut Shelf,
        mut next: impl FnMut(&mut Shelf) -> Result<Option<[u64; N]>>,
    ) -> Result<Self> {
        let (start, mut bytes) = (shelf.end(), Vec::new());
        loop {
            bytes.clear();
            while bytes.len() < BLOCK_ITEMS * size_of::<[u64; N]>()
                && let Some(item) = next(shelf)?
            {
                bytes.extend(item.iter().flat_map(|number| number.to_le_bytes()));
            }
            if bytes.is_empty() {
                let mut run = Self { level, block: Vec::new(), unread: start..shelf.end() };
                return run.refill(shelf).map(|_| run);
            }
            shelf.put(|run| run.push(&Entry::new(&bytes, 0)))?;
        }
    }

    fn least(&self) -> &[u64; N] {
        self.block.last().expect("no run is empty")
    }

    /// Reads the next block if the current one is used up. Returns whether it has any item left.
    fn refill(&mut self, shelf: &mut Shelf) -> Result<bool> {
        if self.block.is_empty() && !self.unread.is_empty() {
            self.unread.start = shelf.read(self.unread.start, &mut Vec::new(), |entry| {
                let items = entry.key.as_chunks().0.as_chunks::<N>().0;
                self.block.extend(items.iter().rev().map(|item| item.map(u64::from_le_bytes)));
                Ok(false)
            })?;
        }
        Ok(!self.block.is_empty())
    }
}

#[cfg(test)]
mod tests {
    use dupmill_common::files::TempDir;
    use rand::rngs::StdRng;
    use rand::{RngExt, SeedableRng};

    use super::*;

    #[test]
    fn items_come_back_least_first_through_several_levels_of_runs() {
        let (spill, mut random) =
            (Spill::new(&TempDir::new(std::env::temp_dir())), StdRng::seed_from_u64(1));
        let (mut queue, mut model) = (Queue::<2>::new(&spill, 3 * 16), BinaryHeap::new());
        let mut deepest = 0;
        for step in 0..30_000 {
            if random.random_bool(if step < 15_000 { 0.7 } else { 0.2 }) {
                let item = [random.random_range(0..500), random.random_range(0..3)];
                queue.push(item).unwrap();
                model.push(Reverse(item));
            } else {
                assert_eq!(queue.pop_if(|_| false).unwrap(), None);
                assert_eq!(queue.pop_if(|_| true).unwrap(), model.pop().map(|least| least.0));
            }
            deepest = deepest.max(queue.runs.first().map_or(0, |run| run.level));
            assert!(queue.runs.len() < FAN_IN * (deepest + 1));
        }
        assert!(deepest >= 3 && model.len() < 5, "{deepest} {}", model.len());
    }
}
