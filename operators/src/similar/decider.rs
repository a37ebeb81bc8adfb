//! Decides on one shelved document after another, best first.
//!
//! Each is compared with the first and the latest kept member of each of its buckets, and then with the likeliest
//! members of their [crowds](super::crowds). No table of buckets is held. Instead the members of a bucket form a chain,
//! and each hands those two on to the next, through a queue.

use dupmill_common::entries::Shelf;
use dupmill_common::error::Result;
use dupmill_dataflow::Workspace;

use super::compare::Comparer;
use super::crowds::{Crowds, FIRST_CANDIDATES};
use super::message::{Message, Piece, misdirected};
use super::pairs::Pairs;
use super::queue::Queue;
use super::reader::Sender;
use super::step::SimilarOp;

/// The place after the last member of a bucket.
pub(super) const NOWHERE: u64 = u64::MAX;

/// A kept document.
#[derive(Clone, Copy, PartialEq)]
struct Kept {
    place: u64,
    crowd: u64,
}

/// The first and the latest kept member of a bucket.
struct Ends {
    bucket: u64,
    first: Kept,
    latest: Kept,
}

pub(super) struct Decider<'a, 's> {
    comparer: Comparer<'a>,
    threshold: f64,
    shelf: &'a mut Shelf<'s>,
    /// A member's place, and the [`Ends`] before it in a bucket of its own.
    queue: Queue<'a, 6>,
    crowds: Crowds<'a>,
    /// The address of the document that the comparer holds.
    address: Vec<u8>,
}

impl<'a, 's> Decider<'a, 's> {
    pub fn new(
        op: &SimilarOp,
        workspace: &'a Workspace,
        comparer: Comparer<'a>,
        shelf: &'a mut Shelf<'s>,
    ) -> Self {
        Self {
            comparer,
            threshold: op.similar.threshold(),
            shelf,
            queue: Queue::new(&workspace.spill, workspace.layout().share_bytes / 2),
            crowds: Crowds::new(workspace),
            address: Vec::new(),
        }
    }

    /// Decides on the document at `place`, and takes its `links`: each a bucket, and the next member there.
    pub fn decide(
        &mut self,
        place: u64,
        links: &mut Vec<(u64, u64)>,
        sender: &mut Sender,
    ) -> Result<()> {
        let mut buckets = Vec::new();
        while let Some([_, bucket, first, first_crowd, latest, latest_crowd]) =
            self.queue.pop_if(|item| item[0] == place)?
        {
            let first = Kept { place: first, crowd: first_crowd };
            buckets.push(Ends {
                bucket,
                first,
                latest: Kept { place: latest, crowd: latest_crowd },
            });
        }
        links.retain(|&(_, next)| next != NOWHERE);
        let own = match buckets.is_empty() {
            // It is the first in each of its buckets, so it is found without a sketch.
            true => Some(Kept { place, crowd: place }),
            false => self.keep_or_drop(place, &buckets, !links.is_empty(), sender)?,
        };
        for (bucket, next) in links.drain(..) {
            let ends = buckets.binary_search_by_key(&bucket, |ends| ends.bucket);
            let (first, latest) = match (ends.map(|at| &buckets[at]), own) {
                (Ok(ends), _) => (ends.first, own.unwrap_or(ends.latest)),
                (Err(_), Some(own)) => (own, own),
                (Err(_), None) => continue,
            };
            self.queue.push([
                next,
                bucket,
                first.place,
                first.crowd,
                latest.place,
                latest.crowd,
            ])?;
        }
        Ok(())
    }

    /// The matches for the report.
    pub fn into_pairs(self) -> Pairs {
        self.comparer.pairs
    }

    /// Looks for a match of the document at `place`, whose `buckets` have kept members. Returns it if it is kept.
    fn keep_or_drop(
        &mut self,
        place: u64,
        buckets: &[Ends],
        has_successors: bool,
        sender: &mut Sender,
    ) -> Result<Option<Kept>> {
        let ends = || buckets.iter().flat_map(|ends| [ends.first, ends.latest]);
        let (keepers, crowds) =
            (rising(ends().map(|it| it.place)), rising(ends().map(|it| it.crowd)));
        self.load(place, sender)?;
        self.compare_with(&keepers, sender)?;
        let may_hide_members = buckets.iter().any(|ends| ends.first != ends.latest);
        if !self.comparer.is_dropped && (may_hide_members || has_successors) {
            let sketch = self.comparer.document.sketch();
            if may_hide_members {
                let mut found = self.crowds.candidates(&crowds, sketch, self.threshold)?;
                found.retain(|place| !keepers.contains(place));
                self.compare_with_candidates(&mut found, sender)?;
            }
            if !self.comparer.is_dropped && has_successors {
                self.crowds.join(crowds[0], (sketch, place))?;
            }
        }
        self.comparer.document.clear();
        let is_dropped = std::mem::take(&mut self.comparer.is_dropped);
        Ok((!is_dropped).then_some(Kept { place, crowd: crowds[0] }))
    }

    /// Has the comparer hold the document at `place`.
    fn load(&mut self, place: u64, sender: &mut Sender) -> Result<()> {
        let document = &mut self.comparer.document;
        read_pieces(self.shelf, place, |address, piece| {
            if document.is_large(piece.set_size) {
                // Its shingles may need the whole pool.
                self.crowds.lists.release_memory();
            }
            address.clone_into(&mut self.address);
            document.read(Message::Own(piece), sender.slot)
        })
    }

    /// Compares the document with the `candidates` from its crowds, which come likeliest first.
    fn compare_with_candidates(
        &mut self,
        candidates: &mut [u64],
        sender: &mut Sender,
    ) -> Result<()> {
        let (first, rest) = candidates.split_at_mut(FIRST_CANDIDATES.min(candidates.len()));
        first.sort_unstable();
        rest.sort_unstable();
        // Keys that share one long field have near sketches, however unlike their other fields are.
        if self.compare_with(first, sender)? >= self.threshold / 2.0 && !self.comparer.is_dropped {
            self.compare_with(rest, sender)?;
        }
        Ok(())
    }

    /// Drops the document in favour of the first of `keepers` that is like it, if there is one. Returns the greatest similarity seen.
    fn compare_with(&mut self, keepers: &[u64], sender: &mut Sender) -> Result<f64> {
        let mut greatest = 0.0;
        for &place in keepers {
            read_pieces(self.shelf, place, |keeper, piece| {
                self.comparer.consider(&self.address, keeper, piece, sender)
            })?;
            greatest = self.comparer.document.last_similarity().max(greatest);
            if self.comparer.is_dropped {
                break;
            }
        }
        Ok(greatest)
    }
}

/// Gives `take` the address and each piece of the document at `place`.
fn read_pieces(
    shelf: &mut Shelf,
    place: u64,
    mut take: impl FnMut(&[u8], Piece) -> Result<()>,
) -> Result<()> {
    let read = shelf.read(place, |entry| match Message::decode(entry) {
        Some((address, Message::Own(piece))) => take(address, piece).map(|()| !piece.is_last()),
        _ => Err(misdirected()),
    });
    read.map(drop)
}

/// The distinct `numbers`, least first.
fn rising(numbers: impl Iterator<Item = u64>) -> Vec<u64> {
    let mut numbers = Vec::from_iter(numbers);
    numbers.sort_unstable();
    numbers.dedup();
    numbers
}
