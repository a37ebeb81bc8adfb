//! The unit of data, and its encoding in memory, in runs and on the wire.
//!
//! The encoding is part of the run format: see `docs/internals/formats.md`.

use super::key::{SHORT_KEY_BYTES, copy_key, same_key};

/// The position of an entry that has no position. When entries combine, any other position wins.
pub const NO_POSITION: u64 = u64::MAX;

/// Flag: an `--exclude` list holds the key.
pub const EXCLUDED: u8 = 1;
/// Flag: an `--intersect` list holds the key.
pub const INTERSECTED: u8 = 2;
/// Flag: the entry stands for a single record, not for all records of its key. Such an entry never combines.
pub const OCCURRENCE: u8 = 4;
/// In the encoding only: a record follows the key.
const HAS_RECORD: u8 = 8;
/// In the encoding only: a priority follows the key, and comes before the record.
const HAS_PRIORITY: u8 = 16;

/// Flag: the seen store holds the key. The flag is set just before selecting, and is never encoded.
pub const SEEN: u8 = 32;

/// The most bytes that an encoded entry has beside its key, priority and record.
pub const MAX_HEAD_BYTES: usize = 2 + 8 + 1 + 10 + 3 * 5;

/// The room for the entry of one record with a short key.
pub(super) const SHORT_ENTRY_BYTES: usize = 2 + 8 + SHORT_KEY_BYTES;

const LENGTH_MASK: usize = (1 << 13) - 1;
const EXTENDED: u16 = 1 << 15;

/// How many records have a key, and which of them represents the key.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Occurrences {
    /// How many records have the key.
    pub count: u64,
    /// The position of the record that represents the key.
    pub position: u64,
}

impl Occurrences {
    /// Adds `other` occurrences of the same key, and returns whether their record now represents the key.
    ///
    /// This is the one rule that picks a key's record: the least priority wins, then the least
    /// position. An empty priority loses to any other.
    #[inline(always)]
    pub fn absorb(&mut self, other: Self, [own_priority, other_priority]: [&[u8]; 2]) -> bool {
        let other_wins = match own_priority.is_empty() && other_priority.is_empty() {
            true => other.position < self.position,
            false => {
                (other_priority.is_empty(), other_priority, other.position)
                    < (own_priority.is_empty(), own_priority, self.position)
            }
        };
        self.count = self.count.saturating_add(other.count);
        self.position = std::hint::select_unpredictable(other_wins, other.position, self.position);
        other_wins
    }
}

/// What is known about one key. Entries of a key may be combined at any stage, in any order.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Entry<'a> {
    /// The key, as it is compared.
    pub key: &'a [u8],
    /// How many records have the key. The records of lists are not counted.
    pub count: u64,
    /// The position of the record that represents the key, or [`NO_POSITION`] if the job needs no positions.
    pub position: u64,
    /// Any of [`EXCLUDED`], [`INTERSECTED`], [`OCCURRENCE`] and [`SEEN`].
    pub flags: u8,
    /// The representing record's priority under `--keep`; the least wins. Usually empty.
    pub priority: &'a [u8],
    /// The representing record's line count, its text, or both, if the job carries them. Usually empty.
    pub record: &'a [u8],
}

impl<'a> Entry<'a> {
    /// The entry of one record.
    #[inline(always)]
    pub fn new(key: &'a [u8], position: u64) -> Self {
        Self { key, count: 1, position, flags: 0, priority: &[], record: &[] }
    }

    /// Whether this and `other` stand for the same key and must be combined.
    #[inline(always)]
    pub(super) fn combines_with(&self, other: &Entry<'_>) -> bool {
        (self.flags | other.flags) & OCCURRENCE == 0 && same_key(self.key, other.key)
    }

    /// Combines another entry of the same key into this entry.
    #[inline(always)]
    pub fn combine(&mut self, other: &Self) {
        let mut all = self.occurrences();
        if all.absorb(other.occurrences(), [self.priority, other.priority]) {
            (self.priority, self.record) = (other.priority, other.record);
        }
        Occurrences { count: self.count, position: self.position } = all;
        self.flags |= other.flags;
    }

    /// The entry's count and position.
    #[inline(always)]
    pub fn occurrences(&self) -> Occurrences {
        Occurrences { count: self.count, position: self.position }
    }

    /// The entry that [`DuplicatePositions::Keep`](super::DuplicatePositions::Keep) leaves for the duplicate at
    /// `position`. Its count is 0, since the winner has taken the count. The record of a list leaves no entry.
    #[inline(always)]
    pub fn loser(key: &'a [u8], position: u64) -> Option<Self> {
        (position != NO_POSITION).then_some(Self {
            count: 0,
            flags: OCCURRENCE,
            ..Self::new(key, position)
        })
    }

    /// The length of the priority and the record together.
    #[inline(always)]
    pub fn carried_bytes(&self) -> usize {
        self.priority.len() + self.record.len()
    }

    /// The room that [`Entry::encode`] needs. The encoding itself is a little shorter.
    #[inline(always)]
    pub fn room_bytes(&self) -> usize {
        MAX_HEAD_BYTES + self.key.len() + self.carried_bytes()
    }

    /// Writes the entry at the start of `out`, which has [`Entry::room_bytes`], and returns its length.
    #[inline(always)]
    pub fn encode(&self, out: &mut [u8]) -> usize {
        let head: &mut [u8; MAX_HEAD_BYTES] = out.first_chunk_mut().expect("the caller made room");
        let key_at = self.encode_head(head);
        let key_end = key_at + self.key.len();
        copy_key(&mut out[key_at..key_end], self.key);
        if self.carried_bytes() > 0 {
            let carried = &mut out[key_end..][..self.carried_bytes()];
            let (priority, record) = carried.split_at_mut(self.priority.len());
            copy_key(priority, self.priority);
            copy_key(record, self.record);
        }
        key_end + self.carried_bytes()
    }

    /// A quicker [`Entry::encode`] for a single record, whose key is the first `length` bytes of `loaded`.
    #[inline(always)]
    pub(super) fn encode_short(
        loaded: [u8; SHORT_KEY_BYTES],
        length: usize,
        position: u64,
        out: &mut [u8; SHORT_ENTRY_BYTES],
    ) -> usize {
        let head = out.first_chunk_mut().expect("a head is shorter");
        let key_at = encode_tag_and_position(length as u16, position, head);
        out[key_at..key_at + SHORT_KEY_BYTES].copy_from_slice(&loaded);
        key_at + length
    }

    /// The encoding in pieces, so that a long key is not copied.
    pub fn pieces<'b>(&'b self, head: &'b mut [u8; MAX_HEAD_BYTES]) -> [&'b [u8]; 4] {
        let length = self.encode_head(head);
        [&head[..length], self.key, self.priority, self.record]
    }

    /// Whether the entry can be encoded without the extended head.
    #[inline(always)]
    fn is_plain(&self) -> bool {
        self.count == 1
            && self.flags == 0
            && self.carried_bytes() == 0
            && self.key.len() < LENGTH_MASK
    }

    #[inline(always)]
    fn encode_head(&self, out: &mut [u8; MAX_HEAD_BYTES]) -> usize {
        let length = self.key.len().min(LENGTH_MASK);
        let tag = length as u16 | if self.is_plain() { 0 } else { EXTENDED };
        let start = out.first_chunk_mut().expect("that is the start of a head");
        let mut at = encode_tag_and_position(tag, self.position, start);
        if !self.is_plain() {
            let flags_at = at;
            out[flags_at] = self.flags;
            at = put_varint(out, at + 1, self.count);
            if length == LENGTH_MASK {
                at = put_varint(out, at, self.key.len() as u64);
            }
            for (flag, part) in [(HAS_PRIORITY, self.priority), (HAS_RECORD, self.record)] {
                if !part.is_empty() {
                    out[flags_at] |= flag;
                    at = put_varint(out, at, part.len() as u64);
                }
            }
        }
        at
    }

    /// Takes one entry off the front of `bytes`. Returns `None` if `bytes` does not start with a whole entry.
    #[inline(always)]
    pub fn decode(bytes: &mut &'a [u8]) -> Option<Self> {
        let tag = u16::from_le_bytes(take(bytes)?);
        // A jump on the position's width would double the cost of these two cases, which are the commonest.
        if tag >> 13 == 0 {
            return Some(Self::new(bytes.split_off(..tag.into())?, NO_POSITION));
        }
        if tag >> 13 == 1 {
            let position = u32::from_le_bytes(take(bytes)?).into();
            return Some(Self::new(bytes.split_off(..usize::from(tag) & LENGTH_MASK)?, position));
        }
        let position = match tag >> 13 & 3 {
            0 => NO_POSITION,
            1 => u64::from(u32::from_le_bytes(take(bytes)?)),
            2 => {
                let low = u64::from(u32::from_le_bytes(take(bytes)?));
                low | u64::from(u16::from_le_bytes(take(bytes)?)) << 32
            }
            _ => u64::from_le_bytes(take(bytes)?),
        };
        let mut key_bytes = usize::from(tag) & LENGTH_MASK;
        if tag & EXTENDED == 0 {
            return Some(Self::new(bytes.split_off(..key_bytes)?, position));
        }
        let [flags] = take(bytes)?;
        let count = take_varint(bytes)?;
        if key_bytes == LENGTH_MASK {
            key_bytes = usize::try_from(take_varint(bytes)?).ok()?;
        }
        let priority_bytes = if flags & HAS_PRIORITY == 0 { 0 } else { take_varint(bytes)? };
        let record_bytes = if flags & HAS_RECORD == 0 { 0 } else { take_varint(bytes)? };
        let key = bytes.split_off(..key_bytes)?;
        let priority = bytes.split_off(..usize::try_from(priority_bytes).ok()?)?;
        let record = bytes.split_off(..usize::try_from(record_bytes).ok()?)?;
        Some(Self { key, count, position, flags: flags & (HAS_RECORD - 1), priority, record })
    }
}

/// Adds the position's width to `tag`, writes both, and returns their length. The caller overwrites the rest of `out`.
#[inline(always)]
fn encode_tag_and_position(tag: u16, position: u64, out: &mut [u8; 10]) -> usize {
    let (width, position_bytes) = match position {
        NO_POSITION => (0, 0),
        0..=0xffff_ffff => (1, 4),
        0x1_0000_0000..=0xffff_ffff_ffff => (2, 6),
        _ => (3, 8),
    };
    out[..2].copy_from_slice(&(tag | width << 13).to_le_bytes());
    out[2..].copy_from_slice(&position.to_le_bytes());
    2 + position_bytes
}

#[inline(always)]
fn take<const N: usize>(bytes: &mut &[u8]) -> Option<[u8; N]> {
    let (head, rest) = bytes.split_first_chunk()?;
    *bytes = rest;
    Some(*head)
}

#[inline(always)]
fn put_varint(out: &mut [u8], mut at: usize, mut value: u64) -> usize {
    while value >= 0x80 {
        out[at] = value as u8 | 0x80;
        (at, value) = (at + 1, value >> 7);
    }
    out[at] = value as u8;
    at + 1
}

#[inline(always)]
fn take_varint(bytes: &mut &[u8]) -> Option<u64> {
    let mut value = 0;
    for index in 0..10 {
        let [byte] = take(bytes)?;
        value |= u64::from(byte & 0x7f) << (7 * index);
        if byte < 0x80 {
            return Some(value);
        }
    }
    None
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_shape_of_entry_comes_back_whole_and_a_cut_one_is_refused() {
        let text: Vec<u8> = (0..20_000u32).map(|index| (index % 251) as u8).collect();
        for key_bytes in (0..100).chain([8190, 8191, 8192, 20_000]) {
            for position in [0, 1 << 32, 1 << 48, NO_POSITION] {
                for (count, flags, priority, record) in [
                    (1, 0, "", ""),
                    (1, 0, "p", ""),
                    (0, EXCLUDED, "", ""),
                    (u64::MAX, OCCURRENCE, "", "r"),
                    (2, 0, "pq", "r"),
                ] {
                    let (key, [priority, record]) =
                        (&text[..key_bytes], [priority, record].map(str::as_bytes));
                    let entry = Entry { key, count, position, flags, priority, record };
                    let mut bytes = vec![0; entry.room_bytes()];
                    let length = entry.encode(&mut bytes);
                    assert_eq!(entry.pieces(&mut [0; MAX_HEAD_BYTES]).concat(), bytes[..length]);
                    assert_eq!(Entry::decode(&mut &bytes[..length]), Some(entry));
                    assert_eq!(Entry::decode(&mut &bytes[..length - 1]), None);
                }
            }
        }
    }
}
