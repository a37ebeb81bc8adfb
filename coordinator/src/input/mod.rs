//! From the names of inputs to blocks of whole records.
//!
//! [`find`] lists the inputs, a [`Corpus`] cuts them into splits, and a [`Reader`] hands their
//! text to threads in [`Block`]s.

mod block;
mod corpus;
mod decode;
mod facts;
mod find;
mod line_ends;
mod reader;
mod rules;
mod source;
mod spool;
mod stream;

pub use block::{Block, Records, Span};
pub use corpus::{Corpus, Place};
pub use decode::MARK;
pub use facts::Facts;
pub use find::{Found, Role, find};
pub use reader::{Pace, Reader};
pub use rules::{Rules, max_line_bytes};
pub use source::Input;
pub use stream::too_long;
