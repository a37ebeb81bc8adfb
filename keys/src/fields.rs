//! Fields by number: reading `-k 1,3-`, splitting a line, and picking fields from it.

use memchr::memchr_iter;
use serde::{Deserialize, Serialize};

use super::error::{KeyError, excerpt};

/// With up to this many ranges, splitting a record again for each range costs little.
const FEW_RANGES: usize = 8;

/// Neighbouring fields, counted from 0.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct FieldRange {
    pub first: usize,
    /// `None` runs to the end of the record.
    pub last: Option<usize>,
    /// The range is a single field, counted from the end: 0 is the record's last field.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub from_end: bool,
}

impl FieldRange {
    pub const ALL: Self = Self { first: 0, last: None, from_end: false };

    pub fn single(index: usize) -> Self {
        Self { first: index, last: Some(index), from_end: false }
    }

    /// This range in a record of `width` fields. A field before the record's first becomes one after its last.
    pub fn counted_from_start(self, width: usize) -> Self {
        match self.from_end {
            true => Self::single(width.checked_sub(self.first + 1).unwrap_or(width)),
            false => self,
        }
    }

    /// Reads awk's `NF` or `NF-N`.
    fn parse_from_end(item: &str) -> Option<Self> {
        let before = match item.trim().strip_prefix("NF")?.trim_start() {
            "" => 0,
            rest => rest.strip_prefix('-')?.trim_start().parse::<u32>().ok()?,
        };
        Some(Self { from_end: true, ..Self::single(before as usize) })
    }

    /// Reads `N`, `N-M` or `N-`, as given to `flag`. Anything not shaped like a range is `None`.
    pub fn parse(item: &str, flag: &str) -> Result<Option<Self>, KeyError> {
        let item = item.trim();
        let (first, last) = item.split_once('-').unwrap_or((item, item));
        let mut digits = first.bytes().chain(last.bytes()).peekable();
        if digits.peek().is_none() || !digits.all(|byte| byte.is_ascii_digit()) {
            return Ok(None);
        }
        let refuse = |reason: &str| KeyError::new(format!("{flag} {item}: {reason}"));
        let index = |number: &str| match number.parse::<u32>() {
            Ok(0) => Err(refuse("fields are numbered from 1")),
            Ok(number) => Ok(number as usize - 1),
            Err(_) => Err(refuse("no record has so many fields; give a smaller number")),
        };
        if first.is_empty() {
            let reason = format!(
                "fields are not counted from the end with a minus; for the last ones of a line write NF, NF-1 and so on, and for a range from the first write 1{item}"
            );
            return Err(refuse(&reason));
        }
        let first = index(first)?;
        let last = if last.is_empty() { None } else { Some(index(last)?) };
        if last.is_some_and(|last| last < first) {
            return Err(refuse("the range runs backwards; put the smaller number first"));
        }
        Ok(Some(Self { first, last, from_end: false }))
    }

    /// The only range in `ranges`, if they name a single field.
    pub fn only_field(ranges: &[Self]) -> Option<Self> {
        ranges.first().copied().filter(|range| ranges.len() == 1 && range.width() == Some(1))
    }

    /// How many fields the range holds, unless that depends on the record.
    pub fn width(self) -> Option<usize> {
        Some(self.last?.checked_sub(self.first)? + 1)
    }

    /// Whether a record of `width` fields has all that the range needs.
    pub fn fits(self, width: usize) -> bool {
        self.last.unwrap_or(self.first) < width
    }
}

/// Reads a list such as `1,3-` or `NF`, as given to `flag`.
pub(super) fn parse_ranges(list: &str, flag: &str) -> Result<Vec<FieldRange>, KeyError> {
    let not_a_number = |item: &str| {
        KeyError::new(format!(
            "{flag}: {} is not a field number; write numbers as in 1,3 or 2- or NF, or add --csv or \
             --jsonl to use names",
            excerpt(item.as_bytes())
        ))
    };
    let parse = |item| {
        FieldRange::parse(item, flag)?
            .or(FieldRange::parse_from_end(item))
            .ok_or_else(|| not_a_number(item))
    };
    list.split(',').map(parse).collect()
}

/// The fields that `ranges` name, in the order named, with `None` for a missing field.
///
/// Going back to an earlier field splits the record again, so that nothing is kept per field. For a long list of ranges
/// that would take quadratic time, so an extra pass first notes where each range starts.
pub(super) fn select<I: Iterator + Clone>(
    ranges: &[FieldRange],
    fields: I,
) -> impl Iterator<Item = Option<I::Item>> {
    let is_long = ranges.len() > FEW_RANGES
        && !ranges.is_sorted_by(|a, b| a.last.is_some_and(|last| last < b.first));
    let starts = if is_long { starts_of(ranges, fields.clone()) } else { Vec::new() };
    let mut ranges = ranges.iter().enumerate().peekable();
    let (mut rest, mut passed) = (fields.clone(), 0);
    let mut taken = 0;
    std::iter::from_fn(move || {
        loop {
            let &(number, range) = ranges.peek()?;
            let index = range.first + taken;
            match starts.get(number) {
                Some(start) if taken == 0 => (rest, passed) = (start.clone(), index),
                _ if index < passed => (rest, passed) = (fields.clone(), 0),
                _ => {}
            }
            let field = rest.nth(index - passed);
            passed = index + 1;
            let ran_out = field.is_none() && range.last.is_none() && taken > 0;
            taken += 1;
            if field.is_none() || range.last == Some(index) {
                ranges.next();
                taken = 0;
            }
            if !ran_out {
                return Some(field);
            }
        }
    })
}

/// For each range, an iterator that starts at the range's first field.
fn starts_of<I: Iterator + Clone>(ranges: &[FieldRange], mut fields: I) -> Vec<I> {
    let mut firsts: Vec<(usize, usize)> = ranges.iter().map(|range| range.first).zip(0..).collect();
    firsts.sort_unstable();
    let (mut starts, mut passed) = (vec![fields.clone(); ranges.len()], 0);
    for (first, number) in firsts {
        fields.by_ref().take(first - passed).for_each(drop);
        (starts[number], passed) = (fields.clone(), first);
    }
    starts
}

/// The fields between runs of blanks, as awk finds them.
pub(super) fn split_on_blanks(record: &[u8]) -> impl Iterator<Item = &[u8]> + Clone {
    record.split(|byte| matches!(byte, b' ' | b'\t' | b'\n')).filter(|field| !field.is_empty())
}

/// The fields between occurrences of `separator`.
pub(super) fn split_on(record: &[u8], separator: char) -> impl Iterator<Item = &[u8]> + Clone {
    let mut encoded = [0; 4];
    let length = separator.encode_utf8(&mut encoded).len();
    let mut rest = Some(record);
    std::iter::from_fn(move || {
        let text = rest?;
        let end = memchr_iter(encoded[0], text)
            .find(|&at| length == 1 || text[at..].starts_with(&encoded[..length]));
        rest = end.map(|end| &text[end + length..]);
        Some(&text[..end.unwrap_or(text.len())])
    })
}
