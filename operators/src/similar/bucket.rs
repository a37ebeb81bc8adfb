//! [`Step::Bucket`]. Members come best first, and each of the rest is paired with the leaders alone, so a bucket of n costs n.

use dupmill_common::error::Result;

use super::message::{Message, misdirected, position_of};
use super::reader::{Reader, Sender};
use super::step::Step;

/// A list may hold many documents that are alike, and any of them can exclude a record. So up to this many of them lead a bucket.
const MAX_LEADERS: usize = 8;

#[derive(Default)]
pub(super) struct Buckets {
    /// The ranks of the current bucket's leaders come first. The rest are kept for their memory.
    ranks: [Vec<u8>; MAX_LEADERS],
    leaders: usize,
    has_follower: bool,
}

impl Reader for Buckets {
    fn read(&mut self, address: &[u8], message: Message, sender: &mut Sender) -> Result<()> {
        let (Message::Member(rank), Ok(bucket)) = (message, address.try_into()) else {
            return Err(misdirected());
        };
        if self.leaders == 0 || position_of(rank).is_none() {
            if let Some(leader) = self.ranks.get_mut(self.leaders) {
                rank.clone_into(leader);
                self.leaders += 1;
            }
            return Ok(());
        }
        let shares = |leads| Message::Shares { bucket: u64::from_le_bytes(bucket), leads };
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
        (self.leaders, self.has_follower) = (0, false);
        Ok(())
    }
}
