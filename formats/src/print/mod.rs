//! Prints records to outputs: with added columns, converted, or just as their input has them.
//!
//! Each thread has a [`Printer`] for each [`Outlet`]. An [`OutputLayout`] says how the records look.

mod audit;
mod conversion;
mod layout;
mod mark_fields;
mod marker;
mod outlet;
mod printer;
mod printers;
mod style;

pub use layout::{Line, NewColumns, OutputLayout, PrintOptions};
pub(crate) use mark_fields::objection_to_members;
#[cfg(feature = "parquet")]
pub(crate) use mark_fields::{MARK_FIELDS, already_marked};
pub(crate) use marker::Marker;
pub use outlet::{FooterPart, FooterWriter, Outlet, Outlets, Piece, SharedOutput};
pub use printer::Printer;
pub use printers::{CutTotals, Printed, Printers};
pub(crate) use style::Style;
