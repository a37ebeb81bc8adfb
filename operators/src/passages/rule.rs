//! Which copies of a passage are cut.

use dupmill_keys::passages::Passage;
use serde::{Deserialize, Serialize};

use super::entry::Place;

/// `--min-count` and `--keep`, as `strip` takes them.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct CutRule {
    pub min_count: u64,
    pub keeps_first: bool,
}

/// What the stage that finds cuts must know of its job.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct CutOp {
    pub passage: Passage,
    pub rule: CutRule,
    pub has_audit: bool,
    /// Whether the report shows the passages that cost most.
    pub gathers_costs: bool,
}

/// What is known of the copies of one passage, or of one stretch.
#[derive(Clone, Copy)]
pub(super) struct Copies {
    /// How many the inputs have, and the first of those.
    pub count: u64,
    pub first: Place,
    /// The first copy in a list.
    pub listed: Place,
}

impl Copies {
    pub const NONE: Self = Self { count: 0, first: Place::NOWHERE, listed: Place::NOWHERE };

    #[inline]
    pub fn add(&mut self, place: Place, is_listed: bool) {
        let first = if is_listed { &mut self.listed } else { &mut self.first };
        *first = place.min(*first);
        self.count += u64::from(!is_listed);
    }

    #[inline]
    pub fn absorb(&mut self, other: Self) {
        self.count += other.count;
        (self.first, self.listed) = (self.first.min(other.first), self.listed.min(other.listed));
    }

    /// The copies of the passage that starts this many `units` into this stretch.
    #[inline]
    pub fn moved(self, units: u32) -> Self {
        Self { first: self.first.moved(units), listed: self.listed.moved(units), ..self }
    }

    #[inline]
    pub fn is_listed(&self) -> bool {
        self.listed.record != Place::NOWHERE.record
    }
}

impl CutRule {
    /// How many of the `copies` are cut: none, all, or all but the first.
    #[inline]
    pub(super) fn cut_count(self, copies: &Copies) -> u64 {
        match copies.count {
            count if copies.is_listed() => count,
            count if count >= self.min_count => count - u64::from(self.keeps_first),
            _ => 0,
        }
    }
}
