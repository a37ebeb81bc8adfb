//! Reads the bare keys of `--plain-lists`, and spells them like the inputs' keys.

use serde::{Deserialize, Serialize};

use super::escape::{Escape, Field};
use super::fields::split_on_blanks;
use super::fold::{is_blank, trim_end, trim_start};
use super::key_part::KeyPart;
use super::writer::KeyWriter;
use super::{Key, json};

/// The kind of key that a list's lines must match.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Bare {
    /// Fields that were split on blanks, and so hold no blank.
    Words,
    /// Fields that were split at `-t`, or a match of `--regex`.
    Text { several: bool },
    /// CSV cells. A single cell is taken literally; several cells are read as `count` prints them.
    Csv { several: bool },
    /// JSON values. A field that is not a JSON string is text, and also matches any JSON value that it spells.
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

    /// The key of `line`. White space around a field is most likely a slip, but may be part of the
    /// key, so the line stands for both keys.
    pub fn key<'a>(self, line: &'a [u8], writer: &'a mut KeyWriter) -> Key<'a> {
        let several = match self {
            _ if is_blank(line) => return Key::NoRecord,
            Self::Words => return writer.key(split_on_blanks(line).map(KeyPart::plain).map(Some)),
            Self::Text { several } | Self::Csv { several } | Self::Json { several } => several,
        };
        let fields = line.split(move |&byte| several && byte == b'\t');
        let has_padding =
            fields.clone().any(|field| trim_end(trim_start(field)).len() < field.len());
        let keeps_padding = has_padding && writer.readings.choose(2) == 1;
        writer.key(fields.map(|field| {
            let field = if keeps_padding { field } else { trim_end(trim_start(field)) };
            Some(match (self, field) {
                (Self::Csv { several: true }, b"\\N") | (Self::Json { several: true }, b"null") => {
                    KeyPart::Null
                }
                (Self::Csv { several: true }, _) => KeyPart::Text(Field::Printed(field)),
                (Self::Json { .. }, [b'"', .., b'"']) if json::is_valid(field) => {
                    KeyPart::Json(field)
                }
                _ => KeyPart::plain(field),
            })
        }))
    }
}
