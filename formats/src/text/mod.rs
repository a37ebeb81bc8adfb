//! Lines, CSV and JSON Lines: records that are stretches of text. A record's position is its input's base plus its offset.

mod format;
mod keys;
mod rewrite;

pub use format::Text;
