//! Sorts the rows of a table.

use dupmill_common::entries::{Entry, Order};

use super::{Row, Table, set_record_bytes};

impl Table {
    /// Makes a row of each of the `entries` in [`Table::bytes`]. `None` if they are not whole entries.
    pub fn list(&mut self, order: &Order, entries: usize) -> Option<()> {
        let mut rest = self.bytes.as_slice();
        for index in 0..entries {
            let entry = Entry::decode(&mut rest)?;
            set_record_bytes(&mut self.record_bytes, index, entry.record.len());
            self.rows.push(Row::new(entry.position, &entry, &self.bytes));
        }
        if matches!(order, Order::Bytes | Order::Count) {
            // Neighbours in these orders often start alike, and a rank holds only eight bytes.
            let mut keys = self.rows.iter().map(|row| row.key(&self.bytes));
            let first = keys.next().unwrap_or_default();
            let prefix = keys.fold(first, |prefix, key| match key.starts_with(prefix) {
                true => prefix,
                false => &prefix[..prefix.iter().zip(key).take_while(|(a, b)| a == b).count()],
            });
            let prefix_bytes = prefix.len();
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

        let compare = |&a: &u32, &b: &u32| {
            let by_rank = self.rows[a as usize].rank.cmp(&self.rows[b as usize].rank);
            by_rank.then_with(|| order.break_tie(&self.entry(a as usize), &self.entry(b as usize)))
        };
        // Crowded bins get a real sort. After that no row is more than eight places from its own, so
        // an insertion sort of the whole ends the work.
        crowded.into_iter().for_each(|range| sorted[range].sort_unstable_by(compare));
        for next in 1..sorted.len() {
            let mut at = next;
            while at > 0 && compare(&sorted[at], &sorted[at - 1]).is_lt() {
                sorted.swap(at, at - 1);
                at -= 1;
            }
        }
        (self.slots, self.sorted) = (slots, true);
    }
}
