//! What the threads of one job share of a store while they look keys up.

use std::collections::BTreeMap;
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use dupmill_common::threads::lock;
use dupmill_seen::{KeySet, LastLine, RunDraft};

use super::clock::Clock;

/// A store, and the run that the job is adding to it.
pub struct Progress {
    pub keys: KeySet,
    pub draft: RunDraft,
    pub clock: Clock,
    pub terminator: u8,
    pub has_new_keys: AtomicBool,
    /// The input's last lines that have no line end, by their positions.
    pub unended: BTreeMap<u64, LastLine>,
    /// The printed keys that were withdrawn, or have such a line.
    pub printed: Mutex<Vec<(u64, Option<LastLine>)>>,
}

impl Progress {
    /// Whether the key with `hash` counts as absent, since it was printed with only a part of its line.
    #[inline]
    pub fn is_withdrawn(&self, hash: u64) -> bool {
        self.keys.history.last_lines.is_withdrawn(hash)
    }

    /// Learns that the record at `position`, whose key has `hash`, is printed.
    #[inline]
    pub fn note_new_key(&self, hash: u64, position: u64) {
        // Reading first keeps the threads from taking turns at the flag's cache line.
        if !self.has_new_keys.load(Relaxed) {
            self.has_new_keys.store(true, Relaxed);
        }
        let unended = self.unended.get(&position).copied();
        if unended.is_some() || self.is_withdrawn(hash) {
            lock(&self.printed).push((hash, unended));
        }
    }
}
