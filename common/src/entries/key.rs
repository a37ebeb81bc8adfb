//! Compares and copies keys with few branches. On most keys, `memcmp` and `memcpy` would spend longer on mispredicting
//! the length than on the work.

/// The longest key that is handled as one integer.
pub const SHORT_KEY_BYTES: usize = size_of::<u128>();

/// For each length, the mask that selects the bytes of a short key.
static MASKS: [u128; SHORT_KEY_BYTES + 1] = {
    let (mut masks, mut length) = ([0; SHORT_KEY_BYTES + 1], 1);
    while length <= SHORT_KEY_BYTES {
        masks[length] = masks[length - 1] << 8 | 0xff;
        length += 1;
    }
    masks
};

/// A key in a larger buffer. A short key can be read with one load, which also loads the bytes behind the key.
#[derive(Clone, Copy)]
pub struct KeyInText<'a> {
    text: &'a [u8],
    start: usize,
    length: usize,
}

impl<'a> KeyInText<'a> {
    /// The `length` bytes of `text` from `start` on.
    #[inline(always)]
    pub fn new(text: &'a [u8], start: u32, length: u32) -> Self {
        Self { text, start: start as usize, length: length as usize }
    }

    /// The key's length.
    #[inline(always)]
    pub fn length(self) -> usize {
        self.length
    }

    /// The key itself.
    #[inline(always)]
    pub fn bytes(self) -> &'a [u8] {
        &self.text[self.start..self.start + self.length]
    }

    /// The key and the bytes behind it, if the key is short and not at the very end of its buffer.
    #[inline(always)]
    pub fn with_tail(self) -> Option<[u8; SHORT_KEY_BYTES]> {
        let loaded = self.text.get(self.start..self.start + SHORT_KEY_BYTES);
        loaded.filter(|_| self.length <= SHORT_KEY_BYTES).map(|loaded| word(loaded, 0))
    }

    /// The key padded with zeros, under the same conditions as [`KeyInText::with_tail`].
    #[inline(always)]
    pub(super) fn padded(self) -> Option<u128> {
        self.with_tail().map(|loaded| u128::from_le_bytes(loaded) & MASKS[self.length])
    }

    /// Whether the two keys have the same bytes.
    #[inline(always)]
    pub fn is_same(self, other: Self) -> bool {
        self.length == other.length
            && match (self.with_tail(), other.with_tail()) {
                (Some(own), Some(others)) => {
                    (u128::from_le_bytes(own) ^ u128::from_le_bytes(others)) & MASKS[self.length]
                        == 0
                }
                _ => same_key(self.bytes(), other.bytes()),
            }
    }
}

/// Pads a short `key` as [`KeyInText::padded`] does, but reads nothing behind the key.
#[inline(always)]
pub(super) fn pad(key: &[u8]) -> u128 {
    // Two loads that may overlap. The second is shifted into place.
    let join = |first: u64, last: u64, at: usize| u128::from(first) | u128::from(last) << (8 * at);
    let narrow = |at| u32::from_le_bytes(word(key, at)).into();
    let wide = |at| u64::from_le_bytes(word(key, at));
    match key.len() {
        length @ 8.. => join(wide(0), wide(length - 8), length - 8),
        length @ 4.. => join(narrow(0), narrow(length - 4), length - 4),
        _ => key.iter().rev().fold(0, |padded, &byte| padded << 8 | u128::from(byte)),
    }
}

/// `a == b`.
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

/// `out.copy_from_slice(key)`.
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn keys_that_differ_in_any_one_byte_are_not_the_same_whatever_follows_them() {
        for (length, tail) in (1..100).flat_map(|length| [(length, 0), (length, 20)]) {
            let text = |after| [vec![b'k'; length], vec![after; tail]].concat();
            let key = |text, length| KeyInText::new(text, 0, length as u32);
            let (own, other) = (text(b'a'), text(b'b'));
            assert!(key(&own, length).is_same(key(&other, length)));
            assert!(!key(&own, length).is_same(key(&own, length - 1)));
            for at in 0..length {
                let mut other = own.clone();
                other[at] = b'x';
                let other = KeyInText::new(&other, 0, length as u32);
                assert!(!key(&own, length).is_same(other), "byte {at} of {length}");
            }
        }
    }
}
