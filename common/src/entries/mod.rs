//! Entries: what is known of one key. How they are encoded, hashed, ordered, batched, kept in runs and merged.

mod batch;
mod checksum;
mod cut;
mod entry;
mod hash;
mod key;
mod mark;
mod merge;
mod most_repeated;
mod order;
mod packing;
mod run;
mod selection;
mod shelf;
mod spill;
mod verdict;

pub use batch::{Batch, Batcher, MAX_LANE_BYTES};
pub use checksum::PartitionChecksum;
pub use cut::{Cut, RecordPlace};
pub use entry::{
    EXCLUDED, Entry, INTERSECTED, MAX_HEAD_BYTES, NO_POSITION, OCCURRENCE, Occurrences, SEEN,
};
pub use hash::{DIGEST_BYTES, HashKey, HashKind, KeyHasher, partition_of};
pub use key::{KeyInText, SHORT_KEY_BYTES, copy_key, same_key};
pub use mark::Mark;
pub use merge::{RankedSink, merge, merge_into_run};
pub use most_repeated::{MostRepeated, shown_start};
pub use order::{DuplicatePositions, Order, common_prefix};
pub use packing::{Packer, PackingStream, Unpacker};
pub use run::{
    BLOCK_BYTES, BLOCK_HEAD_BYTES, BlockStream, Extent, Run, RunWriter, block_entries, block_head,
};
pub use selection::{Explains, KeyFilter, KeyStats, Returned, Selection, count_class_name};
pub use shelf::Shelf;
pub use spill::Spill;
pub use verdict::{LINES_BYTES, Reason, Verdict};

const _: () = assert!(MAX_HEAD_BYTES + BLOCK_HEAD_BYTES <= crate::memory::ENTRY_FRAMING_BYTES);
