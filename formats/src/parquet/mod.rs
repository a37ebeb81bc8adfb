//! Reads Parquet, a row group at a time. A row's position is its input's base plus its number.
//!
//! A row group gives its keys (`keys`), and is written again (`rewrite`) as JSON (`rows`) or as another
//! row group (`copy`). The library decodes and encodes single columns. No row group is ever held
//! whole, and each page is charged to a `Room`.

mod arrow;
mod categories;
mod column;
mod column_types;
mod copy;
mod fields;
mod file;
mod fill;
mod footer;
mod format;
mod group;
mod guard;
mod key_types;
mod keys;
mod list_lengths;
mod metadata;
mod pages;
mod properties;
mod rewrite;
mod room;
mod rows;
mod schema;
mod survey;
mod table;
mod value;

pub use footer::Footer;
pub use format::Parquet;
