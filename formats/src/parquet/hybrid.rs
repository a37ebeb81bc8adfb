//! Parquet's encoding of levels and dictionary indexes: runs of one value, and runs of values that are packed in bits.
//!
//! Each run starts with a varint, whose lowest bit is set if the run is packed. The other bits give the run's
//! length: in values, or in groups of eight if it is packed.

use bytes::Bytes;

use super::page_header::read_varint;

const GROUP: usize = 8;
/// This many groups have a header of one byte.
const MAX_PACKED_GROUPS: usize = 63;

/// Reads values of up to 32 bits.
pub(super) struct HybridDecoder {
    bytes: Bytes,
    value_bits: usize,
    /// The bit at which the next packed value starts, or else the next run.
    next_bit: usize,
    /// How many values the current run still has, and their value unless they are packed.
    left: usize,
    repeated: Option<u32>,
}

impl HybridDecoder {
    pub fn new(bytes: Bytes, value_bits: u8) -> Option<Self> {
        let value_bits = usize::from(value_bits);
        (value_bits <= 32).then_some(Self {
            bytes,
            value_bits,
            next_bit: 0,
            left: 0,
            repeated: None,
        })
    }

    /// Fills `values`. Returns `None` if the bytes end too soon, or make no sense.
    pub fn read(&mut self, mut values: &mut [u32]) -> Option<()> {
        while !values.is_empty() {
            if self.left == 0 {
                self.start_run()?;
            }
            let (now, later) = values.split_at_mut(self.left.min(values.len()));
            match self.repeated {
                Some(value) => now.fill(value),
                None => self.unpack(now)?,
            }
            (self.left, values) = (self.left - now.len(), later);
        }
        Some(())
    }

    fn start_run(&mut self) -> Option<()> {
        let mut rest = self.bytes.get(self.next_bit / 8..)?;
        let header = u32::try_from(read_varint(&mut rest).ok()?).ok()? as usize;
        self.next_bit = 8 * (self.bytes.len() - rest.len());
        if header & 1 == 1 {
            (self.left, self.repeated) = (header / 2 * GROUP, None);
            return Some(());
        }
        let stored = rest.get(..self.value_bits.div_ceil(8))?;
        let value = stored.iter().rfold(0, |sum, &byte| sum << 8 | u32::from(byte));
        self.next_bit += 8 * stored.len();
        (self.left, self.repeated) = (header / 2, Some(value));
        (u64::from(value) >> self.value_bits == 0).then_some(())
    }

    fn unpack(&mut self, values: &mut [u32]) -> Option<()> {
        let (bytes, bits, mut at) = (&self.bytes[..], self.value_bits, self.next_bit);
        self.next_bit += values.len() * bits;
        if self.next_bit > 8 * bytes.len() {
            return None;
        }
        for value in values {
            let word = match bytes[at / 8..].first_chunk() {
                Some(word) => u64::from_le_bytes(*word),
                None => bytes[at / 8..].iter().rfold(0, |word, &byte| word << 8 | u64::from(byte)),
            };
            *value = (word >> (at % 8) & ((1 << bits) - 1)) as u32;
            at += bits;
        }
        Some(())
    }
}

/// Appends `values`, each of which fits `value_bits`.
pub(super) fn push_hybrid(mut values: &[u32], value_bits: u8, out: &mut Vec<u8>) {
    let is_uniform = |group: &[u32]| group.iter().all(|&value| value == group[0]);
    while let [first, ..] = *values {
        let mixed_groups =
            values.chunks(GROUP).take(MAX_PACKED_GROUPS).take_while(|group| !is_uniform(group));
        let length = match mixed_groups.count() {
            0 => {
                let length = values.iter().take_while(|&&value| value == first).count();
                push_varint(2 * length, out);
                out.extend(&first.to_le_bytes()[..value_bits.div_ceil(8).into()]);
                length
            }
            groups => {
                let length = values.len().min(groups * GROUP);
                push_varint(2 * groups + 1, out);
                let end = out.len() + groups * usize::from(value_bits);
                pack(&values[..length], value_bits, out);
                out.resize(end, 0);
                length
            }
        };
        values = &values[length..];
    }
}

/// Appends the bits of `values`, and up to four bytes of zeros.
fn pack(values: &[u32], value_bits: u8, out: &mut Vec<u8>) {
    let (mut word, mut bits) = (0_u64, 0);
    for &value in values {
        word |= u64::from(value) << bits;
        bits += value_bits;
        if bits >= 32 {
            out.extend((word as u32).to_le_bytes());
            (word, bits) = (word >> 32, bits - 32);
        }
    }
    out.extend((word as u32).to_le_bytes());
}

fn push_varint(mut number: usize, out: &mut Vec<u8>) {
    while number >= 0x80 {
        out.push(number as u8 | 0x80);
        number >>= 7;
    }
    out.push(number as u8);
}

#[cfg(test)]
mod tests {
    use rand::rngs::SmallRng;
    use rand::{RngExt, SeedableRng};

    use super::*;

    #[test]
    fn the_example_of_the_format_is_packed_as_it_says() {
        let mut bytes = Vec::new();
        push_hybrid(&[0, 1, 2, 3, 4, 5, 6, 7], 3, &mut bytes);
        assert_eq!(bytes, [3, 0b1000_1000, 0b1100_0110, 0b1111_1010]);
    }

    #[test]
    fn values_of_any_width_come_back_in_pieces_of_any_length() {
        let mut random = SmallRng::seed_from_u64(1);
        for value_bits in (0..=32).cycle().take(330) {
            let mut values = Vec::new();
            for _ in 0..random.random_range(0..700) {
                let value = (random.random::<u64>() & ((1 << value_bits) - 1)) as u32;
                let copies = if random.random_bool(0.01) { random.random_range(1..200) } else { 1 };
                values.extend(std::iter::repeat_n(value, copies));
            }
            let (mut bytes, mut read) = (Vec::new(), vec![0; values.len()]);
            push_hybrid(&values, value_bits, &mut bytes);
            let mut decoder = HybridDecoder::new(bytes.into(), value_bits).unwrap();
            for piece in read.chunks_mut(random.random_range(1..300)) {
                decoder.read(piece).unwrap();
            }
            assert_eq!(read, values);
            assert_eq!(decoder.read(&mut [0; GROUP]), None);
        }
    }
}
