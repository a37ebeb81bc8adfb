//! The last operation: print what was selected, from its entries or from the inputs.

mod collect;
mod layout;
mod note_queue;
mod printing;

pub use collect::{Collector, CollectorInput};
pub use dupmill_formats::print::{Outlet, Outlets, SharedOutput};
pub use layout::{live_layout, output_layout};
pub use printing::Printing;
