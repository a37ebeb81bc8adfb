//! The passages of a text: where they are, and what is left when some are cut. `docs/passages.md` has the rules.
//!
//! A text is made of *units*: words, lines or paragraphs, numbered from 0. A passage is a run of words, or one other unit.

mod anchors;
mod cuts;
mod lines;
mod spec;
mod splitter;
mod words;

pub use anchors::{Anchors, Stretch};
pub use cuts::{Cutting, TextCutter};
pub use spec::{Passage, Passages};
pub use splitter::{SPLITTER_BYTES, Splitter};
