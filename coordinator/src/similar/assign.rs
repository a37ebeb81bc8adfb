//! [`Step::Assign`]. A document's exact copies go wherever it goes.

use dupmill_common::entries::KeyStats;
use dupmill_common::error::Result;
use dupmill_common::threads::Turn;

use super::mail::{Reader, Sender, misdirected};
use super::message::{Message, Record};
use super::{Mail, Step};

pub(super) struct Assigner<'a> {
    sender: Sender<'a>,
    /// Under `--all`, every record comes as a further one. In an audit, a head that is dropped becomes one.
    explains: bool,
    /// If the document is dropped: for which, and how similar they are.
    keeper: Vec<u8>,
    similarity: Option<f64>,
}

impl<'a> Assigner<'a> {
    pub fn new(mail: &'a Mail) -> Self {
        let (sender, explains) = (mail.sender(Step::Assign.addressees()), mail.question.audit);
        Self { sender, explains, keeper: Vec::new(), similarity: None }
    }
}

impl Reader for Assigner<'_> {
    fn read(&mut self, address: &[u8], message: Message, _: &Turn) -> Result<()> {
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
                if self.explains {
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
