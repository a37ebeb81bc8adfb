//! JSON Lines: their syntax, the values at a key's paths, and the order of members.

mod members;
mod paths;
mod syntax;

pub(super) use members::MemberSorter;
pub(super) use paths::{PathFinder, parse_paths};
pub(super) use syntax::{NON_FINITE, inside_string, is_valid, split_at_strings};
