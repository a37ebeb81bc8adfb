//! The one document that a thread holds, and its comparison with others, which only pass by.

use dupmill_common::error::Result;
use dupmill_common::memory::Reservation;
use dupmill_common::threads::Waiter;
use dupmill_dataflow::Workspace;
use dupmill_keys::similarity::{Overlap, Sketch};

use super::message::{Message, Piece, misdirected};
use super::pairs::EXCERPT_BYTES;
use super::step::SimilarOp;

/// A piece and an excerpt fit one block of a run.
const PIECE_HASHES: usize = 384;

type Hash = [u8; 8];

/// A document's shingles, and the buckets that it shares.
pub(super) struct Document<'a> {
    op: &'a SimilarOp,
    workspace: &'a Workspace,
    pub buckets: Vec<Hash>,
    /// Rising, each once.
    hashes: Vec<Hash>,
    /// The start of its text, if the report is to show any.
    pub excerpt: Vec<u8>,
    /// The memory of a large set.
    room: Option<Reservation>,
    /// The comparison with the other document whose pieces are passing by.
    overlap: Overlap,
}

impl<'a> Document<'a> {
    pub fn new(op: &'a SimilarOp, workspace: &'a Workspace) -> Self {
        let (buckets, hashes, excerpt, room) = Default::default();
        Self {
            op,
            workspace,
            buckets,
            hashes,
            excerpt,
            room,
            overlap: Overlap::new(op.key.version),
        }
    }

    /// Forgets the document.
    pub fn clear(&mut self) {
        self.buckets.clear();
        self.hashes.clear();
        self.excerpt.clear();
        if self.room.is_some() {
            self.hashes = Vec::new();
            self.room = None;
        }
    }

    /// Works out the set of `key`, which has this many `shingles` with its repeats.
    pub fn read_text(&mut self, key: &[u8], shingles: u64, waiter: &dyn Waiter) -> Result<()> {
        self.make_room(shingles, waiter)?;
        let (spec, hashes) = (&self.op.key, &mut self.hashes);
        let take = |some: &[u64]| hashes.extend(some.iter().map(|hash| hash.to_le_bytes()));
        self.op.similar.shingle.hash_all(key, spec, take);
        hashes.sort_unstable_by_key(|hash| u64::from_le_bytes(*hash));
        hashes.dedup();
        if self.op.gathers_pairs() {
            let excerpt = &mut self.excerpt;
            // One byte too many shows that it is cut.
            spec.write_readable(key, &mut |text| {
                excerpt.extend(text.iter().take(EXCERPT_BYTES + 1 - excerpt.len()))
            });
        }
        Ok(())
    }

    /// The same for a key whose shingles have not been counted.
    pub fn read_uncounted_text(&mut self, key: &[u8], waiter: &dyn Waiter) -> Result<()> {
        // A key has hardly more shingles than bytes.
        let mut shingles = key.len() as u64;
        if self.is_large(shingles) {
            shingles = 0;
            self.op
                .similar
                .shingle
                .hash_all(key, &self.op.key, |some| shingles += some.len() as u64);
        }
        self.read_text(key, shingles, waiter)
    }

    /// Takes one of its [`Self::messages`].
    pub fn read(&mut self, message: Message, waiter: &dyn Waiter) -> Result<()> {
        match message {
            Message::Buckets(buckets) => self.buckets.extend(buckets),
            Message::Own(piece) if piece.start == self.hashes.len() as u64 => {
                if piece.start == 0 {
                    self.make_room(piece.set_size, waiter)?;
                }
                self.hashes.extend(piece.hashes);
                self.excerpt.extend(piece.excerpt);
            }
            _ => return Err(misdirected()),
        }
        Ok(())
    }

    /// Whether it has any shingles yet.
    pub fn is_empty(&self) -> bool {
        self.hashes.is_empty()
    }

    /// Whether a set of this many `hashes` takes its memory from the pool.
    fn is_large(&self, hashes: u64) -> bool {
        hashes > (self.workspace.layout().share_bytes / size_of::<Hash>()) as u64
    }

    pub fn sketch(&self) -> Sketch {
        Sketch::of(&self.hashes)
    }

    /// Its set, in order.
    pub fn pieces(&self) -> impl Iterator<Item = Piece<'_>> {
        self.hashes.chunks(PIECE_HASHES).enumerate().map(|(index, hashes)| Piece {
            set_size: self.hashes.len() as u64,
            start: (index * PIECE_HASHES) as u64,
            hashes,
            excerpt: if index == 0 { &self.excerpt } else { &[] },
        })
    }

    /// All that a later step needs in order to hold it again.
    pub fn messages(&self) -> impl Iterator<Item = Message<'_>> {
        [Message::Buckets(&self.buckets)].into_iter().chain(self.pieces().map(Message::Own))
    }

    /// Takes the next `piece` of another document. After the last it gives their similarity, if that is high enough.
    pub fn compare(&mut self, piece: Piece) -> Option<f64> {
        if piece.start == 0 {
            self.overlap = Overlap::new(self.op.key.version);
        }
        self.overlap.add(&self.hashes, piece.hashes);
        Some(self.overlap.similarity())
            .filter(|&similarity| piece.is_last() && similarity >= self.op.similar.threshold())
    }

    /// Its similarity to the last document that has passed by.
    pub fn last_similarity(&self) -> f64 {
        self.overlap.similarity()
    }

    fn make_room(&mut self, hashes: u64, waiter: &dyn Waiter) -> Result<()> {
        let bytes = (hashes as usize).saturating_mul(size_of::<Hash>());
        if self.is_large(hashes) {
            // The pool has room for one such set, and only one thread at a time has the write slot.
            waiter.wait_for_slot()?;
            self.room = Some(
                self.workspace.budget.reserve(bytes, "the shingles of one record, which take")?,
            );
        }
        self.hashes.reserve_exact(hashes as usize);
        Ok(())
    }
}
