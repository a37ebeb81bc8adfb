//! Why keys cannot be taken.

use std::fmt;

use serde::{Deserialize, Serialize};

/// Key options that make no sense, or a CSV file that does not fit them.
///
/// The message is one line, with the cause and the way out. It does not name the file.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct KeyError(String);

impl KeyError {
    pub fn new(message: impl Into<String>) -> Self {
        Self(message.into())
    }
}

/// An option under which a malformed record may be well formed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Remedy {
    NoQuoting,
    BackslashQuoting,
    Encoding,
}

impl fmt::Display for Remedy {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(match self {
            Self::NoQuoting => "if quotes are text in this file, add --quoting none",
            Self::BackslashQuoting => {
                "if this file writes a quote as \\\", add --quoting backslash"
            }
            Self::Encoding => "the text is not UTF-8, so name its encoding with --encoding",
        })
    }
}

/// The start of `text` in backticks, fit for a one-line message.
pub fn excerpt(text: &[u8]) -> String {
    const SHOWN_BYTES: usize = 200;
    let mut shown = String::from("`");
    for character in String::from_utf8_lossy(&text[..text.len().min(SHOWN_BYTES)]).chars() {
        if character.is_control() {
            shown.extend(character.escape_default());
        } else {
            shown.push(character);
        }
    }
    shown + if text.len() > SHOWN_BYTES { "...`" } else { "`" }
}
