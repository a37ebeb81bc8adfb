//! The first operation: read splits, take keys, and route entries to partitions.

mod emitter;
mod hot_keys;
mod pass;
mod prefilter;
mod repeat_filter;
mod router;
mod run;
mod sample;
mod settings;
mod store_list;

pub use emitter::is_stand_in;
pub use prefilter::Prefilter;
pub use repeat_filter::RepeatFilter;
pub use run::Scanned;
pub use sample::repeats_are_rare;
pub use settings::Scan;
pub use store_list::StoreList;
