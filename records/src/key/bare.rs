//! Bare keys, as `--plain-lists` holds them, read so that they equal the inputs' keys.

use serde::{Deserialize, Serialize};

use super::escape::{Escape, Field};
use super::fields::{split_on, split_on_blanks};
use super::fold::{Fold, is_blank};
use super::writer::{KeyPart, KeyWriter};
use super::{Key, json};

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

    pub fn key<'a>(self, line: &'a [u8], writer: &'a mut KeyWriter) -> Key<'a> {
        if is_blank(line) {
            return Key::NoRecord;
        }
        let (fields, fold) = (split_on(line, '\t'), writer.fold());
        match self {
            Self::Words => writer.key(split_on_blanks(line).map(KeyPart::plain).map(Some)),
            Self::Text { several: false } | Self::Csv { several: false } => {
                writer.key([Some(KeyPart::plain(line))])
            }
            Self::Text { several: true } => writer.key(fields.map(KeyPart::plain).map(Some)),
            Self::Csv { several: true } => {
                writer.key(fields.map(Field::Printed).map(KeyPart::Text).map(Some))
            }
            Self::Json { several: false } => writer.key([Some(json_part(line, fold))]),
            Self::Json { several: true } => {
                writer.key(fields.map(|text| Some(json_part(text, fold))))
            }
        }
    }
}

/// `text` as the JSON value that it spells, or else as a string. No key is `null`, so that too
/// is a string.
fn json_part(text: &[u8], fold: Fold) -> KeyPart<'_> {
    let text = fold.trimmed(text);
    // The parser allocates its errors, so text that plainly is no JSON is kept from it.
    let may_be_json = match text {
        [b'"', .., b'"'] | [b'[', .., b']'] | [b'{', .., b'}'] | b"true" | b"false" => true,
        _ => text.iter().all(|byte| matches!(byte, b'0'..=b'9' | b'-' | b'+' | b'.' | b'e' | b'E')),
    };
    if may_be_json && json::whole_value(text).is_some() {
        KeyPart::Json(text)
    } else {
        KeyPart::plain(text)
    }
}
