//! What counts as JSON.
//!
//! `serde_json` decides. Every name and value is taken raw or skipped, so the parser does not recurse, copy strings, or
//! read numbers as floats.

use memchr::{memchr, memchr2, memchr2_iter};
use serde_json::value::RawValue;

/// The numbers that Python and others write, though the standard lacks them. Longer words come first.
pub const NON_FINITE: [&[u8]; 3] = [b"-Infinity", b"Infinity", b"NaN"];
/// A record nested deeper is malformed, since the parser keeps a byte for each level.
const MAX_DEPTH: usize = 1 << 17;

/// Whether `text` is one value, perhaps with white space around it.
pub fn is_valid(text: &[u8]) -> bool {
    is_accepted_by(text, |text| serde_json::from_slice::<&RawValue>(text).is_ok())
}

/// Whether `parse` accepts `text`, or else a copy in which each of [`NON_FINITE`] is masked.
pub(super) fn is_accepted_by(text: &[u8], mut parse: impl FnMut(&[u8]) -> bool) -> bool {
    !is_too_deep(text) && (parse(text) || masked(text).is_some_and(|masked| parse(&masked)))
}

/// A copy of `text` in which each of [`NON_FINITE`] is an empty array of the same length, or `None` if there is none to
/// replace. An array is valid exactly where a number is, and every other value stays at its offset.
fn masked(text: &[u8]) -> Option<Vec<u8>> {
    let mut copy = None;
    for (syntax, _) in split_at_strings(text) {
        let (start, mut at) = (syntax.as_ptr().addr() - text.as_ptr().addr(), 0);
        while at < syntax.len() {
            let word = NON_FINITE.iter().find(|word| syntax[at..].starts_with(word));
            if let Some(word) = word {
                let mask =
                    &mut copy.get_or_insert_with(|| text.to_vec())[start + at..][..word.len()];
                mask.fill(b' ');
                (mask[0], mask[word.len() - 1]) = (b'[', b']');
            }
            at += word.map_or(1, |word| word.len());
        }
    }
    copy
}

/// Whether `lines` start with an array or object that goes on past the first line, as pretty-printed JSON does. If
/// `more_follows`, the value need not end within `lines`.
pub fn spans_lines(lines: &[u8], more_follows: bool) -> bool {
    let Some(first_end) =
        memchr(b'\n', lines.trim_ascii_end()).filter(|_| is_container(lines.trim_ascii_start()))
    else {
        return false;
    };
    is_accepted_by(lines, |lines| {
        let mut values =
            serde_json::Deserializer::from_slice(lines).into_iter::<serde::de::IgnoredAny>();
        match values.next() {
            Some(Ok(_)) => values.byte_offset() > first_end,
            Some(Err(error)) => more_follows && error.is_eof(),
            None => false,
        }
    })
}

/// Whether the valid `value` is an array or an object.
#[inline]
pub fn is_container(value: &[u8]) -> bool {
    matches!(value, [b'{' | b'[', ..])
}

/// What is between the quotes, if the valid `value` is a string.
pub fn inside_string(value: &[u8]) -> Option<&[u8]> {
    value.strip_prefix(b"\"")?.strip_suffix(b"\"")
}

/// Cuts `text` into stretches outside strings, each with the inside of the string after it.
pub fn split_at_strings(text: &[u8]) -> impl Iterator<Item = (&[u8], Option<&[u8]>)> {
    let mut rest = Some(text);
    std::iter::from_fn(move || {
        let text = rest.take()?;
        let Some(open) = memchr(b'"', text) else { return Some((text, None)) };
        let after = &text[open + 1..];
        let inside = closing_quote(after).map(|close| &after[..close]);
        rest = inside.map(|inside| &after[inside.len() + 1..]);
        Some((&text[..open], inside))
    })
}

/// The index of the closing quote, for `text` that starts inside a string.
pub(super) fn closing_quote(text: &[u8]) -> Option<usize> {
    let mut from = 0;
    loop {
        let at = from + memchr2(b'"', b'\\', text.get(from..)?)?;
        if text[at] == b'"' {
            return Some(at);
        }
        from = at + 2;
    }
}

fn is_too_deep(text: &[u8]) -> bool {
    if text.len() <= MAX_DEPTH || memchr2_iter(b'[', b'{', text).nth(MAX_DEPTH).is_none() {
        return false;
    }
    let mut depth = 0_usize;
    split_at_strings(text).flat_map(|(syntax, _)| syntax).any(|byte| {
        match byte {
            b'[' | b'{' => depth += 1,
            b']' | b'}' => depth = depth.saturating_sub(1),
            _ => {}
        }
        depth > MAX_DEPTH
    })
}
