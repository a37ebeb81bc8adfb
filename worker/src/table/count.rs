//! Counts the entries of a table: makes one row for each key.
//!
//! The hash table is probed linearly, and is at most half full. A slot is 0 if it is empty. Otherwise
//! its low bits, those of `mask`, are a row's number counted from 1, and its high bits are a tag: some
//! other bits of that row's hash. So most rows of other keys are passed without a look at their bytes.

use std::hint::select_unpredictable;

use dupmill_common::entries::{Entry, KeyHasher, Losers, OCCURRENCE, same_key};
use dupmill_common::memory::prefetch;

use super::index_list::{IndexList, WINDOW};
use super::{Row, Table, set_record_bytes};

/// An entry on its way to the row of its key.
#[derive(Clone, Copy, Default)]
struct Probe {
    row: Row,
    record_bytes: u32,
    /// The next slot to look at.
    slot: u32,
    /// The number of the row that the last slot named, if its tag was this entry's.
    candidate: u32,
}

impl Probe {
    #[inline(always)]
    fn add_to(&self, rows: &mut Vec<Row>, record_bytes: &mut Vec<u32>) {
        set_record_bytes(record_bytes, rows.len(), self.record_bytes as usize);
        rows.push(self.row);
    }

    /// Combines the entry with its candidate. Returns false if that has another key after all.
    #[inline(always)]
    fn combine(
        &self,
        rows: &mut Vec<Row>,
        record_bytes: &mut Vec<u32>,
        bytes: &[u8],
        losers: Losers,
    ) -> bool {
        let (row, known) = (&self.row, &mut rows[self.candidate as usize]);
        if !same_key(known.key(bytes), row.key(bytes)) {
            return false;
        }
        let earlier = known.occurrences;
        let wins = known.occurrences.absorb(row.occurrences);
        // The lengths of the keys are equal, so this adds only the flags.
        known.tail |= row.tail;
        if self.record_bytes > 0 && wins {
            // A record lies right behind its own copy of the key.
            known.key_at = row.key_at;
            set_record_bytes(record_bytes, self.candidate as usize, self.record_bytes as usize);
        }
        if losers == Losers::Kept {
            let lost = if wins { earlier } else { row.occurrences };
            let loser = Entry::loser(row.key(bytes), lost.position);
            rows.extend(loser.map(|loser| Row::new(row.rank, &loser, bytes)));
        }
        true
    }
}

impl Table {
    /// Makes a row for each key among the `entries` in [`Table::bytes`], and one for each occurrence
    /// entry. `None` if they are not whole entries.
    ///
    /// Whether an entry's key is new cannot be predicted, and the row that it needs may not be in
    /// cache. So entries go a window at a time, through steps that have no branch, and each step
    /// prefetches for the next.
    pub fn count(&mut self, hasher: &KeyHasher, losers: Losers, entries: usize) -> Option<()> {
        self.slots.clear();
        self.slots.resize((2 * entries).next_power_of_two(), 0);
        let Self { bytes, rows, record_bytes, slots, .. } = self;
        let (bytes, slots) = (bytes.as_slice(), slots.as_mut_slice());
        let mask = slots.len() - 1;
        let (mut window, mut rest) = ([Probe::default(); WINDOW], bytes);
        for first in (0..entries).step_by(WINDOW) {
            let mut waiting = IndexList::new();
            for (index, probe) in window[..WINDOW.min(entries - first)].iter_mut().enumerate() {
                let entry = Entry::decode(&mut rest)?;
                let hash = hasher.hash(entry.key);
                let (row, slot) = (Row::new(hash, &entry, bytes), hash as usize & mask);
                prefetch(slots.as_ptr().wrapping_add(slot));
                *probe = Probe {
                    row,
                    record_bytes: entry.record.len() as u32,
                    slot: slot as u32,
                    candidate: 0,
                };
                if entry.flags & OCCURRENCE != 0 {
                    probe.add_to(rows, record_bytes);
                }
                waiting.push_if(entry.flags & OCCURRENCE == 0, index);
            }
            // In each round, every waiting entry looks at one more slot. It claims an empty one, or
            // combines with a row of its key, or waits again. Half the slots stay empty, so this ends.
            while waiting.count() > 0 {
                let (mut new, mut alike, mut further) =
                    (IndexList::new(), IndexList::new(), IndexList::new());
                for index in waiting.iter() {
                    let probe = &mut window[index];
                    let slot = &mut slots[probe.slot as usize];
                    let tag = (probe.row.rank >> 20) as u32 & !mask as u32;
                    // Equal tags cancel out, and leave the row's number. Any other tag leaves a high
                    // bit set, and an empty slot leaves `tag - 1`: neither is below `mask`.
                    probe.candidate = (*slot ^ tag).wrapping_sub(1);
                    probe.slot = (probe.slot + 1) & mask as u32;
                    let (is_new, is_alike) = (*slot == 0, probe.candidate < mask as u32);
                    // The row is added after this loop, but its number is known, so that a later
                    // entry of the window with the same key finds it.
                    let claim = tag | (rows.len() + new.count() + 1) as u32;
                    *slot = select_unpredictable(is_new, claim, *slot);
                    new.push_if(is_new, index);
                    alike.push_if(is_alike, index);
                    further.push_if(!(is_new | is_alike), index);
                }
                let candidates = || alike.iter().map(|index| window[index].candidate as usize);
                candidates().for_each(|row| prefetch(rows.as_ptr().wrapping_add(row)));
                new.iter().for_each(|index| window[index].add_to(rows, record_bytes));
                candidates().for_each(|row| {
                    prefetch(bytes.as_ptr().wrapping_add(rows[row].key_at as usize))
                });
                for index in alike.iter() {
                    if !window[index].combine(rows, record_bytes, bytes, losers) {
                        further.push_if(true, index);
                    }
                }
                waiting = further;
            }
        }
        rest.is_empty().then_some(())
    }
}
