//! Puts selected entries in the order of the output.

mod bounds;
mod sorter;

pub use bounds::Bounds;
pub use sorter::{Sorter, SorterInput};
