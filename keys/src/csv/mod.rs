//! CSV: its dialects, the search for a file's header, and the keys of its rows.

mod columns;
mod conversion;
mod dialect;
mod format;
mod header;
mod layout;
mod list;
mod opening;
mod scanner;
mod table;

pub(super) use columns::{Column, list_items};
pub(super) use dialect::means_null;
pub use dialect::{Quoting, leaves_cell_open, push_csv_cell};
pub(super) use format::{CsvFormat, ListColumns};
pub use layout::CsvLayout;
pub(super) use opening::{FileStart, can_separate};
pub(super) use scanner::RowScanner;
pub use table::ColumnOrder;
