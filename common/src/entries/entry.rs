//! The unit of data, and its encoding in memory, in runs and on the wire.
//!
//! The encoding is part of the run format: see `docs/formats.md`.

/// The position of an entry that has none. It loses to every other when entries combine.
pub const NO_POSITION: u64 = u64::MAX;

/// Flag: an `--exclude` list holds the key.
pub const EXCLUDED: u8 = 1;
/// Flag: an `--intersect` list holds the key.
pub const INTERSECTED: u8 = 2;
/// Flag: the entry stands for one occurrence, and not for its key. It never combines.
pub const OCCURRENCE: u8 = 4;
/// In the encoding only: a record follows the key.
const HAS_RECORD: u8 = 8;

/// The most bytes that an encoded entry has beside its key and record.
pub const MAX_HEAD_BYTES: usize = 2 + 8 + 1 + 3 * 10;

const LENGTH_MASK: usize = (1 << 13) - 1;
const EXTENDED: u16 = 1 << 15;
const POSITION_BYTES: [usize; 4] = [0, 4, 6, 8];

/// How often a key has been met, and which of its records stands for it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Occurrences {
    /// How many records have the key.
    pub count: u64,
    /// Where the record that stands for them starts.
    pub position: u64,
}

impl Occurrences {
    /// Takes in more of the same key, and returns whether their record now stands for it.
    ///
    /// This is the one rule that picks a key's record: the least position wins.
    #[inline(always)]
    pub fn absorb(&mut self, other: Self) -> bool {
        let other_wins = other.position < self.position;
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
    /// How many records have it. Those of lists are not counted.
    pub count: u64,
    /// Where the one that stands for them starts, or [`NO_POSITION`] if the job does not care.
    pub position: u64,
    /// Any of [`EXCLUDED`], [`INTERSECTED`] and [`OCCURRENCE`].
    pub flags: u8,
    /// What to print for that record, where the key does not say. Usually empty.
    pub record: &'a [u8],
}

impl<'a> Entry<'a> {
    /// The entry of one record.
    #[inline(always)]
    pub fn new(key: &'a [u8], position: u64) -> Self {
        Self { key, count: 1, position, flags: 0, record: &[] }
    }

    /// Whether this and `other` stand for the same key and must be combined.
    #[inline(always)]
    pub fn combines_with(&self, other: &Entry<'_>) -> bool {
        (self.flags | other.flags) & OCCURRENCE == 0 && same_key(self.key, other.key)
    }

    /// Takes in another entry of the same key.
    #[inline(always)]
    pub fn combine(&mut self, other: &Self) {
        let mut all = self.occurrences();
        if all.absorb(other.occurrences()) {
            self.record = other.record;
        }
        Occurrences { count: self.count, position: self.position } = all;
        self.flags |= other.flags;
    }

    /// Its count and position.
    #[inline(always)]
    pub fn occurrences(&self) -> Occurrences {
        Occurrences { count: self.count, position: self.position }
    }

    /// What [`Losers::Kept`](super::Losers::Kept) leaves of the record at `position`, which has lost
    /// to another of its key. It has no count, since that has gone to the winner. A list's entry leaves nothing.
    #[inline(always)]
    pub fn loser(key: &'a [u8], position: u64) -> Option<Self> {
        (position != NO_POSITION).then_some(Self {
            count: 0,
            flags: OCCURRENCE,
            ..Self::new(key, position)
        })
    }

    /// The room that [`Entry::encode`] needs; it uses a little less.
    #[inline(always)]
    pub fn room_bytes(&self) -> usize {
        MAX_HEAD_BYTES + self.key.len() + self.record.len()
    }

    /// Writes the entry at the start of `out`, which has [`Entry::room_bytes`], and returns its length.
    #[inline(always)]
    pub fn encode(&self, out: &mut [u8]) -> usize {
        let head: &mut [u8; MAX_HEAD_BYTES] = out.first_chunk_mut().expect("the caller made room");
        let key_at =
            if self.is_plain() && (self.position == NO_POSITION || self.position >> 32 == 0) {
                // Most entries. A position that is not wanted is written all the same, and the key covers it.
                let width = u64::from(self.position != NO_POSITION);
                let word = self.key.len() as u64 | width << 13 | self.position << 16;
                head[..8].copy_from_slice(&word.to_le_bytes());
                2 + 4 * width as usize
            } else {
                self.encode_head(head)
            };
        let record_at = key_at + self.key.len();
        copy_key(&mut out[key_at..record_at], self.key);
        if !self.record.is_empty() {
            out[record_at..][..self.record.len()].copy_from_slice(self.record);
        }
        record_at + self.record.len()
    }

    /// The encoding in three pieces, so that a long key is not copied.
    pub fn pieces<'b>(&'b self, head: &'b mut [u8; MAX_HEAD_BYTES]) -> [&'b [u8]; 3] {
        let length = self.encode_head(head);
        [&head[..length], self.key, self.record]
    }

    /// Whether it needs no extension.
    #[inline(always)]
    fn is_plain(&self) -> bool {
        self.count == 1 && self.flags == 0 && self.record.is_empty() && self.key.len() < LENGTH_MASK
    }

    #[inline(always)]
    fn encode_head(&self, out: &mut [u8; MAX_HEAD_BYTES]) -> usize {
        let width: u16 = match self.position {
            NO_POSITION => 0,
            0..=0xffff_ffff => 1,
            0x1_0000_0000..=0xffff_ffff_ffff => 2,
            _ => 3,
        };
        out[2..10].copy_from_slice(&self.position.to_le_bytes());
        let mut at = 2 + POSITION_BYTES[usize::from(width)];
        let length = self.key.len().min(LENGTH_MASK);
        let mut tag = length as u16 | width << 13;
        if !self.is_plain() {
            tag |= EXTENDED;
            out[at] = self.flags | if self.record.is_empty() { 0 } else { HAS_RECORD };
            at = put_varint(out, at + 1, self.count);
            if length == LENGTH_MASK {
                at = put_varint(out, at, self.key.len() as u64);
            }
            if !self.record.is_empty() {
                at = put_varint(out, at, self.record.len() as u64);
            }
        }
        out[..2].copy_from_slice(&tag.to_le_bytes());
        at
    }

    /// Takes one entry off the front of `bytes`. `None` if they do not start with a whole one.
    #[inline(always)]
    pub fn decode(bytes: &mut &'a [u8]) -> Option<Self> {
        let tag = u16::from_le_bytes(take(bytes)?);
        // A jump on the width would cost these, the commonest cases, as much as all the rest.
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
        let record_bytes = if flags & HAS_RECORD == 0 { 0 } else { take_varint(bytes)? };
        let key = bytes.split_off(..key_bytes)?;
        let record = bytes.split_off(..usize::try_from(record_bytes).ok()?)?;
        Some(Self { key, count, position, flags: flags & (HAS_RECORD - 1), record })
    }
}

/// `a == b`. For most keys, `memcmp` would spend longer on mispredicting their length than on comparing.
#[inline(always)]
pub fn same_key(a: &[u8], b: &[u8]) -> bool {
    let narrow = |key: &[u8], at| u32::from_le_bytes(word(key, at));
    let wide = |key: &[u8], at| u128::from_le_bytes(word(key, at));
    a.len() == b.len()
        && match a.len() {
            4..=16 => {
                cover::<4, 4>(a.len()).fold(0, |bits, at| bits | narrow(a, at) ^ narrow(b, at)) == 0
            }
            17..=96 => {
                // A fold of this size would not be inlined.
                let mut bits = 0;
                for at in cover::<16, 6>(a.len()) {
                    bits |= wide(a, at) ^ wide(b, at);
                }
                bits == 0
            }
            _ => a == b,
        }
}

/// `out.copy_from_slice(key)`, likewise.
#[inline(always)]
pub fn copy_key(out: &mut [u8], key: &[u8]) {
    let out = &mut out[..key.len()];
    match key.len() {
        4..=16 => cover::<4, 4>(key.len())
            .for_each(|at| out[at..at + 4].copy_from_slice(&word::<4>(key, at))),
        17..=96 => cover::<16, 6>(key.len())
            .for_each(|at| out[at..at + 16].copy_from_slice(&word::<16>(key, at))),
        _ => out.copy_from_slice(key),
    }
}

/// The offsets of `WORDS` overlapping words of `BYTES` that cover `length`, found without a branch.
#[inline(always)]
fn cover<const BYTES: usize, const WORDS: usize>(length: usize) -> impl Iterator<Item = usize> {
    (0..WORDS).map(move |index| (index * BYTES).min(length - BYTES))
}

#[inline(always)]
fn word<const BYTES: usize>(key: &[u8], at: usize) -> [u8; BYTES] {
    key[at..at + BYTES].try_into().expect("it has that length")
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
                for (count, flags, record) in
                    [(1, 0, ""), (0, EXCLUDED, ""), (u64::MAX, OCCURRENCE, "r")]
                {
                    let (key, record) = (&text[..key_bytes], record.as_bytes());
                    let entry = Entry { key, count, position, flags, record };
                    let mut bytes = vec![0; entry.room_bytes()];
                    let length = entry.encode(&mut bytes);
                    assert_eq!(entry.pieces(&mut [0; MAX_HEAD_BYTES]).concat(), bytes[..length]);
                    assert_eq!(Entry::decode(&mut &bytes[..length]), Some(entry));
                    assert_eq!(Entry::decode(&mut &bytes[..length - 1]), None);
                }
            }
        }
    }

    #[test]
    fn keys_that_differ_in_any_one_byte_are_not_the_same() {
        for length in 1..100 {
            let key = vec![b'k'; length];
            assert!(same_key(&key, &key.clone()) && !same_key(&key, &key[1..]));
            for at in 0..length {
                let mut other = key.clone();
                other[at] = b'x';
                assert!(!same_key(&key, &other), "byte {at} of {length}");
            }
        }
    }
}
