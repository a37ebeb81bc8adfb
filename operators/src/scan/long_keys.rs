//! Counts long keys in a shared table during the scan, so that those which occur once need not be stored.
//!
//! It does the work of the prefilter without a pass of its own, which pays if keys are few for their size.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64};

use dupmill_common::entries::Entry;
use dupmill_common::error::Result;
use dupmill_common::threads::JobThread;
use dupmill_formats::input::Block;

use super::Scan;
use super::consumer::Consumer;
use super::key_table::{Found, KeyTable, TableThread, long_key_bytes};
use super::sample::InputSize;

/// The table takes no more than one in this many bytes of the pool.
pub(super) const POOL_PER_TABLE: usize = 4;

/// The long keys of one scan.
pub(super) struct LongKeys<'a> {
    table: KeyTable<'a>,
    lengths: std::ops::Range<usize>,
    /// How many keys repeat, and how many must if the others are to be set aside.
    repeated: AtomicU64,
    least_repeated: u64,
    /// Set once a long key has gone past the table. A key that the table has counted once may then be a repeat.
    has_overflowed: AtomicBool,
}

impl<'a> LongKeys<'a> {
    pub fn new(scan: &Scan<'a>, least_repeated: u64) -> Result<Self> {
        let (workspace, layout) = (&scan.context.workspace, scan.context.layout());
        scan.context.io.observer.took_shortcut("long keys");
        Ok(Self {
            table: KeyTable::new(
                scan.dataset,
                workspace,
                scan.hash,
                layout.pool_bytes / POOL_PER_TABLE,
            )?,
            lengths: long_key_bytes(layout)..layout.share_bytes,
            repeated: 0.into(),
            least_repeated,
            has_overflowed: false.into(),
        })
    }

    pub fn for_thread(&self) -> LongKeyCounter<'_> {
        LongKeyCounter { keys: self, table: self.table.for_thread() }
    }

    /// Gives `consumer` this thread's share of the keys that must be counted. Returns how many it has set aside.
    pub fn pass_on(&self, thread: &JobThread, consumer: &mut impl Consumer) -> Result<u64> {
        let needs_singles =
            self.has_overflowed.load(Relaxed) || self.repeated.load(Relaxed) < self.least_repeated;
        let (mut table, mut set_aside) = (self.table.for_thread(), 0);
        self.table.walk(thread, |row| {
            let entry = row.entry();
            if entry.count == 1 && entry.flags == 0 && !needs_singles {
                set_aside += 1;
                return Ok(());
            }
            consumer.take(row.hash(), &Entry { key: table.long_key(row)?, ..entry })
        })?;
        Ok(set_aside)
    }
}

/// One thread's part in the counting.
pub(super) struct LongKeyCounter<'a> {
    keys: &'a LongKeys<'a>,
    table: TableThread<'a>,
}

impl LongKeyCounter<'_> {
    pub fn start_batch(&mut self, block: Option<&Block>) {
        self.table.start_batch(block);
    }

    /// Counts `entry`, or returns false if the caller must.
    pub fn absorb(&mut self, hash: u64, entry: &Entry) -> Result<bool> {
        let LongKeys { lengths, repeated, has_overflowed, .. } = self.keys;
        if !lengths.contains(&entry.key.len()) || has_overflowed.load(Relaxed) {
            return Ok(false);
        }
        let earlier_count = match self.table.find(hash, entry, true)? {
            Found::Nothing | Found::New(_) => 0,
            Found::Row(row) => {
                row.keep_first(entry.position);
                row.add(entry)
            }
            Found::NoRoom => {
                has_overflowed.store(true, Relaxed);
                return Ok(false);
            }
        };
        if earlier_count < 2 && earlier_count + entry.count >= 2 {
            repeated.fetch_add(1, Relaxed);
        }
        Ok(true)
    }
}

impl Scan<'_> {
    /// Whether the records are long, and a table is likely to hold all their keys.
    pub fn has_room_for_long_keys(&self) -> Result<bool> {
        let layout = self.context.layout();
        let Some(size) = InputSize::of(self)? else { return Ok(false) };
        Ok(size.record_bytes >= long_key_bytes(layout) as u64
            && size.table_bytes(layout) <= (layout.pool_bytes / POOL_PER_TABLE) as u64)
    }
}
