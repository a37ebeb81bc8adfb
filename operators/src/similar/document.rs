//! The one document that a thread holds, and its comparison with others, which only pass by.

use std::sync::MutexGuard;

use dupmill_common::error::Result;
use dupmill_common::memory::Reservation;
use dupmill_common::threads::lock;
use dupmill_keys::similarity::Overlap;

use super::Mail;
use super::mail::misdirected;
use super::message::{Message, Piece};
use super::pairs::EXCERPT_BYTES;

/// A piece and an excerpt fit one block of a run.
const PIECE_HASHES: usize = 384;

type Hash = [u8; 8];

/// A document's shingles, and the buckets that it shares.
pub(super) struct Document<'a> {
    mail: &'a Mail<'a>,
    pub buckets: Vec<Hash>,
    /// Rising, each once.
    hashes: Vec<Hash>,
    /// The start of its text, if the report is to show any.
    pub excerpt: Vec<u8>,
    /// The memory of a large set.
    room: Option<(Reservation, MutexGuard<'a, ()>)>,
    /// The comparison with the other document whose pieces are passing by.
    overlap: Overlap,
}

impl<'a> Document<'a> {
    pub fn new(mail: &'a Mail<'a>) -> Self {
        let (buckets, hashes, excerpt, room) = Default::default();
        Self {
            mail,
            buckets,
            hashes,
            excerpt,
            room,
            overlap: Overlap::new(mail.job.rules.key.version),
        }
    }

    /// Forgets it.
    pub fn clear(&mut self) {
        self.buckets.clear();
        self.hashes.clear();
        self.excerpt.clear();
        if self.room.is_some() {
            self.hashes = Vec::new();
            self.room = None;
        }
    }

    /// Works out the set of `key`, which has so many `shingles` with its repeats.
    pub fn read_text(&mut self, key: &[u8], shingles: u64) -> Result<()> {
        self.make_room(shingles)?;
        let (spec, hashes) = (&self.mail.job.rules.key, &mut self.hashes);
        let take = |some: &[u64]| hashes.extend(some.iter().map(|hash| hash.to_le_bytes()));
        self.mail.similar.shingle.hash_all(key, spec, take);
        hashes.sort_unstable_by_key(|hash| u64::from_le_bytes(*hash));
        hashes.dedup();
        if self.mail.job.html_report {
            let excerpt = &mut self.excerpt;
            // One byte too many shows that it is cut.
            spec.write_readable(key, |text| {
                excerpt.extend(text.iter().take(EXCERPT_BYTES + 1 - excerpt.len()))
            });
        }
        Ok(())
    }

    /// Takes one of its [`Self::messages`].
    pub fn read(&mut self, message: Message) -> Result<()> {
        match message {
            Message::Buckets(buckets) => self.buckets.extend(buckets),
            Message::Own(piece) if piece.start == self.hashes.len() as u64 => {
                if piece.start == 0 {
                    self.make_room(piece.set_size)?;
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
            self.overlap = Overlap::new(self.mail.job.rules.key.version);
        }
        self.overlap.add(&self.hashes, piece.hashes);
        Some(self.overlap.similarity())
            .filter(|&similarity| piece.is_last() && similarity >= self.mail.similar.threshold())
    }

    fn make_room(&mut self, hashes: u64) -> Result<()> {
        let (context, bytes) = (self.mail.context, hashes as usize * size_of::<Hash>());
        if bytes > context.layout().share_bytes {
            let slot = lock(&self.mail.large_set);
            let need = "the shingles of one record, which take";
            self.room = Some((context.workspace.budget.reserve(bytes, need)?, slot));
        }
        self.hashes.reserve_exact(hashes as usize);
        Ok(())
    }
}
