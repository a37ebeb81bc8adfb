//! The rows of a key table, as words that any thread may read.
//!
//! A row is a position, a count, and the key's length above its flags. A short key follows. A long key is not copied
//! while a file has it and it has been met only once. So its row goes on with its hash, its position in that file, and
//! the place of any copy.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use dupmill_common::entries::{Entry, NO_POSITION};

const POSITION: usize = 0;
const COUNT: usize = 1;
const LENGTH_AND_FLAGS: usize = 2;
pub(super) const HEAD_WORDS: usize = 3;

const HASH: usize = HEAD_WORDS;
const STORED_AT: usize = HEAD_WORDS + 1;
const COPY: usize = HEAD_WORDS + 2;
pub(super) const LONG_ROW_WORDS: usize = HEAD_WORDS + 3;

/// The words from the start of a row on.
#[derive(Clone, Copy)]
pub struct Row<'t>(pub(super) &'t [AtomicU64]);

/// Where the bytes of a long key are.
#[derive(Clone, Copy)]
pub(super) enum LongKey {
    /// At this position of the inputs.
    Stored(u64),
    /// At this place among the rows.
    Copied(u32),
}

impl<'t> Row<'t> {
    #[inline(always)]
    pub(super) fn write_head(self, entry: &Entry) {
        self.0[LENGTH_AND_FLAGS]
            .store((entry.key.len() as u64) << 8 | u64::from(entry.flags), Relaxed);
        self.0[POSITION].store(entry.position, Relaxed);
        self.0[COUNT].store(entry.count, Relaxed);
    }

    pub(super) fn write_long_key(self, hash: u64, key: LongKey) {
        let (stored_at, copy) = match key {
            LongKey::Stored(position) => (position, 0),
            LongKey::Copied(place) => (0, place),
        };
        self.0[HASH].store(hash, Relaxed);
        self.0[STORED_AT].store(stored_at, Relaxed);
        self.set_copy(copy);
    }

    pub(super) fn set_copy(self, place: u32) {
        self.0[COPY].store(place.into(), Release);
    }

    #[inline(always)]
    pub(super) fn key_bytes(self) -> usize {
        (self.0[LENGTH_AND_FLAGS].load(Relaxed) >> 8) as usize
    }

    #[inline(always)]
    pub(super) fn short_key(self) -> &'t [AtomicU64] {
        &self.0[HEAD_WORDS..]
    }

    pub(super) fn long_key(self) -> LongKey {
        match self.0[COPY].load(Acquire) {
            0 => LongKey::Stored(self.0[STORED_AT].load(Relaxed)),
            place => LongKey::Copied(place as u32),
        }
    }

    /// The hash of a long key.
    pub fn hash(self) -> u64 {
        self.0[HASH].load(Relaxed)
    }

    /// All that is known of the key, but for its bytes.
    #[inline(always)]
    pub fn entry(self) -> Entry<'static> {
        let flags = self.0[LENGTH_AND_FLAGS].load(Relaxed) as u8;
        let position = self.0[POSITION].load(Relaxed);
        Entry { count: self.0[COUNT].load(Relaxed), flags, ..Entry::new(&[], position) }
    }

    /// A number that no other row has.
    #[inline(always)]
    pub fn id(self) -> usize {
        self.0.len()
    }

    /// Adds the count and the flags of `entry`, and returns the earlier count.
    #[inline(always)]
    pub fn add(self, entry: &Entry) -> u64 {
        if entry.flags != 0 {
            self.0[LENGTH_AND_FLAGS].fetch_or(entry.flags.into(), Relaxed);
        }
        self.0[COUNT].fetch_add(entry.count, Relaxed)
    }

    /// Keeps the lesser of `position` and its own. Returns the greater, unless that is none.
    #[inline(always)]
    pub fn keep_first(self, position: u64) -> Option<u64> {
        // Only reading leaves the row of a frequent key in every core's cache.
        let mut own = self.0[POSITION].load(Relaxed);
        if position < own {
            own = self.0[POSITION].fetch_min(position, Relaxed);
        }
        Some(own.max(position)).filter(|&later| later != NO_POSITION)
    }
}

/// How many words a key of this many `bytes` takes.
#[inline(always)]
pub(super) fn key_words(bytes: usize) -> usize {
    bytes / 8 + 1
}

/// The last word of `key`: its last eight bytes, or all that it has.
#[inline(always)]
fn last_word(key: &[u8]) -> u64 {
    match key.last_chunk() {
        Some(last) => u64::from_le_bytes(*last),
        None => key.iter().rfold(0, |word, &byte| word << 8 | u64::from(byte)),
    }
}

#[inline(always)]
pub(super) fn write_key(key: &[u8], words: &[AtomicU64]) {
    let (whole, _) = key.as_chunks();
    words[whole.len()].store(last_word(key), Relaxed);
    whole
        .iter()
        .zip(words)
        .for_each(|(bytes, word)| word.store(u64::from_le_bytes(*bytes), Relaxed));
}

/// Whether `words` hold `key`, given that they hold a key of its length.
#[inline(always)]
pub(super) fn holds_key(words: &[AtomicU64], key: &[u8]) -> bool {
    let (whole, _) = key.as_chunks();
    let last = words[whole.len()].load(Relaxed) ^ last_word(key);
    let differences = whole
        .iter()
        .zip(words)
        .map(|(bytes, word)| u64::from_le_bytes(*bytes) ^ word.load(Relaxed));
    differences.fold(last, |all, bits| all | bits) == 0
}

/// Fills `key` from the `words` of a key of its length.
pub(super) fn read_key(words: &[AtomicU64], key: &mut [u8]) {
    let (length, last_bytes) = (key.len(), key.len().min(8));
    let last = words[length / 8].load(Relaxed).to_le_bytes();
    key[length - last_bytes..].copy_from_slice(&last[..last_bytes]);
    for (bytes, word) in key.as_chunks_mut().0.iter_mut().zip(words) {
        *bytes = word.load(Relaxed).to_le_bytes();
    }
}
