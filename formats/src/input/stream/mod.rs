//! The text of one split, or of a piece of it, as a stream of blocks.

mod ahead;
mod chunks;
mod text_stream;

pub use text_stream::TextStream;
