//! An entry of a list can stand for several keys, as `17` does for the number and for the string.
//!
//! Its key is written once for each *reading*. The first pass counts the readings as it goes.

use super::decimal::{Decimal, is_plain_integer};
use super::escape::{Escape, Field};
use super::json;
use super::key_part::KeyPart;

/// Once an entry has this many readings, its further fields follow the choice made for the last.
const MAX_READINGS: usize = 256;

/// Which reading of an entry is being written.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Readings {
    /// The number of the reading, with a digit for each choice that is still to be made.
    number: usize,
    last_choice: usize,
    /// How many readings the choices so far allow.
    pub count: usize,
}

impl Readings {
    /// The start of the reading with this `number`, from 0.
    pub fn starting(number: usize) -> Self {
        Self { number, last_choice: 0, count: 1 }
    }

    /// This reading's choice among this many `ways`.
    pub fn choose(&mut self, ways: usize) -> usize {
        if ways > 1 && self.count < MAX_READINGS {
            (self.last_choice, self.number) = (self.number % ways, self.number / ways);
            self.count *= ways;
        }
        self.last_choice.min(ways - 1)
    }
}

/// What decides the other spellings of a list's fields.
#[derive(Clone, Copy, Debug)]
pub(super) struct ListMatching {
    /// The list's format tells strings from numbers, as JSON and Parquet do.
    pub has_types: bool,
    /// The inputs are Parquet, where pandas stores integers as floats if some are missing.
    pub meets_floats: bool,
}

/// Another spelling of a field.
#[derive(Clone, Debug, PartialEq)]
pub(super) enum Respelled {
    Text(Vec<u8>),
    Json(Vec<u8>),
}

impl ListMatching {
    /// The spellings that `part` stands for beside its own, in keys that have this `escape`.
    pub fn other_spellings(self, part: KeyPart, escape: Escape) -> Vec<Respelled> {
        let (text, is_text) = match part {
            KeyPart::Json(value) => {
                json::inside_string(value).map_or((value, false), |text| (text, true))
            }
            KeyPart::Text(Field::Plain(text) | Field::Printed(text)) => (text, true),
            KeyPart::Text(_) | KeyPart::Null | KeyPart::NotANumber => return Vec::new(),
        };
        let mut others = Vec::new();
        let shortest = Decimal::parse(text).filter(|_| !is_text).map(|number| {
            let mut spelling = Vec::new();
            number.push_spelling(&mut spelling);
            spelling
        });
        let digits =
            Some(text).into_iter().chain(shortest.as_deref()).find(|it| is_plain_integer(it));
        if escape == Escape::Json {
            let is_untyped = !self.has_types && matches!(part, KeyPart::Text(_));
            match is_text {
                true if digits.is_some() || (is_untyped && spells_json(text.trim_ascii())) => {
                    others.push(Respelled::Json(text.trim_ascii().into()))
                }
                true => {}
                false => others.extend(digits.map(|digits| Respelled::Text(digits.into()))),
            }
            return others;
        }
        // Text has the number as one format or the other would write it.
        if let Some(shortest) = shortest.as_ref().filter(|shortest| *shortest != text) {
            others.extend([text, shortest].map(|it| Respelled::Text(it.into())));
        }
        let float = digits.filter(|_| self.meets_floats).map(|digits| [digits, b".0"].concat());
        others.extend(float.map(Respelled::Text));
        others
    }
}

/// Whether `text` is a JSON value other than a string. No key is `null`.
fn spells_json(text: &[u8]) -> bool {
    // The parser allocates its errors, so text that plainly is no JSON is kept from it.
    let may_be_json = matches!(text, [b'[', .., b']'] | [b'{', .., b'}'] | b"true" | b"false")
        || json::NON_FINITE.contains(&text)
        || Decimal::parse(text).is_some();
    may_be_json && json::is_valid(text)
}
