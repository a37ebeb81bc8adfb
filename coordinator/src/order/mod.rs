//! Puts selected entries in the order of the output.

mod bounds;
mod sorted;
mod sorter;

pub use bounds::Bounds;
pub use sorted::Sorted;
pub use sorter::{Sorter, SorterInput};
