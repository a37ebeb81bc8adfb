//! A shortcut for the simple patterns that most keys are taken by, such as `^https://([^/]+)`.
//!
//! A simple pattern is a sequence of literals and repeated classes. A regex engine first tries the earliest start and
//! the longest run of each class, so if that first try succeeds, it is the match. This module makes only the first try,
//! and only over ASCII. Everything else is left to the engine.

use std::ops::Range;

use regex_syntax::hir::{Class, Hir, HirKind, Look};

/// A longer pattern is not worth its tables.
const MAX_STEPS: usize = 32;

/// The steps of a simple pattern.
#[derive(Clone, Debug, PartialEq)]
pub(super) struct SimplePattern(Vec<Step>);

#[derive(Clone, Debug, PartialEq)]
enum Step {
    /// `^` and `$`.
    Start,
    End,
    /// The start and the end of group 1.
    KeyStart,
    KeyEnd,
    Literal(Box<[u8]>),
    /// From `min` to `max` bytes of a set of ASCII bytes.
    Run {
        set: Box<[bool; 256]>,
        min: usize,
        max: usize,
    },
}

impl SimplePattern {
    /// The steps of `pattern`, if it is simple.
    pub fn new(pattern: &Hir) -> Option<Self> {
        let mut steps = Self(Vec::new());
        steps.add(pattern)?;
        Some(steps)
    }

    fn add(&mut self, part: &Hir) -> Option<()> {
        let step = match part.kind() {
            _ if self.0.len() > MAX_STEPS => return None,
            HirKind::Concat(parts) => return parts.iter().try_for_each(|part| self.add(part)),
            HirKind::Capture(group) if group.index > 1 => return self.add(&group.sub),
            HirKind::Capture(group) => {
                self.0.push(Step::KeyStart);
                self.add(&group.sub)?;
                Step::KeyEnd
            }
            HirKind::Look(Look::Start) => Step::Start,
            HirKind::Look(Look::End) => Step::End,
            HirKind::Literal(literal) if literal.0.is_ascii() => Step::Literal(literal.0.clone()),
            HirKind::Repetition(repeated) if repeated.greedy => Step::Run {
                set: set_of(&repeated.sub)?,
                min: repeated.min as usize,
                max: repeated.max.map_or(usize::MAX, |max| max as usize),
            },
            _ => Step::Run { set: set_of(part)?, min: 1, max: 1 },
        };
        self.0.push(step);
        Some(())
    }

    /// Where `record` has the key, if the first try finds it.
    #[inline]
    pub fn find(&self, record: &[u8]) -> Option<Range<usize>> {
        let mut at = match self.0.iter().find(|step| !matches!(step, Step::KeyStart))? {
            Step::Literal(literal) => memchr::memchr_iter(literal[0], record)
                .find(|&at| record[at..].starts_with(literal))?,
            Step::Run { set, min: 1.., .. } => {
                record.iter().position(|&byte| set[usize::from(byte)] || !byte.is_ascii())?
            }
            _ => 0,
        };
        let (mut start, mut end) = (at, None);
        for step in &self.0 {
            let rest = &record[at..];
            match step {
                Step::Start if at == 0 => {}
                Step::End if rest.is_empty() => {}
                Step::KeyStart => start = at,
                Step::KeyEnd => end = Some(at),
                Step::Literal(literal) if rest.starts_with(literal) => at += literal.len(),
                Step::Run { set, min, max } => {
                    let rest = &rest[..rest.len().min(*max)];
                    let length =
                        rest.iter().position(|&byte| !set[usize::from(byte)]).unwrap_or(rest.len());
                    // The class may also match letters beyond ASCII, which the set leaves out.
                    if length < *min || rest.get(length).is_some_and(|byte| !byte.is_ascii()) {
                        return None;
                    }
                    at += length;
                }
                _ => return None,
            }
        }
        Some(start..end.unwrap_or(at))
    }
}

/// The ASCII bytes that `part` matches, if it matches one character.
fn set_of(part: &Hir) -> Option<Box<[bool; 256]>> {
    let ranges: Vec<(u32, u32)> = match part.kind() {
        HirKind::Class(Class::Unicode(class)) => {
            class.iter().map(|range| (range.start().into(), range.end().into())).collect()
        }
        HirKind::Class(Class::Bytes(class)) => {
            class.iter().map(|range| (range.start().into(), range.end().into())).collect()
        }
        HirKind::Literal(literal) if literal.0.len() == 1 => {
            vec![(literal.0[0].into(), literal.0[0].into())]
        }
        _ => return None,
    };
    let mut set = Box::new([false; 256]);
    ranges
        .into_iter()
        .flat_map(|(first, last)| first..=last.min(0x7f))
        .for_each(|byte| set[byte as usize] = true);
    Some(set)
}
