//! Finds the values at a key's paths, as slices of the record.

use std::fmt;
use std::ops::Range;

use serde::de::{Deserializer as _, IgnoredAny, MapAccess, SeqAccess, Visitor};
use serde_json::value::RawValue;

use super::arrays::{Picked, has_selector, pick};
use super::syntax::{inside_string, is_accepted_by, is_container, is_valid};
use super::tokens::after_name;
use crate::error::{KeyError, excerpt};
use crate::escape::Field;

/// With up to this many paths, trying each path on every member costs little.
const FEW_PATHS: usize = 8;
/// Following a path recurses once for each step.
const MAX_PATH_STEPS: usize = 64;

/// Reads a list such as `id,meta.url`, as given to `flag`. A leading dot, as in jq, is allowed.
pub fn parse_paths(list: &str, flag: &str) -> Result<Vec<String>, KeyError> {
    let parse = |typed: &str| {
        let path = typed.trim();
        let path = path.strip_prefix('.').unwrap_or(path);
        let problem = if path.split('.').any(str::is_empty) {
            "has an empty name; write paths as in text or meta.url".to_owned()
        } else if path.split(['.', '[']).count() > MAX_PATH_STEPS {
            format!("has over {MAX_PATH_STEPS} steps; use a value nearer the top")
        } else {
            return Ok(path.to_owned());
        };
        Err(KeyError::new(format!("{flag}: the path {} {problem}", excerpt(typed.as_bytes()))))
    };
    list.split(',').map(parse).collect()
}

/// One thread's state for finding the values at a key's paths.
#[derive(Debug, Default)]
pub struct PathFinder {
    /// The paths, sorted, each with its place in the key. Without paths, the key is the whole value.
    paths: Vec<(String, usize)>,
    /// For each place in the key, where the latest record has its value.
    places: Vec<Option<Range<usize>>>,
    /// The paths into arrays, each with its place in the key.
    array_paths: Vec<(String, usize)>,
    /// The values that those paths have joined. Their ranges start after the end of the record.
    joined: Vec<u8>,
}

impl PathFinder {
    pub fn new(paths: &[String]) -> Self {
        let mut paths: Vec<_> = paths.iter().cloned().zip(0..).collect();
        paths.sort_unstable();
        let array_paths = paths.iter().filter(|(path, _)| has_selector(path)).cloned().collect();
        Self { places: vec![None; paths.len().max(1)], paths, array_paths, joined: Vec::new() }
    }

    /// The key's values in `record`, or `None` if the record is malformed. An absent value is `None` too.
    pub fn values<'a>(
        &'a mut self,
        record: &'a [u8],
    ) -> Option<impl Iterator<Item = Option<&'a [u8]>>> {
        let (is_well_formed, value) = (self.search(record), record.trim_ascii());
        let Self { places, joined, .. } = &*self;
        let found = move |place: &Option<Range<usize>>| {
            let Range { start, end } = place.clone()?;
            value.get(start..end).or_else(|| joined.get(start - value.len()..end - value.len()))
        };
        is_well_formed.then(|| places.iter().map(found))
    }

    /// The value at the key's last path, if that is a part of `record`.
    pub fn last_value<'a>(&mut self, record: &'a [u8]) -> Option<&'a [u8]> {
        self.search(record).then(|| record.trim_ascii().get(self.places.last()?.clone()?))?
    }

    /// Gives back the memory that a long value took.
    pub fn shrink(&mut self) {
        self.joined = Vec::new();
    }

    /// Finds the places of the values. Returns false if `record` is malformed.
    fn search(&mut self, record: &[u8]) -> bool {
        let (Self { paths, places, array_paths, joined }, value) = (self, record.trim_ascii());
        places.fill(None);
        if paths.is_empty() || !is_container(value) {
            places[0] = paths.is_empty().then_some(0..value.len());
            return is_valid(record);
        }
        let is_well_formed = is_accepted_by(record, |text| {
            let origin = text.as_ptr().addr() + record.len() - record.trim_ascii_start().len();
            Search { origin, paths, followed: "", places }.run(text).is_ok()
        });
        joined.clear();
        // A member whose name only looks like a path into an array has been found by now.
        for (path, index) in array_paths.iter().filter(|_| is_well_formed) {
            let start = value.len() + joined.len();
            places[*index] = places[*index].take().or_else(|| match pick(value, path, joined)? {
                Picked::Value(part) => {
                    let start = part.as_ptr().addr() - value.as_ptr().addr();
                    Some(start..start + part.len())
                }
                Picked::Joined => Some(start..value.len() + joined.len()),
            });
        }
        is_well_formed
    }
}

/// Looks through one object or array for the next steps of some paths.
///
/// Names are matched against the text of a path, so `a.b` finds both `{"a":{"b":1}}` and the
/// flattened `{"a.b":1}` that many logs have. Of several matches the last counts, as in jq.
struct Search<'a> {
    /// The address that places are counted from.
    origin: usize,
    paths: &'a [(String, usize)],
    /// The steps that led here, each with its dot. Only paths with this prefix are looked for.
    followed: &'a str,
    places: &'a mut [Option<Range<usize>>],
}

impl<'a> Search<'a> {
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

    /// A superset of the paths that continue with `step`.
    fn candidates(&self, step: Step) -> impl Iterator<Item = &'a (String, usize)> + use<'a> {
        let (Step::Name(name), true) = (step, self.paths.len() > FEW_PATHS) else {
            return self.paths.iter().chain(&[]);
        };
        // The path that ends here, and the paths that continue with a dot, are two stretches of the sorted list.
        let mut text = self.followed.as_bytes().to_vec();
        Field::JsonString(name).push_decoded(&mut text);
        let [start, end, first_deeper, last_deeper] = [&b""[..], b"\0", b".", b"/"].map(|ending| {
            self.paths
                .partition_point(|(path, _)| path.as_bytes().iter().lt(text.iter().chain(ending)))
        });
        self.paths[start..end].iter().chain(&self.paths[first_deeper..last_deeper])
    }

    fn wants(&self, step: Step) -> bool {
        self.candidates(step).any(|(path, _)| self.after(path, step).is_some())
    }

    /// Notes `value` for the paths that end at `step`, and searches `value` for the paths that continue.
    fn enter(&mut self, step: Step, value: &RawValue) -> serde_json::Result<()> {
        let value = value.get().as_bytes();
        let start = value.as_ptr().addr() - self.origin;
        let mut deeper = None;
        for (path, index) in self.candidates(step) {
            match self.after(path, step) {
                Some([]) => self.places[*index] = Some(start..start + value.len()),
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
            Self::Name(name) => after_name(path, "", name),
            Self::Index(index) => {
                let (number, rest) = path.split_at(path.find('.').unwrap_or(path.len()));
                (number.parse() == Ok(index)).then_some(rest.as_bytes())
            }
        }
    }
}
