//! Decides on each record as it is read, by a table of the keys so far.
//!
//! Of two records with one key, whichever comes to the table second finds the other's position there, and the later
//! of the two is dropped. So once all earlier records have come, nothing more can drop a record.

use dupmill_common::size::Size;
use std::ops::{ControlFlow, Range};
use std::sync::Mutex;

use dupmill_common::entries::{Entry, KeyFilter, KeyStats};
use dupmill_common::error::{Error, Result};
use dupmill_common::threads::lock;
use dupmill_formats::format::Judge;
use dupmill_formats::input::Block;

use super::CandidateFilter;
use super::consumer::{Consumer, EntryWindow};
use super::emitter::Emitter;
use super::key_table::{Found, PendingCounts, TableThread};

/// What a judge is to do.
#[derive(Clone, Copy)]
pub(super) struct Task {
    pub filter: KeyFilter,
    /// Whether only the first record of a key is kept.
    pub drops_repeats: bool,
    /// Whether each row gets the counts and flags of its key's entries.
    pub counts: bool,
}

/// One thread's judge.
pub(super) struct TableJudge<'a> {
    table: TableThread<'a>,
    /// A record whose key is not among these is kept.
    pub candidates: Option<&'a CandidateFilter>,
    /// Gets each key, while the lists are read.
    pub list_filter: Option<&'a CandidateFilter>,
    /// The positions that have lost to an earlier one only after they were judged. All threads share these.
    displaced: &'a Mutex<Vec<u64>>,
    pub verdicts: Verdicts<'a>,
    pub set_aside: u64,
}

/// What one thread has decided.
pub(super) struct Verdicts<'a> {
    task: Task,
    pub pending_counts: PendingCounts<'a>,
    /// The records that it has dropped and not yet passed on, and how many it has passed on.
    dropped: Vec<u64>,
    pub dropped_records: u64,
    /// What the current batch has displaced.
    displaced: Vec<u64>,
    /// The records that the lists have dropped, by their reasons.
    pub key_stats: KeyStats,
}

impl<'a> TableJudge<'a> {
    pub fn new(table: TableThread<'a>, task: Task, displaced: &'a Mutex<Vec<u64>>) -> Self {
        let verdicts = Verdicts {
            task,
            pending_counts: PendingCounts::default(),
            dropped: Vec::new(),
            dropped_records: 0,
            displaced: Vec::new(),
            key_stats: KeyStats::default(),
        };
        Self { table, candidates: None, list_filter: None, displaced, verdicts, set_aside: 0 }
    }
}

impl Task {
    /// Whether the table gets the keys of the inputs.
    pub fn adds_keys(self) -> bool {
        self.drops_repeats || self.counts
    }
}

impl<'a> Verdicts<'a> {
    /// Decides on the record of `entry`, for whose key the table has `found` this.
    #[inline(always)]
    fn judge(&mut self, entry: &Entry, found: Found<'a>) -> Result<()> {
        let Task { filter, drops_repeats, counts } = self.task;
        let row = match found {
            Found::Nothing | Found::New(_) if !filter.intersect => return Ok(()),
            Found::Nothing | Found::New(_) => None,
            Found::Row(row) => Some(row),
            Found::NoRoom => return Err(no_room()),
        };
        if let Some(row) = row.filter(|_| counts) {
            self.pending_counts.add(row, entry);
        }
        let key = Entry { flags: row.map_or(0, |row| row.entry().flags), ..*entry };
        if key.count == 0 {
            // It is of a list, and no record.
        } else if !filter.selects(&key) {
            self.key_stats.enter_unselected(filter.reason_against(&key), 1);
            self.dropped.push(entry.position);
        } else if let Some(later) =
            row.filter(|_| drops_repeats).and_then(|row| row.keep_first(entry.position))
        {
            if later == entry.position { &mut self.dropped } else { &mut self.displaced }
                .push(later);
        }
        Ok(())
    }
}

/// Ends the pass, after which the job starts again without the table. Only the log shows this.
#[cold]
fn no_room() -> Error {
    Error::Memory { need: "a table of all keys".into(), memory: Size(u64::MAX) }
}

impl Consumer for TableJudge<'_> {
    fn start_batch(&mut self, block: Option<&Block>) {
        self.table.start_batch(block);
    }

    #[inline(always)]
    fn prefetch(&self, hash: u64) {
        self.candidates.inspect(|candidates| candidates.prefetch(hash));
    }

    fn take(&mut self, hash: u64, entry: &Entry<'_>) -> Result<()> {
        if self.candidates.is_some_and(|candidates| !candidates.may_hold(hash)) {
            self.set_aside += entry.count;
            return Ok(());
        }
        self.list_filter.inspect(|keys| _ = keys.filter.insert(hash));
        let found = self.table.find(hash, entry, self.verdicts.task.adds_keys())?;
        self.verdicts.judge(entry, found)
    }

    #[inline(never)]
    fn take_window(&mut self, window: &EntryWindow) -> Result<()> {
        let listed = window.candidates(self.candidates);
        self.set_aside += (window.count() - listed.count()) as u64;
        self.table.find_window(
            window,
            &listed,
            self.verdicts.task.adds_keys(),
            #[inline(always)]
            |entry, found| self.verdicts.judge(entry, found),
        )
    }

    fn end_block(&mut self, split: usize, hash_sum: u64) -> Result<ControlFlow<()>> {
        self.candidates.inspect(|candidates| candidates.match_hashes(split, hash_sum));
        if !self.verdicts.displaced.is_empty() {
            lock(self.displaced).append(&mut self.verdicts.displaced);
        }
        Ok(ControlFlow::Continue(()))
    }
}

impl Judge for Emitter<'_, TableJudge<'_>> {
    fn needs_earlier_records(&self) -> bool {
        self.consumer.verdicts.task.drops_repeats
    }

    fn take_dropped(&mut self, positions: Range<u64>, dropped: &mut Vec<u64>) {
        let TableJudge { displaced, verdicts, .. } = &mut *self.consumer;
        // The thread has judged its batches in order.
        let own = verdicts.dropped.partition_point(|&position| position < positions.end);
        dropped.extend(verdicts.dropped.drain(..own));
        dropped.extend(lock(displaced).extract_if(.., |position| positions.contains(position)));
        dropped.sort();
        verdicts.dropped_records += dropped.len() as u64;
    }
}
