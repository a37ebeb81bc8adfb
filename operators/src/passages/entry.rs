//! The entry of a stretch.
//!
//! | Part | Holds |
//! |---|---|
//! | key | the anchor |
//! | record | the stretch's text |
//! | position and priority | the places of one or more copies of the stretch |
//! | count | the passages of all those copies, or 0 if the copies are in a list |
//!
//! An entry without text stands for a record that is skipped.

use dupmill_common::entries::{EXCLUDED, Entry, OCCURRENCE, RecordPlace, put_varint, take_varint};
use dupmill_keys::passages::Stretch;

/// The most that one place takes, and that the places of one entry take.
const PLACE_BYTES: usize = 25;
pub(super) const MAX_PLACES_BYTES: usize = 1024;
/// The most that an entry has beside its text, and that a text gains by a space after each of 2,000 words.
pub const ADDED_ENTRY_BYTES: usize = 4096;

/// Where a stretch or a passage starts.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Place {
    pub record: RecordPlace,
    /// The number of a word, line or paragraph in that record's text.
    pub unit: u32,
}

impl Place {
    /// Comes after every real place.
    pub const NOWHERE: Self =
        Self { record: RecordPlace { position: u64::MAX, lines_before: 0 }, unit: 0 };

    /// The place that the first of an entry's places is written relative to.
    #[inline]
    pub fn origin(position: u64) -> Self {
        Self { record: RecordPlace { position, lines_before: 0 }, unit: 0 }
    }

    #[inline]
    pub fn moved(self, units: u32) -> Self {
        Self { unit: self.unit + units, ..self }
    }

    /// Appends how it differs from the place `before` it.
    #[inline]
    pub fn push_after(self, before: Self, places: &mut Vec<u8>) {
        let earlier_units = if self.record == before.record { before.unit } else { 0 };
        let steps = [
            self.record.position.wrapping_sub(before.record.position),
            self.record.lines_before.wrapping_sub(before.record.lines_before),
            self.unit.wrapping_sub(earlier_units).into(),
        ];
        let (start, mut room) = (places.len(), [0; PLACE_BYTES]);
        let length = steps.into_iter().fold(0, |at, step| put_varint(&mut room, at, step));
        places.extend_from_slice(&room);
        places.truncate(start + length);
    }

    /// Reads the `places` of an entry at `position`.
    #[inline]
    pub fn read_all(position: u64, mut places: &[u8]) -> impl Iterator<Item = Self> {
        let mut place = Self::origin(position);
        std::iter::from_fn(move || {
            let (bytes, lines) = (take_varint(&mut places)?, take_varint(&mut places)?);
            let earlier_units = if (bytes, lines) == (0, 0) { place.unit } else { 0 };
            place.unit = earlier_units.wrapping_add(take_varint(&mut places)? as u32);
            place.record.position = place.record.position.wrapping_add(bytes);
            place.record.lines_before = place.record.lines_before.wrapping_add(lines);
            Some(place)
        })
    }
}

/// The places of some copies of one text.
#[derive(Clone, Copy)]
pub(super) struct Placed<'a> {
    pub position: u64,
    pub places: &'a [u8],
    pub is_listed: bool,
}

impl<'a> Placed<'a> {
    #[inline]
    pub fn of(entry: &Entry<'a>) -> Self {
        Self {
            position: entry.position,
            places: entry.priority,
            is_listed: entry.flags & EXCLUDED != 0,
        }
    }

    #[inline]
    pub fn iter(self) -> impl Iterator<Item = Place> + use<'a> {
        Place::read_all(self.position, self.places)
    }
}

/// Makes the entry of `stretch`, which is a part of texts that start at the places `starts`, and gives that to `emit`.
#[inline]
pub(super) fn with_entry<T>(
    stretch: Stretch,
    (starts, is_listed): (impl IntoIterator<Item = Place>, bool),
    places: &mut Vec<u8>,
    emit: impl FnOnce(&Entry<'_>) -> T,
) -> T {
    let (mut position, mut last, mut copies) = (0, None, 0);
    places.clear();
    for place in starts.into_iter().map(|start| start.moved(stretch.first_unit)) {
        let before = last.replace(place).unwrap_or_else(|| {
            position = place.record.position;
            Place::origin(position)
        });
        place.push_after(before, places);
        copies += 1;
    }
    emit(&Entry {
        key: &stretch.anchor.to_le_bytes(),
        count: if is_listed { 0 } else { copies * u64::from(stretch.passages) },
        position,
        flags: OCCURRENCE | if is_listed { EXCLUDED } else { 0 },
        priority: places,
        record: stretch.text,
    })
}

/// Makes the entry of the skipped record at `position`, and gives that to `emit`.
pub(super) fn with_skipped_entry<T>(position: u64, emit: impl FnOnce(&Entry<'_>) -> T) -> T {
    emit(&Entry { flags: OCCURRENCE, ..Entry::new(&position.to_le_bytes(), position) })
}
