//! The differences that a comparison may overlook: case, white space and Unicode form.

use icu_casemap::CaseMapper;
use serde::{Deserialize, Serialize};
use unicode_normalization::UnicodeNormalization;

/// How each field of a key is changed before it is compared. Invalid UTF-8 stays as it is.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Fold {
    /// Apply Unicode simple case folding.
    pub ignore_case: bool,
    /// Drop Unicode white space from both ends.
    pub trim: bool,
    /// Convert to NFKC.
    pub normalize: bool,
}

impl Fold {
    /// Whether anything but the ends of a field may change.
    pub fn changes_letters(self) -> bool {
        self.ignore_case || self.normalize
    }

    /// `text`, trimmed if that is asked for.
    #[inline(always)]
    pub(super) fn trimmed(self, text: &[u8]) -> &[u8] {
        if self.trim { trim_end(trim_start(text)) } else { text }
    }
}

/// Whether `record` is empty or all Unicode white space.
pub fn is_blank(record: &[u8]) -> bool {
    trim_start(record).is_empty()
}

/// Whether `text` looks like UTF-8: it is valid, and has none of the NULs that UTF-16 has.
pub(super) fn is_utf8_text(text: &[u8]) -> bool {
    str::from_utf8(text).is_ok() && !text.contains(&0)
}

#[inline]
pub(super) fn trim_start(text: &[u8]) -> &[u8] {
    let mut text = text.trim_ascii_start();
    while text.first().is_some_and(|byte| !byte.is_ascii_graphic())
        && let Some(length) = space_lengths(text).find(|&length| is_space(&text[..length]))
    {
        text = text[length..].trim_ascii_start();
    }
    text
}

#[inline]
pub(super) fn trim_end(text: &[u8]) -> &[u8] {
    let mut text = text.trim_ascii_end();
    while text.last().is_some_and(|byte| !byte.is_ascii_graphic())
        && let Some(length) = space_lengths(text).find(|n| is_space(&text[text.len() - n..]))
    {
        text = text[..text.len() - length].trim_ascii_end();
    }
    text
}

/// The lengths that a white space character in `text` can have.
fn space_lengths(text: &[u8]) -> impl Iterator<Item = usize> {
    1..=text.len().min(3)
}

fn is_space(bytes: &[u8]) -> bool {
    str::from_utf8(bytes).is_ok_and(|text| text.chars().all(char::is_whitespace))
}

pub(super) fn fold_case(character: char) -> char {
    if character.is_ascii() {
        character.to_ascii_lowercase()
    } else {
        CaseMapper::new().simple_fold(character)
    }
}

/// `text` in NFKC.
///
/// A normaliser holds a whole run of combining marks in memory, so runs are cut at thirty, as
/// Unicode's stream-safe format prescribes. No language needs more.
pub(super) fn nfkc(text: impl Iterator<Item = char>) -> impl Iterator<Item = char> {
    text.stream_safe().nfkc()
}

/// `text` in NFKC, with its case folded.
///
/// The text is composed again afterwards, since some small letters have a composed form that their capitals lack.
pub(super) fn caseless_nfkc(text: impl Iterator<Item = char>) -> impl Iterator<Item = char> {
    nfkc(text).map(fold_case).nfc()
}
