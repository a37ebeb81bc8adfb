//! Why a record is not printed.

use super::cut::RecordPlace;
use super::entry::{EXCLUDED, Entry};

/// The length of the line count with which a carried record may start.
pub const LINES_BYTES: usize = size_of::<u64>();
/// A reason, a position, a line count and a score. A verdict without a score stores none.
const VERDICT_BYTES: usize = 1 + 8 + LINES_BYTES + 8;

/// A reason to drop a record. `docs/outputs.md` says which counts, if several apply.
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
    /// `strip` would leave only white space of the text, or cut more than `--drop-above` allows.
    Stripped,
}

impl Reason {
    /// All reasons. Job directories store their numbers, so a new reason goes last.
    pub const ALL: [Self; 9] = [
        Self::Missing,
        Self::Empty,
        Self::Excluded,
        Self::NotListed,
        Self::Count,
        Self::Duplicate,
        Self::Similar,
        Self::Seen,
        Self::Stripped,
    ];

    /// The reason's name in the audit and the report.
    pub fn name(self) -> &'static str {
        match self {
            Self::Missing => "missing",
            Self::Empty => "empty",
            Self::Excluded => "excluded",
            Self::NotListed => "not_listed",
            Self::Count => "count",
            Self::Duplicate => "duplicate",
            Self::Similar => "similar",
            Self::Seen => "seen",
            Self::Stripped => "stripped",
        }
    }
}

/// What the audit says of a dropped record. A verdict travels as an entry at the dropped record's position.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Verdict {
    /// Why the record is dropped.
    pub reason: Reason,
    /// The record that is printed in place of a duplicate or a similar record, or the item that a record contains.
    pub other: RecordPlace,
    /// The similarity of the two keys, or the share of the item. It is 0 for any other match.
    pub score: f64,
}

impl Verdict {
    /// A verdict that names no other record.
    pub fn new(reason: Reason) -> Self {
        Self { reason, other: RecordPlace::default(), score: 0.0 }
    }

    /// The verdict on a duplicate of the record at `position`. `carried` is the record field of the kept entry.
    #[inline(always)]
    pub fn duplicate_of(position: u64, carried: &[u8]) -> Self {
        let lines_before = carried.first_chunk().copied().map_or(0, u64::from_le_bytes);
        Self { other: RecordPlace { position, lines_before }, ..Self::new(Reason::Duplicate) }
    }

    /// Whether `entry`, which counting has returned, is a verdict. No selected entry is flagged as excluded.
    #[inline(always)]
    pub fn is(entry: &Entry<'_>) -> bool {
        entry.flags & EXCLUDED != 0
    }

    /// Decodes `entry`, if it is a verdict.
    pub fn of(entry: &Entry<'_>) -> Option<Self> {
        Self::decode(entry.record).filter(|_| Self::is(entry))
    }

    /// Decodes the record field of an entry that [`Self::as_entry`] has made.
    pub fn decode(record: &[u8]) -> Option<Self> {
        let (&reason, words) = record.split_first()?;
        let ([position, lines, score @ ..], []) = words.as_chunks() else { return None };
        let [position, lines_before] = [*position, *lines].map(u64::from_le_bytes);
        Some(Self {
            reason: *Reason::ALL.get(usize::from(reason))?,
            other: RecordPlace { position, lines_before },
            score: score.first().copied().map_or(0.0, f64::from_le_bytes),
        })
    }

    /// Encodes the verdict on the record at `position` as an entry, and gives that to `emit`.
    pub fn as_entry<T>(self, position: u64, emit: impl FnOnce(&Entry<'_>) -> T) -> T {
        let mut record = [self.reason as u8; VERDICT_BYTES];
        record[1..9].copy_from_slice(&self.other.position.to_le_bytes());
        record[9..17].copy_from_slice(&self.other.lines_before.to_le_bytes());
        record[17..].copy_from_slice(&self.score.to_le_bytes());
        let record = if self.score > 0.0 { &record[..] } else { &record[..17] };
        emit(&Entry { flags: EXCLUDED, record, ..Entry::new(&[], position) })
    }
}
