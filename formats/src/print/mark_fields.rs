//! The three fields of `mark`, and how each format writes them.

use dupmill_common::entries::{Mark, copy_key};
use dupmill_keys::has_member;

/// The names of the fields, in their order.
pub const MARK_FIELDS: [&str; 3] = ["dup_group", "dup_count", "dup_kept"];
/// What all those names start with.
pub(super) const NAME_START: &[u8] = b"dup_";
/// The most that the fields take, with their names and separators.
pub(super) const MAX_FIELDS_BYTES: usize = 96;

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
#[derive(Clone, Copy, PartialEq)]
pub(super) enum MarkPlace {
    /// In front of a line, each followed by this separator.
    Front(u8),
    /// After the last cell of a row, each after this separator.
    Cells(u8),
    /// After the last member of an object, which they close.
    Members,
}

impl MarkPlace {
    /// Writes `body` and the fields of `mark`, whose group is a record's number by now, and returns their length.
    /// `out` must have room for `MAX_FIELDS_BYTES` beside `body`.
    #[inline(always)]
    pub fn write(self, body: &[u8], mark: Mark, out: &mut [u8]) -> usize {
        let mut out = Cursor { out, at: 0 };
        match self {
            Self::Front(separator) => {
                out.put_values(mark, (b"", &[separator], &[separator]));
                out.put(&[separator]);
                out.put_text(body);
            }
            Self::Cells(separator) => {
                out.put_text(body);
                out.put_values(mark, (&[separator], &[separator], &[separator]));
            }
            Self::Members => {
                out.put_text(body);
                out.put(b",");
                // Only an object without members ends in its opening brace here.
                out.at -= usize::from(body.trim_ascii_end().ends_with(b"{"));
                out.put_values(mark, (br#""dup_group":"#, br#","dup_count":"#, br#","dup_kept":"#));
                out.put(b"}");
            }
        }
        out.at
    }
}

/// Fills a buffer from its start. Pieces of a fixed length are copied without a call.
struct Cursor<'a> {
    out: &'a mut [u8],
    at: usize,
}

impl Cursor<'_> {
    #[inline(always)]
    fn put<const N: usize>(&mut self, piece: &[u8; N]) {
        self.out[self.at..][..N].copy_from_slice(piece);
        self.at += N;
    }

    #[inline(always)]
    fn put_text(&mut self, text: &[u8]) {
        copy_key(&mut self.out[self.at..], text);
        self.at += text.len();
    }

    #[inline(always)]
    fn put_number(&mut self, number: u64) {
        match number {
            ..10 => self.put(&[b'0' + number as u8]),
            _ => self.put_text(itoa::Buffer::new().format(number).as_bytes()),
        }
    }

    /// Puts the three values, each after its lead.
    #[inline(always)]
    fn put_values<const A: usize, const B: usize, const C: usize>(
        &mut self,
        Mark { group, count, is_kept }: Mark,
        leads: (&[u8; A], &[u8; B], &[u8; C]),
    ) {
        self.put(leads.0);
        self.put_number(group);
        self.put(leads.1);
        self.put_number(count);
        self.put(leads.2);
        // Whether a record is kept cannot be predicted, so there is no branch on it.
        self.put(&[*b"false", *b"true "][usize::from(is_kept)]);
        self.at -= usize::from(is_kept);
    }
}
