//! How one process's memory is shared out, before any work starts.

use super::huge::HUGE_PAGE_BYTES;
use super::resources::{Resources, Squeeze};
use crate::size::{KIB, MIB};

/// The most partitions that a job has.
pub const MAX_PARTITIONS: usize = 4096;
/// The most that an entry takes in a run beside its key, priority and record.
pub const ENTRY_FRAMING_BYTES: usize = 49;

/// The program's own code, stacks and small allocations.
const RUNTIME_BYTES: usize = 7 * MIB;
/// Small enough to stay in cache. Checksums of splits depend on it, so it is the same for every budget.
pub const CHUNK_BYTES: usize = 128 * KIB;
const SHARES: usize = 8;
const MIN_SHARE_BYTES: usize = 384 * KIB;
const MAX_SHARE_BYTES: usize = 128 * MIB;
/// One thread's shares, and a small pool.
const MIN_WORKING_BYTES: usize = SHARES * MIN_SHARE_BYTES + MIB;
/// A default `--max-line` is not lowered below this.
const MIN_RECORD_BYTES: usize = 256 * KIB;
/// The most that a stand-in key, a priority of fixed length, a line number and a line end add to an entry.
const RECORD_EXTRA_BYTES: usize = 32;
/// The address space of the stacks of a thread and its helpers.
const STACKS_BYTES: usize = 8 * MIB;
/// The outputs, and the folders and small files that are open for a moment.
const FIXED_DESCRIPTORS: usize = 12;
/// An input, a temp file and a run.
const THREAD_DESCRIPTORS: usize = 3;

/// What a job needs beside room for its entries.
#[derive(Clone, Copy, Debug, Default)]
pub struct Demand {
    /// The longest record that the job reads.
    pub record_bytes: usize,
    /// Whether `record_bytes` is only a default, which may be lowered to fit.
    pub record_is_default: bool,
    /// How many parts of an entry, beside its key, may be as long as a record.
    pub carried_parts: usize,
    /// How many bytes the job may add to those parts.
    pub added_entry_bytes: usize,
    /// The longest entry that another process may send.
    pub received_entry_bytes: usize,
    /// Buffers and lists that the process has once.
    pub fixed_bytes: usize,
    /// Buffers that each thread has.
    pub thread_bytes: usize,
    /// Buffers that only make the job faster. The job gets as much as the pool can spare.
    pub optional_bytes: usize,
    /// Sockets and pipes that the process has once.
    pub fixed_descriptors: usize,
    /// Sockets that each thread has.
    pub thread_descriptors: usize,
    /// The most threads that the job's buffers can serve.
    pub max_threads: Option<usize>,
}

/// How one process's memory is shared out. The parts add up to no more than its cap.
///
/// A thread has eight shares, and uses them differently in each phase:
///
/// | Phase | Shares |
/// |---|---|
/// | scan | text 1, key 1, hot keys 2, lanes 1, a table 3 |
/// | reduce | a table 3, the ordering's table 3, its sample and lanes 2 |
/// | a step of `--similar` | two tables 6, lanes 1, a set of shingles 1 |
/// | print | two tables 6, output 2 |
/// | read again | a table 3, positions 2, text 1, output 2 |
#[derive(Clone, Copy, Debug)]
pub struct MemoryLayout {
    /// The cap.
    pub memory_bytes: usize,
    /// How many threads fit.
    pub threads: usize,
    /// One share of one thread.
    pub share_bytes: usize,
    /// The longest record that may be read: `--max-line`.
    pub record_bytes: usize,
    /// The greatest length of an entry's key, priority and record together.
    pub entry_bytes: usize,
    /// What the job got of [`Demand::optional_bytes`].
    pub optional_bytes: usize,
    /// What is left for pages, and for what must be reserved in their place.
    pub pool_bytes: usize,
    /// How much text is read at once.
    pub chunk_bytes: usize,
}

impl MemoryLayout {
    /// The layout for `demand`, if it fits.
    pub(super) fn new(resources: &Resources, demand: Demand) -> Option<Self> {
        let Resources { memory_bytes, address_bytes, .. } = *resources;
        let entry_bytes = |record_bytes: usize| {
            let own = record_bytes * (1 + demand.carried_parts);
            (own + RECORD_EXTRA_BYTES + demand.added_entry_bytes).max(demand.received_entry_bytes)
        };
        let working_bytes = |record_bytes| {
            let long_bytes = long_bytes(entry_bytes(record_bytes));
            memory_bytes
                .saturating_sub(RUNTIME_BYTES + HUGE_PAGE_BYTES + long_bytes + demand.fixed_bytes)
        };
        let least_bytes = MIN_WORKING_BYTES + demand.thread_bytes;
        let mut record_bytes = demand.record_bytes;
        if demand.record_is_default && working_bytes(record_bytes) < least_bytes {
            // Twice the least leaves room for a decoder.
            while working_bytes(record_bytes) < 2 * least_bytes && record_bytes > MIN_RECORD_BYTES {
                record_bytes = (record_bytes / 2).max(MIN_RECORD_BYTES);
            }
        }
        let rest = Some(working_bytes(record_bytes)).filter(|&rest| rest >= least_bytes)?;
        // A quarter of a limited address space is for stacks and the like.
        let mappable = address_bytes.map_or(usize::MAX, |bytes| bytes / 4 * 3);
        let rest = rest.min(mappable.saturating_sub(demand.fixed_bytes).max(least_bytes));

        let descriptors =
            resources.descriptors.saturating_sub(FIXED_DESCRIPTORS + demand.fixed_descriptors);
        let threads = (resources.threads.min(demand.max_threads.unwrap_or(usize::MAX)))
            .min(rest / 2 / (SHARES * MIN_SHARE_BYTES + demand.thread_bytes))
            .min(mappable / 4 / STACKS_BYTES)
            .min(descriptors / (THREAD_DESCRIPTORS + demand.thread_descriptors))
            .max(1);
        let rest = rest - threads * demand.thread_bytes;
        let share_bytes = (rest / 4 / threads / SHARES).clamp(MIN_SHARE_BYTES, MAX_SHARE_BYTES);
        // A thirty-second is kept for the lists of pages and runs.
        let pool_bytes = rest - rest / 32 - threads * SHARES * share_bytes;
        let optional_bytes = demand.optional_bytes.min(pool_bytes / 4);
        let usual = Squeeze {
            share_bytes,
            pool_bytes: pool_bytes - optional_bytes,
            chunk_bytes: CHUNK_BYTES,
        };
        let Squeeze { share_bytes, pool_bytes, chunk_bytes } = resources.squeeze.unwrap_or(usual);
        // What another process has read, this process must be able to read again.
        let received_bytes = if demand.record_is_default { demand.received_entry_bytes } else { 0 };
        Some(Self {
            memory_bytes,
            threads,
            share_bytes,
            record_bytes: record_bytes.max(received_bytes),
            entry_bytes: entry_bytes(record_bytes),
            optional_bytes,
            pool_bytes,
            chunk_bytes,
        })
    }

    /// The size of the long-record buffer. One thread has that buffer at a time.
    pub fn long_bytes(&self) -> usize {
        long_bytes(self.entry_bytes)
    }

    /// How many partitions suit an input of `bytes`, if its size is known.
    ///
    /// Each partition should fit the cache when it is counted, but each also costs a lane in every thread and a
    /// half-filled page. Past a thousand, the lanes leave the cache, so only large jobs have more.
    pub fn partitions(&self, bytes: Option<u64>) -> usize {
        let bytes = bytes.map_or(1024 * MIB, |bytes| usize::try_from(bytes).unwrap_or(usize::MAX));
        let in_memory = bytes.min(self.pool_bytes);
        let wanted =
            (bytes / (128 * KIB)).min(1024.max(in_memory / (8 * MIB)).max(128 * self.threads));
        let affordable = (self.share_bytes / KIB).min(self.pool_bytes / (64 * KIB)).max(64);
        1 << wanted.min(affordable).clamp(16, MAX_PARTITIONS).ilog2()
    }
}

/// A merge must hold two entries of the greatest size.
fn long_bytes(entry_bytes: usize) -> usize {
    2 * (entry_bytes + ENTRY_FRAMING_BYTES)
}
