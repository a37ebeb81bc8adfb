//! [`Step::Compare`]. A document meets the lists, then the seen store, and then the offers of records, best first.
//! The first match that drops it is the one that counts.

use dupmill_common::error::Result;
use dupmill_dataflow::Workspace;

use super::comparer::Comparer;
use super::crowds::{FIRST_CANDIDATES, MAX_CANDIDATES};
use super::document::Document;
use super::message::{Message, Piece, Source, rank_stored};
use super::reader::{Reader, Sender};
use super::step::{SimilarOp, Step};
use super::stored::{Candidates, StoredDocuments};

pub(super) struct Comparisons<'a> {
    op: &'a SimilarOp,
    pub comparer: Comparer<'a>,
    is_dropped: bool,
    /// Whether the document matches an `--intersect` list.
    is_listed: bool,
    stored: Option<&'a mut dyn StoredDocuments>,
    candidates: Candidates,
    /// The stored document that is being compared.
    candidate: Document<'a>,
}

impl<'a> Comparisons<'a> {
    pub fn new(
        op: &'a SimilarOp,
        workspace: &'a Workspace,
        stored: Option<&'a mut dyn StoredDocuments>,
    ) -> Self {
        Self {
            op,
            comparer: Comparer::new(op, workspace),
            is_dropped: false,
            is_listed: false,
            stored,
            candidates: Candidates::default(),
            candidate: Document::new(op, workspace),
        }
    }

    fn take_offer(
        &mut self,
        address: &[u8],
        keeper: &[u8],
        piece: Piece,
        sender: &mut Sender,
    ) -> Result<()> {
        let source = Source::of(keeper);
        if source == Source::IntersectList {
            self.is_listed = self.is_listed || self.comparer.document.compare(piece).is_some();
            return Ok(());
        }
        if source != Source::ExcludeList {
            self.compare_with_store(address, sender)?;
        }
        if !self.is_dropped
            && let Some(similarity) = self.comparer.consider(address, keeper, piece)
        {
            self.is_dropped = true;
            sender.send(Step::Assign, address, Message::Match { keeper, similarity })?;
        }
        Ok(())
    }

    /// Compares the document with its likeliest candidates in the seen store, unless that has been done.
    fn compare_with_store(&mut self, address: &[u8], sender: &mut Sender) -> Result<()> {
        let Self { op, comparer, stored: Some(stored), candidate, .. } = self else {
            return Ok(());
        };
        let mut greatest = 0.0;
        for (earlier, hash) in self.candidates.take_ranked().take(MAX_CANDIDATES).enumerate() {
            if earlier == FIRST_CANDIDATES && greatest < op.similar.threshold() / 2.0 {
                break;
            }
            let (keeper, mut found) = (&rank_stored(hash), None);
            stored.compare(hash, sender.slot, &mut |key| {
                candidate.read_uncounted_text(key, sender.slot)?;
                candidate
                    .pieces()
                    .for_each(|piece| found = comparer.consider(address, keeper, piece));
                candidate.clear();
                greatest = comparer.document.last_similarity().max(greatest);
                Ok(found.is_some())
            })?;
            if let Some(similarity) = found {
                self.is_dropped = true;
                return sender.send(Step::Assign, address, Message::Match { keeper, similarity });
            }
        }
        Ok(())
    }

    /// Passes on a document that no offer has dropped.
    fn pass_on(&mut self, address: &[u8], sender: &mut Sender) -> Result<()> {
        if self.is_listed {
            sender.send(Step::Assign, address, Message::Listed)?;
        } else if self.op.intersects() {
            return Ok(());
        }
        self.compare_with_store(address, sender)?;
        let document = &self.comparer.document;
        if self.is_dropped || self.op.compares_only_lists || document.buckets.is_empty() {
            return Ok(());
        }
        document.messages().try_for_each(|it| sender.send(Step::Decide, address, it))
    }
}

impl Reader for Comparisons<'_> {
    fn read(&mut self, address: &[u8], message: Message, sender: &mut Sender) -> Result<()> {
        match message {
            Message::Listed => self.is_listed = true,
            Message::Stored(members) => self.candidates.add(members),
            Message::Offer { .. } if self.is_dropped => {}
            Message::Offer { keeper, piece } => self.take_offer(address, keeper, piece, sender)?,
            own => self.comparer.document.read(own, sender.slot)?,
        }
        Ok(())
    }

    fn close(&mut self, address: &[u8], sender: &mut Sender) -> Result<()> {
        if !self.is_dropped && !self.comparer.document.is_empty() {
            self.pass_on(address, sender)?;
        }
        (self.is_dropped, self.is_listed) = (false, false);
        self.comparer.document.clear();
        self.candidates.clear();
        Ok(())
    }
}
