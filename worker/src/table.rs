//! Counts and sorts the entries of one partition, which is small enough to stay in cache.

use std::hint::select_unpredictable;

use dupmill_common::entry::{Entry, OCCURRENCE, same_key};
use dupmill_common::error::Result;
use dupmill_common::hash::KeyHasher;
use dupmill_common::order::Order;
use dupmill_common::prefetch::prefetch;
use dupmill_common::wire::message::unexpected;

use crate::picks::{Picks, WINDOW};

/// The most that an entry costs beside its bytes: a row, four slots and a record's length.
const ROW_BYTES: usize = size_of::<Row>() + 5 * size_of::<u32>();
const MARKS_SHIFT: u32 = 29;

/// An entry whose key and record lie in [`Table::bytes`].
#[derive(Clone, Copy, Default)]
struct Row {
    rank: u64,
    count: u64,
    position: u64,
    key_at: u32,
    /// The marks, above the key's length.
    tail: u32,
}

impl Row {
    #[inline(always)]
    fn new(rank: u64, entry: &Entry<'_>, bytes: &[u8]) -> Self {
        let key_at = (entry.key.as_ptr().addr() - bytes.as_ptr().addr()) as u32;
        let tail = u32::from(entry.marks) << MARKS_SHIFT | entry.key.len() as u32;
        Self { rank, count: entry.count, position: entry.position, key_at, tail }
    }

    #[inline(always)]
    fn key<'a>(&self, bytes: &'a [u8]) -> &'a [u8] {
        &bytes[self.key_at as usize..][..(self.tail & ((1 << MARKS_SHIFT) - 1)) as usize]
    }

    #[inline(always)]
    fn marks(&self) -> u8 {
        (self.tail >> MARKS_SHIFT) as u8
    }
}

/// An entry on its way to the row of its key.
#[derive(Clone, Copy, Default)]
struct Probe {
    row: Row,
    /// The length of its record.
    record: u32,
    /// The next slot to look at.
    at: u32,
    /// The row that the last slot named.
    known: u32,
}

impl Probe {
    #[inline(always)]
    fn add_to(&self, rows: &mut Vec<Row>, record_bytes: &mut Vec<u32>) {
        set_record_bytes(record_bytes, rows.len(), self.record as usize);
        rows.push(self.row);
    }

    /// Returns false if the known row has another key.
    #[inline(always)]
    fn combine(&self, rows: &mut [Row], record_bytes: &mut Vec<u32>, bytes: &[u8]) -> bool {
        let (row, known) = (&self.row, &mut rows[self.known as usize]);
        if !same_key(known.key(bytes), row.key(bytes)) {
            return false;
        }
        known.count = known.count.saturating_add(row.count);
        known.tail |= row.tail;
        if self.record > 0 && row.position < known.position {
            known.key_at = row.key_at;
            set_record_bytes(record_bytes, self.known as usize, self.record as usize);
        }
        known.position = known.position.min(row.position);
        true
    }
}

/// One thread's working space for a partition. Its buffers are reused from one to the next.
#[derive(Default)]
pub struct Table {
    /// The encoded entries to load. Also lent to merges, as their buffer.
    pub bytes: Vec<u8>,
    rows: Vec<Row>,
    /// The length of the record behind each row's key. Rows past its end have none.
    record_bytes: Vec<u32>,
    /// While counting, a hash table: bits of a row's hash above its number from 1, or 0 for none.
    /// After sorting, the rows' numbers in order.
    slots: Vec<u32>,
    sorted: bool,
}

impl Table {
    /// The most memory that loading takes.
    pub fn cost_bytes(bytes: usize, entries: usize) -> usize {
        bytes + entries * ROW_BYTES
    }

    /// Empties it, with room for a load, and within `limit_bytes` whatever it held before.
    pub fn prepare(&mut self, bytes: usize, entries: usize, limit_bytes: usize) {
        let (held_bytes, held_entries) = (self.bytes.capacity(), self.rows.capacity());
        if bytes > held_bytes || entries > held_entries {
            let (grown_bytes, grown_entries) = (held_bytes.max(bytes), held_entries.max(entries));
            if Self::cost_bytes(grown_bytes, grown_entries) > limit_bytes {
                *self = Self::default();
            }
        }
        self.bytes.clear();
        self.bytes.reserve_exact(bytes);
        self.rows.clear();
        self.rows.reserve_exact(entries);
    }

    /// Makes rows of the `entries` in [`Table::bytes`]: one for each key if `order` is by hash.
    pub fn load(&mut self, order: &Order, entries: usize) -> Result<()> {
        self.record_bytes.clear();
        self.sorted = false;
        let loaded = match order {
            Order::Hash(hasher) => self.count(hasher, entries),
            _ => self.list(order, entries),
        };
        loaded.ok_or_else(unexpected)
    }

    fn count(&mut self, hasher: &KeyHasher, entries: usize) -> Option<()> {
        self.slots.clear();
        self.slots.resize((2 * entries).next_power_of_two(), 0);
        let Self { bytes, rows, record_bytes, slots, .. } = self;
        let (bytes, slots) = (bytes.as_slice(), slots.as_mut_slice());
        let mask = slots.len() - 1;
        let (mut window, mut rest) = ([Probe::default(); WINDOW], bytes);
        for first in (0..entries).step_by(WINDOW) {
            let mut waiting = Picks::new();
            for (index, probe) in window[..WINDOW.min(entries - first)].iter_mut().enumerate() {
                let entry = Entry::decode(&mut rest)?;
                let hash = hasher.hash(entry.key);
                let (row, at) = (Row::new(hash, &entry, bytes), hash as usize & mask);
                prefetch(slots.as_ptr().wrapping_add(at));
                *probe = Probe { row, record: entry.record.len() as u32, at: at as u32, known: 0 };
                if entry.marks & OCCURRENCE != 0 {
                    probe.add_to(rows, record_bytes);
                }
                waiting.push_if(entry.marks & OCCURRENCE == 0, index);
            }
            // In each round, every waiting entry looks at one more slot.
            while waiting.count() > 0 {
                let (mut new, mut alike, mut further) = (Picks::new(), Picks::new(), Picks::new());
                for index in waiting.iter() {
                    let probe = &mut window[index];
                    let slot = &mut slots[probe.at as usize];
                    let tag = (probe.row.rank >> 20) as u32 & !mask as u32;
                    probe.known = (*slot ^ tag).wrapping_sub(1);
                    probe.at = (probe.at + 1) & mask as u32;
                    let (is_new, is_alike) = (*slot == 0, probe.known < mask as u32);
                    let claim = tag | (rows.len() + new.count() + 1) as u32;
                    *slot = select_unpredictable(is_new, claim, *slot);
                    new.push_if(is_new, index);
                    alike.push_if(is_alike, index);
                    further.push_if(!(is_new | is_alike), index);
                }
                let known = || alike.iter().map(|index| window[index].known as usize);
                known().for_each(|known| prefetch(rows.as_ptr().wrapping_add(known)));
                new.iter().for_each(|index| window[index].add_to(rows, record_bytes));
                known().for_each(|known| {
                    prefetch(bytes.as_ptr().wrapping_add(rows[known].key_at as usize))
                });
                for index in alike.iter() {
                    if !window[index].combine(rows, record_bytes, bytes) {
                        further.push_if(true, index);
                    }
                }
                waiting = further;
            }
        }
        rest.is_empty().then_some(())
    }

    fn list(&mut self, order: &Order, entries: usize) -> Option<()> {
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

    /// Shows `wants` each row's rank and entry, and gives `emit` those that it wants: in order if
    /// sorted, else nearly as they first came. `wants` runs ahead of `emit`.
    #[inline(always)]
    pub fn walk(
        &self,
        mut wants: impl FnMut(u64, &Entry<'_>) -> bool,
        mut emit: impl FnMut(u64, &Entry<'_>) -> Result<()>,
    ) -> Result<()> {
        let index_at = |at: usize| if self.sorted { self.slots[at] as usize } else { at };
        for first in (0..self.rows.len()).step_by(WINDOW) {
            let mut wanted = Picks::new();
            for at in first..self.rows.len().min(first + WINDOW) {
                let (index, row) = (index_at(at), &self.rows[index_at(at)]);
                prefetch(self.bytes.as_ptr().wrapping_add(row.key_at as usize));
                wanted.push_if(wants(row.rank, &self.entry(index)), at - first);
            }
            for at in wanted.iter() {
                let index = index_at(first + at);
                emit(self.rows[index].rank, &self.entry(index))?;
            }
        }
        Ok(())
    }

    /// Offers the rows to `take`, last first, and forgets each, until one is refused.
    pub fn hand_over(&mut self, mut take: impl FnMut(&Entry<'_>) -> bool) {
        while !self.rows.is_empty() && take(&self.entry(self.rows.len() - 1)) {
            self.rows.pop();
        }
    }

    /// The number of rows.
    pub fn rows(&self) -> usize {
        self.rows.len()
    }

    #[inline(always)]
    fn entry(&self, index: usize) -> Entry<'_> {
        let row = &self.rows[index];
        let key = row.key(&self.bytes);
        let record = match self.record_bytes.get(index) {
            Some(&length) => &self.bytes[row.key_at as usize + key.len()..][..length as usize],
            None => &[],
        };
        Entry { key, count: row.count, position: row.position, marks: row.marks(), record }
    }
}

#[inline(always)]
fn set_record_bytes(lengths: &mut Vec<u32>, index: usize, length: usize) {
    if length > 0 {
        lengths.resize(lengths.len().max(index + 1), 0);
        lengths[index] = length as u32;
    }
}
