//! Byte sizes as people type and read them.

use std::fmt;
use std::str::FromStr;

/// One kibibyte.
pub const KIB: usize = 1 << 10;
/// One mebibyte.
pub const MIB: usize = 1 << 20;

const UNITS: [(char, u32); 4] = [('T', 40), ('G', 30), ('M', 20), ('K', 10)];

/// A number of bytes, written with a unit: `K`, `M`, `G` or `T`, in powers of 1,024.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Size(pub u64);

impl Size {
    /// The size of something in memory.
    pub fn of(bytes: usize) -> Self {
        Self(bytes as u64)
    }
}

impl FromStr for Size {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let text = text.trim().to_ascii_uppercase();
        let text = text.strip_suffix("IB").or(text.strip_suffix('B')).unwrap_or(&text);
        let bytes = UNITS.iter().find_map(|&(unit, shift)| {
            let number: f64 = text.strip_suffix(unit)?.trim_end().parse().ok()?;
            Some(number * (1u64 << shift) as f64)
        });
        match bytes {
            Some(bytes) if (1.0..2f64.powi(62)).contains(&bytes) => Ok(Self(bytes as u64)),
            _ => Err("a size is a positive number with a unit K, M, G or T, as in 512M".into()),
        }
    }
}

/// Rounds up, so that a size named as a need is enough when typed back.
impl fmt::Display for Size {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match UNITS.iter().find(|(_, shift)| self.0 >> shift > 0) {
            Some(&(unit, shift)) => {
                let tenths = (u128::from(self.0) * 10).div_ceil(1 << shift);
                write!(formatter, "{}{unit}", tenths as f64 / 10.0)
            }
            None => write!(formatter, "{} bytes", self.0),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sizes_are_read_in_any_usual_spelling_but_need_a_unit() {
        for text in ["1536K", "1.5M", "1.5m", "1.5MB", "1.5 MiB"] {
            assert_eq!(text.parse(), Ok(Size(3 << 19)), "{text}");
        }
        for text in ["", "64", "64B", "M", "0M", "-1G", "infT", "9999999T"] {
            assert!(text.parse::<Size>().is_err(), "{text}");
        }
    }

    #[test]
    fn a_printed_size_is_never_too_small() {
        assert_eq!(Size(64 << 20).to_string(), "64M");
        assert_eq!(Size((64 << 20) + 1).to_string(), "64.1M");
        assert_eq!(Size(12).to_string(), "12 bytes");
    }
}
