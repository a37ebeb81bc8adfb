//! The first operation: read splits, take keys, and route entries to partitions.

mod anchor_filter;
mod candidate_filter;
mod consumer;
mod emitter;
mod hot_keys;
mod judge;
mod key_table;
mod list_filter;
mod long_keys;
mod mark_table;
mod one_pass;
mod pass;
mod prefilter;
mod router;
mod run;
mod sample;
mod settings;
mod store_list;

pub use candidate_filter::CandidateFilter;
pub use emitter::is_stand_in;
pub use mark_table::MarkTable;
pub use one_pass::{OnePass, OnePassOutcome};
pub use prefilter::Prefilter;
pub use run::Scanned;
pub use sample::{are_large_files, repeats_are_rare};
pub use settings::Scan;
pub use store_list::StoreList;
