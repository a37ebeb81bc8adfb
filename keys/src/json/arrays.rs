//! Paths into arrays, such as `messages[role=user].content` and `messages.-1`.
//!
//! A path is followed through valid JSON a step at a time. The *rest* of a path is empty, or starts with a dot or a bracket.

use super::members::MemberSorter;
use super::syntax::{inside_string, split_at_strings};
use super::tokens::{after_name, elements, members, syntax_tokens};
use crate::decimal::Decimal;
use crate::escape::{Field, push_json_string, push_json_text};

/// The elements of an array that one step takes.
#[derive(Clone, Copy, Debug)]
pub enum Selector<'p> {
    /// Counted from 0, or from the end if it is negative.
    Index(isize),
    All,
    /// Those that have this text at this path.
    Where {
        path: &'p str,
        text: &'p str,
    },
}

impl<'p> Selector<'p> {
    /// The selector that `rest` starts with, and what follows it.
    pub fn split_off(rest: &'p str) -> Option<(Self, &'p str)> {
        let step = rest.strip_prefix('.').unwrap_or(rest);
        let Some(bracketed) = step.strip_prefix('[') else {
            let (number, after) = step.split_at(step.find(['.', '[']).unwrap_or(step.len()));
            return Some((Self::Index(number.parse().ok()?), after));
        };
        let (inside, after) = bracketed.split_once(']').filter(|(_, after)| is_rest(after))?;
        let selector = match inside.split_once('=') {
            Some((path, text)) => Self::Where { path: path.trim(), text: unquoted(text.trim()) },
            None if inside.trim().is_empty() => Self::All,
            None => Self::Index(inside.trim().parse().ok()?),
        };
        Some((selector, after))
    }

    /// Whether it takes `element`, which has this `index` in an array of `count` elements.
    pub(super) fn takes(self, index: usize, element: &[u8], count: impl FnOnce() -> usize) -> bool {
        match self {
            Self::Index(wanted @ 0..) => index == wanted.unsigned_abs(),
            Self::Index(from_end) => index + from_end.unsigned_abs() == count(),
            Self::All => true,
            Self::Where { path, text } => {
                let mut is_found = false;
                follow(element, path, "", false, &mut |value, _| {
                    let field = inside_string(value).map_or(Field::Plain(value), Field::JsonString);
                    is_found |= field.bytes().eq(text.bytes()) || is_same_number(value, text);
                });
                is_found
            }
        }
    }
}

fn is_same_number(value: &[u8], text: &str) -> bool {
    let spelling = |text| {
        let mut spelling = Vec::new();
        Decimal::parse(text)?.push_spelling(&mut spelling);
        Some(spelling)
    };
    spelling(value).is_some_and(|number| Some(number) == spelling(text.as_bytes()))
}

fn is_rest(text: &str) -> bool {
    text.is_empty() || text.starts_with(['.', '['])
}

fn unquoted(text: &str) -> &str {
    ['"', '\'']
        .into_iter()
        .find_map(|quote| text.strip_prefix(quote)?.strip_suffix(quote))
        .unwrap_or(text)
}

/// What is left of `path` after `dot` and the member `name`, which is the inside of a JSON string.
pub(super) fn after_member<'p>(path: &'p str, dot: &str, name: &[u8]) -> Option<&'p str> {
    let rest = after_name(path, dot, name)?;
    path.get(path.len() - rest.len()..).filter(|rest| is_rest(rest))
}

/// Whether `path` may have a step that only [`pick`] follows.
pub(super) fn has_selector(path: &str) -> bool {
    path.contains('[') || path.split('.').any(|step| step.starts_with('-'))
}

/// Whether `path` joins several elements, so that its value lies in no one place.
pub fn joins_elements(path: &str) -> bool {
    path.match_indices('[').any(|(at, _)| {
        matches!(
            Selector::split_off(&path[at..]),
            Some((Selector::All | Selector::Where { .. }, _))
        )
    })
}

/// The value at a path.
pub enum Picked<'a> {
    /// A part of the JSON that was searched.
    Value(&'a [u8]),
    /// A JSON string that has been appended to the caller's buffer.
    Joined,
}

/// Follows `path` from the valid `value`. If the path takes all or some elements of an array, the texts of the
/// values that it finds are joined by line ends, and appended to `joined`. Nulls among those are left out.
pub fn pick<'a>(value: &'a [u8], path: &str, joined: &mut Vec<u8>) -> Option<Picked<'a>> {
    let mut picked = None;
    let path = path.strip_prefix('.').unwrap_or(path);
    follow(value.trim_ascii(), path, "", false, &mut |value, is_joined| match value {
        _ if !is_joined => picked = Some(Picked::Value(value)),
        b"null" => {}
        _ => {
            let start = joined.len();
            match inside_string(value) {
                Some(_) => joined.extend_from_slice(value),
                None => push_json_text(&by_value(value), joined),
            }
            // The two quotes between this string and the one before become the escape of a line end.
            if let Some(Picked::Joined) = picked.replace(Picked::Joined) {
                joined[start - 1..=start].copy_from_slice(br"\n");
            }
        }
    });
    picked
}

/// The one spelling that `value` shares with all equal values. Objects that are too deep to sort keep their order.
fn by_value(value: &[u8]) -> Vec<u8> {
    let (mut spelling, mut text) = (Vec::with_capacity(value.len()), Vec::new());
    for (syntax, string) in split_at_strings(value) {
        for token in syntax_tokens(syntax) {
            match Decimal::parse(token) {
                Some(number) => number.push_spelling(&mut spelling),
                None => spelling.extend_from_slice(token),
            }
        }
        if let Some(string) = string {
            text.clear();
            Field::JsonString(string).push_decoded(&mut text);
            push_json_string(&text, &mut spelling);
        }
    }
    let _too_deep = MemberSorter::default().sort(&mut spelling);
    spelling
}

/// Gives `take` each value at `path`, whose first step follows `dot`, and says whether it is one of several that are to be joined.
fn follow<'a>(
    value: &'a [u8],
    path: &str,
    dot: &str,
    is_joined: bool,
    take: &mut dyn FnMut(&'a [u8], bool),
) {
    match value.first() {
        _ if path.is_empty() => take(value, is_joined),
        Some(b'{') => {
            // Of several members with one name, the last counts.
            let found =
                members(value).filter_map(|it| Some((it.value, after_member(path, dot, it.name)?)));
            found.last().inspect(|(value, rest)| follow(value, rest, ".", is_joined, take));
        }
        Some(b'[') => {
            let Some((selector, rest)) = Selector::split_off(path) else { return };
            let (is_joined, count) =
                (is_joined || !matches!(selector, Selector::Index(_)), element_count(value));
            for (index, element) in elements(value).enumerate() {
                if selector.takes(index, element, || *count) {
                    follow(element, rest, ".", is_joined, take);
                }
            }
        }
        _ => {}
    }
}

/// The length of `array`, which is worked out once, and only if it is needed.
pub(super) fn element_count(array: &[u8]) -> std::cell::LazyCell<usize, impl FnOnce() -> usize> {
    std::cell::LazyCell::new(|| elements(array).count())
}
