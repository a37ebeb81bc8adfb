//! JSON Lines: their syntax, the values at a key's paths, and the order of members.

mod arrays;
mod members;
mod paths;
mod quick;
mod quick_record;
mod row;
mod syntax;
mod tokens;

pub use arrays::{Picked, Selector, joins_elements, pick};
pub(super) use members::{MemberSorter, SortFailure};
pub use members::{SHORT_VALUE_BYTES, SORTING_PER_BYTE, SortRoom};
pub(super) use paths::{PathFinder, parse_paths};
pub(super) use quick::{QuickPaths, Values, mark_string_stops};
pub(super) use quick_record::QuickRecords;
pub(super) use row::RowWriter;
pub use row::{has_member, push_json_without, push_with_partitions};
pub(super) use syntax::{NON_FINITE, inside_string, is_container, split_at_strings};
pub use syntax::{is_valid, spans_lines};
pub use tokens::json_members;
pub(super) use tokens::{JsonToken, json_tokens, syntax_tokens};
