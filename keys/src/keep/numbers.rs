//! The priorities of numbers and amounts.

use icu_properties::CodePointMapData;
use icu_properties::props::GeneralCategory;

use crate::decimal::Decimal;

/// A priority has five bytes for the place of a number's first digit.
const PLACE_LIMIT: i128 = 1 << 39;

/// If `text` is a decimal number, appends bytes that sort as such numbers do: its sign, the place of
/// its first digit, its digits without the zeros around them, and a NUL.
pub(super) fn push_number(text: &[u8], out: &mut Vec<u8>) -> Option<()> {
    let number = Decimal::parse(text).filter(|number| number.place.abs() < PLACE_LIMIT)?;
    if number.is_zero() {
        out.push(1);
        return Some(());
    }
    out.push(if number.is_negative { 0 } else { 2 });
    let start = out.len();
    out.extend(&((number.place + PLACE_LIMIT) as u64).to_be_bytes()[3..]);
    out.extend(number.digits().chain([0]));
    if number.is_negative {
        invert(&mut out[start..]);
    }
    Some(())
}

/// Like [`push_number`], for an amount such as `-$1,200.50` or `1.200,50 €`.
///
/// The last group before the decimal mark must have three digits, so that `9,5` is never taken for 95.
pub(super) fn push_amount(text: &[u8], decimal_mark: char, out: &mut Vec<u8>) -> Option<()> {
    let is_ignored = |character: char| {
        character.is_whitespace()
            || CodePointMapData::<GeneralCategory>::new().get(character)
                == GeneralCategory::CurrencySymbol
    };
    let amount = str::from_utf8(text).ok()?.trim_matches(is_ignored);
    let unsigned = amount.strip_prefix(['-', '+', '\u{2212}']).unwrap_or(amount);
    let mut plain = String::from(if amount.starts_with(['-', '\u{2212}']) { "-" } else { "" });
    let unsigned = unsigned.trim_start_matches(is_ignored);
    let (whole, fraction) = unsigned.split_once(decimal_mark).unwrap_or((unsigned, ""));

    let groups: Vec<_> =
        whole.split(|mark: char| mark.is_whitespace() || ".,'’".contains(mark)).collect();
    if let [first, middle @ .., last] = &groups[..] {
        // Indian amounts have groups of two before the last.
        let is_grouped = (1..=3).contains(&first.len())
            && !first.starts_with('0')
            && middle.iter().all(|group| (2..=3).contains(&group.len()))
            && last.len() == 3;
        is_grouped.then_some(())?;
    }
    let mut digits = groups.iter().chain([&fraction]).flat_map(|digits| digits.bytes());
    digits.all(|byte| byte.is_ascii_digit()).then_some(())?;
    plain.extend(groups.iter().copied().chain([".", fraction]));
    push_number(plain.as_bytes(), out)
}

/// Reverses the order in which a priority sorts.
pub(super) fn invert(bytes: &mut [u8]) {
    bytes.iter_mut().for_each(|byte| *byte = !*byte);
}
