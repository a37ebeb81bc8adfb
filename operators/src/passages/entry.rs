//! The entry of a stretch.
//!
//! | Part | Holds |
//! |---|---|
//! | key | the anchor, and then any scope of `--within` |
//! | record | the stretch's text |
//! | position and priority | the places of one or more copies of the stretch |
//! | count | the passages of all those copies, or 0 if the copies are in a list |
//!
//! An entry without text stands for a record that is skipped.

use dupmill_common::entries::{EXCLUDED, Entry, OCCURRENCE, RecordPlace};
use dupmill_common::error::Result;
use dupmill_keys::passages::Stretch;

/// Takes the entries that are made.
pub(super) type Emit<'e> = dyn FnMut(&Entry<'_>) -> Result<()> + 'e;

const ANCHOR_BYTES: usize = size_of::<u64>();

/// A place is usually one word, whose lowest bit is 0. Above that bit come this many bits for its unit, and the rest say
/// how far its record is behind the entry's position. Any other place is its unit and a set bit, its position, and its line.
const UNIT_BITS: u32 = 23;
/// The most that one place takes, and that the places of one entry take.
pub(super) const MAX_PLACE_BYTES: usize = 3 * size_of::<u64>();
pub(super) const MAX_PLACES_BYTES: usize = 2048;
/// The most that an entry has beside its text, and that a text gains by a space after each of 2,000 words.
pub const ADDED_ENTRY_BYTES: usize = MAX_PLACES_BYTES + 2048;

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

    #[inline]
    pub fn moved(self, units: u32) -> Self {
        Self { unit: self.unit + units, ..self }
    }

    /// Appends it to the `places` of an entry at `position`.
    #[inline(always)]
    pub fn push(self, position: u64, places: &mut Vec<u8>) {
        let (record, unit) = (self.record, u64::from(self.unit));
        let distance = record.position.wrapping_sub(position);
        if record.lines_before | unit >> UNIT_BITS | distance >> (63 - UNIT_BITS) == 0 {
            places.extend_from_slice(&((distance << UNIT_BITS | unit) << 1).to_le_bytes());
        } else {
            let words = [unit << 1 | 1, record.position, record.lines_before];
            places.extend_from_slice(words.map(u64::to_le_bytes).as_flattened());
        }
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

    #[inline(always)]
    pub fn iter(self) -> impl Iterator<Item = Place> + use<'a> {
        let mut words = self.places.as_chunks().0.iter().map(|word| u64::from_le_bytes(*word));
        std::iter::from_fn(
            #[inline(always)]
            move || {
                let word = words.next()?;
                if word & 1 == 1 {
                    let record =
                        RecordPlace { position: words.next()?, lines_before: words.next()? };
                    return Some(Place { record, unit: (word >> 1) as u32 });
                }
                let position = self.position.wrapping_add(word >> (1 + UNIT_BITS));
                let unit = (word >> 1) as u32 % (1 << UNIT_BITS);
                Some(Place { record: RecordPlace { position, lines_before: 0 }, unit })
            },
        )
    }
}

/// Makes the entries of the stretches of one scope after another.
pub(super) struct EntryMaker {
    key: Vec<u8>,
    places: Vec<u8>,
}

impl Default for EntryMaker {
    fn default() -> Self {
        Self { key: vec![0; ANCHOR_BYTES], places: Vec::new() }
    }
}

impl EntryMaker {
    /// Gives the next entries this `scope`.
    pub fn set_scope(&mut self, scope: &[u8]) {
        self.key.truncate(ANCHOR_BYTES);
        self.key.extend_from_slice(scope);
    }

    /// The entry of `stretch`, which is a part of texts that start at the places `starts`.
    #[inline(always)]
    pub fn entry<'e>(
        &'e mut self,
        stretch: Stretch<'e>,
        starts: impl IntoIterator<Item = Place>,
        (position, is_listed): (u64, bool),
    ) -> Entry<'e> {
        let mut copies = 0;
        self.places.clear();
        for start in starts {
            start.moved(stretch.first_unit).push(position, &mut self.places);
            copies += 1;
        }
        self.key[..ANCHOR_BYTES].copy_from_slice(&stretch.anchor.to_le_bytes());
        Entry {
            key: &self.key,
            count: if is_listed { 0 } else { copies * u64::from(stretch.passages) },
            position,
            flags: OCCURRENCE | if is_listed { EXCLUDED } else { 0 },
            priority: &self.places,
            record: stretch.text,
        }
    }
}

/// The scope in the `key` of a stretch's entry.
pub(super) fn scope_of(key: &[u8]) -> &[u8] {
    key.get(ANCHOR_BYTES..).unwrap_or_default()
}

/// Makes the entry of the skipped record at `position`, and gives that to `emit`.
pub(super) fn with_skipped_entry<T>(position: u64, emit: impl FnOnce(&Entry<'_>) -> T) -> T {
    emit(&Entry { flags: OCCURRENCE, ..Entry::new(&position.to_le_bytes(), position) })
}
