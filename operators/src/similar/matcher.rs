//! Compares a shelved document with kept ones, for [`Step::Decide`](super::step::Step::Decide). Each thread has a matcher.

use dupmill_common::entries::Shelf;
use dupmill_common::error::Result;
use dupmill_common::threads::Waiter;
use dupmill_dataflow::Workspace;
use dupmill_keys::similarity::Sketch;

use super::comparer::Comparer;
use super::crowds::FIRST_CANDIDATES;
use super::message::{Message, Piece, misdirected};
use super::step::SimilarOp;

/// A document that is dropped, the kept one that it is like, and how similar they are.
pub(super) struct Match {
    pub address: Vec<u8>,
    pub keeper: Vec<u8>,
    pub similarity: f64,
}

pub(super) struct Matcher<'a> {
    pub comparer: Comparer<'a>,
    threshold: f64,
    shelf: &'a Shelf<'a>,
    buffer: Vec<u8>,
    /// The address of the document that the comparer holds.
    address: Vec<u8>,
}

impl<'a> Matcher<'a> {
    pub fn new(op: &'a SimilarOp, workspace: &'a Workspace, shelf: &'a Shelf<'a>) -> Self {
        let (comparer, threshold) = (Comparer::new(op, workspace), op.similar.threshold());
        Self { comparer, threshold, shelf, buffer: Vec::new(), address: Vec::new() }
    }

    /// The sketch of the document at `place`.
    pub fn sketch(&mut self, place: u64, waiter: &dyn Waiter) -> Result<Sketch> {
        self.load(place, waiter)?;
        let sketch = self.comparer.document.sketch();
        self.comparer.document.clear();
        Ok(sketch)
    }

    /// Looks for a match of the document at `place`: among the `keepers`, least first, and then among the `candidates`
    /// from its crowds, likeliest first.
    pub fn find_match(
        &mut self,
        place: u64,
        keepers: &[u64],
        candidates: impl Iterator<Item = u64>,
        waiter: &dyn Waiter,
    ) -> Result<Option<Match>> {
        let mut candidates = Vec::from_iter(candidates.filter(|place| !keepers.contains(place)));
        if keepers.is_empty() && candidates.is_empty() {
            return Ok(None);
        }
        let first_candidates = FIRST_CANDIDATES.min(candidates.len());
        let (first, rest) = candidates.split_at_mut(first_candidates);
        first.sort_unstable();
        rest.sort_unstable();

        self.load(place, waiter)?;
        let mut found = None;
        self.compare_with(keepers, &mut found)?;
        // Keys that share one long field have near sketches, however unlike their other fields are.
        if self.compare_with(first, &mut found)? >= self.threshold / 2.0 {
            self.compare_with(rest, &mut found)?;
        }
        self.comparer.document.clear();
        Ok(found)
    }

    /// Has the comparer hold the document at `place`.
    fn load(&mut self, place: u64, waiter: &dyn Waiter) -> Result<()> {
        read_pieces(self.shelf, place, &mut self.buffer, |address, piece| {
            address.clone_into(&mut self.address);
            self.comparer.document.read(Message::Own(piece), waiter)
        })
    }

    /// Compares the document with `keepers`, until a match is `found`. Returns the greatest similarity seen.
    fn compare_with(&mut self, keepers: &[u64], found: &mut Option<Match>) -> Result<f64> {
        let mut greatest = 0.0;
        for &place in keepers {
            if found.is_some() {
                break;
            }
            read_pieces(self.shelf, place, &mut self.buffer, |keeper, piece| {
                *found = self.comparer.consider(&self.address, keeper, piece).map(|similarity| {
                    Match { address: self.address.clone(), keeper: keeper.into(), similarity }
                });
                Ok(())
            })?;
            greatest = self.comparer.document.last_similarity().max(greatest);
        }
        Ok(greatest)
    }
}

/// Gives `take` the address and each piece of the document at `place`.
fn read_pieces(
    shelf: &Shelf,
    place: u64,
    buffer: &mut Vec<u8>,
    mut take: impl FnMut(&[u8], Piece) -> Result<()>,
) -> Result<()> {
    let read = shelf.read(place, buffer, |entry| match Message::decode(entry) {
        Some((address, Message::Own(piece))) => take(address, piece).map(|()| !piece.is_last()),
        _ => Err(misdirected()),
    });
    read.map(drop)
}
