//! [`Step::Group`](super::step::Step::Group). It selects as an exact job does, with a group in place of a key.

use dupmill_common::entries::{Entry, KeyStats, Reason, Returned, Verdict};
use dupmill_common::error::Result;
use dupmill_dataflow::Target;

use super::message::{Message, Record, misdirected, position_of};
use super::reader::{Reader, Sender};
use super::step::SimilarOp;

/// Under `--all`, groups are sorted by so much of their kept keys.
const SORTED_KEY_BYTES: usize = 512;

pub(super) struct Groups<'a> {
    op: &'a SimilarOp,
    prints_all: bool,
    pub key_stats: KeyStats,
    /// Of the current group: its records so far, what the audit says of the others, and what its members are sorted by.
    size: u64,
    verdict: Verdict,
    sort_key: Vec<u8>,
}

impl<'a> Groups<'a> {
    pub fn new(op: &'a SimilarOp) -> Self {
        let (prints_all, verdict) =
            (op.selection.returned == Returned::Every, Verdict::new(Reason::Excluded));
        Self {
            op,
            prints_all,
            key_stats: KeyStats::default(),
            size: 0,
            verdict,
            sort_key: Vec::new(),
        }
    }

    /// Takes the record that is kept, once the size is known.
    fn keep(&mut self, head: Record, sender: &mut Sender) -> Result<()> {
        self.verdict = Verdict::duplicate_of(head.position, head.carried);
        if !self.prints_all {
            return self.select(head, sender);
        }
        if !head.key.is_empty() {
            // The position keeps two groups apart, even if their keys start alike.
            let start = &head.key[..head.key.len().min(SORTED_KEY_BYTES)];
            self.sort_key.extend(start.iter().chain(&[0]).chain(&head.position.to_be_bytes()));
        }
        Ok(())
    }

    fn explain(
        &mut self,
        position: u64,
        similarity: Option<f64>,
        sender: &mut Sender,
    ) -> Result<()> {
        let verdict = match (self.verdict.reason, similarity) {
            (Reason::Duplicate, Some(score)) => {
                Verdict { reason: Reason::Similar, score, ..self.verdict }
            }
            _ => self.verdict,
        };
        self.key_stats.explained += 1;
        verdict.as_entry(position, |entry| sender.output.push(Target::Print, entry))
    }

    /// Has `record` printed, if its group passes the filter.
    fn select(
        &mut self,
        Record { position, carried, key }: Record,
        sender: &mut Sender,
    ) -> Result<()> {
        let key = if self.prints_all { &self.sort_key } else { key };
        let entry = Entry { count: self.size, record: carried, ..Entry::new(key, position) };
        if !self.op.selection.filter.selects(&entry) {
            return Ok(());
        }
        self.key_stats.selected += 1;
        sender.output.push(Target::Print, &entry)
    }
}

impl Reader for Groups<'_> {
    fn read(&mut self, address: &[u8], message: Message, sender: &mut Sender) -> Result<()> {
        let is_excluded = position_of(address).is_none();
        match message {
            Message::Joined(records) => {
                let reason = if is_excluded { Reason::Excluded } else { Reason::Similar };
                self.key_stats.enter_unselected(reason, records);
                self.size = self.size.wrapping_add(records);
                Ok(())
            }
            Message::Head { record, count } if is_excluded => {
                self.key_stats.enter_unselected(Reason::Excluded, count);
                if self.op.has_audit() {
                    self.explain(record.position, None, sender)
                } else {
                    Ok(())
                }
            }
            Message::Head { record, count } => {
                self.size = self.size.wrapping_add(count);
                self.keep(record, sender)
            }
            Message::Further { .. } if self.prints_all && is_excluded => Ok(()),
            Message::Further { record, .. } if self.prints_all => self.select(record, sender),
            Message::Further { record, similarity } => {
                self.explain(record.position, similarity, sender)
            }
            _ => Err(misdirected()),
        }
    }

    fn close(&mut self, _: &[u8], _: &mut Sender) -> Result<()> {
        (self.size, self.verdict) = (0, Verdict::new(Reason::Excluded));
        self.sort_key.clear();
        Ok(())
    }
}
