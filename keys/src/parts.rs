//! Takes a stored key apart again: into its fields, or into plain text.

use memchr::{memchr, memchr_iter};

use super::bare::Bare;

use super::escape::{Escape, Field};
use super::format::Format;
use super::json::{JsonToken, inside_string, json_tokens};
use super::key_part::KeyPart;
use super::spec::KeySpec;

/// One field of a key.
#[derive(Clone, Copy, Debug)]
pub struct KeyField<'a> {
    stored: &'a [u8],
    escape: Escape,
}

impl<'a> KeyField<'a> {
    /// The field that is this valid JSON `value`.
    pub fn of_json(value: &'a [u8]) -> Self {
        Self { stored: value, escape: Escape::Json }
    }

    /// The field as JSON, if its key is written so.
    pub fn json(self) -> Option<&'a [u8]> {
        (self.escape == Escape::Json).then_some(self.stored)
    }

    /// Whether it is "no value".
    pub fn is_null(self) -> bool {
        matches!((self.escape, self.stored), (Escape::Csv, b"\\N") | (Escape::Json, b"null"))
    }

    /// Whether it is text, unlike a number, array or object of JSON.
    #[inline]
    pub fn is_text(self) -> bool {
        !self.is_null() && self.json().is_none_or(|value| value.starts_with(b"\""))
    }

    /// The part that a writer would make this field of.
    pub(super) fn as_part(self) -> KeyPart<'a> {
        match self.escape {
            _ if self.is_null() => KeyPart::Null,
            Escape::Json if !self.stored.is_empty() => KeyPart::Json(self.stored),
            Escape::Csv => KeyPart::Text(Field::Printed(self.stored)),
            _ => KeyPart::plain(self.stored),
        }
    }

    /// Its length in the key, which its text does not exceed.
    pub(super) fn stored_bytes(self) -> usize {
        self.stored.len()
    }

    /// Its text, if that needs no decoding.
    #[inline]
    pub(super) fn as_plain(self) -> Option<&'a [u8]> {
        let field = match self.escape {
            Escape::None => return Some(self.stored),
            Escape::Tab { .. } => return None,
            Escape::Csv => Field::Printed(self.stored),
            Escape::Json => Field::JsonString(inside_string(self.stored)?),
        };
        (!field.has_escapes()).then(|| field.written())
    }

    /// Gives `take` each of its texts: the strings within it, if it is a JSON array or object, and otherwise itself.
    pub fn each_text(self, mut take: impl FnMut(Self)) {
        let Some(tokens) = self.tokens() else { return take(self) };
        for token in tokens {
            if let JsonToken::String(string) = token {
                take(Self::of_json(string));
            }
        }
    }

    /// Its tokens, if it is a JSON array or object.
    pub(super) fn tokens(self) -> Option<impl Iterator<Item = JsonToken<'a>>> {
        self.json().filter(|value| super::json::is_container(value)).map(json_tokens)
    }

    /// Hands `write` its text, which is the same in every format. No piece cuts a character.
    pub fn write_plain(self, write: &mut dyn FnMut(&[u8])) {
        self.write_plain_inlined(write);
    }

    /// [`Self::write_plain`] for hot paths. Each caller gets its own copy of the decoder, which is large.
    pub(super) fn write_plain_inlined(self, mut write: impl FnMut(&[u8])) {
        match self.escape {
            Escape::None => write(self.stored),
            Escape::Tab { terminator } => {
                self.stored.split(|&byte| byte == terminator).for_each(write)
            }
            Escape::Csv => Field::Printed(self.stored).write_decoded(write),
            Escape::Json => inside_string(self.stored)
                .map_or(Field::Plain(self.stored), Field::JsonString)
                .write_decoded(write),
        }
    }

    /// Like [`Self::write_plain`], but the strings within JSON's arrays and objects are decoded too, so that their words show.
    fn write_readable(self, write: &mut dyn FnMut(&[u8])) {
        match self.json().filter(|value| inside_string(value).is_none()) {
            Some(value) => Field::JsonString(value).write_decoded(write),
            None => self.write_plain(write),
        }
    }
}

impl KeySpec {
    /// The fields of `key`.
    pub fn fields<'k>(&self, key: &'k [u8]) -> impl Iterator<Item = KeyField<'k>> {
        self.split(key, |_| true)
    }

    /// The texts of `key`, without its scope. A range of blank-separated fields, as in `-k 3-`, is one text, as it is to a reader.
    pub fn texts<'k>(&self, key: &'k [u8]) -> impl Iterator<Item = KeyField<'k>> {
        let scope = self.scope_fields;
        self.split(key, move |index| index <= scope || !self.continues_text(index)).skip(scope)
    }

    /// Whether each key is one text, beside any scope.
    pub fn is_one_text(&self) -> bool {
        match &self.format {
            Format::Line => true,
            // Under -z, the blanks between fields can be line ends, which the key does not show.
            Format::Fields { ranges, separator: None } if self.terminator == b'\n' => {
                self.own_ranges(ranges).len() == 1
            }
            format => !self.is_whole_record() && format.key_width() == Some(self.scope_fields + 1),
        }
    }

    /// Cuts `key` before each field whose index `starts_part`.
    fn split<'k>(
        &self,
        key: &'k [u8],
        starts_part: impl Fn(usize) -> bool,
    ) -> impl Iterator<Item = KeyField<'k>> {
        let (key, escape, has_several) = match (key.split_last(), self.escape()) {
            (Some((&last, record)), _) if last == self.terminator && self.stands_in_for_lines() => {
                (record, Escape::None, false)
            }
            (_, escape) if self.is_columnar() => {
                (&key[..memchr(b'\n', key).unwrap_or(key.len())], escape, true)
            }
            (_, escape) => (key, escape, self.has_fields() && self.format.key_width() != Some(1)),
        };
        let joins_fields = move |&tab: &usize| !matches!(escape, Escape::Tab { terminator } if key.get(tab + 1) == Some(&terminator));
        let tabs = memchr_iter(b'\t', if has_several { key } else { &[] }).filter(joins_fields);
        let cuts = tabs.zip(1..).filter(move |&(_, index)| starts_part(index)).map(|(tab, _)| tab);
        cuts.chain([key.len()]).scan(0, move |start, end| {
            Some(KeyField { stored: &key[std::mem::replace(start, end + 1)..end], escape })
        })
    }

    /// Whether the field with this `index` is in the same range of blank-separated fields as the field before it.
    fn continues_text(&self, mut index: usize) -> bool {
        let Format::Fields { ranges, separator: None } = &self.format else {
            return self.format == Format::Bare(Bare::Words);
        };
        for range in ranges {
            match range.width().and_then(|width| index.checked_sub(width)) {
                Some(rest) => index = rest,
                None => break,
            }
        }
        index > 0
    }

    /// Hands `write` a key's fields as plain text, joined by TABs.
    pub fn write_plain(&self, key: &[u8], write: &mut dyn FnMut(&[u8])) {
        self.write_joined(key, KeyField::write_plain, write);
    }

    /// Like [`Self::write_plain`], with the strings within JSON's arrays and objects decoded.
    pub fn write_readable(&self, key: &[u8], write: &mut dyn FnMut(&[u8])) {
        self.write_joined(key, KeyField::write_readable, write);
    }

    fn write_joined<'k>(
        &self,
        key: &'k [u8],
        write_field: impl Fn(KeyField<'k>, &mut dyn FnMut(&[u8])),
        write: &mut dyn FnMut(&[u8]),
    ) {
        if self.escape() == Escape::None {
            return write(key);
        }
        for (index, field) in self.fields(key).enumerate() {
            if index > 0 {
                write(b"\t");
            }
            write_field(field, write);
        }
    }
}
