//! Walks through JSON that is known to be valid. Other text gives useless tokens, but no panic.

use super::syntax::split_at_strings;
use crate::key::escape::Field;

/// A string, or a stretch of anything else.
#[derive(Clone, Copy, Debug)]
pub enum JsonToken<'a> {
    /// Punctuation, numbers and literals.
    Syntax(&'a [u8]),
    /// The inside of a member's name.
    Name(&'a [u8]),
    /// The inside of a string that is a value.
    String(&'a [u8]),
}

impl JsonToken<'_> {
    /// Hands `write` its text, with any escapes decoded.
    pub fn write_decoded(self, mut write: impl FnMut(&[u8])) {
        match self {
            Self::Syntax(text) => write(text),
            Self::Name(text) | Self::String(text) => Field::JsonString(text).write_decoded(write),
        }
    }
}

/// The tokens of `value`.
pub fn json_tokens(value: &[u8]) -> impl Iterator<Item = JsonToken<'_>> {
    split_at_strings(value).flat_map(move |(syntax, string)| {
        let string = string.map(|text| {
            let after = &value[text.as_ptr().addr() - value.as_ptr().addr() + text.len() + 1..];
            if after.trim_ascii_start().starts_with(b":") {
                JsonToken::Name(text)
            } else {
                JsonToken::String(text)
            }
        });
        [Some(JsonToken::Syntax(syntax)).filter(|_| !syntax.is_empty()), string]
            .into_iter()
            .flatten()
    })
}

/// The inside of the name, and the whole value, of each member of `object`.
pub fn json_members(object: &[u8]) -> impl Iterator<Item = (&[u8], &[u8])> {
    let offset = |part: &[u8]| part.as_ptr().addr() - object.as_ptr().addr();
    let (mut depth, mut name, mut members) = (0_usize, None, Vec::new());
    for (syntax, string) in split_at_strings(object) {
        for (at, byte) in (offset(syntax)..).zip(syntax) {
            if depth == 1
                && matches!(byte, b',' | b'}')
                && let Some(name) = name.take()
            {
                let after_name = object[offset(name) + name.len() + 1..at].trim_ascii();
                members.push((name, after_name.get(1..).unwrap_or_default().trim_ascii()));
            }
            match byte {
                b'{' | b'[' => depth += 1,
                b'}' | b']' => depth = depth.saturating_sub(1),
                _ => {}
            }
        }
        name = name.or(string.filter(|_| depth == 1));
    }
    members.into_iter()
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
