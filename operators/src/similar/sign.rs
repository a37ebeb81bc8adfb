//! [`Step::Sign`]: works out the MinHash signature of each counted key, and sends the first messages.

use dupmill_common::entries::{EXCLUDED, Entry, KeyHasher, OCCURRENCE};
use dupmill_common::error::Result;
use dupmill_dataflow::{PartitionSummary, Store};
use dupmill_keys::similarity::{Bands, Signature};

use super::message::{Message, Record, fixed_hasher, rank_listed, rank_record};
use super::reader::Sender;
use super::step::{SimilarOp, Step};
use crate::select::Reducer;

/// Signs the keys of a `partition`, as it is counted.
pub(super) fn sign_partition(
    op: &SimilarOp,
    bands: Bands,
    store: &Store,
    partition: usize,
    sender: &mut Sender,
) -> Result<PartitionSummary> {
    let mut signer = Signer { op, bands, hasher: fixed_hasher(), rank: Vec::new() };
    Reducer::drain(op.selection, store, partition, sender.slot, |entry| signer.take(entry, sender))
}

struct Signer<'a> {
    op: &'a SimilarOp,
    bands: Bands,
    hasher: KeyHasher,
    /// The rank of the last key.
    rank: Vec<u8>,
}

impl Signer<'_> {
    /// Takes a key, or an occurrence of the last key.
    fn take(&mut self, entry: &Entry<'_>, sender: &mut Sender) -> Result<()> {
        let Entry { key, count, position, flags, priority, record: carried } = *entry;
        let record = Record { position, carried, key: &[] };
        if flags & OCCURRENCE != 0 {
            return sender.send(
                Step::Assign,
                &self.rank,
                Message::Further { record, similarity: None },
            );
        }
        match flags & EXCLUDED {
            0 => rank_record(priority, position, &mut self.rank),
            _ => rank_listed(self.hasher.digest(key), &mut self.rank),
        }
        if count > 0 {
            let key = if self.op.selection.keys { key } else { &[] };
            sender.send(
                Step::Assign,
                &self.rank,
                Message::Head { record: Record { key, ..record }, count },
            )?;
        }
        self.sign(key, sender)
    }

    fn sign(&self, key: &[u8], sender: &mut Sender) -> Result<()> {
        let (mut signature, mut shingles) = (Signature::default(), 0);
        // A key that starts with the terminator stands in for a record that has none.
        if key.first() != Some(&self.op.terminator) {
            self.op.similar.shingle.hash_all(key, &self.op.key, |hashes| {
                signature.add(hashes);
                shingles += hashes.len() as u64;
            });
        }
        if shingles == 0 {
            return Ok(());
        }
        // Keys with the same shingles agree on every band, so one band finds them all.
        let bands = if self.op.similar.needs_same_shingles(shingles) { 1 } else { usize::MAX };
        for bucket in self.bands.buckets(&signature).take(bands) {
            sender.send(Step::Bucket, &bucket.to_le_bytes(), Message::Member(&self.rank))?;
        }
        sender.send(Step::Offer, &self.rank, Message::Text { key, shingles })
    }
}
