//! Walks through JSON that is known to be valid. Other text gives useless tokens, but no panic.

use memchr::memchr;

use super::syntax::{closing_quote, split_at_strings};
use crate::escape::{Field, Piece};

/// A string, or a stretch of anything else.
#[derive(Clone, Copy, Debug)]
pub enum JsonToken<'a> {
    /// Punctuation, numbers and literals.
    Syntax(&'a [u8]),
    /// A member's name, with its quotes.
    Name(&'a [u8]),
    /// A string that is a value, with its quotes.
    String(&'a [u8]),
}

/// The tokens of `value`.
pub fn json_tokens(value: &[u8]) -> impl Iterator<Item = JsonToken<'_>> {
    split_at_strings(value).flat_map(move |(syntax, string)| {
        let string = string.map(|inside| {
            let start = inside.as_ptr().addr() - value.as_ptr().addr() - 1;
            let (quoted, after) = value[start..].split_at(inside.len() + 2);
            let is_name = after.trim_ascii_start().starts_with(b":");
            if is_name { JsonToken::Name(quoted) } else { JsonToken::String(quoted) }
        });
        (!syntax.is_empty()).then_some(JsonToken::Syntax(syntax)).into_iter().chain(string)
    })
}

/// Each member of `object`: its name without the quotes, and its whole value.
pub fn json_members(object: &[u8]) -> impl Iterator<Item = (&[u8], &[u8])> {
    members(object).map(|member| (member.name, member.value))
}

/// A member of an object.
pub(super) struct Member<'a> {
    /// The whole text between the commas or braces around the member.
    pub text: &'a [u8],
    /// The member's name, without the quotes.
    pub name: &'a [u8],
    pub value: &'a [u8],
}

pub(super) fn members(object: &[u8]) -> impl Iterator<Item = Member<'_>> {
    let mut rest = object.trim_ascii_start().get(1..).unwrap_or_default();
    std::iter::from_fn(move || {
        let name_start = memchr(b'"', rest)? + 1;
        let name_end = name_start + closing_quote(&rest[name_start..])?;
        let value_start = name_end + memchr(b':', &rest[name_end..])? + 1;
        let end = end_of_value(rest, value_start)?;
        let text = &rest[..end];
        rest = &rest[end + 1..];
        Some(Member {
            text,
            name: &text[name_start..name_end],
            value: text[value_start..].trim_ascii(),
        })
    })
}

/// The rest of `path`, if it starts with `followed` and then `name`, which is the inside of a JSON string.
#[inline]
pub(super) fn after_name<'p>(path: &'p str, followed: &str, name: &[u8]) -> Option<&'p [u8]> {
    let path = path.strip_prefix(followed)?.as_bytes();
    Field::JsonString(name).pieces().try_fold(path, |rest, piece| match piece {
        Piece::Bytes(bytes) => rest.strip_prefix(bytes),
        Piece::Char(c) => rest.strip_prefix(c.encode_utf8(&mut [0; 4]).as_bytes()),
        Piece::Surrogate(_) => None,
    })
}

/// Each element of `array`, without the white space around it.
pub(super) fn elements(array: &[u8]) -> impl Iterator<Item = &[u8]> {
    let mut rest = array.trim_ascii_start().get(1..).unwrap_or_default();
    std::iter::from_fn(move || {
        let (element, after) = rest.split_at(end_of_value(rest, 0)?);
        rest = &after[1..];
        Some(element.trim_ascii()).filter(|element| !element.is_empty())
    })
}

/// The index of the comma or the closing bracket that follows the value at `start` of `text`.
#[inline]
fn end_of_value(text: &[u8], start: usize) -> Option<usize> {
    let (mut end, mut depth) = (start, 0_usize);
    loop {
        match text.get(end)? {
            b'"' => end += closing_quote(&text[end + 1..])? + 1,
            b',' | b'}' | b']' if depth == 0 => return Some(end),
            b'{' | b'[' => depth += 1,
            b'}' | b']' => depth -= 1,
            _ => {}
        }
        end += 1;
    }
}

/// The numbers, literals and runs of punctuation in `syntax`, which holds no string.
pub fn syntax_tokens(syntax: &[u8]) -> impl Iterator<Item = &[u8]> {
    let class = |byte: &u8| {
        (byte.is_ascii_whitespace(), matches!(byte, b'{' | b'}' | b'[' | b']' | b',' | b':'))
    };
    syntax
        .chunk_by(move |one, other| class(one) == class(other))
        .filter(|token| !token[0].is_ascii_whitespace())
}
