//! Counts frequent keys in the scanning thread, so that they are neither stored nor sent each time.
//!
//! The table keeps the first keys that it meets, among which the frequent ones soon are. It is
//! emptied now and then, to follow the data. While few lookups hit, it rests, and costs nothing.

use dupmill_common::entries::{Entry, Occurrences, same_key};
use dupmill_common::error::Result;
use dupmill_common::memory::{prefer_huge_pages, prefetch};

/// More than this would not stay in cache.
const MAX_BYTES: usize = 8 << 20;
/// A key's count, position and length, before its bytes.
const HEAD_BYTES: usize = 20;
/// A slot holds a tag, which is some bits of the hash, above these many bits of an offset in `arena`.
const OFFSET_BITS: u32 = 24;
/// Looking up pays if at least one in so many hits.
const LOOKUPS_PER_HIT: u64 = 3;
/// How long a rest lasts, and how long a full table is kept, in records for each key that it holds.
const PERIOD: u64 = 128;

/// One thread's table of frequent keys.
pub struct HotKeys {
    /// Probed linearly, and at most a quarter full, so that a miss mostly ends at once. 0 is empty.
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
        let slots = vec![0; 1 << (memory_bytes / 4 / size_of::<u32>()).ilog2()];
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

    /// Whether records are looked up.
    #[inline(always)]
    pub fn is_awake(&self) -> bool {
        self.resting == 0
    }

    /// Says that `hash` is about to be looked up.
    #[inline(always)]
    pub fn prefetch_slot(&self, hash: u64) {
        if self.is_awake() {
            prefetch(self.slots.as_ptr().wrapping_add(hash as usize & (self.slots.len() - 1)));
        }
    }

    /// Says so again, once its slot is in cache.
    #[inline(always)]
    pub fn prefetch_key(&self, hash: u64) {
        let offset = self.slots[hash as usize & (self.slots.len() - 1)] % (1 << OFFSET_BITS);
        let key = self.arena.as_ptr().wrapping_add(offset as usize);
        prefetch(key);
        prefetch(key.wrapping_add(64));
    }

    /// Counts one record, or returns false if the caller must.
    #[inline(always)]
    pub fn absorb(&mut self, hash: u64, key: &[u8], position: u64) -> bool {
        if self.resting > 0 {
            self.resting -= 1;
            return false;
        }
        self.lookups += 1;
        let (mask, tag) = (self.slots.len() - 1, (hash as u32 >> OFFSET_BITS) << OFFSET_BITS);
        let mut at = hash as usize & mask;
        while self.slots[at] != 0 {
            // Equal tags cancel out, and leave the offset alone.
            let offset = (self.slots[at] ^ tag) as usize;
            if offset >> OFFSET_BITS == 0 {
                let known = entry_at(&self.arena, offset);
                if same_key(known.key, key) {
                    let mut occurrences = known.occurrences();
                    occurrences.absorb(Occurrences { count: 1, position });
                    let head = encode(occurrences);
                    self.arena[offset..offset + head.len()].copy_from_slice(&head);
                    self.hits += 1;
                    return true;
                }
            }
            at = (at + 1) & mask;
        }
        !self.full && self.insert(at, tag, key, position)
    }

    #[inline(never)]
    fn insert(&mut self, at: usize, tag: u32, key: &[u8], position: u64) -> bool {
        if key.len() > self.arena_bytes / 8 {
            return false;
        }
        self.full = self.keys == self.slots.len() / 4
            || self.arena.len() + HEAD_BYTES + key.len() > self.arena_bytes;
        if !self.full {
            self.slots[at] = tag | self.arena.len() as u32;
            self.arena.extend(encode(Occurrences { count: 1, position }));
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
            let entry = entry_at(&self.arena, offset);
            emit(&entry)?;
            offset += HEAD_BYTES + entry.key.len();
        }
        Ok(())
    }
}

#[inline(always)]
fn encode(Occurrences { count, position }: Occurrences) -> [u8; 16] {
    (u128::from(count) | u128::from(position) << 64).to_le_bytes()
}

#[inline(always)]
fn entry_at(arena: &[u8], offset: usize) -> Entry<'_> {
    let (head, rest) = arena[offset..].split_first_chunk::<HEAD_BYTES>().expect("a key has a head");
    let [counts @ .., a, b, c, d] = *head;
    let counts = u128::from_le_bytes(counts);
    let key = &rest[..u32::from_le_bytes([a, b, c, d]) as usize];
    Entry { count: counts as u64, ..Entry::new(key, (counts >> 64) as u64) }
}
