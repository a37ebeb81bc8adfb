//! [`Step::Offer`]. A document that shares no bucket is kept, and its text is not looked at again.

use dupmill_common::error::Result;
use dupmill_dataflow::Workspace;

use super::document::Document;
use super::message::{Message, Source, misdirected};
use super::reader::{Reader, Sender};
use super::step::{SimilarOp, Step};

pub(super) struct Offers<'a> {
    op: &'a SimilarOp,
    document: Document<'a>,
    /// Whether it may yet be dropped: for a better or a stored document in one of its buckets, or since it matches no `--intersect` list.
    follows: bool,
    /// The last document that it was offered to, which may be in several of its buckets.
    follower: Vec<u8>,
}

impl<'a> Offers<'a> {
    pub fn new(op: &'a SimilarOp, workspace: &'a Workspace) -> Self {
        Self { op, document: Document::new(op, workspace), follows: false, follower: Vec::new() }
    }
}

impl Reader for Offers<'_> {
    fn read(&mut self, address: &[u8], message: Message, sender: &mut Sender) -> Result<()> {
        let Self { op, document, follows, .. } = self;
        match message {
            Message::Listed => sender.send(Step::Compare, address, message)?,
            Message::Stored(_) => {
                *follows = true;
                sender.send(Step::Compare, address, message)?
            }
            Message::Shares { bucket, leads } => {
                document.buckets.push(bucket.to_le_bytes());
                *follows |= !leads || (op.intersects() && Source::of(address).position().is_some());
            }
            Message::Text { .. } if document.buckets.is_empty() && !*follows => {}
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
