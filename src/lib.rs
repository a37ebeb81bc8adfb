//! Find, count and drop repeated lines, exactly and in bounded memory.
//!
//! - [`Job`] runs the jobs of the `dupmill` command: `dups`, `uniq`, `count`, `filter`, `strip` and `mark`.
//! - [`BloomFilter`] remembers billions of keys in a few bytes each, with a chosen error rate.
//! - [`HashRing`] spreads keys over weighted nodes that come and go.
//! - [`RandomPool`] is a set that also gives a random member in constant time.
//!
//! ```
//! # let folder = tempfile::tempdir()?;
//! # let visits = folder.path().join("visits.txt");
//! std::fs::write(&visits, "/home\n/about\n/home\n")?;
//!
//! let mut repeated = Vec::new();
//! dupmill::Job::dups().input(&visits).write_to(&mut repeated)?;
//! assert_eq!(repeated, b"/home\n");
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod canceller;
mod error;
mod job;

pub use canceller::Canceller;
pub use dupmill_coordinator::options::OutputOrder as Order;
pub use dupmill_coordinator::{ListReport, Report, WorkerReport};
pub use dupmill_formats::options::Missing;
pub use dupmill_keys::Quoting;
pub use dupmill_sketches::{
    BloomError, BloomFilter, BloomSpec, HashRing, RandomPool, RingError, UnseenKeys,
};
pub use error::Error;
pub use job::Job;
