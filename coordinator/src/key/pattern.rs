//! Keys picked out by `--regex`.

use regex::bytes::{CaptureLocations, Regex, RegexBuilder};
use serde::{Deserialize, Serialize};

use super::error::{KeyError, excerpt};

/// A compiled pattern, stored as its text.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub(super) struct Pattern {
    unicode: Search,
    /// For records that are not UTF-8. There the Unicode form's `.*` would stop at the first
    /// invalid byte, and so make different keys equal. `None` if the pattern needs Unicode.
    bytewise: Option<Search>,
}

impl Pattern {
    /// The first match's first group, or the match if the pattern has no group.
    pub fn find<'a>(&mut self, record: &'a [u8]) -> Option<&'a [u8]> {
        match &mut self.bytewise {
            Some(bytewise) if str::from_utf8(record).is_err() => bytewise.find(record),
            _ => self.unicode.find(record),
        }
    }
}

impl TryFrom<String> for Pattern {
    type Error = KeyError;

    fn try_from(text: String) -> Result<Self, KeyError> {
        let unicode = Search::new(&text, true).map_err(|error| {
            // A syntax error is a drawing of several lines, of which the last is the cause.
            let error = error.to_string();
            let cause = error.lines().last().unwrap_or_default().trim_start_matches("error: ");
            KeyError::new(format!("--regex {} is not valid: {cause}", excerpt(text.as_bytes())))
        })?;
        Ok(Self { unicode, bytewise: Search::new(&text, false).ok() })
    }
}

impl From<Pattern> for String {
    fn from(pattern: Pattern) -> Self {
        pattern.unicode.regex.as_str().to_owned()
    }
}

impl PartialEq for Pattern {
    fn eq(&self, other: &Self) -> bool {
        self.unicode.regex.as_str() == other.unicode.regex.as_str()
    }
}

/// A regular expression with room for its groups. Clones share the compiled form.
#[derive(Clone, Debug)]
struct Search {
    regex: Regex,
    groups: CaptureLocations,
}

impl Search {
    fn new(text: &str, unicode: bool) -> Result<Self, regex::Error> {
        let regex = RegexBuilder::new(text).unicode(unicode).build()?;
        Ok(Self { groups: regex.capture_locations(), regex })
    }

    fn find<'a>(&mut self, record: &'a [u8]) -> Option<&'a [u8]> {
        if self.groups.len() == 1 {
            return Some(self.regex.find(record)?.as_bytes());
        }
        self.regex.captures_read(&mut self.groups, record)?;
        self.groups.get(1).map(|(start, end)| &record[start..end])
    }
}
