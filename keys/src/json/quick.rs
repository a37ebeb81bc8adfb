//! Finds the values at a few paths in ordinary JSON objects, with the help of marks.
//!
//! A vector pass marks each byte at which a string may stop, so a string of any length is passed in one step. The walk
//! through a record checks all of its syntax. Records mostly have the same members, so what lies between their values is
//! first compared with an earlier record's. The walk gives up at anything unusual, and the full parser then decides.

use crate::decimal::{is_surely_canonical, split_digits};
use crate::escape::Escape;
use crate::marks::Marks;
use crate::span::Span;
use crate::vectors::{Vectors, each_word};

/// A set of paths is one byte, with a bit for each.
const MAX_PATHS: usize = 8;
/// The walk recurses once for each level.
const MAX_DEPTH: usize = 32;
/// The most members that are remembered, and the most words that each may have before its value.
const MAX_MEMBERS: usize = 64;
const OPENING_WORDS: usize = 4;
/// Of the records that are unlike the remembered one, this many are passed over before another is remembered.
const RESTING_RECORDS: u32 = 15;

/// Marks the quotes that are not escaped, control characters, and the second byte of each escape that is not of the
/// simplest kind. The byte after `text` is marked too.
#[inline(always)]
pub fn mark_string_stops(vectors: impl Vectors, text: &[u8], stops: &mut Marks) {
    const EVEN_BITS: u64 = 0x5555_5555_5555_5555;
    let mut first_is_escaped = 0;
    each_word(
        text,
        0,
        #[inline(always)]
        |offset, word| {
            let (mut quotes, controls) = (vectors.equal(word, b'"'), vectors.below(word, b' '));
            let backslashes = vectors.equal(word, b'\\');
            if backslashes | first_is_escaped != 0 {
                // In a run of backslashes, every second byte is escaped. Adding a run's first bit carries through the
                // run, which tells the runs that start at an odd place from the others.
                let backslashes = backslashes & !first_is_escaped;
                let follows_backslash = backslashes << 1 | first_is_escaped;
                let odd_starts = backslashes & !follows_backslash & !EVEN_BITS;
                let (even_runs, carries) = backslashes.overflowing_add(odd_starts);
                let escaped = (EVEN_BITS ^ even_runs << 1) & follows_backslash;
                first_is_escaped = u64::from(carries);
                quotes = quotes & !escaped | escaped & !vectors.any_of(word, *b"\"\\bfnrt");
            }
            stops.set(offset, quotes | controls);
            true
        },
    );
}

/// The paths of a key, if they are few and their names need no escapes.
pub struct QuickPaths {
    paths: Vec<Vec<u8>>,
    /// Whether a string may have any escapes, and not only those that a key has.
    takes_any_string: bool,
    /// The members of the last record that was walked in full, if it was valid and not too wide.
    members: Vec<Member>,
    /// This many more records may be unlike those, before they are replaced.
    resting_records: u32,
    /// How often `members` have been replaced.
    pub(super) replacements: u64,
}

/// A member of an object that is a record.
#[derive(Clone, Copy)]
struct Member {
    /// The text between the previous value and its value, as numbers, with the masks of that text and its length.
    opening: [u64; OPENING_WORDS],
    masks: [u64; OPENING_WORDS],
    opening_bytes: usize,
    /// The paths that end with it, and those that lead into its value.
    ending: u8,
    deeper: Wanted,
}

impl Member {
    /// `None` if the `opening` is too long.
    fn new(opening: &[u8], ending: u8, deeper: Wanted) -> Option<Self> {
        let [mut text, mut masks] = [[[0; 8]; OPENING_WORDS]; 2];
        text.as_flattened_mut().get_mut(..opening.len())?.copy_from_slice(opening);
        masks.as_flattened_mut()[..opening.len()].fill(0xff);
        let [words, masks] = [text, masks].map(|words| words.map(u64::from_le_bytes));
        Some(Self { opening: words, masks, opening_bytes: opening.len(), ending, deeper })
    }

    /// Whether `text` starts with its opening, and has room for the longest opening.
    #[inline(always)]
    fn opens(&self, text: &[u8]) -> bool {
        let Some(words) = text.as_chunks::<8>().0.first_chunk::<OPENING_WORDS>() else {
            return false;
        };
        let differences =
            |at: usize| u64::from_le_bytes(words[at]) & self.masks[at] ^ self.opening[at];
        (0..OPENING_WORDS).fold(0, |all, at| all | differences(at)) == 0
    }
}

impl QuickPaths {
    pub fn new(paths: &[String], takes_any_string: bool) -> Option<Self> {
        let is_plain = |path: &String| !Escape::Json.applies_to(path.as_bytes());
        (paths.len() <= MAX_PATHS && paths.iter().all(is_plain)).then(|| Self {
            paths: paths.iter().map(|path| path.clone().into_bytes()).collect(),
            takes_any_string,
            members: Vec::new(),
            resting_records: 0,
            replacements: 0,
        })
    }

    /// The value at each path in `record`, of which there must be one, if the record is surely a valid object, and each value is spelled as in a key.
    /// `text` is valid UTF-8, and `stops` are from [`mark_string_stops`].
    #[inline(always)]
    pub fn values<'a>(
        &mut self,
        text: &[u8],
        stops: &Marks,
        record: Span,
        values: &'a mut Values,
    ) -> Option<&'a [Span]> {
        let Self { paths, members, resting_records, takes_any_string, .. } = self;
        let (start, all_paths) = (record.start as usize, u8::MAX >> (MAX_PATHS - paths.len()));
        let mut walk = Walk {
            text: &text[..record.end as usize],
            stops,
            paths,
            values,
            found: 0,
            takes_any_string: *takes_any_string,
        };
        let end = match walk.like(members, text, start, |_| {}) {
            Some(end) => end,
            None => {
                walk.found = 0;
                walk.record(start, all_paths, Some(members).filter(|_| ends_rest(resting_records)))?
            }
        };
        (walk.after_spaces(end) == walk.text.len() && walk.found == all_paths)
            .then(|| &values[..paths.len()])
    }
}

impl QuickPaths {
    /// Gives `take` the value of each member of `record`. Returns whether the record is surely a valid object with
    /// the remembered members. If not, it may remember those of the record instead.
    #[inline(always)]
    pub(super) fn all_values(
        &mut self,
        text: &[u8],
        stops: &Marks,
        record: Span,
        take: impl FnMut(Span),
    ) -> bool {
        let (start, values) = (record.start as usize, &mut Values::default());
        let mut walk = Walk {
            text: &text[..record.end as usize],
            stops,
            paths: &[],
            values,
            found: 0,
            takes_any_string: false,
        };
        if let Some(end) = walk.like(&self.members, text, start, take) {
            return walk.after_spaces(end) == walk.text.len();
        }
        if ends_rest(&mut self.resting_records) {
            walk.record(start, 0, Some(&mut self.members));
            self.replacements += 1;
        }
        false
    }

    /// The names of the remembered members, with their quotes.
    pub(super) fn names(&self) -> impl Iterator<Item = Vec<u8>> {
        self.members.iter().map(|member| {
            let opening = member.opening.map(u64::to_le_bytes);
            let opening = opening.as_flattened();
            let [first, last] = [memchr::memchr, memchr::memrchr].map(|find| find(b'"', opening));
            opening[first.expect("it has a name")..=last.expect("it has a name")].into()
        })
    }
}

/// Counts a record that is unlike the remembered one, and says whether it is to be remembered.
fn ends_rest(resting_records: &mut u32) -> bool {
    *resting_records = resting_records.checked_sub(1).unwrap_or(RESTING_RECORDS);
    *resting_records == RESTING_RECORDS
}

/// Room for the values of one record.
pub type Values = [Span; MAX_PATHS];

/// The paths that lead into an object, and how much of their text has been followed.
#[derive(Clone, Copy, Default)]
struct Wanted {
    paths: u8,
    followed_bytes: usize,
}

/// A walk through one record. Each step takes the place where it starts, and returns the place after its end.
struct Walk<'a> {
    /// The block, up to the end of the record.
    text: &'a [u8],
    stops: &'a Marks,
    paths: &'a [Vec<u8>],
    values: &'a mut Values,
    /// The paths that have a value.
    found: u8,
    takes_any_string: bool,
}

impl Walk<'_> {
    /// Passes a record of `block`, if it has just these `members`. `see` is shown each value.
    #[inline(always)]
    fn like(
        &mut self,
        members: &[Member],
        block: &[u8],
        mut at: usize,
        mut see: impl FnMut(Span),
    ) -> Option<usize> {
        for member in members {
            let start = Some(at + member.opening_bytes).filter(|_| member.opens(&block[at..]))?;
            at = self.value(start, member.deeper, 0)?;
            let value = Span { start: start as u32, end: at as u32 };
            see(value);
            if member.ending != 0 {
                self.note(member.ending, value)?;
            }
        }
        self.after(b'}', at).filter(|_| !members.is_empty())
    }

    /// Passes any record, and replaces any `members` by its own.
    #[inline(always)]
    fn record(
        &mut self,
        start: usize,
        paths: u8,
        members: Option<&mut Vec<Member>>,
    ) -> Option<usize> {
        let (text, mut own, mut passed) = (self.text, members.is_some().then(Vec::new), start);
        let wanted = Wanted { paths, followed_bytes: 0 };
        let end = self.object(self.after(b'{', start)?, wanted, 0, |value, ending, deeper| {
            if let Some(known) = &mut own {
                let opening = &text[std::mem::replace(&mut passed, value.end)..value.start];
                match Member::new(opening, ending, deeper).filter(|_| known.len() < MAX_MEMBERS) {
                    Some(member) => known.push(member),
                    None => own = None,
                }
            }
        })?;
        if let Some(members) = members {
            *members = own.unwrap_or_default();
        }
        Some(end)
    }

    /// Passes the rest of an object, whose brace is before `start`. `see` is shown each value, with the paths that end
    /// there and those that lead into it.
    #[inline(always)]
    fn object(
        &mut self,
        start: usize,
        wanted: Wanted,
        depth: usize,
        mut see: impl FnMut(std::ops::Range<usize>, u8, Wanted),
    ) -> Option<usize> {
        let Some(mut at) = self.after(b'"', start) else { return self.after(b'}', start) };
        loop {
            let name_end = self.stops.next(at);
            if self.text.get(name_end) != Some(&b'"') {
                return None;
            }
            let (ending, deeper) = self.follow(wanted, &self.text[at..name_end]);
            let start = self.after_spaces(self.after(b':', name_end + 1)?);
            at = self.value(start, deeper, depth)?;
            see(start..at, ending, deeper);
            if ending != 0 {
                self.note(ending, Span { start: start as u32, end: at as u32 })?;
            }
            match self.after(b',', at) {
                Some(next) => at = self.after(b'"', next)?,
                None => return self.after(b'}', at),
            }
        }
    }

    /// The `wanted` paths that end with `name`, and the paths that go on after it.
    #[inline(always)]
    fn follow(&self, wanted: Wanted, name: &[u8]) -> (u8, Wanted) {
        let (mut ending, mut deeper, mut untried) = (0, 0, wanted.paths);
        while untried != 0 {
            let index = untried.trailing_zeros();
            untried &= untried - 1;
            let rest = &self.paths[index as usize][wanted.followed_bytes..];
            if rest.first() != name.first() {
                continue;
            }
            match rest.strip_prefix(name) {
                Some([]) => ending |= 1 << index,
                Some([b'.', ..]) => deeper |= 1 << index,
                _ => {}
            }
        }
        (ending, Wanted { paths: deeper, followed_bytes: wanted.followed_bytes + name.len() + 1 })
    }

    /// Notes `value` for some `paths`. Of several values for a path, the last counts.
    #[inline(always)]
    fn note(&mut self, mut paths: u8, value: Span) -> Option<()> {
        let is_spelled_as_key = match value.of(self.text) {
            [b'"', _, _, ..] => {
                self.takes_any_string
                    || self.stops.next(value.start as usize + 1) + 1 == value.end as usize
            }
            b"true" | b"false" => true,
            other => is_surely_canonical(other),
        };
        self.found |= paths;
        while paths != 0 {
            self.values[paths.trailing_zeros() as usize] = value;
            paths &= paths - 1;
        }
        is_spelled_as_key.then_some(())
    }

    #[inline(always)]
    fn value(&mut self, start: usize, wanted: Wanted, depth: usize) -> Option<usize> {
        match self.text.get(start..)? {
            [b'"', ..] => self.string(start + 1),
            [b'{' | b'[', ..] => self.container(start, wanted, depth + 1),
            [b'n', b'u', b'l', b'l', ..] | [b't', b'r', b'u', b'e', ..] => Some(start + 4),
            [b'f', b'a', b'l', b's', b'e', ..] => Some(start + 5),
            rest => after_number(rest).map(|rest| self.text.len() - rest.len()),
        }
    }

    /// Passes the rest of a string, whose quote is before `at`.
    #[inline(always)]
    fn string(&self, mut at: usize) -> Option<usize> {
        loop {
            at = self.stops.next(at) + 1;
            match self.text.get(at - 1)? {
                b'"' => return Some(at),
                b'/' => {}
                b'u' if self.text.get(at..at + 4)?.iter().all(u8::is_ascii_hexdigit) => {}
                _ => return None,
            }
        }
    }

    #[inline(never)]
    fn container(&mut self, start: usize, wanted: Wanted, depth: usize) -> Option<usize> {
        match self.text[start] {
            _ if depth > MAX_DEPTH => return None,
            b'{' => return self.object(start + 1, wanted, depth, |_, _, _| {}),
            _ if wanted.paths != 0 => return None,
            _ => {}
        }
        let mut at = start + 1;
        if let Some(end) = self.after(b']', at) {
            return Some(end);
        }
        loop {
            at = self.value(self.after_spaces(at), Wanted::default(), depth)?;
            match self.after(b',', at) {
                Some(next) => at = next,
                None => return self.after(b']', at),
            }
        }
    }

    /// Passes any spaces, and then `byte`.
    #[inline(always)]
    fn after(&self, byte: u8, at: usize) -> Option<usize> {
        if *self.text.get(at)? == byte {
            return Some(at + 1);
        }
        let at = self.after_spaces(at);
        (*self.text.get(at)? == byte).then_some(at + 1)
    }

    #[inline(always)]
    fn after_spaces(&self, mut at: usize) -> usize {
        while self.text.get(at) == Some(&b' ') {
            at += 1;
        }
        at
    }
}

/// What follows the number that `text` starts with.
#[inline(always)]
fn after_number(text: &[u8]) -> Option<&[u8]> {
    let after_digits = |text| match split_digits(text) {
        ([], _) => None,
        (_, rest) => Some(rest),
    };
    let mut rest = match text.strip_prefix(b"-").unwrap_or(text) {
        [b'0', rest @ ..] => rest,
        unsigned => after_digits(unsigned)?,
    };
    if let [b'.', fraction @ ..] = rest {
        rest = after_digits(fraction)?;
    }
    match rest {
        [b'e' | b'E', b'+' | b'-', exponent @ ..] | [b'e' | b'E', exponent @ ..] => {
            after_digits(exponent)
        }
        _ => Some(rest),
    }
}
