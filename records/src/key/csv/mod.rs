//! CSV: its dialects, the search for a file's header, and the keys of its rows.

mod columns;
mod dialect;
mod header;
mod layout;
mod scanner;
mod table;

pub(super) use columns::{Column, list_items};
pub use dialect::Quoting;
pub(super) use header::{CsvFormat, can_separate};
pub use layout::CsvLayout;
pub(super) use scanner::RowScanner;
pub use table::ColumnOrder;
