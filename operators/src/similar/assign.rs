//! [`Step::Assign`]. A document's exact copies go wherever it goes.

use dupmill_common::entries::DuplicatePositions;
use dupmill_common::error::Result;

use super::message::{Message, Record, misdirected};
use super::reader::{Reader, Sender};
use super::step::{SimilarOp, Step};

pub(super) struct Assigner {
    /// Whether a dropped head needs a verdict or a mark, and so goes on as a further record.
    passes_heads_on: bool,
    /// If the document is dropped: for which, and how similar they are.
    keeper: Vec<u8>,
    similarity: Option<f64>,
}

impl Assigner {
    pub fn new(op: &SimilarOp) -> Self {
        let passes_heads_on = op.selection.duplicate_positions() == DuplicatePositions::Keep;
        Self { passes_heads_on, keeper: Vec::new(), similarity: None }
    }
}

impl Reader for Assigner {
    fn read(&mut self, address: &[u8], message: Message, sender: &mut Sender) -> Result<()> {
        let (keeper, similarity) = (&mut self.keeper, self.similarity);
        let further = |record| Message::Further { record, similarity };
        match message {
            Message::Match { keeper: found, similarity: measured } => {
                found.clone_into(keeper);
                self.similarity = Some(measured);
                Ok(())
            }
            Message::Listed | Message::Head { .. } | Message::Further { .. }
                if similarity.is_none() =>
            {
                sender.send(Step::Group, address, message)
            }
            Message::Head { record, count } => {
                if self.passes_heads_on {
                    let record = Record { carried: &[], key: &[], ..record };
                    sender.send(Step::Group, keeper, further(record))?;
                }
                sender.send(Step::Group, keeper, Message::Joined(count))
            }
            Message::Further { record, .. } => sender.send(Step::Group, keeper, further(record)),
            _ => Err(misdirected()),
        }
    }

    fn close(&mut self, _: &[u8], _: &mut Sender) -> Result<()> {
        self.similarity = None;
        Ok(())
    }
}
