//! [`Step::Compare`]. Offers come best first, so the first match is the one that counts.

use dupmill_common::error::Result;
use dupmill_dataflow::Workspace;

use super::document::Document;
use super::message::{Message, Piece};
use super::pairs::Pairs;
use super::reader::{Reader, Sender};
use super::step::{SimilarOp, Step};

pub(super) struct Comparer<'a> {
    op: &'a SimilarOp,
    pub document: Document<'a>,
    is_dropped: bool,
    /// The start of the text of the keeper that is being compared.
    excerpt: Vec<u8>,
    /// The matches so far.
    pub pairs: Pairs,
}

impl<'a> Comparer<'a> {
    pub fn new(op: &'a SimilarOp, workspace: &'a Workspace) -> Self {
        let document = Document::new(op, workspace);
        Self { op, document, is_dropped: false, excerpt: Vec::new(), pairs: Pairs::default() }
    }

    /// Takes a `piece` of a `keeper`. Returns its similarity to the document at `address`, if the whole is similar enough.
    pub fn consider(&mut self, address: &[u8], keeper: &[u8], piece: Piece) -> Option<f64> {
        if piece.start == 0 {
            piece.excerpt.clone_into(&mut self.excerpt);
        }
        let similarity = self.document.compare(piece)?;
        if self.op.gathers_pairs() {
            let sides = [(keeper, &self.excerpt[..]), (address, &self.document.excerpt)];
            self.pairs.add(similarity, self.op.similar.threshold(), sides);
        }
        Some(similarity)
    }
}

impl Reader for Comparer<'_> {
    fn read(&mut self, address: &[u8], message: Message, sender: &mut Sender) -> Result<()> {
        match message {
            Message::Offer { .. } if self.is_dropped => Ok(()),
            Message::Offer { keeper, piece } => {
                let Some(similarity) = self.consider(address, keeper, piece) else { return Ok(()) };
                self.is_dropped = true;
                sender.send(Step::Assign, address, Message::Match { keeper, similarity })
            }
            own => self.document.read(own, sender.slot),
        }
    }

    fn close(&mut self, address: &[u8], sender: &mut Sender) -> Result<()> {
        if !std::mem::take(&mut self.is_dropped) && !self.document.is_empty() {
            self.document.messages().try_for_each(|it| sender.send(Step::Decide, address, it))?;
        }
        self.document.clear();
        Ok(())
    }
}
