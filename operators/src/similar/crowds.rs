//! Crowds: the kept documents of buckets that overlap. A document searches a crowd once, however many buckets they share.
//!
//! The bounds here decide which matches are found. So they are constants, and `docs/similar.md` states them.

use std::collections::BTreeMap;

use dupmill_common::error::Result;
use dupmill_dataflow::Workspace;
use dupmill_keys::similarity::{Nearest, Sketch};

use super::sketch_lists::{Member, SketchLists};

/// The most sketches that one document looks through.
const MAX_SEARCHED: usize = 16_384;
/// The most members whose shingles one document is compared with.
const MAX_CANDIDATES: usize = 64;
/// After so many comparisons, a document gives up if none came near.
pub(super) const FIRST_CANDIDATES: usize = 8;
/// A crowd is remembered at least until so many others have been used.
const RECENT_CROWDS: usize = 4096;

/// A crowd is known by the place of the document that started it.
pub(super) struct Crowds<'a> {
    pub lists: SketchLists<'a>,
    /// The list of each crowd that was used lately, and of each that was used in the period before.
    recent: BTreeMap<u64, u64>,
    earlier: BTreeMap<u64, u64>,
}

impl<'a> Crowds<'a> {
    pub fn new(workspace: &'a Workspace) -> Self {
        let (recent, earlier) = Default::default();
        Self { lists: SketchLists::new(workspace), recent, earlier }
    }

    pub fn join(&mut self, crowd: u64, member: Member) -> Result<()> {
        let list = self.lists.push(self.list_of(crowd), member)?;
        self.note(crowd, list);
        Ok(())
    }

    /// The places of the members of `crowds` that are most likely to match the document with this `sketch`, likeliest first.
    pub fn candidates(
        &mut self,
        crowds: &[u64],
        sketch: Sketch,
        threshold: f64,
    ) -> Result<Vec<u64>> {
        let (mut nearest, mut left) =
            (Nearest::new(sketch, threshold, MAX_CANDIDATES), MAX_SEARCHED);
        // Documents join the oldest crowd that they meet. So that one is the largest, and gets what the others leave.
        for (older_crowds, &crowd) in crowds.iter().enumerate().rev() {
            if let Some(list) = self.list_of(crowd) {
                let limit = left / (older_crowds + 1);
                left -= self.lists.read(list, limit, |members| nearest.search(members))?;
                self.note(crowd, list);
            }
        }
        Ok(nearest.names().collect())
    }

    fn list_of(&self, crowd: u64) -> Option<u64> {
        self.recent.get(&crowd).or_else(|| self.earlier.get(&crowd)).copied()
    }

    fn note(&mut self, crowd: u64, list: u64) {
        self.recent.insert(crowd, list);
        if self.recent.len() == RECENT_CROWDS {
            self.earlier = std::mem::take(&mut self.recent);
        }
    }
}
