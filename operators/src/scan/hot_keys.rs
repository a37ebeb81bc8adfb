//! Counts frequent keys in the scanning thread, so that they are neither stored nor sent each time.
//!
//! The table keeps the first keys that it meets, among which the frequent ones soon are. It is
//! emptied now and then, to follow the data. While few lookups hit, it rests, and costs nothing.

use std::hint::select_unpredictable;

use dupmill_common::entries::{Entry, KeyInText, Occurrences};
use dupmill_common::error::Result;
use dupmill_common::index_list::{IndexList, WINDOW};
use dupmill_common::memory::{prefer_huge_pages, prefetch};

use super::consumer::EntryWindow;

/// More than this would not stay in cache.
const MAX_BYTES: usize = 8 << 20;
/// A key's count, position and length, before its bytes.
const HEAD_BYTES: usize = 20;
/// A slot holds a tag, which is some bits of the hash, above these many bits of an offset in `arena`.
const OFFSET_BITS: u32 = 24;
/// Looking up pays if at least one in this many hits.
const LOOKUPS_PER_HIT: u64 = 3;
/// How long a rest lasts, and how long a full table is kept, in records for each key that it holds.
const PERIOD: u64 = 128;

/// One thread's table of frequent keys.
pub struct HotKeys {
    /// At most half full, since a key whose one slot is taken stays out. 0 is empty.
    slots: Vec<u32>,
    arena: Vec<u8>,
    arena_bytes: usize,
    keys: usize,
    /// Set once a key has found no room.
    full: bool,
    /// While this is not zero, records pass without a lookup.
    resting: u64,
    /// Since the last review, and since the table was last emptied.
    lookups: u64,
    hits: u64,
    age: u64,
}

impl HotKeys {
    /// An empty table within `memory_bytes`.
    pub fn new(memory_bytes: usize) -> Self {
        let memory_bytes = memory_bytes.min(MAX_BYTES);
        let slots = vec![0; 1 << (memory_bytes / 8 / size_of::<u32>()).ilog2()];
        let arena_bytes = memory_bytes - size_of_val(&slots[..]);
        let mut arena = Vec::with_capacity(arena_bytes);
        prefer_huge_pages(&arena);
        // No key starts at offset 0, which marks an empty slot.
        arena.push(0);
        Self {
            slots,
            arena,
            arena_bytes,
            keys: 0,
            full: false,
            resting: 0,
            lookups: 0,
            hits: 0,
            age: 0,
        }
    }

    /// Says that `hash` is about to be looked up.
    #[inline(always)]
    pub fn prefetch(&self, hash: u64) {
        if self.resting == 0 {
            prefetch(self.slots.as_ptr().wrapping_add(self.slot_of(hash)));
        }
    }

    /// Counts the entry of one record, or returns false if the caller must.
    #[inline(always)]
    pub fn absorb(&mut self, hash: u64, entry: &Entry<'_>) -> bool {
        self.looks_up(1) && self.count_or_insert(hash, entry)
    }

    /// Counts those of the `listed` entries of `window` that it can, and takes them off the list.
    #[inline(always)]
    pub fn absorb_window(&mut self, window: &EntryWindow, listed: &mut IndexList) {
        if !self.looks_up(listed.count() as u64) {
            return;
        }
        let (mut alike, mut others) = (IndexList::empty(), IndexList::empty());
        let mut offsets = [0; WINDOW];
        for index in listed.iter() {
            let offset = self.offset_of(window.hashes[index]);
            alike.push_if(offset != 0, index);
            others.push_if(offset == 0, index);
            offsets[index] = offset;
            let key = self.arena.as_ptr().wrapping_add(offset as usize);
            let last = HEAD_BYTES + window.key(index).length() - 1;
            prefetch(key);
            prefetch(key.wrapping_add(last / 2));
            prefetch(key.wrapping_add(last));
        }
        for index in alike.iter() {
            if !self.count_at(offsets[index], window.key(index), window.position(index)) {
                others.push_if(true, index);
            }
        }
        self.hits += (listed.count() - others.count()) as u64;
        if self.full {
            *listed = others;
            return;
        }
        *listed = IndexList::empty();
        for index in others.iter() {
            listed
                .push_if(!self.count_or_insert(window.hashes[index], &window.entry(index)), index);
        }
    }

    /// Takes account of this many `records`, and says whether they are to be looked up.
    #[inline(always)]
    fn looks_up(&mut self, records: u64) -> bool {
        let is_awake = self.resting == 0;
        self.resting = self.resting.saturating_sub(records);
        self.lookups += if is_awake { records } else { 0 };
        is_awake
    }

    #[inline(always)]
    fn slot_of(&self, hash: u64) -> usize {
        hash as usize & (self.slots.len() - 1)
    }

    /// Where `arena` has a key whose hash looks like `hash`, or 0.
    #[inline(always)]
    fn offset_of(&self, hash: u64) -> u32 {
        // Equal tags cancel out, and leave the offset alone.
        let offset = self.slots[self.slot_of(hash)] ^ tag(hash);
        select_unpredictable(offset >> OFFSET_BITS == 0, offset, 0)
    }

    /// Counts the record at `position` with the key at `offset`, if that is its own.
    #[inline(always)]
    fn count_at(&mut self, offset: u32, key: KeyInText, position: u64) -> bool {
        let (mut occurrences, known) = key_at(&self.arena, offset);
        if !known.is_same(key) {
            return false;
        }
        occurrences.absorb(Occurrences { count: 1, position }, [&[], &[]]);
        let (start, head) = (offset as usize, encode(occurrences));
        self.arena[start..start + head.len()].copy_from_slice(&head);
        true
    }

    #[inline(never)]
    fn count_or_insert(&mut self, hash: u64, entry: &Entry<'_>) -> bool {
        let (slot, offset, key) = (self.slot_of(hash), self.offset_of(hash), entry.key);
        if self.full || self.slots[slot] != 0 || key.len() > self.arena_bytes / 8 {
            let key = KeyInText::new(key, 0, key.len() as u32);
            let is_hit = offset != 0 && self.count_at(offset, key, entry.position);
            self.hits += u64::from(is_hit);
            return is_hit;
        }
        self.full = self.keys == self.slots.len() / 2
            || self.arena.len() + HEAD_BYTES + key.len() > self.arena_bytes;
        if !self.full {
            self.slots[slot] = tag(hash) | self.arena.len() as u32;
            self.arena.extend(encode(entry.occurrences()));
            self.arena.extend((key.len() as u32).to_le_bytes());
            self.arena.extend_from_slice(key);
            self.keys += 1;
        }
        !self.full
    }

    /// Takes stock, and may empty the table into `emit`.
    pub fn review(&mut self, emit: impl FnMut(&Entry<'_>) -> Result<()>) -> Result<()> {
        let keys = self.keys as u64;
        if !self.full || self.lookups < keys {
            return Ok(());
        }
        let pays = self.hits * LOOKUPS_PER_HIT >= self.lookups;
        // A table that has served for a while may only be out of date, so it starts afresh at once.
        let is_fresh = self.age < 4 * keys;
        self.age += std::mem::take(&mut self.lookups);
        self.hits = 0;
        if !pays && is_fresh {
            self.resting = PERIOD * keys;
        }
        if !pays || self.age > PERIOD * keys {
            self.walk(emit)?;
            self.slots.fill(0);
            self.arena.truncate(1);
            (self.keys, self.full, self.age) = (0, false, 0);
        }
        Ok(())
    }

    /// Gives `emit` all that the table holds.
    pub fn walk(&self, mut emit: impl FnMut(&Entry<'_>) -> Result<()>) -> Result<()> {
        let mut offset = 1;
        while offset < self.arena.len() {
            let (Occurrences { count, position }, key) = key_at(&self.arena, offset as u32);
            emit(&Entry { count, ..Entry::new(key.bytes(), position) })?;
            offset += HEAD_BYTES + key.length();
        }
        Ok(())
    }
}

#[inline(always)]
fn tag(hash: u64) -> u32 {
    (hash as u32 >> OFFSET_BITS) << OFFSET_BITS
}

#[inline(always)]
fn encode(Occurrences { count, position }: Occurrences) -> [u8; 16] {
    (u128::from(count) | u128::from(position) << 64).to_le_bytes()
}

#[inline(always)]
fn key_at(arena: &[u8], offset: u32) -> (Occurrences, KeyInText<'_>) {
    let head = &arena[offset as usize..offset as usize + HEAD_BYTES];
    let [counts @ .., a, b, c, d] = *head.as_array::<HEAD_BYTES>().expect("it is so long");
    let counts = u128::from_le_bytes(counts);
    let key = KeyInText::new(arena, offset + HEAD_BYTES as u32, u32::from_le_bytes([a, b, c, d]));
    (Occurrences { count: counts as u64, position: (counts >> 64) as u64 }, key)
}
