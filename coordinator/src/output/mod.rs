//! The last operation: order what was selected, print it, and publish it whole.

mod bounds;
mod collect;
mod destination;
mod encoder;
mod folder;
mod printer;
mod reread;
mod sorter;
mod write;

pub use bounds::Bounds;
pub use collect::{Collector, Funnel, Stream};
pub use destination::{Commit, Destination, Output};
pub use encoder::Encoder;
pub use folder::OutputFolder;
pub use printer::{Callback, Framing, Printer, Unframer};
pub use sorter::Sorter;
pub use write::{Sorted, Streams, Writing};
