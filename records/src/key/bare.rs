//! Bare keys, as `--plain-lists` holds them, read so that they equal the inputs' keys.

use serde::{Deserialize, Serialize};

use super::escape::{Escape, Field};
use super::fields::{split_on, split_on_blanks};
use super::fold::{Fold, is_blank};
use super::writer::{KeyPart, KeyWriter};
use super::{Key, json};

/// How many fields of one line are tried both as a number and as a string, each on its own.
const MAX_AMBIGUOUS_FIELDS: usize = 8;

/// The kind of key that a list's lines must match.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Bare {
    /// Fields that were split on blanks, and so hold none.
    Words,
    /// Fields that were split at `-t`, or a match of `--regex`.
    Text { several: bool },
    /// CSV cells. One is taken to the letter; several are read as `count` prints them.
    Csv { several: bool },
    /// JSON values. What is not valid JSON is the text of a string.
    Json { several: bool },
}

impl Bare {
    pub fn escape(self) -> Escape {
        match self {
            Self::Words | Self::Text { .. } => Escape::None,
            Self::Csv { .. } => Escape::Csv,
            Self::Json { .. } => Escape::Json,
        }
    }

    /// How many keys `line` stands for.
    pub fn readings(self, line: &[u8], writer: &KeyWriter) -> usize {
        let Self::Json { several } = self else { return 1 };
        let (fold, by_value) = (writer.fold(), writer.is_by_value());
        let fields = json_fields(line, several, fold);
        1 << fields.filter(|text| is_ambiguous(text, by_value)).take(MAX_AMBIGUOUS_FIELDS).count()
    }

    /// The key of one of those readings. Each bit of its number has an ambiguous field read the other way.
    pub fn key<'a>(self, line: &'a [u8], reading: usize, writer: &'a mut KeyWriter) -> Key<'a> {
        if is_blank(line) {
            return Key::NoRecord;
        }
        let (fields, fold, by_value) = (split_on(line, '\t'), writer.fold(), writer.is_by_value());
        match self {
            Self::Words => writer.key(split_on_blanks(line).map(KeyPart::plain).map(Some)),
            Self::Text { several: false } | Self::Csv { several: false } => {
                writer.key([Some(KeyPart::plain(line))])
            }
            Self::Text { several: true } => writer.key(fields.map(KeyPart::plain).map(Some)),
            Self::Csv { several: true } => {
                writer.key(fields.map(Field::Printed).map(KeyPart::Text).map(Some))
            }
            Self::Json { several } => {
                let mut bits =
                    (0..).map(|bit: usize| reading >> bit.min(MAX_AMBIGUOUS_FIELDS - 1) & 1);
                writer.key(json_fields(line, several, fold).map(|text| {
                    let is_flipped =
                        reading != 0 && is_ambiguous(text, by_value) && bits.next() == Some(1);
                    Some(if is_json(text) != is_flipped {
                        KeyPart::Json(text)
                    } else {
                        KeyPart::plain(text)
                    })
                }))
            }
        }
    }
}

fn json_fields(line: &[u8], several: bool, fold: Fold) -> impl Iterator<Item = &[u8]> {
    line.split(move |&byte| several && byte == b'\t').map(move |text| fold.trimmed(text))
}

/// Whether `text` is taken for the JSON value that it spells. No key is `null`, so that is a string.
fn is_json(text: &[u8]) -> bool {
    // The parser allocates its errors, so text that plainly is no JSON is kept from it.
    match text {
        [b'"', .., b'"'] | [b'[', .., b']'] | [b'{', .., b'}'] | b"true" | b"false" => {
            json::is_valid(text)
        }
        _ => is_number(text),
    }
}

fn is_number(text: &[u8]) -> bool {
    text.iter().all(|byte| matches!(byte, b'0'..=b'9' | b'-' | b'+' | b'.' | b'e' | b'E'))
        && json::is_valid(text)
}

/// Whether `text` matches both a number and a string.
fn is_ambiguous(text: &[u8], by_value: bool) -> bool {
    json::NON_FINITE.contains(&text) || (by_value && is_number(text))
}
