//! Puts the members of every object in order, so that objects are compared by value.

use std::ops::Range;
use std::sync::{Arc, Mutex};

use dupmill_common::memory::Budget;
use dupmill_common::threads::lock;

use super::syntax::closing_quote;

/// An object's text is moved once for each enclosing object, so the depth of objects needs a limit.
const MAX_OBJECT_DEPTH: usize = 1024;
/// The most memory that each buffer keeps from one value to the next.
const KEPT_BYTES: usize = 16 << 10;

/// Each thread has the memory to sort a value of this length.
pub const SHORT_VALUE_BYTES: usize = 32 << 10;
/// The most that sorting takes for each byte of a value.
pub const SORTING_PER_BYTE: usize = 3;

/// Lends the memory to sort a longer value, to one thread at a time.
pub struct SortRoom(Mutex<Arc<Budget>>);

impl SortRoom {
    pub fn new(budget: &Arc<Budget>) -> Self {
        Self(Arc::clone(budget).into())
    }
}

/// Why a value was not sorted.
#[derive(Clone, Copy, Debug)]
pub enum SortFailure {
    TooDeep,
    /// The budget could not spare this many bytes.
    NoRoom(usize),
}

/// Buffers for sorting.
#[derive(Default)]
pub struct MemberSorter {
    /// Lends the memory for long values. If it is `None`, memory is not accounted for.
    pub room: Option<Arc<SortRoom>>,
    /// The members of the open objects. An unfinished member has only its start.
    members: Vec<Range<u32>>,
    open: Vec<OpenObject>,
    copy: Vec<u8>,
}

struct OpenObject {
    /// The index of the object's first member.
    first_member: usize,
    /// How many arrays are open within the object. Their commas do not separate the object's members.
    arrays: usize,
}

impl MemberSorter {
    /// Sorts the objects of `value`, which is valid and has no white space outside its strings.
    pub fn sort(&mut self, value: &mut [u8]) -> Result<(), SortFailure> {
        let room = self.room.as_ref().filter(|_| value.len() > SHORT_VALUE_BYTES).cloned();
        let (budget, bytes) =
            (room.as_ref().map(|room| lock(&room.0)), SORTING_PER_BYTE * value.len());
        let reserved =
            budget.as_ref().map(|budget| budget.reserve_at_once(bytes, "sorting")).transpose();
        let _reservation = reserved.map_err(|_| SortFailure::NoRoom(bytes))?;
        let mut at = 0;
        while at < value.len() && self.open.len() <= MAX_OBJECT_DEPTH {
            let next = at as u32 + 1;
            match (value[at], self.open.last_mut()) {
                (b'"', _) => at += closing_quote(&value[at + 1..]).expect("it is valid") + 1,
                (b'{', _) => {
                    self.open.push(OpenObject { first_member: self.members.len(), arrays: 0 });
                    self.members.push(next..next);
                }
                (b'[', Some(object)) => object.arrays += 1,
                (b']', Some(object)) => object.arrays -= 1,
                (end @ (b',' | b'}'), Some(&mut OpenObject { first_member, arrays: 0 })) => {
                    self.members.last_mut().expect("an object is open").end = at as u32;
                    match end {
                        b',' => self.members.push(next..next),
                        _ => self.close_object(first_member, value),
                    }
                }
                _ => {}
            }
            at += 1;
        }
        let is_sorted = self.open.is_empty();
        self.open.clear();
        self.members.clear();
        self.copy.clear();
        self.members.shrink_to(KEPT_BYTES / size_of::<Range<u32>>());
        self.copy.shrink_to(KEPT_BYTES);
        if is_sorted { Ok(()) } else { Err(SortFailure::TooDeep) }
    }

    /// Rewrites the innermost open object, whose values are in order already.
    fn close_object(&mut self, first_member: usize, value: &mut [u8]) {
        let members = &mut self.members[first_member..];
        let start = members[0].start as usize;
        let text = |member: &Range<u32>| &value[member.start as usize..member.end as usize];
        // Members are sorted by name, and then by value.
        let rank = |member: &Range<u32>| {
            let unquoted = text(member).get(1..).unwrap_or_default();
            unquoted.split_at(closing_quote(unquoted).unwrap_or(0))
        };
        if !members.iter().map(rank).is_sorted() {
            members.sort_unstable_by_key(rank);
            self.copy.clear();
            members.iter().for_each(|member| self.copy.extend(text(member).iter().chain(b",")));
            self.copy.pop();
            value[start..][..self.copy.len()].copy_from_slice(&self.copy);
        }
        self.members.truncate(first_member);
        self.open.pop();
    }
}
