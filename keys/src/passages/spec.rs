//! What a passage is.

use dupmill_common::error::{Error, Result};
use serde::{Deserialize, Serialize};

use crate::error::excerpt;
use crate::fold::Fold;

/// `--passage`.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Passage {
    /// Any run of this many words.
    Words(usize),
    Line,
    Paragraph,
}

impl Default for Passage {
    fn default() -> Self {
        Self::Words(50)
    }
}

impl Passage {
    const MIN_WORDS: usize = 5;
    /// Comparing a run takes time in proportion to its length, and a text has a run for each word.
    const MAX_WORDS: usize = 1000;

    pub fn parse(typed: &str) -> Result<Self> {
        let passage = match &*typed.trim().to_ascii_lowercase() {
            "line" => Some(Self::Line),
            "paragraph" => Some(Self::Paragraph),
            number => number.parse().ok().map(Self::Words),
        };
        passage.filter(|passage| passage.is_valid()).ok_or_else(|| {
            Error::Usage(format!(
                "--passage {}: give line, paragraph, or a number of words from {} to {}",
                excerpt(typed.as_bytes()),
                Self::MIN_WORDS,
                Self::MAX_WORDS
            ))
        })
    }

    /// Whether [`parse`](Self::parse) could have made it. What a peer has sent may be anything.
    pub fn is_valid(self) -> bool {
        !matches!(self, Self::Words(words) if !(Self::MIN_WORDS..=Self::MAX_WORDS).contains(&words))
    }

    /// How many units a passage has.
    #[inline]
    pub fn units(self) -> usize {
        if let Self::Words(words) = self { words } else { 1 }
    }
}

impl std::fmt::Display for Passage {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Words(words) => words.fmt(formatter),
            Self::Line => formatter.write_str("line"),
            Self::Paragraph => formatter.write_str("paragraph"),
        }
    }
}

/// What a passage is, and which differences between two are overlooked.
///
/// Each unit is folded on its own, since folding a whole text can change how many words it has.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Passages {
    pub passage: Passage,
    pub fold: Fold,
}
