//! The priorities of version numbers, in which `1.10` is above `1.9`.

use crate::decimal::{split_digits, without_leading_zeros};

/// The first byte of each part of a priority. They sort in this order.
const END: u8 = 0;
const PRE_RELEASE: u8 = 1;
const RELEASE: u8 = 2;
const NUMBER: u8 = 3;
const WORD: u8 = 4;

/// If `text` is a version such as `v1.10.2` or `2.0-rc1`, appends bytes that sort as versions do.
///
/// `1.2` equals `1.2.0`. As in Semantic Versioning, a suffix marks a pre-release, which comes before
/// the plain version, and anything after a `+` is overlooked.
pub(super) fn push_version(text: &[u8], out: &mut Vec<u8>) -> Option<()> {
    let text = text.split(|&byte| byte == b'+').next()?;
    let mut rest = text.strip_prefix(b"v").or(text.strip_prefix(b"V")).unwrap_or(text);
    rest.first().filter(|byte| byte.is_ascii_digit())?;
    let mut significant_end = out.len();
    loop {
        let digits;
        (digits, rest) = split_digits(rest);
        push_integer(digits, out);
        if !without_leading_zeros(digits).is_empty() {
            significant_end = out.len();
        }
        match rest {
            [b'.', b'0'..=b'9', ..] => rest = &rest[1..],
            _ => break,
        }
    }
    out.truncate(significant_end);
    out.push(if rest.is_empty() { RELEASE } else { PRE_RELEASE });
    let class = |byte: &u8| (byte.is_ascii_digit(), byte.is_ascii_alphabetic());
    for run in rest.chunk_by(|one, other| class(one) == class(other)) {
        if run[0].is_ascii_digit() {
            push_integer(run, out);
        } else if run[0].is_ascii_alphabetic() {
            out.push(WORD);
            out.extend(run.iter().map(u8::to_ascii_lowercase).chain([END]));
        }
    }
    out.push(END);
    Some(())
}

fn push_integer(digits: &[u8], out: &mut Vec<u8>) {
    let digits = without_leading_zeros(digits);
    out.push(NUMBER);
    out.extend((digits.len() as u32).to_be_bytes().iter().chain(digits));
}
