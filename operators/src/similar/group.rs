//! [`Step::Group`]. It returns what counting does for an exact job, with a group in place of a key.

use dupmill_common::entries::{Entry, KeyStats, Reason, Verdict};
use dupmill_common::error::Result;
use dupmill_common::threads::WriteSlot;

use super::Mail;
use super::mail::{Reader, misdirected};
use super::message::{Message, Record, position_of};
use crate::print::{CollectorInput, TakesSelected};
use crate::spec::JobSpec;

/// Under `--all`, groups are sorted by so much of their kept keys.
const SORTED_KEY_BYTES: usize = 512;

pub(super) struct Groups<'a, 'c> {
    job: &'a JobSpec,
    input: CollectorInput<'c>,
    key_stats: KeyStats,
    /// Of the current group: its records so far, what the audit says of the others, and what its members are sorted by.
    size: u64,
    verdict: Verdict,
    sort_key: Vec<u8>,
}

impl<'a, 'c> Groups<'a, 'c> {
    pub fn new(mail: &'a Mail, input: CollectorInput<'c>) -> Self {
        let (key_stats, sort_key) = Default::default();
        let verdict = Verdict::new(Reason::Excluded);
        Self { job: mail.job, input, key_stats, size: 0, verdict, sort_key }
    }

    /// Takes the record that is kept, once the size is known.
    fn keep(&mut self, head: Record, slot: &WriteSlot) -> Result<()> {
        self.verdict = Verdict::duplicate_of(head.position, head.carried);
        if !self.job.prints_all() {
            return self.select(head, slot);
        }
        if !head.key.is_empty() {
            // The position keeps two groups apart, even if their keys start alike.
            let start = &head.key[..head.key.len().min(SORTED_KEY_BYTES)];
            self.sort_key.extend(start.iter().chain(&[0]).chain(&head.position.to_be_bytes()));
        }
        Ok(())
    }

    fn explain(&mut self, position: u64, similarity: Option<f64>, slot: &WriteSlot) -> Result<()> {
        let verdict = match (self.verdict.reason, similarity) {
            (Reason::Duplicate, Some(similarity)) => {
                Verdict { reason: Reason::Similar, similarity, ..self.verdict }
            }
            _ => self.verdict,
        };
        self.key_stats.explained += 1;
        verdict.as_entry(position, |entry| self.input.push(entry, slot))
    }

    /// Has `record` printed, if its group is large enough.
    fn select(
        &mut self,
        Record { position, carried, key }: Record,
        slot: &WriteSlot,
    ) -> Result<()> {
        if self.size < self.job.filter.min_count {
            return Ok(());
        }
        let key = if self.job.prints_all() { &self.sort_key } else { key };
        self.key_stats.selected += 1;
        self.input
            .push(&Entry { count: self.size, record: carried, ..Entry::new(key, position) }, slot)
    }
}

impl Reader for Groups<'_, '_> {
    fn read(&mut self, address: &[u8], message: Message, slot: &WriteSlot) -> Result<()> {
        let (is_excluded, audit, all) =
            (position_of(address).is_none(), self.job.has_audit(), self.job.prints_all());
        match message {
            Message::Joined(records) => {
                let reason = if is_excluded { Reason::Excluded } else { Reason::Similar };
                self.key_stats.enter_unselected(reason, records);
                self.size += records;
                Ok(())
            }
            Message::Head { record, count } if is_excluded => {
                self.key_stats.enter_unselected(Reason::Excluded, count);
                if audit { self.explain(record.position, None, slot) } else { Ok(()) }
            }
            Message::Head { record, count } => {
                self.size += count;
                self.keep(record, slot)
            }
            Message::Further { .. } if all && is_excluded => Ok(()),
            Message::Further { record, .. } if all => self.select(record, slot),
            Message::Further { record, similarity } => {
                self.explain(record.position, similarity, slot)
            }
            _ => Err(misdirected()),
        }
    }

    fn close(&mut self, _: &[u8]) -> Result<()> {
        (self.size, self.verdict) = (0, Verdict::new(Reason::Excluded));
        self.sort_key.clear();
        Ok(())
    }

    fn end_partition(&mut self, slot: WriteSlot) -> Result<()> {
        self.input.end_partition(slot)
    }

    fn finish(self) -> Result<KeyStats> {
        self.input.finish().map(|()| self.key_stats)
    }
}
