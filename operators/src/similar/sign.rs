//! Makes a document of each counted key, and puts it in its buckets.

use dupmill_common::entries::{EXCLUDED, Entry, KeyHasher, OCCURRENCE};
use dupmill_common::error::Result;
use dupmill_common::threads::WriteSlot;
use dupmill_keys::similarity::{Bands, Signature};

use super::mail::Sender;
use super::message::{Message, Record, fixed_hasher, rank_listed, rank_record};
use super::{Mail, Step};
use crate::print::TakesSelected;

/// Works out the MinHash signature of each key that one thread has counted, and sends the first messages.
pub struct Signer<'a> {
    mail: &'a Mail<'a>,
    sender: Sender<'a>,
    bands: Bands,
    hasher: KeyHasher,
    /// That of the last key.
    rank: Vec<u8>,
}

impl<'a> Signer<'a> {
    pub fn new(mail: &'a Mail<'a>) -> Self {
        let (sender, bands) =
            (mail.sender(Step::AFTER_COUNTING), Bands::for_threshold(mail.similar.threshold()));
        Self { mail, sender, bands, hasher: fixed_hasher(), rank: Vec::new() }
    }

    fn sign(&mut self, key: &[u8]) -> Result<()> {
        let rules = &self.mail.job.rules;
        let (mut signature, mut shingles) = (Signature::default(), 0);
        // Such a key stands in for a record that has none.
        if key.first() != Some(&rules.terminator) {
            self.mail.similar.shingle.hash_all(key, &rules.key, |hashes| {
                signature.add(hashes);
                shingles += hashes.len() as u64;
            });
        }
        if shingles == 0 {
            return Ok(());
        }
        for bucket in self.bands.buckets(&signature) {
            self.sender.send(Step::Bucket, &bucket.to_le_bytes(), Message::Member(&self.rank))?;
        }
        self.sender.send(Step::Offer, &self.rank, Message::Text { key, shingles })
    }
}

impl TakesSelected for Signer<'_> {
    /// Takes a key, or an occurrence of the last one.
    fn push(&mut self, entry: &Entry<'_>, _: &WriteSlot) -> Result<()> {
        let Entry { key, count, position, flags, priority, record: carried } = *entry;
        let record = Record { position, carried, key: &[] };
        if flags & OCCURRENCE != 0 {
            let further = Message::Further { record, similarity: None };
            return self.sender.send(Step::Assign, &self.rank, further);
        }
        match flags & EXCLUDED {
            0 => rank_record(priority, position, &mut self.rank),
            _ => rank_listed(self.hasher.digest(key), &mut self.rank),
        }
        if count > 0 {
            let key = if self.mail.settings.carries_records { key } else { &[] };
            let head = Message::Head { record: Record { key, ..record }, count };
            self.sender.send(Step::Assign, &self.rank, head)?;
        }
        self.sign(key)
    }

    fn end_partition(&mut self, slot: WriteSlot) -> Result<()> {
        slot.end()
    }

    fn finish(self) -> Result<()> {
        self.sender.finish().map(drop)
    }
}
