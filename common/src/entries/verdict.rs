//! Why a record is not printed.

use super::entry::{EXCLUDED, Entry};

/// The length of the line count with which a carried record may start.
pub const LINES_BYTES: usize = size_of::<u64>();
/// A reason, a position, a line count and a similarity, which only [`Reason::Similar`] stores.
const VERDICT_BYTES: usize = 1 + 8 + LINES_BYTES + 8;

/// A reason to drop a record. `docs/reference.md` says which counts, if several apply.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reason {
    /// The record has no key, under `--missing skip`.
    Missing,
    /// The record is blank, under `--skip-empty`.
    Empty,
    /// An `--exclude` list holds the key.
    Excluded,
    /// No `--intersect` list holds the key.
    NotListed,
    /// The key occurs too often or too rarely.
    Count,
    /// Another record stands for the key.
    Duplicate,
    /// The key is similar, but not equal, to the key of a kept record.
    Similar,
    /// The seen store holds the key.
    Seen,
}

impl Reason {
    /// All reasons. Job directories store their numbers, so a new reason goes last.
    pub const ALL: [Self; 8] = [
        Self::Missing,
        Self::Empty,
        Self::Excluded,
        Self::NotListed,
        Self::Count,
        Self::Duplicate,
        Self::Similar,
        Self::Seen,
    ];

    /// The reason's name in the audit and the report.
    pub fn name(self) -> &'static str {
        ["missing", "empty", "excluded", "not_listed", "count", "duplicate", "similar", "seen"]
            [self as usize]
    }
}

/// What the audit says of a dropped record. A verdict travels as an entry at the dropped record's position.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Verdict {
    /// Why the record is dropped.
    pub reason: Reason,
    /// For a duplicate or a similar record, the position of the record that is printed in its place.
    pub kept_position: u64,
    /// How many lines precede the kept record in its split.
    pub kept_lines_before: u64,
    /// The similarity of the two records' keys.
    pub similarity: f64,
}

impl Verdict {
    /// A verdict that names no kept record.
    pub fn new(reason: Reason) -> Self {
        Self { reason, kept_position: 0, kept_lines_before: 0, similarity: 1.0 }
    }

    /// The verdict on a duplicate of the record at `kept_position`. `carried` is the record field of the kept entry.
    #[inline(always)]
    pub fn duplicate_of(kept_position: u64, carried: &[u8]) -> Self {
        let kept_lines_before = carried.first_chunk().copied().map_or(0, u64::from_le_bytes);
        Self { kept_position, kept_lines_before, ..Self::new(Reason::Duplicate) }
    }

    /// Whether `entry`, which counting has returned, is a verdict. No selected entry is flagged as excluded.
    #[inline(always)]
    pub fn is(entry: &Entry<'_>) -> bool {
        entry.flags & EXCLUDED != 0
    }

    /// Decodes `entry`, if it is a verdict.
    pub fn of(entry: &Entry<'_>) -> Option<Self> {
        let (&reason, words) = entry.record.split_first().filter(|_| Self::is(entry))?;
        let ([position, lines, similarity @ ..], []) = words.as_chunks() else { return None };
        Some(Self {
            reason: *Reason::ALL.get(usize::from(reason))?,
            kept_position: u64::from_le_bytes(*position),
            kept_lines_before: u64::from_le_bytes(*lines),
            similarity: similarity.first().copied().map_or(1.0, f64::from_le_bytes),
        })
    }

    /// Encodes the verdict on the record at `position` as an entry, and gives that to `emit`.
    pub fn as_entry<T>(self, position: u64, emit: impl FnOnce(&Entry<'_>) -> T) -> T {
        let mut record = [self.reason as u8; VERDICT_BYTES];
        record[1..9].copy_from_slice(&self.kept_position.to_le_bytes());
        record[9..17].copy_from_slice(&self.kept_lines_before.to_le_bytes());
        record[17..].copy_from_slice(&self.similarity.to_le_bytes());
        let record = if self.reason == Reason::Similar { &record[..] } else { &record[..17] };
        emit(&Entry { flags: EXCLUDED, record, ..Entry::new(&[], position) })
    }
}
