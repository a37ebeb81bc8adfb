//! How a stream shares out its memory, beside what reading takes.

use dupmill_common::error::Error;
use dupmill_common::memory::{Demand, Squeeze};
use dupmill_common::size::{KIB, MIB};
use dupmill_seen::{KeySet, MergeRoom, PROBE_BYTES, WRITER_BYTES};

use crate::request::Request;

/// What is printed in one write, at most.
pub const OUTPUT_BYTES: usize = 64 * KIB;
/// The most runs that a set may gather while it is being merged, if `ulimit -n` allows.
const MAX_RUNS: usize = 48;
/// The most that a location, or the head of a block, adds to a record.
const FRAMING_BYTES: usize = 8 * KIB;

/// The sizes of a stream's parts.
#[derive(Clone, Copy)]
pub struct StreamLayout {
    memory_bytes: usize,
    /// The longest record that may be read.
    pub record_bytes: usize,
    /// With this many runs in a set, the stream waits for its merges.
    pub max_runs: usize,
    /// The largest block that the store has already, and what the store and its snapshot hold in memory.
    stored_block_bytes: usize,
    store_bytes: usize,
    squeeze: Option<Squeeze>,
}

impl StreamLayout {
    pub fn new(request: &Request, store: Option<&KeySet>) -> Self {
        let memory_bytes = request.resources.memory_bytes;
        // A record is held many times over, so the default is lower than a job's.
        let default_bytes = (memory_bytes / 32).min(64 * MIB);
        Self {
            memory_bytes,
            record_bytes: request
                .options
                .read
                .max_line
                .map_or(default_bytes, |size| size.0 as usize),
            // Each run is an open file. Three sets have runs, a store's first ones stay open, and a share is left for other files.
            max_runs: MAX_RUNS
                .min(
                    request.resources.descriptors.saturating_sub(store.map_or(0, KeySet::runs)) / 4,
                )
                .max(2),
            stored_block_bytes: store.map_or(0, KeySet::block_bytes),
            store_bytes: store
                .map_or(0, |store| store.memory_bytes() * 3 / 2 + store.runs() * PROBE_BYTES),
            squeeze: request.resources.squeeze,
        }
    }

    /// The text of one batch, which must hold a record and its key. Its rows take up to half as much again.
    pub fn batch_bytes(&self) -> usize {
        let usual =
            (self.memory_bytes / 16).min(32 * MIB).max(2 * self.record_bytes + FRAMING_BYTES);
        self.squeeze.map_or(usual, |squeeze| squeeze.chunk_bytes)
    }

    /// The table of recent keys, which must hold those of a batch.
    pub fn table_bytes(&self) -> usize {
        let usual = (self.memory_bytes / 2 - 14 * MIB).max(2 * self.batch_bytes());
        self.squeeze.map_or(usual, |squeeze| squeeze.share_bytes)
    }

    /// Blames the store for an `error` about memory, if its keys are what takes so much.
    pub fn explain(&self, error: Error) -> Error {
        match error {
            Error::Memory { memory, .. }
                if self.stored_block_bytes > self.record_bytes + FRAMING_BYTES =>
            {
                Error::Memory { need: "the longest key of the seen store".into(), memory }
            }
            other => other,
        }
    }

    /// What all parts would take under a cap of `memory_bytes`.
    pub fn demand(self, memory_bytes: usize) -> Demand {
        let layout = Self { memory_bytes, ..self };
        let block_bytes = self.stored_block_bytes.max(self.record_bytes + FRAMING_BYTES);
        let for_runs = MergeRoom::thread_bytes(block_bytes) + block_bytes + MAX_RUNS * PROBE_BYTES;
        let buffers = 3 * layout.batch_bytes() + WRITER_BYTES + OUTPUT_BYTES;
        Demand {
            fixed_bytes: layout.table_bytes() + buffers + for_runs + self.store_bytes,
            ..Demand::default()
        }
    }
}
