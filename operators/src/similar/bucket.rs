//! [`Step::Bucket`]. Members come best first, and each of the rest is paired with the leaders alone, so a bucket of n costs n.

use dupmill_common::error::Result;

use super::message::{Message, Source, misdirected};
use super::reader::{Reader, Sender};
use super::step::{SimilarOp, Step};
use super::stored::StoredDocuments;

/// A list may hold many documents that are alike, and any of them can match a record. So up to this many of each kind of list lead a bucket.
const MAX_LEADERS: usize = 8;

pub(super) struct Buckets<'a> {
    op: &'a SimilarOp,
    stored: Option<&'a mut dyn StoredDocuments>,
    /// The ranks of the current bucket's leaders come first. The rest are kept for their memory.
    ranks: [Vec<u8>; 2 * MAX_LEADERS],
    leaders: usize,
    has_record: bool,
    has_follower: bool,
    /// The bucket's members in the seen store.
    stored_members: Vec<[u8; 8]>,
}

impl<'a> Buckets<'a> {
    pub fn new(op: &'a SimilarOp, stored: Option<&'a mut dyn StoredDocuments>) -> Self {
        let (ranks, leaders, has_record, has_follower, stored_members) = Default::default();
        Self { op, stored, ranks, leaders, has_record, has_follower, stored_members }
    }

    fn add_leader(&mut self, rank: &[u8]) {
        rank.clone_into(&mut self.ranks[self.leaders]);
        self.leaders += 1;
    }
}

impl Reader for Buckets<'_> {
    fn read(&mut self, address: &[u8], message: Message, sender: &mut Sender) -> Result<()> {
        let (Message::Member(rank), Ok(bucket)) =
            (message, address.try_into().map(u64::from_le_bytes))
        else {
            return Err(misdirected());
        };
        let source = Source::of(rank);
        if source.position().is_none() {
            let of_list = self.ranks[..self.leaders].iter().filter(|it| Source::of(it) == source);
            if of_list.count() < MAX_LEADERS && self.leaders < self.ranks.len() {
                self.add_leader(rank);
            }
            return Ok(());
        }
        if let Some(stored) = &mut self.stored {
            if !std::mem::replace(&mut self.has_record, true) {
                stored.find_members(bucket, &mut self.stored_members)?;
            }
            if !self.stored_members.is_empty() {
                sender.send(Step::Offer, rank, Message::Stored(&self.stored_members))?;
            }
        }
        if self.leaders == 0 {
            if !self.op.compares_only_lists {
                self.add_leader(rank);
            }
            return Ok(());
        }
        let shares = |leads| Message::Shares { bucket, leads };
        for leader in &self.ranks[..self.leaders] {
            if !self.has_follower {
                sender.send(Step::Offer, leader, shares(true))?;
            }
            sender.send(Step::Offer, leader, Message::Follower(rank))?;
        }
        self.has_follower = true;
        sender.send(Step::Offer, rank, shares(false))
    }

    fn close(&mut self, _: &[u8], _: &mut Sender) -> Result<()> {
        (self.leaders, self.has_record, self.has_follower) = (0, false, false);
        Ok(())
    }
}
