//! The keys that a stream has met since it last wrote a run, in a hash table.

use dupmill_common::entries::same_key;
use dupmill_common::error::Result;
use dupmill_common::memory::{huge_vec, prefetch};

use crate::moment::Moment;
use crate::run::RunDraft;

const MIN_SLOTS: usize = 1 << 10;
/// A slot's low bits are a row's number, from 1, and its other bits are the top of the row's hash. An empty slot is 0.
const ROW_BITS: u32 = 40;

/// Keys in the order in which they were added, each with the time when it was last met.
pub struct RecentKeys {
    keys: Vec<u8>,
    rows: Vec<Row>,
    /// Probed linearly, and at most three quarters full.
    slots: Vec<u64>,
}

/// Which job printed a key.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Origin {
    /// A job that has ended.
    EarlierRun,
    /// The stream itself.
    ThisRun,
}

#[derive(Clone, Copy)]
struct Row {
    hash: u64,
    met: Moment,
    key_at: usize,
    key_bytes: u32,
    origin: Origin,
}

impl Row {
    #[inline(always)]
    fn key<'a>(&self, keys: &'a [u8]) -> &'a [u8] {
        &keys[self.key_at..][..self.key_bytes as usize]
    }
}

impl Default for RecentKeys {
    fn default() -> Self {
        Self { keys: Vec::new(), rows: Vec::new(), slots: vec![0; MIN_SLOTS] }
    }
}

impl RecentKeys {
    /// How many keys have been added.
    pub fn count(&self) -> usize {
        self.rows.len()
    }

    /// The memory that the table would take after adding `keys` keys, which have `key_bytes` together.
    pub fn bytes_with(&self, keys: usize, key_bytes: usize) -> usize {
        let rows = self.rows.len() + keys;
        self.keys.len() + key_bytes + rows * size_of::<Row>() + slots_for(rows) * size_of::<u64>()
    }

    /// Prefetches the slot of a key with `hash`.
    #[inline(always)]
    pub fn prefetch(&self, hash: u64) {
        prefetch(self.slots.as_ptr().wrapping_add(hash as usize & (self.slots.len() - 1)));
    }

    /// If `key` was met at or after `expiry_time`, returns its origin, and sets its time to `now` if that is given.
    #[inline]
    pub fn renew(
        &mut self,
        hash: u64,
        key: &[u8],
        expiry_time: Moment,
        now: Option<Moment>,
    ) -> Option<Origin> {
        let row = self.probe(hash, key).1.map(|row| &mut self.rows[row]);
        row.filter(|row| row.met >= expiry_time).map(|row| {
            row.met = now.unwrap_or(row.met);
            row.origin
        })
    }

    /// Adds a `key` that is absent or expired. An expired row stays as it is, so that [`RecentKeys::write`] can leave
    /// out what was added last.
    #[inline]
    pub fn add(&mut self, hash: u64, key: &[u8], met: Moment, origin: Origin) {
        self.rows.push(Row {
            hash,
            met,
            key_at: self.keys.len(),
            key_bytes: key.len() as u32,
            origin,
        });
        self.keys.extend_from_slice(key);
        match slots_for(self.rows.len()) > self.slots.len() {
            true => self.rebuild_slots(),
            false => self.index_row(self.rows.len() - 1),
        }
    }

    /// Frees the keys that were last met before `expiry_time`.
    pub fn forget_before(&mut self, expiry_time: Moment) {
        let mut end = 0;
        self.rows.retain(|row| row.met >= expiry_time);
        for row in &mut self.rows {
            self.keys.copy_within(row.key_at..row.key_at + row.key_bytes as usize, end);
            (row.key_at, end) = (end, end + row.key_bytes as usize);
        }
        self.keys.truncate(end);
        self.keys.shrink_to_fit();
        self.rows.shrink_to_fit();
        self.rebuild_slots();
    }

    /// Writes the first `count` keys that were added to `draft`, unless they were last met before `expiry_time`.
    pub fn write(self, count: usize, expiry_time: Moment, draft: &RunDraft) -> Result<()> {
        let Self { keys, mut rows, .. } = self;
        rows.truncate(count);
        rows.retain(|row| row.met >= expiry_time);
        rows.sort_unstable_by(|a, b| {
            a.hash.cmp(&b.hash).then_with(|| a.key(&keys).cmp(b.key(&keys)))
        });
        let mut part = draft.part();
        rows.iter().try_for_each(|row| part.push(row.hash, row.key(&keys), row.met))?;
        part.end_range()
    }

    /// The slot that `key` has or would get, and its row.
    #[inline(always)]
    fn probe(&self, hash: u64, key: &[u8]) -> (usize, Option<usize>) {
        let mask = self.slots.len() - 1;
        let mut at = hash as usize & mask;
        // A quarter of the slots stay empty, so the loop ends.
        while let Some(row) = (self.slots[at] % (1 << ROW_BITS)).checked_sub(1) {
            let row = row as usize;
            if (self.slots[at] ^ hash) >> ROW_BITS == 0
                && same_key(self.rows[row].key(&self.keys), key)
            {
                return (at, Some(row));
            }
            at = (at + 1) & mask;
        }
        (at, None)
    }

    /// Points the slot of the row's key at `row`.
    #[inline(always)]
    fn index_row(&mut self, row: usize) {
        let Row { hash, .. } = self.rows[row];
        let (at, _) = self.probe(hash, self.rows[row].key(&self.keys));
        self.slots[at] = hash >> ROW_BITS << ROW_BITS | (row as u64 + 1);
    }

    /// Rebuilds the slots. The old slots are freed first, so that both never take memory at once.
    #[cold]
    fn rebuild_slots(&mut self) {
        self.slots = Vec::new();
        self.slots = huge_vec(slots_for(self.rows.len()));
        for row in 0..self.rows.len() {
            self.rows.get(row + 16).inspect(|later| self.prefetch(later.hash));
            self.index_row(row);
        }
    }
}

#[inline(always)]
fn slots_for(rows: usize) -> usize {
    (rows + rows / 3 + 1).next_power_of_two().max(MIN_SLOTS)
}
