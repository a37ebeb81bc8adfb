//! `--keep`: which record stands for a key, and the priorities that say so.
//!
//! A priority is a string of bytes. The least priority wins, and an empty priority loses to any other. No priority of a
//! rule is a prefix of another, so the priorities of several rules can be concatenated.

mod numbers;
mod times;
mod versions;

use dupmill_common::stored::one_or_many;
use serde::{Deserialize, Serialize};

use super::error::{KeyError, excerpt};

pub use times::{EPOCH, iso_instant};

/// The rules of `--keep`. Each rule breaks the ties of the rules before it, and the first record wins any tie that is
/// left. Job directories store the rules, so their names must not change.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Keep(#[serde(deserialize_with = "one_or_many")] Vec<KeepRule>);

/// One way to prefer a record.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum KeepRule {
    Last,
    Longest,
    /// The record with the least or greatest value in a field.
    Best(Ranking),
}

/// How records are ranked by a field.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Ranking {
    /// The field as it was typed.
    pub field: String,
    wants_greatest: bool,
    pub reading: Reading,
}

/// How a field's values are compared.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Reading {
    /// As decimal numbers, or as ISO 8601 times.
    Natural,
    /// By their bytes.
    Text,
    /// By the number of their bytes.
    Length,
    /// As version numbers.
    Version,
    /// As amounts, which may have a currency sign and separators between their thousands.
    Amount { decimal_mark: char },
    /// As times in this `strptime` format.
    Format(String),
}

/// A field's value, as its format has it.
#[derive(Clone, Copy, Debug)]
pub enum RankedValue<'a> {
    /// Text, which is read as the ranking says.
    Text(&'a [u8]),
    /// Bytes, which are compared as they are.
    Binary(&'a [u8]),
    /// In nanoseconds since 1970.
    Instant(i128),
}

/// What a value was compared as. All values of one field must be of one kind.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ValueKind {
    Number,
    Time,
    Text,
}

impl ValueKind {
    pub const ALL: [Self; 3] = [Self::Number, Self::Time, Self::Text];

    /// What messages call such a value.
    pub fn name(self) -> &'static str {
        ["a number", "a date", "binary data"][self as usize]
    }
}

impl Keep {
    /// Reads what was given to each `--keep`.
    pub fn parse(typed: &[String]) -> Result<Self, KeyError> {
        let mut rules = Vec::new();
        for (index, text) in typed.iter().enumerate() {
            let refuse =
                |problem| KeyError::new(format!("--keep {}: {problem}", excerpt(text.as_bytes())));
            let rule = KeepRule::parse(text).map_err(refuse)?;
            if matches!(rule, None | Some(KeepRule::Last)) && index + 1 < typed.len() {
                return Err(refuse("it leaves no tie for the next --keep to break; give it last"));
            }
            rules.extend(rule);
        }
        Ok(Self(rules))
    }

    /// Whether this is the default, `--keep first`, which needs no priorities.
    #[inline]
    pub fn is_first(&self) -> bool {
        self.0.is_empty()
    }

    #[inline]
    pub fn rules(&self) -> &[KeepRule] {
        &self.0
    }

    /// The rules that go by a field.
    pub fn rankings(&self) -> impl Iterator<Item = &Ranking> {
        self.0.iter().filter_map(|rule| match rule {
            KeepRule::Best(ranking) => Some(ranking),
            KeepRule::Last | KeepRule::Longest => None,
        })
    }
}

impl KeepRule {
    /// `first` needs no rule.
    fn parse(typed: &str) -> Result<Option<Self>, &'static str> {
        let (word, rest) = typed.split_once(':').unzip();
        let word = word.unwrap_or(typed).to_ascii_lowercase();
        let rest = match (&*word, rest) {
            ("first", None) => return Ok(None),
            ("last", None) => return Ok(Some(Self::Last)),
            ("longest", None) => return Ok(Some(Self::Longest)),
            ("none", None) => {
                return Err(
                    "it keeps no record of a key that repeats, so it takes no other --keep",
                );
            }
            ("min" | "max" | "longest", Some(rest)) if !rest.is_empty() => rest,
            _ => {
                return Err(
                    "write first, last, none, longest, longest:FIELD, min:FIELD or max:FIELD",
                );
            }
        };
        let mut is_quoted = false;
        let ends_field = |character| {
            is_quoted ^= character == '"';
            character == ':' && !is_quoted
        };
        let (field, reading) = rest.split_once(ends_field).unzip();
        let reading = match reading {
            None if word == "longest" => Reading::Length,
            None => Reading::Natural,
            Some(_) if word == "longest" => {
                return Err("a name with a colon goes in double quotes");
            }
            Some(reading) => Reading::parse(reading)?,
        };
        let field = field.unwrap_or(rest).into();
        Ok(Some(Self::Best(Ranking { field, wants_greatest: word != "min", reading })))
    }
}

impl Reading {
    fn parse(typed: &str) -> Result<Self, &'static str> {
        match &*typed.to_ascii_lowercase() {
            "text" => Ok(Self::Text),
            "version" => Ok(Self::Version),
            "1,234.5" => Ok(Self::Amount { decimal_mark: '.' }),
            "1.234,5" => Ok(Self::Amount { decimal_mark: ',' }),
            _ if ["%Z", "%Q", "%:Q"].iter().any(|name| typed.contains(name)) => {
                Err("the names of time zones cannot be read; use %z for an offset")
            }
            _ if typed.contains('%') => Ok(Self::Format(typed.into())),
            _ => Err(
                "after the field, write text, version, 1,234.5, 1.234,5 or a format such as %d/%m/%Y; \
                a name with a colon goes in double quotes",
            ),
        }
    }
}

impl Ranking {
    /// Whether `text` is a spelling of null in spreadsheets, R or pandas.
    pub fn means_no_value(&self, text: &[u8]) -> bool {
        let (text, words) = (text.trim_ascii(), [&b"NaN"[..], b"NA", b"N/A", b"NULL", b"\\N"]);
        match self.reading {
            Reading::Length => false,
            // Any of these could be real text, so only the usual spellings count.
            Reading::Text => words[..3].contains(&text),
            _ => text.len() <= 4 && words.iter().any(|word| word.eq_ignore_ascii_case(text)),
        }
    }

    /// Appends the priority of `value`, and returns the value's kind. An empty value has no priority and no kind.
    #[inline]
    pub fn rank(
        &self,
        value: RankedValue,
        out: &mut Vec<u8>,
    ) -> Result<Option<ValueKind>, KeyError> {
        let start = out.len();
        let kind = match (value, &self.reading) {
            (RankedValue::Instant(nanoseconds), _) => push_instant(nanoseconds, out),
            (RankedValue::Text([]) | RankedValue::Binary([]), _) => return Ok(None),
            (RankedValue::Binary(text), _) | (RankedValue::Text(text), Reading::Text) => {
                push_text(text, out)
            }
            (RankedValue::Text(text), Reading::Length) => {
                out.extend((text.len() as u32).to_be_bytes());
                ValueKind::Number
            }
            (RankedValue::Text(text), _) if text.trim_ascii().is_empty() => return Ok(None),
            (RankedValue::Text(text), _) => {
                self.push_parsed(text.trim_ascii(), out).ok_or_else(|| self.unreadable(text))?
            }
        };
        // The least priority wins, so under `max:` the order is reversed.
        if self.wants_greatest {
            numbers::invert(&mut out[start..]);
        }
        Ok(Some(kind))
    }

    /// The error for a `value` that has this `problem`, with the ways out.
    pub fn refusal(&self, value: &[u8], problem: &str) -> KeyError {
        let own = format!("{}:{}", if self.wants_greatest { "max" } else { "min" }, self.field);
        KeyError::new(format!(
            "--keep cannot compare {}, which {problem}; give its format, as in {own}:%d/%m/%Y, {own}:1,234.5, \
            {own}:1.234,5 or {own}:version; {own}:text compares bytes, by which 9 is above 10",
            excerpt(value)
        ))
    }

    fn push_parsed(&self, text: &[u8], out: &mut Vec<u8>) -> Option<ValueKind> {
        match &self.reading {
            Reading::Format(format) => {
                Some(push_instant(times::formatted_instant(text, format)?, out))
            }
            Reading::Version => versions::push_version(text, out).map(|()| ValueKind::Number),
            Reading::Amount { decimal_mark } => {
                numbers::push_amount(text, *decimal_mark, out).map(|()| ValueKind::Number)
            }
            _ if numbers::push_number(text, out).is_some() => Some(ValueKind::Number),
            _ => Some(push_instant(iso_instant(text)?, out)),
        }
    }

    fn unreadable(&self, value: &[u8]) -> KeyError {
        let problem = match &self.reading {
            Reading::Format(format) => {
                &format!("does not have the format {}", excerpt(format.as_bytes()))
            }
            Reading::Version => "is not a version number, such as 1.10.2",
            Reading::Amount { decimal_mark: '.' } => "is not a number of the form 1,234.5",
            Reading::Amount { .. } => "is not a number of the form 1.234,5",
            _ => "is neither a decimal number nor an ISO 8601 date",
        };
        self.refusal(value, problem)
    }
}

/// Two NULs end the text, so that no priority is a prefix of another, and inverting the bytes reverses the order.
fn push_text(text: &[u8], out: &mut Vec<u8>) -> ValueKind {
    for (index, piece) in text.split(|&byte| byte == 0).enumerate() {
        out.extend(if index > 0 { &[0, 1][..] } else { &[] });
        out.extend_from_slice(piece);
    }
    out.extend([0, 0]);
    ValueKind::Text
}

/// Twelve bytes reach a trillion years each way.
fn push_instant(nanoseconds: i128, out: &mut Vec<u8>) -> ValueKind {
    out.extend(&(nanoseconds + (1 << 95)).to_be_bytes()[4..]);
    ValueKind::Time
}
