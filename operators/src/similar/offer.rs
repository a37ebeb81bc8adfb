//! [`Step::Offer`]. A document that shares no bucket is kept, and its text is not looked at again.

use dupmill_common::error::Result;
use dupmill_dataflow::Workspace;

use super::document::Document;
use super::message::{Message, misdirected};
use super::reader::{Reader, Sender};
use super::step::{SimilarOp, Step};

pub(super) struct Offers<'a> {
    document: Document<'a>,
    /// Whether a better document is in any of its buckets. If not, it is sure to be kept.
    follows: bool,
    /// The last document that it was offered to, which may be in several of its buckets.
    follower: Vec<u8>,
}

impl<'a> Offers<'a> {
    pub fn new(op: &'a SimilarOp, workspace: &'a Workspace) -> Self {
        Self { document: Document::new(op, workspace), follows: false, follower: Vec::new() }
    }
}

impl Reader for Offers<'_> {
    fn read(&mut self, address: &[u8], message: Message, sender: &mut Sender) -> Result<()> {
        let Self { document, follows, .. } = self;
        match message {
            Message::Shares { bucket, leads } => {
                document.buckets.push(bucket.to_le_bytes());
                *follows |= !leads;
            }
            Message::Text { .. } if document.buckets.is_empty() => {}
            Message::Text { key, shingles } => {
                document.read_text(key, shingles, sender.slot)?;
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

    fn close(&mut self, _: &[u8], _: &mut Sender) -> Result<()> {
        self.document.clear();
        self.follower.clear();
        self.follows = false;
        Ok(())
    }
}
