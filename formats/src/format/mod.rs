//! The interface of a format: it gives the keys of splits, and writes the splits again under [`Note`]s.

mod interface;
mod key_sink;
mod notes;
mod survey;

pub use interface::{Format, Rewrite};
pub use key_sink::{Batch, Carried, Flow, KeySink, PushText, Record};
pub use notes::{Note, NoteCursor, NoteDetails, NoteSource, Notes};
pub use survey::{RowUse, Survey};
