//! Decimal numbers of any length, which are compared exactly.

use std::io::Write;

/// A number is written out in full if that adds no more zeros than this.
const MAX_ADDED_ZEROS: i128 = 40;
/// Adding a number's length to an exponent below this limit cannot overflow.
const MAX_EXPONENT: i128 = 10_i128.pow(36);

/// A number without the zeros around its digits. Zero has no digits.
#[derive(Clone, Copy, Debug)]
pub(super) struct Decimal<'a> {
    pub is_negative: bool,
    /// The digits before the point, and the digits after the point.
    digits: [&'a [u8]; 2],
    /// How many places lie between the start of the digits and the point: 2 for 17, and -1 for 0.05.
    pub place: i128,
}

impl<'a> Decimal<'a> {
    /// Reads a number that may have a sign, a point and an exponent.
    pub fn parse(text: &'a [u8]) -> Option<Self> {
        let (is_negative, unsigned) = match text {
            [sign @ (b'-' | b'+'), rest @ ..] => (*sign == b'-', rest),
            _ => (false, text),
        };
        let (whole, rest) = split_digits(unsigned);
        let (fraction, rest) = rest.strip_prefix(b".").map_or((&[][..], rest), split_digits);
        let exponent: i128 = match rest {
            _ if whole.is_empty() && fraction.is_empty() => return None,
            [] => 0,
            [b'e' | b'E', exponent @ ..] => str::from_utf8(exponent).ok()?.parse().ok()?,
            _ => return None,
        };
        if !(-MAX_EXPONENT..MAX_EXPONENT).contains(&exponent) {
            return None;
        }
        let whole = without_leading_zeros(whole);
        let from_first_digit =
            if whole.is_empty() { without_leading_zeros(fraction) } else { fraction };
        let place =
            exponent + whole.len() as i128 - (fraction.len() - from_first_digit.len()) as i128;
        let digits = match without_trailing_zeros(from_first_digit) {
            [] => [without_trailing_zeros(whole), &[]],
            fraction => [whole, fraction],
        };
        Some(Self { is_negative, digits, place })
    }

    pub fn is_zero(self) -> bool {
        self.digit_count() == 0
    }

    pub fn digits(self) -> impl Iterator<Item = u8> {
        self.digits.into_iter().flatten().copied()
    }

    /// Appends the one spelling that all equal numbers have: `2` for `2.0`, and `1000` for `1e3`.
    pub fn push_spelling(self, out: &mut Vec<u8>) {
        if self.is_zero() {
            return out.push(b'0');
        }
        let zeros = |count: i128| std::iter::repeat_n(b'0', count as usize);
        let exponent = self.place - self.digit_count();
        out.extend(self.is_negative.then_some(b'-'));
        if exponent > MAX_ADDED_ZEROS || -self.place > MAX_ADDED_ZEROS {
            out.extend(self.digits());
            write!(out, "e{exponent}").expect("a vector takes any bytes");
        } else if exponent >= 0 {
            out.extend(self.digits().chain(zeros(exponent)));
        } else if self.place > 0 {
            out.extend(self.digits().take(self.place as usize).chain([b'.']));
            out.extend(self.digits().skip(self.place as usize));
        } else {
            out.extend((*b"0.").into_iter().chain(zeros(-self.place)).chain(self.digits()));
        }
    }

    fn digit_count(self) -> i128 {
        (self.digits[0].len() + self.digits[1].len()) as i128
    }
}

/// Whether `text` is an integer as programs print it: without a plus, leading zeros, a point or an exponent.
#[inline]
pub(super) fn is_plain_integer(text: &[u8]) -> bool {
    match text.strip_prefix(b"-").unwrap_or(text) {
        [b'1'..=b'9', rest @ ..] => rest.iter().all(u8::is_ascii_digit),
        _ => text == b"0",
    }
}

/// A cheap test: if it is true, `text` already has the spelling of [`Decimal::push_spelling`].
#[inline]
pub(super) fn is_surely_canonical(text: &[u8]) -> bool {
    text.len() as i128 <= MAX_ADDED_ZEROS && is_plain_integer(text)
}

/// The digits that `text` starts with, and the rest.
pub(super) fn split_digits(text: &[u8]) -> (&[u8], &[u8]) {
    text.split_at(text.iter().take_while(|byte| byte.is_ascii_digit()).count())
}

pub(super) fn without_leading_zeros(digits: &[u8]) -> &[u8] {
    &digits[digits.iter().take_while(|&&digit| digit == b'0').count()..]
}

fn without_trailing_zeros(digits: &[u8]) -> &[u8] {
    &digits[..digits.iter().rposition(|&digit| digit != b'0').map_or(0, |last| last + 1)]
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn equal_numbers_have_one_spelling() {
        let long = format!("1{}", "0".repeat(50));
        let cases: [(&[&str], &str); 8] = [
            (&["2", "2.0", "0.2e1", "200E-2", "+2.", "002"], "2"),
            (&["0", "-0", "0.000", "0e99"], "0"),
            (&["-1.50", "-15e-1", "-.15e+1"], "-1.5"),
            (&["1e3", "1000.0", "10e2"], "1000"),
            (&["0.05", "5e-2", "0.0500"], "0.05"),
            (&["100.01", "10001e-2"], "100.01"),
            (&[&long, "1e50", "0.1e51"], "1e50"),
            (
                &["1.5e-99999999999999999999", "15e-100000000000000000000"],
                "15e-100000000000000000000",
            ),
        ];
        for (texts, expected) in cases {
            for text in texts {
                let mut spelling = Vec::new();
                Decimal::parse(text.as_bytes()).unwrap().push_spelling(&mut spelling);
                assert_eq!(str::from_utf8(&spelling), Ok(expected), "{text}");
            }
        }
    }
}
