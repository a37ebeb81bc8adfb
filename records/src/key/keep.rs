//! `--keep`: which record stands for a key, and the priorities that say so.
//!
//! A priority is some bytes. The least wins, and an empty one loses to any other.

use jiff::civil::{Date, DateTime};
use jiff::fmt::strtime;
use jiff::fmt::temporal::Pieces;
use jiff::tz::Offset;
use serde::{Deserialize, Serialize};

use super::error::{KeyError, excerpt};

/// Under `--similar`, a priority goes with each of its record's buckets, so it must be short.
pub const MAX_SIMILAR_PRIORITY_BYTES: usize = 256;
/// Where times are counted from.
pub const EPOCH: DateTime = DateTime::constant(1970, 1, 1, 0, 0, 0, 0);

/// Which record stands for a key. Of equals it is the first. Job directories store it, so its names must not change.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Keep {
    #[default]
    First,
    Last,
    Longest,
    /// The one with the least or greatest value in a field.
    Best(Ranking),
}

/// How records are ranked by a field.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Ranking {
    /// As it was typed.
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
    /// As times in this `strptime` format.
    Format(String),
}

/// What a value was compared as. All of one job must be of one kind.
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
    /// Reads what was given to `--keep`.
    pub fn parse(typed: &str) -> Result<Self, KeyError> {
        let refuse = |problem| {
            Err(KeyError::new(format!("--keep {}: {problem}", excerpt(typed.as_bytes()))))
        };
        let (word, rest) = typed.split_once(':').unzip();
        let (wants_greatest, rest) = match (&*word.unwrap_or(typed).to_ascii_lowercase(), rest) {
            ("first", None) => return Ok(Self::First),
            ("last", None) => return Ok(Self::Last),
            ("longest", None) => return Ok(Self::Longest),
            (word @ ("min" | "max"), Some(rest)) if !rest.is_empty() => (word == "max", rest),
            _ => return refuse("write first, last, longest, min:FIELD or max:FIELD"),
        };
        let mut is_quoted = false;
        let ends_field = |character| {
            is_quoted ^= character == '"';
            character == ':' && !is_quoted
        };
        let (field, reading) = match rest.split_once(ends_field) {
            None => (rest, Reading::Natural),
            Some((field, text)) if text.eq_ignore_ascii_case("text") => (field, Reading::Text),
            Some((_, format)) if ["%Z", "%Q", "%:Q"].iter().any(|name| format.contains(name)) => {
                return refuse("the names of time zones cannot be read; use %z for an offset");
            }
            Some((field, format)) if format.contains('%') => {
                (field, Reading::Format(format.into()))
            }
            Some(_) => {
                return refuse(
                    "after the field, write `text` or a format such as %d/%m/%Y; a name with a colon goes in double quotes",
                );
            }
        };
        Ok(Self::Best(Ranking { field: field.into(), wants_greatest, reading }))
    }

    /// Whether it is the default, which needs no priorities.
    pub fn is_first(&self) -> bool {
        *self == Self::First
    }

    /// Its ranking, if it goes by a field.
    pub fn ranking(&self) -> Option<&Ranking> {
        if let Self::Best(ranking) = self { Some(ranking) } else { None }
    }
}

impl Ranking {
    /// Puts the priority of `value` in the empty `out`, and says what it was taken for. An empty value has neither.
    pub fn rank(&self, value: &[u8], out: &mut Vec<u8>) -> Result<Option<ValueKind>, KeyError> {
        let trimmed = value.trim_ascii();
        let instant = match &self.reading {
            Reading::Text => return Ok(self.rank_text(value, out)),
            _ if trimmed.is_empty() => return Ok(None),
            Reading::Natural if push_number(trimmed, out).is_some() => {
                return Ok(self.turn(ValueKind::Number, out));
            }
            Reading::Natural => iso_instant(trimmed)
                .ok_or_else(|| "is neither a decimal number nor an ISO 8601 date".into()),
            Reading::Format(format) => formatted_instant(trimmed, format)
                .ok_or_else(|| format!("does not have the format {}", excerpt(format.as_bytes()))),
        };
        let instant = instant.map_err(|problem| self.refusal(value, &problem))?;
        Ok(self.rank_instant(instant, out))
    }

    /// Likewise for a value that is compared by its bytes.
    pub fn rank_text(&self, value: &[u8], out: &mut Vec<u8>) -> Option<ValueKind> {
        value.first()?;
        // Two NULs end it, so that no priority is the start of another, and all can be turned round.
        for (index, piece) in value.split(|&byte| byte == 0).enumerate() {
            out.extend(if index > 0 { &[0, 1][..] } else { &[] });
            out.extend_from_slice(piece);
        }
        out.extend([0, 0]);
        self.turn(ValueKind::Text, out)
    }

    /// Likewise for a time, in nanoseconds since 1970.
    pub fn rank_instant(&self, nanoseconds: i128, out: &mut Vec<u8>) -> Option<ValueKind> {
        // Twelve bytes reach a trillion years each way.
        out.extend(&(nanoseconds + (1 << 95)).to_be_bytes()[4..]);
        self.turn(ValueKind::Time, out)
    }

    /// The error for a `value` that has this `problem`, with the ways out.
    pub fn refusal(&self, value: &[u8], problem: &str) -> KeyError {
        let own = format!("{}:{}", if self.wants_greatest { "max" } else { "min" }, self.field);
        KeyError::new(format!(
            "--keep cannot compare {}, which {problem}; {own}:text compares bytes, by which 9 is above 10, and {own}:%d/%m/%Y gives a format",
            excerpt(value)
        ))
    }

    /// The least priority wins, so under `max:` its order is reversed.
    fn turn(&self, kind: ValueKind, priority: &mut [u8]) -> Option<ValueKind> {
        if self.wants_greatest {
            invert(priority);
        }
        Some(kind)
    }
}

fn invert(bytes: &mut [u8]) {
    bytes.iter_mut().for_each(|byte| *byte = !*byte);
}

/// If `text` is a decimal number, appends bytes that sort as such numbers do: its sign, the place of
/// its first digit, its digits without the zeros around them, and a NUL.
fn push_number(text: &[u8], out: &mut Vec<u8>) -> Option<()> {
    fn split_digits(text: &[u8]) -> (&[u8], &[u8]) {
        text.split_at(text.iter().take_while(|byte| byte.is_ascii_digit()).count())
    }
    let (is_negative, unsigned) = match text {
        [sign @ (b'-' | b'+'), rest @ ..] => (*sign == b'-', rest),
        _ => (false, text),
    };
    let (whole, rest) = split_digits(unsigned);
    let (fraction, rest) = rest.strip_prefix(b".").map_or((&[][..], rest), split_digits);
    let exponent: i32 = match rest {
        _ if whole.is_empty() && fraction.is_empty() => return None,
        [] => 0,
        [b'e' | b'E', exponent @ ..] => str::from_utf8(exponent).ok()?.parse().ok()?,
        _ => return None,
    };
    let digits = whole.iter().chain(fraction);
    let Some(zeros) = digits.clone().position(|&digit| digit != b'0') else {
        out.push(1);
        return Some(());
    };
    let place = i64::from(exponent) + whole.len() as i64 - zeros as i64;
    out.push(if is_negative { 0 } else { 2 });
    let start = out.len();
    out.extend(&(place + (1 << 39)).to_be_bytes()[3..]);
    out.extend(digits.skip(zeros));
    while out.pop_if(|digit| *digit == b'0').is_some() {}
    out.push(0);
    if is_negative {
        invert(&mut out[start..]);
    }
    Some(())
}

/// An ISO 8601 date or time, in nanoseconds since 1970. Without an offset, it is in UTC.
pub fn iso_instant(text: &[u8]) -> Option<i128> {
    let pieces = Pieces::parse(text).ok()?;
    let offset = pieces.to_numeric_offset();
    // A zone that is only named has no known offset.
    (offset.is_some() || pieces.time_zone_annotation().is_none())
        .then(|| nanoseconds(pieces.date().to_datetime(pieces.time().unwrap_or_default()), offset))
}

/// A format may leave out any part. The year is then a leap year, so that every day exists.
fn formatted_instant(text: &[u8], format: &str) -> Option<i128> {
    let time = strtime::parse(format, text).ok()?;
    if let Some(timestamp) = time.timestamp() {
        return Some(timestamp.as_nanosecond());
    }
    let (year, month, day) = (time.year(), time.month(), time.day());
    // `%Y` would take the `25` of 2025 for the year 25.
    if let Some(year @ 0..100) = year {
        memchr::memmem::find(text, format!("{year:04}").as_bytes())?;
    }
    let goes_by_weeks_or_days = time.day_of_year().is_some()
        || time.iso_week().or(time.sunday_based_week()).or(time.monday_based_week()).is_some();
    let date = match goes_by_weeks_or_days {
        true => time.to_date(),
        false => Date::new(year.unwrap_or(1972), month.unwrap_or(1), day.unwrap_or(1)),
    };
    Some(nanoseconds(date.ok()?.to_datetime(time.to_time().ok()?), time.offset()))
}

/// Without an `offset`, it is UTC.
fn nanoseconds(time: DateTime, offset: Option<Offset>) -> i128 {
    let offset_seconds = offset.map_or(0, Offset::seconds);
    time.duration_since(EPOCH).as_nanos() - i128::from(offset_seconds) * 1_000_000_000
}
