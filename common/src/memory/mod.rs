//! How much memory a process may use, and what keeps the process within that cap.

mod allocator;
mod budget;
mod cgroup;
mod huge;
mod layout;
mod limits;
mod overdraft;
mod pages;
mod prefetch;
mod resources;
mod words;

pub use allocator::{ExitWhenFull, keep_freed_bytes, tune_allocator};
pub use budget::{Budget, LongRecordBuffer, PageHolder, Reservation};
pub use huge::{HUGE_PAGE_BYTES, huge_vec, prefer_huge_pages};
pub use layout::{CHUNK_BYTES, Demand, ENTRY_FRAMING_BYTES, MAX_PARTITIONS, MemoryLayout};
pub use limits::{machine_memory_bytes, peak_memory_bytes, resident_memory_bytes};
pub use overdraft::Overdraft;
pub use pages::PageBuffer;
pub use prefetch::prefetch;
pub use resources::{MAX_LINE_LIMIT_BYTES, MIN_MEMORY_BYTES, Resources, Squeeze};
pub use words::SharedWords;
