//! The keys that occur most often, for the report.

use std::cmp::Reverse;

use serde::{Deserialize, Serialize};

const KEYS: usize = 10;
/// Ten such keys fit one control message, whatever must be escaped in them.
const SHOWN_BYTES: usize = 160;

/// Counts and the starts of their keys, most frequent first. The lists of several partitions can be merged in any order.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct MostRepeated(pub Vec<(u64, String)>);

impl MostRepeated {
    /// Adds a repeated `key`, if the key is among the most frequent so far.
    #[inline(never)]
    pub fn enter(&mut self, key: &[u8], count: u64) {
        let last = self.0.get(KEYS - 1);
        if last.is_some_and(|(least, _)| count < *least) {
            return;
        }
        let mut shown = String::from_utf8_lossy(&key[..key.len().min(SHOWN_BYTES)]);
        if key.len() > SHOWN_BYTES {
            shown = format!("{}…", shown.trim_end_matches(char::REPLACEMENT_CHARACTER)).into();
        }
        if last.is_none_or(|(least, last)| count > *least || *shown < **last) {
            self.absorb(Self(vec![(count, shown.into())]));
        }
    }

    /// Merges in the list of other partitions.
    pub fn absorb(&mut self, other: Self) {
        self.0.extend(other.0);
        self.0.sort_unstable_by(|one, other| {
            (Reverse(one.0), &one.1).cmp(&(Reverse(other.0), &other.1))
        });
        self.0.truncate(KEYS);
    }
}
