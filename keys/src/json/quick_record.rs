//! Builds the key of a whole JSON record without parsing it, if it has the same members as an earlier record.
//!
//! The key has the members in the order of their names, and no white space. That order is worked out once.

use super::quick::QuickPaths;
use crate::decimal::{Decimal, is_surely_canonical};
use crate::marks::Marks;
use crate::span::Span;

/// For flat objects that are compared by value.
pub struct QuickRecords {
    members: QuickPaths,
    /// Whether numbers are compared by value too.
    respells_numbers: bool,
    /// In the key's order: what comes before each value, and the number of its member. Empty if two names are equal.
    parts: Vec<(Vec<u8>, usize)>,
    /// The `replacements` of `members` that those are for.
    replacements: u64,
    values: Vec<Span>,
}

impl QuickRecords {
    pub fn new(respells_numbers: bool) -> Self {
        let members = QuickPaths::new(&[], false).expect("no paths are few");
        Self { members, respells_numbers, parts: Vec::new(), replacements: 0, values: Vec::new() }
    }

    /// Appends the key of `record` to `key`, or returns `None` after appending anything. `text` and `stops` are as for
    /// [`QuickPaths::values`].
    #[inline(always)]
    pub fn push_key(
        &mut self,
        text: &[u8],
        stops: &Marks,
        record: Span,
        key: &mut Vec<u8>,
    ) -> Option<()> {
        self.values.clear();
        if !self.members.all_values(text, stops, record, |value| self.values.push(value)) {
            return None;
        }
        if self.replacements != self.members.replacements {
            self.sort_members();
        }
        for (opening, member) in &self.parts {
            let (span, value) = (self.values[*member], self.values[*member].of(text));
            key.extend_from_slice(opening);
            match value[0] {
                b'"' if stops.next(span.start as usize + 1) + 1 != span.end as usize => {
                    return None;
                }
                b'{' | b'[' if value.len() > 2 => return None,
                b'-' | b'0'..=b'9' if self.respells_numbers && !is_surely_canonical(value) => {
                    Decimal::parse(value)?.push_spelling(key)
                }
                _ => key.extend_from_slice(value),
            }
        }
        key.push(b'}');
        (!self.parts.is_empty()).then_some(())
    }

    #[cold]
    fn sort_members(&mut self) {
        let mut names = Vec::from_iter(self.members.names().zip(0..));
        let unquoted = |name: &[u8]| name[1..name.len() - 1].to_vec();
        names.sort_by_cached_key(|(name, _)| unquoted(name));
        if names.windows(2).any(|pair| pair[0].0 == pair[1].0) {
            names.clear();
        }
        let part = |(place, (name, member)): (usize, (Vec<u8>, usize))| {
            ([if place == 0 { b"{" } else { b"," }, &name[..], b":"].concat(), member)
        };
        self.parts = names.into_iter().enumerate().map(part).collect();
        self.replacements = self.members.replacements;
    }
}
