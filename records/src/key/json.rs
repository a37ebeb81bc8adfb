//! Finds values in JSON Lines records, as slices of the record.
//!
//! `serde_json` checks the syntax. Every name and value is taken raw or skipped, which it does
//! without recursion, without copying strings, and without reading numbers as floats.

use std::fmt;
use std::ops::Range;

use memchr::{memchr, memchr2, memchr2_iter};
use serde::de::{Deserializer as _, IgnoredAny, MapAccess, SeqAccess, Visitor};
use serde_json::value::RawValue;

use super::Key;
use super::error::{KeyError, excerpt};
use super::escape::{Field, Piece};
use super::fold::is_blank;
use super::writer::{KeyPart, KeyWriter};

/// A record nested deeper is malformed, since the parser keeps a byte for each level.
const MAX_DEPTH: usize = 1 << 17;
/// Following a path recurses once for each step.
const MAX_PATH_STEPS: usize = 64;

/// Reads a list such as `id,meta.url`, as given to `flag`. A leading dot, as in jq, is allowed.
pub(super) fn parse_paths(list: &str, flag: &str) -> Result<Vec<String>, KeyError> {
    let parse = |typed: &str| {
        let path = typed.trim();
        let path = path.strip_prefix('.').unwrap_or(path);
        let problem = if path.split('.').any(str::is_empty) {
            "has an empty name; write paths as in text or meta.url".to_owned()
        } else if path.split('.').count() > MAX_PATH_STEPS {
            format!("has over {MAX_PATH_STEPS} steps; use a value nearer the top")
        } else {
            return Ok(path.to_owned());
        };
        Err(KeyError::new(format!("{flag}: the path {} {problem}", excerpt(typed.as_bytes()))))
    };
    list.split(',').map(parse).collect()
}

/// The key made of the values at `paths`, or of the whole value if there are none.
///
/// `places` is scratch space, with no meaning between calls.
pub(super) fn key<'a>(
    record: &'a [u8],
    paths: &[String],
    places: &mut Vec<Option<Range<usize>>>,
    writer: &'a mut KeyWriter,
) -> Key<'a> {
    if is_blank(record) {
        return Key::NoRecord;
    }
    if paths.is_empty() {
        return writer.key([whole_value(record).and_then(part)]);
    }
    places.clear();
    places.resize(paths.len(), None);
    let is_object = record.trim_ascii_start().starts_with(b"{");
    let search = Search { record, paths, followed: "", places };
    if !is_object || is_too_deep(record) || search.run(record).is_err() {
        return Key::Missing;
    }
    writer.key(places.iter().map(|place| part(&record[place.clone()?])))
}

/// `value` as part of a key, unless it is `null`.
fn part(value: &[u8]) -> Option<KeyPart<'_>> {
    (value != b"null").then_some(KeyPart::Json(value))
}

/// The value that `text` is, without the white space around it, if it is valid JSON.
pub(super) fn whole_value(text: &[u8]) -> Option<&[u8]> {
    if is_too_deep(text) {
        return None;
    }
    serde_json::from_slice::<&RawValue>(text).ok().map(|value| value.get().as_bytes())
}

/// What is between the quotes, if the valid `value` is a string.
pub(super) fn inside_string(value: &[u8]) -> Option<&[u8]> {
    value.strip_prefix(b"\"")?.strip_suffix(b"\"")
}

/// Cuts `text` into stretches outside strings, each with the inside of the string after it.
pub(super) fn split_at_strings(text: &[u8]) -> impl Iterator<Item = (&[u8], Option<&[u8]>)> {
    let mut rest = Some(text);
    std::iter::from_fn(move || {
        let text = rest.take()?;
        let Some(open) = memchr(b'"', text) else { return Some((text, None)) };
        let after = &text[open + 1..];
        let inside = closing_quote(after).map(|close| &after[..close]);
        rest = inside.map(|inside| &after[inside.len() + 1..]);
        Some((&text[..open], inside))
    })
}

/// Where the string that `text` is inside of ends.
fn closing_quote(text: &[u8]) -> Option<usize> {
    let mut from = 0;
    loop {
        let at = from + memchr2(b'"', b'\\', text.get(from..)?)?;
        if text[at] == b'"' {
            return Some(at);
        }
        from = at + 2;
    }
}

fn is_too_deep(text: &[u8]) -> bool {
    if text.len() <= MAX_DEPTH || memchr2_iter(b'[', b'{', text).nth(MAX_DEPTH).is_none() {
        return false;
    }
    let mut depth = 0_usize;
    split_at_strings(text).flat_map(|(syntax, _)| syntax).any(|byte| {
        match byte {
            b'[' | b'{' => depth += 1,
            b']' | b'}' => depth = depth.saturating_sub(1),
            _ => {}
        }
        depth > MAX_DEPTH
    })
}

/// Looks through one object or array for the next steps of some paths.
///
/// Names are matched against the text of a path, so `a.b` finds both `{"a":{"b":1}}` and the
/// flattened `{"a.b":1}` that many logs have. Of several matches the last counts, as in jq.
struct Search<'a> {
    record: &'a [u8],
    paths: &'a [String],
    /// The steps that led here, each with its dot. Only paths that start so are looked for.
    followed: &'a str,
    /// For each path, where `record` has its value.
    places: &'a mut [Option<Range<usize>>],
}

impl Search<'_> {
    fn run(self, container: &[u8]) -> serde_json::Result<()> {
        let mut parser = serde_json::Deserializer::from_slice(container);
        parser.deserialize_any(self)?;
        parser.end()
    }

    /// What is left of `path` after `step`: nothing, or a dot and more steps.
    fn after<'p>(&self, path: &'p str, step: Step) -> Option<&'p [u8]> {
        let rest = step.strip_from(path.strip_prefix(self.followed)?)?;
        matches!(rest, [] | [b'.', ..]).then_some(rest)
    }

    fn wants(&self, step: Step) -> bool {
        self.paths.iter().any(|path| self.after(path, step).is_some())
    }

    /// Notes `value` for the paths that end at `step`, and searches it for those that go on.
    fn enter(&mut self, step: Step, value: &RawValue) -> serde_json::Result<()> {
        let value = value.get().as_bytes();
        let start = value.as_ptr().addr() - self.record.as_ptr().addr();
        let mut deeper = None;
        for (index, path) in self.paths.iter().enumerate() {
            match self.after(path, step) {
                Some([]) => self.places[index] = Some(start..start + value.len()),
                Some(rest) => deeper = Some(&path[..path.len() - rest.len() + 1]),
                None => {}
            }
        }
        match (deeper, value) {
            (Some(followed), [b'{' | b'[', ..]) => {
                Search { followed, places: self.places, ..*self }.run(value)
            }
            _ => Ok(()),
        }
    }
}

impl<'de> Visitor<'de> for Search<'_> {
    type Value = ();

    fn expecting(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str("an object or an array")
    }

    fn visit_map<A: MapAccess<'de>>(mut self, mut members: A) -> Result<(), A::Error> {
        while let Some(name) = members.next_key::<&RawValue>()? {
            let step = Step::Name(inside_string(name.get().as_bytes()).unwrap_or_default());
            if self.wants(step) {
                self.enter(step, members.next_value()?).map_err(serde::de::Error::custom)?;
            } else {
                members.next_value::<IgnoredAny>()?;
            }
        }
        Ok(())
    }

    fn visit_seq<A: SeqAccess<'de>>(mut self, mut elements: A) -> Result<(), A::Error> {
        let mut index = 0;
        while let Some(value) = elements.next_element()? {
            self.enter(Step::Index(index), value).map_err(serde::de::Error::custom)?;
            index += 1;
        }
        Ok(())
    }
}

/// The way from an object or array to one of its values.
#[derive(Clone, Copy)]
enum Step<'a> {
    /// The inside of a JSON string.
    Name(&'a [u8]),
    Index(usize),
}

impl Step<'_> {
    /// The rest of `path`, if it starts with this step.
    fn strip_from(self, path: &str) -> Option<&[u8]> {
        match self {
            Self::Name(name) => Field::JsonString(name).pieces().try_fold(
                path.as_bytes(),
                |rest, piece| match piece {
                    Piece::Bytes(bytes) => rest.strip_prefix(bytes),
                    Piece::Char(c) => rest.strip_prefix(c.encode_utf8(&mut [0; 4]).as_bytes()),
                    Piece::Surrogate(_) => None,
                },
            ),
            Self::Index(index) => {
                let (number, rest) = path.split_at(path.find('.').unwrap_or(path.len()));
                (number.parse() == Ok(index)).then_some(rest.as_bytes())
            }
        }
    }
}
