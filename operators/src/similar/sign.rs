//! [`Step::Sign`]: works out the buckets of each counted key, and sends the first messages.

use dupmill_common::entries::{EXCLUDED, Entry, INTERSECTED, KeyHasher, OCCURRENCE, SEEN};
use dupmill_common::error::Result;
use dupmill_dataflow::{PartitionSummary, Store};
use dupmill_keys::similarity::Bands;

use super::message::{
    Message, Record, Source, fixed_hasher, rank_listed, rank_record, rank_stored,
};
use super::reader::Sender;
use super::step::{SimilarOp, Step};
use super::stored::StoredDocuments;
use crate::select::Reducer;

/// Signs the keys of a `partition`, as it is counted.
pub(super) fn sign_partition(
    op: &SimilarOp,
    bands: Bands,
    stored: Option<&mut dyn StoredDocuments>,
    (store, partition): (&Store, usize),
    sender: &mut Sender,
) -> Result<PartitionSummary> {
    let (sends_keys, slot) = (op.selection.keys || stored.is_some(), sender.slot);
    let mut signer = Signer { op, bands, sends_keys, hasher: fixed_hasher(), rank: Vec::new() };
    let mut take = |entry: &Entry<'_>| signer.take(entry, store, sender);
    match stored {
        Some(stored) => {
            Reducer::drain_unseen(op.selection, store, partition, slot, stored, &mut take)
        }
        None => Reducer::drain(op.selection, store, partition, slot, take),
    }
}

struct Signer<'a> {
    op: &'a SimilarOp,
    bands: Bands,
    /// Whether the last step needs the keys.
    sends_keys: bool,
    hasher: KeyHasher,
    /// The rank of the last key.
    rank: Vec<u8>,
}

impl Signer<'_> {
    /// Takes a key of `store`, or an occurrence of the last key.
    fn take(&mut self, entry: &Entry<'_>, store: &Store, sender: &mut Sender) -> Result<()> {
        let Entry { key, count, position, flags, priority, record: carried } = *entry;
        let record = Record { position, carried, key: &[] };
        if flags & OCCURRENCE != 0 {
            return sender.send(
                Step::Assign,
                &self.rank,
                Message::Further { record, similarity: None },
            );
        }
        // Records may be like the key of an `--intersect` list, whatever becomes of those that equal it.
        let is_listed = flags & (INTERSECTED | EXCLUDED) == INTERSECTED;
        if is_listed {
            rank_listed(self.hasher.digest(key), Source::IntersectList, &mut self.rank);
            self.sign(key, sender)?;
        }
        if flags & EXCLUDED != 0 {
            rank_listed(self.hasher.digest(key), Source::ExcludeList, &mut self.rank);
            self.sign(key, sender)?;
        } else if flags & SEEN != 0 {
            self.rank = rank_stored(store.order().rank(entry, 0)).into();
        } else if count > 0 {
            rank_record(priority, position, &mut self.rank);
            self.sign(key, sender)?;
            for step in [Step::Offer, Step::Assign].into_iter().filter(|_| is_listed) {
                sender.send(step, &self.rank, Message::Listed)?;
            }
        }
        if count == 0 {
            return Ok(());
        }
        let is_needed = self.sends_keys && flags & (EXCLUDED | SEEN) == 0;
        let record = Record { key: if is_needed { key } else { &[] }, ..record };
        sender.send(Step::Assign, &self.rank, Message::Head { record, count })
    }

    /// Puts the document with the current rank in its buckets.
    fn sign(&self, key: &[u8], sender: &mut Sender) -> Result<()> {
        // A key that starts with the terminator stands in for a record that has none.
        if key.first() == Some(&self.op.terminator) {
            return Ok(());
        }
        let join = |bucket: u64| {
            sender.send(Step::Bucket, &bucket.to_le_bytes(), Message::Member(&self.rank))
        };
        match self.op.similar.each_bucket((key, &self.op.key), self.bands, join)? {
            0 => Ok(()),
            shingles => sender.send(Step::Offer, &self.rank, Message::Text { key, shingles }),
        }
    }
}
