//! Compares one document with keepers, and notes the matches for the report.

use dupmill_dataflow::Workspace;

use super::document::Document;
use super::message::Piece;
use super::pairs::Pairs;
use super::step::SimilarOp;

pub(super) struct Comparer<'a> {
    op: &'a SimilarOp,
    pub document: Document<'a>,
    /// The start of the text of the keeper that is being compared.
    excerpt: Vec<u8>,
    /// The matches so far.
    pub pairs: Pairs,
}

impl<'a> Comparer<'a> {
    pub fn new(op: &'a SimilarOp, workspace: &'a Workspace) -> Self {
        let document = Document::new(op, workspace);
        Self { op, document, excerpt: Vec::new(), pairs: Pairs::default() }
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
