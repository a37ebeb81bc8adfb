//! The last operation: print what was selected, from its entries or from the inputs.

mod collect;
mod format;
mod note_queue;
mod printing;

use dupmill_formats::print::printer;

pub use collect::{Collector, CollectorInput};
pub use dupmill_formats::print::{Outlet, Outlets, SharedOutput};
pub use format::RecordFormat;
pub use printing::Printing;
