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
        let shown = shown_start(key, SHOWN_BYTES);
        if last.is_none_or(|(least, last)| count > *least || shown < *last) {
            self.absorb(Self(vec![(count, shown)]));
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

/// Up to `max_bytes` of `text` as a report shows it, with a sign if more follows.
pub fn shown_start(text: &[u8], max_bytes: usize) -> String {
    let start = String::from_utf8_lossy(&text[..text.len().min(max_bytes)]);
    match text.len() > max_bytes {
        true => format!("{}…", start.trim_end_matches(char::REPLACEMENT_CHARACTER)),
        false => start.into(),
    }
}
