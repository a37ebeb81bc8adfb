//! Sorts the rows of a table.

use dupmill_common::entries::{Entry, Order, common_prefix};

use super::rows::{Carried, Row, Table};

/// Ties of fewer rows than this are compared directly, and not ranked again.
const FEW_ROWS: usize = 4;

impl Table {
    /// Makes a row of each of the `entries` in [`Table::bytes`]. Returns `None` if the bytes hold anything else.
    pub fn list(&mut self, order: &Order, entries: usize) -> Option<()> {
        let mut rest = self.bytes.as_slice();
        for index in 0..entries {
            let entry = Entry::decode(&mut rest)?;
            Carried::of(&entry).store_in(&mut self.carried, index);
            self.rows.push(Row::new(entry.position, &entry, &self.bytes));
        }
        if matches!(order, Order::Bytes | Order::Count) {
            // Neighbours in these orders often start alike, and a rank holds only eight bytes.
            let prefix_bytes =
                common_prefix(self.rows.iter().map(|row| row.key(&self.bytes))).len();
            for index in 0..entries {
                self.rows[index].rank = order.rank(&self.entry(index), prefix_bytes);
            }
        }
        rest.is_empty().then_some(())
    }

    /// Puts the rows in the order that they were loaded for.
    ///
    /// Ranks are mostly spread evenly, so one pass of a counting sort leaves little to compare.
    pub fn sort(&mut self, order: &Order) {
        let ranks = self.rows.iter().map(|row| row.rank);
        let (least, most) =
            ranks.fold((u64::MAX, 0), |(least, most), rank| (rank.min(least), rank.max(most)));
        let bins = (self.rows.len() * 3 / 2).next_power_of_two().max(2);
        let shift =
            (u64::BITS - most.saturating_sub(least).leading_zeros()).saturating_sub(bins.ilog2());
        let bin = |row: &Row| ((row.rank - least) >> shift) as usize;

        // `ends` first counts each bin's rows, then says where its next row goes.
        let mut slots = std::mem::take(&mut self.slots);
        slots.clear();
        slots.resize(self.rows.len() + bins, 0);
        let (sorted, ends) = slots.split_at_mut(self.rows.len());
        self.rows.iter().for_each(|row| ends[bin(row)] += 1);
        let (mut total, mut crowded) = (0, Vec::new());
        for end in ends.iter_mut() {
            if *end > 8 {
                crowded.push(total as usize..(total + *end) as usize);
            }
            (*end, total) = (total, total + *end);
        }
        for (row, index) in self.rows.iter().zip(0..) {
            let end = &mut ends[bin(row)];
            sorted[*end as usize] = index;
            *end += 1;
        }

        // Crowded bins get a real sort. After that no row is more than eight places from the rows of
        // its rank, so an insertion sort of the whole ends that work.
        let rank = |&index: &u32| self.rows[index as usize].rank;
        crowded.into_iter().for_each(|range| sorted[range].sort_unstable_by_key(rank));
        for next in 1..sorted.len() {
            let mut at = next;
            while at > 0 && rank(&sorted[at]) < rank(&sorted[at - 1]) {
                sorted.swap(at, at - 1);
                at -= 1;
            }
        }
        self.break_ties(order, sorted);
        (self.slots, self.sorted) = (slots, true);
    }

    /// Sorts each stretch of `sorted` whose rows have the same rank.
    ///
    /// If the order goes by keys, a stretch is ranked again by the eight bytes after its keys' common prefix, and so on
    /// for the ties that remain. So a shared byte is read once for each key, and not once for each comparison.
    fn break_ties(&mut self, order: &Order, sorted: &mut [u32]) {
        // What is left of each stretch that is being worked through, and how many bytes its keys share.
        let mut open = vec![(0..sorted.len(), 0)];
        while let Some((rest, shared_bytes)) = open.last_mut() {
            let rank = |at: usize| self.rows[sorted[at] as usize].rank;
            let Some(start) =
                (rest.start + 1..rest.end).find(|&at| rank(at) == rank(at - 1)).map(|at| at - 1)
            else {
                open.pop();
                continue;
            };
            rest.start = (start..rest.end).find(|&at| rank(at) != rank(start)).unwrap_or(rest.end);
            let (range, shared_bytes) = (start..rest.start, *shared_bytes);
            let ties = &mut sorted[range.clone()];
            match self.rank_again(order, ties, shared_bytes) {
                Some(shared_bytes) => {
                    ties.sort_unstable_by_key(|&index| self.rows[index as usize].rank);
                    open.push((range, shared_bytes));
                }
                None => ties.sort_unstable_by(|&a, &b| {
                    order.break_tie(&self.entry(a as usize), &self.entry(b as usize))
                }),
            }
        }
    }

    /// Ranks `ties` by the bytes after their keys' common prefix, and returns the prefix's length. Returns `None` if
    /// the ties are few, if the new ranks are all equal, or if `order` does not go by the keys.
    fn rank_again(&mut self, order: &Order, ties: &[u32], shared_bytes: usize) -> Option<usize> {
        let rows = || ties.iter().map(|&index| &self.rows[index as usize]);
        let count = self.rows[ties[0] as usize].occurrences.count;
        let goes_by_keys = match order {
            Order::Bytes | Order::Position => true,
            Order::Count => rows().all(|row| row.occurrences.count == count),
            Order::Hash(..) => false,
        };
        if ties.len() < FEW_ROWS || !goes_by_keys {
            return None;
        }
        let shared_bytes = shared_bytes
            + common_prefix(rows().map(|row| &row.key(&self.bytes)[shared_bytes..])).len();
        for &index in ties {
            self.rows[index as usize].rank =
                Order::Bytes.rank(&self.entry(index as usize), shared_bytes);
        }
        let mut ranks = ties.iter().map(|&index| self.rows[index as usize].rank);
        let first = ranks.next();
        ranks.any(|rank| Some(rank) != first).then_some(shared_bytes)
    }
}
