//! [`Step::Assign`]. A document's exact copies go wherever it goes.

use dupmill_common::entries::KeyStats;
use dupmill_common::error::Result;
use dupmill_common::threads::WriteSlot;

use super::mail::{Reader, Sender, misdirected};
use super::message::{Message, Record};
use super::{Mail, Step};

pub(super) struct Assigner<'a> {
    sender: Sender<'a>,
    /// The audit needs a line for a dropped head too, so that goes on as a further record.
    has_audit: bool,
    /// If the document is dropped: for which, and how similar they are.
    keeper: Vec<u8>,
    similarity: Option<f64>,
}

impl<'a> Assigner<'a> {
    pub fn new(mail: &'a Mail) -> Self {
        let (sender, has_audit) = (mail.sender(Step::Assign.addressees()), mail.job.has_audit());
        Self { sender, has_audit, keeper: Vec::new(), similarity: None }
    }
}

impl Reader for Assigner<'_> {
    fn read(&mut self, address: &[u8], message: Message, _: &WriteSlot) -> Result<()> {
        let Self { sender, keeper, similarity, .. } = self;
        match message {
            Message::Match { keeper: found, similarity: measured } => {
                found.clone_into(keeper);
                *similarity = Some(measured);
                Ok(())
            }
            Message::Head { .. } | Message::Further { .. } if similarity.is_none() => {
                sender.send(Step::Group, address, message)
            }
            Message::Head { record, count } => {
                if self.has_audit {
                    let record = Record { carried: &[], key: &[], ..record };
                    sender.send(
                        Step::Group,
                        keeper,
                        Message::Further { record, similarity: *similarity },
                    )?;
                }
                sender.send(Step::Group, keeper, Message::Joined(count))
            }
            Message::Further { record, .. } => sender.send(
                Step::Group,
                keeper,
                Message::Further { record, similarity: *similarity },
            ),
            _ => Err(misdirected()),
        }
    }

    fn close(&mut self, _: &[u8]) -> Result<()> {
        self.similarity = None;
        Ok(())
    }

    fn finish(self) -> Result<KeyStats> {
        self.sender.finish()
    }
}
