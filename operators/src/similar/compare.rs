//! [`Step::Compare`]. Offers come best first, so the first match is the one that counts.

use dupmill_common::entries::KeyStats;
use dupmill_common::error::Result;
use dupmill_common::threads::WriteSlot;

use super::document::Document;
use super::mail::{Reader, Sender};
use super::message::{Message, Piece};
use super::{Mail, Pairs, Step};

pub(super) struct Comparer<'a> {
    mail: &'a Mail<'a>,
    pub sender: Sender<'a>,
    pub document: Document<'a>,
    pub is_dropped: bool,
    /// The start of the text of the keeper that is being compared.
    excerpt: Vec<u8>,
    pub pairs: Pairs,
}

impl<'a> Comparer<'a> {
    /// One for `step`, which is this one or [`Step::Decide`].
    pub fn new(mail: &'a Mail, step: Step) -> Self {
        let (sender, document) = (mail.sender(step.addressees()), Document::new(mail));
        let (excerpt, pairs) = Default::default();
        Self { mail, sender, document, is_dropped: false, excerpt, pairs }
    }

    /// Takes a `piece` of a `keeper`, and drops the document at `address` if the whole is similar enough.
    pub fn consider(&mut self, address: &[u8], keeper: &[u8], piece: Piece) -> Result<()> {
        if piece.start == 0 {
            piece.excerpt.clone_into(&mut self.excerpt);
        }
        let Some(similarity) = self.document.compare(piece) else { return Ok(()) };
        self.is_dropped = true;
        if self.mail.job.html_report {
            let sides = [(keeper, &self.excerpt[..]), (address, &self.document.excerpt)];
            self.pairs.add(similarity, self.mail.similar.threshold(), sides);
        }
        self.sender.send(Step::Assign, address, Message::Match { keeper, similarity })
    }
}

impl Reader for Comparer<'_> {
    fn read(&mut self, address: &[u8], message: Message, _: &WriteSlot) -> Result<()> {
        match message {
            Message::Offer { .. } if self.is_dropped => Ok(()),
            Message::Offer { keeper, piece } => self.consider(address, keeper, piece),
            own => self.document.read(own),
        }
    }

    fn close(&mut self, address: &[u8]) -> Result<()> {
        if !std::mem::take(&mut self.is_dropped) && !self.document.is_empty() {
            self.document
                .messages()
                .try_for_each(|it| self.sender.send(Step::Decide, address, it))?;
        }
        self.document.clear();
        Ok(())
    }

    /// The next step has one task, and so can gather the pairs of all.
    fn finish(mut self) -> Result<KeyStats> {
        for part in self.pairs.into_parts() {
            let json = serde_json::to_vec(&part).expect("it is plain data");
            self.sender.send(Step::Decide, &[], Message::Pairs(&json))?;
        }
        self.sender.finish()
    }
}
