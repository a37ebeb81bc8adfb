//! A table has the entries of one partition as rows, and is small enough to stay in cache.
//!
//! `count` makes a row for each key, and `sort` puts the rows in order.

mod count;
mod rows;
mod sort;

pub use rows::Table;
