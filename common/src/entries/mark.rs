//! What `mark` says of a record.

use super::entry::Entry;

/// The group of one record. A mark travels as an entry at that record's position.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Mark {
    /// The position of the record that stands for the group.
    pub group: u64,
    /// How many records the group has.
    pub count: u64,
    /// Whether `uniq` prints this record.
    pub is_kept: bool,
}

impl Mark {
    /// The mark of a record at `position` that is alone in its group, and kept. Such a mark is never sent.
    #[inline(always)]
    pub fn alone(position: u64) -> Self {
        Self { group: position, count: 1, is_kept: true }
    }

    /// Decodes an entry that [`Self::as_entry`] has made.
    #[inline(always)]
    pub fn of(entry: &Entry<'_>) -> Option<Self> {
        let ([group, rest], []) = entry.key.as_chunks() else { return None };
        let [group, rest] = [*group, *rest].map(u64::from_le_bytes);
        Some(Self { group, count: rest >> 1, is_kept: rest & 1 == 1 })
    }

    /// Encodes the mark of the record at `position` as an entry, and gives that to `emit`.
    #[inline(always)]
    pub fn as_entry<T>(self, position: u64, emit: impl FnOnce(&Entry<'_>) -> T) -> T {
        let words = [self.group, self.count << 1 | u64::from(self.is_kept)];
        emit(&Entry::new(words.map(u64::to_le_bytes).as_flattened(), position))
    }
}
