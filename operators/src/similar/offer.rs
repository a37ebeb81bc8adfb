//! [`Step::Offer`]. A document that shares no bucket is kept, and its text is not looked at again.

use dupmill_common::entries::KeyStats;
use dupmill_common::error::Result;
use dupmill_common::threads::WriteSlot;

use super::document::Document;
use super::mail::{Reader, Sender, misdirected};
use super::message::Message;
use super::{Mail, Step};

pub(super) struct Offers<'a> {
    sender: Sender<'a>,
    document: Document<'a>,
    /// Whether a better document is in any of its buckets. If not, it is sure to be kept.
    follows: bool,
    /// The last document that it was offered to, which may be in several of its buckets.
    follower: Vec<u8>,
}

impl<'a> Offers<'a> {
    pub fn new(mail: &'a Mail) -> Self {
        let sender = mail.sender(Step::Offer.addressees());
        Self { sender, document: Document::new(mail), follows: false, follower: Vec::new() }
    }
}

impl Reader for Offers<'_> {
    fn read(&mut self, address: &[u8], message: Message, _: &WriteSlot) -> Result<()> {
        let Self { sender, document, follows, .. } = self;
        match message {
            Message::Shares { bucket, leads } => {
                document.buckets.push(bucket.to_le_bytes());
                *follows |= !leads;
            }
            Message::Text { .. } if document.buckets.is_empty() => {}
            Message::Text { key, shingles } => {
                document.read_text(key, shingles)?;
                if *follows {
                    document
                        .messages()
                        .try_for_each(|it| sender.send(Step::Compare, address, it))?;
                }
            }
            Message::Follower(follower) if *follows || follower == self.follower => {}
            Message::Follower(follower) => {
                follower.clone_into(&mut self.follower);
                for piece in document.pieces() {
                    sender.send(
                        Step::Compare,
                        follower,
                        Message::Offer { keeper: address, piece },
                    )?;
                }
            }
            _ => return Err(misdirected()),
        }
        Ok(())
    }

    fn close(&mut self, _: &[u8]) -> Result<()> {
        self.document.clear();
        self.follower.clear();
        self.follows = false;
        Ok(())
    }

    fn finish(self) -> Result<KeyStats> {
        self.sender.finish()
    }
}
