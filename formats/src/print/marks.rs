//! Adds the three fields of `mark` to a record.

use dupmill_common::entries::Mark;
use dupmill_keys::{CsvLayout, has_member, is_valid_json, push_json_text};

/// The names of the fields, in their order.
pub const MARK_FIELDS: [&str; 3] = ["dup_group", "dup_count", "dup_kept"];
/// What all those names start with.
pub(super) const NAME_START: &[u8] = b"dup_";

/// Why a record or a table that has the field `name` cannot be marked.
pub fn already_marked(name: &str) -> String {
    format!(
        "it has a field `{name}` already, and mark would add another; remove or rename that field, or mark the original file"
    )
}

/// What keeps the JSON `record` from being marked, if anything.
pub fn objection_to_members(record: &[u8]) -> Option<String> {
    MARK_FIELDS.into_iter().find(|name| has_member(record, name)).map(already_marked)
}

/// Where the fields go in one output.
#[derive(Clone, Copy)]
pub(super) enum MarkPlace<'a> {
    /// In front of a line, each followed by this separator.
    Front(u8),
    /// After the last cell. A row that is printed as it was read is first given so many cells of its table.
    Cells { separator: u8, table: Option<(&'a CsvLayout, usize)> },
    /// After the last member of an object.
    Members,
}

impl MarkPlace<'_> {
    /// Returns the part of `record` that is printed as it is, and appends what goes before and after that part.
    /// The group of `mark` is a record's number by now.
    #[inline]
    pub fn surround<'r>(
        self,
        record: &'r [u8],
        mark: Mark,
        [before, after]: &mut [Vec<u8>; 2],
    ) -> &'r [u8] {
        match self {
            Self::Front(separator) => {
                push_values(mark, [&[], &[separator], &[separator]], before);
                before.push(separator);
                record
            }
            Self::Cells { separator, table } => {
                let (row, absent_cells) =
                    table.map_or((record, 0), |(table, width)| table.fit_row(record, width));
                after.extend(std::iter::repeat_n(separator, absent_cells));
                push_values(mark, [&[separator]; 3], after);
                row
            }
            Self::Members => {
                let members = open_object(record, before);
                let is_empty = members.trim_ascii() == b"{";
                let first = &br#","dup_group":"#[usize::from(is_empty)..];
                push_values(mark, [first, br#","dup_count":"#, br#","dup_kept":"#], after);
                after.push(b'}');
                members
            }
        }
    }
}

/// An object without its closing brace. Any other record becomes the member `record` of a new object, whose start goes to `before`.
#[inline]
fn open_object<'r>(record: &'r [u8], before: &mut Vec<u8>) -> &'r [u8] {
    if let [b'{', .., b'}'] = record.trim_ascii() {
        return &record[..record.trim_ascii_end().len() - 1];
    }
    before.extend_from_slice(br#"{"record":"#);
    if is_valid_json(record) {
        return record.trim_ascii();
    }
    push_json_text(record, before);
    &[]
}

/// Appends the three values, each after its `lead`.
#[inline(always)]
fn push_values(mark: Mark, leads: [&[u8]; 3], out: &mut Vec<u8>) {
    let digits = &mut itoa::Buffer::new();
    for (lead, number) in leads.into_iter().zip([mark.group, mark.count]) {
        out.extend_from_slice(lead);
        out.extend_from_slice(digits.format(number).as_bytes());
    }
    out.extend_from_slice(leads[2]);
    out.extend_from_slice(if mark.is_kept { b"true" } else { b"false" });
}
