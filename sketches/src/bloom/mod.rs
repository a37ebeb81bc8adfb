//! A Bloom filter in memory or in a mapped file. `docs/internals/formats.md` has the file format.

mod batch;
mod bits;
mod draft;
mod error;
mod file;
mod filter;
mod header;
mod layout;
mod mapping;
mod probe;
mod sizing;
mod spec;

pub use batch::UnseenKeys;
pub use draft::BloomDraft;
pub use error::BloomError;
pub use filter::BloomFilter;
pub use spec::BloomSpec;
