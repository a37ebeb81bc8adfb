//! `--contains`: finds the items of lists within the keys of the inputs. `docs/internals/methods.md` has the method.
//!
//! Each process that scans holds all items in memory, and flags a record's entry as a list's entry of the same key would.
//! So no later stage knows of items, and no text is routed for them.

mod examples;
mod findings;
mod index;
mod items;
mod lists;
mod probe;

pub use examples::Example;
pub use findings::Findings;
pub(crate) use index::ItemIndex;
pub(crate) use probe::Probe;
