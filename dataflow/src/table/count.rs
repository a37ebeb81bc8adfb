//! Counts the entries of a table: makes one row for each key.
//!
//! The hash table is probed linearly, and is at most half full. An empty slot is 0. In any other slot, the bits under
//! `mask` are a row's number counted from 1, and the higher bits are a tag: some other bits of that row's hash. So a
//! probe skips most rows of other keys without reading their bytes.

use std::hint::select_unpredictable;

use dupmill_common::entries::{DuplicatePositions, Entry, KeyHasher, OCCURRENCE};
use dupmill_common::index_list::WINDOW;
use dupmill_common::memory::prefetch;

use super::rows::{Carried, Row, Table};

/// An entry of a window, and an existing row that has the same tag.
#[derive(Clone, Copy, Default)]
struct Match {
    entry: u32,
    row: u32,
}

impl Table {
    /// Makes a row for each key among the `entries` in [`Table::bytes`], and a row for each occurrence entry. Returns
    /// `None` if the bytes are not exactly that many entries.
    ///
    /// Whether an entry's key is new cannot be predicted, and the entry's row may not be in cache. So entries go a
    /// window at a time through steps that do not branch on newness, and each step prefetches for the next.
    pub fn count(
        &mut self,
        hasher: &KeyHasher,
        duplicate_positions: DuplicatePositions,
        entries: usize,
    ) -> Option<()> {
        self.slots.clear();
        self.slots.resize((2 * entries).next_power_of_two(), 0);
        let (mut window, mut matches) = ([Row::default(); WINDOW], [Match::default(); WINDOW]);
        let (mut left, mut at) = (entries, 0);
        while left > 0 {
            let (count, taken) =
                self.decode(&mut at, &mut window[..left.min(WINDOW)], hasher, duplicate_positions)?;
            let found = self.assign_rows(&window[..count], &mut matches);
            self.combine(&window, &matches[..found], duplicate_positions);
            left -= taken;
        }
        (at == self.bytes.len()).then_some(())
    }

    /// Decodes entries from `at` on into `window`. An occurrence entry, or an entry that carries something, is placed
    /// at once and ends the window. Returns how many entries are in `window`, and how many were decoded.
    #[inline(never)]
    fn decode(
        &mut self,
        at: &mut usize,
        window: &mut [Row],
        hasher: &KeyHasher,
        duplicate_positions: DuplicatePositions,
    ) -> Option<(usize, usize)> {
        let mask = self.slots.len() - 1;
        let (bytes, slots) = (&self.bytes[..], self.slots.as_ptr());
        let mut rest = &bytes[*at..];
        for (count, row) in window.iter_mut().enumerate() {
            let entry = Entry::decode(&mut rest)?;
            *row = Row::new(0, &entry, bytes);
            row.rank = hasher.hash_in_text(row.key_in(bytes));
            if entry.flags & OCCURRENCE != 0 || entry.carried_bytes() > 0 {
                *at = bytes.len() - rest.len();
                self.insert_one(*row, Carried::of(&entry), duplicate_positions);
                return Some((count, count + 1));
            }
            prefetch(slots.wrapping_add(row.rank as usize & mask));
        }
        *at = bytes.len() - rest.len();
        Some((window.len(), window.len()))
    }

    /// Gives each entry of `window` a new row, unless a row has its tag. Such entries go to `matches`, and are counted.
    #[inline(never)]
    fn assign_rows(&mut self, window: &[Row], matches: &mut [Match; WINDOW]) -> usize {
        let (mut rows_used, mut found) = (self.rows.len(), 0);
        self.rows.extend_from_slice(window);
        let (rows, slots) = (&mut self.rows[..], &mut self.slots[..]);
        let mask = slots.len() as u32 - 1;
        for (entry, row) in (0..).zip(window) {
            let (at, slot) = probe(slots, row.rank, row.rank as u32);
            let is_new = slot == 0;
            let slot =
                select_unpredictable(is_new, tag(row.rank, mask) | (rows_used + 1) as u32, slot);
            slots[at as usize] = slot;
            // A row and a match are both written, to avoid a branch. Only one of them is kept.
            rows[rows_used] = *row;
            matches[found % WINDOW] = Match { entry, row: (slot & mask) - 1 };
            prefetch(rows.as_ptr().wrapping_add((slot & mask) as usize - 1));
            rows_used += usize::from(is_new);
            found += usize::from(!is_new);
        }
        self.rows.truncate(rows_used);
        found
    }

    #[inline(never)]
    fn combine(
        &mut self,
        window: &[Row; WINDOW],
        matches: &[Match],
        duplicate_positions: DuplicatePositions,
    ) {
        for found in matches {
            prefetch(
                self.bytes.as_ptr().wrapping_add(self.rows[found.row as usize].key_at as usize),
            );
        }
        for found in matches {
            let row = &window[found.entry as usize % WINDOW];
            if self.absorb(found.row as usize, row, Carried::NOTHING, duplicate_positions).is_none()
            {
                self.insert_one(*row, Carried::NOTHING, duplicate_positions);
            }
        }
    }

    /// Combines `row` into the row at `index`, and says whether the record of `row` won. Returns `None` if the keys differ.
    #[inline(always)]
    fn absorb(
        &mut self,
        index: usize,
        row: &Row,
        carried: Carried,
        duplicate_positions: DuplicatePositions,
    ) -> Option<bool> {
        let known_carried = self.carried_by(index);
        let (known, key) = (&mut self.rows[index], row.key_in(&self.bytes));
        if !known.key_in(&self.bytes).is_same(key) {
            return None;
        }
        let earlier = known.occurrences;
        let priorities =
            [known_carried.parts(known, &self.bytes).0, carried.parts(row, &self.bytes).0];
        let wins = known.occurrences.absorb(row.occurrences, priorities);
        // The lengths of the keys are equal, so this adds only the flags.
        known.flags_and_length |= row.flags_and_length;
        if duplicate_positions == DuplicatePositions::Keep {
            let lost = select_unpredictable(wins, earlier.position, row.occurrences.position);
            let loser = Entry::loser(key.bytes(), lost);
            self.rows.extend(loser.map(|loser| Row::new(row.rank, &loser, &self.bytes)));
        }
        Some(wins)
    }

    /// Does all the steps for one entry.
    #[inline(never)]
    fn insert_one(&mut self, row: Row, carried: Carried, duplicate_positions: DuplicatePositions) {
        let (mask, mut from) = (self.slots.len() as u32 - 1, row.rank as u32);
        while row.flags() & OCCURRENCE == 0 {
            let (at, slot) = probe(&self.slots, row.rank, from);
            if slot == 0 {
                self.slots[at as usize] = tag(row.rank, mask) | (self.rows.len() + 1) as u32;
                break;
            }
            let index = (slot & mask) as usize - 1;
            match self.absorb(index, &row, carried, duplicate_positions) {
                Some(true) if carried != Carried::NOTHING => {
                    // An entry's priority and record lie right behind its own copy of the key.
                    self.rows[index].key_at = row.key_at;
                    return carried.store_in(&mut self.carried, index);
                }
                Some(_) => return,
                None => from = at + 1,
            }
        }
        carried.store_in(&mut self.carried, self.rows.len());
        self.rows.push(row);
    }
}

#[inline(always)]
fn tag(hash: u64, mask: u32) -> u32 {
    (hash >> 20) as u32 & !mask
}

/// Finds the first slot at or after `from` that is empty or has the tag of `hash`. Returns its index and its value.
#[inline(always)]
fn probe(slots: &[u32], hash: u64, from: u32) -> (u32, u32) {
    let mask = slots.len() as u32 - 1;
    let mut at = from & mask;
    // Half the slots stay empty, so the loop ends.
    loop {
        let slot = slots[at as usize];
        if slot.min((slot ^ tag(hash, mask)) & !mask) == 0 {
            return (at, slot);
        }
        at = (at + 1) & mask;
    }
}
