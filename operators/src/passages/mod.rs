//! Repeated passages: the entries that the scan makes of a text, and the stage that turns those into cuts.
//! `docs/internals/methods.md` has the method.
//!
//! The scan makes an entry of each [stretch](dupmill_keys::passages::Stretch), whose key is the stretch's anchor. Such
//! entries never combine in a store, so the stage gets all stretches of one anchor in a row, and compares their passages.

mod combiner;
mod costs;
mod entry;
mod group;
mod operator;
mod overflow;
mod reader;
mod rule;

pub(crate) use combiner::StretchCombiner;
pub(crate) use costs::COSTS_BYTES;
pub use costs::{CostlyPassage, Costs};
pub(crate) use entry::ADDED_ENTRY_BYTES;
pub(crate) use operator::FindCuts;
pub(crate) use reader::PassageReader;
pub use rule::{CutOp, CutRule};
