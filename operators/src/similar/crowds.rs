//! Crowds: the kept documents of buckets that overlap. A document searches a crowd once, however many buckets they share.
//!
//! The bounds here decide which matches are found. So they are constants, and `docs/internals/methods.md` states them.

use dupmill_keys::similarity::{Nearest, Sketch};
use std::collections::BTreeMap;

use dupmill_common::entries::Spill;
use dupmill_common::error::Result;

use super::sketch_lists::{List, Member, SketchLists};

/// The most sketches that one document looks through, beside those of its own batch.
const MAX_SEARCHED: usize = 16_384;
/// The most members whose shingles one document is compared with.
pub(super) const MAX_CANDIDATES: usize = 64;
/// After this many comparisons, a document gives up if none came near.
pub(super) const FIRST_CANDIDATES: usize = 8;
/// A crowd is remembered at least until this many others have been used.
const RECENT_CROWDS: usize = 4096;

/// A crowd is known by the place of the document that started it.
pub(super) struct Crowds<'a> {
    lists: SketchLists<'a>,
    /// The list of each crowd that was used lately, and of each that was used in the period before.
    recent: BTreeMap<u64, List>,
    earlier: BTreeMap<u64, List>,
}

/// One document's search for the members that are most likely to match it.
pub(super) struct Search {
    /// Least first.
    pub crowds: Vec<u64>,
    pub nearest: Nearest,
}

impl Search {
    pub fn new(crowds: Vec<u64>, sketch: Sketch, threshold: f64) -> Self {
        Self { crowds, nearest: Nearest::new(sketch, threshold, MAX_CANDIDATES) }
    }
}

impl<'a> Crowds<'a> {
    pub fn new(spill: &'a Spill) -> Self {
        let (recent, earlier) = Default::default();
        Self { lists: SketchLists::new(spill), recent, earlier }
    }

    /// Notes that `crowd` has been used, and adds any new `members`, which come oldest first.
    pub fn update(&mut self, crowd: u64, mut members: Vec<Member>) -> Result<()> {
        let mut list = self.list_of(crowd);
        if !members.is_empty() {
            members.reverse();
            list = self.lists.extend(list, members)?;
        }
        if list.members > 0 {
            self.recent.insert(crowd, list);
        }
        if self.recent.len() == RECENT_CROWDS {
            self.earlier = std::mem::take(&mut self.recent);
        }
        Ok(())
    }

    /// Makes all `searches`, and reads each crowd once for them all. `see` is shown each block that is read.
    pub fn search(&self, searches: &mut [Search], mut see: impl FnMut(&[Member])) -> Result<()> {
        // For each crowd: the searches that go through it, and how far each goes.
        let mut visits = BTreeMap::<u64, Vec<(usize, usize)>>::new();
        for (index, search) in searches.iter().enumerate() {
            let mut left = MAX_SEARCHED;
            // Documents join the oldest crowd that they meet. So that one is the largest, and gets what the others leave.
            for (older_crowds, &crowd) in search.crowds.iter().enumerate().rev() {
                let limit = self.list_of(crowd).members.min(left / (older_crowds + 1));
                left -= limit;
                visits.entry(crowd).or_default().push((index, limit));
            }
        }
        for (&crowd, visits) in visits.iter().rev() {
            let limit = visits.iter().map(|&(_, limit)| limit).max().unwrap_or(0);
            self.lists.read(self.list_of(crowd), limit, |members, newer_members| {
                see(members);
                for &(index, limit) in visits {
                    let count = members.len().min(limit.saturating_sub(newer_members));
                    searches[index].nearest.search(&members[..count]);
                }
            })?;
        }
        Ok(())
    }

    fn list_of(&self, crowd: u64) -> List {
        self.recent.get(&crowd).or_else(|| self.earlier.get(&crowd)).copied().unwrap_or_default()
    }
}
