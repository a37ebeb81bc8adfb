//! What `strip` takes out of a record.

use super::entry::Entry;

/// Where a record of an input or a list is.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct RecordPlace {
    /// The record's position. A record of a list has the position at which its split starts.
    pub position: u64,
    /// How many lines precede the record in its split, if the job has an audit.
    pub lines_before: u64,
}

/// Consecutive words, lines or paragraphs of one record's text. A cut travels as an entry at that record's position,
/// and the cuts of one record sort by their starts.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Cut {
    /// The number of the first word, line or paragraph, from 0.
    pub start: u32,
    /// The number after the last.
    pub end: u32,
    /// For the audit: the record that has the first copy of the cut's first passage, unless that copy is the cut itself.
    pub first_copy: Option<RecordPlace>,
}

impl Cut {
    /// Stands for a whole record that `--missing skip` or `--skip-empty` leaves out.
    pub const SKIPPED_RECORD: Self = Self { start: 0, end: 0, first_copy: None };

    /// Decodes `entry`, if it is a cut.
    #[inline]
    pub fn of(entry: &Entry<'_>) -> Option<Self> {
        let ([start, end], []) = entry.key.as_chunks() else { return None };
        let first_copy = match entry.record.as_chunks().0 {
            [position, lines] => Some(RecordPlace {
                position: u64::from_le_bytes(*position),
                lines_before: u64::from_le_bytes(*lines),
            }),
            _ => None,
        };
        Some(Self { start: u32::from_be_bytes(*start), end: u32::from_be_bytes(*end), first_copy })
    }

    /// Encodes the cut in the record at `position` as an entry, and gives that to `emit`.
    #[inline]
    pub fn as_entry<T>(self, position: u64, emit: impl FnOnce(&Entry<'_>) -> T) -> T {
        let key = [self.start, self.end].map(u32::to_be_bytes);
        let copy = self.first_copy.map(|it| [it.position, it.lines_before].map(u64::to_le_bytes));
        let record = copy.as_ref().map_or(&[][..], |copy| copy.as_flattened());
        emit(&Entry { record, ..Entry::new(key.as_flattened(), position) })
    }
}
